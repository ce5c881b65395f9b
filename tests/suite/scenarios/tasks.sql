-- Defining tasks, and running them by hand.
CREATE TABLE log (what VARCHAR);
CREATE TASK note WAREHOUSE = night_shift SCHEDULE = '5 minutes' COMMENT = 'a note' TIMEZONE = 'Asia/Tokyo'
  USER_TASK_TIMEOUT_MS = 5000 AS INSERT INTO log VALUES (SYSTEM$CURRENT_USER_TASK_NAME());
DESCRIBE TASK note;
SELECT "name", "warehouse", "schedule", "state", "comment", "definition" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> NOTE|NIGHT_SHIFT|5 minutes|suspended|a note|INSERT INTO log VALUES (SYSTEM$CURRENT_USER_TASK_NAME())
SHOW PARAMETERS IN TASK note;
SELECT "key", "value" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) WHERE "level" = 'TASK';
--> TIMEZONE|Asia/Tokyo
--> USER_TASK_TIMEOUT_MS|5000
CREATE TASK note AS SELECT 1;
--! already exists
CREATE TASK IF NOT EXISTS note AS SELECT 1;

-- The body is read in the task's schema, wherever the caller is.
CREATE SCHEMA other;
USE SCHEMA other;
EXECUTE TASK public.note;
--> The run of task NOTE succeeded.
CREATE TASK stray AFTER public.note AS SELECT 1;
--! another schema
USE SCHEMA public;
SELECT * FROM log;
--> MAIN.PUBLIC.NOTE
EXECUTE TASK note AWAIT;
--= MESSAGE|GRAPH_RUN_GROUP_ID|STATUS
SELECT name, state, scheduled_from, attempt_number, graph_version, query_id IS NULL
  FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY(TASK_NAME => 'note'));
--> NOTE|SUCCEEDED|EXECUTE_TASK|1|1|false
--> NOTE|SUCCEEDED|EXECUTE_TASK|1|1|false
SELECT SYSTEM$CURRENT_USER_TASK_NAME();
--! only inside a task

-- A resumed task cannot be changed, and its clones and replacements are suspended.
ALTER TASK note RESUME;
ALTER TASK note RESUME;
ALTER TASK note SET SCHEDULE = '1 hour';
--! ALTER TASK NOTE SUSPEND first
CREATE TASK twin CLONE note;
CREATE SCHEMA copy CLONE public;
--@ sleep 5
CREATE SCHEMA past CLONE public AT(OFFSET => -1);
SHOW TASKS IN DATABASE;
SELECT "schema_name", "name", "state" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> PUBLIC|NOTE|started
--> PUBLIC|TWIN|suspended
--> COPY|NOTE|suspended
--> COPY|TWIN|suspended
EXECUTE TASK copy.note;
SELECT COUNT(*), (SELECT COUNT(*) FROM log) FROM copy.log;
--> 3|2
CREATE OR REPLACE TASK note AS INSERT INTO log VALUES ('replaced');
ALTER TASK note MODIFY AS INSERT INTO log VALUES ('modified');
ALTER TASK note MODIFY WHEN 1 = 2;
EXECUTE TASK note;
--> The run of task NOTE was skipped: its condition is false.
ALTER TASK note REMOVE WHEN;
EXECUTE TASK note;
SELECT what FROM log WHERE what NOT LIKE 'MAIN%';
--> modified
ALTER TASK twin UNSET SCHEDULE, COMMENT, TIMEZONE;
ALTER TASK twin RENAME TO thrice;
--! cannot be renamed
DROP TASK twin;
EXECUTE TASK twin;
--! TWIN does not exist
ALTER TASK IF EXISTS twin RESUME;
DROP TASK IF EXISTS twin;

-- What is wrong is refused at creation.
CREATE TASK bad SCHEDULE = '0 seconds' AS SELECT 1;
--! from 1 second to 8 days
CREATE TASK bad SCHEDULE = '193 H' AS SELECT 1;
--! from 1 second to 8 days
CREATE TASK bad SCHEDULE = 'often' AS SELECT 1;
--! schedule 'often' is invalid
CREATE TASK bad SCHEDULE = 'USING CRON 61 * * * * UTC' AS SELECT 1;
--! cron line is malformed
CREATE TASK bad SCHEDULE = 'USING CRON * * * * *' AS SELECT 1;
--! five fields and a time zone
CREATE TASK bad SCHEDULE = 'USING CRON 0 0 30 2 * UTC' AS SELECT 1;
--! never matches
CREATE TASK bad SCHEDULE = 'USING CRON 0 0 * * * Mars/Olympus' AS SELECT 1;
--! Mars/Olympus.*time zone is unknown
CREATE TASK bad TIMEZONE = 'Mars/Olympus' AS SELECT 1;
--! unknown time zone
CREATE TASK bad SCHEDUEL = '1 m' AS SELECT 1;
--! did you mean SCHEDULE
CREATE TASK bad TASK_AUTO_RETRY_ATTEMPTS = 31 AS SELECT 1;
--! from 0 to 30
CREATE TASK bad OVERLAP_POLICY = SOMETIMES AS SELECT 1;
--! choose one of NO_OVERLAP
CREATE TASK bad AUTOCOMMIT = FALSE AS SELECT 1;
--! AUTOCOMMIT on
CREATE TASK bad CONFIG = '[1]' AS SELECT 1;
--! JSON object
CREATE TASK bad AS SELEKT 1;
--! syntax error
CREATE TASK bad AS CREATE TASK worse AS SELECT 1;
--! cannot hold that of another
CREATE TASK bad WHEN (SELECT COUNT(*) FROM log) > 0 AS SELECT 1;
--! WHEN condition cannot hold
CREATE TASK bad AFTER nothing AS SELECT 1;
--! NOTHING does not exist
SHOW TASKS LIKE 'bad';
--> (no rows)

