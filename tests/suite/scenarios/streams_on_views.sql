-- A stream on a view reports what the view shows, netted by row.
CREATE TABLE t (id INT, v INT, note VARCHAR);
CREATE TABLE sink (id INT);
INSERT INTO t VALUES (1, 10, 'a'), (2, 20, 'b'), (3, 30, 'c'), (4, -1, 'd');
CREATE VIEW shown (id, twice) AS SELECT id, v * 2 FROM t WHERE v > 0 ORDER BY note;
CREATE STREAM s ON VIEW shown;
CREATE STREAM on_table ON TABLE t;
SELECT * FROM s;
--> (no rows)
--= ID|TWICE|METADATA$ACTION|METADATA$ISUPDATE|METADATA$ROW_ID
UPDATE t SET note = 'unseen' WHERE id = 1;
SELECT SYSTEM$STREAM_HAS_DATA('s'), (SELECT COUNT(*) FROM s);
--> true|0
UPDATE t SET v = -v WHERE id IN (2, 4);
UPDATE t SET v = 31 WHERE id = 3;
--@ restart
SELECT id, twice, METADATA$ACTION, METADATA$ISUPDATE FROM s;
--> 2|40|DELETE|false
--> 3|60|DELETE|true
--> 3|62|INSERT|true
--> 4|2|INSERT|false
SELECT twice, METADATA$ISUPDATE FROM s WHERE METADATA$ACTION = 'INSERT' AND twice > 2;
--> 62|true
SELECT METADATA$ISUPDATE FROM s WHERE id = 3 LIMIT 1;
--> true
SELECT METADATA$ISUPDATE, COUNT(*) FROM s GROUP BY 1;
--> false|2
--> true|2
-- Over one table, a row has the id that it has there.
SELECT COUNT(*) FROM s WHERE (id, METADATA$ROW_ID) IN (SELECT id, METADATA$ROW_ID FROM on_table);
--> 4
DESCRIBE STREAM s;
SELECT "table_name" LIKE '%.SHOWN', "source_type", "base_tables" LIKE '%.T', "stale" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> true|View|true|false
DESCRIBE TABLE s;
SELECT "name" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> ID
--> TWICE
--> METADATA$ACTION
--> METADATA$ISUPDATE
--> METADATA$ROW_ID
CREATE STREAM twin CLONE s;
CREATE STREAM copied ON VIEW shown AT(STREAM => 's');
BEGIN;
INSERT INTO sink SELECT id FROM s;
--> 4
--@ session other
INSERT INTO t VALUES (5, 50, 'e');
--@ session main
DELETE FROM t WHERE id = 1;
SELECT COUNT(*) FROM s;
--> 4
COMMIT;
SELECT id, METADATA$ACTION FROM s;
--> 1|DELETE
--> 5|INSERT
SELECT (SELECT COUNT(*) FROM twin), (SELECT COUNT(*) FROM copied);
--> 6|6
MERGE INTO sink USING s ON sink.id = s.id WHEN NOT MATCHED AND s.METADATA$ACTION = 'INSERT' THEN INSERT VALUES (s.id);
--> 1
SELECT SYSTEM$STREAM_HAS_DATA('s');
--> false

