{# Creating, changing and dropping schemas and relations. #}

{% macro firndb__create_schema(relation) %}
  {% call statement('create_schema') %}
    create database if not exists {{ relation.include(schema=false, identifier=false) }};
    create schema if not exists {{ relation.without_identifier() }}
  {% endcall %}
{% endmacro %}

{% macro firndb__create_table_as(temporary, relation, sql, language='sql') %}
  {% if language != 'sql' %}
    {% do exceptions.raise_compiler_error("firndb does not run " ~ language ~ " models; write this one in SQL") %}
  {% endif %}
  {% set lifetime = 'temporary' if temporary else 'transient' if config.get('transient') else '' %}
  {% set clustering = '' if temporary else firndb_cluster_by() %}
  {{ config.get('sql_header') or '' }}
  create or replace {{ lifetime }} table {{ relation.render() }}
  {% if config.get('contract').enforced and not temporary %}
    {{ get_assert_columns_equivalent(sql) }}
    {{ get_table_columns_and_constraints() }}
    {% set sql = get_select_subquery(sql) %}
  {% endif %}
  {{ clustering }} as (
    {{ sql }}
  );
  {% if clustering %} alter table {{ relation.render() }} recluster; {% endif %}
{% endmacro %}

{% macro firndb__create_view_as(relation, sql) %}
  {{ config.get('sql_header') or '' }}
  {% if config.get('contract').enforced %} {{ get_assert_columns_equivalent(sql) }} {% endif %}
  create or replace view {{ relation.render() }} as (
    {{ sql }}
  );
{% endmacro %}

{% macro firndb_cluster_by() %}
  {% set key = config.get('cluster_by') %}
  {% do return('cluster by (' ~ (key if key is string else key | join(', ')) ~ ')' if key else '') %}
{% endmacro %}

{% macro firndb__get_drop_sql(relation) %}
  drop {{ relation.keyword }} if exists {{ relation.render() }}
{% endmacro %}

{% macro firndb__rename_relation(from_relation, to_relation) %}
  {% call statement('rename_relation') %}
    alter {{ from_relation.keyword }} {{ from_relation.render() }} rename to {{ to_relation.render() }}
  {% endcall %}
{% endmacro %}

{% macro firndb__alter_column_type(relation, column_name, new_column_type) %}
  {% call statement('alter_column_type') %}
    alter table {{ relation.render() }} alter column {{ adapter.quote(column_name) }} set data type {{ new_column_type }}
  {% endcall %}
{% endmacro %}

{% macro firndb__alter_relation_add_remove_columns(relation, add_columns, remove_columns) %}
  {% do create_columns(relation, add_columns or []) %}
  {% if remove_columns %}
    {% call statement('drop_columns') %}
      alter table {{ relation.render() }} drop column {{ remove_columns | map(attribute='quoted') | join(', ') }}
    {% endcall %}
  {% endif %}
{% endmacro %}

{% macro firndb__can_clone_table() %}
  {% do return(true) %}
{% endmacro %}

{% macro firndb__apply_grants(relation, grant_config, should_revoke=true) %}
  {% if grant_config %}
    {% do exceptions.raise_compiler_error("firndb has no roles or grants; remove `grants` from " ~ relation) %}
  {% endif %}
{% endmacro %}

{% macro firndb__reset_csv_table(model, full_refresh, old_relation, agate_table) %}
  {# Loading replaces the rows, so that a seed which fails keeps its old ones. #}
  {% if agate_table.rows and not full_refresh %} {% do return('') %} {% endif %}
  {% do return(default__reset_csv_table(model, full_refresh, old_relation, agate_table)) %}
{% endmacro %}

{% macro firndb__load_csv_rows(model, agate_table) %}
  {% do return(adapter.load_seed(this, get_seed_column_quoted_csv(model, agate_table.column_names), agate_table)) %}
{% endmacro %}

{% macro firndb__get_binding_char() %}
  {% do return('?') %}
{% endmacro %}
