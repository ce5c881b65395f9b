-- Paths find what is there, in the case in which it was written.
CREATE TABLE raw (id INT, v VARIANT);
INSERT INTO raw VALUES
  (1, PARSE_JSON('{"id": 4611686018427387905, "note": null, "Tag": "é", "n": 9, "odd key": true, "from": {"case": 1},
                   "items": [{"sku": "a", "price": 1.10}, {"sku": "b", "price": 2.25}], "at": "2026-03-04 05:06:07"}')),
  (2, PARSE_JSON('{"id": 2, "items": [], "n": 10, "Tag": "x"}')),
  (3, PARSE_JSON('{"n": 5.4, "Tag": "x"}')),
  (4, NULL);
SELECT v:id::NUMBER(38,0), v:note IS NULL, v:Tag::STRING, v:tag::STRING, v:items[1].sku::STRING FROM raw WHERE id < 3;
--> 4611686018427387905|false|é|NULL|b
--> 2|true|x|NULL|NULL
SELECT v:Tag, v['Tag'], raw.v:"odd key", v:from.case, $2:n, (v):items[0]['price'], v:items[id]:sku FROM raw WHERE id = 1;
--= V:TAG|V['TAG']|RAW.V:"ODD KEY"|V:FROM.CASE|$2:N|(V):ITEMS[0]['PRICE']|V:ITEMS[ID]:SKU
--> "é"|"é"|true|1|9|1.1|"b"
SELECT v:items[2], v:items.sku, v[0], v:n.x, v[NULL], v[IFF(id = 1, 'n', 'id')] FROM raw WHERE id = 1;
--> NULL|NULL|NULL|NULL|NULL|9
SELECT GET_PATH(v, 'items[1]."sku"'), GET_PATH(v, 'items[' || id || '].sku'), GET(v, 'n'), GET_IGNORE_CASE(v, 'TAG')
FROM raw WHERE id = 1;
--> "b"|"b"|9|"é"
SELECT GET_PATH(v, 'a..b') FROM raw;
--! not a path
SELECT v:items[-1] FROM raw;
--! neither a key nor an index
SELECT '{"a":1}'::VARCHAR:a;
--! PARSE_JSON

-- JSON's null is a value, until it is cast.
SELECT v:note, IS_NULL_VALUE(v:note), IS_NULL_VALUE(v:none), v:note::STRING, v:note::INT, v:note::ARRAY, UPPER(v:note),
       STRIP_NULL_VALUE(v:note), TO_JSON(v:note), COALESCE(v:note, 'none') FROM raw WHERE id = 1;
--> null|true|NULL|NULL|NULL|NULL|NULL|NULL|null|none
SELECT PARSE_JSON(NULL), PARSE_JSON(' '), PARSE_JSON('null'), TRY_PARSE_JSON('{'), CHECK_JSON('[1]'), CHECK_JSON('[') IS NULL;
--> NULL|NULL|null|NULL|NULL|false
SELECT PARSE_JSON('{"a":1,"a":2}');
--! duplicate key
SELECT PARSE_JSON('{"a":1,"a":2}', 'd'), JSON_EXTRACT_PATH_TEXT('{"a":{"b":["x"]}}', 'a.b[0]');
--> {"a":2}|x
SELECT PARSE_JSON(REPEAT('[', 100000));
--! at most 256

-- Casts.
SELECT '{"a":1}'::VARIANT, 1.50::VARIANT, 1.5::FLOAT::VARIANT, '2026-01-02'::DATE::VARIANT, TRUE::VARIANT, NULL::VARIANT;
--> "{\"a\":1}"|1.5|1.5e0|"2026-01-02"|true|NULL
SELECT '12345678901234567890.125'::VARIANT::NUMBER(38,2)::STRING, PARSE_JSON('99999999999999999999999999999999999999')::NUMBER,
       '2026-01-02 03:04:05.123456789'::TIMESTAMP(9)::VARIANT::TIMESTAMP(9)::STRING, '03:04:05'::TIME::VARIANT::TIME::STRING,
       TO_BINARY('00FF')::VARIANT::BINARY::STRING, PARSE_JSON('{"b":1,"a":[]}')::STRING;
--> 12345678901234567890.13|99999999999999999999999999999999999999|2026-01-02 03:04:05.123456789|03:04:05|00FF|{"a":[],"b":1}
SELECT TRY_CAST(PARSE_JSON(column1) AS INT) FROM VALUES ('1'), ('"2"'), ('2.5'), ('4e0'), ('true'), ('"x"'), ('[]'), ('null');
--> 1
--> 2
--> 3
--> 4
--> 1
--> NULL
--> NULL
--> NULL
SELECT v:Tag::INT FROM raw;
--! 'é' is not recognized
SELECT v:items::INT FROM raw;
--! cannot be cast to INT
SELECT v::ARRAY FROM raw;
--! cannot be cast to ARRAY
SELECT '{}'::OBJECT;
--! PARSE_JSON
SELECT v:at::DATE, TO_DATE(v:at), YEAR(v:at), TO_NUMBER(v:items[1].price, 5, 1), TRY_TO_NUMBER(v:Tag), TO_TIMESTAMP(v:n, 3),
       TRY_CAST(v AS ARRAY), LENGTH(v:Tag), v:Tag || '!' FROM raw WHERE id = 1;
--> 2026-03-04|2026-03-04|2026|2.3|NULL|1970-01-01 00:00:00.009|NULL|1|é!

-- Comparing, sorting and grouping.
SELECT id FROM raw WHERE v:n > 5 AND v:n BETWEEN 5.4 AND 9 AND v:n IN (5.4, 9, 11) AND v:n <> 5;
--> 1
--> 3
SELECT v:id = 4611686018427387904, v:id = 4611686018427387905, v:id > 4611686018427387904, v:note = 1 FROM raw WHERE id = 1;
--> false|true|true|NULL
SELECT id FROM raw WHERE v:Tag = 'x' AND v:Tag LIKE 'x%' AND v:Tag IN ('x', 'y') AND v:n + 1 > 10;
--> 2
SELECT id FROM raw WHERE v:"odd key";
--> 1
SELECT id FROM raw ORDER BY v:n DESC;
--> 4
--> 2
--> 1
--> 3
SELECT PARSE_JSON(column1) AS v FROM VALUES ('null'), ('{}'), ('[10]'), ('[9,1]'), ('[9]'), ('"a"'), ('"10"'), ('10'), ('9.5e0'),
  ('0'), ('-0.5'), ('-12'), ('true') ORDER BY v;
--> true
--> -12
--> -0.5
--> 0
--> 9.5e0
--> 10
--> "10"
--> "a"
--> [9]
--> [9,1]
--> [10]
--> {}
--> null
SELECT MIN(v:n), MAX(v:n), SUM(v:n), MAX(v:note), MAX_BY(id, v:n), COUNT(DISTINCT v:Tag), COUNT(v:note),
       LISTAGG(id, ',') WITHIN GROUP (ORDER BY v:n) FROM raw;
--> 5.4|10|24.4|NULL|2|2|1|3,1,2,4
SELECT id, RANK() OVER (ORDER BY v:n), MAX(v:n) OVER (PARTITION BY v:Tag), LAG(v:n) OVER (ORDER BY id) FROM raw;
--> 1|2|9|NULL
--> 2|3|10|9
--> 3|1|10|10
--> 4|4|NULL|5.4
SELECT v:Tag::STRING, COUNT(*) FROM raw GROUP BY v:Tag;
--> é|1
--> x|2
--> NULL|1
SELECT DISTINCT v:Tag FROM raw ORDER BY 1;
--> "x"
--> "é"
--> NULL
SELECT GREATEST(v:n, 10::VARIANT), NULLIF(v:n, 9), COALESCE(v:none, 7), IFF(id = 1, v:Tag, 'x'),
       CASE WHEN id = 1 THEN v:items[0] ELSE {} END, IFF(id = 1, [], {}) FROM raw WHERE id = 1;
--> 10|NULL|7|é|{"price":1.1,"sku":"a"}|[]
SELECT a.id, b.id FROM raw a JOIN raw b ON a.v:id = b.id;
--> 2|2
SELECT a.id, b.id FROM raw a JOIN raw b ON a.v:Tag = b.v:Tag AND a.v:n < b.v:n;
--> 3|2
SELECT id FROM raw WHERE v:id IN (SELECT id FROM raw);
--> 2
SELECT {'a': 1} UNION SELECT PARSE_JSON('{"a": 1.0}') UNION SELECT [1];
--> {"a":1}
--> [1]
SELECT v:Tag FROM raw EXCEPT SELECT 'x'::VARIANT;
--> "é"
--> NULL
SELECT {'a': 1} = PARSE_JSON('{"a": 1}'), PARSE_JSON('1e0') = PARSE_JSON('1'), [1] = [1, 2], '1'::VARIANT = 1::VARIANT;
--> true|true|false|false
SELECT [1] = 1;
--! cannot be compared

-- Objects and arrays.
SELECT {'b':id, 'a': NULL, 'c':{'d':1}}, OBJECT_CONSTRUCT_KEEP_NULL('a', NULL, NULL, 1), [1, NULL, 'x'], [], [1, NULL][1] FROM raw WHERE id = 1;
--> {"b":1,"c":{"d":1}}|{"a":null}|[1,undefined,"x"]|[]|NULL
SELECT OBJECT_CONSTRUCT(*), OBJECT_CONSTRUCT(* EXCLUDE a), HASH(*) = HASH(a, b), HASH(t.*) = HASH(b, a) FROM (SELECT 1 a, [2] b) t;
--> {"A":1,"B":[2]}|{"B":[2]}|true|false
SELECT HASH_AGG(*) = HASH_AGG(id, v), HASH_AGG(v) = HASH_AGG(v:n) FROM raw;
--> true|false
SELECT OBJECT_KEYS(o), OBJECT_INSERT(o, 'c', 3), OBJECT_INSERT(o, 'a', 3, TRUE), OBJECT_DELETE(o, 'a', 'z'), OBJECT_PICK(o, ['a'])
FROM (SELECT {'b': 2, 'a': 1} o);
--> ["a","b"]|{"a":1,"b":2,"c":3}|{"a":3,"b":2}|{"b":2}|{"a":1}
SELECT OBJECT_INSERT({'a': 1}, 'a', 2);
--! duplicate key
SELECT OBJECT_CONSTRUCT('a');
--! in pairs
SELECT ARRAY_SIZE(a), ARRAY_CONTAINS(9, a), ARRAY_CONTAINS('9', a), ARRAY_POSITION(9, a), ARRAY_SLICE(a, 1, -1), ARRAY_COMPACT(a),
       ARRAY_DISTINCT(a), ARRAY_SORT(a), ARRAY_SORT(a, FALSE, FALSE), ARRAY_TO_STRING(a, '-') FROM (SELECT [10, NULL, 9, 10] a);
--> 4|true|false|2|[undefined,9]|[10,9,10]|[10,undefined,9]|[9,10,10,undefined]|[10,10,9,undefined]|10--9-10
SELECT ARRAY_APPEND([1], 2), ARRAY_PREPEND([1], 2), ARRAY_CAT([1], [2]), ARRAYS_OVERLAP([1], [2, 1]), ARRAY_CONSTRUCT_COMPACT(NULL, 1),
       TO_ARRAY(1), SPLIT('a,,b', ','), SPLIT('a', ''), ARRAY_SIZE(1::VARIANT), ARRAY_CONTAINS(NULL, [1]);
--> [1,2]|[2,1]|[1,2]|true|[1]|[1]|["a","","b"]|["a"]|NULL|NULL
SELECT TYPEOF(v), TYPEOF(v:n), TYPEOF(v:note), TYPEOF(v:none), IS_ARRAY(v:items), IS_INTEGER(v:at), AS_INTEGER(v:n), AS_VARCHAR(v:n),
       AS_DECIMAL(v:items[1].price, 5, 2), AS_OBJECT(v:from) FROM raw WHERE id = 1;
--> OBJECT|INTEGER|NULL_VALUE|NULL|true|false|9|NULL|2.25|{"case":1}
SELECT ARRAY_AGG(v:n) WITHIN GROUP (ORDER BY v:n DESC), ARRAY_AGG(DISTINCT v:Tag) WITHIN GROUP (ORDER BY v:Tag),
       ARRAY_AGG(id ORDER BY id DESC), OBJECT_AGG(id, v:n) FROM raw;
--> [10,9,5.4]|["x","é"]|[4,3,2,1]|{"1":9,"2":10,"3":5.4}
SELECT ARRAY_AGG(id), OBJECT_AGG(id, v) FROM raw WHERE id > 9;
--> []|{}
SELECT id, ARRAY_AGG(id) OVER (ORDER BY id ROWS 1 PRECEDING) FROM raw WHERE id < 4;
--> 1|[1]
--> 2|[1,2]
--> 3|[2,3]

-- Every statement takes the three types.
CREATE TABLE kinds (id INT, n NUMBER(4,1), o OBJECT DEFAULT {'new': TRUE}, a ARRAY);
CREATE STREAM changed ON TABLE kinds;
INSERT INTO kinds (id, n, a) SELECT id, v:n, v:items FROM raw WHERE id IN (2, 3);
INSERT INTO kinds (o) SELECT v:items FROM raw;
--! cannot be cast to OBJECT
UPDATE kinds SET o = OBJECT_INSERT(o, 'id', id) WHERE ARRAY_SIZE(a) = 0;
MERGE INTO kinds USING raw ON kinds.id = raw.v:id
WHEN MATCHED THEN UPDATE SET a = [raw.v:Tag] WHEN NOT MATCHED AND raw.id = 1 THEN INSERT (id, o) VALUES (1, raw.v:from);
CREATE TABLE copied AS SELECT id, n, o, a, o:id AS inner_id FROM changed;
CREATE VIEW shown AS SELECT *, {'first': a[0]} AS head FROM copied;
--@ restart
SELECT * FROM shown;
--> 1|NULL|{"case":1}|NULL|NULL|{}
--> 2|10|{"id":2,"new":true}|["x"]|2|{"first":"x"}
--> 3|5.4|{"new":true}|NULL|NULL|{}
DESCRIBE VIEW shown;
SELECT "type" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) WHERE "name" NOT IN ('ID', 'N');
--> OBJECT
--> ARRAY
--> VARIANT
--> OBJECT
CREATE TABLE checked (v VARIANT, CHECK (v:n > 0));
INSERT INTO checked VALUES ({'n': 0});
--! with V = \{"n":0\}
CREATE FUNCTION tag_of(doc VARIANT) RETURNS VARCHAR AS $$ doc:Tag $$;
SELECT tag_of(v), tag_of({'Tag': 1}) FROM raw WHERE id = 2;
--> x|1
CREATE PROCEDURE tally(doc VARIANT) RETURNS OBJECT LANGUAGE SQL AS $$
DECLARE
  seen ARRAY DEFAULT [];
BEGIN
  FOR i IN 0 TO 1 DO
    seen := ARRAY_APPEND(seen, doc:end[i]);
  END FOR;
  LET n INT := (SELECT COUNT(*) FROM raw WHERE v:Tag = :doc:end[0]);
  IF (doc:case) THEN
    RETURN {'seen': seen, 'n': :n};
  END IF;
END;
$$;
CALL tally({'end': ['x', 'y'], 'case': TRUE});
--> {"n":2,"seen":["x","y"]}
BEGIN LET doc VARIANT := {'end': 1, 'begin': 2, 'case': 3}; RETURN doc:end + doc:begin + doc:case; END;
--> 6
