-- Restartable ingestion by watermark. docs/pipelines.md explains it.
--
--   firndb demo -f examples/watermark.sql
--   firndb demo -c "CALL make_source(1000000); CALL ingest(50000); CALL reconcile(10000); SELECT * FROM batches"

-- Stands for a table in another system.
CREATE TABLE source (id INT NOT NULL, modified_at TIMESTAMP, amount NUMBER(12,2));
CREATE TABLE orders LIKE source;
CREATE TABLE batches (kind VARCHAR, changed_rows INT, started_at TIMESTAMP_LTZ, ended_at TIMESTAMP_LTZ, reached VARCHAR);

-- About seven rows share each timestamp, and one row in fifty has none.
CREATE PROCEDURE make_source(size INT) RETURNS INT AS $$
BEGIN
  INSERT INTO source
    SELECT n, IFF(n % 50 = 0, NULL, DATEADD(second, FLOOR(n / 7), '2026-01-01'::TIMESTAMP)), n % 1000
    FROM (SELECT SEQ8() AS n FROM TABLE(GENERATOR(ROWCOUNT => :size)));
  RETURN SQLROWCOUNT;
END;
$$;

-- The watermark is a time and an id, so a batch can end among rows that share a time.
CREATE FUNCTION modified_after(since TIMESTAMP, since_id INT)
  RETURNS TABLE (id INT, modified_at TIMESTAMP, amount NUMBER(12,2)) AS $$
  SELECT * FROM source WHERE modified_at >= since AND (modified_at > since OR id > since_id)
$$;

-- Merges the next rows that have a time. Returns whether there were any.
CREATE PROCEDURE ingest_dated(size INT) RETURNS BOOLEAN AS $$
DECLARE
  started_at TIMESTAMP_LTZ DEFAULT CURRENT_TIMESTAMP();
  watermark VARCHAR DEFAULT SYSTEM$OFFSET('orders', 'dated');
  since TIMESTAMP DEFAULT NVL2(watermark, SPLIT_PART(watermark, '|', 1), '0001-01-01');
  since_id INT DEFAULT NVL2(watermark, SPLIT_PART(watermark, '|', 2), '-1');
  last_time TIMESTAMP;
  last_id INT;
BEGIN
  SELECT modified_at, id INTO :last_time, :last_id
    FROM (SELECT modified_at, id FROM TABLE(modified_after(:since, :since_id)) ORDER BY modified_at, id LIMIT :size)
    ORDER BY modified_at DESC, id DESC LIMIT 1;
  IF (last_id IS NULL) THEN RETURN FALSE; END IF;
  LET reached := last_time || '|' || last_id;
  BEGIN TRANSACTION;
  -- First, so that a second ingester is refused before it does any work.
  ALTER TABLE orders SET OFFSET 'dated' = :reached IF :watermark;
  MERGE INTO orders USING (
      SELECT * FROM TABLE(modified_after(:since, :since_id))
      WHERE modified_at <= :last_time AND (modified_at < :last_time OR id <= :last_id)) batch
    ON orders.id = batch.id
    WHEN MATCHED THEN UPDATE ALL BY NAME
    WHEN NOT MATCHED THEN INSERT ALL BY NAME;
  LET changed := SQLROWCOUNT;
  INSERT INTO batches VALUES ('dated', :changed, :started_at, CURRENT_TIMESTAMP(), :reached);
  COMMIT;
  RETURN TRUE;
END;
$$;

-- No comparison finds a NULL time, so those rows have a watermark of their own, on the id.
CREATE PROCEDURE ingest_undated(size INT) RETURNS BOOLEAN AS $$
DECLARE
  started_at TIMESTAMP_LTZ DEFAULT CURRENT_TIMESTAMP();
  watermark VARCHAR DEFAULT SYSTEM$OFFSET('orders', 'undated');
  since_id INT DEFAULT COALESCE(watermark, '-1');
  last_id INT;
