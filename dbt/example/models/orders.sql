{{ config(materialized='incremental', unique_key='id', cluster_by=['day']) }}

select * from {{ ref('stg_orders') }}
{% if is_incremental() %}
where updated_at >= (select max(updated_at) from {{ this }})
{% endif %}
