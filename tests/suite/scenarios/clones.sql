-- A cloned database is independent, and outlives its source.
CREATE DATABASE prod;
CREATE SCHEMA prod.sales;
CREATE TRANSIENT TABLE prod.sales.orders (id INT) DATA_RETENTION_TIME_IN_DAYS = 0;
INSERT INTO prod.sales.orders SELECT SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => 200000));
CREATE DATABASE ci CLONE prod;
--? partitions_written == 0
TRUNCATE TABLE prod.sales.orders;
DROP DATABASE prod;
VACUUM;
--@ restart
SELECT SUM(id) FROM ci.sales.orders;
--> 19999900000

--@ fresh
-- A clone of the past has the columns of then, and its own history.
CREATE TABLE t (id INT IDENTITY, v INT) COMMENT = 'old' DATA_RETENTION_TIME_IN_DAYS = 5;
INSERT INTO t (v) VALUES (10);
SET loaded = LAST_QUERY_ID();
ALTER TABLE t ADD COLUMN extra INT;
COMMENT ON TABLE t IS 'new';
DELETE FROM t;
CREATE TABLE c CLONE t AT(STATEMENT => $loaded);
INSERT INTO c (v) VALUES (20);
SELECT * FROM c;
--> 1|10
--> 2|20
SELECT comment, retention_time FROM information_schema.tables WHERE table_name = 'C';
--> new|5
SELECT * FROM c AT(STATEMENT => $loaded);
--! not available
CREATE OR REPLACE TABLE t CLONE t AT(STATEMENT => $loaded);
SELECT * FROM t;
--> 1|10
CREATE TRANSIENT TABLE scratch CLONE t;
CREATE TABLE lasting CLONE scratch;
--! transient
CREATE TABLE shaped LIKE t;
INSERT INTO shaped (v) VALUES (5);
SELECT * FROM shaped;
--> 1|5

--@ fresh
-- A cloned schema's views, streams and defaults mean its own objects.
CREATE SCHEMA a;
CREATE SEQUENCE a.ids START = 100 INCREMENT = 10;
CREATE TABLE a.t (id INT DEFAULT a.ids.NEXTVAL, v INT);
CREATE VIEW a.total AS SELECT SUM(v) AS v FROM t;
CREATE STREAM a.s ON TABLE a.t;
INSERT INTO a.t (v) VALUES (1);
SET point = LAST_QUERY_ID();
CREATE TABLE a.later (n INT);
CREATE SCHEMA b CLONE a;
INSERT INTO b.t (v) VALUES (2);
SELECT (SELECT v FROM a.total), (SELECT v FROM b.total), (SELECT MAX(id) FROM b.s), (SELECT COUNT(*) FROM b.s), a.ids.NEXTVAL;
--> 1|3|110|1|110
DROP TABLE a.t;
CREATE SCHEMA c CLONE a AT(STATEMENT => $point);
SELECT table_name FROM information_schema.tables WHERE table_schema = 'C';
--> T
--> TOTAL
CREATE TABLE a.brief (n INT) DATA_RETENTION_TIME_IN_DAYS = 0;
SET point = LAST_QUERY_ID();
INSERT INTO a.brief VALUES (1);
CREATE SCHEMA d CLONE a AT(STATEMENT => $point);
--! BRIEF.*IGNORE TABLES
CREATE SCHEMA d CLONE a AT(STATEMENT => $point) IGNORE TABLES WITH INSUFFICIENT DATA RETENTION;
SELECT table_name FROM information_schema.tables WHERE table_schema = 'D' AND table_type = 'BASE TABLE';
--> LATER
