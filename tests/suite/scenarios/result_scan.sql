SELECT * FROM TABLE(RESULT_SCAN(LAST_QUERY_ID(-5)));
--! NULL; run the statement first
ALTER SESSION SET USE_CACHED_RESULT = FALSE;
CREATE TABLE t (n INT, s VARCHAR);
INSERT INTO t VALUES (1, 'a'), (2, NULL);
SELECT "number of rows inserted" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> 2
ALTER TABLE t ADD SEARCH OPTIMIZATION;
SHOW TABLES;
SELECT "name", "search_optimization" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> T|ON

-- The result is as it was, whatever has become of the table.
SELECT n, s, n, NULL AS nothing, 1.50 AS d, '2026-01-01 00:00:00 +02:00'::TIMESTAMP_TZ AS z FROM t;
DELETE FROM t;
SELECT n, s, n_1, nothing, d, z::VARCHAR FROM TABLE(RESULT_SCAN(-2)) WHERE n = 1;
--> 1|a|1|NULL|1.5|2026-01-01 00:00:00.000 +0200
SELECT * FROM t;
SELECT * FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--= N|S
--> (no rows)

-- One too large for memory.
SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 150000));
WITH r AS (SELECT * FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()))) SELECT COUNT(*), (SELECT MAX(n) FROM r) FROM r;
--> 150000|149999
--@ days 1
SELECT * FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--! result of statement .* is not available
SELECT * FROM TABLE(RESULT_SCAN('../firndb.catalog'));
--! not the id of a statement

-- Another process can read what was cached.
--@ session other
SELECT 41 + 1;
--@ session main
SET id = (SELECT query_id FROM information_schema.query_history WHERE query_text LIKE 'SELECT 41%');
SELECT * FROM TABLE(RESULT_SCAN($id));
--> 42
