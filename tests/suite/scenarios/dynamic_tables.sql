-- A refresh brings the tables upstream to the same version first.
CREATE TABLE sales (shop INT, amount INT);
INSERT INTO sales VALUES (1, 10), (1, 5), (2, 7);
CREATE DYNAMIC TABLE by_shop (shop, total) WAREHOUSE = w COMMENT = 'sums' TARGET_LAG = DOWNSTREAM CLUSTER BY (shop)
  REFRESH_MODE = INCREMENTAL AS SELECT shop, SUM(amount) FROM sales GROUP BY shop;
--> Dynamic table BY_SHOP successfully created.
CREATE DYNAMIC TABLE best TARGET_LAG = '90 seconds' AS SELECT shop FROM by_shop ORDER BY total DESC LIMIT 1;
CREATE STREAM seen ON DYNAMIC TABLE by_shop;
SET before = (SELECT SYSTEM$TABLE_VERSION('by_shop'));
INSERT INTO sales VALUES (2, 100);
SELECT * FROM best;
--> 1
ALTER DYNAMIC TABLE best VERIFY;
--= missing_rows|extra_rows
--> 0|0
ALTER DYNAMIC TABLE by_shop VERIFY;
--> 0|0
ALTER DYNAMIC TABLE best REFRESH;
SELECT * FROM best;
--> 2
SELECT shop, total, METADATA$ACTION FROM seen;
--> 2|7|DELETE
--> 2|107|INSERT
SELECT total FROM by_shop AT(VERSION => $before) WHERE shop = 2;
--> 7
SET before = (SELECT SYSTEM$TABLE_VERSION('by_shop'));
ALTER DYNAMIC TABLE best, by_shop REFRESH;
SELECT SYSTEM$TABLE_VERSION('by_shop') = $before;
--> true
ALTER DYNAMIC TABLE by_shop REFRESH FULL;
SELECT refresh_trigger, refresh_action, statistics:numInsertedRows::INT
  FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY(NAME => 'by_shop')) ORDER BY refresh_start_time;
--> CREATION|FULL|2
--> CREATION|NO_DATA|0
--> MANUAL|INCREMENTAL|1
--> MANUAL|NO_DATA|0
--> MANUAL|FULL|0
--@ sleep 31
SHOW DYNAMIC TABLES;
SELECT "name", "target_lag", "refresh_mode", "refresh_mode_reason" ILIKE '%LIMIT%', "actual_lag_sec" BETWEEN 30 AND 31, "rows"
  FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> BEST|90 seconds|FULL|true|true|1
--> BY_SHOP|DOWNSTREAM|INCREMENTAL|NULL|true|2
ALTER DYNAMIC TABLE by_shop VERIFY AGAINST (SELECT shop, MAX(amount) FROM sales WHERE shop = 1 GROUP BY 1) INTO audit;
--> 1|2
SELECT * FROM audit;
--> 1|10|1
--> 1|15|-1
--> 2|107|-1

-- Only a refresh writes to it.
INSERT INTO best VALUES (1);
--! dynamic table BEST is read-only
TRUNCATE TABLE best;
--! read-only
ALTER TABLE best RESTORE AT(OFFSET => 0);
--! read-only
ALTER TABLE best CREATE BRANCH b;
--! read-only
ALTER TABLE best ADD COLUMN x INT;
--! read-only
ALTER DYNAMIC TABLE by_shop DROP COLUMN total;
--! read-only
ALTER DYNAMIC TABLE by_shop RECLUSTER;
DROP TABLE best;
--! use DROP DYNAMIC TABLE
CREATE OR REPLACE TABLE best (n INT);
--! dynamic table BEST already exists
DROP DYNAMIC TABLE sales;
--! not a dynamic table
CREATE STREAM s ON TABLE by_shop;
--! write ON DYNAMIC TABLE
CREATE STREAM s ON DYNAMIC TABLE by_shop APPEND_ONLY = TRUE;
--! cannot be APPEND_ONLY
BEGIN;
ALTER DYNAMIC TABLE best REFRESH;
--! inside a transaction
ROLLBACK;
DROP DYNAMIC TABLE best;
DROP DYNAMIC TABLE IF EXISTS best;
UNDROP DYNAMIC TABLE best;
ALTER DYNAMIC TABLE best RENAME TO top_shop;
DESCRIBE DYNAMIC TABLE top_shop;
--> SHOP|INT|COLUMN|Y|NULL|N|N|NULL

-- What cannot work is refused at creation.
CREATE DYNAMIC TABLE d AS SELECT * FROM sales;
--! needs a TARGET_LAG
CREATE DYNAMIC TABLE d TARGET_LAG = '0 seconds' AS SELECT * FROM sales;
--! TARGET_LAG cannot be '0 seconds'
CREATE DYNAMIC TABLE d TARGET_LAG = '1 second' AS SELECT * FROM top_shop;
--! shorter than that of dynamic table TOP_SHOP
CREATE DYNAMIC TABLE d TARGET_LAG = '1 hour' REFRESH_MODE = INCREMENTAL AS SELECT * FROM sales LIMIT 1;
--! incrementally.*LIMIT
CREATE DYNAMIC TABLE d TARGET_LAG = '1 hour' AS SELECT * FROM seen;
--! stream SEEN
CREATE DYNAMIC TABLE d TARGET_LAG = '1 hour' COLOUR = 1 AS SELECT * FROM sales;
--! invalid property COLOUR
CREATE DYNAMIC TABLE d TARGET_LAG = '1 hour' AS SELECT 1 / (amount - 7) AS n FROM sales;
--! division by zero
SELECT * FROM d;
--! does not exist
ALTER DYNAMIC TABLE by_shop SET TARGET_LAG = '1 day';
--! shorter than that of dynamic table BY_SHOP
ALTER DYNAMIC TABLE by_shop SET REFRESH_MODE = FULL;
--! use CREATE OR ALTER

