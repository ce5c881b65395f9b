-- All that the folder `database` holds. Tables that are too long to show are summed up by HASH.
--@ at 2025-01-04T03:20:00Z
--@ check
ALTER SESSION SET USE_CACHED_RESULT = FALSE;

SHOW DATABASES;
SELECT "name", "options", "retention_time", "comment" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) ORDER BY 1;
SHOW SCHEMAS HISTORY IN ACCOUNT;
SELECT "database_name", "name", "dropped_on" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) WHERE "name" <> 'INFORMATION_SCHEMA' ORDER BY 1, 2;
SHOW TABLES HISTORY IN ACCOUNT;
SELECT "name", "kind", "rows", "cluster_by", "retention_time", "comment", "created_on", "dropped_on" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) ORDER BY 1;
SELECT * FROM lab."Odd Name"."t""1";
SELECT 'aged', * FROM aged UNION ALL SELECT 'clone', * FROM aged_clone ORDER BY 1, 2;
SELECT * FROM aged AT(TIMESTAMP => '2025-01-01 12:00:00'::TIMESTAMP_LTZ);

DESCRIBE TABLE kinds;
SELECT "name", "type" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
SELECT * FROM kinds ORDER BY id;
SELECT TYPEOF(o:day), TYPEOF(o:at), TYPEOF(o:bytes), TYPEOF(v:z[1]), TYPEOF(v:z[2]), a[1] IS NULL FROM kinds WHERE id = 1;
SELECT /* pruned */ id FROM kinds WHERE f > 1e301;
SELECT /* pruned */ id FROM kinds WHERE s = REPEAT('long ', 20);

DESCRIBE TABLE customers;
SELECT "name", "type", "null?", "default", "comment" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
SELECT table_name, constraint_name, constraint_type FROM INFORMATION_SCHEMA.TABLE_CONSTRAINTS ORDER BY 1, 2;
SELECT * FROM customers ORDER BY id;

SELECT * FROM orders ORDER BY id;
SELECT * FROM orders AT(TIMESTAMP => '2025-01-04 00:30:00'::TIMESTAMP_LTZ) ORDER BY id;
SELECT * FROM orders AT(TAG => 'opening') ORDER BY id;
SELECT * FROM orders AT(BRANCH => 'published') ORDER BY id;
SELECT * FROM orders AT(BRANCH => 'pending') ORDER BY id;
SELECT * FROM orders_clone ORDER BY id;
SELECT * FROM named_orders ORDER BY id;
SHOW VERSIONS IN TABLE orders;
SELECT * FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) ORDER BY "version";
SET deletion = (SELECT MIN_BY("query_id", "version") FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) WHERE "operation" = 'DELETE');
SELECT COUNT(*) FROM orders BEFORE(STATEMENT => $deletion);
SHOW REFS IN TABLE orders;
SELECT * FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) ORDER BY "name";
SELECT SYSTEM$OFFSET('orders', 'feed'), SYSTEM$OFFSET('listed', 'step');
SHOW STREAMS;
SELECT "name", "table_name", "mode", "stale" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) ORDER BY 1;
SELECT * FROM order_changes ORDER BY id, METADATA$ACTION;
SELECT * FROM new_orders ORDER BY id;
SELECT * FROM all_orders ORDER BY id;
SELECT * FROM named_changes ORDER BY id, METADATA$ACTION;

SELECT COUNT(*), COUNT_IF(hash = MD5(id::VARCHAR)), SUM(HASH(id, hash)) FROM hashes;
DESCRIBE SEARCH OPTIMIZATION ON hashes;
SELECT "method", "target" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
SELECT /* pruned */ hash FROM hashes WHERE id = 42;
SELECT /* pruned */ id FROM hashes WHERE hash = MD5('2042');
SELECT /* pruned */ id FROM hashes WHERE hash ILIKE '%needle%';
SELECT /* pruned */ id FROM hashes WHERE CONTAINS(hash, SUBSTR(MD5('7'), 3, 9));
SELECT kind, COUNT(*), MIN(id), MAX(id), SUM(HASH(id)) FROM long GROUP BY kind ORDER BY kind;
SELECT doc, COUNT(*) FROM events GROUP BY doc ORDER BY doc:n::INT;
SELECT /* pruned */ doc:who.name::VARCHAR, COUNT(*) FROM events WHERE doc:n::INT = 2 GROUP BY 1;
SELECT /* pruned */ SUM(doc:n::INT) FROM events WHERE doc:who.name::VARCHAR = 'user 3';
SELECT /* pruned */ SUM(doc:n::INT) FROM events WHERE NOT doc:ok::BOOLEAN;
SELECT /* pruned */ SUM(doc:n::INT) FROM events WHERE doc:at::TIMESTAMP > '2025-01-15';
SELECT /* pruned */ SUM(doc:n::INT) FROM events WHERE doc:zoned::TIMESTAMP_LTZ > '2025-01-15';

