//! Prepared statements and their parameters.

use std::sync::Arc;

use firndb::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use firndb::arrow::util::display::array_value_to_string;
use firndb::{ErrorKind, Parameter, Prepared, QueryResult, Result, Session, Value};

use crate::support::{TestDb, fails, run_of};

fn text(result: Result<QueryResult>) -> Result<String> {
    let mut cells = Vec::new();
    for batch in result? {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            cells.extend(batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap()));
        }
    }
    Ok(cells.join(" "))
}

fn run(session: &mut Session, sql: &str, parameters: &[Parameter]) -> Result<String> {
    text(session.execute_prepared(&Prepared::new(sql)?, parameters))
}

fn session() -> Result<(TestDb, Session)> {
    let db = TestDb::tiny();
    db.table_of("t", &run_of(0..100, 1));
    let session = Session::new(&db)?;
    Ok((db, session))
}

#[test]
fn a_parameter_stands_wherever_a_constant_does() -> Result<()> {
    let (db, mut session) = session()?;
    let version = db.table("t")?.version()?.to_string().parse::<i64>().unwrap();
    run(&mut session, "DELETE FROM t WHERE id < ?", &[50.into()])?;
    let sql = "SELECT id + ? FROM IDENTIFIER(?) AT(VERSION => ?) WHERE id IN (?, ?, 9) ORDER BY id LIMIT ? OFFSET ?";
    let values = [100.into(), "t".into(), version.into(), 3.into(), 4.into(), 1.into(), 1.into()];
    assert_eq!(run(&mut session, sql, &values)?, "104");
    assert_eq!(run(&mut session, "SELECT :2, ?1, :2, '?'", &[1.into(), "it's; --".into()])?, "it's; -- 1 it's; -- ?");
    let named = [Parameter::named("b", 2), Parameter::named("A", 1.5)];
    assert_eq!(run(&mut session, "SELECT :a * :b + :B", &named)?, "5.0");
    run(&mut session, "CREATE TABLE IDENTIFIER(?) AS SELECT ? AS n", &["u".into(), 7.into()])?;
    assert_eq!(run(&mut session, "EXECUTE IMMEDIATE 'SELECT n + ? FROM u' USING (?)", &[1.into()])?, "8");
    Ok(())
}

#[test]
fn a_value_of_every_type_comes_back_as_it_went_in() -> Result<()> {
    let (_db, mut session) = session()?;
    let source = "SELECT TRUE, 1, 1.50, 2.5::FLOAT, 'a', X'FF', '2026-01-02'::DATE, '01:02:03'::TIME, \
        '2026-01-02 03:04:05.123456789'::TIMESTAMP(9), '2026-01-02'::TIMESTAMP_LTZ, \
        '2026-01-02 03:04:05 +02:00'::TIMESTAMP_TZ, PARSE_JSON('[1]'), {'a': 1}, [2]";
    let row: RecordBatch = session.execute(source)?.next().unwrap()?;
    let echo = Prepared::new("SELECT ?")?;
    for column in row.columns() {
        for array in [column.clone(), firndb::arrow::array::new_null_array(column.data_type(), 1)] {
            let back = session.execute_prepared(&echo, &[array.clone().into()])?.next().unwrap()?;
            assert_eq!(back.column(0), &array);
        }
    }
    let values = [Value::Number { digits: -5, scale: 2 }, Value::Timestamp(1), Value::Date(1), Value::Float(-0.0)];
    assert_eq!(
        run(&mut session, "SELECT ?, ?, ?, ?", &values.map(Parameter::from))?,
        "-0.05 1970-01-01T00:00:00.000000001 1970-01-02 0.0"
    );
    Ok(())
}

