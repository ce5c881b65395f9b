-- While nothing has changed, the stored rows answer.
CREATE TABLE t (g INT, n INT) MAX_PARTITION_ROWS = 10;
INSERT INTO t SELECT SEQ4() % 2, 1 FROM TABLE(GENERATOR(ROWCOUNT => 100));
CREATE MATERIALIZED VIEW sums (g, total) AS SELECT g, SUM(n) FROM t GROUP BY g;
SELECT * FROM sums;
--> 0|50
--> 1|50
--? partitions_scanned == 1

-- A read is never stale: not after a commit, a cached result or the transaction's own writes.
INSERT INTO t VALUES (0, 5);
SELECT * FROM sums;
--> 0|55
--> 1|50
--? partitions_scanned >= 10
--@ serve
SELECT total FROM sums WHERE g = 0;
--> 55
--? partitions_scanned <= 2
BEGIN;
DELETE FROM t WHERE g = 0;
SELECT total FROM sums WHERE g = 0;
--> (no rows)
--@ session other
SELECT total FROM sums WHERE g = 0;
--> 55
--@ session main
ROLLBACK;
CREATE TABLE u AS SELECT 7::INT AS g, 1::INT AS n;
ALTER TABLE t SWAP WITH u;
SELECT * FROM sums;
--> 7|1

-- What reads it reads its tables.
CREATE DYNAMIC TABLE above TARGET_LAG = '1 minute' AS SELECT total FROM sums;
INSERT INTO t VALUES (7, 1);
ALTER DYNAMIC TABLE above REFRESH;
SELECT * FROM above;
--> 2
CREATE TEMPORARY TABLE t (g INT, n INT);
SELECT * FROM sums;
--> 7|2

DELETE FROM sums;
--! materialized view SUMS is read-only
CREATE TABLE copied CLONE sums;
--! can only be read by a query
CREATE MATERIALIZED VIEW lucky AS SELECT RANDOM() AS r FROM u;
--! time or on chance
SHOW MATERIALIZED VIEWS;
SELECT "name" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> SUMS
DESCRIBE MATERIALIZED VIEW sums;
DROP DYNAMIC TABLE sums;
--! not a dynamic table
DROP MATERIALIZED VIEW sums;
SELECT * FROM sums;
--! does not exist
