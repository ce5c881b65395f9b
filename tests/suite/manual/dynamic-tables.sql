CREATE TABLE orders AS SELECT '2026-01-31'::DATE AS day, 20 AS amount;
CREATE TABLE moves AS SELECT 1 AS account, 20 AS amount;
