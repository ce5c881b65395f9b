-- Columns are known by id, not by name or position.
CREATE TABLE t (id INT, score INT, small NUMBER(4,0));
INSERT INTO t VALUES (1, 64, 15);
ALTER TABLE t DROP COLUMN score;
--? partitions_written == 0
ALTER TABLE t ADD COLUMN score INT;
ALTER TABLE t ADD COLUMN tier INT DEFAULT 6;
ALTER TABLE t ALTER COLUMN small SET DATA TYPE NUMBER(20,0);
ALTER TABLE t RENAME COLUMN id TO code;
INSERT INTO t (code, small, score, tier) VALUES (2, 70000000000, 9, NULL);
SELECT code FROM t WHERE score IS NULL AND tier = 6 AND small < 70000000000;
--> 1
SELECT code FROM t WHERE tier IS NULL;
--> 2

--@ fresh
-- Constraints hold for every way of writing, and follow renamed columns.
CREATE TABLE t (
  id INT AUTOINCREMENT START 5 INCREMENT 5 PRIMARY KEY,
  low INT DEFAULT 0 NOT NULL CHECK (low >= 0),
  high INT COMMENT 'the top',
  seen TIMESTAMP_LTZ DEFAULT CURRENT_TIMESTAMP(),
  CONSTRAINT ordered CHECK (low < high));
INSERT INTO t (high) VALUES (1), (NULL);
INSERT INTO t (id, low, high) VALUES (5, 1, 2);
SELECT id, low, high, seen IS NULL FROM t;
--> 5|0|1|false
--> 10|0|NULL|false
--> 5|1|2|false
INSERT INTO t (id) VALUES (NULL);
--! column ID is NOT NULL
INSERT INTO t (low, high) VALUES (3, 3);
--! CHECK constraint ORDERED \(low < high\).*LOW = 3, HIGH = 3
ALTER TABLE t RENAME COLUMN low TO floor;
UPDATE t SET floor = -1;
--! CHECK
MERGE INTO t USING (SELECT 10 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET high = -5;
--! ORDERED
ALTER TABLE t DROP COLUMN high;
--! used by CHECK constraint ORDERED
ALTER TABLE t ALTER COLUMN high SET NOT NULL;
--! column HIGH is NOT NULL
ALTER TABLE t ADD CONSTRAINT small CHECK (high < 2);
--! SMALL
ALTER TABLE t DROP CONSTRAINT ordered;
ALTER TABLE t ALTER floor DROP NOT NULL, floor DROP DEFAULT, high SET DEFAULT 7;
INSERT INTO t (id) VALUES (0);
SELECT floor, high FROM t WHERE id = 0;
--> NULL|7
DESCRIBE TABLE t;
--= name|type|kind|null?|default|primary key|unique key|comment
--> ID|INT|COLUMN|N|IDENTITY START 5 INCREMENT 5|Y|N|NULL
--> FLOOR|INT|COLUMN|Y|NULL|N|N|NULL
--> HIGH|INT|COLUMN|Y|7|N|N|the top
--> SEEN|TIMESTAMP_LTZ(6)|COLUMN|Y|CURRENT_TIMESTAMP()|N|N|NULL
CREATE TABLE u (n INT CHECK (n > 0)) AS SELECT -1;
--! CHECK
SELECT * FROM u;
--! does not exist
CREATE TABLE u (n INT CHECK (m > 0));
--! M
CREATE TABLE u (n INT DEFAULT 'x');
--! column N
CREATE TABLE u (n INT, n INT);
--! already exists
CREATE TABLE child (id INT, parent INT REFERENCES t (id), UNIQUE (id) RELY);
INSERT INTO child VALUES (1, 999), (1, 999);
SELECT constraint_type, rely FROM information_schema.table_constraints WHERE table_name = 'CHILD';
--> FOREIGN KEY|NO
--> UNIQUE|YES

--@ fresh
-- Types only widen.
CREATE TABLE t (s VARCHAR(2), n NUMBER(5,2));
INSERT INTO t VALUES ('ab', 1.5);
ALTER TABLE t ALTER COLUMN s SET DATA TYPE VARCHAR(1);
--! cannot change column S from VARCHAR\(2\) to VARCHAR\(1\)
ALTER TABLE t ALTER COLUMN n TYPE NUMBER(10,1);
--! cannot change
ALTER TABLE t MODIFY (s VARCHAR(5), n NUMBER(30,2));
ALTER TABLE t ADD COLUMN required INT NOT NULL;
--! REQUIRED
ALTER TABLE t ADD COLUMN required INT NOT NULL DEFAULT 1, label VARCHAR;
ALTER TABLE t ADD COLUMN IF NOT EXISTS label VARCHAR;
INSERT INTO t VALUES ('abcde', 1e20, 2, NULL);
SELECT s, n, required FROM t WHERE n < 2;
--> ab|1.5|1
--? partitions_scanned == 1
ALTER TABLE t DROP COLUMN IF EXISTS nothing, label;
ALTER TABLE t DROP COLUMN s, n, required;
--! at least one column
