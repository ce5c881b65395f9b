-- Retention is inherited live, and raising it brings nothing back.
CREATE SCHEMA s DATA_RETENTION_TIME_IN_DAYS = 3;
CREATE TABLE s.t AS SELECT 1 AS n;
UPDATE s.t SET n = 2;
SET updated = LAST_QUERY_ID();
SHOW PARAMETERS LIKE 'DATA%' IN TABLE s.t;
--> DATA_RETENTION_TIME_IN_DAYS|3|1|SCHEMA|Days for which replaced rows stay readable
--@ days 2
SELECT n FROM s.t BEFORE(STATEMENT => $updated);
--> 1
ALTER SCHEMA s UNSET DATA_RETENTION_TIME_IN_DAYS;
SELECT n FROM s.t BEFORE(STATEMENT => $updated);
--! not available
ALTER TABLE s.t SET DATA_RETENTION_TIME_IN_DAYS = 30;
SELECT n FROM s.t BEFORE(STATEMENT => $updated);
--! not available
SELECT n FROM s.t AT(STATEMENT => $updated);
--> 2
ALTER TABLE s.t SET DATA_RETENTION_TIME_IN_DAYS = 91;
--! at most 90
ALTER TABLE s.t SET DATA_RETENTION_TIME_IN_DAYS = -1;
--! invalid
CREATE TRANSIENT TABLE brief (n INT) DATA_RETENTION_TIME_IN_DAYS = 2;
--! at most 1
CREATE TABLE brief (n INT) DATA_RETENTION_TIME_IN_DAYS = 0;
DROP TABLE brief;
UNDROP TABLE brief;
--! not available.*recover

--@ fresh
-- Bytes pass from active to time travel to fail-safe, unless a clone still reads them.
CREATE TABLE t AS SELECT MD5(SEQ4()) AS s FROM TABLE(GENERATOR(ROWCOUNT => 5000));
CREATE VIEW bytes AS SELECT table_name, active_bytes > 0, time_travel_bytes > 0, failsafe_bytes > 0, retained_for_clone_bytes > 0
  FROM information_schema.table_storage_metrics;
CREATE TABLE c CLONE t;
SELECT * FROM bytes;
--> T|true|false|false|false
--> C|false|false|false|false
TRUNCATE t;
SELECT * FROM bytes WHERE table_name = 'T';
--> T|false|true|false|false
--@ days 1
SELECT * FROM bytes WHERE table_name = 'T';
--> T|false|false|false|true
DROP TABLE c;
--@ days 1
SELECT * FROM bytes WHERE table_name = 'T';
--> T|false|false|true|false
VACUUM;
--= objects_purged|files_deleted|bytes_freed
--> 0|0|0
--@ days 7
VACUUM DRY RUN;
SELECT COUNT(*) FROM bytes;
--> 2
VACUUM;
SELECT * FROM bytes;
--> T|false|false|false|false
