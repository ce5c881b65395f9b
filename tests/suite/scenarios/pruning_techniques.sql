-- Pruning through expressions, LIMIT, top-k and joins.
CREATE TABLE f (id INT, ts TIMESTAMP, name VARCHAR) MAX_PARTITION_ROWS = 1000;
INSERT INTO f SELECT n, DATEADD(minute, n, '2026-01-01'::TIMESTAMP), 'k' || LPAD(n::VARCHAR, 6, '0')
  FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 100000))) ORDER BY n;
SELECT MIN(id), MAX(id) FROM f WHERE ts::DATE = '2026-01-02';
--> 1440|2879
--? partitions_scanned <= 2
SELECT MIN(id) FROM f WHERE DATE_TRUNC('month', ts) = '2026-03-01';
--> 84960
--? partitions_scanned <= 16
SELECT name FROM f WHERE id * 2 + 1 = 100001;
--> k050000
--? partitions_scanned == 1
SELECT SUM(id) FROM f WHERE name LIKE 'k04200%';
--> 420045
--? partitions_scanned == 1
SELECT COUNT(*) FROM f WHERE id BETWEEN 500 AND 90499;
--> 90000
--? partitions_scanned <= 2
SELECT id FROM f WHERE id > 500 LIMIT 3;
--? partitions_scanned <= 2
SELECT name FROM f ORDER BY ts DESC LIMIT 2;
--> k099999
--> k099998
--? partitions_scanned <= 4
CREATE TABLE wanted AS SELECT 10 AS id UNION ALL SELECT 99990;
SELECT f.name FROM f JOIN wanted w ON f.id = w.id;
--> k000010
--> k099990
--? partitions_scanned <= 3

-- Expressions, and partitions that they keep whole.
SELECT COUNT(*) FROM f WHERE id * -2 BETWEEN -180998 AND -1000;
--> 90000
--? partitions_scanned == 2
SELECT COUNT(*) FROM f WHERE MONTH(ts) = 2;
--> 40320
--? partitions_scanned == 2
SELECT MIN(name) FROM f WHERE IFF(id < 50000, id, COALESCE(-id, 0)) = -70000;
--> k070000
--? partitions_scanned == 1
SELECT id FROM f WHERE LEFT(name, 4) = 'k042' ORDER BY -id LIMIT 1;
--> 42999
--? partitions_scanned == 1
SELECT id FROM f ORDER BY -id LIMIT 1;
--> 99999
--? partitions_scanned <= 3

-- A condition guards those after it, and a bound that overflows rules nothing out.
SELECT COUNT(*) FROM f WHERE id % 2 <> 0 AND 10 / (id % 2) > 1;
--> 50000
SELECT COUNT(*) FROM f WHERE id * 9223372036854775807 < 0;
--! overflow

-- More keys than a list would hold, at both ends of the table.
CREATE TABLE ends AS SELECT id, name FROM f WHERE id < 700 OR id >= 99300;
SELECT COUNT(*) FROM f JOIN ends USING (id, name);
--> 1400
--? partitions_scanned == 3
SELECT COUNT(*) FROM f WHERE id IN (SELECT id FROM ends);
--> 1400
--? partitions_scanned == 3

-- A merge prunes its target although the source is the larger.
CREATE TABLE target (id INT, v INT) MAX_PARTITION_ROWS = 100;
INSERT INTO target SELECT id, 0 FROM f WHERE id < 1000;
CREATE TABLE source AS SELECT id FROM f WHERE id < 5 OR id BETWEEN 995 AND 3000;
MERGE INTO target USING source ON target.id = source.id
  WHEN MATCHED THEN UPDATE SET v = 1 WHEN NOT MATCHED THEN INSERT VALUES (source.id, 2);
--> 2001|10
--? partitions_scanned == 3

ALTER SESSION SET TIMEZONE = 'America/New_York';
CREATE TABLE instants (seen TIMESTAMP_LTZ) MAX_PARTITION_ROWS = 1000;
INSERT INTO instants SELECT ts FROM f;
SELECT COUNT(*) FROM instants WHERE seen::DATE = '2026-01-02';
--> 1440
--? partitions_scanned == 2

EXPLAIN SELECT * FROM f;
--= step|id|parentOperators|operation|objects|expressions|partitionsTotal|partitionsAssigned|bytesAssigned
EXPLAIN USING JSON SELECT * FROM f;
--! TABULAR or TEXT
EXPLAIN ANALYZE DELETE FROM f;
--! a query
