-- Write, audit, publish; then roll back as a new commit. A stream sees both.
CREATE TABLE prices (id INT, cents INT);
INSERT INTO prices VALUES (1, 100), (2, 200);
ALTER TABLE prices CREATE TAG last_good;
ALTER TABLE prices CREATE BRANCH audit;
USE BRANCH audit;
UPDATE prices SET cents = 150 WHERE id = 1;
USE BRANCH main;
CREATE STREAM s ON TABLE prices;
SELECT (SELECT SUM(cents) FROM prices), (SELECT SUM(cents) FROM prices AT(BRANCH => 'audit'));
--> 300|350
ALTER TABLE prices PUBLISH BRANCH audit;
--? partitions_written == 0
SELECT cents, METADATA$ACTION, METADATA$ISUPDATE FROM s;
--> 100|DELETE|true
--> 150|INSERT|true
ALTER TABLE prices RESTORE AT(TAG => 'last_good');
SELECT SUM(cents) FROM prices;
--> 300
SELECT * FROM s;
--> (no rows)
ALTER TABLE prices CREATE BRANCH late;
USE BRANCH late;
DELETE FROM prices WHERE id = 2;
USE BRANCH main;
INSERT INTO prices VALUES (3, 1);
ALTER TABLE prices PUBLISH BRANCH late;
--! changed|conflict
SELECT SUM(cents) FROM prices;
--> 301

--@ fresh
-- Publishing checks the audit, rebases over other rows, and can span tables.
CREATE TABLE a AS SELECT * FROM VALUES (1, 0), (2, 0) AS v (id, n);
CREATE TABLE b AS SELECT 1 AS id;
CREATE TABLE plain AS SELECT 1 AS id;
ALTER TABLE a CREATE BRANCH etl;
ALTER TABLE b CREATE BRANCH etl RETAIN 2 DAYS;
ALTER TABLE b CREATE BRANCH etl;
--! already exists
ALTER TABLE b CREATE BRANCH IF NOT EXISTS etl;
USE BRANCH etl;
UPDATE a SET n = 1 WHERE id = 1;
INSERT INTO b SELECT id + 1 FROM plain;
INSERT INTO plain VALUES (2);
--! PLAIN has no branch ETL
ALTER TABLE a ADD COLUMN x INT;
--! USE BRANCH main
CREATE OR REPLACE TABLE a AS SELECT * FROM a;
--! USE BRANCH main
DROP TABLE plain;
--! USE BRANCH main
CREATE TEMPORARY TABLE staging (id INT);
INSERT INTO staging VALUES (1);
DROP TABLE staging;
SET audited = SYSTEM$TABLE_VERSION('a');
INSERT INTO a VALUES (3, 1);
USE BRANCH main;
ALTER TABLE a PUBLISH BRANCH etl IF VERSION = 999;
--! no version 999
ALTER TABLE a PUBLISH BRANCH etl IF VERSION = $audited;
--! changed since the audited version
UPDATE a SET n = 2 WHERE id = 2;
BEGIN;
ALTER TABLE a PUBLISH BRANCH etl IF VERSION = SYSTEM$TABLE_VERSION('a', 'etl') REBASE;
--> 1|1|0
ALTER TABLE b PUBLISH BRANCH etl;
--@ session other
SELECT (SELECT SUM(n) FROM a), (SELECT COUNT(*) FROM b);
--> 2|1
--@ session main
COMMIT;
SELECT (SELECT SUM(n) FROM a), (SELECT COUNT(*) FROM b);
--> 4|2
USE BRANCH etl;
DELETE FROM a WHERE id = 2;
USE BRANCH main;
ALTER TABLE a PUBLISH BRANCH etl REBASE;
--! conflict
SHOW REFS LIKE 'none' IN TABLE a;
--= name|kind|version|forked_at_version|created_on|expires_on|published_on|published_as_version|published_by
ALTER TABLE a DROP BRANCH etl;
ALTER TABLE a DROP BRANCH IF EXISTS etl;
--@ days 2
SELECT * FROM b AT(BRANCH => 'etl');
--! branch ETL does not exist

--@ fresh
-- A tag outlives its table's retention.
CREATE TRANSIENT TABLE t DATA_RETENTION_TIME_IN_DAYS = 0 AS SELECT 1 AS n;
ALTER TABLE t CREATE TAG 'v1.0' RETAIN 4000000000 DAYS;
--! at most 36500
ALTER TABLE t CREATE TAG 'v1.0';
UPDATE t SET n = 2;
ALTER TABLE t RENAME COLUMN n TO m;
--@ days 30
VACUUM;
CREATE TRANSIENT TABLE old CLONE t AT(TAG => 'v1.0');
SELECT old.n, tagged.m FROM old, t AT(TAG => 'v1.0') tagged;
--> 1|1
SELECT m, METADATA$ACTION FROM t CHANGES(INFORMATION => DEFAULT) AT(TAG => 'v1.0');
--> 1|DELETE
--> 2|INSERT
ALTER TABLE t DROP TAG "v1.0";
SELECT m FROM t AT(TAG => 'v1.0');
--! tag "v1.0" does not exist
