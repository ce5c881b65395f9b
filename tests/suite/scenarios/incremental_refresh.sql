-- Counts and exact sums follow the changes without reading other rows, though the query shows no COUNT(*).
CREATE TABLE sales (id INT, shop INT, price NUMBER(8,2)) MAX_PARTITION_ROWS = 100;
INSERT INTO sales SELECT SEQ4(), SEQ4() % 2, 1.5 FROM TABLE(GENERATOR(ROWCOUNT => 3000));
INSERT INTO sales VALUES (-1, 7, 4), (-2, NULL, 2), (-3, NULL, NULL);
CREATE DYNAMIC TABLE takings TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
  SELECT shop, SUM(price) AS total, AVG(price) AS usual FROM sales GROUP BY shop;
CREATE STREAM moved ON DYNAMIC TABLE takings;
DELETE FROM sales WHERE id IN (10, -1, -2);
ALTER DYNAMIC TABLE takings REFRESH;
--? partitions_scanned <= 4
SELECT * FROM takings;
--> 0|2248.50|1.50000000
--> 1|2250.00|1.50000000
--> NULL|NULL|NULL
-- A group's row is updated, an emptied group is deleted, and an untouched one is left alone.
SELECT shop, METADATA$ACTION, METADATA$ISUPDATE FROM moved;
--> 0|DELETE|true
--> 0|INSERT|true
--> NULL|DELETE|true
--> NULL|INSERT|true
--> 7|DELETE|false
-- Nor does a rebuild write what is there already.
CREATE OR REPLACE STREAM moved ON DYNAMIC TABLE takings;
ALTER DYNAMIC TABLE takings REFRESH FULL;
SELECT COUNT(*) FROM moved;
--> 0
-- The running totals are in no list. They come back with the table, and a clone makes its own.
SELECT table_name FROM INFORMATION_SCHEMA.TABLES WHERE table_schema = 'PUBLIC';
--> SALES
--> TAKINGS
SELECT COUNT(*) FROM INFORMATION_SCHEMA.TABLE_STORAGE_METRICS;
--> 2
DROP DYNAMIC TABLE takings;
UNDROP DYNAMIC TABLE takings;
CREATE DYNAMIC TABLE twin CLONE takings;
UPDATE sales SET price = 3 WHERE id = -3;
ALTER DYNAMIC TABLE takings REFRESH;
--? partitions_scanned <= 6
ALTER DYNAMIC TABLE twin REFRESH;
INSERT INTO sales VALUES (-4, NULL, 1);
ALTER DYNAMIC TABLE twin REFRESH;
SELECT total FROM takings WHERE shop IS NULL UNION ALL SELECT total FROM twin WHERE shop IS NULL;
--> 3.00
--> 4.00
SELECT refresh_action FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY(NAME => 'twin')) ORDER BY refresh_start_time;
--> REINITIALIZE
--> INCREMENTAL

--@ fresh
-- Other aggregates, windows and outer joins read only where the changed keys can be, be they computed or NULL.
CREATE TABLE readings (id INT, taken TIMESTAMP, meter INT, value INT) MAX_PARTITION_ROWS = 48;
INSERT INTO readings SELECT n, DATEADD(hour, n, '2026-01-01'::TIMESTAMP), FLOOR(n / 48), n
  FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 1440)));
CREATE TABLE meters (meter INT, place VARCHAR);
INSERT INTO meters VALUES (3, 'attic'), (4, 'cellar');
CREATE DYNAMIC TABLE peaks TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
  SELECT DATE_TRUNC(day, taken) AS day, MAX(value) AS peak FROM readings GROUP BY 1;
CREATE DYNAMIC TABLE newest TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
  SELECT meter, value FROM readings QUALIFY ROW_NUMBER() OVER (PARTITION BY meter ORDER BY id DESC) = 1;
CREATE DYNAMIC TABLE placed TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
  SELECT id, place FROM readings LEFT JOIN meters USING (meter);
