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

CREATE TABLE x (a INT, b INT);
INSERT INTO x VALUES (1, 1), (1, 2), (2, NULL), (NULL, 3), (NULL, 4), (3, 1);
CREATE TABLE nothing (a INT);

-- A condition that reads no column applies to groups, and not to their rows.
SELECT * FROM (SELECT 'x' k, COUNT(*) FROM x UNION ALL SELECT 'w', COUNT(*) FROM w) WHERE k = 'x';
--> x|6
SELECT COUNT(*) FROM x HAVING (SELECT MAX(a) FROM x) > 100;
--> (no rows)
SELECT COUNT(n) FROM x LEFT JOIN (SELECT COUNT(*) n FROM x GROUP BY ROLLUP (a)) q ON FALSE;
--> 0
SELECT MIN(n) FROM (SELECT COUNT(*) n FROM m GROUP BY i % 100 HAVING RANDOM() > 0);
--> 800
SELECT MIN(n) FROM (SELECT COUNT(*) OVER () n FROM m QUALIFY RANDOM() > 0);
--> 80000
SELECT COUNT(*), MIN(n) > 30000 AND MAX(n) < 50000 FROM (SELECT COUNT(*) n FROM x, m WHERE RANDOM() > 0 AND x.b > 1 GROUP BY x.b);
--> 3|true
SELECT COUNT(*), MIN(n) > 30000 AND MAX(n) < 50000 FROM (SELECT COUNT(*) n FROM x LEFT JOIN m ON RANDOM() > 0 WHERE x.b > 1 GROUP BY x.b);
--> 3|true

-- A correlated total has its value, and its HAVING, even where no row matches.
SELECT SUM(n) FROM (SELECT (SELECT 7 FROM x WHERE x.a = w.i HAVING COUNT(*) >= 0) n FROM w);
--> 70
SELECT COUNT(*) FROM w WHERE (SELECT MAX(b) > 1 OR TRUE FROM x WHERE x.a = w.i);
--> 10
SELECT COUNT(n) FROM (SELECT (SELECT COUNT(*) FROM x WHERE x.a = w.i HAVING 1 = 0) n FROM w);
--> 0
SELECT COUNT(n) FROM (SELECT (SELECT COUNT(*) FROM x WHERE x.a = w.i HAVING 1 = 1) n FROM w);
--> 10
SELECT COUNT(n) FROM (SELECT (SELECT MAX(b) FROM x WHERE x.a = w.i HAVING COUNT(*) = 0) n FROM w);
--> 0
SELECT COUNT(n), SUM(n) FROM (SELECT (SELECT COUNT(*) FROM x WHERE x.a = w.i HAVING COUNT(*) >= w.i) n FROM w);
--> 2|2
SELECT COUNT(n) FROM (SELECT (SELECT COUNT(*) FROM x WHERE x.a = w.i HAVING COUNT(*) < (SELECT MAX(b) FROM x)) n FROM w);
--> 10
SELECT (SELECT 10 / COUNT(*) FROM x WHERE x.a = w.i) = 5 FROM w WHERE i = 1;
--> true

-- What it would get wrong, and cannot be written another way, is refused.
SELECT i FROM w WHERE EXISTS (SELECT 1 FROM x WHERE x.a = w.i GROUP BY ROLLUP (b));
--! beneath ROLLUP
SELECT i FROM w WHERE UNIFORM(1, 2, RANDOM()) IN (SELECT a FROM x);
--! volatile value that has no alias
SELECT COUNT(*) OVER (ORDER BY DATEADD(DAY, i, '2020-01-01'::DATE) RANGE 1 PRECEDING) FROM w;
--! needs a unit
SELECT MAX(n) FROM (SELECT COUNT(*) OVER (ORDER BY DATEADD(DAY, i, '2020-01-01'::DATE) RANGE INTERVAL '1 day' PRECEDING) n FROM w);
--> 2
SELECT COUNT(*) FROM x GROUP BY CUBE (a, a);
--! repeated key

