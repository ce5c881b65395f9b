-- MERGE: clause order, counts, NULL keys, duplicates.
CREATE TABLE stock (sku INT, qty INT);
INSERT INTO stock VALUES (1, 10), (2, 20), (3, 30), (NULL, 40);
CREATE TABLE moves (sku INT, delta INT);
INSERT INTO moves VALUES (1, 5), (2, -20), (4, 7), (NULL, 1);
MERGE INTO stock t USING moves s ON t.sku = s.sku
  WHEN MATCHED AND t.qty + s.delta = 0 THEN DELETE
  WHEN MATCHED THEN UPDATE SET t.qty = t.qty + s.delta
  WHEN NOT MATCHED THEN INSERT (sku, qty) VALUES (s.sku, s.delta);
--> 2|1|1
SELECT sku, qty FROM stock ORDER BY sku, qty;
--> 1|15
--> 3|30
--> 4|7
--> NULL|1
--> NULL|40
CREATE TABLE twice AS SELECT 3 AS sku, 1 AS qty UNION ALL SELECT 3, 2;
MERGE INTO stock t USING twice s ON t.sku = s.sku WHEN MATCHED THEN UPDATE SET qty = s.qty;
--! duplicate row
SELECT qty FROM stock WHERE sku = 3;
--> 30
MERGE INTO stock t USING twice s ON t.sku = s.sku WHEN MATCHED AND s.qty = 2 THEN UPDATE SET qty = s.qty;
SELECT qty FROM stock WHERE sku = 3;
--> 2

--@ fresh
-- DELETE and UPDATE touch only rows for which the condition is true.
CREATE TABLE t (id INT, qty INT);
INSERT INTO t VALUES (1, 40), (2, NULL), (3, 60), (4, 10);
CREATE TABLE doomed AS SELECT 4 AS id;
DELETE FROM t WHERE FALSE;
--> 0
DELETE FROM t WHERE qty > 50;
--> 1
DELETE FROM t WHERE id IN (SELECT id FROM doomed);
--> 1
UPDATE t SET qty = d.id FROM doomed d WHERE t.id + 3 = d.id;
SELECT id, qty FROM t;
--> 1|4
--> 2|NULL

--@ fresh
-- Numbers, times and names behave as Snowflake users expect.
SELECT 7 / 2, 2 / 7, 2.5::INT, 0.1 + 0.2;
--> 3.5|0.285714|3|0.3
CREATE TABLE big (n BIGINT, valid_to TIMESTAMP NOT NULL);
INSERT INTO big VALUES (9223372036854775807, '9999-12-31 00:00:00');
SELECT valid_to FROM BIG WHERE "VALID_TO" > '2300-01-01';
--> 9999-12-31 00:00:00.000
SELECT n + 1 FROM big;
--! overflow|out of range
INSERT INTO big VALUES (1, '2026-01-01'), (2, NULL);
--! valid_to
SELECT COUNT(*) FROM big;
--> 1
SELECT * FROM bigg;
--! bigg

--@ fresh
-- INSERT converts each value to its own column, and names the column that refuses one.
CREATE TABLE t (id INT NOT NULL, code VARCHAR(3), price NUMBER(5,2) DEFAULT 9.99, day DATE);
INSERT INTO t VALUES (1, 'a', 1.005, '2026-01-02'), ('2', 7, 2, NULL), (1 + 2, UPPER('c'), DEFAULT, DATE '2026-01-03');
--= number of rows inserted
--> 3
INSERT INTO t (day, id) (SELECT '2026-02-01', 4);
SELECT * FROM t;
--> 1|a|1.01|2026-01-02
--> 2|7|2|NULL
--> 3|C|9.99|2026-01-03
--> 4|NULL|9.99|2026-02-01
INSERT INTO t (id, code) VALUES (5, 'ok'), (6, 'too long');
--! table T.*column CODE
INSERT INTO t (id, price) SELECT 5, 1000;
--! column PRICE
INSERT INTO t (id, day) SELECT 5, TRUE WHERE FALSE;
--! column DAY
INSERT INTO t VALUES (5);
--! expecting 4 value\(s\) but got 1
INSERT INTO t (id, cod) VALUES (5, 'x');
--! COD does not exist.*did you mean CODE
INSERT INTO t (id, id) VALUES (5, 5);
--! twice
UPDATE t SET id = NULL WHERE id = 4;
--! column ID is NOT NULL
UPDATE t SET price = 1 / (id - 4);
--! division by zero
UPDATE t SET price = DEFAULT, code = code || '!' WHERE id < 3;
--= number of rows updated|number of multi-joined rows updated
--> 2|0
SELECT COUNT(*), SUM(price), MIN(code) FROM t;
--> 4|39.96|7!
INSERT INTO t VALUES (5, 'x', 1, NULL) RETURNING id;
--! syntax error at line 1, column 40
DELETE FROM t LIMIT 1;
--! syntax error

