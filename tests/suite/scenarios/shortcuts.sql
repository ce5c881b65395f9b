-- Queries that a shortcut of DataFusion's would answer wrongly.
CREATE TABLE w AS SELECT SEQ8() i FROM TABLE(GENERATOR(ROWCOUNT => 10));

-- One extreme does not prune the rows that another needs.
CREATE TABLE m MAX_PARTITION_ROWS = 10000 AS SELECT n i, IFF(n < 70000, NULL, n) late FROM (SELECT SEQ8() n FROM TABLE(GENERATOR(ROWCOUNT => 80000)));
SELECT MIN(i), MAX(i + 1) FROM m LIMIT 1;
--> 0|80000
SELECT MIN(i), MAX(late) FROM m WHERE i >= (SELECT MIN(i) FROM m);
--> 0|79999

-- An offset without a limit skips in its own order.
SELECT SUM(i) FROM (SELECT i FROM w ORDER BY -i OFFSET 7);
--> 3
SELECT i FROM (SELECT i FROM w ORDER BY i DESC LIMIT NULL OFFSET 7) ORDER BY i;
--> 0
--> 1
--> 2
SELECT i FROM w ORDER BY -i OFFSET 8;
--> 1
--> 0
SELECT SUM(i) FROM (SELECT i FROM (SELECT i FROM m ORDER BY -i OFFSET 79990) ORDER BY i OFFSET 7);
--> 24
SELECT SUM(i) FROM w WHERE i IN (SELECT i FROM m ORDER BY i % 100 DESC, -i OFFSET 79999) OR i = 5;
--> 5

-- A window sees all groups, whatever the limit above it.
SELECT i, COUNT(*) OVER () FROM w GROUP BY i ORDER BY i LIMIT 2;
--> 0|10
--> 1|10
SELECT MAX(i), SUM(MAX(i)) OVER () FROM w GROUP BY i % 5 ORDER BY 1 DESC LIMIT 1;
--> 9|35

-- Windows over windows look ahead as far as they both need.
SELECT i, SUM(x) OVER (ORDER BY i ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING)
FROM (SELECT i, SUM(i) OVER (ORDER BY i ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING) x FROM w) ORDER BY i LIMIT 3;
--> 0|18
--> 1|27
--> 2|36
