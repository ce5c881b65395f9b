CREATE TABLE customers AS SELECT 1 AS id, 'Ann' AS name;
CREATE TABLE orders AS SELECT * FROM VALUES (1, 1, CURRENT_DATE()), (2, 1, CURRENT_DATE() - 100) AS v (id, customer, placed);
CREATE TABLE old_orders LIKE orders;
