-- Pruning: ordered loads prune, and metadata answers what it can.
CREATE TABLE t (id INT, day DATE, amount NUMBER(10,2)) MAX_PARTITION_ROWS = 100;
INSERT INTO t SELECT n, DATEADD(day, FLOOR(n / 100), '2026-01-01'::DATE), n / 4
  FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 1000))) ORDER BY n;
--> 1000
SELECT COUNT(*), SUM(amount) FROM t WHERE id BETWEEN 250 AND 259;
--> 10|636.25
--? partitions_total == 10
--? partitions_scanned == 1
SELECT SUM(id) FROM t WHERE day = '2026-01-10';
--> 94950
--? partitions_scanned <= 1
SELECT id FROM t WHERE id IN (5, 905) OR id > 5000;
--> 5
--> 905
--? partitions_scanned == 2
SELECT COUNT(*), MIN(id), MAX(day) FROM t;
--> 1000|0|2026-01-10
--? partitions_scanned == 0
DELETE FROM t WHERE id = 0 OR id >= 900;
--> 101
--@ restart
SELECT COUNT(*), MIN(id), MAX(day) FROM t;
--> 899|1|2026-01-09
MERGE INTO t USING (SELECT 450 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET amount = -1;
--> 1
--? partitions_scanned == 1
--? partitions_written <= 1
SELECT id, day FROM t WHERE amount < 0;
--> 450|2026-01-05

--@ fresh
-- Statistics never hide a row.
CREATE TABLE t (id INT, f FLOAT, s VARCHAR, n NUMBER(18,0));
INSERT INTO t SELECT 1, 7.5::FLOAT, REPEAT('m', 300) || 'a', 800000000000000001
  UNION ALL SELECT 2, 'NaN'::FLOAT, REPEAT('m', 300) || 'z', 5;
SELECT id FROM t WHERE f > 100;
--> 2
SELECT id FROM t WHERE f <> 7.5;
--> 2
SELECT LENGTH(MIN(s)), RIGHT(MAX(s), 1) FROM t;
--> 301|z
SELECT id FROM t WHERE s > REPEAT('m', 300) || 'b';
--> 2
SELECT id FROM t WHERE n > 800000000000000000;
--> 1

--@ fresh
-- Every shape of condition keeps exactly SQL's rows, NULLs included.
CREATE TABLE t (n INT, s VARCHAR, ok BOOLEAN) MAX_PARTITION_ROWS = 2;
INSERT INTO t VALUES (1, 'ab', TRUE), (2, 'a%', TRUE), (NULL, NULL, NULL), (4, 'b', FALSE), (5, 'ba', FALSE), (6, 'c', FALSE);
SELECT n FROM t WHERE n NOT IN (1, 2, 4);
--> 5
--> 6
--? partitions_scanned <= 2
SELECT n FROM t WHERE n NOT IN (1, NULL);
--> (no rows)
SELECT n FROM t WHERE NOT (n > 1 AND LENGTH(s) = 1);
--> 1
--> 2
--> 5
SELECT n FROM t WHERE ok;
--> 1
--> 2
--? partitions_scanned == 1
SELECT n FROM t WHERE NOT ok AND 5 > n;
--> 4
SELECT n FROM t WHERE s LIKE 'a!%' ESCAPE '!';
--> 2
SELECT n FROM t WHERE s LIKE 'b_';
--> 5
SELECT n FROM t WHERE s NOT LIKE 'a%';
--> 4
--> 5
--> 6
SELECT COUNT(*) FROM t WHERE n IS NULL OR n = 1.5;
--> 1
SELECT COUNT(n), COUNT(s), MAX(s) FROM t;
--> 5|5|c
--? partitions_scanned == 0
DELETE FROM t WHERE n IS NULL OR n = 6;
SELECT COUNT(*), COUNT(n), MAX(n), MAX(s) FROM t;
--> 4|4|5|ba
DELETE FROM t;
--> 4
--? partitions_scanned == 0
SELECT COUNT(*), MIN(n) FROM t;
--> 0|NULL

--@ fresh
-- A copy keeps the order of its source, so it prunes as well.
CREATE TABLE big MAX_PARTITION_ROWS = 40000 AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 200000));
CREATE TABLE copy MAX_PARTITION_ROWS = 30000 AS SELECT n + 1 AS n FROM big WHERE MOD(n, 2) = 0;
SELECT SUM(n) FROM copy WHERE n IN (40001, 40003);
--> 80004
--? partitions_total == 4
--? partitions_scanned == 1

--@ fresh
-- A filter stays with its own table when another has columns of the same names.
CREATE TABLE t AS SELECT * FROM VALUES (0, 0), (1, 2) AS v (a, b);
CREATE TABLE u AS SELECT 7 AS a, 8 AS b;
SELECT * FROM t RIGHT JOIN u ON t.a = u.a WHERE t.a NOT IN (SELECT b FROM t);
--> (no rows)
SELECT * FROM t RIGHT JOIN u ON t.a = u.a AND t.b = u.b WHERE t.a IS DISTINCT FROM t.b;
--> (no rows)
SELECT u.a, t.a FROM t x JOIN t ON x.a = t.a FULL JOIN u ON x.b < u.b ORDER BY t.a DESC LIMIT 1;
--> 7|1
