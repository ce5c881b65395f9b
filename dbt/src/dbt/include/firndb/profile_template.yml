fixed:
  type: firndb
prompts:
  path:
    hint: the database's directory
  schema:
    hint: where dbt builds its models
    default: public
  threads:
    hint: 1 or more
    type: int
    default: 4
