CREATE TABLE events AS SELECT 1 AS event_id, 7 AS user_id, 'signed in' AS message;
