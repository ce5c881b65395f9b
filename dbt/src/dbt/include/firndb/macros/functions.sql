{# dbt's cross-database functions, where Snowflake's dialect differs from its defaults. #}

{% macro firndb__current_timestamp() -%} current_timestamp() {%- endmacro %}

{% macro firndb__snapshot_get_time() -%} sysdate() {%- endmacro %}

{% macro firndb__snapshot_string_as_time(timestamp) -%} to_timestamp_ntz({{ firndb_literal(timestamp) }}) {%- endmacro %}

{% macro firndb__array_construct(inputs, data_type) -%} array_construct({{ inputs | join(', ') }}) {%- endmacro %}

{% macro firndb__bool_or(expression) -%} boolor_agg({{ expression }}) {%- endmacro %}

{% macro firndb__safe_cast(field, type) -%}
  {%- if type | lower in ['variant', 'object', 'array'] -%}
    cast({{ field }} as {{ type }})
  {%- else -%}
    try_cast(cast({{ field }} as text) as {{ type }})
  {%- endif -%}
{%- endmacro %}