-- Each key of a join keeps its own view of NULL.
SELECT COUNT(*) FROM x JOIN x y ON x.a IS NOT DISTINCT FROM y.a WHERE x.b = y.b;
--> 5
SELECT COUNT(*), COUNT(x.a) FROM x JOIN x y ON x.a IS NOT DISTINCT FROM y.a JOIN x z ON z.b = y.b;
--> 12|8
SELECT COUNT(*), COUNT(x.a) FROM x JOIN x y ON x.a = y.a JOIN x z ON z.b IS NOT DISTINCT FROM y.b;
--> 9|9

-- What has no rows has no greatest value.
SELECT MAX(k) FROM (SELECT 9 k FROM nothing UNION ALL SELECT 1);
--> 1
SELECT MAX(k) FROM (SELECT i k FROM w, nothing UNION ALL SELECT 1);
--> 1

-- No sort is dropped for an order that the rows do not have.
SELECT MAX(b) OVER (ORDER BY b NULLS FIRST) most FROM x ORDER BY most LIMIT 1;
--> 1
SELECT COUNT(a) OVER (ORDER BY a ROWS 1 PRECEDING) n FROM x ORDER BY n LIMIT 1;
--> 0
SELECT a, b FROM (SELECT a, a b FROM x WHERE a = 2 OR a = 3) GROUP BY ROLLUP (a, b) ORDER BY a, b LIMIT 2;
--> 2|2
--> 2|NULL
SELECT i FROM (SELECT * FROM (SELECT DISTINCT 1 k, i FROM w) ORDER BY 1 + k, i LIMIT 4) ORDER BY i LIMIT 2;
--> 0
--> 1
SELECT COUNT(*) FROM (SELECT DISTINCT a, ROW_NUMBER() OVER (ORDER BY a) FROM x LIMIT 1);
--> 1
SELECT SUM(r) FROM (SELECT RANK() OVER (PARTITION BY i * 2 > 15 ORDER BY i * 2 > 3) r FROM w);
--> 22

-- NOT IN sees the NULLs of its own group's rows, and JSON's null.
CREATE TABLE later AS SELECT * FROM VALUES (1, 2), (2, 3), (3, NULL), (5, 1) v (a, b);
SELECT i FROM w GROUP BY i HAVING MAX(i) NOT IN (SELECT b FROM later WHERE later.a < w.i) ORDER BY i;
--> 0
--> 1
SELECT i FROM w QUALIFY MAX(i) OVER (PARTITION BY i) NOT IN (SELECT b FROM later WHERE later.a > w.i + 2) ORDER BY i LIMIT 2;
--> 2
--> 3
CREATE TABLE documents AS SELECT column1 k, PARSE_JSON(column2) v FROM VALUES (1, '2'), (2, 'null');
SELECT k FROM documents WHERE v NOT IN (SELECT 5);
--> 1
SELECT 1 NOT IN (SELECT v FROM documents), 2 IN (SELECT v FROM documents), 1 < ALL (SELECT v FROM documents);
--> NULL|true|NULL

-- A CTE is one set of rows, and a recursive one is new in each round.
WITH drawn AS (SELECT RANDOM() r FROM w) SELECT COUNT(*) FROM drawn WHERE r = (SELECT MAX(r) FROM drawn);
--! DRAWN has a volatile value
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT b FROM later WHERE a = (SELECT MAX(n) FROM r)) SELECT * FROM r;
--! R reads itself in a subquery
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < (SELECT MAX(b) FROM later)) SELECT COUNT(*) FROM r a, r b;
--> 9
SELECT i FROM w WHERE 3 IN (SELECT b FROM (SELECT b FROM later WHERE a = i) WHERE b = i);
--! beneath a subquery in FROM