CREATE STREAM newer ON DYNAMIC TABLE newest;
DELETE FROM readings WHERE id = 47;
INSERT INTO readings VALUES (5000, NULL, NULL, 9);
DELETE FROM meters WHERE meter = 3;
ALTER DYNAMIC TABLE peaks REFRESH;
--? partitions_scanned <= 3
ALTER DYNAMIC TABLE newest REFRESH;
--? partitions_scanned <= 3
ALTER DYNAMIC TABLE placed REFRESH;
--? partitions_scanned <= 8
SELECT peak FROM peaks WHERE day IS NULL OR day = '2026-01-02';
--> 46
--> 9
SELECT meter, value, METADATA$ACTION, METADATA$ISUPDATE FROM newer;
--> 0|47|DELETE|true
--> 0|46|INSERT|true
--> NULL|9|INSERT|false
SELECT place, COUNT(*) FROM placed GROUP BY place;
--> cellar|48
--> NULL|1392

--@ fresh
-- An aggregate of no rows has a row. Values of any type find the stored rows that they remove.
CREATE TABLE odd (k INT, f FLOAT, v VARIANT, z TIMESTAMP_TZ, unused INT);
CREATE DYNAMIC TABLE whole TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT COUNT(*) AS n, SUM(k) AS s FROM odd;
CREATE DYNAMIC TABLE copied TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT f, v, z, NULL AS nothing FROM odd;
CREATE DYNAMIC TABLE kinds TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
  SELECT COUNT(*) AS n FROM (SELECT DISTINCT f, v, z, NULL AS nothing FROM odd);
INSERT INTO odd SELECT $1, $2::FLOAT, PARSE_JSON($3), $4::TIMESTAMP_TZ, 0 FROM VALUES
  (1, 'NaN', '{"a": [1]}', '2026-01-01 10:00 +01:00'), (2, 'NaN', '{"a": [1]}', '2026-01-01 10:00 +01:00'),
  (3, '0', 'null', NULL), (4, NULL, NULL, NULL);
ALTER DYNAMIC TABLE whole, copied, kinds REFRESH;
SELECT n FROM kinds;
--> 3
ALTER TABLE odd DROP COLUMN unused;
DELETE FROM odd WHERE k IN (1, 4);
ALTER DYNAMIC TABLE whole, copied, kinds REFRESH;
SELECT f, TO_JSON(v), n FROM copied, kinds;
--> NaN|{"a":[1]}|2
--> 0.0|null|2
TRUNCATE TABLE odd;
ALTER DYNAMIC TABLE whole REFRESH;
SELECT * FROM whole;
--> 0|NULL
SELECT DISTINCT refresh_action FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY()) WHERE refresh_trigger = 'MANUAL';
--> INCREMENTAL

--@ fresh
-- A key that would fail on rows which the query filters out is not tried on them.
CREATE TABLE facts (kind VARCHAR, text VARCHAR, n INT);
INSERT INTO facts VALUES ('number', '1', 1), ('word', 'one', 2), ('number', '2', 3);
CREATE DYNAMIC TABLE numbers TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
  SELECT text::INT AS number, MAX(n) AS n FROM facts WHERE kind = 'number' GROUP BY 1;
INSERT INTO facts VALUES ('number', '1', 5), ('word', 'two', 6);
ALTER DYNAMIC TABLE numbers REFRESH;
SELECT refresh_action FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY()) WHERE refresh_trigger = 'MANUAL';
--> INCREMENTAL
-- An old row of one table and a new one of the other fail together, but the query never pairs them.
CREATE TABLE tops (k INT, n INT);
CREATE TABLE bottoms (k INT, n INT);
INSERT INTO tops VALUES (1, 1);
INSERT INTO bottoms VALUES (1, 2);
CREATE DYNAMIC TABLE ratios TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
  SELECT (6 / (b.n - t.n))::INT AS ratio FROM tops t JOIN bottoms b USING (k);
UPDATE tops SET n = 3;
UPDATE bottoms SET n = 1;
ALTER DYNAMIC TABLE ratios REFRESH;
SELECT * FROM ratios;
--> -3
UPDATE tops SET n = 1;
ALTER DYNAMIC TABLE ratios REFRESH;
--! division by zero

--@ fresh
-- Rows leave as the time in a filter moves on.
CREATE TABLE visits (seen TIMESTAMP_LTZ);
INSERT INTO visits SELECT DATEADD(day, -SEQ4(), CURRENT_TIMESTAMP) FROM TABLE(GENERATOR(ROWCOUNT => 10));
CREATE DYNAMIC TABLE by_date TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
  SELECT COUNT(*) AS n FROM visits WHERE seen::DATE > CURRENT_DATE - 5;
