-- A result is shared between processes, until anything that it depends on changes.
CREATE TABLE t AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 10));
CREATE TABLE unrelated (n INT);
CREATE VIEW v AS SELECT n FROM t WHERE n < 5;
SELECT SUM(n) FROM v;
--? result_cached == 0
--@ session other
INSERT INTO unrelated VALUES (1);
ALTER SESSION SET QUERY_TAG = 'no part of the key';
SELECT SUM(n) FROM v;
--> 10
--? result_cached == 1
--? partitions_scanned == 0
--@ session main
DELETE FROM t WHERE n = 4;
SELECT SUM(n) FROM v;
--> 6
CREATE OR REPLACE VIEW v AS SELECT n FROM t WHERE n < 3;
SELECT SUM(n) FROM v;
--> 3
CREATE TABLE u AS SELECT 1 AS n;
ALTER TABLE t SWAP WITH u;
SELECT SUM(n) FROM v;
--> 1
SELECT * FROM t;
ALTER TABLE t ADD COLUMN m INT DEFAULT 7;
SELECT * FROM t;
--> 1|7
CREATE TEMPORARY TABLE t AS SELECT 'mine' AS n;
SELECT * FROM t;
--> mine
DROP TABLE t;

-- Uncommitted writes neither use it nor enter it.
BEGIN;
INSERT INTO t VALUES (2, 2);
SELECT * FROM t;
--> 1|7
--> 2|2
ROLLBACK;
SELECT * FROM t;
--> 1|7
--? result_cached == 1

-- Branches, variables, settings, and functions of the session.
ALTER TABLE t CREATE BRANCH b;
USE BRANCH b;
UPDATE t SET m = 8;
SELECT * FROM t;
--> 1|8
USE BRANCH main;
SELECT * FROM t;
--> 1|7
SET x = 1;
SELECT n + $x FROM t;
SET x = 2;
SELECT n + $x FROM t;
--> 3
SELECT HOUR('2026-01-01 00:00:00 +00:00'::TIMESTAMP_TZ::TIMESTAMP_LTZ) FROM t;
ALTER SESSION SET TIMEZONE = 'Asia/Tokyo';
SELECT HOUR('2026-01-01 00:00:00 +00:00'::TIMESTAMP_TZ::TIMESTAMP_LTZ) FROM t;
--> 9
SELECT LAST_QUERY_ID() FROM t;
SELECT LAST_QUERY_ID() FROM t;
--? result_cached == 0

-- Chance, the time, sequences, streams and the catalog are never cached, even behind a view.
CREATE VIEW chance AS SELECT RANDOM() AS r FROM t;
CREATE SEQUENCE q;
CREATE STREAM s ON TABLE t;
SELECT * FROM chance;
SELECT * FROM chance;
--? result_cached == 0
SELECT CURRENT_DATE FROM t;
SELECT CURRENT_DATE FROM t;
--? result_cached == 0
SELECT n FROM t WHERE EXISTS (SELECT 1 FROM u WHERE SYSDATE() > '2000-01-01');
SELECT n FROM t WHERE EXISTS (SELECT 1 FROM u WHERE SYSDATE() > '2000-01-01');
--? result_cached == 0
SELECT q.NEXTVAL FROM t;
SELECT q.NEXTVAL FROM t;
--? result_cached == 0
INSERT INTO t VALUES (3, 3);
SELECT COUNT(*) FROM s;
--> 1
INSERT INTO unrelated SELECT n FROM s;
SELECT COUNT(*) FROM s;
--> 0
SELECT COUNT(*) FROM information_schema.sequences;
DROP SEQUENCE q;
SELECT COUNT(*) FROM information_schema.sequences;
--> 0

-- A hit renews an entry for a day.
SELECT SUM(m) FROM t;
--@ sleep 80000
SELECT SUM(m) FROM t;
--@ sleep 80000
SELECT SUM(m) FROM t;
--? result_cached == 1
--@ days 1
SELECT SUM(m) FROM t;
--? result_cached == 0
ALTER SESSION SET USE_CACHED_RESULT = FALSE;
SELECT SUM(m) FROM t;
--? result_cached == 0

--@ fresh
-- History that has expired is refused, although its result is still there.
CREATE TABLE t AS SELECT 1 AS n;
SET made = SYSTEM$TABLE_VERSION('t');
UPDATE t SET n = 2;
--@ sleep 80000
SELECT n FROM t AT(VERSION => $made);
SELECT n FROM t AT(VERSION => $made);
--> 1
--? result_cached == 1
--@ sleep 10000
SELECT n FROM t AT(VERSION => $made);
--! not available
