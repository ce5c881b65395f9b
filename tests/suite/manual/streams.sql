CREATE TABLE customers AS SELECT 1 AS id, 'Ann' AS name;
CREATE TABLE orders (id INT, customer INT, amount INT);
ALTER TABLE orders SET OFFSET 'queue-0' = '1100';