-- A window draws a volatile key or argument once for each row, and sorts rows of which it reads nothing.
CREATE TABLE many AS SELECT SEQ8() i FROM TABLE(GENERATOR(ROWCOUNT => 20000));
SELECT MAX(r), MAX(i) FROM (SELECT i, DENSE_RANK() OVER (ORDER BY UNIFORM(0, 1, RANDOM())) r FROM many);
--> 2|19999
SELECT COUNT_IF(n = 1) FROM (SELECT ROW_NUMBER() OVER (PARTITION BY UNIFORM(0, 1, RANDOM()) ORDER BY i) n FROM many);
--> 2
SELECT MAX(n) FROM (SELECT COUNT(DISTINCT RANDOM()) OVER (ORDER BY i ROWS 1 PRECEDING) n FROM many);
--> 2
SELECT COUNT_IF(earlier = -1) FROM (SELECT LAG(i, 1, -1) OVER (ORDER BY RANDOM()) earlier FROM w);
--> 1
SELECT SUM(n), SUM(m) FROM (SELECT ROW_NUMBER() OVER (ORDER BY RANDOM()) n, COUNT(*) OVER (PARTITION BY (SELECT MAX(i) FROM w)) m FROM w);
--> 55|100

-- A constant that a filter meets on its way down is a bound like any other.
CREATE TABLE four AS SELECT * FROM VALUES (1, 1, 0), (2, 2, 1), (3, NULL, 2), (4, 5, NULL) v (id, a, b);
SELECT id FROM (SELECT id, a, 1 k FROM four) WHERE a = 1 AND k = a;
--> 1
SELECT SUM(id) FROM (SELECT id, a, 1 k FROM four WHERE a >= 1) WHERE k < a;
--> 6
SELECT id FROM (SELECT id, a, 2 k FROM four) WHERE a <= 2 AND k > a;
--> 1
SELECT id FROM (SELECT id, a, NULL::INT k FROM four) WHERE a > 0 AND a > k;
--> (no rows)
SELECT x.a, k FROM (SELECT DISTINCT 1 k, a FROM four) x LEFT JOIN (SELECT * FROM four WHERE b > 1) y ON x.a = y.b ORDER BY a, k LIMIT 9;
--> 1|1
--> 2|1
--> 5|1
--> NULL|1

-- NULL is neither in two lists nor out of them, however they are written.
SELECT SUM(id) FROM four WHERE NOT ((a = 1 OR a = 2) AND (a = 3 OR a = 4));
--> 7
SELECT SUM(id) FROM four WHERE (a <> 1 AND a <> 2) OR NOT (a = 3 OR a = 4);
--> 7
SELECT SUM(id) FROM (SELECT id, a NOT IN (1, 2, 6, 7) x, a NOT IN (3, 4, 8, 9) y FROM four) WHERE x OR y;
--> 7
SELECT a IN (1, 2) AND IFF(TRUE, a IN (3, 4), FALSE), a IN (1, 2, 3, 4) AND NOT a IN (1, 2, 3, 4),
  (a BETWEEN 1 AND 1 OR a BETWEEN 2 AND 2) AND a IN (3, 4) FROM four WHERE id = 3;
--> NULL|NULL|NULL

-- DECODE computes only what it reaches.
SELECT COUNT_IF(DECODE(b, 0, TRUE, 4 / b > 1)), COUNT_IF(DECODE(b, 0, 'z', 4 / b, 'b', 'c') = 'b') FROM four;
--> 3|2

-- A key that reads two tables survives the rearranging of joins.
CREATE TABLE three AS SELECT * FROM VALUES (1, 1), (1, 2), (2, 3) v (a, b);
SELECT COUNT(*) FROM three x JOIN (three y JOIN three z ON y.b = z.b) ON x.b = y.a + z.a;
--> 2
SELECT COUNT(*) FROM three x CROSS JOIN three y JOIN three z ON z.b = x.a + y.a AND z.a = x.a;
--> 6
SELECT b FROM three WHERE b IN (SELECT x.b FROM three x JOIN (three y JOIN three z ON y.b = z.b) ON x.b = y.a + z.a);
--> 2

