-- Columns that are not listed take their defaults, and many small files make one partition.
--@ file in/a.csv "a\nb\n"
--@ file in/b.csv "c\n"
--@ file in/c.txt "a long one\n"
--@ file in/.hidden "x\n"
CREATE STAGE s URL = 'file://$DIR/in/';
CREATE TABLE t (id INT IDENTITY, name VARCHAR(6), source VARCHAR DEFAULT 'file');
COPY INTO t (name) FROM @s PATTERN = '.*[.]csv';
--? partitions_written == 1
--= file|status|rows_parsed|rows_loaded|error_limit|errors_seen|first_error|first_error_line|first_error_character|first_error_column_name
COPY INTO t (name) FROM @s;
--! c\.txt, line 1, column NAME.*a long one
COPY INTO t (name) FROM @s TRUNCATECOLUMNS = TRUE;
SELECT name, source FROM t ORDER BY id;
--> a|file
--> b|file
--> c|file
--> a long|file
COPY INTO t (name) FROM @s;
--> Copy executed with 0 files processed.
COPY INTO t (name) FROM @s FORCE = TRUE SIZE_LIMIT = 1;
SELECT COUNT(*) FROM t;
--> 6
COPY INTO t (name) FROM @s FILES = ('.hidden', 'missing.csv');
--! missing\.csv was not found
COPY INTO t (name) FROM @s FILES = ('.hidden', './.hidden', 'missing.csv') ON_ERROR = CONTINUE;
SELECT "status" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> LOADED
--> LOAD_FAILED
EXECUTE IMMEDIATE $$ BEGIN COPY INTO t (name) FROM @s PATTERN = '.*csv' FORCE = TRUE; RETURN SQLROWCOUNT; END $$;
--> 3
COPY INTO t FROM @s PURGED = TRUE;
--! did you mean PURGE

--@ fresh
-- A transformation computes each column from the fields and the file.
--@ file in/a.csv "1,ann,x\n2,bo\n"
CREATE STAGE s URL = 'file://$DIR/in/';
CREATE TABLE t (id INT, name VARCHAR, extra VARCHAR, place VARCHAR);
COPY INTO t FROM (SELECT f.$1, UPPER($2) AS name, $3, METADATA$FILENAME || ':' || METADATA$FILE_ROW_NUMBER FROM @s f);
SELECT * FROM t;
--> 1|ANN|x|a.csv:1
--> 2|BO|NULL|a.csv:2
COPY INTO t (id) FROM (SELECT $1 FROM @s WHERE $1 > 1);
--! cannot have WHERE
COPY INTO t FROM (SELECT $1 FROM @s);
--! 1 value.* for 4 column
COPY INTO t (id) FROM (SELECT $1 FROM @s) VALIDATION_MODE = RETURN_ERRORS;
--! cannot go together

--@ fresh
-- Records with names fill columns by name or by path.
--@ file in/a.json "{\"id\": 1, \"Name\": \"ann\", \"more\": true}\n{\"id\": 2}\n"
--@ file in/b.json "{\"id\": 2.5, \"day\": [1]}\n"
CREATE FILE FORMAT j TYPE = JSON;
CREATE STAGE s URL = 'file://$DIR/in/';
CREATE TABLE t (id INT, name VARCHAR, file VARCHAR);
COPY INTO t FROM @s/a FILE_FORMAT = j;
--! MATCH_BY_COLUMN_NAME
COPY INTO t FROM @s/a FILE_FORMAT = 'j' MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE INCLUDE_METADATA = (file = METADATA$FILENAME);
COPY INTO t (id, name) FROM (SELECT r.$1:id::INT + 10, $1:Name FROM @s/a (FILE_FORMAT => 'j') r) FORCE = TRUE;
SELECT * FROM t;
--> 1|ann|a.json
--> 2|NULL|a.json
--> 11|ann|NULL
--> 12|NULL|NULL
SELECT $1:id::FLOAT FROM @s (FILE_FORMAT => j) WHERE METADATA$FILE_CONTENT_KEY IS NOT NULL AND $1:day IS NOT NULL;
--> 2.5
SELECT $2 FROM @s (FILE_FORMAT => j);
--! one value \$1
SELECT column_name, filenames FROM TABLE(INFER_SCHEMA(LOCATION => '@s', FILE_FORMAT => 'j', IGNORE_CASE => TRUE));
--> ID|a.json, b.json
--> NAME|a.json
--> MORE|a.json
--> DAY|b.json
CREATE TABLE made USING TEMPLATE (
    SELECT ARRAY_AGG(OBJECT_CONSTRUCT(*)) FROM TABLE(INFER_SCHEMA(LOCATION => '@s', FILE_FORMAT => 'j')));
COPY INTO made FROM @s FILE_FORMAT = j MATCH_BY_COLUMN_NAME = CASE_SENSITIVE;
SELECT SUM("id"), MAX("Name") FROM made;
--> 5.5|ann
