{# Models that one CREATE OR REPLACE builds, so that readers see the old rows or the new, and a failure keeps the old. #}

{% macro firndb_begin_model(type) %}
  {% set target = this.incorporate(type=type) %}
  {% do apply_grants(target, config.get('grants')) %}
  {{ run_hooks(pre_hooks, inside_transaction=false) }}
  {{ run_hooks(pre_hooks, inside_transaction=true) }}
  {% do return(target) %}
{% endmacro %}

{% macro firndb_build(target, sql) %}
  {% set existing = load_cached_relation(target) %}
  {% if existing and existing.type != target.type %} {% do adapter.drop_relation(existing) %} {% endif %}
  {% call statement('main') %} {{ sql }} {% endcall %}
{% endmacro %}

{% macro firndb_end_model(target) %}
  {% do persist_docs(target, model) %}
  {{ run_hooks(post_hooks, inside_transaction=true) }}
  {{ run_hooks(post_hooks, inside_transaction=false) }}
  {% do return({'relations': [target]}) %}
{% endmacro %}

{% materialization table, adapter='firndb' %}
  {% set target = firndb_begin_model('table') %}
  {% do firndb_build(target, get_create_table_as_sql(false, target, sql)) %}
  {% do return(firndb_end_model(target)) %}
{% endmaterialization %}

{% materialization view, adapter='firndb' %}
  {% set target = firndb_begin_model('view') %}
  {% do firndb_build(target, get_create_view_as_sql(target, sql)) %}
  {% do return(firndb_end_model(target)) %}
{% endmaterialization %}

{% materialization materialized_view, adapter='firndb' %}
  {% set target = firndb_begin_model('materialized_view') %}
  {% set create %}
    {{ config.get('sql_header') or '' }}
    create or replace materialized view {{ target.render() }} {{ firndb_cluster_by() }} as (
      {{ sql }}
    )
  {% endset %}
  {% do firndb_build(target, create) %}
  {% do return(firndb_end_model(target)) %}
{% endmaterialization %}
