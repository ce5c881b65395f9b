-- A stream is the net change since its offset, and DML moves the offset.
CREATE TABLE t (id INT, v VARCHAR);
CREATE TABLE sink (id INT);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');
CREATE STREAM s ON TABLE t;
UPDATE t SET v = 'a2' WHERE id = 1;
UPDATE t SET v = 'a3' WHERE id = 1;
UPDATE t SET v = v WHERE id = 3;
DELETE FROM t WHERE id = 2;
INSERT INTO t VALUES (4, 'd'), (5, 'e');
DELETE FROM t WHERE id = 5;
--@ restart
SELECT id, v, METADATA$ACTION, METADATA$ISUPDATE FROM s;
--> 1|a|DELETE|true
--> 1|a3|INSERT|true
--> 2|b|DELETE|false
--> 4|d|INSERT|false
SELECT COUNT(DISTINCT METADATA$ROW_ID) FROM s;
--> 3
INSERT INTO sink SELECT id FROM s WHERE METADATA$ACTION = 'INSERT';
--> 2
SELECT * FROM s;
--> (no rows)

--@ fresh
-- Inside a transaction a stream repeats itself; only a commit moves it.
CREATE TABLE t (id INT);
CREATE TABLE sink (id INT);
CREATE STREAM s ON TABLE t;
SELECT SYSTEM$STREAM_HAS_DATA('s');
--> false
INSERT INTO t VALUES (1), (2);
BEGIN;
INSERT INTO sink SELECT id FROM s;
ROLLBACK;
BEGIN;
INSERT INTO sink SELECT id FROM s;
--@ session other
INSERT INTO t VALUES (30);
--@ session main
SELECT SUM(id) FROM s;
--> 3
COMMIT;
SELECT (SELECT SUM(id) FROM sink), (SELECT SUM(id) FROM s), (SELECT COUNT(*) FROM s);
--> 3|30|1

--@ fresh
-- Append-only streams, CHANGES, and a column added later.
CREATE TABLE t (id INT, v INT);
INSERT INTO t VALUES (0, 0);
SET mark = LAST_QUERY_ID();
CREATE STREAM appended ON TABLE t APPEND_ONLY = TRUE;
CREATE STREAM everything ON TABLE t SHOW_INITIAL_ROWS = TRUE;
BEGIN;
INSERT INTO t VALUES (1, 10), (2, 20);
UPDATE t SET v = 11 WHERE id = 1;
COMMIT;
DELETE FROM t WHERE id = 2;
ALTER TABLE t ADD COLUMN note VARCHAR;
SELECT id, v, note FROM appended;
--> 1|10|NULL
--> 2|20|NULL
SELECT id FROM everything;
--> 0
SELECT id, v, METADATA$ACTION FROM t CHANGES(INFORMATION => DEFAULT) AT(STATEMENT => $mark);
--> 1|11|INSERT
CREATE OR REPLACE TABLE t (id INT);
SELECT * FROM appended;
--! stale

--@ fresh
-- Only a commit that wrote from a stream moves it, and then past everything.
CREATE TABLE t (id INT);
CREATE TABLE sink (id INT NOT NULL);
CREATE STREAM s ON TABLE t;
CREATE STREAM other ON TABLE t;
INSERT INTO t VALUES (1), (NULL);
SELECT * FROM s WHERE FALSE;
--= ID|METADATA$ACTION|METADATA$ISUPDATE|METADATA$ROW_ID
INSERT INTO sink SELECT id FROM s;
--! NOT NULL
SELECT COUNT(*), MIN(LENGTH(METADATA$ROW_ID)) FROM s;
--> 2|40
INSERT INTO sink SELECT id FROM s WHERE 0 = 1;
SELECT (SELECT COUNT(*) FROM s), (SELECT COUNT(*) FROM other);
--> 0|2
CREATE TABLE archive AS SELECT * FROM other;
SELECT (SELECT COUNT(*) FROM archive), SYSTEM$STREAM_HAS_DATA('other');
--> 2|false
SET mark = LAST_QUERY_ID();
INSERT OVERWRITE INTO t VALUES (1);
SET overwritten = LAST_QUERY_ID();
SELECT id, METADATA$ACTION, METADATA$ISUPDATE FROM s;
--> 1|DELETE|false
--> NULL|DELETE|false
--> 1|INSERT|false
CREATE VIEW fresh AS SELECT id FROM s WHERE METADATA$ACTION = 'INSERT';
MERGE INTO sink USING fresh ON sink.id = fresh.id WHEN NOT MATCHED THEN INSERT VALUES (fresh.id);
--> 1
SELECT * FROM s;
--> (no rows)
UPDATE t SET id = 2;
SELECT id, METADATA$ACTION FROM t CHANGES(INFORMATION => APPEND_ONLY) AT(STATEMENT => $mark);
--> 1|INSERT
SELECT COUNT(*) FROM t CHANGES(INFORMATION => DEFAULT) AT(STATEMENT => $mark) END(STATEMENT => $overwritten);
--> 3
SELECT id, METADATA$ISUPDATE FROM t CHANGES(INFORMATION => DEFAULT) AT(STREAM => 's');
--> 1|true
--> 2|true
SELECT COUNT(*), COUNT(DISTINCT METADATA$VERSION) FROM t CHANGES(INFORMATION => ALL) AT(STATEMENT => $mark);
--> 5|2
ALTER TABLE t RENAME TO renamed;
SELECT COUNT(*) FROM s;
--> 2
DELETE FROM s;
--! is a stream, not a table

--@ fresh
-- A transaction can still read what another has consumed and a vacuum has passed since.
CREATE TABLE t (id INT) DATA_RETENTION_TIME_IN_DAYS = 0 FAILSAFE_DAYS = 0;
CREATE TABLE sink (id INT);
CREATE STREAM s ON TABLE t;
INSERT INTO t VALUES (1);
BEGIN;
--@ session other
INSERT INTO sink SELECT id FROM s;
DELETE FROM t;
VACUUM;
--@ session main
SELECT id, METADATA$ACTION FROM s;
--> 1|INSERT
COMMIT;

--@ fresh
-- With neither retention nor an extension, no change waits for a stream.
CREATE TABLE t (id INT) DATA_RETENTION_TIME_IN_DAYS = 0 MAX_DATA_EXTENSION_TIME_IN_DAYS = 0;
CREATE STREAM s ON TABLE t;
INSERT INTO t VALUES (1);
SELECT * FROM s;
--! stale.*MAX_DATA_EXTENSION_TIME_IN_DAYS
SHOW STREAMS;
SELECT "stale", "base_tables" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> true|MAIN.PUBLIC.T
ALTER TABLE t SET MAX_DATA_EXTENSION_TIME_IN_DAYS = 91;
--! at most 90

--@ fresh
-- Consuming an empty stream moves its offset too.
CREATE TABLE t (id INT);
CREATE TABLE other (id INT);
CREATE STREAM s ON TABLE t;
INSERT INTO other VALUES (7);
INSERT INTO other SELECT id FROM s;
SELECT id FROM other AT(STREAM => 's');
--> 7