-- The key of a DISTINCT is not unique once a join has repeated it.
CREATE VIEW regrouped AS SELECT d.a, b FROM (SELECT DISTINCT a FROM three) d JOIN three ON d.a = three.a GROUP BY d.a, b;
SELECT DISTINCT a FROM regrouped;
--> 1
--> 2
SELECT COUNT(*) FROM three JOIN regrouped USING (a);
--> 5
SELECT COUNT(*) FROM three LEFT JOIN regrouped USING (a);
--> 5
SELECT COUNT(*) FROM (SELECT a FROM regrouped GROUP BY a, b);
--> 3
SELECT b FROM regrouped ORDER BY a, b DESC;
--> 2
--> 1
--> 3
SELECT COUNT(*) FROM (SELECT 1 WHERE 3 = (SELECT COUNT(*) FROM (SELECT a FROM regrouped GROUP BY a, b)));
--> 1
SELECT SUM(s) FROM (SELECT ROW_NUMBER() OVER (ORDER BY a), SUM(b * (SELECT COUNT(*) FROM (SELECT a FROM regrouped GROUP BY a, b))) s
  FROM three GROUP BY a);
--> 18

-- A constant may have no value to count.
SELECT COUNT(DISTINCT k), COUNT(*) FROM (SELECT NULL::INT k FROM three);
--> 0|3
SELECT COUNT(DISTINCT k), COUNT(*) FROM (SELECT 1 k FROM three WHERE b * 2 > 99);
--> 0|0

-- The bound of a top-k prunes by its own column, though another has the same name.
CREATE TABLE parts MAX_PARTITION_ROWS = 1000 AS SELECT i + 1 id, -i - 1 v FROM many;
SELECT parts.id, v + 1 id FROM parts ORDER BY parts.id DESC LIMIT 1;
--> 20000|-19999
--= ID|ID
SELECT x.id, y.id FROM parts x JOIN parts y ON x.id = 20001 - y.id ORDER BY x.id LIMIT 1;
--> 1|20000
CREATE TABLE firsts (x INT, y INT);
INSERT INTO firsts SELECT x.id, y.id FROM parts x JOIN parts y ON x.id = 20001 - y.id ORDER BY x.id LIMIT 1;
SELECT * FROM firsts;
--> 1|20000

-- Rows that tie on one side of a join are in no order of the other.
SELECT x.a, y.b FROM (SELECT * FROM three ORDER BY b LIMIT 2) y JOIN (SELECT * FROM three ORDER BY a LIMIT 99) x ON x.a = y.a
  ORDER BY x.a, y.b LIMIT 2;
--> 1|1
--> 1|1
SELECT MAX(n), MAX(r), MAX(s) FROM (SELECT r, s, COUNT(*) OVER (PARTITION BY x.a, y.b) n
  FROM (SELECT *, RANK() OVER (ORDER BY b) r FROM three) y JOIN (SELECT *, RANK() OVER (ORDER BY a) s FROM three) x ON x.a = y.a);
--> 2|3|3

-- A sort above an offset gets all the rows that follow it.
SELECT i FROM (SELECT i, -i j FROM w ORDER BY i LIMIT 2 OFFSET 3) ORDER BY i, j;
--> 3
--> 4
SELECT COUNT(*), MAX(n) FROM (SELECT ROW_NUMBER() OVER (ORDER BY i DESC) n FROM (SELECT i FROM many LIMIT 100 OFFSET 40));
--> 100|100

-- A count is not unique for standing where the key stood.
SELECT COUNT_IF(n <> i + 1) FROM (SELECT i, ROW_NUMBER() OVER (ORDER BY c, i) n
  FROM (SELECT COUNT(*) c, i FROM (SELECT 9 - i i FROM w) GROUP BY i ORDER BY c LIMIT 100));
--> 0

-- The bound of one arm of a union does not cut off an arm that sorts before it.
SELECT 'b' arm, i FROM w UNION ALL SELECT 'a', i FROM m WHERE i * 2 > 159000 ORDER BY arm, i LIMIT 2;
--> a|79501
--> a|79502