-- So are cycles, however they would come about.
CREATE OR REPLACE DYNAMIC TABLE by_shop TARGET_LAG = DOWNSTREAM AS SELECT shop, 1 AS total FROM top_shop;
--! cycle
CREATE OR ALTER DYNAMIC TABLE by_shop SCHEDULER = DISABLE AS SELECT shop, 1 AS total FROM top_shop;
--! cycle
ALTER TABLE sales RENAME TO old_sales;
ALTER DYNAMIC TABLE top_shop RENAME TO sales;
--! cycle
CREATE VIEW sales AS SELECT shop, 1 AS amount FROM top_shop;
--! cycle

-- A failed refresh keeps the rows and records why.
ALTER DYNAMIC TABLE top_shop REFRESH;
--! upstream failed.*SALES does not exist
SELECT * FROM top_shop;
--> 2
SELECT name, state, state_message ILIKE '%SALES does not exist%'
  FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY(ERROR_ONLY => TRUE));
--> BY_SHOP|FAILED|true
--> TOP_SHOP|UPSTREAM_FAILED|true

--@ fresh
-- Inputs are bound by name, and SELECT * follows their columns.
CREATE TABLE t (a INT, b INT);
INSERT INTO t VALUES (1, 2);
CREATE DYNAMIC TABLE whole TARGET_LAG = '1 minute' INITIALIZE = ON_SCHEDULE AS SELECT * FROM t;
SELECT * FROM whole;
--! not initialized
CREATE TABLE copied CLONE whole;
--! not initialized
CREATE DYNAMIC TABLE part TARGET_LAG = '1 minute' AS SELECT a FROM t;
ALTER DYNAMIC TABLE whole REFRESH;
ALTER TABLE t DROP COLUMN b;
ALTER TABLE t ADD COLUMN c VARCHAR DEFAULT 'x';
ALTER DYNAMIC TABLE whole, part REFRESH;
SELECT * FROM whole;
--= A|C
--> 1|x
CREATE OR REPLACE TABLE t AS SELECT 9::INT AS a;
ALTER DYNAMIC TABLE part REFRESH;
SELECT * FROM part;
--> 9
SELECT refresh_action, reinit_reason FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY(NAME => 'part'))
  ORDER BY refresh_start_time;
--> FULL|NULL
--> NO_DATA|NULL
--> REINITIALIZE|table T was replaced

-- Unread changes outlast their retention, but not for ever.
DELETE FROM t;
INSERT INTO t VALUES (10);
--@ days 10
VACUUM;
ALTER DYNAMIC TABLE part VERIFY;
--> 0|0
ALTER DYNAMIC TABLE part REFRESH;
UPDATE t SET a = 11;
--@ days 30
VACUUM;
ALTER DYNAMIC TABLE part REFRESH;
SELECT * FROM part;
--> 11
SELECT refresh_action, reinit_reason FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY(NAME => 'part'));
--> REINITIALIZE|the changes of table T have expired

-- Neither the time zone, the branch nor the temporary tables of the session that asks reach a refresh.
CREATE TABLE moments (at TIMESTAMP_LTZ);
CREATE DYNAMIC TABLE hours TARGET_LAG = '1 minute' AS SELECT HOUR(m.at) AS h FROM moments m;
INSERT INTO moments VALUES ('2027-01-01 03:00:00 +00:00');
ALTER TABLE moments CREATE BRANCH b;
ALTER SESSION SET TIMEZONE = 'Asia/Tokyo';
USE BRANCH b;
DELETE FROM moments;
CREATE TEMPORARY TABLE moments (at TIMESTAMP_LTZ);
ALTER DYNAMIC TABLE hours REFRESH;
SELECT * FROM hours;
--> 3

--@ fresh
-- Clones are suspended, and follow the tables that were cloned with them, from where their originals had got to.
CREATE SCHEMA live;
USE SCHEMA live;
CREATE TABLE t (n INT);
INSERT INTO t VALUES (1);
CREATE DYNAMIC TABLE total TARGET_LAG = '1 minute' AS SELECT SUM(n) AS n FROM t;
CREATE DYNAMIC TABLE fixed TARGET_LAG = '1 minute' AS SELECT n FROM main.live.t;
CREATE DYNAMIC TABLE journal (n INT) TARGET_LAG = '1 minute' REFRESH USING (INSERT INTO SELF SELECT n FROM t CHANGES());
INSERT INTO t VALUES (2);
CREATE SCHEMA trial CLONE live;
INSERT INTO trial.t VALUES (4);
INSERT INTO live.t VALUES (8);
SHOW DYNAMIC TABLES LIKE 'total' IN SCHEMA trial;
SELECT "scheduling_state" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> SUSPENDED
ALTER DYNAMIC TABLE trial.total VERIFY;
--> 0|0
ALTER DYNAMIC TABLE trial.total, trial.journal, trial.fixed REFRESH;
SELECT (SELECT n FROM trial.total), (SELECT SUM(n) FROM trial.journal), (SELECT SUM(n) FROM trial.fixed);
--> 7|7|11
CREATE DYNAMIC TABLE live.twin CLONE live.total TARGET_LAG = '1 hour';
ALTER DYNAMIC TABLE live.twin REFRESH;
CREATE TABLE live.plain CLONE live.total;
UPDATE live.plain SET n = n + 1;
SELECT (SELECT n FROM live.total), (SELECT n FROM live.twin), (SELECT n FROM live.plain);
--> 1|11|2
