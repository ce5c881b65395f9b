-- Takes up the work that the folder `database` was left with.
--@ at 2025-01-04T03:30:00Z

-- A release that derives changes by other rules must rebuild instead: then the actions here become REINITIALIZE.
ALTER DYNAMIC TABLE top_total, extremes, rebuilt, ledger REFRESH;
SELECT name, refresh_action FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY()) WHERE data_timestamp >= '2025-01-04 03:30:00' ORDER BY 1;
--> EXTREMES|INCREMENTAL
--> LEDGER|CUSTOM_INCREMENTAL
--> REBUILT|FULL
--> TOP_TOTAL|INCREMENTAL
--> TOTALS|INCREMENTAL
SELECT * FROM totals ORDER BY 1;
--> Ann|3|281.00|93.66666667
--> Bo|3|153.00|51.00000000
--> Cy|2|140.00|70.00000000
SELECT * FROM top_total;
--> Ann|281.00
SELECT * FROM extremes ORDER BY 1;
--> 80.00|3
--> 90.00|2
--> 200.00|3
SELECT * FROM rebuilt;
--> 8
SELECT LISTAGG(id, ' ') WITHIN GROUP (ORDER BY id) FROM ledger;
--> 1 3 4 5 6 7 8 9 10
ALTER DYNAMIC TABLE totals VERIFY;
--> 0|0
ALTER DYNAMIC TABLE extremes VERIFY;
--> 0|0
ALTER DYNAMIC TABLE totals_clone REFRESH;
SELECT * FROM totals_clone ORDER BY 1;
--> Ann|3|281.00|93.66666667
--> Bo|3|153.00|51.00000000
--> Cy|2|140.00|70.00000000

-- The tag's rows and the stream's changes make the present ones.
CREATE TABLE replica CLONE orders AT(TAG => 'opening');
BEGIN;
DELETE FROM replica WHERE id IN (SELECT id FROM order_changes WHERE METADATA$ACTION = 'DELETE');
INSERT INTO replica SELECT id, customer, amount FROM order_changes WHERE METADATA$ACTION = 'INSERT';
COMMIT;
SELECT * FROM replica ORDER BY id;
--> 1|1|11.00
--> 3|2|33.00
--> 4|2|40.00
--> 5|3|50.00
--> 7|1|70.00
--> 8|2|80.00
--> 9|3|90.00
--> 10|1|200.00
CREATE TABLE consumed AS SELECT id FROM new_orders UNION ALL SELECT id FROM all_orders UNION ALL SELECT id FROM named_changes;
SELECT (SELECT COUNT(*) FROM consumed), (SELECT COUNT(*) FROM order_changes), (SELECT COUNT(*) FROM new_orders), (SELECT COUNT(*) FROM named_changes);
--> 20|0|0|0
ALTER TABLE orders PUBLISH BRANCH pending REBASE;
SELECT id, amount, METADATA$ACTION, METADATA$ISUPDATE FROM order_changes ORDER BY 3;
--> 5|50.00|DELETE|true
--> 5|55.00|INSERT|true
ALTER TABLE orders SET OFFSET 'feed' = 'page 9' IF 'page 7';
--! Conflict
ALTER TABLE orders SET OFFSET 'feed' = 'page 9' IF 'page 8';

INSERT INTO customers (name, allowance) VALUES ('Di', -1);
--! Invalid
INSERT INTO customers (allowance) VALUES (1);
--! Invalid
INSERT INTO customers (name, allowance) VALUES ('Di', 1e20);
SELECT id > 3, name, ticket > 120, city, code, allowance, tier, share FROM customers WHERE name = 'Di';
--> true|Di|true|Bern|CH|100000000000000000000|basic|-0.25
UNDROP TABLE dropped;
UNDROP SCHEMA gone;
UNDROP TABLE in_failsafe;
--! HistoryUnavailable
SELECT * FROM dropped UNION ALL SELECT * FROM gone.inside ORDER BY 1;
--> back
--> kept

-- Files that were loaded are not loaded again.
COPY INTO loaded FROM @inbox/loads/;
SELECT * FROM loaded ORDER BY 1;
--> 1|one
--> 3|NULL
--> 4|four
--@ at 2025-01-04T04:00:01Z
--@ serve
SELECT * FROM piped ORDER BY 1;
--> 1|piped
--> 2|waiting
SELECT * FROM notes ORDER BY 1;
--> closed
--> closed
--> four
--> tick
--> tick

-- Recorded sort keys are still understood, so there is nothing to rewrite.
ALTER TABLE by_day RECLUSTER;
ALTER TABLE grid RECLUSTER;
SELECT table_name, COUNT(*) FROM INFORMATION_SCHEMA.AUTOMATIC_CLUSTERING_HISTORY WHERE table_name IN ('BY_DAY', 'GRID') GROUP BY 1 ORDER BY 1;
--> BY_DAY|1
--> GRID|1
UPDATE listed SET name = 'changed' WHERE id IN (0, 100);
UPDATE hashes SET hash = 'Another needle' WHERE id = 42;
ALTER WAREHOUSE etl SET COMMENT = 'weekly';
--@ check

--@ at 2025-04-01T00:00:00Z
VACUUM;
SELECT "objects_purged" > 0, "files_deleted" > 0 FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> true|true
--@ check
SELECT * FROM orders AT(TAG => 'opening');
--! NotFound
SELECT * FROM orders ORDER BY id;
--> 1|1|11.00
--> 3|2|33.00
--> 4|2|40.00
--> 5|3|55.00
--> 7|1|70.00
--> 8|2|80.00
--> 9|3|90.00
--> 10|1|200.00
SELECT * FROM orders_clone ORDER BY id;
--> 3|2|30.00
--> 4|2|40.00
--> 5|3|50.00
--> 6|3|60.00
SELECT * FROM aged_clone ORDER BY id;
--> 1
--> 2
--> 3
SELECT COUNT(*), COUNT_IF(name = 'n' || id), SUM(id) FROM listed;
--> 189|186|19626
SELECT id FROM hashes WHERE hash ILIKE '%needle%' ORDER BY 1;
--> -1
--> 42
SELECT COUNT(*), SUM(id) FROM by_day;
--> 40|780
