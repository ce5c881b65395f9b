-- Wrote the folder `database`. Exports are left out, since they record an absolute path.
--@ at 2025-01-01T00:00:00Z
ALTER SESSION SET USE_CACHED_RESULT = FALSE;
ALTER DATABASE main SET DATA_RETENTION_TIME_IN_DAYS = 30;

-- A history that a vacuum has cut under a clone, and a table that only fail-safe has.
CREATE TABLE aged (id INT) DATA_RETENTION_TIME_IN_DAYS = 1 FAILSAFE_DAYS = 0;
INSERT INTO aged VALUES (1), (2), (3);
CREATE TABLE aged_clone CLONE aged;
DELETE FROM aged WHERE id = 2;
CREATE TABLE in_failsafe DATA_RETENTION_TIME_IN_DAYS = 1 AS SELECT 7 AS id;
DROP TABLE in_failsafe;
--@ at 2025-01-04T00:00:00Z
VACUUM;

-- Every type, inline.
CREATE TABLE kinds (
  id INT, b BOOLEAN, small NUMBER(5, 2), medium NUMBER(15, 3), large NUMBER(38, 10), f FLOAT, s VARCHAR(200), bin BINARY(8),
  d DATE, t TIME(9), ntz TIMESTAMP_NTZ, nanos TIMESTAMP_NTZ(9), ltz TIMESTAMP_LTZ, tz TIMESTAMP_TZ, v VARIANT, o OBJECT, a ARRAY
) COMMENT = 'one of each';
INSERT INTO kinds SELECT 1, TRUE, -123.45, 123456789012.345, 1234567890123456789012345678.0123456789, 1.5e300, 'Grüße 🏔',
  TO_BINARY('00ff'), '9999-12-31', '23:59:59.123456789', '0001-01-01 00:00:00.000001', '2261-01-01 00:00:00.000000001',
  '2025-06-01 12:00:00 +02:00', '2025-06-01 12:00:00 -07:30', PARSE_JSON('{"z": [1, 2.5, 1e100, null], "a": {"b": "c"}}'),
  OBJECT_CONSTRUCT('day', '2025-01-02'::DATE, 'at', '2025-01-02 03:04:05'::TIMESTAMP_LTZ, 'bytes', TO_BINARY('01')),
  ARRAY_CONSTRUCT(1, NULL, 'x', TRUE);
INSERT INTO kinds (id, b, f, s, v) SELECT 2, FALSE, 'NaN'::FLOAT, REPEAT('long ', 20), PARSE_JSON('null');
INSERT INTO kinds (id, f, s) VALUES (-9223372036854775807, '-inf'::FLOAT, ''), (NULL, NULL, NULL);

-- Defaults, constraints, and columns that have changed since their rows were written.
CREATE SEQUENCE tickets START 100 INCREMENT 10;
CREATE TABLE customers (
  id INT IDENTITY(1, 1) PRIMARY KEY, name VARCHAR(10) NOT NULL COMMENT 'as signed', ticket INT DEFAULT tickets.NEXTVAL,
  city VARCHAR DEFAULT 'Bern', code VARCHAR DEFAULT UPPER('ch'), credit NUMBER(5, 0), spare INT,
  CONSTRAINT solvent CHECK (credit >= 0), CONSTRAINT one_name UNIQUE (name)
);
INSERT INTO customers (name, credit, spare) VALUES ('Ann', 10, 1), ('Bo', 20, 2), ('Cy', 30, 3);
ALTER TABLE customers DROP COLUMN spare;
ALTER TABLE customers ADD COLUMN spare INT;
ALTER TABLE customers ADD COLUMN tier VARCHAR DEFAULT 'basic';
ALTER TABLE customers ADD COLUMN share FLOAT DEFAULT -0.25;
ALTER TABLE customers RENAME COLUMN credit TO allowance;
ALTER TABLE customers ALTER COLUMN allowance SET DATA TYPE NUMBER(30, 0);

-- Deletion vectors, clones, branches, tags, offsets and streams.
CREATE TABLE orders (id INT, customer INT REFERENCES customers (id), amount NUMBER(10, 2));
INSERT INTO orders VALUES (1, 1, 10), (2, 1, 20), (3, 2, 30), (4, 2, 40), (5, 3, 50), (6, 3, 60);
CREATE VIEW named_orders (id, who, amount) AS SELECT o.id, c.name, o.amount FROM orders o JOIN customers c ON o.customer = c.id;
CREATE STREAM order_changes ON TABLE orders;
CREATE STREAM new_orders ON TABLE orders APPEND_ONLY = TRUE;
CREATE STREAM all_orders ON TABLE orders SHOW_INITIAL_ROWS = TRUE;
CREATE STREAM named_changes ON VIEW named_orders;
ALTER TABLE orders CREATE TAG opening RETAIN 20 DAYS;
CREATE TABLE orders_clone CLONE orders;
DELETE FROM orders_clone WHERE id < 3;
--@ at 2025-01-04T01:00:00Z
DELETE FROM orders WHERE id = 2;
UPDATE orders SET amount = 33 WHERE id = 3;
ALTER TABLE orders CREATE BRANCH published;
USE BRANCH published;
INSERT INTO orders VALUES (7, 1, 70);
USE BRANCH main;
ALTER TABLE orders PUBLISH BRANCH published;
BEGIN;
INSERT INTO orders VALUES (8, 2, 80);
ALTER TABLE orders SET OFFSET 'feed' = 'page 8';
COMMIT;
ALTER TABLE orders CREATE BRANCH pending;
USE BRANCH pending;
UPDATE orders SET amount = 55 WHERE id = 5;
USE BRANCH main;

