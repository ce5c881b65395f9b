{# Columns, the catalog for docs, comments and freshness. #}

{% macro firndb_literal(text) -%}
  '{{ text | replace('\\', '\\\\') | replace("'", "''") }}'
{%- endmacro %}

{% macro firndb__get_columns_in_relation(relation) %}
  {% set columns = [] %}
  {% for name, type in adapter.describe_relation(relation) %}
    {% do columns.append(api.Column.from_description(name, type)) %}
  {% endfor %}
  {% do return(columns) %}
{% endmacro %}

{% macro firndb__get_catalog(information_schema, schemas) %}
  {% call statement('catalog', fetch_result=true) %}
    select
      t.table_catalog as "table_database", t.table_schema as "table_schema", t.table_name as "table_name",
      t.table_type as "table_type", t.comment as "table_comment", null::text as "table_owner",
      c.column_name as "column_name", c.ordinal_position as "column_index", c.data_type as "column_type",
      c.comment as "column_comment"
      {% for column, label, description in [
        ('row_count', 'Rows', 'The rows in the table'),
        ('bytes', 'Size', 'The stored size of its partitions'),
        ('clustering_key', 'Clustering key', 'The order that its partitions are kept in'),
      ] %},
        '{{ label }}' as "stats:{{ column }}:label", t.{{ column }} as "stats:{{ column }}:value",
        '{{ description }}' as "stats:{{ column }}:description",
        t.{{ column }} is not null as "stats:{{ column }}:include"
      {% endfor %}
    from {{ information_schema }}.tables as t
    join {{ information_schema }}.columns as c using (table_schema, table_name)
    where upper(t.table_schema) in ({% for schema in schemas %} upper({{ firndb_literal(schema) }}), {% endfor %} null)
    order by 2, 3, "column_index"
  {% endcall %}
  {% do return(load_result('catalog').table) %}
{% endmacro %}

{% macro firndb__alter_relation_comment(relation, comment) %}
  comment on {{ relation.keyword }} {{ relation.render() }} is {{ firndb_literal(comment) }}
{% endmacro %}

{% macro firndb__alter_column_comment(relation, columns) %}
  {% if not relation.is_table %}
    {% do exceptions.warn("The columns of " ~ relation ~ " keep no comments, since it is a " ~ relation.keyword) %}
    {% do return('') %}
  {% endif %}
  {% for name, column in columns.items() %}
    comment on column {{ relation.render() }}.{{ adapter.quote(name) if column.quote else name }}
      is {{ firndb_literal(column.description) }};
  {% endfor %}
{% endmacro %}

{# dbt asks for one source at a time. #}
{% macro firndb__get_relation_last_modified(information_schema, relations) %}
  {% set source = relations[0] %}
  {% call statement('last_modified', fetch_result=true) %}
    show versions in table {{ source.render() }};
    select
      {{ firndb_literal(source.schema) }} as "schema", {{ firndb_literal(source.identifier) }} as "identifier",
      max("committed_on") as "last_modified", {{ current_timestamp() }} as "snapshotted_at"
    from table(result_scan(last_query_id()))
  {% endcall %}
  {% do return(load_result('last_modified')) %}
{% endmacro %}
