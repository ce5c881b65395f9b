//! What a program shares with its session: Arrow data by name, and the transaction.

use firndb::arrow::array::{AsArray, record_batch};
use firndb::arrow::datatypes::{self as arrow_schema, Int64Type};
use firndb::{DataFault, Database, ErrorKind, Result, Session};

fn numbers(session: &mut Session, query: &str) -> Result<Vec<i64>> {
    let batches = session.execute(query)?.collect::<Result<Vec<_>>>()?;
    Ok(batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec()).collect())
}

#[test]
fn registered_data_hides_a_table_from_its_session_alone_and_is_never_cached() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::open(directory.path())?;
    let mut session = Session::new(&database)?;
    session.execute("CREATE TABLE t AS SELECT 0 AS n")?;
    for n in [1, 2] {
        session.register("t", record_batch!(("n", Int16, [n]))?)?;
        assert_eq!(numbers(&mut session, "SELECT n FROM t")?, [i64::from(n)]);
    }
    assert_eq!(numbers(&mut Session::new(&database)?, "SELECT n FROM t")?, [0]);
    assert_eq!(session.execute("TRUNCATE t").unwrap_err().kind(), ErrorKind::Invalid);
    session.unregister("t")?;
    assert_eq!(numbers(&mut session, "SELECT n FROM t")?, [0]);
    Ok(())
}

#[test]
fn writes_through_handles_belong_to_the_sessions_transaction() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let mut session = Session::new(&Database::open(directory.path())?)?;
    session.execute("CREATE TABLE t (n INT NOT NULL)")?;
    let table = session.database()?.table("t")?;
    let append = |session: &mut Session, n: Option<i64>| {
        session.write(|transaction| transaction.append(&table, [record_batch!(("n", Int64, [n]))]))
    };
    append(&mut session, Some(1))?;
    session.execute("BEGIN")?;
    append(&mut session, Some(2))?;
    assert_eq!(append(&mut session, None).unwrap_err().data_fault(), Some(DataFault::Constraint));
    assert_eq!((session.snapshot(&table)?.row_count(), table.snapshot()?.row_count()), (2, 1));
    session.execute("ROLLBACK")?;
    assert_eq!(numbers(&mut session, "SELECT n FROM t")?, [1]);
    Ok(())
}
