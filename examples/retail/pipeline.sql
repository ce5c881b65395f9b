-- From JSON files to daily revenue. docs/pipelines.md walks through it. Files land in ./landing.

CREATE DATABASE shop;
USE DATABASE shop;

-- 1. Pipes load each file once. A line that is not JSON does not hold up the rest of its file.
CREATE STAGE landing URL = 'file://landing/' FILE_FORMAT = (TYPE = JSON);
CREATE TABLE raw_customers (event VARIANT, file VARCHAR, landed_at TIMESTAMP_LTZ, loaded_at TIMESTAMP_LTZ);
CREATE TABLE raw_orders LIKE raw_customers;
CREATE STREAM new_customers ON TABLE raw_customers APPEND_ONLY = TRUE;
CREATE STREAM new_orders ON TABLE raw_orders APPEND_ONLY = TRUE;
CREATE PIPE customer_pipe AUTO_INGEST = TRUE AS COPY INTO raw_customers
  FROM (SELECT $1, METADATA$FILENAME, METADATA$FILE_LAST_MODIFIED, METADATA$START_SCAN_TIME FROM @landing/customers/)
  ON_ERROR = CONTINUE;
CREATE PIPE order_pipe AUTO_INGEST = TRUE AS COPY INTO raw_orders
  FROM (SELECT $1, METADATA$FILENAME, METADATA$FILE_LAST_MODIFIED, METADATA$START_SCAN_TIME FROM @landing/orders/)
  ON_ERROR = CONTINUE;

-- 2. A type 2 dimension, and a fact table with a row for each line of an order.
CREATE TABLE customers (id INT, region VARCHAR, valid_from TIMESTAMP, valid_to TIMESTAMP, is_current BOOLEAN);
CREATE TABLE sales (
  order_id INT, line INT, customer_id INT, region VARCHAR, ordered_at TIMESTAMP, sku VARCHAR, amount NUMBER(12,2));
CREATE TABLE quarantine (file VARCHAR, event VARCHAR, reason VARCHAR);
CREATE TABLE alerts (raised_at TIMESTAMP_LTZ, message VARCHAR);

-- Whatever is missing or misspelt comes out as NULL.
CREATE FUNCTION whole(v VARIANT) RETURNS INT AS 'TRY_CAST(v::VARCHAR AS INT)';
CREATE FUNCTION moment(v VARIANT) RETURNS TIMESTAMP AS 'TRY_CAST(v::VARCHAR AS TIMESTAMP)';
CREATE FUNCTION amount_of(line VARIANT) RETURNS NUMBER(12,2) AS
  'whole(line:quantity) * TRY_CAST(line:price::VARCHAR AS NUMBER(10,2))';

-- Versions are dated by their events, not by their arrival, so a late or repeated event gives the same history.
CREATE PROCEDURE keep_customers() RETURNS VARCHAR AS $$
BEGIN
  BEGIN TRANSACTION;
  INSERT INTO quarantine
    SELECT file, TO_JSON(event), 'a customer needs an id, a region and a time' FROM new_customers
    WHERE whole(event:id) IS NULL OR event:region::VARCHAR IS NULL OR moment(event:at) IS NULL;
  MERGE INTO customers c USING (
      SELECT id, region, valid_from, LEAD(valid_from) OVER (PARTITION BY id ORDER BY valid_from) AS valid_to
      FROM (SELECT whole(event:id) AS id, event:region::VARCHAR AS region, moment(event:at) AS valid_from
            FROM new_customers
            UNION
            SELECT id, region, valid_from FROM customers WHERE id IN (SELECT whole(event:id) FROM new_customers))
      WHERE id IS NOT NULL AND region IS NOT NULL AND valid_from IS NOT NULL) v
    ON c.id = v.id AND c.valid_from = v.valid_from
    WHEN MATCHED AND c.valid_to IS DISTINCT FROM v.valid_to THEN UPDATE SET valid_to = v.valid_to, is_current = FALSE
    WHEN NOT MATCHED THEN INSERT VALUES (v.id, v.region, v.valid_from, v.valid_to, v.valid_to IS NULL);
  -- Orders that got here before the customer's change did.
  UPDATE sales s SET region = c.region FROM customers c
    WHERE c.id IN (SELECT whole(event:id) FROM new_customers) AND s.customer_id = c.id
      AND s.ordered_at >= c.valid_from AND (c.is_current OR s.ordered_at < c.valid_to)
      AND s.region IS DISTINCT FROM c.region;
  COMMIT;
END;
$$;

