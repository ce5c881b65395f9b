"""The dbt adapter for firndb."""

from dbt.adapters.base.plugin import AdapterPlugin
from dbt.adapters.firndb.adapter import FirndbAdapter
from dbt.adapters.firndb.connections import FirndbCredentials
from dbt.include.firndb import PACKAGE_PATH

Plugin = AdapterPlugin(
    adapter=FirndbAdapter,  # type: ignore[arg-type]
    credentials=FirndbCredentials,
    include_path=PACKAGE_PATH,
)
