CREATE TABLE t (id INT, x INT) MAX_PARTITION_ROWS = 10;
INSERT INTO t SELECT SEQ4(), SEQ4() % 3 FROM TABLE(GENERATOR(ROWCOUNT => 100));
CREATE TABLE few (x INT);
INSERT INTO few VALUES (1), (2), (2), (NULL);

-- Arguments and results take the declared types.
CREATE FUNCTION half(n INT) RETURNS NUMBER(5, 1) AS $$ n / 2 $$;
CREATE FUNCTION half(s VARCHAR) RETURNS VARCHAR AS 'SELECT LEFT(s, LENGTH(s) / 2)';
CREATE FUNCTION minus_(a INT, b INT DEFAULT 1) RETURNS INT IMMUTABLE AS 'a - b';
SELECT half(2.6), half('abcd'), minus_(5), minus_(b => 1 + 1, a => 9) * 2, main.public.minus_(NULL);
--> 1.5|ab|4|14|NULL
SELECT half(NULL);
--! could mean HALF
SELECT minus_();
--! invalid argument types for function MINUS_
SELECT minus_(1) OVER ();
--! not supported
CREATE FUNCTION zeroed(n INT) RETURNS INT STRICT AS 'NVL(n, 0)';
SELECT zeroed(x) FROM few WHERE x IS NULL OR x = 1;
--> NULL
--> 1

-- A filter through a function prunes.
CREATE FUNCTION near(n NUMBER, middle INT) RETURNS BOOLEAN AS 'n BETWEEN middle - 1 AND minus_(middle, -1)';
SELECT SUM(id) FROM t WHERE near(id, 55);
--> 165
--? partitions_scanned == 1
SELECT x FROM t WHERE id = minus_(8);
--> 1
--? partitions_scanned == 1

-- Neither the caller nor the body captures the other's names. A parameter hides a column.
CREATE FUNCTION count_of(x INT) RETURNS INT AS 'SELECT COUNT(*) FROM t WHERE t.x = x AND id < 4';
WITH t AS (SELECT 0 AS id UNION ALL SELECT 1) SELECT id, count_of(id), count_of(minus_(id)) FROM t;
--> 0|2|0
--> 1|1|2
CREATE FUNCTION is_listed(n INT) RETURNS BOOLEAN AS 'n IN (SELECT x FROM few)';
SELECT id FROM t WHERE is_listed(id);
--> 1
--> 2
CREATE FUNCTION leaks() RETURNS INT AS 'id';
--! function LEAKS: invalid identifier ID
BEGIN LET k := 1; CREATE FUNCTION leaks() RETURNS INT AS ':k'; END;
--! :K is not set
BEGIN LET a := 10; RETURN minus_(3, a) + count_of(0); END;
--> -5

-- Volatile and aggregate arguments are evaluated once.
CREATE FUNCTION same(v FLOAT) RETURNS BOOLEAN AS 'v = v';
SELECT COUNT(*) FROM t WHERE same(RANDOM());
--> 100
CREATE SEQUENCE s;
CREATE FUNCTION twice(n INT) RETURNS INT AS 'n + n';
SELECT twice(s.NEXTVAL) FROM few;
--> 2
--> 4
--> 6
--> 8
CREATE FUNCTION one(n INT) RETURNS INT AS '1';
SELECT one(SUM(id)) FROM t;
--> 1
SELECT twice(x), twice(COUNT(*)), twice(RANK() OVER (ORDER BY twice(x))) FROM t GROUP BY twice(x) HAVING twice(COUNT(*)) > 66;
--> 0|68|2
SELECT count_of(RANDOM());
--! volatile or aggregate argument
CREATE FUNCTION totals(n INT) RETURNS INT AS 'SUM(n)';
--! aggregate function is not allowed

-- Replacing a function changes the views and cached results that use it.
CREATE VIEW doubled AS SELECT twice(x) AS n FROM few WHERE x = 1;
SELECT n FROM doubled;
--> 2
SELECT n FROM doubled;
--? result_cached == 1
CREATE OR REPLACE FUNCTION twice(n INT) RETURNS INT AS 'n * 20';
SELECT n FROM doubled;
--> 20
DROP FUNCTION twice(NUMBER);
SELECT n FROM doubled;
--! unknown function TWICE

-- What cannot be written out is refused.
CREATE OR REPLACE FUNCTION one(n INT) RETURNS INT AS 'one(n - 1)';
--! function ONE refers to itself
CREATE FUNCTION two(n INT) RETURNS INT AS 'one(n) + 1';
CREATE OR REPLACE FUNCTION one(n INT) RETURNS INT AS 'two(n)';
--! refers to itself
CREATE FUNCTION four(n INT) RETURNS INT AS 'n + n + n + n';
SELECT four(four(four(four(four(four(four(four(four(four(four(four(id)))))))))))) FROM t;
--! too large once its aliases, CTEs and functions are expanded
CREATE FUNCTION upper(s VARCHAR) RETURNS VARCHAR AS 's';
--! built in
CREATE FUNCTION wrong() RETURNS DATE AS 'TRUE';
--! cannot be converted
CREATE FUNCTION py() RETURNS INT LANGUAGE PYTHON AS 'return 1';
--! LANGUAGE PYTHON is not supported

