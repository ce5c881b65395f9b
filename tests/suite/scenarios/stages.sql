-- Files go in and out of an internal stage, compressed unless that is turned off.
--@ file In/a.csv "1,a\n"
--@ file In/b.csv "2,b\n"
--@ file In/c.txt "3,c\n"
CREATE STAGE s COMMENT = 'inbox';
PUT file://$DIR/In/*.csv @s/Day--1;
SELECT "target", "status" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> a.csv.gz|UPLOADED
--> b.csv.gz|UPLOADED
--@ file In/a.csv "9,z\n"
put 'file://$DIR/In/a.csv' '@s/Day--1/';
SELECT "status" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> SKIPPED
PUT file://$DIR/In/c.txt @main.public.s AUTO_COMPRESS = FALSE PARALLEL = 4 SOURCE_COMPRESSION = AUTO_DETECT;
LS @s;
SELECT "name" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> s/Day--1/a.csv.gz
--> s/Day--1/b.csv.gz
--> s/c.txt
SELECT t.$2, $1, $3, METADATA$FILENAME, METADATA$FILE_ROW_NUMBER FROM @s/Da t WHERE $1 < 2;
--> a|1|NULL|Day--1/a.csv.gz|1
PUT file://$DIR/In/a.csv @s/Day--1 OVERWRITE = TRUE;
SELECT $1 FROM @s (PATTERN => '.*a[.]csv.*');
--> 9
SELECT * FROM (SELECT 1), @s;
--! name the values
GET @s/c file://$DIR/out/;
--> c.txt|4|DOWNLOADED|
CREATE STAGE copies URL = 'file://$DIR/out';
SELECT $2 FROM @copies;
--> c
RM @s PATTERN = '.*gz';
--> s/Day--1/a.csv.gz|removed
--> s/Day--1/b.csv.gz|removed
PUT file://$DIR/In/nothing*.csv @s;
--! no file matches
-- Tables and users have stages of their own.
CREATE TABLE t (id INT, name VARCHAR);
PUT file://$DIR/In/b.csv @%t;
PUT file://$DIR/In/a.csv @~/mine;
COPY INTO t;
COPY INTO t FROM @~/mine/;
SELECT id FROM t;
--> 2
--> 9
CREATE TABLE twin CLONE t;
LIST @public.%twin;
--> (no rows)
-- No path leaves its stage.
LIST @copies/../In;
--! outside its stage
LIST '@copies//etc';
--! outside its stage
COPY INTO t FROM @copies FILES = ('../In/a.csv');
--! outside its stage
COPY INTO t FROM @copies FILES = ('$DIR/In/a.csv');
--! outside its stage
PUT file://$DIR/In/a.csv @s/x/../..;
--! outside its stage
CREATE STAGE far URL = 'ftp://host/x';
--! ftp://.*not supported
COPY INTO t FROM 'file://$DIR/In/';
--! not a stage
LIST @s PATTERN = 'a)(';
--! no regular expression

--@ fresh
-- A stage holds a format and options, which a statement can override.
--@ file in/a.csv "id;name\n1;a\nx;b\n"
CREATE FILE FORMAT f TYPE = CSV FIELD_DELIMITER = ';' COMMENT = 'semicolons';
ALTER FILE FORMAT f SET SKIP_HEADER = 1;
CREATE FILE FORMAT IF NOT EXISTS f TYPE = JSON;
CREATE FILE FORMAT g TYPE = JSON SKIP_HEADER = 1;
--! SKIP_HEADER
CREATE STAGE outer_s URL = 'file://$DIR/in/' FILE_FORMAT = f COPY_OPTIONS = (ON_ERROR = CONTINUE);
CREATE STAGE wrong COPY_OPTIONS = (ON_EROR = CONTINUE);
--! did you mean ON_ERROR
CREATE TABLE t (id INT, name VARCHAR);
COPY INTO t FROM @outer_s ON_ERROR = ABORT_STATEMENT;
--! line 3
COPY INTO t FROM @outer_s;
SELECT * FROM t;
--> 1|a
DESC STAGE outer_s;
SELECT "property_value" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) WHERE "property" IN ('SKIP_HEADER', 'ON_ERROR');
--> 1
--> CONTINUE
SHOW FILE FORMATS;
SELECT "name", "type", "comment" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> F|CSV|semicolons
-- A clone takes external stages and their pipes, and internal stages only when asked.
CREATE STAGE inner_s;
ALTER STAGE inner_s SET URL = 'file://$DIR/in/';
--! internal
PUT file://$DIR/in/a.csv @inner_s;
CREATE PIPE from_outer AUTO_INGEST = TRUE AS COPY INTO t FROM @outer_s;
CREATE PIPE from_inner AS COPY INTO t FROM @inner_s;
CREATE SCHEMA bare CLONE public;
CREATE SCHEMA whole CLONE public INCLUDE INTERNAL STAGES;
SHOW STAGES IN DATABASE;
SELECT "schema_name", "name" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) WHERE "schema_name" <> 'PUBLIC';
--> BARE|OUTER_S
--> WHOLE|INNER_S
--> WHOLE|OUTER_S
SHOW PIPES IN SCHEMA whole;
SELECT "name", PARSE_JSON(SYSTEM$PIPE_STATUS('whole.from_outer')):executionState::STRING FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> FROM_OUTER|STOPPED_CLONED
DROP STAGE inner_s;
DROP FILE FORMAT f;
VACUUM;
SELECT COUNT(*) FROM @whole.inner_s (FILE_FORMAT => whole.f);
--> 2
SELECT MAX($2) FROM @bare.outer_s;
--> b
SELECT $1 FROM @outer_s;
--! file format F does not exist
