-- A block returns one column, NULL without RETURN.
BEGIN RETURN 1 + 1; END;
--> 2
--= anonymous block
BEGIN NULL; END;
--> NULL

-- Variables keep their type, and an inner one hides an outer one only inside its block.
EXECUTE IMMEDIATE $$
DECLARE
  whole INT DEFAULT 1.6;
  share DEFAULT 0.0;
  name VARCHAR(5);
BEGIN
  share := 1 / 8;
  name := 'outer';
  DECLARE name := 'inner'; BEGIN whole := whole + LENGTH(name); END;
  RETURN whole || ' ' || share || ' ' || name;
END;
$$;
--> 7 0.125 outer
DECLARE s VARCHAR(2); BEGIN s := 'abc'; END;
--! anonymous block, line 1: S: String 'abc' is too long
BEGIN IF (TRUE) THEN LET x := 1; END IF; RETURN x; END;
--! invalid identifier X: there is no such variable
BEGIN LET total := 0; totl := 1; END;
--! TOTL is not declared.*did you mean TOTAL
BEGIN LET day := 2; RETURN DATEADD(day, day, '2026-01-30'::DATE); END;
--> 2026-02-01
BEGIN RETURN CURRENT_DATE() > '2000-01-01' AND CURRENT_SCHEMA() = 'PUBLIC' AND COALESCE(NULL, 1) = 1; END;
--> true

BEGIN LET began := CURRENT_TIMESTAMP(); RETURN DATEDIFF(second, began, (SELECT CURRENT_TIMESTAMP())) BETWEEN 0 AND 1; END;
--> true

-- Branches. NULL is not true.
EXECUTE IMMEDIATE $$
DECLARE trail DEFAULT '';
BEGIN
  FOR i IN REVERSE 1 TO 4 DO
    IF (NULL) THEN trail := trail || '?';
    ELSEIF (i = 4) THEN trail := trail || 'a';
    ELSE
      CASE (i) WHEN 3 THEN trail := trail || 'b'; WHEN 2 THEN trail := trail || 'c'; ELSE NULL; END CASE;
      CASE WHEN i < 2 THEN trail := trail || CASE i WHEN 1 THEN 'd' END; END;
    END IF;
  END FOR;
  RETURN trail;
END;
$$;
--> abcd

-- Loops, with labels.
EXECUTE IMMEDIATE $$
BEGIN
  LET n := 0;
  LET trail := '';
  WHILE (n < 2) DO n := n + 1; END WHILE;
  WHILE (n < 3) LOOP n := n + 1; END LOOP;
  REPEAT n := n + 10; UNTIL (TRUE) END REPEAT;
  FOR i IN 5 TO 4 DO n := 0; END FOR;
  FOR i IN 1 TO 9 LOOP
    LET j := 0;
    LOOP
      j := j + 1;
      IF (j = 1) THEN ITERATE; END IF;
      IF (i = 3) THEN EXIT outer; END IF;
      IF (j = 4) THEN CONTINUE outer; END IF;
      trail := trail || ' ' || i || j;
    END LOOP;
  END LOOP outer;
  RETURN n || trail;
END;
$$;
--> 13 12 13 22 23
BEGIN BREAK; END;
--! belong inside a loop
BEGIN LOOP BREAK away; END LOOP; END;
--! no loop around here has the label AWAY
BEGIN FOR i IN 1 TO NULL DO NULL; END FOR; END;
--! bound of the FOR loop is NULL

-- Variables are values in SQL, never text. They prune, and the result cache tells them apart.
CREATE TABLE t (id INT, s VARCHAR) MAX_PARTITION_ROWS = 10;
INSERT INTO t SELECT SEQ4(), 'n' || SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => 100));
BEGIN LET s := 'x''); DROP TABLE t; --'; INSERT INTO t VALUES (100, :s); RETURN (SELECT s FROM t WHERE id = 100); END;
--> x'); DROP TABLE t; --
DECLARE a INT; b VARCHAR; k := 42; BEGIN SELECT id + 1, s INTO :a, :b FROM t WHERE id = :k; RETURN a || b; END;
--> 43n42
--? partitions_scanned == 1
DECLARE a VARCHAR; all_ := ''; BEGIN FOR i IN 1 TO 3 DO SELECT s INTO a FROM t WHERE id = :i; all_ := all_ || a; END FOR; RETURN all_; END;
--> n1n2n3
DECLARE a := 1; BEGIN SELECT id INTO :a FROM t WHERE id < 0; RETURN a; END;
--> NULL
DECLARE a INT; BEGIN SELECT id INTO :a FROM t; END;
--! more than one row
DECLARE a INT; BEGIN SELECT id, s INTO :a FROM t; END;
--! 2 column\(s\) for 1 variable
DECLARE name := 't'; col := 'id'; n := 2; BEGIN RETURN TABLE(SELECT IDENTIFIER(:col) FROM IDENTIFIER(:name) JOIN TABLE(:name) b USING (id) ORDER BY 1 LIMIT :n OFFSET :n); END;
--> 2
--> 3
BEGIN LET n := 2; RETURN TABLE(SELECT TOP :n SUM(id) OVER (ORDER BY id ROWS :n PRECEDING) FROM t WHERE id < 10 ORDER BY id DESC); END;
--> 24
--> 21
BEGIN LET k := 1; DELETE FROM t WHERE id = k; END;
--! write the variable as :K
BEGIN LET k := 1; CREATE VIEW v AS SELECT * FROM t WHERE id = :k; END;
--! stored text cannot read one
BEGIN LET k := 1; CREATE TABLE c (n INT CHECK (n > :k)); END;
--! stored text cannot read one
SELECT :k;
--! bind variable :K is not set

