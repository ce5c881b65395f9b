-- A needle is found in few partitions, and adding the index changes no row.
ALTER SESSION SET USE_CACHED_RESULT = FALSE;
CREATE TABLE e (id INT, ref VARCHAR(40), n NUMBER(9, 0), zoned TIMESTAMP_TZ) MAX_PARTITION_ROWS = 50;
INSERT INTO e (id, ref, n) SELECT i, MD5(i::VARCHAR), MOD(i * 7919, 5003)
FROM (SELECT SEQ4() AS i FROM TABLE(GENERATOR(ROWCOUNT => 5000))) ORDER BY i;
CREATE STREAM s ON TABLE e;
ALTER TABLE e ADD SEARCH OPTIMIZATION ON EQUALITY(ref, n), SUBSTRING(ref);
--? partitions_written == 0
ALTER TABLE e ADD SEARCH OPTIMIZATION ON EQUALITY(ref);
DESCRIBE SEARCH OPTIMIZATION ON e;
--= expression_id|method|target|target_data_type|active
--> 1|EQUALITY|REF|VARCHAR(40)|true
--> 2|EQUALITY|N|NUMBER(9,0)|true
--> 3|SUBSTRING|REF|VARCHAR(40)|true
SELECT COUNT(*) FROM s;
--> 0
SELECT id FROM e WHERE ref = MD5('4242');
--> 4242
--? partitions_scanned == 1
SELECT id FROM e WHERE ref LIKE '%' || SUBSTR(MD5('4242'), 9, 8) || '%';
--> 4242
--? partitions_scanned == 1
SELECT id FROM e WHERE ref ILIKE '%' || UPPER(SUBSTR(MD5('4242'), 9, 8)) || '_%' OR CONTAINS(ref, SUBSTR(MD5('7'), 3, 9));
--> 7
--> 4242
--? partitions_scanned == 2
SELECT COUNT(*) FROM e WHERE ref NOT LIKE '%' || SUBSTR(MD5('4242'), 9, 8) || '%';
--> 4999
SELECT COUNT(*) FROM e WHERE NOT CONTAINS(ref, SUBSTR(MD5('4242'), 9, 8));
--> 4999

-- A join's keys use it.
CREATE TABLE wanted AS SELECT MD5(column1::VARCHAR) AS ref FROM VALUES (11), (3000);
SELECT id FROM wanted JOIN e USING (ref);
--> 11
--> 3000
--? partitions_scanned <= 3

-- It follows writes, renaming, widening and cloning.
UPDATE e SET ref = 'Große Straße 100%_KELVIN' WHERE id = 77;
-- The first has a Kelvin sign and a long s, which ILIKE takes for K and S.
INSERT INTO e (id, ref) VALUES (-1, 'abKelvinſ'), (-2, 'ПРИВЕТ, мир');
ALTER TABLE e RENAME COLUMN ref TO reference;
ALTER TABLE e ALTER COLUMN n SET DATA TYPE NUMBER(30, 0);
CREATE TABLE c CLONE e;
SELECT id FROM c WHERE n = 2916;
--> 1
--? partitions_scanned == 1
SELECT id FROM c WHERE reference ILIKE '%kelvin%';
--> -1
--> 77
--? partitions_scanned <= 3
SELECT id FROM c WHERE reference ILIKE '%lvinS';
--> -1
SELECT id FROM c WHERE reference ILIKE '%привет%';
--> -2
SELECT id FROM c WHERE reference LIKE '%Straße 100!%!_K%' ESCAPE '!';
--> 77
--? partitions_scanned == 1

-- Dropping, by method, column or id.
ALTER TABLE c DROP SEARCH OPTIMIZATION ON SUBSTRING(reference), 2;
DESC SEARCH OPTIMIZATION ON c;
--> 1|EQUALITY|REFERENCE|VARCHAR(40)|true
ALTER TABLE c DROP SEARCH OPTIMIZATION ON n;
--! table C.*no search optimization on N
ALTER TABLE c DROP SEARCH OPTIMIZATION ON reference;
DESC SEARCH OPTIMIZATION ON c;
--> (no rows)

-- Without ON, it covers each suitable column, later ones too.
ALTER TABLE c ADD SEARCH OPTIMIZATION;
ALTER TABLE c DROP COLUMN n;
ALTER TABLE c ADD COLUMN later DATE;
DESC SEARCH OPTIMIZATION ON c;
--> 4|EQUALITY|ID|INT|true
--> 5|EQUALITY|REFERENCE|VARCHAR(40)|true
--> 7|EQUALITY|LATER|DATE|true
ALTER TABLE c DROP SEARCH OPTIMIZATION;
DESC SEARCH OPTIMIZATION ON c;
--> (no rows)

ALTER TABLE c ADD SEARCH OPTIMIZATION ON FULL_TEXT(reference);
--! FULL_TEXT is not supported
ALTER TABLE c ADD SEARCH OPTIMIZATION ON EQUALITY(id), SUBSTRING(id);
--! SUBSTRING cannot index column ID
ALTER TABLE c ADD SEARCH OPTIMIZATION ON EQUALITY(zoned);
--! EQUALITY cannot index column ZONED
ALTER TABLE c ADD SEARCH OPTIMIZATION ON EQUALITY(referenze);
--! REFERENZE.*REFERENCE
ALTER TABLE c ADD SEARCH OPTIMIZATION ON reference;
--! write EQUALITY
DESC SEARCH OPTIMIZATION ON c;
--> (no rows)
