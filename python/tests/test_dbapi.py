"""Statements, parameters, cursors and transactions."""

from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import firndb
import numpy
import pandas
import pytest

LONG_QUERY = "SELECT SEQ8() AS n FROM TABLE(GENERATOR(ROWCOUNT => 200000))"
KOLKATA = timezone(timedelta(hours=5, minutes=30))


def ids(con):
    return [id for (id,) in con.execute("SELECT id FROM t ORDER BY id")]


@pytest.mark.parametrize(
    ("column_type", "value"),
    [
        ("BOOLEAN", True),
        ("INT", -(2**63)),
        ("NUMBER(38)", 10**38 - 1),
        ("NUMBER(38, 4)", Decimal("-1234567890123456789012345678901234.5678")),
        ("FLOAT", float("inf")),
        ("VARCHAR", "'); DROP TABLE t; -- \\ ? :x \0 é"),
        ("BINARY", b"\x00\xff"),
        ("DATE", date(1, 1, 1)),
        ("TIME", time(23, 59, 59, 999999)),
        ("TIMESTAMP_NTZ", datetime(9999, 12, 31, 23, 59, 59, 999999)),
        ("TIMESTAMP_NTZ(9)", datetime(1969, 12, 31, 23, 59, 59, 1)),
        ("TIMESTAMP_LTZ", datetime(2026, 3, 1, 12, tzinfo=timezone.utc)),
        ("TIMESTAMP_TZ", datetime(2026, 3, 1, 12, tzinfo=KOLKATA)),
    ],
    ids=lambda given: given if isinstance(given, str) and given.isupper() else "",
)
def test_a_value_and_a_null_come_back_as_they_went_in(con, column_type, value):
    con.execute(f"CREATE TABLE t (id INT, v {column_type})")
    con.executemany("INSERT INTO t VALUES (?, ?)", [(1, value), (2, None)])
    cursor = con.execute("SELECT v FROM t ORDER BY id")
    assert cursor.description[0][:2] == ("V", column_type.split("(")[0])
    [(found,), (null,)] = cursor.fetchall()
    assert (found, type(found), str(found), null) == (value, type(value), str(value), None)
    assert con.execute("SELECT id FROM t WHERE v = :v", {"v": value}).fetchall() == [(1,)]


def test_the_values_of_numpy_and_pandas_are_parameters_too(con):
    given = [
        numpy.int32(7),
        numpy.bool_(True),
        numpy.float32(0.5),
        pandas.NA,
        pandas.NaT,
        numpy.datetime64("NaT", "ns"),
    ]
    assert con.execute("SELECT ?, ?, ?, ?, ?, ?", given).fetchone() == (7, True, 0.5, None, None, None)
    fine = "2026-01-02 03:04:05.123456789"
    spelled = "SELECT TO_CHAR(?, 'YYYY-MM-DD HH24:MI:SS.FF9')"
    for moment in (pandas.Timestamp(fine), numpy.datetime64(fine), pandas.Timestamp(fine, tz=KOLKATA)):
        assert con.execute(spelled, [moment]).fetchone() == (fine,)


def test_dicts_and_lists_are_semi_structured_and_come_back_as_json(con):
    assert con.execute("SELECT ?, GET(?, 1)::INT", [{"a": [1, 2]}, [5, 6]]).fetchone() == ('{"a":[1,2]}', 6)


def test_instants_come_back_in_the_sessions_zone(con):
    con.execute("ALTER SESSION SET TIMEZONE = 'Asia/Kolkata'")
    (instant,) = con.execute("SELECT '2026-03-01 12:00:00 +00:00'::TIMESTAMP_LTZ").fetchone()
    assert instant.isoformat() == "2026-03-01T17:30:00+05:30"


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ([timedelta(1)], firndb.NotSupportedError, "parameter 1 is a datetime.timedelta"),
        ([{1}], firndb.NotSupportedError, "parameter 1 is a set"),
        ([[1, "a"]], firndb.NotSupportedError, "parameter 1 holds list"),
        ([10**38], firndb.DataError, "parameter 1 has more than 38 digits"),
        ([Decimal("1e999999")], firndb.DataError, "parameter 1 has more than 38 digits"),
        (["\ud800"], firndb.DataError, "parameter 1 is not valid Unicode"),
        ("a", firndb.ProgrammingError, "cannot be a str"),
        ([1, 2], firndb.ProgrammingError, "1 positional parameter"),
        ([], firndb.ProgrammingError, "parameter"),
    ],
)
def test_a_bad_parameter_is_named(con, parameters, error, message):
    with pytest.raises(error, match=message):
        con.execute("SELECT ?", parameters)


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("SELEC 1", firndb.ProgrammingError),
        ("SELECT * FROM missing", firndb.ProgrammingError),
        ("SELECT 1; SELECT 2", firndb.ProgrammingError),
        ("SELECT 1 / (id - 1) FROM t", firndb.DataError),
        ("INSERT INTO t VALUES ('x')", firndb.DataError),
        ("INSERT INTO t VALUES (NULL)", firndb.IntegrityError),
        ("INSERT INTO t VALUES (-1)", firndb.IntegrityError),
        ("SELECT * FROM t MATCH_RECOGNIZE (PATTERN (a) DEFINE a AS TRUE)", firndb.NotSupportedError),
        ("SELECT * FROM t AT(OFFSET => -9999999)", firndb.OperationalError),
    ],
)
def test_an_error_has_the_class_that_the_standard_gives_it(con, sql, error):
    con.executescript("CREATE TABLE t (id INT NOT NULL CHECK (id > 0)); INSERT INTO t VALUES (1);")
    with pytest.raises(error):
        con.execute(sql)


