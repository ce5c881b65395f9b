-- Paths into documents prune, and are read without the documents.
CREATE TABLE e (v VARIANT) MAX_PARTITION_ROWS = 500;
INSERT INTO e SELECT OBJECT_CONSTRUCT('id', n, 'price', n / 100, 'kind', 'k' || FLOOR(n / 500)::INT, 'paid', n >= 4500,
    'ts', TO_CHAR(DATEADD(minute, 2 * n, '2026-01-01'::TIMESTAMP), 'YYYY-MM-DD"T"HH24:MI:SS') || 'Z',
    'shop', OBJECT_CONSTRUCT('no', n % 10), 'note', SHA2(n::VARCHAR, 512), 'own' || n, 1)
  FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 5000))) ORDER BY n;
SELECT MIN(v:id::INT), MAX(v:id::INT) FROM e WHERE v:ts::DATE = '2026-01-02';
--> 720|1439
--? partitions_scanned == 2
--? bytes_scanned <= 8000
SELECT COUNT(*) FROM e WHERE TO_DATE(v:ts) = '2026-01-02' AND v:ts::STRING::DATE > '2026-01-01';
--> 720
--? partitions_scanned == 2
SELECT COUNT(*) FROM e WHERE DATE_TRUNC('hour', v:ts::TIMESTAMP) = '2026-01-01 03:00';
--> 30
--? partitions_scanned == 1
SELECT COUNT(*) FROM e WHERE v:ts::TIMESTAMP_TZ < '2026-01-01 03:00:00 +02:00';
--> 30
--? partitions_scanned == 1
SELECT v:kind::STRING FROM e WHERE v:id IN (7, 4007);
--> k0
--> k8
--? partitions_scanned == 2
SELECT COUNT(*) FROM e WHERE v:price > 49.5 OR v:id::INT * 2 < 10;
--> 54
--? partitions_scanned == 2
SELECT COUNT(*) FROM e WHERE v:kind = 'k3' OR v:paid::BOOLEAN;
--> 1000
--? partitions_scanned == 0
SELECT v:id::INT FROM e ORDER BY v:ts::TIMESTAMP DESC LIMIT 1;
--> 4999
--? partitions_scanned <= 1 per worker
SELECT v:id::INT FROM e ORDER BY v:price LIMIT 1;
--> 0
--? partitions_scanned <= 1 per worker
SELECT v:kind::STRING FROM e JOIN (VALUES (3), (4003)) w (id) ON v:id::INT = id;
--> k0
--> k8
--? partitions_scanned == 2
SELECT v:shop.no::INT, SUM(v:id::INT) FROM e GROUP BY 1 ORDER BY 1 LIMIT 1;
--> 0|1247500
--? bytes_scanned <= 20000
-- A rare path is unknown, not NULL, and is found in the documents. So are long values.
SELECT v:id::INT FROM e WHERE v:own4321 = 1;
--> 4321
--? partitions_scanned == 10
--? bytes_scanned >= 300000
SELECT COUNT(v:own4321), COUNT(v:id), COUNT(v:shop), MAX(LENGTH(v:note::STRING)) FROM e;
--> 1|5000|5000|128
SELECT COUNT(*) FROM e WHERE v:id IS NOT NULL AND v:own1 IS NOT NULL;
--> 1
DELETE FROM e WHERE v:id = 1234;
--? partitions_scanned == 1

-- A path can be a clustering key, if it is cast.
ALTER TABLE e CLUSTER BY (v);
--! cannot cluster by V: it is of type VARIANT
ALTER TABLE e CLUSTER BY (v:shop.no);
--! cannot cluster by v:shop.no: it is of type VARIANT
ALTER TABLE e ADD SEARCH OPTIMIZATION ON EQUALITY(v);
--! cannot index column V, which is VARIANT
CREATE STREAM s ON TABLE e;
ALTER TABLE e CLUSTER BY (v:shop.no::INT);
SELECT SYSTEM$CLUSTERING_DEPTH('e'), SYSTEM$CLUSTERING_DEPTH('e', '(v:id::INT)');
--> 10.0|1.0
--@ restart
ALTER TABLE e RECLUSTER;
SELECT SUM(v:id::INT) FROM e WHERE v:shop.no::INT = 2;
--> 1248500
--? partitions_scanned == 1
SELECT COUNT(*) FROM s;
--> 0
UPDATE e SET v = IFF(v:id = 5, OBJECT_INSERT(v, 'id', -5, TRUE), v) WHERE v:id < 9;
SELECT v:id::INT, metadata$action FROM s WHERE v:kind = 'k0';
--> 5|DELETE
--> -5|INSERT

-- The key's path is shredded however many others there are, and the service keeps its order.
CREATE TABLE wide (v VARIANT) MAX_PARTITION_ROWS = 10 CLUSTER BY (v:z::INT);
INSERT INTO wide SELECT OBJECT_INSERT(keys, 'z', n % 8)
  FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 80))),
    (SELECT OBJECT_AGG('a' || k, k::VARIANT) AS keys FROM (SELECT SEQ4() AS k FROM TABLE(GENERATOR(ROWCOUNT => 300))));
--@ serve
SELECT SUM(v:a299::INT) FROM wide WHERE v:z::INT = 3;
--> 2990
--? partitions_scanned == 1

-- Each pair of rows is a partition with a trap.
CREATE TABLE odd (id INT, v VARIANT) MAX_PARTITION_ROWS = 2;
INSERT INTO odd SELECT column1, PARSE_JSON(column2) FROM VALUES
  (1, '{"n": 1.4, "t": "2026-01-05T23:00:00-08:00"}'), (2, '{"n": 1.5, "t": "2026-01-06 01:00:00 +09:00"}'),
  (3, '{"n": 9, "t": "12/31/2025"}'), (4, '{"n": "10", "t": "2026-1-7"}'),
  (5, '{"n": null, "t": null}'), (6, '{}'),
  (7, '{"n": 2e0, "t": "2026-01-06"}'), (8, '{"n": 1.99999999999999999, "t": "2026-01-06T00:30:00Z"}');
SELECT id FROM odd WHERE v:n::INT = 2;
--> 2
--> 7
--> 8
SELECT id FROM odd WHERE v:n > 9 OR v:n::STRING = '1.4';
--> 1
--> 4
SELECT id FROM odd WHERE v:n >= 2 AND v:n < 3;
--> 7
SELECT id FROM odd WHERE v:n IS NULL;
--> 6
--? partitions_scanned == 1
SELECT id FROM odd WHERE v:n::INT IS NULL;
--> 5
--> 6
SELECT id FROM odd WHERE v:t::DATE = '2026-01-05';
--> 1
--? partitions_scanned == 2
ALTER SESSION SET TIMEZONE = 'Asia/Tokyo';
SELECT id FROM odd WHERE v:t::TIMESTAMP_LTZ BETWEEN '2026-01-05 15:00:00 +00:00' AND '2026-01-05 16:00:00 +00:00';
--> 2
--> 7
SELECT COUNT(*) FROM odd WHERE v:n::NUMBER(1, 0) > 0;
--! '10' is out of range
ALTER TABLE odd ADD COLUMN later OBJECT;
INSERT INTO odd SELECT 9, NULL, OBJECT_CONSTRUCT('n', 3);
SELECT COUNT(*), COUNT(later:n), SUM(later:n::INT) FROM odd WHERE later:n = 3 OR later:n IS NULL;
--> 9|1|3
