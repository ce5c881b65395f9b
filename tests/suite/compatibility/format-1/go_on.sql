-- Takes up the work that the folder `database` was left with.
--@ at 2025-01-04T03:30:00Z

-- A release that derives changes by other rules must rebuild instead: then the actions here become REINITIALIZE.
ALTER DYNAMIC TABLE top_total, extremes, rebuilt, ledger REFRESH;
SELECT name, refresh_action FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY()) WHERE data_timestamp >= '2025-01-04 03:30:00' ORDER BY 1;
SELECT * FROM totals ORDER BY 1;
SELECT * FROM top_total;
SELECT * FROM extremes ORDER BY 1;
SELECT * FROM rebuilt;
SELECT LISTAGG(id, ' ') WITHIN GROUP (ORDER BY id) FROM ledger;
ALTER DYNAMIC TABLE totals VERIFY;
ALTER DYNAMIC TABLE extremes VERIFY;
ALTER DYNAMIC TABLE totals_clone REFRESH;
SELECT * FROM totals_clone ORDER BY 1;

-- The tag's rows and the stream's changes make the present ones.
CREATE TABLE replica CLONE orders AT(TAG => 'opening');
BEGIN;
DELETE FROM replica WHERE id IN (SELECT id FROM order_changes WHERE METADATA$ACTION = 'DELETE');
INSERT INTO replica SELECT id, customer, amount FROM order_changes WHERE METADATA$ACTION = 'INSERT';
COMMIT;
SELECT * FROM replica ORDER BY id;
CREATE TABLE consumed AS SELECT id FROM new_orders UNION ALL SELECT id FROM all_orders UNION ALL SELECT id FROM named_changes;
SELECT (SELECT COUNT(*) FROM consumed), (SELECT COUNT(*) FROM order_changes), (SELECT COUNT(*) FROM new_orders), (SELECT COUNT(*) FROM named_changes);
ALTER TABLE orders PUBLISH BRANCH pending REBASE;
SELECT id, amount, METADATA$ACTION, METADATA$ISUPDATE FROM order_changes ORDER BY 3;
ALTER TABLE orders SET OFFSET 'feed' = 'page 9' IF 'page 7';
ALTER TABLE orders SET OFFSET 'feed' = 'page 9' IF 'page 8';

INSERT INTO customers (name, allowance) VALUES ('Di', -1);
INSERT INTO customers (allowance) VALUES (1);
INSERT INTO customers (name, allowance) VALUES ('Di', 1e20);
SELECT id > 3, name, ticket > 120, city, code, allowance, tier, share FROM customers WHERE name = 'Di';
UNDROP TABLE dropped;
UNDROP SCHEMA gone;
UNDROP TABLE in_failsafe;
SELECT * FROM dropped UNION ALL SELECT * FROM gone.inside ORDER BY 1;

-- Files that were loaded are not loaded again.
COPY INTO loaded FROM @inbox/loads/;
SELECT * FROM loaded ORDER BY 1;
--@ at 2025-01-04T04:00:01Z
--@ serve
SELECT * FROM piped ORDER BY 1;
SELECT * FROM notes ORDER BY 1;

-- Recorded sort keys are still understood, so there is nothing to rewrite.
ALTER TABLE by_day RECLUSTER;
ALTER TABLE grid RECLUSTER;
SELECT table_name, COUNT(*) FROM INFORMATION_SCHEMA.AUTOMATIC_CLUSTERING_HISTORY WHERE table_name IN ('BY_DAY', 'GRID') GROUP BY 1 ORDER BY 1;
UPDATE listed SET name = 'changed' WHERE id IN (0, 100);
UPDATE hashes SET hash = 'Another needle' WHERE id = 42;
ALTER WAREHOUSE etl SET COMMENT = 'weekly';
--@ check

--@ at 2025-04-01T00:00:00Z
VACUUM;
SELECT "objects_purged" > 0, "files_deleted" > 0 FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--@ check
SELECT * FROM orders AT(TAG => 'opening');
SELECT * FROM orders ORDER BY id;
SELECT * FROM orders_clone ORDER BY id;
SELECT * FROM aged_clone ORDER BY id;
SELECT COUNT(*), COUNT_IF(name = 'n' || id), SUM(id) FROM listed;
SELECT id FROM hashes WHERE hash ILIKE '%needle%' ORDER BY 1;
SELECT COUNT(*), SUM(id) FROM by_day;
