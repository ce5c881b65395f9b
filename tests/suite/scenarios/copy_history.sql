-- Load history commits and rolls back with the rows.
--@ file in/a.csv "1\n"
CREATE STAGE s URL = 'file://$DIR/in/';
CREATE TABLE t (id INT);
BEGIN;
COPY INTO t FROM @s PURGE = TRUE;
COPY INTO t FROM @s;
--> Copy executed with 0 files processed.
ROLLBACK;
COPY INTO t FROM @s;
SELECT * FROM t;
--> 1
-- A file that is written again loads only if its contents differ, whichever stage leads to it.
--@ file in/a.csv "1\n"
CREATE STAGE other URL = 'file://$DIR';
COPY INTO t FROM @other/in/;
--> Copy executed with 0 files processed.
--@ file in/a.csv "2\n"
COPY INTO t FROM @s;
SELECT SUM(id) FROM t;
--> 3
-- It outlasts DELETE, any time and a TRUNCATE that is rolled back, and is not cloned.
DELETE FROM t;
--@ days 400
VACUUM;
BEGIN;
TRUNCATE t;
COPY INTO t FROM @s;
SELECT * FROM t;
--> 2
ROLLBACK;
COPY INTO t FROM @s;
--> Copy executed with 0 files processed.
CREATE TABLE twin CLONE t;
COPY INTO twin FROM @s;
SELECT * FROM twin;
--> 2
-- PURGE waits for the commit, and spares a file that has changed since it loaded.
--@ file in/b.csv "3\n"
TRUNCATE t;
BEGIN;
COPY INTO t FROM @s PURGE = TRUE;
SELECT COUNT(*) FROM @s;
--> 2
--@ file in/b.csv "4\n"
COMMIT;
SELECT $1 FROM @s;
--> 4
SELECT file_name, row_count FROM TABLE(INFORMATION_SCHEMA.COPY_HISTORY(TABLE_NAME => 'twin', START_TIME => '2020-01-01'));
--> a.csv|1

--@ fresh
-- A branch starts with its table's history, and gives its own back when it is published.
--@ file in/a.csv "1\n"
CREATE STAGE s URL = 'file://$DIR/in/';
CREATE TABLE t (id INT);
COPY INTO t FROM @s;
ALTER TABLE t CREATE TAG early;
ALTER TABLE t CREATE BRANCH audit;
ALTER TABLE t CREATE BRANCH rival;
--@ file in/b.csv "2\n"
USE BRANCH audit;
COPY INTO t FROM @s;
USE BRANCH rival;
COPY INTO t FROM @s;
USE BRANCH main;
ALTER TABLE t PUBLISH BRANCH audit;
ALTER TABLE t PUBLISH BRANCH rival REBASE;
--! both it and the branch loaded .*b\.csv
COPY INTO t FROM @s;
SELECT * FROM t;
--> 1
--> 2
-- Restoring the rows restores the history.
ALTER TABLE t RESTORE AT(TAG => 'early');
COPY INTO t FROM @s;
SET whole = SYSTEM$TABLE_VERSION('t');
TRUNCATE t;
ALTER TABLE t RESTORE AT(VERSION => $whole);
COPY INTO t FROM @s;
SELECT * FROM t;
--> 1
--> 2
