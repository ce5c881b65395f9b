-- Arguments by position or name, defaults and overloads.
CREATE PROCEDURE greet(who VARCHAR, times INT DEFAULT 2) RETURNS VARCHAR LANGUAGE SQL COMMENT = 'polite' AS $$
BEGIN
  RETURN REPEAT(who, times);
END;
$$;
CREATE PROCEDURE greet(day DATE) RETURNS INT AS 'BEGIN RETURN ''1'' || DAY(day); END';
CALL greet('a');
--> aa
--= GREET
CALL greet(times => (SELECT 1 + 2), who => 'b');
--> bbb
CALL greet('2026-01-05'::DATE);
--> 15
CALL greet();
--! invalid argument types for procedure GREET: \(\); it takes
CALL greet('a', who => 'b');
--! invalid argument types
CALL greet('a', 'many');
--! procedure GREET: TIMES: Numeric value 'many'
CALL gret('a');
--! procedure GRET does not exist.*did you mean GREET
DECLARE s VARCHAR; w := 'c'; BEGIN CALL greet(:w) INTO :s; LET t := (CALL greet(:s, 1)); RETURN s || t; END;
--> cccc
CREATE PROCEDURE skipped(n INT) RETURNS INT STRICT AS BEGIN RETURN 1; END;
CALL skipped(NULL);
--> NULL
CREATE PROCEDURE promised() RETURNS INT NOT NULL AS BEGIN NULL; END;
CALL promised();
--! declared NOT NULL

-- Definitions.
CREATE PROCEDURE greet(other TEXT, n NUMBER(5)) RETURNS INT AS BEGIN NULL; END;
--! already exists
CREATE PROCEDURE IF NOT EXISTS greet(d DATE) RETURNS INT AS BEGIN NULL; END;
DROP PROCEDURE greet;
--! several overloads
DROP PROCEDURE greet(INT);
--! GREET\(NUMBER\) does not exist; did you mean
DROP PROCEDURE IF EXISTS greet(INT);
ALTER PROCEDURE greet(DATE) RENAME TO skipped;
COMMENT ON PROCEDURE skipped(DATE) IS 'moved';
DROP PROCEDURE promised();
SHOW PROCEDURES;
SELECT "arguments", "min_num_arguments", "description" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> GREET(VARCHAR, NUMBER) RETURN VARCHAR(16777216)|1|polite
--> SKIPPED(NUMBER) RETURN INT|1|NULL
--> SKIPPED(DATE) RETURN INT|1|moved
DESCRIBE PROCEDURE skipped(INT);
--> signature|(N NUMBER)
--> returns|INT
--> language|SQL
--> null handling|RETURNS NULL ON NULL INPUT
--> execute as|OWNER
--> body|BEGIN RETURN 1; END
CREATE PROCEDURE js() RETURNS FLOAT LANGUAGE JAVASCRIPT AS 'return 1';
--! LANGUAGE JAVASCRIPT is not supported
CREATE PROCEDURE broken() RETURNS INT AS $$
BEGIN
  INSERT t VALUES (1);
END;
$$;
--! procedure BROKEN: syntax error at line 3

-- Tables as results.
CREATE PROCEDURE squares(n INT) RETURNS TABLE (root VARCHAR, square INT) AS $$
DECLARE rs RESULTSET DEFAULT (SELECT SEQ4() AS i, i * i FROM TABLE(GENERATOR(ROWCOUNT => :n)));
BEGIN
  RETURN TABLE(rs);
END;
$$;
CALL squares(3);
--> 0|0
--> 1|1
--> 2|4
--= ROOT|SQUARE
CREATE PROCEDURE passed_on() RETURNS TABLE () AS BEGIN LET rs RESULTSET := (CALL squares(1)); RETURN TABLE(rs); END;
CALL passed_on();
--> 0|0
CREATE PROCEDURE narrow() RETURNS TABLE (a INT) AS BEGIN RETURN TABLE(SELECT 1, 2); END;
CALL narrow();
--! declares 1 column

