-- Variables and parameters belong to the session, and a statement sets all or none.
SET (a, b) = (1, 'two');
SELECT $a + 1, $B;
--> 2|two
SHOW VARIABLES;
--> A|1
--> B|two
UNSET a;
SELECT $a;
--! \$A does not exist
ALTER SESSION SET TIMEZONE = 'Asia/Tokyo', USE_CACHED_RESULT = FALSE MEMORY_LIMIT = '1.5GB';
SELECT HOUR('2026-01-01 00:00:00 +00:00'::TIMESTAMP_LTZ);
--> 9
ALTER SESSION SET LOCK_TIMEOUT = 5, TIMEZONE = 'Mars/Olympus';
--! unknown time zone
ALTER SESSION SET LOCK_TIMOUT = 5;
--! did you mean LOCK_TIMEOUT
ALTER SESSION SET MEMORY_LIMIT = 'plenty';
--! such as '2GB'
SHOW PARAMETERS LIKE 'lock%';
--> LOCK_TIMEOUT|43200|43200||Seconds to wait for a lock
ALTER SESSION UNSET TIMEZONE, MEMORY_LIMIT;
SELECT HOUR('2026-01-01 00:00:00 +00:00'::TIMESTAMP_LTZ);
--> 0
SELECT 1; SELECT 2;
--! expected the end of the statement
SELECT SYSTEM$TABLE_VERSON('t');
--! did you mean SYSTEM\$TABLE_VERSION

--@ fresh
-- Concatenation binds as addition does.
SELECT 1 || 2 * 3, 'k' || 8 % 7;
--> 16|k1
