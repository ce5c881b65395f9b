-- FLATTEN gives a row for each element.
CREATE TABLE orders (id INT, v VARIANT);
INSERT INTO orders VALUES
  (1, PARSE_JSON('{"no": 7, "items": [{"sku": "a", "tags": ["p", "q"]}, {"sku": "b", "tags": []}]}')),
  (2, PARSE_JSON('{"no": 8, "items": []}'));
INSERT INTO orders VALUES (3, PARSE_JSON('{"no": 9, "items": [{"sku": "a", "tags": ["r"]}]}')), (4, NULL);
SELECT id, v:no::INT, f.index, f.value:sku::STRING FROM orders, LATERAL FLATTEN(INPUT => v:items) f;
--> 1|7|0|a
--> 1|7|1|b
--> 3|9|0|a
SELECT id, index FROM orders CROSS JOIN LATERAL FLATTEN(v, 'items', TRUE) WHERE index IS NULL;
--> 2|NULL
--> 4|NULL
SELECT COUNT(*), COUNT(DISTINCT seq) FROM orders o, TABLE(FLATTEN(o.v:items));
--> 3|2
SELECT COUNT(*) FROM orders, LATERAL FLATTEN(v:items);
--> 3
SELECT o.v:no, item.value:sku, tag.value FROM orders o JOIN LATERAL FLATTEN(o.v:items) item ON item.index = 0,
  LATERAL FLATTEN(item.value:tags) tag;
--> 7|"a"|"p"
--> 7|"a"|"q"
--> 9|"a"|"r"
SELECT v:no, COUNT(*), MAX(f.value:sku) FROM orders, LATERAL FLATTEN(v:items) f WHERE v:no > f.index GROUP BY v:no;
--> 7|2|"b"
--> 9|1|"a"
SELECT v:no, ROW_NUMBER() OVER (PARTITION BY v:no ORDER BY index DESC), index FROM orders, LATERAL FLATTEN(v:items)
ORDER BY 1, 2;
--> 7|1|1
--> 7|2|0
--> 9|1|0
SELECT o.v:no, p.name FROM orders o, LATERAL FLATTEN(v:items) f
LEFT JOIN (SELECT 'a' sku, 'apple' name, 7 no) p ON p.sku = f.value:sku AND p.no = o.v:no;
--> 7|apple
--> 7|NULL
--> 9|NULL
SELECT id FROM orders WHERE id IN (SELECT value FROM TABLE(FLATTEN([1, 4, 5])));
--> 1
--> 4

-- Its columns, and its arguments.
SELECT * FROM TABLE(FLATTEN([1, NULL, 77]));
--= SEQ|KEY|PATH|INDEX|VALUE|THIS
--> 1|NULL|[0]|0|1|[1,undefined,77]
--> 1|NULL|[2]|2|77|[1,undefined,77]
SELECT path, value FROM TABLE(FLATTEN(INPUT => {'b': [77]}, PATH => 'b'));
--> b[0]|77
SELECT * FROM TABLE(FLATTEN(INPUT => [], OUTER => TRUE));
--> 1|NULL||NULL|NULL|[]
SELECT key, path, value, this FROM TABLE(FLATTEN({'b': [77], 'c': {'d e': 'X'}}, RECURSIVE => TRUE));
--> b|b|[77]|{"b":[77],"c":{"d e":"X"}}
--> NULL|b[0]|77|[77]
--> c|c|{"d e":"X"}|{"b":[77],"c":{"d e":"X"}}
--> d e|c['d e']|"X"|{"d e":"X"}
SELECT path FROM TABLE(FLATTEN({'b': [77], 'c': {'d': 'X'}}, RECURSIVE => TRUE, MODE => 'object'));
--> b
--> c
--> c.d
SELECT 1 FROM TABLE(FLATTEN({'b': 1}, MODE => 'ARRAY')) UNION ALL SELECT 1 FROM TABLE(FLATTEN(1::VARIANT));
--> (no rows)
SELECT * FROM TABLE(FLATTEN('[1]'));
--! PARSE_JSON
SELECT * FROM TABLE(FLATTEN([1], OUTR => TRUE));
--! OUTER
SELECT * FROM orders LEFT JOIN LATERAL FLATTEN(v:items) ON TRUE;
--! OUTER => TRUE
SELECT id FROM orders WHERE EXISTS (SELECT 1 FROM TABLE(FLATTEN(v:items)));
--! Unsupported subquery.*FLATTEN
SELECT s.index, s.value FROM (SELECT 'a,,b' AS line), LATERAL SPLIT_TO_TABLE(line, ',') s;
--> 1|a
--> 2|
--> 3|b

-- Filters on the table still prune it, also through a view or a function.
CREATE VIEW lines AS SELECT id, v, f.value:sku::STRING AS sku FROM orders, LATERAL FLATTEN(v:items) f;
SELECT v:no, sku FROM lines WHERE id = 3;
--> 9|a
--? partitions_scanned == 1
CREATE FUNCTION skus(doc VARIANT) RETURNS TABLE (sku VARCHAR) AS $$ SELECT value:sku FROM TABLE(FLATTEN(doc:items)) $$;
SELECT id, sku FROM orders, TABLE(skus(v)) WHERE id = 1;
--> 1|a
--> 1|b
--? partitions_scanned == 1
CREATE STREAM changed_lines ON VIEW lines;
--! FLATTEN

-- One value may fill many batches.
CREATE TABLE big AS SELECT {'no': 1, 'all': ARRAY_AGG([n, {'k': n}])} AS v
FROM (SELECT SEQ8() n FROM TABLE(GENERATOR(ROWCOUNT => 9000)));
SELECT v:no, COUNT(*), COUNT(DISTINCT path), SUM(IFF(key = 'k', value, 0)::INT), MAX(LENGTH(path))
FROM big, LATERAL FLATTEN(v, 'all', RECURSIVE => TRUE) GROUP BY 1;
--> 1|36000|36000|40495500|14
-- Chance decides for each element, not for their parent.
SELECT COUNT(*) BETWEEN 3000 AND 6000 FROM big, LATERAL FLATTEN(v:all) WHERE UNIFORM(0, 1, RANDOM(1)) = 1;
--> true