--@ fresh
-- Both sides of a join change at once.
CREATE TABLE orders (id INT, customer INT, amount INT);
CREATE TABLE customers (id INT, name VARCHAR);
INSERT INTO customers VALUES (1, 'ann'), (2, 'bob');
INSERT INTO orders VALUES (10, 1, 5), (11, 2, 6), (12, NULL, 7);
SET loaded = LAST_QUERY_ID();
CREATE VIEW sales AS SELECT o.id, name, amount FROM orders o JOIN customers c ON o.customer = c.id;
CREATE STREAM s ON VIEW sales;
CREATE STREAM appended ON VIEW sales APPEND_ONLY = TRUE;
CREATE STREAM initial ON VIEW sales SHOW_INITIAL_ROWS = TRUE;
UPDATE customers SET name = 'anne' WHERE id = 1;
SET renamed = LAST_QUERY_ID();
UPDATE orders SET amount = 50 WHERE id = 10;
INSERT INTO customers VALUES (3, 'cy');
INSERT INTO orders VALUES (13, 3, 8), (14, 1, 9), (15, 3, 1);
DELETE FROM orders WHERE id = 15;
DELETE FROM customers WHERE id = 2;
SELECT id, name, amount, METADATA$ACTION, METADATA$ISUPDATE FROM s;
--> 10|ann|5|DELETE|true
--> 10|anne|50|INSERT|true
--> 11|bob|6|DELETE|false
--> 13|cy|8|INSERT|false
--> 14|anne|9|INSERT|false
SELECT id, name, amount, METADATA$ACTION, METADATA$ISUPDATE FROM appended;
--> 13|cy|8|INSERT|false
--> 14|ann|9|INSERT|false
--> 15|cy|1|INSERT|false
SELECT id, name, METADATA$ACTION, METADATA$ROW_ID IN (SELECT METADATA$ROW_ID FROM s) FROM initial;
--> 10|ann|INSERT|true
--> 11|bob|INSERT|true
SELECT name, amount, METADATA$ACTION FROM sales CHANGES(INFORMATION => DEFAULT) AT(STATEMENT => $loaded) END(STATEMENT => $renamed);
--> ann|5|DELETE
--> anne|5|INSERT
SELECT COUNT(*) FROM sales CHANGES(INFORMATION => APPEND_ONLY) AT(STATEMENT => $loaded);
--> 3
SELECT * FROM sales CHANGES(INFORMATION => ALL) AT(STATEMENT => $loaded);
--! ALL cannot be read from view SALES
CREATE STREAM later ON VIEW sales AT(STATEMENT => $renamed);
SELECT name, amount FROM later WHERE METADATA$ISUPDATE;
--> anne|5
--> anne|50
-- The streams keep the history of every table, beyond its retention.
--@ days 10
VACUUM;
SELECT (SELECT COUNT(*) FROM s), (SELECT COUNT(*) FROM appended), (SELECT COUNT(*) FROM initial);
--> 5|3|2
-- In a cloned schema the stream follows the clones, from then on.
CREATE SCHEMA copy CLONE public;
UPDATE copy.customers SET name = 'cyd' WHERE id = 3;
SELECT name, METADATA$ACTION FROM copy.s;
--> cy|DELETE
--> cyd|INSERT

--@ fresh
-- An old row never meets a new one, which here would divide by zero.
CREATE TABLE a (n INT);
CREATE TABLE b (n INT);
INSERT INTO a VALUES (1);
INSERT INTO b VALUES (2);
CREATE VIEW ratio AS SELECT 6 / (a.n - b.n) AS r FROM a, b;
CREATE STREAM s ON VIEW ratio;
UPDATE a SET n = 2;
UPDATE b SET n = 1;
SELECT r, METADATA$ACTION, METADATA$ISUPDATE FROM s;
--> -6|DELETE|true
--> 6|INSERT|true
-- Each arm of a union has ids of its own, and constants are among the initial rows.
CREATE VIEW stacked AS SELECT n FROM a UNION ALL SELECT n FROM a UNION ALL SELECT * FROM VALUES (2), (2) UNION ALL SELECT 2;
CREATE STREAM arms ON VIEW stacked SHOW_INITIAL_ROWS = TRUE;
SELECT COUNT(*), COUNT(DISTINCT METADATA$ROW_ID) FROM arms;
--> 5|5
-- Values of every type are compared exactly.
CREATE TABLE kinds (id INT, f FLOAT, z TIMESTAMP_TZ, d NUMBER(9, 2), x BINARY, unseen INT);
INSERT INTO kinds SELECT $1, 'NaN', '2026-01-01 12:00 +01:00', 1.5, TO_BINARY('AB'), 0 FROM VALUES (1), (2);
CREATE VIEW typed AS SELECT * EXCLUDE unseen, NULL AS nothing, id AS "lower.case" FROM kinds;
CREATE STREAM exact ON VIEW typed;
UPDATE kinds SET unseen = 1;
UPDATE kinds SET z = '2026-01-01 11:00 +00:00' WHERE id = 2;
SELECT "lower.case", nothing, METADATA$ACTION FROM exact;
--> 2|NULL|DELETE
--> 2|NULL|INSERT

