CREATE TABLE customers (id INT, city VARCHAR);
CREATE TABLE customer_history (id INT, city VARCHAR, valid_from TIMESTAMP, valid_to TIMESTAMP, is_current BOOLEAN);
