-- A pipe loads the files that arrive after it, once they have settled.
--@ file in/old/a.csv "1\n"
--@ file in/older.csv "2\n"
--@ file in/copied.csv "3\n"
CREATE STAGE s URL = 'file://$DIR/in/';
CREATE TABLE t (id INT);
COPY INTO t FROM @s/copied;
CREATE PIPE p AUTO_INGEST = TRUE AS COPY INTO t FROM @s PATTERN = '.*csv.*';
--@ file in/new.csv "10\n"
--@ file in/bad.csv "20\nx\n"
--@ file in/.hidden.csv "30\n"
--@ file in/half.csv.part "40\n"
--@ file in/other.txt "50\n"
--@ serve
SELECT PARSE_JSON(SYSTEM$PIPE_STATUS('p')):pendingFileCount::INT, SUM(id) FROM t;
--> 2|3
--@ settle
--@ serve
SELECT * FROM t;
--> 3
--> 10
SELECT file, line, rejected_record FROM TABLE(VALIDATE_PIPE_LOAD(PIPE_NAME => 'p', START_TIME => '2020-01-01'));
--> bad.csv|2|x
--@ session other
SELECT rejected_record FROM TABLE(VALIDATE(t, JOB_ID => '_last'));
--> x
SELECT file_name, status FROM INFORMATION_SCHEMA.COPY_HISTORY WHERE pipe_name = 'P';
--> new.csv|Loaded
--> bad.csv|Load failed
-- REFRESH queues what was there before, unless COPY has loaded it.
ALTER PIPE p REFRESH PREFIX = 'old/';
--> old/a.csv|SENT
--@ serve
ALTER PIPE p REFRESH;
--> older.csv|SENT
--@ serve
SELECT SUM(id) FROM t;
--> 16
-- Its history is by name, and outlasts TRUNCATE.
--@ file in/new.csv "11\n"
--@ file in/bad.csv "20\n"
TRUNCATE t;
ALTER PIPE p SET PIPE_EXECUTION_PAUSED = TRUE;
--@ file in/late.csv "60\n"
--@ settle
--@ serve
SELECT s:executionState::STRING, s:pendingFileCount::INT FROM (SELECT PARSE_JSON(SYSTEM$PIPE_STATUS('p')) AS s);
--> PAUSED|1
ALTER PIPE p SET PIPE_EXECUTION_PAUSED = FALSE;
--@ serve
SELECT * FROM t;
--> 60
-- A pipe that cannot work says so, and goes on when it can.
DROP TABLE t;
--@ file in/last.csv "70\n"
--@ settle
--@ serve
SELECT PARSE_JSON(SYSTEM$PIPE_STATUS('p')):executionState::STRING;
--> STOPPED_MISSING_TABLE
UNDROP TABLE t;
--@ serve
SELECT SUM(id) FROM t;
--> 130
CREATE PIPE q AS COPY INTO t FROM @s PURGE = TRUE;
--! cannot have PURGE
CREATE PIPE q AS COPY INTO t FROM @s ON_ERROR = ABORT_STATEMENT;
--! cannot have ON_ERROR
CREATE PIPE q AS COPY INTO nowhere FROM @s;
--! NOWHERE does not exist

--@ fresh
-- A file of an internal stage is whole as soon as it is there. Without AUTO_INGEST it waits for REFRESH.
--@ file a.csv "1\n"
CREATE TABLE t (id INT);
CREATE TABLE u (id INT);
CREATE PIPE by_itself AS COPY INTO t FROM @%t;
CREATE PIPE by_hand AUTO_INGEST = FALSE AS COPY INTO u FROM @%t;
PUT file://$DIR/a.csv @%t;
--@ serve
SELECT (SELECT COUNT(*) FROM t), (SELECT COUNT(*) FROM u);
--> 1|0
ALTER PIPE by_hand REFRESH;
--@ serve
SELECT * FROM u;
--> 1
