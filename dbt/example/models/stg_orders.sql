select id, customer_id, status, amount, updated_at::date as day, updated_at
from {{ ref('raw_orders') }}
