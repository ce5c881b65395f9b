-- The first refresh sees every row as inserted. Later ones see each change once, and other tables whole.
CREATE TABLE moves (account INT, amount INT);
CREATE TABLE rates (factor INT);
INSERT INTO moves VALUES (1, 10), (1, 5);
INSERT INTO rates VALUES (1);
CREATE DYNAMIC TABLE balances (account INT, balance INT) TARGET_LAG = '1 minute' REFRESH USING (
  MERGE INTO SELF AS b
  USING (SELECT account, SUM(IFF(METADATA$ACTION = 'INSERT', amount, -amount) / factor) AS net
         FROM moves CHANGES() AS m CROSS JOIN rates GROUP BY account) AS c
  ON b.account = c.account
  WHEN MATCHED THEN UPDATE SET balance = balance + net
  WHEN NOT MATCHED THEN INSERT VALUES (account, net));
CREATE STREAM seen ON DYNAMIC TABLE balances;
DELETE FROM moves WHERE amount = 5;
INSERT INTO moves VALUES (2, 4);

-- A failure moves no offset.
UPDATE rates SET factor = 0;
ALTER DYNAMIC TABLE balances REFRESH;
--! division by zero
UPDATE rates SET factor = 1;
ALTER DYNAMIC TABLE balances REFRESH;
ALTER DYNAMIC TABLE balances REFRESH;
SELECT * FROM balances;
--> 1|10
--> 2|4
ALTER DYNAMIC TABLE balances VERIFY;
--! add AGAINST
INSERT INTO moves VALUES (2, 1);
ALTER DYNAMIC TABLE balances VERIFY AGAINST (SELECT account, SUM(amount) FROM moves GROUP BY 1);
--> 0|0

-- CREATE OR ALTER mends the statement, which goes on from the last success.
ALTER TABLE moves RENAME COLUMN amount TO cents;
ALTER DYNAMIC TABLE balances REFRESH;
--! AMOUNT
CREATE OR ALTER DYNAMIC TABLE balances (account INT, balance INT) TARGET_LAG = '1 minute' REFRESH USING (
  INSERT OVERWRITE INTO SELF DELETING WHERE (account IN (SELECT account FROM moves CHANGES()))
  SELECT account, SUM(cents) FROM moves WHERE account IN (SELECT account FROM moves CHANGES()) GROUP BY 1);
--> Dynamic table BALANCES successfully altered.
ALTER DYNAMIC TABLE balances REFRESH;
SELECT * FROM balances;
--> 1|10
--> 2|5

-- It also switches to a query and back, keeping the history and the streams.
CREATE OR ALTER DYNAMIC TABLE balances (account INT, balance INT) TARGET_LAG = '1 minute' AS
  SELECT account, SUM(cents) FROM moves GROUP BY 1;
INSERT INTO moves VALUES (3, 3);
CREATE OR ALTER DYNAMIC TABLE balances (account INT, balance INT) TARGET_LAG = '1 minute' REFRESH USING (
  INSERT INTO SELF SELECT account, cents FROM moves CHANGES(INFORMATION => APPEND_ONLY)
  WHERE account NOT IN (SELECT account FROM SELF));
ALTER DYNAMIC TABLE balances REFRESH;
SELECT account, balance, METADATA$ACTION FROM seen;
--> 1|15|DELETE
--> 1|10|INSERT
--> 2|5|INSERT
--> 3|3|INSERT
SELECT refresh_action FROM TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY(NAME => 'balances'))
  WHERE state = 'SUCCEEDED' ORDER BY refresh_start_time;
--> CUSTOM_INCREMENTAL
--> CUSTOM_INCREMENTAL
--> NO_DATA
--> CUSTOM_INCREMENTAL
--> REINITIALIZE
--> CUSTOM_INCREMENTAL

-- It never starts again unasked.
CREATE OR REPLACE TABLE moves AS SELECT 7 AS account, 7 AS cents;
ALTER DYNAMIC TABLE balances REFRESH;
--! table MOVES was replaced.*REFRESH FULL
ALTER DYNAMIC TABLE balances REFRESH FULL;
SELECT * FROM balances;
--> 7|7

--@ fresh
-- BACKFILL FROM takes a table's rows in place of the first refresh.
CREATE TABLE source (k INT PRIMARY KEY RELY, v INT);
INSERT INTO source VALUES (1, 1);
CREATE TABLE earlier AS SELECT 0::INT AS k;
CREATE STREAM mark ON TABLE source;
INSERT INTO source VALUES (2, 2);
CREATE DYNAMIC TABLE from_now (k INT) TARGET_LAG = '1 minute' BACKFILL FROM earlier
  REFRESH USING (INSERT INTO SELF SELECT k FROM source CHANGES());
