CREATE STAGE exports URL = 'file://exports/';
COPY INTO @exports/orders-1.parquet FROM (SELECT 1 AS id) FILE_FORMAT = (TYPE = PARQUET) HEADER = TRUE SINGLE = TRUE;
COPY INTO @exports/prices.csv FROM (SELECT '007' AS sku, '01/02/2026' AS day)
  FILE_FORMAT = (COMPRESSION = NONE) HEADER = TRUE SINGLE = TRUE;
COPY INTO @exports/events/ FROM (SELECT {'id': 1, 'payload': {'user': {'name': 'Ann'}}}) FILE_FORMAT = (TYPE = JSON);
