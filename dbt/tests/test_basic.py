"""The basic suite of dbt-tests-adapter."""

import pytest
from dbt.tests.adapter.basic import (
    expected_catalog,
    test_adapter_methods,
    test_base,
    test_docs_generate,
    test_empty,
    test_ephemeral,
    test_generic_tests,
    test_incremental,
    test_singular_tests,
    test_singular_tests_ephemeral,
    test_snapshot_check_cols,
    test_snapshot_timestamp,
    test_table_materialization,
    test_validate_connection,
)
from dbt.tests.util import AnyInteger, AnyString


class TestSimpleMaterializations(test_base.BaseSimpleMaterializations):
    pass


class TestAdapterMethod(test_adapter_methods.BaseAdapterMethod):
    pass


class TestEmpty(test_empty.BaseEmpty):
    pass


class TestEphemeral(test_ephemeral.BaseEphemeral):
    pass


class TestGenericTests(test_generic_tests.BaseGenericTests):
    pass


class TestIncremental(test_incremental.BaseIncremental):
    pass


class TestIncrementalNotSchemaChange(test_incremental.BaseIncrementalNotSchemaChange):
    pass


class TestIncrementalBadStrategy(test_incremental.BaseIncrementalBadStrategy):
    pass


class TestSingularTests(test_singular_tests.BaseSingularTests):
    pass


class TestSingularTestsEphemeral(test_singular_tests_ephemeral.BaseSingularTestsEphemeral):
    pass


class TestSnapshotCheckCols(test_snapshot_check_cols.BaseSnapshotCheckCols):
    pass


class TestSnapshotTimestamp(test_snapshot_timestamp.BaseSnapshotTimestamp):
    pass


class TestTableMaterialization(test_table_materialization.BaseTableMaterialization):
    pass


class TestValidateConnection(test_validate_connection.BaseValidateConnection):
    pass


def table_stats():
    def stat(id, label):
        return {"id": id, "label": label, "value": AnyInteger(), "description": AnyString(), "include": True}

    has_stats = {**expected_catalog.no_stats()["has_stats"], "value": True}
    return {"has_stats": has_stats, "row_count": stat("row_count", "Rows"), "bytes": stat("bytes", "Size")}


CATALOG = {
    "role": None,
    "id_type": "NUMBER",
    "text_type": "TEXT",
    "time_type": "TIMESTAMP_NTZ",
    "view_type": "VIEW",
    "table_type": "BASE TABLE",
    "seed_stats": table_stats(),
    "case": str.upper,
}


class TestDocsGenerate(test_docs_generate.BaseDocsGenerate):
    @pytest.fixture(scope="class")
    def expected_catalog(self, project):
        return expected_catalog.base_expected_catalog(project, model_stats=expected_catalog.no_stats(), **CATALOG)


class TestDocsGenReferences(test_docs_generate.BaseDocsGenReferences):
    @pytest.fixture(scope="class")
    def expected_catalog(self, project):
        stats = {"model_stats": table_stats(), "view_summary_stats": expected_catalog.no_stats()}
        catalog = expected_catalog.expected_references_catalog(project, bigint_type="NUMBER", **stats, **CATALOG)
        # The seed quotes its columns, but this alias is unquoted.
        columns = catalog["nodes"]["model.test.view_summary"]["columns"]
        columns["CT"] = {**columns.pop("ct"), "name": "CT"}
        return catalog