CREATE DYNAMIC TABLE from_mark (k INT) TARGET_LAG = '1 minute' BACKFILL FROM earlier START AT (STREAM => 'mark')
  REFRESH USING (INSERT INTO SELF SELECT k FROM source CHANGES());
INSERT INTO source VALUES (3, 3);
ALTER DYNAMIC TABLE from_now, from_mark REFRESH;
SELECT 'now', k FROM from_now UNION ALL SELECT 'mark', k FROM from_mark;
--> now|0
--> now|3
--> mark|0
--> mark|2
--> mark|3

-- A RELY key identifies rows, so rewriting a table shows only what differs. Views have changes too.
CREATE VIEW large AS SELECT k FROM source WHERE v > 5;
CREATE DYNAMIC TABLE of_view (k INT) TARGET_LAG = '1 minute' REFRESH USING (INSERT INTO SELF SELECT k FROM large CHANGES());
CREATE DYNAMIC TABLE log (k INT, v INT, action VARCHAR, is_update BOOLEAN) TARGET_LAG = '1 minute'
  REFRESH USING (INSERT INTO SELF SELECT k, v, METADATA$ACTION, METADATA$ISUPDATE FROM source CHANGES());
INSERT OVERWRITE INTO source VALUES (1, 1), (2, 20);
ALTER DYNAMIC TABLE log, of_view REFRESH;
SELECT * FROM log;
--> 1|1|INSERT|false
--> 2|2|INSERT|false
--> 3|3|INSERT|false
--> 2|2|DELETE|true
--> 2|20|INSERT|true
--> 3|3|DELETE|false
SELECT * FROM of_view;
--> 2

-- Statements that cannot work.
CREATE DYNAMIC TABLE d TARGET_LAG = '1 minute' REFRESH USING (INSERT INTO SELF SELECT k FROM source CHANGES());
--! needs a list of columns
CREATE DYNAMIC TABLE d (k INT) TARGET_LAG = '1 minute' REFRESH USING (INSERT INTO d SELECT k FROM source CHANGES());
--! write INTO SELF
CREATE DYNAMIC TABLE d (k INT) TARGET_LAG = '1 minute' REFRESH USING (INSERT INTO SELF SELECT k FROM d);
--! own name
CREATE DYNAMIC TABLE d (k INT) TARGET_LAG = '1 minute' REFRESH USING (INSERT INTO SELF SELECT k FROM SELF CHANGES());
--! CHANGES cannot be read from SELF
CREATE DYNAMIC TABLE d (k INT) TARGET_LAG = '1 minute'
  REFRESH USING (INSERT INTO SELF SELECT k FROM source CHANGES(INFORMATION => DEFAULT) AT(OFFSET => -1));
--! cannot have AT
CREATE DYNAMIC TABLE d (k INT) TARGET_LAG = '1 minute' REFRESH USING (INSERT INTO SELF SELECT k FROM mark);
--! cannot read stream MARK
CREATE DYNAMIC TABLE d (k INT) TARGET_LAG = '1 minute' REFRESH USING (DELETE FROM SELF);
--! MERGE INTO SELF or INSERT INTO SELF
CREATE DYNAMIC TABLE d (k INT) TARGET_LAG = '1 minute' START AT (OFFSET => 0)
  REFRESH USING (INSERT INTO SELF SELECT k FROM source CHANGES());
--! requires BACKFILL
CREATE DYNAMIC TABLE d (k DATE) TARGET_LAG = '1 minute' BACKFILL FROM earlier
  REFRESH USING (INSERT INTO SELF SELECT NULL FROM source CHANGES());
--! cannot become DATE
CREATE DYNAMIC TABLE d (k INT) TARGET_LAG = '1 minute' INITIALIZE = ON_SCHEDULE
  REFRESH USING (INSERT INTO SELF SELECT k, v FROM source CHANGES());
--! expecting 1 value
CREATE DYNAMIC TABLE d (k INT) TARGET_LAG = '1 minute' INITIALIZE = ON_SCHEDULE
  REFRESH USING (MERGE INTO SELF USING source CHANGES() s ON SELF.k = s.k WHEN NOT MATCHED THEN INSERT (v) VALUES (1));
--! column V
