{# New rows go to a temporary table, and from there into the model in one transaction. #}

{% materialization incremental, adapter='firndb' %}
  {% set existing = load_cached_relation(this) %}
  {% set strategy = adapter.get_incremental_strategy_macro(context, config.get('incremental_strategy') or 'default') %}
  {% set on_schema_change = incremental_validate_on_schema_change(config.get('on_schema_change'), default='ignore') %}
  {% set target = firndb_begin_model('table') %}

  {% if not existing or not existing.is_table or should_full_refresh() %}
    {% do firndb_build(target, get_create_table_as_sql(false, target, sql)) %}
  {% else %}
    {% set news = make_temp_relation(target) %}
    {% do run_query(get_create_table_as_sql(true, news, sql)) %}
    {% if not config.get('contract').enforced %}
      {% do adapter.expand_target_column_types(from_relation=news, to_relation=target) %}
    {% endif %}
    {% set columns = process_schema_changes(on_schema_change, news, existing) or adapter.get_columns_in_relation(existing) %}
    {% if firndb_cluster_by() %}
      {% do run_query('alter table ' ~ target.render() ~ ' ' ~ firndb_cluster_by()) %}
    {% endif %}
    {% do run_query('begin') %}
    {% call statement('main') %}
      {{ strategy({
        'target_relation': target,
        'temp_relation': news,
        'unique_key': config.get('unique_key'),
        'dest_columns': columns,
        'incremental_predicates': config.get('predicates') or config.get('incremental_predicates'),
      }) }}
    {% endcall %}
    {% do run_query('commit') %}
    {% do adapter.drop_relation(news) %}
  {% endif %}

  {% do return(firndb_end_model(target)) %}
{% endmaterialization %}

{% macro firndb__get_incremental_default_sql(arguments) %}
  {% do return((get_incremental_merge_sql if arguments.unique_key else get_incremental_append_sql)(arguments)) %}
{% endmacro %}
