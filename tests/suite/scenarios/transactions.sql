-- A transaction spans tables, and other processes see all of it or none.
CREATE TABLE a (n INT);
CREATE TABLE b (n INT);
BEGIN;
INSERT INTO a VALUES (1);
INSERT INTO b VALUES ('not a number');
--! not a number
INSERT INTO b VALUES (2);
UPDATE a SET n = 5;
--@ session other
SELECT (SELECT COUNT(*) FROM a), (SELECT COUNT(*) FROM b);
--> 0|0
ALTER SESSION SET LOCK_TIMEOUT = 0;
UPDATE a SET n = 6;
--! lock
INSERT INTO a VALUES (7);
--@ session main
COMMIT;
--@ session other
SELECT (SELECT SUM(n) FROM a), (SELECT SUM(n) FROM b);
--> 12|2

--@ fresh
-- Expiry spares what an open transaction has written.
CREATE TRANSIENT TABLE t (id INT) DATA_RETENTION_TIME_IN_DAYS = 0;
BEGIN;
INSERT INTO t SELECT SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => 200000));
--@ session cleaner
VACUUM;
--@ session main
COMMIT;
--@ session cleaner
SELECT SUM(id) FROM t;
--> 19999900000

--@ fresh
-- DDL commits, ROLLBACK undoes DML, and a session's end rolls back.
CREATE TABLE t (n INT);
COMMIT;
BEGIN TRANSACTION;
INSERT INTO t VALUES (1);
BEGIN;
CREATE TABLE u (n INT);
ROLLBACK;
BEGIN WORK;
TRUNCATE TABLE t;
INSERT OVERWRITE INTO u VALUES (5);
SELECT (SELECT COUNT(*) FROM t), (SELECT SUM(n) FROM u);
--> 0|5
ROLLBACK WORK;
ALTER SESSION SET AUTOCOMMIT = FALSE;
INSERT INTO t VALUES (2);
COMMIT;
SET committed = LAST_QUERY_ID();
SELECT (SELECT SUM(n) FROM t AT(STATEMENT => $committed)), (SELECT SUM(n) FROM t BEFORE(STATEMENT => $committed));
--> 3|1
INSERT INTO t VALUES (4);
--@ restart
SELECT (SELECT SUM(n) FROM t), (SELECT COUNT(*) FROM u);
--> 3|0

--@ fresh
-- Each statement sees the latest commits. An error can be made to end the whole transaction.
CREATE TABLE t (n INT);
ALTER SESSION SET TRANSACTION_ABORT_ON_ERROR = TRUE;
BEGIN;
INSERT INTO t VALUES (1);
--@ session other
INSERT INTO t VALUES (10);
--@ session main
SELECT SUM(n) FROM t;
--> 11
INSERT INTO t VALUES ('x');
--! not recognized
INSERT INTO t VALUES (2);
--! aborted
COMMIT;
SELECT SUM(n) FROM t;
--> 10

--@ fresh
-- A lock timeout undoes only its statement.
CREATE TABLE t AS SELECT 1 AS n;
BEGIN;
DELETE FROM t WHERE n = 1;
--@ session other
ALTER SESSION SET LOCK_TIMEOUT = 2;
BEGIN;
INSERT INTO t VALUES (2);
MERGE INTO t USING (SELECT 1 AS n) s ON t.n = s.n WHEN MATCHED THEN DELETE;
--! table T is locked.*LOCK_TIMEOUT
COMMIT;
DROP TABLE t;
--! locked
--@ session main
COMMIT;
SELECT n FROM t;
--> 2