CREATE DYNAMIC TABLE by_time TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
  SELECT COUNT(*) AS n FROM visits WHERE seen > DATEADD(hour, -100, CURRENT_TIMESTAMP);
--@ days 2
ALTER DYNAMIC TABLE by_date, by_time REFRESH;
INSERT INTO visits VALUES (CURRENT_TIMESTAMP);
ALTER DYNAMIC TABLE by_date, by_time REFRESH;
SELECT * FROM by_date, by_time;
--> 4|4

-- What cannot be derived is named.
CREATE DYNAMIC TABLE no TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT CURRENT_DATE AS d FROM visits;
--! CURRENT_DATE
CREATE DYNAMIC TABLE no TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT seen FROM visits WHERE RANDOM() > 0;
--! RANDOM
CREATE DYNAMIC TABLE no TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT seen FROM visits EXCEPT SELECT seen FROM visits;
--! EXCEPT
CREATE DYNAMIC TABLE no TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT seen FROM visits ORDER BY 1 LIMIT 1;
--! LIMIT
CREATE DYNAMIC TABLE no TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT seen FROM visits WHERE seen IN (SELECT seen FROM visits);
--! a subquery outside FROM
CREATE DYNAMIC TABLE no TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT seen FROM visits GROUP BY ROLLUP (seen);
--! ROLLUP
CREATE DYNAMIC TABLE no TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT a.seen FROM visits a LEFT JOIN visits b ON a.seen < b.seen;
--! an outer join that is not on equality
CREATE DYNAMIC TABLE no TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT MEDIAN(DAY(seen)) AS m FROM visits;
--! MEDIAN
CREATE DYNAMIC TABLE no TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT f.seq FROM visits, LATERAL FLATTEN(ARRAY_CONSTRUCT(seen)) f;
--! SEQ of FLATTEN
CREATE DYNAMIC TABLE no TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
  WITH RECURSIVE r (n) AS (SELECT 1 FROM visits UNION ALL SELECT n + 1 FROM r WHERE n < 2) SELECT n FROM r;
--! a recursive CTE
-- A running total that leaves its 38 digits fails as the query would, and keeps the old rows.
CREATE TABLE huge (n NUMBER(38,0));
INSERT INTO huge VALUES (60000000000000000000000000000000000000);
CREATE DYNAMIC TABLE huge_total TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT SUM(n) AS n FROM huge;
INSERT INTO huge SELECT n FROM huge;
ALTER DYNAMIC TABLE huge_total REFRESH;
--! out of range
SELECT n FROM huge_total;
--> 60000000000000000000000000000000000000
-- Rows that come back by a restore, or come and go between two refreshes, are counted once or not at all.
CREATE TABLE tides (n INT);
INSERT INTO tides VALUES (1), (2), (-9223372036854775807 - 1);
SET before_ebb = (SELECT SYSTEM$TABLE_VERSION('tides'));
CREATE DYNAMIC TABLE level TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS SELECT COUNT(*) AS c, SUM(n) AS n FROM tides;
DELETE FROM tides WHERE n < 2;
INSERT INTO tides VALUES (100);
ALTER TABLE tides RESTORE AT(VERSION => $before_ebb);
DELETE FROM tides WHERE n < 0;
ALTER DYNAMIC TABLE level REFRESH;
SELECT * FROM level;
--> 2|3
SELECT refresh_action FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY(NAME => 'level')) WHERE refresh_trigger = 'MANUAL';
--> INCREMENTAL

-- A column counts even if only a subquery that is run while binding reads it.
--@ fresh
CREATE TABLE a AS SELECT 1 id, 1 x;
CREATE DYNAMIC TABLE most TARGET_LAG = '1 hour' AS SELECT * FROM VALUES ((SELECT MAX(x) FROM a));
ALTER TABLE a DROP COLUMN x;
ALTER TABLE a ADD COLUMN x INT DEFAULT 2;
ALTER DYNAMIC TABLE most REFRESH;
SELECT * FROM most;
--> 2