#[test]
fn parameters_prune_and_tell_cached_results_apart() -> Result<()> {
    let (_db, mut session) = session()?;
    let find = Prepared::new("SELECT id FROM t WHERE id = ?")?;
    for (id, is_cached) in [(5, false), (6, false), (5, true)] {
        assert_eq!(text(session.execute_prepared(&find, &[id.into()]))?, id.to_string());
        let stats = session.monitor().stats();
        assert_eq!((stats.result_cached, stats.partitions_scanned), (is_cached, u64::from(!is_cached)));
    }
    let history = "SELECT COUNT(*) FROM INFORMATION_SCHEMA.QUERY_HISTORY WHERE query_text = ?";
    assert_eq!(run(&mut session, history, &["SELECT id FROM t WHERE id = ?".into()])?, "3");
    fails(session.execute("SELECT ?"), ErrorKind::Invalid, &["is not set"]);
    Ok(())
}

#[test]
fn missing_surplus_and_malformed_values_are_refused() -> Result<()> {
    let (_db, mut session) = session()?;
    let two_rows: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
    for (sql, values, complaint) in [
        ("SELECT ?, ?", vec![1.into()], "has 2 positional parameter(s) but got 1"),
        ("SELECT ?", vec![1.into(), 2.into()], "has 1 positional parameter(s) but got 2"),
        ("SELECT :a", vec![], ":A has no value"),
        ("SELECT :name", vec![Parameter::named("nme", 1)], "no parameter :nme"),
        ("SELECT :a", vec![Parameter::named("a", 1), Parameter::named("A", 1)], "given twice"),
        ("SELECT ?, :1", vec![1.into()], "number all"),
        ("SELECT ?", vec![two_rows.into()], "parameter 1: its array has 2 rows"),
        ("SELECT ?", vec![Value::Number { digits: i128::MAX, scale: 0 }.into()], "out of range"),
        ("SELECT ?", vec![Value::Time(-1).into()], "out of range"),
        ("CREATE VIEW v AS SELECT ? AS n", vec![1.into()], "stored text"),
        ("CREATE TASK k AS DELETE FROM t WHERE id = ?", vec![1.into()], "stored text"),
        ("BEGIN RETURN ?; END", vec![1.into()], "a block"),
    ] {
        fails(run(&mut session, sql, &values), ErrorKind::Invalid, &[complaint]);
    }
    assert_eq!(run(&mut session, "DECLARE a INT DEFAULT 3; BEGIN RETURN (SELECT :a); END", &[])?, "3");
    Ok(())
}

#[test]
fn many_rows_of_parameters_are_one_statement() -> Result<()> {
    let db = TestDb::new();
    let (table, mut session) = (db.table_of("t", &[]), Session::new(&db)?);
    let insert = Prepared::new("INSERT INTO t VALUES (?, ? + 1)")?;
    assert_eq!(text(session.execute_many(&insert, (0..5000).map(|id| [id.into(), 0.into()])))?, "5000");
    assert_eq!(session.monitor().stats().partitions_written, 1);
    assert_eq!(db.read("t"), run_of(0..5000, 1));

    let update = Prepared::new("UPDATE t SET v = v * ? WHERE id < ?")?;
    assert_eq!(text(session.execute_many(&update, [[2.into(), 2.into()], [3.into(), 1.into()]]))?, "3 0");
    assert_eq!(db.read("t")[..3], [(0, 6), (1, 2), (2, 1)]);

    let version = table.version()?;
    session.execute("BEGIN")?;
    for statement in [&insert, &update] {
        let outcome = session.execute_many(statement, [vec![1.into(), 1.into()], vec![1.into()]]);
        fails(outcome, ErrorKind::Invalid, &["row 2 of the parameters"]);
    }
    assert_eq!(text(session.execute_many(&insert, Vec::<[Parameter; 2]>::new()))?, "0");
    session.execute("COMMIT")?;
    assert_eq!(table.version()?, version);
    fails(session.execute_many(&Prepared::new("SELECT ?")?, [[1.into()]]), ErrorKind::Unsupported, &["changes rows"]);
    Ok(())
}
