"""What the basic suite leaves out: incremental strategies, dynamic tables, contracts and the example project."""

import json
import shutil
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path
from textwrap import dedent

import firndb
import pytest
from dbt.tests.adapter.incremental import test_incremental_on_schema_change
from dbt.tests.util import run_dbt, write_file


def select(project, query):
    return project.run_sql(query.replace("@", project.test_schema + "."), fetch="all")


class TestIncrementalOnSchemaChange(test_incremental_on_schema_change.BaseIncrementalOnSchemaChange):
    pass


class TestStrategies:
    CONFIGS = {
        "appended": "incremental_strategy='append'",
        "merged": "unique_key=['shop', 'id'], merge_exclude_columns=['note']",
        "replaced": "incremental_strategy='delete+insert', unique_key=['shop', 'id']",
    }

    @pytest.fixture(scope="class")
    def models(self):
        model = "{{{{ config(materialized='incremental', {}) }}}} select * from {{{{ target.schema }}}}.news"
        return {f"{name}.sql": model.format(config) for name, config in self.CONFIGS.items()}

    def test_each_strategy_applies_new_rows_whole_or_not_at_all(self, project):
        def run(values, **expectation):
            select(project, f"create or replace table @news as select * from values {values} as v (shop, id, n, note)")
            run_dbt(["run"], **expectation)
            return [select(project, f"select id, n, note from @{name} order by 1, 2") for name in self.CONFIGS]

        run("(1, 1, 10, 'a'), (1, 2, 20, 'a')")
        expected = [
            [(1, 10, "a"), (2, 20, "a"), (2, 21, "b"), (3, 30, "b")],
            [(1, 10, "a"), (2, 21, "a"), (3, 30, "b")],
            [(1, 10, "a"), (2, 21, "b"), (3, 30, "b")],
        ]
        assert run("(1, 2, 21, 'b'), (1, 3, 30, 'b')") == expected
        assert run("(1, 1, 'no number', 'c')", expect_pass=False) == expected


class TestChangingAModel:
    def test_a_model_becomes_any_kind_and_a_dynamic_table_keeps_its_history(self, project):
        def run(config, query="select n from {{ target.schema }}.source", **expectation):
            write_file(f"{{{{ config({config}) }}}} {query}", project.project_root, "models", "model.sql")
            run_dbt(["run"], **expectation)
            facts = "select table_type, clustering_key from information_schema.tables where table_name = 'MODEL'"
            return *select(project, facts)[0], [n for (n,) in select(project, "select * from @model order by 1")]

        Path(project.project_root, "models").mkdir(exist_ok=True)
        select(project, "create table @source as select 1 as n")
        assert run("materialized='table', cluster_by='n'") == ("BASE TABLE", "LINEAR(N)", [1])
        assert run("materialized='table'", "select 1 / 0 as n", expect_pass=False) == ("BASE TABLE", "LINEAR(N)", [1])
        assert run("materialized='dynamic_table', target_lag='1 hour'") == ("DYNAMIC TABLE", None, [1])
        select(project, "create stream @news on dynamic table @model")
        select(project, "insert into @source values (2)")
        assert run("materialized='dynamic_table', cluster_by=['n']") == ("DYNAMIC TABLE", "LINEAR(N)", [1, 2])
        assert select(project, "select n from @news") == [(2,)]
        assert run("materialized='materialized_view'") == ("MATERIALIZED VIEW", None, [1, 2])
        assert run("materialized='incremental'") == ("BASE TABLE", None, [1, 2])