-- Files of their own, several pages and row groups, search indexes and shredded paths.
CREATE TABLE hashes AS SELECT SEQ4() AS id, MD5(SEQ4()::VARCHAR) AS hash FROM TABLE(GENERATOR(ROWCOUNT => 2200));
ALTER TABLE hashes ADD SEARCH OPTIMIZATION ON EQUALITY(id, hash), SUBSTRING(hash);
INSERT INTO hashes VALUES (-1, '0 Needle in a Haystack'), (9999, 'z');
DELETE FROM hashes WHERE id % 7 = 3 OR id BETWEEN 1000 AND 1200;
CREATE TABLE long AS SELECT SEQ4() AS id, 'kind ' || (SEQ4() % 3) AS kind FROM TABLE(GENERATOR(ROWCOUNT => 70000));
DELETE FROM long WHERE id < 9000 AND id % 2 = 0 OR id > 69000;
CREATE TABLE events (doc VARIANT) MAX_PARTITION_ROWS = 9000;
INSERT INTO events SELECT OBJECT_CONSTRUCT('n', FLOOR(n / 3000), 'ok', n < 9000, 'who', OBJECT_CONSTRUCT('name', 'user ' || FLOOR(n / 3000)),
  'at', IFF(n < 9000, '2025-01-01 10:00:00', '2025-02-01 10:00:00'), 'zoned', IFF(n < 9000, '2025-01-01T10:00:00+01:00', '2025-02-01T10:00:00+01:00'))
FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 9100))) ORDER BY n;

-- A manifest, with deletions before it, before a later checkpoint, and after that.
CREATE TABLE listed (id INT, name VARCHAR) MAX_PARTITION_ROWS = 3;
INSERT INTO listed SELECT SEQ4(), 'n' || SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => 198));
DELETE FROM listed WHERE id = 1;
EXECUTE IMMEDIATE $$ BEGIN FOR i IN 1 TO 64 DO ALTER TABLE listed SET OFFSET 'step' = :i::VARCHAR; END FOR; END; $$;
DELETE FROM listed WHERE id IN (4, 6, 7, 8);
EXECUTE IMMEDIATE $$ BEGIN FOR i IN 65 TO 128 DO ALTER TABLE listed SET OFFSET 'step' = :i::VARCHAR; END FOR; END; $$;
DELETE FROM listed WHERE id IN (2, 10, 12, 13, 14);
INSERT INTO listed VALUES (200, 'late');

-- Reclustering, which moves the partitions that it replaces to a pack.
CREATE TABLE by_day (id INT, placed TIMESTAMP) CLUSTER BY (TO_DATE(placed), id) MAX_PARTITION_ROWS = 10;
INSERT INTO by_day SELECT SEQ4(), DATEADD(DAY, SEQ4() % 4, '2025-01-01'::TIMESTAMP) FROM TABLE(GENERATOR(ROWCOUNT => 40));
CREATE TABLE grid (x INT, y VARCHAR) CLUSTER BY HILBERT(x, y) MAX_PARTITION_ROWS = 16;
INSERT INTO grid SELECT SEQ4() * 5 % 8, 'y' || (FLOOR(SEQ4() / 8) + SEQ4()) % 8 FROM TABLE(GENERATOR(ROWCOUNT => 64));
--@ at 2025-01-04T02:00:00Z
ALTER TABLE by_day RECLUSTER;
ALTER TABLE grid RECLUSTER;

-- Containers, and dropped objects.
CREATE TRANSIENT DATABASE lab COMMENT = 'scratch';
CREATE SCHEMA lab."Odd Name";
CREATE TABLE lab."Odd Name"."t""1" AS SELECT 1 AS "lower case";
USE SCHEMA main.public;
CREATE SCHEMA gone;
CREATE TABLE gone.inside AS SELECT 'kept' AS word;
USE SCHEMA main.public;
DROP SCHEMA gone;
CREATE TABLE dropped AS SELECT 'back' AS word;
DROP TABLE dropped;

CREATE FUNCTION with_tax(amount NUMBER(10, 2), rate NUMBER(3, 2) DEFAULT 0.1) RETURNS NUMBER(10, 2) AS $$ amount * (1 + rate) $$;
CREATE FUNCTION orders_of(who INT) RETURNS TABLE (id INT) AS $$ SELECT id FROM orders WHERE customer = who $$;
CREATE PROCEDURE count_above(least INT) RETURNS INT NOT NULL STRICT EXECUTE AS CALLER AS $$
BEGIN
  RETURN (SELECT COUNT(*) FROM orders WHERE amount > :least);
END;
$$;