def test_a_cursor_steps_through_a_long_result_beside_other_statements(con):
    cursor = con.execute(LONG_QUERY)
    assert cursor.description[0][1] == firndb.NUMBER != firndb.STRING
    assert (cursor.fetchone(), cursor.fetchmany(), cursor.fetchmany(2)) == ((0,), [(1,)], [(2,), (3,)])
    assert con.execute("SELECT 5;").fetchall() == [(5,)]
    assert cursor.fetchall() == [(n,) for n in range(4, 200000)]
    assert (cursor.fetchone(), cursor.rowcount) == (None, -1)


def test_a_result_that_broke_off_never_looks_complete(con):
    failing = f"SELECT 1 / (199999 - n) FROM ({LONG_QUERY})"
    with pytest.raises(firndb.DataError):
        con.executescript(f"{failing}; CREATE TABLE reached (n INT)")
    assert con.execute("SHOW TABLES").fetchall() == []
    cursor = con.execute(failing)
    with pytest.raises(firndb.DataError):
        cursor.fetchall()
    with pytest.raises(firndb.ProgrammingError, match="earlier fetch failed"):
        cursor.fetchone()


def test_executemany_is_all_or_nothing(con):
    con.execute("CREATE TABLE t (id INT NOT NULL)")
    assert con.executemany("INSERT INTO t VALUES (:id)", ({"id": id} for id in range(3))).rowcount == 3
    with pytest.raises(firndb.IntegrityError):
        con.executemany("INSERT INTO t VALUES (?)", [[7], [None]])
    with pytest.raises(firndb.NotSupportedError, match="row 2 of the parameters: parameter 1 is a complex"):
        con.executemany("INSERT INTO t VALUES (?)", [[7], [1j]])
    assert con.executemany("DELETE FROM t WHERE id = ?", [[0], [2], [9]]).rowcount == 2
    assert ids(con) == [1]


def test_statements_commit_by_themselves_unless_told_not_to(con, path):
    con.execute("CREATE TABLE t (id INT)")
    con.execute("INSERT INTO t VALUES (1)")
    con.rollback()
    manual = firndb.connect(path, autocommit=False)
    assert (con.autocommit, manual.autocommit, ids(manual)) == (True, False, [1])
    manual.execute("INSERT INTO t VALUES (2)")
    assert (ids(con), ids(manual)) == ([1], [1, 2])
    manual.commit()
    manual.table("t").append({"id": [3]})
    manual.rollback()
    manual.execute("INSERT INTO t VALUES (4)")
    manual.close()
    assert ids(con) == [1, 2]


def test_a_block_commits_sql_and_table_writes_together_or_not_at_all(con):
    table, other = con.create_table("t", {"id": [1]}), con.new_session()
    with pytest.raises(ZeroDivisionError), con.transaction():
        con.execute("INSERT INTO t VALUES (2)")
        con.execute("CREATE TABLE commits_what_came_before (n INT)")
        table.append({"id": [3]})
        raise ZeroDivisionError
    with con.transaction():
        table.append({"id": [4]})
        con.execute("DELETE FROM t WHERE id = 1")
        assert (table.scan().fetchall(), ids(other)) == ([(2,), (4,)], [1, 2])
        other.execute("ALTER SESSION SET LOCK_TIMEOUT = 0")
        with pytest.raises(firndb.ConflictError):
            other.execute("DELETE FROM t")
        with pytest.raises(firndb.ProgrammingError, match="do not nest"), con.transaction():
            pass
    assert (ids(other), con.in_transaction) == ([2, 4], False)


def test_what_is_closed_says_so(con):
    table, cursor, closed = con.create_table("t", {"id": [1]}), con.execute("SELECT 1"), con.cursor()
    with pytest.raises(firndb.ProgrammingError, match="execute a statement first"):
        closed.fetchone()
    closed.close()
    with pytest.raises(firndb.InterfaceError, match="cursor is closed"):
        closed.execute("SELECT 1")
    con.close()
    con.close()
    for use in (con.cursor, con.commit, cursor.fetchone, table.scan, lambda: con.sql("SELECT 1")):
        with pytest.raises(firndb.InterfaceError, match="connection is closed"):
            use()
