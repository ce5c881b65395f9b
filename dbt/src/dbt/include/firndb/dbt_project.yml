name: dbt_firndb
config-version: 2
macro-paths: [macros]
