-- Shuffled rows do not prune; clustered ones do. Streams and the past notice nothing.
CREATE TABLE t (id INT, shop INT, sold_on DATE) MAX_PARTITION_ROWS = 100;
INSERT INTO t SELECT n, MOD(n, 20), DATEADD(day, FLOOR(n / 100), '2026-01-01'::DATE)
  FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 2000))) ORDER BY n;
SET loaded = LAST_QUERY_ID();
CREATE STREAM s ON TABLE t;
SELECT SYSTEM$CLUSTERING_DEPTH('t', '(shop)'), SYSTEM$CLUSTERING_DEPTH('t', '(id)'), SYSTEM$CLUSTERING_DEPTH('t', '(shop)', 'id < 300');
--> 20.0|1.0|3.0
SELECT REGEXP_REPLACE(SYSTEM$CLUSTERING_INFORMATION('t', '(shop)'), '\\s|"000(0.|1[0-5])": 0,', '');
--> {"cluster_by_keys":"LINEAR(SHOP)","version":"CLASSIC","total_partition_count":20,"total_constant_partition_count":0,"average_overlaps":19.0,"average_depth":20.0,"partition_depth_histogram":{"00016":0,"00032":20},"clustering_errors":[]}
SELECT SYSTEM$CLUSTERING_INFORMATION('t', '(sold_on)') LIKE '%"total_constant_partition_count": 20,%';
--> true
SELECT SYSTEM$CLUSTERING_DEPTH('t');
--! table T has no clustering key
SELECT SYSTEM$CLUSTERING_DEPTH('t', 'shop');
--! not like '\(a, b\)'
ALTER TABLE t CLUSTER BY (shop, sold_on);
--? partitions_written == 0
ALTER TABLE t RECLUSTER;
--? partitions_written == 20
SELECT SUM(id) FROM t WHERE shop = 7;
--> 99700
--? partitions_scanned == 1
SELECT SUM(id) FROM t AT(STATEMENT => $loaded) WHERE shop = 7;
--> 99700
--? partitions_scanned == 20
--@ restart
ALTER TABLE t RECLUSTER;
--> 0|0|0|0
--? partitions_scanned == 0
SELECT * FROM s;
--> (no rows)
--? partitions_scanned == 0
SELECT table_name, num_rows_reclustered, num_bytes_reclustered > 0, partitions_replaced, start_time <= end_time
  FROM information_schema.automatic_clustering_history;
--> T|2000|true|20|true
SELECT num_rows_reclustered FROM TABLE(information_schema.automatic_clustering_history(TABLE_NAME => 't', DATE_RANGE_START => '2020-01-01'));
--> 2000
SELECT * FROM TABLE(main.information_schema.automatic_clustering_history(DATE_RANGE_END => '2020-01-01'));
--> (no rows)
SELECT * FROM TABLE(information_schema.automatic_clustering_history(TABLE_NAMES => 't'));
--! cannot take TABLE_NAMES

-- A clone has the key, suspended; LIKE has it as it is; AS SELECT does not.
CREATE TABLE cloned CLONE t;
CREATE TABLE alike LIKE t;
CREATE TABLE copied AS SELECT * FROM t;
CREATE TABLE rekeyed LIKE t CLUSTER BY HILBERT (id, shop);
ALTER TABLE t RENAME COLUMN shop TO store;
SELECT table_name, clustering_key, auto_clustering_on FROM information_schema.tables;
--> T|LINEAR(STORE, SOLD_ON)|YES
--> CLONED|LINEAR(SHOP, SOLD_ON)|NO
--> ALIKE|LINEAR(SHOP, SOLD_ON)|YES
--> COPIED|NULL|NO
--> REKEYED|HILBERT(ID, SHOP)|YES
ALTER TABLE cloned RECLUSTER;
--? partitions_written == 0
ALTER TABLE cloned RESUME RECLUSTER;
ALTER TABLE t SUSPEND RECLUSTER;
SELECT table_name FROM information_schema.tables WHERE auto_clustering_on = 'NO';
--> T
--> COPIED
ALTER TABLE t DROP COLUMN store;
--! STORE belongs to the clustering key
ALTER TABLE t DROP CLUSTERING KEY;
ALTER TABLE t DROP COLUMN store;
ALTER TABLE t RESUME RECLUSTER;
--! no clustering key
ALTER TABLE IF EXISTS missing RECLUSTER;
ALTER TABLE missing RECLUSTER;
--! MISSING does not exist

-- Unsuitable keys are named.
ALTER TABLE t CLUSTER BY (sold_no);
--! SOLD_NO does not exist; did you mean SOLD_ON
ALTER TABLE t CLUSTER BY (id + RANDOM());
--! cannot cluster by id \+ RANDOM\(\): its value changes
ALTER TABLE t CLUSTER BY (DATEDIFF(day, sold_on, CURRENT_DATE));
--! its value changes
ALTER TABLE t CLUSTER BY (1);
--! the same for every row
ALTER TABLE t CLUSTER BY (id, id);
--! twice
ALTER TABLE t CLUSTER BY (SUM(id));
--! cannot cluster by SUM\(id\)
CREATE TABLE bad (a INT) CLUSTER BY (b);
--! column B does not exist
CREATE TABLE bad CLONE t CLUSTER BY (id);
--! takes its source's clustering key

--@ fresh
-- Expressions, strings, NULLs and offsets sort too, and a key outlives the name of its column.
CREATE TABLE e CLUSTER BY (TO_DATE(ts), name) MAX_PARTITION_ROWS = 100 AS
  SELECT n, DATEADD(hour, MOD(n * 7, 240), '2026-01-01'::TIMESTAMP) AS ts, IFF(MOD(n, 10) = 0, NULL, 'customer ' || MOD(n, 9)) AS name,
    DATEADD(hour, MOD(n * 7, 1200), '2026-01-01 00:00:00 +02:00'::TIMESTAMP_TZ) AS zoned
  FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 1200)));
ALTER TABLE e RENAME COLUMN ts TO moment;
ALTER TABLE e RECLUSTER;
SELECT COUNT(name) > 0, COUNT(*) FROM e WHERE moment >= '2026-01-03' AND moment < '2026-01-04';
--> true|120
--? partitions_scanned <= 2
ALTER TABLE e RECLUSTER;
--? partitions_written == 0
ALTER TABLE e CLUSTER BY (zoned);
ALTER TABLE e RECLUSTER;
SELECT SYSTEM$CLUSTERING_DEPTH('e'), SUM(n) FROM e;
--> 1.0|719400
ALTER TABLE e CLUSTER BY (100 / n);
ALTER TABLE e RECLUSTER;
--! clustering key 100 / n: .*zero
DELETE FROM e WHERE n = 0;
ALTER TABLE e RECLUSTER;
--? partitions_written == 12
