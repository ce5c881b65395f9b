{{ config(materialized='dynamic_table', target_lag='1 minute') }}

select day, sum(amount) as revenue
from {{ ref('orders') }}
where status != 'returned'
group by day
