{# A run alters the table in place, which keeps its history and streams, and refreshes it, since no service may be running. #}

{% materialization dynamic_table, adapter='firndb' %}
  {% if config.get('on_configuration_change', 'apply') != 'apply' %}
    {% do exceptions.raise_compiler_error("firndb always applies changes to a dynamic table; remove `on_configuration_change`") %}
  {% endif %}
  {% set existing = load_cached_relation(this) %}
  {% set is_kept = existing and existing.type == 'dynamic_table' and not should_full_refresh() %}
  {% set lag = config.get('target_lag') or 'downstream' %}
  {% set target = firndb_begin_model('dynamic_table') %}
  {% set create %}
    {{ config.get('sql_header') or '' }}
    create or {{ 'alter' if is_kept else 'replace' }} {{ 'transient' if config.get('transient') }}
      dynamic table {{ target.render() }}
      target_lag = {{ 'downstream' if lag | lower == 'downstream' else firndb_literal(lag) }}
      refresh_mode = {{ config.get('refresh_mode') or 'auto' }}
      {{ firndb_cluster_by() }}
    as (
      {{ sql }}
    );
    {% if is_kept %} alter dynamic table {{ target.render() }} refresh {% endif %}
  {% endset %}
  {% do firndb_build(target, create) %}
  {% do return(firndb_end_model(target)) %}
{% endmaterialization %}