-- One bad line spoils its whole order.
CREATE FUNCTION new_lines() RETURNS TABLE (
  file VARCHAR, event VARIANT, order_id INT, line INT, customer_id INT, ordered_at TIMESTAMP, sku VARCHAR,
  amount NUMBER(12,2), is_sound BOOLEAN) AS $$
  SELECT file, event, whole(event:id) AS order_id, l.index, whole(event:customer) AS customer_id,
         moment(event:at) AS ordered_at, l.value:sku::VARCHAR, amount_of(l.value) AS amount,
         BOOLAND_AGG(order_id IS NOT NULL AND customer_id IS NOT NULL AND ordered_at IS NOT NULL AND amount IS NOT NULL)
           OVER (PARTITION BY o.METADATA$ROW_ID)
  FROM new_orders o, LATERAL FLATTEN(INPUT => event:lines, OUTER => TRUE, MODE => 'ARRAY') l
$$;

CREATE PROCEDURE keep_sales() RETURNS VARCHAR AS $$
BEGIN
  BEGIN TRANSACTION;
  INSERT INTO quarantine
    SELECT file, TO_JSON(event), 'an order needs an id, a customer, a time and priced lines' FROM TABLE(new_lines())
    WHERE NOT is_sound AND ZEROIFNULL(line) = 0;
  MERGE INTO sales s USING (
      SELECT order_id, line, customer_id, c.region, ordered_at, sku, amount
      FROM TABLE(new_lines()) n
      LEFT JOIN customers c
        ON c.id = customer_id AND ordered_at >= c.valid_from AND (c.is_current OR ordered_at < c.valid_to)
      WHERE is_sound
      QUALIFY ROW_NUMBER() OVER (PARTITION BY order_id, line ORDER BY file) = 1) n
    ON s.order_id = n.order_id AND s.line = n.line
    WHEN NOT MATCHED THEN INSERT ALL BY NAME;
  COMMIT;
END;
$$;

-- 3. Lines that the pipes could not read join the quarantine, and too large a share of it raises an alert.
CREATE PROCEDURE watch_quality(threshold FLOAT) RETURNS VARCHAR AS $$
BEGIN
  INSERT INTO quarantine
    SELECT file, rejected_record, error FROM TABLE(VALIDATE_PIPE_LOAD(PIPE_NAME => 'customer_pipe'))
    UNION SELECT file, rejected_record, error FROM TABLE(VALIDATE_PIPE_LOAD(PIPE_NAME => 'order_pipe'))
    EXCEPT SELECT file, event, reason FROM quarantine;
  LET bad := (SELECT COUNT(*) FROM quarantine);
  LET loaded := (SELECT COUNT(*) FROM raw_customers) + (SELECT COUNT(*) FROM raw_orders);
  IF (bad > threshold * loaded) THEN
    INSERT INTO alerts VALUES (CURRENT_TIMESTAMP(), :bad || ' events are in quarantine, and ' || :loaded || ' loaded');
  END IF;
END;
$$;

-- One graph, so its steps never overlap, and none runs while both streams are empty.
CREATE TASK customer_task SCHEDULE = '1 SECOND'
  WHEN SYSTEM$STREAM_HAS_DATA('new_customers') OR SYSTEM$STREAM_HAS_DATA('new_orders') AS CALL keep_customers();
CREATE TASK sales_task AFTER customer_task AS CALL keep_sales();
CREATE TASK quality_task AFTER sales_task AS CALL watch_quality(0.05);
SELECT SYSTEM$TASK_DEPENDENTS_ENABLE('customer_task');

-- 4. The mart.
CREATE DYNAMIC TABLE daily_revenue TARGET_LAG = '2 seconds' REFRESH_MODE = INCREMENTAL AS
  SELECT ordered_at::DATE AS day, region, SUM(amount) AS revenue, COUNT(*) AS lines FROM sales GROUP BY day, region;

-- 5. What an operator watches.
CREATE VIEW health AS
  SELECT 'files loaded' AS measure, COUNT(DISTINCT file) AS value
  FROM (SELECT file FROM raw_customers UNION ALL SELECT file FROM raw_orders)
  UNION ALL
  SELECT 'longest load latency, ms', MAX(DATEDIFF(millisecond, landed_at, loaded_at))
  FROM (SELECT landed_at, loaded_at FROM raw_customers UNION ALL SELECT landed_at, loaded_at FROM raw_orders)
  UNION ALL
  SELECT 'failed task runs', COUNT(*) FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY(ERROR_ONLY => TRUE));
