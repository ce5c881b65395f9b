"""What dbt asks about a database, and the loading of seeds. The statements that build models are in the macros."""

from __future__ import annotations

from typing import Any

from dbt.adapters.base.impl import ConstraintSupport
from dbt.adapters.base.meta import available
from dbt.adapters.base.relation import BaseRelation
from dbt.adapters.capability import Capability, CapabilityDict, CapabilitySupport, Support
from dbt.adapters.firndb.connections import FirndbConnectionManager
from dbt.adapters.firndb.relation import FirndbColumn, FirndbRelation
from dbt.adapters.sql.impl import SQLAdapter
from dbt_common.contracts.constraints import ConstraintType
from dbt_common.exceptions import DbtDatabaseError

_RELATION_TYPES: dict[str, Any] = {
    "VIEW": "view",
    "MATERIALIZED VIEW": "materialized_view",
    "DYNAMIC TABLE": "dynamic_table",
}
_SEED_ROWS = "dbt_seed_rows"


class FirndbAdapter(SQLAdapter):
    ConnectionManager = FirndbConnectionManager
    Relation = FirndbRelation
    Column = FirndbColumn

    CONSTRAINT_SUPPORT = {
        ConstraintType.check: ConstraintSupport.ENFORCED,
        ConstraintType.not_null: ConstraintSupport.ENFORCED,
        ConstraintType.unique: ConstraintSupport.NOT_ENFORCED,
        ConstraintType.primary_key: ConstraintSupport.NOT_ENFORCED,
        ConstraintType.foreign_key: ConstraintSupport.NOT_ENFORCED,
    }

    _capabilities = CapabilityDict({Capability.TableLastModifiedMetadata: CapabilitySupport(support=Support.Full)})

    @classmethod
    def date_function(cls) -> str:
        return "current_timestamp()"

    def valid_incremental_strategies(self) -> list[str]:
        return ["append", "merge", "delete+insert"]

    def list_schemas(self, database: str) -> list[str]:
        return [name for (name,) in self._select("schema_name", database, "schemata")]

    def check_schema_exists(self, database: str, schema: str) -> bool:
        return self._stored(schema, self.config.quoting["schema"]) in self.list_schemas(self._written(database))

    def list_relations_without_caching(self, schema_relation: BaseRelation) -> list[BaseRelation]:
        database = schema_relation.include(schema=False, identifier=False).render()
        wanted = self._stored(str(schema_relation.schema), schema_relation.quote_policy.schema)
        exactly = {"database": True, "schema": True, "identifier": True}
        found = self._select("table_catalog, table_schema, table_name, table_type", database, "tables")
        return [
            self.Relation.create(catalog, schema, name, _RELATION_TYPES.get(kind, "table"), quote_policy=exactly)
            for catalog, schema, name, kind in found
            if schema == wanted
        ]

    @available.parse_list
    def describe_relation(self, relation: BaseRelation) -> list[tuple[str, str]]:
        """The name and type of each column. dbt also asks about relations that are missing, which have none."""
        try:
            return [row[:2] for row in self.add_query(f"describe {relation.render()}")[1].fetchall()]
        except DbtDatabaseError:
            name = self._stored(str(relation.identifier), relation.quote_policy.identifier)
            if any(other.identifier == name for other in self.list_relations_without_caching(relation)):
                raise
            return []

    @available
    def quote_seed_column(self, column: str, quote_config: bool | None) -> str:
        """Unless the seed says otherwise, only the names that need quotes get them."""
        is_plain = column.isascii() and column.isidentifier()
        return str(super().quote_seed_column(column, not is_plain if quote_config is None else quote_config))

    @available
    def load_seed(self, relation: BaseRelation, columns: str, table: Any) -> str:
        """Replaces the rows in one statement. They cross as text, which converts exactly to any column type."""
        texts = {
            f"column{position}": [None if value is None else str(value) for value in column]
            for position, column in enumerate(table.columns)
        }
        sql = f"insert overwrite into {relation.render()} ({columns}) select * from {_SEED_ROWS}"
        session = self.connections.get_thread_connection().handle.session
        session.register(_SEED_ROWS, texts)
        try:
            self.add_query(sql)
        finally:
            session.unregister(_SEED_ROWS)
        return sql

    def _make_match_kwargs(self, database: str, schema: str, identifier: str) -> dict[str, str]:
        parts = {"database": database, "schema": schema, "identifier": identifier}
        return {part: self._stored(name, self.config.quoting[part]) for part, name in parts.items() if name is not None}

    def _select(self, columns: str, database: str, view: str) -> list[Any]:
        """From a view of INFORMATION_SCHEMA. `database` is written as in SQL, and has nothing if it is missing."""
        is_quoted = database.startswith('"')
        stored = self._stored(database[1:-1].replace('""', '"') if is_quoted else database, is_quoted)
        if stored not in [row[1] for row in self.add_query("show databases")[1].fetchall()]:
            return []
        source = f"{self.quote(stored)}.information_schema.{view}"
        return list(self.add_query(f"select {columns} from identifier(?)", bindings=[source])[1].fetchall())

    def _written(self, database: str) -> str:
        return str(self.quote(database)) if self.config.quoting["database"] else database

    @staticmethod
    def _stored(name: str, is_quoted: bool) -> str:
        return name if is_quoted else name.upper()
