-- A row is bad if it does not parse, convert, or meet a constraint.
--@ file in/a.csv "1,a\n2,b\n"
--@ file in/b.csv "3,c\nfour,d\n5,\n-6,f\n7,g,h\n8,i\n9,j\n10,k\n"
CREATE STAGE s URL = 'file://$DIR/in/';
CREATE TABLE t (id INT CHECK (id > 0), name VARCHAR NOT NULL);
COPY INTO t FROM @s;
--! b\.csv, line 2, column ID: .*four.*Nothing was loaded
COPY INTO t FROM @s VALIDATION_MODE = RETURN_3_ROWS;
--> 1|a
--> 2|b
--> 3|c
COPY INTO t FROM @s VALIDATION_MODE = RETURN_4_ROWS;
--! line 2
COPY INTO t FROM @s VALIDATION_MODE = RETURN_ERRORS;
SELECT file, line, category, column_name, rejected_record FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) ORDER BY line;
--> b.csv|2|conversion|ID|four,d
--> b.csv|3|check_constraint|NAME|5,
--> b.csv|4|check_constraint|NULL|-6,f
--> b.csv|5|parsing|NULL|7,g,h
SELECT COUNT(*) FROM t;
--> 0
-- A skipped file gives no row, and is tried again.
COPY INTO t FROM @s ON_ERROR = SKIP_FILE;
SELECT "status", "rows_parsed", "rows_loaded", "errors_seen" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> LOADED|2|2|0
--> LOAD_FAILED|8|0|4
COPY INTO t FROM @s ON_ERROR = SKIP_FILE_4;
COPY INTO t FROM @s ON_ERROR = 'SKIP_FILE_49%';
SELECT COUNT(*) FROM t;
--> 2
COPY INTO t FROM @s ON_ERROR = 'SKIP_FILE_50%' PURGE = TRUE;
SELECT COUNT(*) FROM t;
--> 6
-- Its bad rows can be set aside, and a file that loaded in part is not purged.
CREATE TABLE quarantine AS SELECT * FROM TABLE(VALIDATE(t, JOB_ID => '_last'));
SELECT row_number FROM quarantine;
--> 2
--> 3
--> 4
--> 5
COPY INTO t FROM @s VALIDATION_MODE = RETURN_ERRORS;
--> (no rows)
COPY INTO t FROM @s VALIDATION_MODE = RETURN_ALL_ERRORS;
SELECT COUNT(*) FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> 4
COPY INTO t FROM @s;
SELECT COUNT(*) FROM TABLE(VALIDATE(t, JOB_ID => '_last'));
--> 0
SELECT * FROM TABLE(VALIDATE(t, JOB_ID => 'nonsense'));
--! no load with the id
SELECT status, COUNT(*) FROM INFORMATION_SCHEMA.COPY_HISTORY GROUP BY 1;
--> Loaded|1
--> Load failed|4
--> Partially loaded|1
COPY INTO t FROM @s ON_ERROR = SKIP_FILE_0;
--! ON_ERROR = SKIP_FILE_0 is invalid

--@ fresh
-- So is one whose transformation fails. A file that cannot be read at all fails as a whole.
--@ file in/a.csv "1,2\n1,0\n1.6,1\n4,1\n"
--@ file in/b.parquet "not one"
CREATE STAGE s URL = 'file://$DIR/in/';
CREATE TABLE t (id INT, share FLOAT);
COPY INTO t FROM (SELECT $1, 10 / $2::INT FROM @s/a);
--! line 2, column SHARE: Division by zero
COPY INTO t FROM (SELECT $1, 10 / $2::INT FROM @s/a) ON_ERROR = CONTINUE;
SELECT * FROM t;
--> 1|5
--> 4|10
COPY INTO t FROM @s/b FILE_FORMAT = (TYPE = PARQUET) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE;
--! b\.parquet
COPY INTO t FROM @s/b FILE_FORMAT = (TYPE = PARQUET) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = CONTINUE;
SELECT "status", "errors_seen" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> LOAD_FAILED|1
