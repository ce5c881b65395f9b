CREATE STAGE data URL = 'file://data/';
COPY INTO @data/flights.csv FROM (SELECT * FROM VALUES ('UA', '2'), ('UA', 'NA') AS v (carrier, dep_delay))
  FILE_FORMAT = (COMPRESSION = NONE) HEADER = TRUE SINGLE = TRUE;
