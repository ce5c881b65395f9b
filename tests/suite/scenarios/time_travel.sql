-- Time travel and clones.
CREATE TABLE meters (id INT, kwh INT);
INSERT INTO meters VALUES (1, 100), (2, 200);
SET loaded = (SELECT SYSTEM$TABLE_VERSION('meters'));
CREATE TABLE sandbox CLONE meters;
--? partitions_written == 0
--@ sleep 3
UPDATE meters SET kwh = -1;
SET mistake = LAST_QUERY_ID();
SELECT SUM(kwh) FROM meters;
--> -2
SELECT SUM(kwh) FROM meters AT(OFFSET => -2);
--> 300
SELECT SUM(kwh) FROM meters AT(VERSION => $loaded);
--> 300
MERGE INTO meters m USING (SELECT id, kwh FROM meters BEFORE(STATEMENT => $mistake)) good ON m.id = good.id
  WHEN MATCHED THEN UPDATE SET kwh = good.kwh;
--> 2
DELETE FROM sandbox WHERE id = 1;
SELECT (SELECT SUM(kwh) FROM meters), (SELECT SUM(kwh) FROM sandbox);
--> 300|200
SELECT kwh FROM meters AT(TIMESTAMP => '2019-08-02 23:15'::TIMESTAMP);
--! not available

--@ fresh
-- Points are inclusive with AT and exclusive with BEFORE, and fail outside the table's life.
SET early = (SELECT CURRENT_TIMESTAMP());
SET first = LAST_QUERY_ID();
--@ sleep 1
CREATE TABLE t AS SELECT 1 AS n;
SET created = LAST_QUERY_ID();
CREATE VIEW doubled AS SELECT n * 2 AS n FROM t;
--@ sleep 1
SET before_update = CURRENT_TIMESTAMP();
SELECT 1;
SET a_query = LAST_QUERY_ID();
--@ sleep 1
UPDATE t SET n = 2;
SET (updated, v) = (LAST_QUERY_ID(), SYSTEM$TABLE_VERSION('t'));
SELECT a.n, b.n, c.n, d.n, e.n FROM t AT(STATEMENT => $created) a, t AT(TIMESTAMP => $before_update) b,
  t AT(STATEMENT => $a_query) c, t BEFORE(VERSION => $v) d, t AT(STATEMENT => $updated) e;
--> 1|1|1|1|2
SELECT n FROM doubled BEFORE(STATEMENT => $updated);
--> 2
SELECT n FROM t BEFORE(STATEMENT => $created);
--! Time travel data is not available for table T
SELECT n FROM t AT(TIMESTAMP => $early);
--! not available
SELECT n FROM t AT(STATEMENT => $first);
--! not available
SELECT n FROM t AT(OFFSET => 60);
--! Future data is not yet available for table T
SELECT n FROM t AT(VERSION => 1000);
--! future data
SELECT n FROM t AT(STATEMENT => '01234567-89ab-cdef-0123-456789abcdef');
--! statement 01234567-89ab-cdef-0123-456789abcdef not found
SELECT n FROM t AT(VERSION => NULL);
--! cannot be NULL
SELECT n FROM t AT(MOMENT => 1);
--! not a point in time
ALTER TABLE t ADD COLUMN note VARCHAR DEFAULT 'none';
ALTER TABLE t RENAME COLUMN n TO m;
SELECT * FROM t AT(STATEMENT => $created);
--= M|NOTE
--> 1|none
ALTER TABLE t RESTORE BEFORE(STATEMENT => $updated);
--? partitions_written == 0
SELECT now.m, past.m FROM t now, t AT(STATEMENT => $updated) past;
--> 1|2
SHOW VERSIONS LIKE 'UPDATE' IN TABLE t;
--= version|committed_on|operation|query_id|rows_inserted|rows_updated|rows_deleted
CREATE OR REPLACE TABLE t AS SELECT m + 10 AS m FROM t;
SELECT m FROM t;
--> 11
SELECT m FROM t AT(STATEMENT => $updated);
--! not available

--@ fresh
-- A block stands for the moment when it ended, and has no one moment before it.
CREATE TABLE t (id INT);
EXECUTE IMMEDIATE $$ BEGIN INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); END $$;
SET block = LAST_QUERY_ID();
DELETE FROM t;
SELECT COUNT(*) FROM t AT(STATEMENT => $block);
--> 2
SELECT COUNT(*) FROM t BEFORE(STATEMENT => $block);
--! ran others

--@ fresh
-- A table keeps its own history while its schema is dropped.
CREATE SCHEMA s;
CREATE TABLE s.t DATA_RETENTION_TIME_IN_DAYS = 30 AS SELECT 1 AS id;
SET filled = LAST_QUERY_ID();
DELETE FROM s.t;
--@ days 5
DROP SCHEMA s;
VACUUM;
UNDROP SCHEMA s;
SELECT id FROM s.t AT(STATEMENT => $filled);
--> 1
