-- A diamond with a finalizer. The right side fails while `divisor` holds a zero.
CREATE TABLE log (step INT IDENTITY, what VARCHAR);
CREATE TABLE divisor AS SELECT 1 AS n;
CREATE TASK root CONFIG = '{"target": {"name": "north"}}' AS CALL SYSTEM$SET_RETURN_VALUE('go');
CREATE TASK left_side AFTER root WHEN SYSTEM$GET_PREDECESSOR_RETURN_VALUE() = 'go'
  AS SELECT SYSTEM$SET_RETURN_VALUE(SYSTEM$GET_TASK_GRAPH_CONFIG('target.name'));
CREATE TASK right_side AFTER root AS INSERT INTO log (what) SELECT 'right' FROM divisor WHERE 1 / n > 0;
CREATE TASK bottom AFTER left_side, right_side
  AS INSERT INTO log (what) VALUES (SYSTEM$GET_PREDECESSOR_RETURN_VALUE('left_side'));
CREATE TASK tidy FINALIZE = root AS INSERT INTO log (what) VALUES ('tidy');
CREATE VIEW runs AS SELECT * FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY());

EXECUTE TASK root;
SELECT name FROM runs;
--> ROOT
EXECUTE TASK bottom;
--! not a root.*execute task ROOT
SELECT SYSTEM$TASK_DEPENDENTS_ENABLE('root');
EXECUTE TASK root AWAIT;
SELECT what FROM log ORDER BY step;
--> right
--> north
--> tidy

-- Nothing changes while the root is resumed.
ALTER TASK bottom SUSPEND;
--! ALTER TASK ROOT SUSPEND first
ALTER TASK bottom MODIFY AS SELECT 1;
--! ALTER TASK ROOT SUSPEND first
CREATE TASK late AFTER bottom AS SELECT 1;
--! ALTER TASK ROOT SUSPEND first
CREATE OR REPLACE TASK bottom AS SELECT 1;
--! ALTER TASK ROOT SUSPEND first
DROP TASK tidy;
--! ALTER TASK ROOT SUSPEND first
ALTER TASK root SUSPEND;

-- A graph has one root and no cycle.
ALTER TASK left_side ADD AFTER bottom;
--! cycle
CREATE OR REPLACE TASK root AFTER bottom AS SELECT 1;
--! cycle
CREATE TASK ring AFTER ring AS SELECT 1;
--! cycle
CREATE TASK second_root AS SELECT 1;
ALTER TASK bottom ADD AFTER second_root;
--! one root
CREATE TASK timed SCHEDULE = '1 m' AFTER root AS SELECT 1;
--! cannot have SCHEDULE
ALTER TASK bottom SET TASK_AUTO_RETRY_ATTEMPTS = 1;
--! set that on the root
CREATE TASK tidier FINALIZE = root AS SELECT 1;
--! only one finalizer
CREATE TASK tidier FINALIZE = bottom AS SELECT 1;
--! not a root
CREATE TASK later AFTER tidy AS SELECT 1;
--! is a finalizer
ALTER TASK bottom REMOVE AFTER root;
--! not a predecessor

-- What lies below a failure waits for a retry, which repeats only that and the finalizer.
--@ days 8
UPDATE divisor SET n = 0;
EXECUTE TASK root;
SELECT name, state FROM runs;
--> ROOT|SUCCEEDED
--> LEFT_SIDE|SUCCEEDED
--> RIGHT_SIDE|FAILED
--> TIDY|SUCCEEDED
UPDATE divisor SET n = 1;
TRUNCATE TABLE log;
EXECUTE TASK root RETRY LAST;
SELECT name, state, scheduled_from FROM runs WHERE attempt_number = 2;
--> RIGHT_SIDE|SUCCEEDED|MANUAL RETRY
--> BOTTOM|SUCCEEDED|MANUAL RETRY
--> TIDY|SUCCEEDED|MANUAL RETRY
SELECT COUNT(DISTINCT graph_run_group_id), (SELECT COUNT(*) FROM log WHERE what = 'north') FROM runs;
--> 1|1

-- Automatic retries begin at the failed task, and the finalizer waits for the last.
--@ days 8
UPDATE divisor SET n = 0;
ALTER TASK root SET TASK_AUTO_RETRY_ATTEMPTS = 2;
EXECUTE TASK root AWAIT;
--! task RIGHT_SIDE failed
SELECT name, attempt_number, scheduled_from FROM runs WHERE name <> 'LEFT_SIDE';
--> ROOT|1|EXECUTE_TASK
--> RIGHT_SIDE|1|EXECUTE_TASK
--> RIGHT_SIDE|2|AUTOMATIC RETRY
--> RIGHT_SIDE|3|AUTOMATIC RETRY
--> TIDY|3|AUTOMATIC RETRY
ALTER TASK bottom SET QUERY_TAG = 'changed';
EXECUTE TASK root RETRY LAST;
--! graph has been changed

-- A suspended parent is ignored, unless it is the only one. A skipped root runs nothing.
--@ days 8
CREATE TASK under_right AFTER right_side AS SELECT 1;
ALTER TASK under_right RESUME;
ALTER TASK right_side SUSPEND;
EXECUTE TASK root AWAIT;
ALTER TASK root MODIFY WHEN FALSE;
EXECUTE TASK root;
SELECT name, state FROM runs;
--> ROOT|SUCCEEDED
--> LEFT_SIDE|SUCCEEDED
--> BOTTOM|SUCCEEDED
--> TIDY|SUCCEEDED
--> ROOT|SKIPPED

-- Links outlive a replacement, but not a drop. A task that loses its last link is suspended.
CREATE OR REPLACE TASK root AS SELECT 1;
DROP TASK right_side;
ALTER TASK tidy UNSET FINALIZE;
SHOW TASKS;
SELECT "name", "predecessors", "state" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) WHERE "name" NOT LIKE '%ROOT';
--> BOTTOM|["MAIN.PUBLIC.LEFT_SIDE"]|started
--> LEFT_SIDE|["MAIN.PUBLIC.ROOT"]|started
--> TIDY|[]|suspended
--> UNDER_RIGHT|[]|suspended
