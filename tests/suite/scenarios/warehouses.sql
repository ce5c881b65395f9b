-- Defining and listing warehouses, which starts no worker. On a cluster, sessions begin on TEST_CLUSTER.
USE WAREHOUSE NONE;
CREATE WAREHOUSE etl WITH WAREHOUSE_SIZE = 'x-large' AUTO_SUSPEND = 60 MAX_CLUSTER_COUNT = 3 MIN_CLUSTER_COUNT = 2
  SCALING_POLICY = ECONOMY, COMMENT = 'nightly';
--> Warehouse ETL successfully created.
CREATE WAREHOUSE "bi" WORKERS = ('127.0.0.1:7001', 'https://[::1]:7002') INITIALLY_SUSPENDED = TRUE AUTO_SUSPEND = NULL;
SHOW WAREHOUSES;
SELECT "name", "state", "size", "workers", "started_clusters", "auto_suspend", "scaling_policy", "process_ids", "comment"
FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) WHERE "name" <> 'TEST_CLUSTER';
--> ETL|STARTED|X-Large|NULL|2|60|ECONOMY|NULL|nightly
--> bi|SUSPENDED|NULL|127.0.0.1:7001, https://[::1]:7002|0|NULL|STANDARD|NULL|NULL
CREATE WAREHOUSE etl;
--! warehouse ETL already exists
CREATE WAREHOUSE IF NOT EXISTS etl WAREHOUSE_SIZE = SMALL;
--> Statement executed successfully (warehouse ETL already exists).

-- What is not honoured is refused, and changes nothing.
CREATE WAREHOUSE w RESOURCE_MONITOR = 'm';
--! invalid property RESOURCE_MONITOR: that warehouse takes .*WORKERS
CREATE WAREHOUSE w WITH TAG (a = 'b');
--! expected
CREATE OR REPLACE WAREHOUSE IF NOT EXISTS w;
--! incompatible
CREATE OR REPLACE WAREHOUSE etl WAREHOUSE_SIZE = HUGE;
--! WAREHOUSE_SIZE cannot be HUGE
CREATE WAREHOUSE w SCALING_POLICY = 'eager';
--! STANDARD or ECONOMY
CREATE WAREHOUSE w MAX_CONCURRENCY_LEVEL = 0;
--! from 1 to 1000
CREATE WAREHOUSE w AUTO_SUSPEND = -1;
--! AUTO_SUSPEND = -1 is invalid
CREATE WAREHOUSE w WORKERS = ('127.0.0.1');
--! malformed
CREATE WAREHOUSE w WORKERS = ('http://me:secret@127.0.0.1:7001');
--! ^an address in WORKERS is malformed; write 'host:port' or 'https://host:port'$
CREATE WAREHOUSE w WORKERS = ('127.0.0.1:7001', '127.0.0.1:7001');
--! twice
CREATE WAREHOUSE w WORKERS = ();
--! expected
CREATE WAREHOUSE none;
--! choose another name
CREATE WAREHOUSE main.w;
--! in no database
ALTER WAREHOUSE bi SET WAREHOUSE_SIZE = SMALL;
--! warehouse "bi": WORKERS are one cluster
ALTER WAREHOUSE etl SET COMMENT = 'lost' MAX_CLUSTER_COUNT = 1;
--! MIN_CLUSTER_COUNT = 2 is above
ALTER WAREHOUSE etl SET INITIALLY_SUSPENDED = TRUE;
--! invalid property INITIALLY_SUSPENDED
ALTER WAREHOUSE etl RENAME TO "bi";
--! already exists
DESCRIBE WAREHOUSE etl;
SELECT "size", "max_cluster_count", "comment" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> X-Large|3|nightly

-- The session's warehouse.
SELECT CURRENT_WAREHOUSE();
--> NULL
ALTER WAREHOUSE SUSPEND;
--! uses no warehouse
USE WAREHOUSE elt;
--! warehouse ELT does not exist.*did you mean ETL
SET w = 'etl';
USE WAREHOUSE IDENTIFIER($w);
SELECT CURRENT_WAREHOUSE();
--> ETL
USE WAREHOUSE NONE;
SELECT CURRENT_WAREHOUSE();
--> NULL
USE WAREHOUSE etl;

-- Its own idleness suspends it in one process, and SUSPEND in all.
ALTER WAREHOUSE RESUME;
--! not suspended
--@ sleep 100
SHOW WAREHOUSES LIKE 'e%';
SELECT "name", "state", "started_clusters", "is_current" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> ETL|SUSPENDED|0|Y
ALTER WAREHOUSE RESUME;
ALTER WAREHOUSE RESUME IF SUSPENDED;
--@ sleep 5
--@ session other
ALTER WAREHOUSE etl SUSPEND;
ALTER WAREHOUSE etl SUSPEND;
--! so already
--@ session main
SHOW WAREHOUSES LIKE 'etl';
SELECT "state", "started_clusters" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
--> SUSPENDED|0

-- None of these needs the warehouse, which may not resume.
ALTER WAREHOUSE etl SET AUTO_RESUME = FALSE;
CREATE TABLE warehouse (n INT);
INSERT INTO warehouse VALUES (1), (2);
DESCRIBE warehouse;
SELECT table_name FROM information_schema.tables;
--> WAREHOUSE
SELECT SUM(n) FROM warehouse;
--! warehouse ETL (is suspended.*ALTER WAREHOUSE ETL RESUME|cannot run statements in this build.*`workers` feature)
USE WAREHOUSE NONE;
SELECT SUM(n) FROM warehouse;
--> 3
USE WAREHOUSE etl;
SELECT SUM(n) FROM warehouse;
--> 3
--? result_cached == 1

-- The meter is written when the database closes, and keeps the name of the time.
ALTER WAREHOUSE etl UNSET MIN_CLUSTER_COUNT, AUTO_SUSPEND;
ALTER WAREHOUSE etl RENAME TO night;
SELECT CURRENT_WAREHOUSE();
--> NIGHT
ALTER WAREHOUSE night RESUME;
--@ sleep 7
--@ restart
SELECT usage_date, warehouse_name, service_type, busy_seconds, idle_seconds
FROM information_schema.warehouse_metering_history WHERE warehouse_name <> 'TEST_CLUSTER';
--> 2024-10-04|ETL|QUERY|0|130
--> 2024-10-04|NIGHT|QUERY|0|7
SELECT idle_seconds FROM TABLE(information_schema.warehouse_metering_history(
  DATE_RANGE_START => '2024-10-04 23:00', WAREHOUSE_NAME => 'night'));
--> 7
SELECT * FROM TABLE(information_schema.warehouse_metering_history(DATE_RANGE_START => '2024-10-05'));
--> (no rows)
SELECT * FROM TABLE(information_schema.warehouse_metering_history(NAME => 'night'));
--! invalid property NAME

-- Replacing and dropping.
CREATE OR REPLACE WAREHOUSE night;
ALTER WAREHOUSE "bi" UNSET WORKERS;
SHOW WAREHOUSES;
SELECT "name", "size", "max_cluster_count", "auto_resume"
FROM TABLE(RESULT_SCAN(LAST_QUERY_ID())) WHERE "name" <> 'TEST_CLUSTER';
--> NIGHT|X-Small|1|true
--> bi|X-Small|1|true
USE WAREHOUSE night;
DROP WAREHOUSE night;
SELECT CURRENT_WAREHOUSE();
--> NULL
DROP WAREHOUSE night;
--! does not exist
DROP WAREHOUSE IF EXISTS night;
ALTER WAREHOUSE IF EXISTS night SUSPEND;