class TestPortableSql:
    """dbt's cross-database macros, in a model with a contract and a unit test."""

    EXPRESSIONS = {
        "dateadd('day', 2, date(2026, 1, 31))": "2026-02-02",
        "datediff(\"'2025-12-31'\", \"'2026-01-01'\", 'year')": "1",
        "date_trunc('month', date(2026, 2, 9))": "2026-02-01",
        "last_day(date(2026, 2, 9), 'quarter')": "2026-03-31",
        "split_part(\"'a|b'\", \"'|'\", -1)": "b",
        "position(\"'b'\", \"'abc'\")": "2",
        "right(\"'abc'\", 2)": "bc",
        "concat([\"'a'\", 1])": "a1",
        "hash(1)": "c4ca4238a0b923820dcc509a6f75849b",
        "safe_cast(\"'x'\", dbt.type_int())": None,
        "cast_bool_to_text('1 = 1')": "true",
        "cast(1.5, dbt.type_numeric())": "1.500000",
        "array_concat(array_append(array_construct([1]), 2), array_construct([]))": "[1,2]",
        "bool_or('n > 1')": "true",
        "any_value(7)": "7",
        "listagg('n', \"'-'\", 'order by n desc')": "3-2-1",
        "listagg('n', \"'-'\", 'order by n', 2)": "1-2",
    }
    SCHEMA = """
        models:
          - name: positive
            config: {materialized: table, contract: {enforced: true}}
            columns:
              - {name: n, data_type: int, constraints: [{type: not_null}, {type: check, expression: n > 0}]}
        unit_tests:
          - name: doubles
            model: positive
            given: [{input: ref('numbers'), rows: [{n: 4}]}]
            expect: {rows: [{n: 8}]}
    """

    @pytest.fixture(scope="class")
    def models(self):
        columns = ", ".join(f"({{{{ dbt.{call} }}}})::text as c{n}" for n, call in enumerate(self.EXPRESSIONS))
        return {
            "numbers.sql": "select generated_number::int as n from ({{ dbt.generate_series(3) }})",
            "days.sql": "{{ dbt.date_spine('day', dbt.date(2026, 1, 1), dbt.date(2026, 1, 3)) }}",
            "results.sql": f"select {columns} from {{{{ ref('numbers') }}}}",
            "positive.sql": "select n * 2 as n from {{ ref('numbers') }}",
            "schema.yml": dedent(self.SCHEMA),
        }

    def test_they_give_what_they_do_elsewhere(self, project):
        run_dbt(["build"])
        assert select(project, "select * from @results") == [tuple(self.EXPRESSIONS.values())]
        assert select(project, "select * from @days order by 1") == [(date(2026, 1, 1),), (date(2026, 1, 2),)]
        with pytest.raises(firndb.IntegrityError):
            select(project, "insert into @positive values (0)")


def test_the_example_project_builds_again_and_is_cloned_without_a_copy(tmp_path):
    project = tmp_path / "example"
    shutil.copytree(Path(__file__).parents[1] / "example", project, ignore=shutil.ignore_patterns("shop", "target"))

    def dbt(*arguments):
        command = [Path(sys.executable).with_name("dbt"), *arguments, "--project-dir", ".", "--profiles-dir", "."]
        ran = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
        assert ran.returncode == 0, ran.stdout + ran.stderr

    dbt("build")
    orders = project / "seeds/raw_orders.csv"
    orders.write_text(orders.read_text().replace("placed,12.25,2026-01-06", "returned,12.25,2026-01-07"))
    dbt("build")
    dbt("source", "freshness")
    assert json.loads((project / "target/sources.json").read_text())["results"][0]["status"] == "pass"
    dbt("docs", "generate")
    customers = json.loads((project / "target/catalog.json").read_text())["nodes"]["model.shop.customers"]
    assert customers["columns"]["SPENT"]["comment"] == "The total of the orders that weren't returned."
    shutil.copytree(project / "target", project / "prod")
    dbt("clone", "--target", "dev", "--state", "prod")

    with firndb.connect(project / "shop") as con:
        con.execute("USE SCHEMA dev")
        assert con.sql("SELECT name, spent FROM customers ORDER BY id").fetchall() == [
            ("Ann", 20),
            ("O'Neil", Decimal("35.50")),
            ("Zoë", 0),
        ]
        assert con.sql("SELECT * FROM daily_revenue").fetchall() == [(date(2026, 1, 5), Decimal("55.50"))]
        history = "SELECT status, dbt_valid_to::DATE FROM order_history WHERE id = 3 ORDER BY dbt_valid_from"
        assert con.sql(history).fetchall() == [("placed", date(2026, 1, 7)), ("returned", None)]
        assert [change.operation for change in con.table("orders").history()] == ["CLONE"]