--@ fresh
-- What cannot be followed is refused by name.
CREATE TABLE t (id INT, v INT);
CREATE STREAM on_table ON TABLE t;
CREATE SEQUENCE numbers;
SET bound = 1;
CREATE OR REPLACE VIEW v AS SELECT id FROM t GROUP BY id;
CREATE STREAM s ON VIEW v;
--! view V: its changes cannot be followed, because it uses GROUP BY
CREATE OR REPLACE VIEW v AS SELECT SUM(v) AS v FROM t;
CREATE STREAM s ON VIEW v;
--! an aggregate function
CREATE OR REPLACE VIEW v AS SELECT * FROM (SELECT DISTINCT id FROM t);
CREATE STREAM s ON VIEW v;
--! DISTINCT
CREATE OR REPLACE VIEW v AS SELECT id FROM t UNION SELECT v FROM t;
CREATE STREAM s ON VIEW v;
--! UNION without ALL
CREATE OR REPLACE VIEW v AS SELECT id FROM t EXCEPT SELECT v FROM t;
CREATE STREAM s ON VIEW v;
--! EXCEPT
CREATE OR REPLACE VIEW v AS SELECT id FROM t QUALIFY RANK() OVER (ORDER BY v) = 1;
CREATE STREAM s ON VIEW v;
--! QUALIFY
CREATE OR REPLACE VIEW v AS SELECT id FROM t ORDER BY id LIMIT 1;
CREATE STREAM s ON VIEW v;
--! LIMIT
CREATE OR REPLACE VIEW v AS SELECT x.id FROM t x LEFT JOIN t y ON x.id = y.v;
CREATE STREAM s ON VIEW v;
--! an outer join
CREATE OR REPLACE VIEW v AS SELECT id FROM t WHERE id IN (SELECT v FROM t);
CREATE STREAM s ON VIEW v;
--! a subquery outside FROM
CREATE OR REPLACE VIEW v AS SELECT id FROM t UNION ALL SELECT * FROM VALUES ((SELECT MAX(v) FROM t));
CREATE STREAM s ON VIEW v;
--! a subquery outside FROM
CREATE OR REPLACE VIEW v AS WITH RECURSIVE r AS (SELECT id FROM t UNION ALL SELECT id + 1 FROM r WHERE id < 3) SELECT * FROM r;
CREATE STREAM s ON VIEW v;
--! a recursive CTE
CREATE OR REPLACE VIEW v AS SELECT id, RANDOM() AS r FROM t;
CREATE STREAM s ON VIEW v;
--! uses RANDOM
CREATE OR REPLACE VIEW v AS SELECT id FROM t WHERE v > YEAR(CURRENT_DATE);
CREATE STREAM s ON VIEW v;
--! uses CURRENT_DATE
CREATE OR REPLACE VIEW v AS SELECT id, numbers.NEXTVAL AS n FROM t;
CREATE STREAM s ON VIEW v;
--! NUMBERS.NEXTVAL
CREATE OR REPLACE VIEW v AS SELECT id FROM t WHERE v > $bound;
CREATE STREAM s ON VIEW v;
--! session variable .BOUND
CREATE OR REPLACE VIEW v AS SELECT id, CURRENT_BRANCH() AS b FROM t;
CREATE STREAM s ON VIEW v;
--! uses CURRENT_BRANCH
CREATE OR REPLACE VIEW v AS SELECT id FROM on_table;
CREATE STREAM s ON VIEW v;
--! uses stream ON_TABLE
CREATE OR REPLACE VIEW v AS SELECT id FROM t AT(STREAM => 'on_table');
CREATE STREAM s ON VIEW v;
--! AT, BEFORE or CHANGES on T
CREATE OR REPLACE VIEW v AS SELECT id FROM t, TABLE(GENERATOR(ROWCOUNT => 2));
CREATE STREAM s ON VIEW v;
--! uses GENERATOR
CREATE OR REPLACE VIEW v AS SELECT id FROM t, information_schema.tables;
CREATE STREAM s ON VIEW v;
--! uses INFORMATION_SCHEMA.TABLES
CREATE OR REPLACE VIEW v AS SELECT id AS METADATA$ACTION FROM t;
CREATE STREAM s ON VIEW v;
--! the column name
CREATE OR REPLACE VIEW v AS SELECT 1 AS id;
CREATE STREAM s ON VIEW v;
--! reads no table
CREATE OR REPLACE VIEW v AS WITH p AS (SELECT w.id FROM t w, t x, t y, t z), q AS (SELECT x.id FROM p x, p y, p z) SELECT x.id FROM q x, q y, q z;
CREATE STREAM s ON VIEW v;
--! joins over 32 tables
CREATE STREAM s ON TABLE v;
--! is a view, not a table
CREATE STREAM s ON VIEW t;
--! is a table, not a view