-- Stages, loads and pipes.
CREATE FILE FORMAT bars TYPE = CSV FIELD_DELIMITER = '|' NULL_IF = ('none', '') COMPRESSION = NONE;
CREATE STAGE inbox FILE_FORMAT = (FORMAT_NAME = 'bars') COPY_OPTIONS = (ON_ERROR = CONTINUE);
CREATE STAGE outside URL = 'file:///data/landing/';
CREATE TABLE loaded (id INT, word VARCHAR);
COPY INTO @inbox/loads/first.csv FROM (SELECT * FROM VALUES ('1', 'one'), ('two', 'bad'), ('3', NULL)) SINGLE = TRUE;
COPY INTO loaded FROM @inbox/loads/;
COPY INTO @inbox/loads/second.csv FROM (SELECT 4, 'four') SINGLE = TRUE;
CREATE TABLE piped (id INT, word VARCHAR);
COPY INTO @inbox/pipe/before.csv FROM (SELECT 0, 'passed over') SINGLE = TRUE;
CREATE PIPE feed AUTO_INGEST = TRUE AS COPY INTO piped FROM @inbox/pipe/;
COPY INTO @inbox/pipe/first.csv FROM (SELECT 1, 'piped') SINGLE = TRUE;

CREATE TABLE notes (what VARCHAR);
CREATE TASK hourly SCHEDULE = '60 MINUTE' CONFIG = '{"word": "tick"}' TIMEZONE = 'Europe/Zurich' OVERLAP_POLICY = ALLOW_CHILD_OVERLAP
  AS CALL SYSTEM$SET_RETURN_VALUE(SYSTEM$GET_TASK_GRAPH_CONFIG('word'));
CREATE TASK noting AFTER hourly AS INSERT INTO notes VALUES (SYSTEM$GET_PREDECESSOR_RETURN_VALUE());
CREATE TASK skipping AFTER hourly WHEN 1 = 2 AS SELECT 1;
CREATE TASK closing FINALIZE = hourly AS INSERT INTO notes VALUES ('closed');
SELECT SYSTEM$TASK_DEPENDENTS_ENABLE('hourly');
--> Statement executed successfully.
CREATE TASK failing AS SELECT 1 / 0;
EXECUTE TASK failing;
CREATE STREAM loaded_news ON TABLE loaded;
CREATE TASK triggered WHEN SYSTEM$STREAM_HAS_DATA('loaded_news') AS INSERT INTO notes SELECT word FROM loaded_news;
ALTER TASK triggered RESUME;

-- Dynamic tables of each kind, with each kind of hidden table.
CREATE DYNAMIC TABLE totals TARGET_LAG = DOWNSTREAM AS
  SELECT c.name, COUNT(*) AS n, SUM(o.amount) AS total, AVG(o.amount) AS mean FROM orders o JOIN customers c ON o.customer = c.id GROUP BY c.name;
CREATE DYNAMIC TABLE top_total TARGET_LAG = '1 hour' AS SELECT name, total FROM totals QUALIFY RANK() OVER (ORDER BY total DESC) = 1;
CREATE DYNAMIC TABLE extremes TARGET_LAG = '1 hour' AS
  SELECT MAX(amount) AS most, COUNT(DISTINCT o.id, amount) AS pairs FROM customers c LEFT JOIN orders o ON o.customer = c.id GROUP BY c.id;
CREATE DYNAMIC TABLE rebuilt TARGET_LAG = '1 hour' REFRESH_MODE = FULL AS SELECT COUNT(*) AS n FROM orders;
CREATE DYNAMIC TABLE ledger (id INT) TARGET_LAG = '1 hour' REFRESH USING (
  INSERT INTO SELF SELECT id FROM orders CHANGES(INFORMATION => APPEND_ONLY));
CREATE MATERIALIZED VIEW buyers AS SELECT DISTINCT customer FROM orders;
CREATE DYNAMIC TABLE broken TARGET_LAG = '1 hour' AS SELECT id, 1 / (id - 9) AS inverse FROM orders WHERE id > 7;
INSERT INTO orders VALUES (9, 3, 90);
ALTER DYNAMIC TABLE broken REFRESH;
--! Invalid
ALTER DYNAMIC TABLE broken SUSPEND;
--@ at 2025-01-04T03:00:01Z
--@ serve
CREATE DYNAMIC TABLE totals_clone CLONE totals;

-- Work that is left to do.
--@ at 2025-01-04T03:10:00Z
UPDATE orders SET amount = 11 WHERE id = 1;
DELETE FROM orders WHERE id = 6;
INSERT INTO orders VALUES (10, 1, 200);
COPY INTO @inbox/pipe/second.csv FROM (SELECT 2, 'waiting') SINGLE = TRUE;

CREATE WAREHOUSE etl WAREHOUSE_SIZE = MEDIUM MAX_CLUSTER_COUNT = 3 SCALING_POLICY = ECONOMY AUTO_SUSPEND = 60 AUTO_RESUME = FALSE
  MAX_CONCURRENCY_LEVEL = 4 INITIALLY_SUSPENDED = TRUE COMMENT = 'nightly';
--@ check