-- Table functions.
CREATE FUNCTION below(top INT) RETURNS TABLE (n INT, gap VARCHAR) AS 'SELECT id, top - id FROM t WHERE id < top ORDER BY id';
SELECT * FROM TABLE(below(2));
--> 0|2
--> 1|1
--= N|GAP
--? partitions_scanned == 1
SELECT COUNT(*) FROM TABLE(below(top => 100)) b WHERE b.n > 94;
--> 5
--? partitions_scanned == 1
CREATE FUNCTION numbers(n INT) RETURNS TABLE (i INT) AS 'SELECT SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => n))';
SELECT SUM(i) FROM TABLE(numbers(5));
--> 10
SELECT below(1);
--! returns a table
SELECT * FROM TABLE(one(1));
--! returns one value
CREATE FUNCTION wide() RETURNS TABLE (a INT) AS 'SELECT 1, 2';
--! declares 1 column

-- Their arguments may come from an earlier table, unless the body would mix the rows of different calls.
SELECT x, n, gap FROM few, TABLE(below(x));
--> 1|0|1
--> 2|0|2
--> 2|1|1
--> 2|0|2
--> 2|1|1
SELECT COUNT(*) FROM few f JOIN TABLE(below(f.x + 1)) a ON a.n > 0, TABLE(below(a.n)) b;
--> 7
CREATE FUNCTION pairs(k INT) RETURNS TABLE (a INT, b INT) AS $$
  WITH own AS (SELECT id FROM t WHERE id = k)
  SELECT own.id, few.x FROM own LEFT JOIN few ON few.x = own.id + 1 WHERE k IN (SELECT x FROM t)
$$;
SELECT a, b FROM few, TABLE(pairs(x));
--> 1|2
--> 1|2
--> 2|NULL
--> 2|NULL
CREATE FUNCTION first_below(top INT) RETURNS TABLE (n INT) AS 'SELECT id FROM t WHERE id < top LIMIT 1';
SELECT * FROM few, TABLE(first_below(x));
--! cannot take arguments from another table
SELECT * FROM few LEFT JOIN TABLE(below(x)) ON TRUE;
--! outer join
SELECT * FROM few, TABLE(numbers(x));
--! needs an argument to be a constant

-- A function reads its own schema, also in a clone.
CREATE SCHEMA copy CLONE public;
DELETE FROM copy.t WHERE id = 0;
SELECT count_of(0), copy.count_of(0);
--> 2|1
SHOW USER FUNCTIONS LIKE 'bel%' IN SCHEMA copy;
SELECT "arguments", "is_table_function" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> BELOW(NUMBER) RETURN TABLE (N INT, GAP VARCHAR(16777216))|Y

--@ fresh
-- A function can look a value up. Two rows are an error only for a key that is asked for.
CREATE TABLE prices (sku INT, label VARCHAR);
INSERT INTO prices VALUES (1, 'tea'), (2, NULL), (3, 'rye'), (3, 'oat');
CREATE TABLE sales (sku INT);
INSERT INTO sales VALUES (1), (1), (2), (4), (NULL);
CREATE FUNCTION label_of(wanted INT) RETURNS VARCHAR AS 'SELECT COALESCE(label, ''none'') FROM prices WHERE sku = wanted';
SELECT sku, label_of(sku) FROM sales;
--> 1|tea
--> 1|tea
--> 2|none
--> 4|NULL
--> NULL|NULL
SELECT COUNT(*) FROM sales WHERE (SELECT label FROM prices WHERE prices.sku = sales.sku) IS NULL;
--> 3
SELECT (SELECT DISTINCT 7 FROM prices WHERE prices.sku = sales.sku + 2) FROM sales WHERE sku < 3;
--> 7
--> 7
--> NULL
SELECT label_of(sku + 2) FROM sales;
--! more than one row
CREATE FUNCTION area(radius FLOAT) RETURNS FLOAT AS 'PI() * radius * radius';
SELECT ROUND(area(2), 2);
--> 12.57

-- Characters by their codes, and capitals at the starts of words.
SELECT CHR(83), CHAR(8364), CHR(128512), LENGTH(CHR(0)), CHR(NULL);
--> S|€|😀|1|NULL
SELECT CHR(55296);
--! CHR: 55296 is not a character's code
SELECT CHR(-1);
--! CHR: -1 is not a character's code
SELECT INITCAP('the SKY is-blue_über o''clock 1st (x)'), INITCAP('a b,cQd', ',Q'), INITCAP('ONE WORD', ''), INITCAP(NULL);
--> The Sky Is-Blue_Über O'clock 1st (X)|A b,CqD|One word|NULL

-- ADD_MONTHS keeps to the end of the month, and keeps the type.
SELECT ADD_MONTHS('2016-02-29'::DATE, 1), ADD_MONTHS('2016-02-28'::DATE, 1), ADD_MONTHS('2016-01-30'::DATE, 1),
    ADD_MONTHS('2016-04-30'::DATE, -13), ADD_MONTHS('2016-04-30'::DATE, NULL);
--> 2016-03-31|2016-03-28|2016-02-29|2015-03-31|NULL
SELECT ADD_MONTHS('2016-02-29 10:30'::TIMESTAMP, 1) = '2016-03-31 10:30'::TIMESTAMP,
    ADD_MONTHS('2016-02-29 23:30 -08:00'::TIMESTAMP_TZ, 1) = '2016-03-31 23:30 -08:00'::TIMESTAMP_TZ,
    ADD_MONTHS('9999-11-30'::DATE, 1);
--> true|true|9999-12-31
SELECT ADD_MONTHS('9999-12-01'::DATE, 1);
--! ADD_MONTHS: the date is out of range
SELECT ADD_MONTHS('10:00'::TIME, 1);
--! ADD_MONTHS: .*TIME
