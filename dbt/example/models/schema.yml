sources:
  # The seed stands in for a table that something else loads.
  - name: landing
    schema: prod
    tables:
      - name: raw_orders
        config:
          freshness:
            warn_after: { count: 1, period: day }

models:
  - name: customers
    description: Each customer's orders, without returns.
    columns:
      - name: id
        data_tests: [unique, not_null]
      - name: spent
        description: The total of the orders that weren't returned.
  - name: orders
    columns:
      - name: customer_id
        data_tests:
          - relationships:
              arguments: { to: "ref('raw_customers')", field: id }