BEGIN
  SELECT MAX(id) INTO :last_id
    FROM (SELECT id FROM source WHERE modified_at IS NULL AND id > :since_id ORDER BY id LIMIT :size);
  IF (last_id IS NULL) THEN RETURN FALSE; END IF;
  BEGIN TRANSACTION;
  ALTER TABLE orders SET OFFSET 'undated' = :last_id IF :watermark;
  MERGE INTO orders USING (SELECT * FROM source WHERE modified_at IS NULL AND id > :since_id AND id <= :last_id) batch
    ON orders.id = batch.id
    WHEN MATCHED THEN UPDATE ALL BY NAME
    WHEN NOT MATCHED THEN INSERT ALL BY NAME;
  LET changed := SQLROWCOUNT;
  INSERT INTO batches VALUES ('undated', :changed, :started_at, CURRENT_TIMESTAMP(), :last_id);
  COMMIT;
  RETURN TRUE;
END;
$$;

CREATE PROCEDURE ingest(size INT) RETURNS VARCHAR AS $$
DECLARE
  has_more BOOLEAN;
BEGIN
  REPEAT CALL ingest_dated(:size) INTO :has_more; UNTIL (NOT has_more) END REPEAT;
  REPEAT CALL ingest_undated(:size) INTO :has_more; UNTIL (NOT has_more) END REPEAT;
  RETURN 'caught up';
END;
$$;

-- A watermark misses deletions, and changes that leave the time old or NULL. This compares each range of ids by its
-- count and hash, and mends the ranges that differ. Returns how many did.
CREATE PROCEDURE reconcile(width INT) RETURNS INT AS $$
DECLARE
  mended INT DEFAULT 0;
  differing RESULTSET DEFAULT (
    SELECT COALESCE(theirs.bucket, ours.bucket) * :width AS low
    FROM (SELECT FLOOR(id / :width) AS bucket, COUNT(*) AS n, HASH_AGG(id, modified_at, amount) AS digest
          FROM source GROUP BY 1) theirs
    FULL JOIN (SELECT FLOOR(id / :width) AS bucket, COUNT(*) AS n, HASH_AGG(id, modified_at, amount) AS digest
               FROM orders GROUP BY 1) ours ON theirs.bucket = ours.bucket
    WHERE theirs.n IS DISTINCT FROM ours.n OR theirs.digest IS DISTINCT FROM ours.digest);
BEGIN
  FOR found IN differing DO
    LET started_at TIMESTAMP_LTZ := CURRENT_TIMESTAMP();
    LET low INT := found.low;
    LET high INT := low + width - 1;
    BEGIN TRANSACTION;
    MERGE INTO orders o USING (SELECT * FROM source WHERE id BETWEEN :low AND :high) s ON o.id = s.id
      WHEN MATCHED AND (o.modified_at IS DISTINCT FROM s.modified_at OR o.amount IS DISTINCT FROM s.amount)
        THEN UPDATE ALL BY NAME
      WHEN NOT MATCHED THEN INSERT ALL BY NAME;
    LET changed := SQLROWCOUNT;
    DELETE FROM orders WHERE id BETWEEN :low AND :high
      AND id NOT IN (SELECT id FROM source WHERE id BETWEEN :low AND :high);
    changed := changed + SQLROWCOUNT;
    INSERT INTO batches VALUES ('reconciled', :changed, :started_at, CURRENT_TIMESTAMP(), :low || '..' || :high);
    COMMIT;
    mended := mended + 1;
  END FOR;
  RETURN mended;
END;
$$;

-- ALTER TASK … RESUME starts these under `firndb demo serve`.
CREATE TASK keep_up SCHEDULE = '1 MINUTE' AS CALL ingest(50000);
CREATE TASK reconcile_nightly SCHEDULE = 'USING CRON 0 3 * * * UTC' AS CALL reconcile(10000);
