-- A producer's position commits with its rows.
CREATE TABLE t (id INT);
SELECT SYSTEM$OFFSET('t', 'feed');
--> NULL
BEGIN;
INSERT INTO t VALUES (1);
ALTER TABLE t SET OFFSET 'feed' = '1' IF NULL;
SELECT SYSTEM$OFFSET('t', 'feed');
--> 1
--@ session other
SELECT SYSTEM$OFFSET('t', 'feed');
--> NULL
--@ session main
COMMIT;
BEGIN;
INSERT INTO t VALUES (1);
ALTER TABLE t SET OFFSET 'feed' = '1' IF NULL;
--! is '1', not NULL
COMMIT;
--! nothing was committed
BEGIN;
ALTER TABLE t SET OFFSET 'feed' = '2' IF '1';
ROLLBACK;
SELECT COUNT(*), SYSTEM$OFFSET('t', 'feed'), SYSTEM$OFFSET('t', 'FEED') FROM t;
--> 1|1|NULL
SET channel = 'feed';
ALTER TABLE t SET OFFSET $channel = (SELECT MAX(id) + 6 FROM t);
TRUNCATE t;
SELECT SYSTEM$OFFSET('t', 'feed');
--> 7
ALTER TABLE t SET OFFSET 'feed' = NULL IF '7';
SELECT SYSTEM$OFFSET('t', 'feed');
--> NULL
ALTER TABLE t SET OFFSET 'feed' = REPEAT('x', 2000);
--! 1024 bytes

--@ fresh
-- Moving an offset is no change to a stream.
CREATE TABLE t (id INT);
CREATE STREAM s ON TABLE t;
ALTER TABLE t SET OFFSET 'feed' = 'a';
SELECT SYSTEM$STREAM_HAS_DATA('s');
--> false