-- What the last statement did.
BEGIN UPDATE t SET s = s WHERE id < 3; LET n := SQLROWCOUNT; DELETE FROM t WHERE id < 0; RETURN n || ' ' || SQLFOUND || ' ' || SQLNOTFOUND; END;
--> 3 false true
BEGIN SELECT 7; RETURN (SELECT $1 FROM TABLE(RESULT_SCAN(:SQLID))); END;
--> 7

-- EXECUTE IMMEDIATE.
EXECUTE IMMEDIATE 'SELECT ? + 1 AS a, ? AS b' USING (1, 'x');
--> 2|x
--= A|B
SET q = 'SELECT :2 - :1';
EXECUTE IMMEDIATE $q USING (1, 5);
--> 4
BEGIN LET k := 100; LET q := 'DELETE FROM t ' || 'WHERE id = ?'; EXECUTE IMMEDIATE :q USING (k); RETURN SQLROWCOUNT; END;
--> 1
BEGIN LET k := 1; EXECUTE IMMEDIATE 'SELECT :k'; END;
--! :K is not set
EXECUTE IMMEDIATE 'SELECT ?, ?' USING (1);
--! :2 is not set; give its value after USING
SET q = 'EXECUTE IMMEDIATE $q';
EXECUTE IMMEDIATE $q;
--! at most 200 levels of nested calls

-- A cursor holds the rows of the moment at which it was opened.
EXECUTE IMMEDIATE $$
DECLARE
  c CURSOR FOR SELECT id, s FROM t WHERE id BETWEEN ? AND ? ORDER BY id;
  id INT;
  s VARCHAR;
  trail VARCHAR;
BEGIN
  OPEN c USING (97, 99);
  DELETE FROM t WHERE id > 90;
  FETCH c INTO id, s;
  trail := id || s;
  FOR r IN c DO
    trail := trail || ' ' || r.s;
    INSERT INTO t VALUES (:r.id, 'back');
  END FOR;
  OPEN c USING (99, 99);
  FETCH c INTO id, s;
  trail := trail || ' ' || s;
  FETCH c INTO id, s;
  CLOSE c;
  RETURN trail || ' ' || NVL(s, 'none');
END;
$$;
--> 97n97 n98 n99 back none
DECLARE c CURSOR FOR SELECT 1; x INT; BEGIN FETCH c INTO x; END;
--! cursor C is not open
BEGIN FOR r IN (SELECT 1 AS total) DO RETURN r.totl; END FOR; END;
--! no such column; did you mean TOTAL

-- A result set can be read many times, and may be larger than what is kept in memory.
EXECUTE IMMEDIATE $$
DECLARE
  rs RESULTSET;
  total := 0;
BEGIN
  rs := (EXECUTE IMMEDIATE 'SELECT id FROM t WHERE id IN (1, 2)');
  LET c CURSOR FOR rs;
  FOR a IN c DO FOR b IN rs DO total := total + a.id * b.id; END FOR; END FOR;
  LET tables RESULTSET := (SHOW TABLES);
  FOR r IN tables DO total := total + LENGTH(r.name); END FOR;
  rs := (SELECT :total + SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 300000)));
  RETURN TABLE(rs);
END;
$$;
SELECT MIN(n), COUNT(*) FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> 10|300000
BEGIN LET rs RESULTSET := (DELETE FROM t); RETURN TABLE(rs); END;
--> 93
DECLARE c CURSOR FOR SELECT 5; BEGIN OPEN c; RETURN TABLE(RESULTSET_FROM_CURSOR(c)); END;
--> 5

-- Exceptions.
EXECUTE IMMEDIATE $$
DECLARE
  late EXCEPTION (-20002, 'too late');
  early EXCEPTION (-20003, 'too early');
  trail := '';
BEGIN
  BEGIN SELECT * FROM missing;
  EXCEPTION
    WHEN EXPRESSION_ERROR THEN trail := 'wrong';
    WHEN STATEMENT_ERROR THEN trail := SQLCODE || ' ' || SQLSTATE;
  END;
  BEGIN trail := 1 / 0; EXCEPTION WHEN early OR EXPRESSION_ERROR THEN trail := trail || ' ' || SQLSTATE; END;
  BEGIN
    RAISE late;
  EXCEPTION
    WHEN early OR STATEMENT_ERROR THEN RETURN 'wrong';
    WHEN OTHER THEN
      BEGIN RAISE early; EXCEPTION WHEN early THEN NULL; END;
      RAISE;
  END;
EXCEPTION
  WHEN late THEN RETURN trail || ' ' || SQLCODE || ' ' || SQLERRM || ' ' || SQLSTATE;
END;
$$;
--> 2003 42S02 22012 -20002 too late P0001
DECLARE e EXCEPTION (-20001, 'no stock'); BEGIN RAISE e; END;
--! line 1: uncaught exception E \(-20001\): no stock
DECLARE x := 1 / 0; BEGIN NULL; EXCEPTION WHEN OTHER THEN RETURN 1; END;
--! Division by zero
BEGIN RAISE e; END;
--! exception E is not declared
BEGIN RAISE; END;
--! not in a handler
DECLARE e EXCEPTION (1, 'x'); BEGIN NULL; END;
--! from -20999 to -20000
