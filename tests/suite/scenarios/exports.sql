-- The statements of Iceberg exports. What readers find in them is tested in iceberg.rs and in Python.
CREATE TABLE t (id INT, at_time TIME);
INSERT INTO t VALUES (1, '10:00:00'), (2, '11:00:00.000001');
SET first = SYSTEM$TABLE_VERSION('t');
EXPORT TABLE t TO ICEBERG '$DIR/t';
--= metadata_file|snapshot_id|version|rows|files_linked|files_written|bytes_written
SELECT ENDSWITH("metadata_file", '/t/metadata/v1.metadata.json'), "version" = $first, "rows", "files_written" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> true|true|2|1

-- Any spelling of the directory names the same export, and a snapshot writes only what is new.
DELETE FROM t WHERE id = 1;
SET lake = 'file://$DIR/other/../t/';
EXPORT TABLE t TO ICEBERG $lake;
SELECT "rows", "files_written" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> 1|1
EXPORT TABLE t AT(VERSION => $first) TO ICEBERG '$DIR/t';
SELECT "rows", "files_written" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> 2|0
SHOW EXPORTS LIKE '%/t';
--= directory|table_name|version|rows|snapshots|exported_on|metadata_file
SELECT "table_name", "snapshots", "rows" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> MAIN.PUBLIC.T|3|2
SHOW EXPORTS LIKE '%/u';
--> (no rows)

-- No digit is lost unasked.
INSERT INTO t VALUES (3, '12:00:00.000000001');
EXPORT TABLE t TO ICEBERG '$DIR/t';
--! cannot export table T: column AT_TIME holds 12:00:00.000000001.*TRUNCATE_NANOSECONDS
EXPORT TABLE t TO ICEBERG '$DIR/t' TRUNCATE_NANOSECONDS = TRUE;
DELETE FROM t WHERE id = 3;
EXPORT TABLE t TO ICEBERG '$DIR/t';

-- A session on a branch exports the branch, and an export commits the open transaction.
ALTER TABLE t CREATE BRANCH b;
USE BRANCH b;
BEGIN;
INSERT INTO t (id) VALUES (4), (5);
EXPORT TABLE t TO ICEBERG '$DIR/t';
SELECT "rows" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> 3
ROLLBACK;
SELECT COUNT(*) FROM t;
--> 3
USE BRANCH main;

-- An export follows its table through a rename, and passes to a table that replaces it, but to no other.
ALTER TABLE t RENAME TO u;
EXPORT TABLE u TO ICEBERG '$DIR/t';
CREATE OR REPLACE TABLE u AS SELECT 'x' AS s;
EXPORT TABLE u TO ICEBERG '$DIR/t';
CREATE DYNAMIC TABLE d TARGET_LAG = '1 hour' AS SELECT s FROM u;
EXPORT TABLE d TO ICEBERG '$DIR/t';
--! holds an export of MAIN.PUBLIC.U
EXPORT TABLE d TO ICEBERG '$DIR/d';

-- Bad input.
--@ file taken/data/notes.txt "mine"
EXPORT TABLE u TO ICEBERG '$DIR/taken';
--! holds data and is not an export
DROP EXPORT '$DIR/taken';
--! is not an export of this database
EXPORT TABLE u TO ICEBERG '$DIR/taken/data/notes.txt';
--! notes.txt.*not a directory
EXPORT TABLE u TO ICEBERG '$DIR/t/data/inner';
--! is inside the export
EXPORT TABLE u TO ICEBERG 's3://bucket/u';
--! is not a local directory
EXPORT TABLE u TO ICEBERG '';
--! is not a local directory
EXPORT TABLE u TO ICEBERG NULL;
--! the directory cannot be NULL
EXPORT TABLE u TO ICEBERG '$DIR/u' TRUNCATE_NANOS = TRUE;
--! invalid property TRUNCATE_NANOS
EXPORT TABLE u AT(VERSION => 1) TO ICEBERG '$DIR/u';
--! time travel data is not available
CREATE VIEW v AS SELECT 1 AS n;
EXPORT TABLE v TO ICEBERG '$DIR/u';
--! is a view, not a table

DROP EXPORT '$DIR/t';
DROP EXPORT IF EXISTS '$DIR/t';
DROP EXPORT '$DIR/d';
SHOW EXPORTS;
--> (no rows)
