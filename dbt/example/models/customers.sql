{{ config(materialized='table', persist_docs={'relation': true, 'columns': true}) }}

select c.id, c.name, count(o.id) as orders, coalesce(sum(o.amount), 0) as spent
from {{ ref('raw_customers') }} as c
left join {{ ref('orders') }} as o on o.customer_id = c.id and o.status != 'returned'
group by all
