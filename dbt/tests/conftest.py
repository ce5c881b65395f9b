import os

import pytest

pytest_plugins = ["dbt.tests.fixtures.project"]

os.environ["DO_NOT_TRACK"] = "1"


@pytest.fixture(scope="class")
def dbt_profile_target(tmp_path_factory):
    # dbt's suite expects the catalog to spell the database as the profile does.
    return {"type": "firndb", "path": str(tmp_path_factory.mktemp("db")), "database": "MAIN", "threads": 4}
