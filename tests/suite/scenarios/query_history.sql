CREATE TABLE t (n INT) MAX_PARTITION_ROWS = 10;
ALTER SESSION SET QUERY_TAG = 'nightly';
INSERT INTO t SELECT SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => 100));
SELECT n FROM t WHERE n IN (3, 4);
SELECT n FROM t WHERE n IN (3, 4);
SELECT * FROM missing;
--! does not exist
SELECT 1 / (n - 55) FROM t WHERE n = 55;
--! zero
--@ restart
SELECT LEFT(query_text, 8), rows_produced, partitions_written, partitions_scanned, skipped_by_filter, result_cached
FROM TABLE(information_schema.query_history()) WHERE query_tag = 'nightly' AND execution_status = 'SUCCESS';
--> INSERT I|100|10|0|0|false
--> SELECT n|2|0|1|9|false
--> SELECT n|2|0|0|0|true
SELECT LEFT(query_text, 8), error_message ILIKE '%missing%', execution_status
FROM information_schema.query_history WHERE error_message IS NOT NULL;
--> SELECT *|true|FAILED_WITH_ERROR
--> SELECT 1|false|FAILED_WITH_ERROR
SELECT query_id = LAST_QUERY_ID() FROM TABLE(information_schema.query_history(RESULT_LIMIT => 1));
--> true
--@ days 2
SELECT COUNT(*) FROM TABLE(information_schema.query_history(END_TIME_RANGE_START => DATEADD(hour, -1, CURRENT_TIMESTAMP)));
--> 0
SELECT * FROM TABLE(information_schema.query_history(NEWEST => 1));
--! cannot take NEWEST
--@ days 5
SELECT COUNT(*) FROM information_schema.query_history;
--> 2
