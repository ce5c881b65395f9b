import os

import pytest

pytest_plugins = ["dbt.tests.fixtures.project"]

os.environ["DO_NOT_TRACK"] = "1"


@pytest.fixture(scope="class")
def dbt_profile_target(tmp_path_factory):
    return {"type": "firndb", "path": str(tmp_path_factory.mktemp("db")), "threads": 4}
