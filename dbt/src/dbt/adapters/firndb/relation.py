"""How relations and columns are named and typed."""

from __future__ import annotations

from dataclasses import dataclass, field

from dbt.adapters.base.column import Column
from dbt.adapters.base.relation import BaseRelation
from dbt.adapters.contracts.relation import Policy
from dbt.adapters.utils import classproperty
from dbt_common.dataclass_schema import StrEnum


class FirndbRelationType(StrEnum):
    Table = "table"
    View = "view"
    CTE = "cte"
    MaterializedView = "materialized_view"
    DynamicTable = "dynamic_table"
    Ephemeral = "ephemeral"
    External = "external"


@dataclass
class Unquoted(Policy):
    """Names fold to upper case, so that users need not quote them either."""

    database: bool = False
    schema: bool = False
    identifier: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class FirndbRelation(BaseRelation):
    type: FirndbRelationType | None = None  # type: ignore[assignment]
    quote_policy: Unquoted = field(default_factory=Unquoted)
    require_alias: bool = False

    @classproperty
    def get_relation_type(cls) -> object:
        return FirndbRelationType

    @property
    def keyword(self) -> str:
        """What follows CREATE, ALTER or DROP."""
        return str(self.type or "table").replace("_", " ")


@dataclass
class FirndbColumn(Column):
    def is_integer(self) -> bool:
        return self.dtype.lower() == "int" or super().is_integer()

    def is_numeric(self) -> bool:
        return self.dtype.lower() == "number" or super().is_numeric()

    @classmethod
    def string_type(cls, size: int) -> str:
        return f"VARCHAR({size})"

    @classmethod
    def from_description(cls, name: str, raw_data_type: str) -> Column:
        # dbt would drop the size of any other type, such as a timestamp's precision.
        if raw_data_type.upper().startswith(("VARCHAR", "NUMBER")):
            return super().from_description(name, raw_data_type)
        return cls(name, raw_data_type)