-- Recursion, and errors through several levels.
CREATE PROCEDURE fact(n INT) RETURNS INT AS $$
DECLARE less INT;
BEGIN
  IF (n = 0) THEN RETURN 1; END IF;
  CALL fact(:n - 1) INTO :less;
  RETURN n * less;
END;
$$;
CALL fact(10);
--> 3628800
CALL fact(-1);
--! ^procedure FACT, line 5: there can be at most 200 levels of nested calls
CREATE PROCEDURE refuses() RETURNS INT AS DECLARE e EXCEPTION (-20007, 'no'); BEGIN RAISE e; END;
BEGIN CALL refuses(); EXCEPTION WHEN STATEMENT_ERROR THEN RETURN SQLCODE; END;
--> -20007
CREATE PROCEDURE peeks() RETURNS INT AS BEGIN RETURN secret; END;
BEGIN LET secret := 1; CALL peeks(); END;
--! anonymous block, line 1: procedure PEEKS, line 1: invalid identifier SECRET

--@ fresh
-- Names are read in the procedure's schema, so a clone's procedures work on the clones.
CREATE DATABASE live;
CREATE TABLE live.public.t (n INT);
CREATE TABLE t (n INT);
CREATE PROCEDURE live.public.put(n INT) RETURNS INT AS BEGIN INSERT INTO t VALUES (:n); END;
CREATE DATABASE trial CLONE live;
CALL live.public.put(1);
CALL trial.public.put(2);
CALL trial.public.put('x');
--! not recognized
ALTER PROCEDURE trial.public.put(INT) EXECUTE AS CALLER;
CALL trial.public.put(3);
SELECT (SELECT n FROM live.public.t), (SELECT n FROM trial.public.t), (SELECT n FROM t), CURRENT_DATABASE();
--> 1|2|3|MAIN

--@ fresh
-- Without BEGIN a procedure commits each statement, or joins its caller's transaction.
CREATE TABLE t (n INT);
CREATE TABLE log (n INT);
CREATE PROCEDURE run(statements VARCHAR) RETURNS INT AS BEGIN EXECUTE IMMEDIATE 'BEGIN ' || statements || ' END'; END;
CALL run('INSERT INTO t VALUES (1); SELECT 1 / 0;');
--! Division by zero
BEGIN;
CALL run('INSERT INTO t VALUES (20);');

-- With BEGIN its transaction is its own. It cannot end its caller's.
CALL run('BEGIN TRANSACTION; INSERT INTO log SELECT SUM(n) FROM t; COMMIT; INSERT INTO t VALUES (300);');
CALL run('COMMIT;');
--! different scope
CALL run('ROLLBACK;');
--! different scope
CALL run('CREATE TABLE u (n INT);');
--! different scope
CALL run('BEGIN WORK; INSERT INTO log VALUES (5);');
--! still open, so that was rolled back
CALL run('BEGIN; INSERT INTO log VALUES (6); SELECT 1 / 0; COMMIT;');
--! Division by zero
SELECT SUM(n) FROM t;
--> 321

-- It does not wait for a lock that its caller holds.
UPDATE t SET n = n + 1;
CALL run('BEGIN TRANSACTION; DELETE FROM t; COMMIT;');
--! deadlock: the lock on table T waits for the caller's transaction
ROLLBACK;
SELECT (SELECT SUM(n) FROM t), (SELECT SUM(n) FROM log);
--> 1|1

-- A handler rolls nothing back by itself.
CALL run('BEGIN TRANSACTION; INSERT INTO t VALUES (2); SELECT 1 / 0; EXCEPTION WHEN OTHER THEN COMMIT;');
CALL run('BEGIN TRANSACTION; INSERT INTO t VALUES (4); SELECT 1 / 0; EXCEPTION WHEN OTHER THEN ROLLBACK; RAISE;');
--! Division by zero
SELECT SUM(n) FROM t;
--> 3
CALL run('ALTER SESSION SET AUTOCOMMIT = FALSE;');
--! cannot change inside a procedure