SELECT COUNT(*), COUNT_IF(name = 'n' || id), SUM(HASH(id, name)) FROM listed;
SELECT /* pruned */ * FROM listed WHERE id < 17 OR name = 'late' ORDER BY id;
SELECT TO_DATE(placed), LISTAGG(id, ' ') WITHIN GROUP (ORDER BY id) FROM by_day GROUP BY 1 ORDER BY 1;
SELECT /* pruned */ SUM(id) FROM by_day WHERE placed = '2025-01-02';
SELECT /* pruned */ SUM(id) FROM by_day AT(TIMESTAMP => '2025-01-04 01:30:00'::TIMESTAMP_LTZ) WHERE placed = '2025-01-02';
SELECT x, LISTAGG(y, ' ') WITHIN GROUP (ORDER BY y) FROM grid GROUP BY x ORDER BY x;
SELECT SYSTEM$CLUSTERING_DEPTH('by_day'), SYSTEM$CLUSTERING_DEPTH('grid');
SELECT table_name, num_rows_reclustered, start_time FROM INFORMATION_SCHEMA.AUTOMATIC_CLUSTERING_HISTORY ORDER BY 1;

SELECT with_tax(10), with_tax(10, 0.5), (SELECT SUM(id) FROM TABLE(orders_of(2)));
CALL count_above(75);

SHOW STAGES;
SELECT "name", "url", "type" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) ORDER BY 1;
SELECT METADATA$FILENAME, $1, $2 FROM @inbox ORDER BY 1, 2;
SELECT 'loaded', * FROM loaded UNION ALL SELECT 'piped', * FROM piped ORDER BY 1, 2;
SELECT file_name, stage_location, table_name, pipe_name, status, row_count, row_parsed, file_size, error_count, first_error_line_number, last_load_time
FROM INFORMATION_SCHEMA.COPY_HISTORY ORDER BY 1;
SET load = (SELECT query_id FROM INFORMATION_SCHEMA.QUERY_HISTORY WHERE query_text LIKE 'COPY INTO loaded%');
SELECT file, line, column_name, rejected_record FROM TABLE(VALIDATE(loaded, JOB_ID => $load));
SHOW PIPES;
SELECT "name", "definition" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));

SHOW TASKS;
SELECT "name", "schedule", "predecessors", "state", "condition", "config", "definition" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) ORDER BY 1;
SELECT name, state, scheduled_from, scheduled_time, return_value, error_message FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY()) ORDER BY 1, 4;
SELECT * FROM notes ORDER BY 1;

SHOW DYNAMIC TABLES;
SELECT "name", "target_lag", "refresh_mode", "scheduling_state", "data_timestamp" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) ORDER BY 1;
SELECT name, state, refresh_trigger, refresh_action, data_timestamp FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY()) ORDER BY 1, 5;
SELECT * FROM totals ORDER BY 1;
SELECT * FROM totals_clone ORDER BY 1;
SELECT * FROM top_total;
SELECT * FROM extremes ORDER BY 1;
SELECT * FROM rebuilt;
SELECT LISTAGG(id, ' ') WITHIN GROUP (ORDER BY id) FROM ledger;
SELECT * FROM broken;
SELECT * FROM buyers ORDER BY 1;

SHOW WAREHOUSES;
SELECT "name", "state", "size", "max_cluster_count", "scaling_policy", "auto_suspend", "auto_resume", "comment" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
SELECT execution_status, COUNT(*) FROM INFORMATION_SCHEMA.QUERY_HISTORY WHERE end_time < '2025-01-04 03:15:00' GROUP BY 1 ORDER BY 1;
