-- A newcomer's mistakes, and the habits of other databases, are answered with what to write.
CREATE TABLE t (name VARCHAR, speed VARCHAR);
INSERT INTO t VALUES ('a', 'NA');

SELECT * FORM t;
--! did you mean FROM\?
SELECT * FROM t LIMIT 1 WHERE TRUE;
--! found WHERE$
SELECT CUONT(*) FROM t;
--! did you mean COUNT\?
SELECT SUM(*) FROM t;
--! name a column
SELECT * FROM t WHERE name = "Endeavor";
--! put it in single quotes
SELECT "nme" FROM t;
--! did you mean NAME\?$
SELECT AVG(speed) FROM t;
--! 'NA' is not recognized.*NULL_IF

-- Files
SELECT * FROM 'flights.csv';
--! write read_csv\('path'\)
SELECT * FROM flights.parquet;
--! write read_parquet\('path'\)
SELECT * FROM read_csv('flights.csv', header = TRUE);
--! write HEADER =>
SELECT * FROM read_csv('$DIR/absent.csv');
--! absent.csv.*check the path
SELECT * FROM read_csv('~/absent.csv');
--! write the home directory out
COPY INTO t FROM 'flights.csv';
--! CREATE STAGE.*read_csv

-- Other dialects
SELECT NOW();
--! unknown function NOW; use CURRENT_TIMESTAMP
SELECT STRING_AGG(name, ',') FROM t;
--! use LISTAGG
CREATE TABLE u (id SERIAL);
--! use INT IDENTITY
CREATE TABLE u (document JSON);
--! use VARIANT
CREATE INDEX i ON t (name);
--! ADD SEARCH OPTIMIZATION
INSERT INTO t VALUES ('a', 'b') ON CONFLICT DO NOTHING;
--! use MERGE
GRANT SELECT ON t TO somebody;
--! no roles or grants
