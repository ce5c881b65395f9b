-- UNDROP, also of a replaced table.
CREATE TABLE t AS SELECT 1 AS n;
CREATE OR REPLACE TABLE t AS SELECT 2 AS n;
UNDROP TABLE t;
--! already exists
ALTER TABLE t RENAME TO newer;
UNDROP TABLE t;
SELECT t.n, newer.n AS m FROM t, newer;
--> 1|2

--@ fresh
-- Databases, schemas and the names within them.
CREATE DATABASE shop COMMENT = 'retail';
--= status
--> Database SHOP successfully created.
CREATE DATABASE shop;
--! already exists
CREATE DATABASE IF NOT EXISTS shop;
CREATE OR REPLACE DATABASE IF NOT EXISTS shop;
--! incompatible
CREATE TABLE shop..items AS SELECT 1 AS "a b";
CREATE TRANSIENT SCHEMA shop.stage;
USE shop.stage;
SELECT CURRENT_DATABASE(), CURRENT_SCHEMA(), "a b" FROM public.items;
--> SHOP|STAGE|1
SET name = '"odd; name"';
CREATE TABLE IDENTIFIER($name) (n INT);
SELECT table_name, is_transient FROM information_schema.tables;
--> ITEMS|NO
--> odd; name|YES
DROP SCHEMA stage RESTRICT;
--! still holds
ALTER TABLE public.items RENAME TO main.public.moved;
USE DATABASE main;
SELECT * FROM moved;
--> 1
ALTER SCHEMA shop.stage RENAME TO landing;
DROP DATABASE shop;
SELECT * FROM shop.landing."odd; name";
--! database SHOP does not exist
DROP DATABASE IF EXISTS shop;
UNDROP DATABASE shop;
SELECT COUNT(*) FROM shop.landing."odd; name";
--> 0
SELECT database_name, comment FROM information_schema.databases;
--> MAIN|NULL
--> SHOP|retail
USE SCHEMA publik;
--! did you mean PUBLIC
CREATE TABLE t (n INT) COLOUR = 'red';
--! invalid property COLOUR
CRATE TABLE t (n INT);
--! line 1, column 1.*did you mean CREATE

--@ fresh
-- Views, sequences, swaps and temporary tables.
CREATE TABLE t AS SELECT 1 AS n;
CREATE VIEW v (m) COMMENT = 'twice' AS SELECT n * 2 FROM t WHERE 'a\\b' <> ';';
CREATE VIEW broken AS SELECT nothing FROM t;
--! NOTHING
CREATE TABLE v (n INT);
--! view V already exists
DROP TABLE v;
--! is a view
INSERT INTO v VALUES (1);
--! is a view
CREATE TABLE other AS SELECT 5 AS n, 'x' AS s;
ALTER TABLE t SWAP WITH other;
SELECT m, other.n FROM v, other;
--> 10|1
CREATE TEMPORARY TABLE t AS SELECT 100 AS n;
ALTER TABLE t SWAP WITH other;
--! temporary
SELECT n FROM t;
--> 100
--@ session other
SELECT n FROM t;
--> 5
--@ session main
DROP TABLE t;
SELECT n FROM t;
--> 5
CREATE TEMP TABLE gone (n INT);
--@ restart
SELECT * FROM gone;
--! does not exist
CREATE OR REPLACE VIEW v AS SELECT * FROM v;
--! refers to itself
SELECT * FROM v;
--> 10
CREATE SEQUENCE seq START WITH 3 INCREMENT BY 2;
SELECT seq.NEXTVAL FROM TABLE(GENERATOR(ROWCOUNT => 2));
--> 3
--> 5
ALTER SEQUENCE seq SET INCREMENT = 10;
--@ restart
SELECT seq.NEXTVAL, seq.NEXTVAL;
--> 7|17
SELECT sequence_name, next_value FROM information_schema.sequences;
--> SEQ|27
COMMENT ON COLUMN t.s IS 'a note';
SELECT column_name, ordinal_position, data_type, comment FROM information_schema.columns WHERE table_name = 'T';
--> N|1|NUMBER|NULL
--> S|2|TEXT|a note
SHOW TABLES LIKE 'x%';
--= created_on|name|database_name|schema_name|kind|comment|cluster_by|rows|bytes|partitions|automatic_clustering|retention_time|failsafe_days|dropped_on|id|search_optimization
--> (no rows)
SHOW VIEWS IN DATABASE main STARTS WITH 'W';
--> (no rows)
SHOW COLUMNS IN other;
--> OTHER|PUBLIC|N|INT|Y|NULL|NULL|MAIN
SHOW SCHEMAS HISTORY;
SHOW DATABASES LIMIT 1;
SHOW SEQUENCES IN ACCOUNT;
SHOW STREAMS IN SCHEMA;
DESCRIBE SCHEMA public;
DESC SEQUENCE seq;