--@ fresh
-- A stream is stale while a name in its view means something else.
CREATE TABLE a (n INT);
CREATE TABLE b (n INT);
CREATE VIEW inner_view AS SELECT n FROM a;
CREATE VIEW v AS SELECT i.n - b.n AS gap FROM inner_view i, b;
CREATE STREAM s ON VIEW v;
ALTER TABLE a SWAP WITH b;
SELECT * FROM s;
--! stream S is stale: in view V, \S+\.A no longer means what it did
SELECT SYSTEM$STREAM_HAS_DATA('s');
--! is stale
SHOW STREAMS;
SELECT "stale", "invalid_reason" LIKE '%no longer means%' FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> true|true
ALTER TABLE a SWAP WITH b;
ALTER TABLE b RENAME TO c;
SELECT * FROM s;
--! is stale.*B does not exist
ALTER TABLE c RENAME TO b;
CREATE TEMPORARY TABLE b (n INT);
SELECT * FROM s;
--! is stale
--@ restart
ALTER VIEW v RENAME TO w;
INSERT INTO a VALUES (5);
INSERT INTO b VALUES (3);
SELECT gap FROM s;
--> 2
-- Like one on a table, it reads main whatever branch the session is on. CHANGES reads the branch.
ALTER TABLE a CREATE BRANCH trial;
USE BRANCH trial;
INSERT INTO a VALUES (9);
SELECT gap FROM s;
--> 2
SELECT n FROM inner_view CHANGES(INFORMATION => DEFAULT) AT(BRANCH => 'main');
--> 9
CREATE STREAM other ON VIEW w;
--! cannot follow branch TRIAL
USE BRANCH main;
CREATE OR REPLACE VIEW inner_view AS SELECT n + 1 AS n FROM a;
SELECT * FROM s;
--! is stale: view INNER_VIEW was dropped or replaced

--@ fresh
-- The cost follows the changes: each table of 20 partitions is pruned by the keys that lead to it.
CREATE TABLE a MAX_PARTITION_ROWS = 100 AS SELECT SEQ4() AS id, SEQ4() AS next, 0 AS v FROM TABLE(GENERATOR(ROWCOUNT => 2000));
CREATE TABLE b MAX_PARTITION_ROWS = 100 AS SELECT * FROM a;
CREATE TABLE c MAX_PARTITION_ROWS = 100 AS SELECT * FROM a;
CREATE VIEW chain AS SELECT a.id, a.v + b.v + c.v AS v FROM a JOIN b ON a.next = b.id JOIN c ON b.next = c.id;
CREATE STREAM s ON VIEW chain;
SELECT * FROM s;
--? partitions_scanned == 0
INSERT INTO a VALUES (5000, 150, 1);
SELECT id, v FROM s;
--> 5000|1
--? partitions_scanned == 3
CREATE OR REPLACE STREAM s ON VIEW chain;
UPDATE c SET v = 7 WHERE id = 1234;
SELECT id, v, METADATA$ACTION FROM s;
--> 1234|0|DELETE
--> 1234|7|INSERT
--? partitions_scanned <= 6

-- A stream is stale while a column's name means another column. Columns that the view does not use may come and go.
--@ fresh
CREATE TABLE p AS SELECT * FROM VALUES (1, 10, 0), (2, 20, 0) v (id, x, unused);
CREATE VIEW large AS SELECT id FROM p WHERE x > 15;
CREATE STREAM s ON VIEW large;
ALTER TABLE p DROP COLUMN unused;
ALTER TABLE p RENAME COLUMN x TO old;
ALTER TABLE p ADD COLUMN x INT DEFAULT 99;
SELECT * FROM s;
--! is stale: in view LARGE, column X no longer means
ALTER TABLE p DROP COLUMN x;
ALTER TABLE p RENAME COLUMN old TO x;
INSERT INTO p VALUES (3, 30);
SELECT id FROM s;
--> 3
ALTER TABLE p DROP COLUMN x;
ALTER TABLE p ADD COLUMN x INT;
SELECT SYSTEM$STREAM_HAS_DATA('s');
--! column X no longer means
