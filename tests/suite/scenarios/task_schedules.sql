-- The clock starts on Friday 2024-10-04, at midnight in UTC. Each `serve` is a new service.
CREATE TABLE log (n INT);
CREATE VIEW runs AS SELECT * FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY());
CREATE TASK tick SCHEDULE = '1 minute' AS INSERT INTO log VALUES (1);
--@ sleep 90
--@ serve
ALTER TASK tick RESUME;
--@ sleep 59
--@ serve
SELECT state, scheduled_time FROM runs;
--> SCHEDULED|2024-10-04 00:02:30.000
--@ sleep 1
--@ serve
--@ serve
SELECT state, scheduled_from, scheduled_time, next_scheduled_time FROM runs;
--> SCHEDULED|SCHEDULE|2024-10-04 00:03:30.000|NULL
--> SUCCEEDED|SCHEDULE|2024-10-04 00:02:30.000|2024-10-04 00:03:30.000

-- Ticks missed while nothing served collapse into one run, and the schedule keeps its phase.
--@ sleep 610
--@ serve
SELECT COUNT(*), (SELECT scheduled_time FROM runs WHERE state = 'SCHEDULED') FROM log;
--> 2|2024-10-04 00:13:30.000
ALTER TASK tick SUSPEND;
--@ sleep 600
--@ serve
SELECT COUNT(*) FROM log;
--> 2

-- Only failures in a row suspend a task, and a run with its retries counts once.
--@ days 8
CREATE TABLE divisor AS SELECT 0 AS n;
CREATE TASK flaky SCHEDULE = '1 s' SUSPEND_TASK_AFTER_NUM_FAILURES = 2 TASK_AUTO_RETRY_ATTEMPTS = 1
  AS SELECT 1 / n FROM divisor;
ALTER TASK flaky RESUME;
--@ sleep 1
--@ serve
UPDATE divisor SET n = 1;
--@ sleep 1
--@ serve
UPDATE divisor SET n = 0;
--@ sleep 1
--@ serve
--@ sleep 1
--@ serve
--@ sleep 1
--@ serve
SELECT state, COUNT(*) FROM runs GROUP BY state;
--> SUCCEEDED|1
--> FAILED|5
--> FAILED_AND_AUTO_SUSPENDED|1
SHOW TASKS LIKE 'flaky';
SELECT "state", "last_suspended_reason" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> suspended|SUSPENDED_DUE_TO_ERRORS
ALTER TASK flaky RESUME;
--@ sleep 1
--@ serve
SELECT COUNT(*) FROM runs WHERE state = 'SCHEDULED';
--> 1

--@ fresh
-- Triggered tasks run when their streams have data, one after another, but not too often.
CREATE TABLE a (n INT);
CREATE TABLE b (n INT);
CREATE TABLE c (n INT);
CREATE STREAM from_a ON TABLE a;
CREATE STREAM from_b ON TABLE b;
CREATE TASK a_to_b WHEN SYSTEM$STREAM_HAS_DATA('from_a') AS INSERT INTO b SELECT n FROM from_a;
CREATE TASK b_to_c WHEN SYSTEM$STREAM_HAS_DATA('from_b') AS INSERT INTO c SELECT n FROM from_b;
CREATE VIEW runs AS SELECT * FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY());
ALTER TASK a_to_b RESUME;
ALTER TASK b_to_c RESUME;
--@ serve
SELECT * FROM runs;
--> (no rows)
INSERT INTO a VALUES (1);
--@ serve
INSERT INTO a VALUES (2);
--@ sleep 29
--@ serve
SELECT * FROM c;
--> 1
--@ sleep 1
--@ serve
SELECT scheduled_from, state, COUNT(*), (SELECT SUM(n) FROM c) FROM runs GROUP BY 1, 2;
--> TRIGGER|SUCCEEDED|4|3
DROP STREAM from_a;
--@ sleep 30
--@ serve
SELECT name, error_message LIKE '%FROM_A does not exist%' FROM runs WHERE state = 'FAILED';
--> A_TO_B|true

--@ fresh
-- Cron lines.
CREATE VIEW ticks AS SELECT name, scheduled_time FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY()) WHERE state = 'SCHEDULED';
CREATE TASK weekdays SCHEDULE = 'USING CRON 0 9-17 * * mon-fri Asia/Kolkata' AS SELECT 1;
CREATE TASK either_day SCHEDULE = 'USING CRON 0 0 20 * MON UTC' AS SELECT 1;
CREATE TASK month_end SCHEDULE = 'USING CRON 0 0 L FEB * UTC' AS SELECT 1;
CREATE TASK last_friday SCHEDULE = 'using cron 5/20 0 * * 5L utc' AS SELECT 1;
CREATE TASK skipped SCHEDULE = 'USING CRON 30 2 9 3 * America/New_York' AS SELECT 1;
CREATE TASK repeated SCHEDULE = 'USING CRON 30 1 3 11 * America/New_York' AS SELECT 1;
ALTER TASK weekdays RESUME;
ALTER TASK either_day RESUME;
ALTER TASK month_end RESUME;
ALTER TASK last_friday RESUME;
ALTER TASK skipped RESUME;
ALTER TASK repeated RESUME;
SELECT * FROM ticks;
--> WEEKDAYS|2024-10-04 03:30:00.000
--> EITHER_DAY|2024-10-07 00:00:00.000
--> MONTH_END|2025-02-28 00:00:00.000
--> LAST_FRIDAY|2024-10-25 00:05:00.000
--> SKIPPED|2026-03-09 06:30:00.000
--> REPEATED|2024-11-03 05:30:00.000
--@ sleep 2611800
--@ serve
SELECT * FROM ticks WHERE name = 'REPEATED';
--> REPEATED|2024-11-03 06:30:00.000
--@ sleep 3600
--@ serve
SELECT * FROM ticks WHERE name = 'REPEATED';
--> REPEATED|2025-11-03 06:30:00.000
