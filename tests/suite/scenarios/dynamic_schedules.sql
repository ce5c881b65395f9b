-- The service keeps each table within its lag. DOWNSTREAM follows its readers, and without any it rests.
CREATE TABLE t (n INT);
INSERT INTO t VALUES (1);
CREATE DYNAMIC TABLE inverse TARGET_LAG = DOWNSTREAM AS SELECT n, 60 / n AS part FROM t;
CREATE DYNAMIC TABLE tally TARGET_LAG = DOWNSTREAM AS SELECT COUNT(*) AS n FROM t;
CREATE DYNAMIC TABLE unread TARGET_LAG = DOWNSTREAM AS SELECT COUNT(*) AS n FROM t;
CREATE DYNAMIC TABLE diamond TARGET_LAG = '1 minute' AS
  SELECT COUNT(*) AS counted, MAX(tally.n) AS tallied FROM inverse CROSS JOIN tally;
CREATE DYNAMIC TABLE deferred TARGET_LAG = '1 day' INITIALIZE = ON_SCHEDULE AS SELECT n FROM t;
CREATE VIEW history AS SELECT * FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY())
  WHERE refresh_trigger = 'SCHEDULED';
INSERT INTO t VALUES (2);
--@ sleep 10
--@ serve
SELECT (SELECT counted FROM diamond), (SELECT COUNT(*) FROM deferred);
--> 1|2
--@ sleep 50
--@ serve
SELECT counted, tallied, unread.n FROM diamond, unread;
--> 2|2|1
SELECT COUNT(*), COUNT(DISTINCT data_timestamp) FROM history WHERE name <> 'DEFERRED';
--> 3|1

-- With nothing to do it makes no version, and only the last such refresh is kept.
SET version = (SELECT SYSTEM$TABLE_VERSION('diamond'));
--@ sleep 60
--@ serve
--@ sleep 60
--@ serve
SELECT SYSTEM$TABLE_VERSION('diamond') = $version, COUNT(*) FROM history WHERE name = 'DIAMOND' AND refresh_action = 'NO_DATA';
--> true|1

-- Suspending a table holds those downstream still, and resuming it wakes only them.
ALTER DYNAMIC TABLE tally SUSPEND;
INSERT INTO t VALUES (3);
--@ sleep 60
--@ serve
SHOW DYNAMIC TABLES;
SELECT "name", "suspended_reason" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) WHERE "scheduling_state" = 'SUSPENDED';
--> TALLY|USER_SUSPENDED
--> DIAMOND|UPSTREAM_SUSPENDED
ALTER DYNAMIC TABLE diamond SUSPEND;
ALTER DYNAMIC TABLE tally RESUME;
--@ serve
SELECT counted FROM diamond;
--> 2
ALTER DYNAMIC TABLE diamond RESUME;
--@ serve
SELECT counted FROM diamond;
--> 3

-- Five scheduled failures in a row suspend a table. Those by hand do not count.
INSERT INTO t VALUES (0);
ALTER DYNAMIC TABLE inverse REFRESH;
--! division by zero
--@ sleep 60
--@ serve
--@ serve
--@ sleep 60
--@ serve
--@ sleep 60
--@ serve
--@ sleep 60
--@ serve
--@ sleep 60
--@ serve
--@ sleep 60
--@ serve
SELECT name, state, COUNT(*) FROM history WHERE state <> 'SUCCEEDED' GROUP BY 1, 2;
--> INVERSE|FAILED|5
--> DIAMOND|UPSTREAM_FAILED|5
SHOW DYNAMIC TABLES LIKE 'inverse';
SELECT "suspended_reason" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> SUSPENDED_DUE_TO_ERRORS
SELECT * FROM diamond;
--> 3|3
UPDATE t SET n = 4 WHERE n = 0;
ALTER DYNAMIC TABLE inverse RESUME;
--@ serve
SELECT * FROM diamond;
--> 4|4

-- Without the scheduler, a table is refreshed by hand and alone.
ALTER DYNAMIC TABLE diamond SET SCHEDULER = DISABLE;
INSERT INTO t VALUES (5);
--@ sleep 60
--@ serve
ALTER DYNAMIC TABLE tally REFRESH;
ALTER DYNAMIC TABLE diamond REFRESH;
SELECT * FROM diamond;
--> 4|5