--@ fresh
-- A failed run leaves its stream as it was, and a skipped one scans nothing.
CREATE TABLE t (n INT);
CREATE TABLE sink (n INT);
CREATE STREAM s ON TABLE t;
CREATE TASK divide WHEN SYSTEM$STREAM_HAS_DATA('s') AS INSERT INTO sink SELECT 10 / n FROM s;
INSERT INTO t VALUES (0), (5);
EXECUTE TASK divide AWAIT;
--! task DIVIDE failed: Division by zero
SELECT COUNT(*) FROM s;
--> 2
DELETE FROM t WHERE n = 0;
EXECUTE TASK divide RETRY LAST;
SELECT * FROM sink;
--> 2
EXECUTE TASK divide RETRY LAST;
--! no last run that failed
EXECUTE TASK divide;
SELECT state, scheduled_from, attempt_number, error_code FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY());
--> FAILED|EXECUTE_TASK|1|Invalid
--> SUCCEEDED|MANUAL RETRY|2|NULL
--> SKIPPED|EXECUTE_TASK|1|NULL
SELECT COUNT(*) FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY(ERROR_ONLY => TRUE));
--> 1
SELECT state FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY(RESULT_LIMIT => 1));
--> SKIPPED
SELECT * FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY(NAME => 'divide'));
--! cannot take NAME

-- A run that waits for a lock beyond its timeout fails.
CREATE TASK blocked USER_TASK_TIMEOUT_MS = 2000 AS DELETE FROM sink;
--@ session holder
BEGIN;
UPDATE sink SET n = 3;
--@ session main
EXECUTE TASK blocked AWAIT;
--! timed out after 2000 ms
--@ session holder
COMMIT;
SELECT * FROM sink;
--> 3
--@ session main
CREATE TASK unfinished AS BEGIN TRANSACTION;
EXECUTE TASK unfinished AWAIT;
--! left a transaction open
CREATE TASK itself AS EXECUTE TASK itself;
EXECUTE TASK itself AWAIT;
--! within its own run

-- History lasts a week.
--@ days 6
SELECT COUNT(*) FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY());
--> 6
--@ days 1
SELECT COUNT(*) FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY());
--> 0

--@ fresh
-- Scripting blocks and procedures as bodies.
CREATE TABLE t (n INT);
CREATE TABLE sink (n INT);
CREATE STREAM s ON TABLE t;
INSERT INTO t VALUES (1), (2);
CREATE TASK half_way AS BEGIN BEGIN TRANSACTION; INSERT INTO sink SELECT n FROM s; SELECT 1 / 0; COMMIT; END;
EXECUTE TASK half_way AWAIT;
--! Division by zero
SELECT COUNT(*), (SELECT COUNT(*) FROM sink) FROM s;
--> 2|0
CREATE TASK counts AS DECLARE c INT; BEGIN SELECT COUNT(*) INTO :c FROM s; CALL SYSTEM$SET_RETURN_VALUE(:c); END;
CREATE PROCEDURE keep() RETURNS INT AS BEGIN INSERT INTO sink VALUES (SYSTEM$GET_PREDECESSOR_RETURN_VALUE()); END;
CREATE TASK keeps AFTER counts AS CALL keep();
BEGIN ALTER TASK keeps RESUME; EXECUTE TASK counts AWAIT; END;
SELECT * FROM sink;
--> 2
ALTER TASK keeps MODIFY AS EXECUTE IMMEDIATE $$ BEGIN DELETE FROM sink; END; $$;
EXECUTE TASK counts AWAIT;
SELECT * FROM sink;
--> (no rows)
CREATE TASK malformed AS BEGIN IF (TRUE) THEN SELECT 1; END;
--! syntax error

-- No handler keeps a run going past its timeout.
CREATE TASK stubborn USER_TASK_TIMEOUT_MS = 1000
  AS BEGIN LOOP BEGIN DELETE FROM t; EXCEPTION WHEN OTHER THEN NULL; END; END LOOP; END;
--@ session holder
BEGIN;
UPDATE t SET n = 3;
--@ session main
EXECUTE TASK stubborn AWAIT;
--! timed out