--@ fresh
-- Overwriting reads the old rows, and keeps the table's history.
CREATE TABLE t AS SELECT * FROM VALUES (1, 'x'), (2, 'y'), (3, NULL) AS v (id, kind);
INSERT OVERWRITE INTO t DELETING WHERE (kind <> 'x') SELECT id * 10, kind FROM t WHERE id < 3;
--> 2
SELECT id FROM t;
--> 1
--> 3
--> 10
--> 20
INSERT OVERWRITE INTO t SELECT MAX(id), 'z' FROM t;
SELECT * FROM t;
--> 20|z
TRUNCATE TABLE t;
SELECT (SELECT COUNT(*) FROM t), id FROM t BEFORE(STATEMENT => LAST_QUERY_ID());
--> 0|20
TRUNCATE TABLE IF EXISTS missing;
TRUNCATE missing;
--! MISSING does not exist

--@ fresh
-- A row that joins several others changes once.
CREATE TABLE t AS SELECT * FROM VALUES (1, 0), (2, 0), (3, 0) AS v (id, n);
CREATE TABLE s AS SELECT * FROM VALUES (1, 7), (1, 7), (2, 8) AS v (id, n);
UPDATE t SET n = s.n FROM s WHERE t.id = s.id;
--> 2|1
UPDATE t a SET a.n = b.n FROM t b WHERE a.id = b.id + 1;
UPDATE t SET n = (SELECT MAX(s.n) FROM s WHERE s.id = t.id) WHERE id = 3 OR EXISTS (SELECT 1 FROM s WHERE FALSE);
SELECT * FROM t;
--> 1|7
--> 2|7
--> 3|NULL
ALTER SESSION SET ERROR_ON_NONDETERMINISTIC_UPDATE = TRUE;
UPDATE t SET n = s.n FROM s WHERE t.id = s.id;
--! duplicate row
UPDATE t SET s.n = 1 FROM s;
--! not a column of T
MERGE INTO t USING s ON t.id = s.id AND s.id = 1 WHEN MATCHED THEN UPDATE SET n = s.n;
--! duplicate row
ALTER SESSION SET ERROR_ON_NONDETERMINISTIC_MERGE = FALSE;
MERGE INTO t USING s ON t.id = s.id AND s.id = 1 WHEN MATCHED THEN UPDATE SET n = s.n + 1;
--> 1
ALTER SESSION UNSET ERROR_ON_NONDETERMINISTIC_MERGE;
MERGE INTO t USING s ON t.id = s.id AND s.id = 1 WHEN MATCHED THEN DELETE;
--= number of rows deleted
--> 1
DELETE FROM t USING s, (SELECT 1 AS one UNION ALL SELECT 1) o WHERE t.id = s.id;
--> 1
DELETE FROM t WHERE id NOT IN (SELECT NULL::INT);
--> 0
SELECT id FROM t;
--> 3

--@ fresh
-- Every MERGE clause. A clause's expressions run only on its own rows.
CREATE TABLE t AS SELECT * FROM VALUES (1, 10), (2, 20), (3, 30) AS v (id, n);
CREATE TABLE s AS SELECT * FROM VALUES (0, 1), (5, 2), (4, 9), (4, 9) AS v (n, id);
MERGE INTO t USING s ON t.id = s.id
  WHEN MATCHED AND s.n <> 0 THEN UPDATE SET n = t.n / s.n
  WHEN NOT MATCHED THEN INSERT VALUES (id, 100 / n)
  WHEN NOT MATCHED BY SOURCE AND n > 25 THEN DELETE;
--= number of rows inserted|number of rows updated|number of rows deleted
--> 2|1|1
SELECT * FROM t;
--> 1|10
--> 2|4
--> 9|25
--> 9|25
MERGE INTO t USING (SELECT 70 AS n, 7 AS id UNION ALL SELECT 11, 1) s ON t.id = s.id
  WHEN MATCHED THEN UPDATE ALL BY NAME WHEN NOT MATCHED THEN INSERT ALL BY NAME;
--> 1|1
SELECT * FROM t WHERE id IN (1, 7);
--> 1|11
--> 7|70
MERGE INTO t USING (SELECT 1 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE ALL BY NAME;
--! no column N
MERGE INTO t USING (SELECT 1 AS id, 2 AS n, 3 AS x) s ON t.id = s.id WHEN MATCHED THEN UPDATE ALL BY NAME;
--! column X does not exist
MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN DELETE WHEN MATCHED AND s.n > 1 THEN UPDATE SET n = 1;
--! unreachable
MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (s.id, t.n);
--! T\.N
MERGE INTO t USING (SELECT 1 AS id, 1 AS op UNION ALL SELECT 1, 2) s ON t.id = s.id
  WHEN MATCHED AND op = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET n = 0;
--! duplicate row
MERGE INTO t USING s ON FALSE WHEN NOT MATCHED AND n = 5 THEN INSERT (id) VALUES (-id) WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = 0;
--> 1|5
SELECT MIN(id), SUM(n) FROM t;
--> -2|0
EXPLAIN DELETE FROM t WHERE id = 1;
SELECT COUNT(*) FROM t;
--> 6
