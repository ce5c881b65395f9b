-- What is unloaded loads back unchanged.
CREATE TABLE t (id INT, price NUMBER(10,2), seen TIMESTAMP, note VARCHAR);
INSERT INTO t VALUES (1, -0.01, '9999-12-31 23:59:59.123456', 'x,"y"\nz'), (2, NULL, NULL, ''), (3, 7, '1969-12-31', NULL);
CREATE STAGE s;
CREATE TABLE back LIKE t;
COPY INTO @s/c/ FROM t;
--= rows_unloaded|input_bytes|output_bytes
COPY INTO @s/p/part FROM t FILE_FORMAT = (TYPE = PARQUET) HEADER = TRUE;
COPY INTO @s/j/all.json FROM (SELECT OBJECT_CONSTRUCT(*) FROM t) FILE_FORMAT = (TYPE = JSON COMPRESSION = NONE) SINGLE = TRUE;
COPY INTO back FROM @s/c/;
COPY INTO back FROM @s/p/ FILE_FORMAT = (TYPE = PARQUET) MATCH_BY_COLUMN_NAME = CASE_SENSITIVE;
COPY INTO back FROM @s/j/ FILE_FORMAT = (TYPE = JSON) MATCH_BY_COLUMN_NAME = CASE_SENSITIVE;
SELECT COUNT(*), (SELECT COUNT(*) FROM (SELECT * FROM back EXCEPT SELECT * FROM t)) FROM back;
--> 9|0
SELECT file_name FROM INFORMATION_SCHEMA.COPY_HISTORY WHERE file_name NOT LIKE 'p/part_0_0_0%.parquet';
--> c/data_0_0_0.csv.gz
--> j/all.json
-- Files are cut by size, and replaced only when that is asked for: all of them.
CREATE TABLE many AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 5000));
COPY INTO @s/m/ FROM many FILE_FORMAT = (COMPRESSION = NONE) MAX_FILE_SIZE = 5000;
LIST @s/m/;
SELECT COUNT(*) > 4, MAX("size") <= 5000 FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> true|true
COPY INTO @s/m/ FROM many FILE_FORMAT = (COMPRESSION = NONE);
--! already exists
COPY INTO @s/m/ FROM (SELECT n FROM many ORDER BY n DESC LIMIT 2) FILE_FORMAT = (COMPRESSION = NONE) OVERWRITE = TRUE HEADER;
SELECT $1 FROM @s/m/ ORDER BY METADATA$FILE_ROW_NUMBER;
--> N
--> 4999
--> 4998
-- PARTITION BY names directories, within the stage.
COPY INTO @s/by FROM t PARTITION BY ('year=' || YEAR(seen));
SELECT SPLIT_PART(METADATA$FILENAME, '/', 2), $1 FROM @s/by/;
--> year=9999|1
--> __NULL__|2
--> year=1969|3
-- An unload that fails, or has no rows, leaves no file.
CREATE STAGE outside URL = 'file://$DIR/out/';
COPY INTO @outside FROM t PARTITION BY IFF(id = 3, 'z/../..', 'a');
--! outside its stage
COPY INTO @outside FROM (SELECT 1 / (n - 4999) FROM many) MAX_FILE_SIZE = 1000;
--! division by zero
COPY INTO @outside FROM many SINGLE = TRUE MAX_FILE_SIZE = 100;
--! MAX_FILE_SIZE
COPY INTO @outside FROM (SELECT * FROM t WHERE id > 9);
--> 0|0|0
LIST @outside;
--> (no rows)
-- It consumes the streams that it reads.
CREATE STREAM news ON TABLE many;
INSERT INTO many VALUES (-1);
COPY INTO @outside FROM (SELECT n FROM news);
SELECT $1, (SELECT COUNT(*) FROM news) FROM @outside;
--> -1|0
