//! Transactions, and the locks that make writers take turns.

use std::time::Duration;

use firndb::{ErrorKind, Merge, ObjectKind, Predicate, Result, Value, col};

use crate::support::*;

#[test]
fn writes_to_several_tables_appear_together_or_not_at_all() -> Result<()> {
    let db = TestDb::tiny();
    let (a, b) = (db.table_of("a", &[(1, 1)]), db.table_of("b", &[]));
    for commits in [false, true] {
        let mut transaction = db.begin()?;
        transaction.delete(&a, &Predicate::all())?;
        transaction.append(&b, rows(&run_of(0..50, 0)))?;
        transaction.update(&b, &Predicate::all(), &[("v", 1.into())])?;
        transaction.delete(&b, &col("id").gt(0))?;
        assert_eq!(pairs(&transaction.snapshot(&b)?), [(0, 1)]);
        assert_eq!((db.read("a"), db.read("b")), (vec![(1, 1)], vec![]));
        if commits {
            assert_eq!([transaction.commit()?; 2], [Some(a.version()?), Some(b.version()?)]);
        } else {
            transaction.rollback();
            assert_eq!(db.files("parquet").len(), 0);
        }
    }
    assert_eq!((db.read("a"), db.read("b")), (vec![], vec![(0, 1)]));
    Ok(())
}

#[test]
fn each_statement_sees_what_others_have_committed() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[(1, 0)]);
    let mut transaction = db.begin()?;
    transaction.append(&t, rows(&[(2, 0)]))?;
    let earlier = transaction.snapshot(&t)?;
    t.overwrite(rows(&[(3, 0)]))?;
    assert_eq!(pairs(&transaction.snapshot(&t)?), [(2, 0), (3, 0)]);
    assert_eq!(pairs(&earlier), [(1, 0), (2, 0)]);
    transaction.commit()?;
    assert_eq!(read(&t), [(2, 0), (3, 0)]);
    Ok(())
}

#[test]
fn a_snapshot_outlives_its_transactions_rollback() -> Result<()> {
    let db = TestDb::tiny();
    let (t, mut transaction) = (db.table_of("t", &[]), db.begin()?);
    transaction.overwrite(&t, rows(&run_of(0..50, 0)))?;
    let snapshot = transaction.snapshot(&t)?;
    transaction.rollback();
    t.overwrite(rows(&[(1, 1)]))?;
    db.vacuum()?;
    assert_eq!(pairs(&snapshot), run_of(0..50, 0));
    drop(snapshot);
    assert_eq!(db.files("parquet").len(), 0);
    Ok(())
}

#[test]
fn a_failed_statement_undoes_only_itself() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.create_table("t", &spec().max_partition_rows(40))?;
    t.set_not_null("id", true)?;
    let mut transaction = db.begin()?;
    transaction.append(&t, rows(&[(1, 0)]))?;
    let files = db.files("parquet");
    let bad_at_the_end = [rows(&run_of(0..200, 0)), batch([("id", ints([None]))])].concat();
    fails(transaction.overwrite(&t, bad_at_the_end), ErrorKind::Invalid, &["NOT NULL"]);
    assert_eq!(db.files("parquet"), files);
    transaction.append(&t, rows(&[(2, 0)]))?;
    transaction.commit()?;
    assert_eq!(db.read("t"), [(1, 0), (2, 0)]);
    Ok(())
}

#[test]
fn a_second_writer_waits_and_then_sees_the_firsts_rows() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[]);
    let mut first = db.begin()?;
    first.merge(&t, rows(&[(1, 1)]), &Merge::upsert(["id"]))?;
    let same = db.reopen().table("t")?;
    let second = db.clock.spawn_waiter(move || same.merge(rows(&[(1, 2)]), &Merge::upsert(["id"])));
    first.commit()?;
    assert_eq!(second.join().unwrap()?.updated, 1);
    assert_eq!(read(&t), [(1, 2)]);
    Ok(())
}

#[test]
fn a_lock_stops_updates_until_their_timeout_but_never_reads_or_appends() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.table_of("t", &[(0, 0)]);
    let mut holder = db.begin()?;
    holder.delete(&t, &Predicate::all())?;
    for seconds in [0, 2] {
        db.set_lock_timeout(Duration::from_secs(seconds));
        fails(t.delete(&Predicate::all()), ErrorKind::Locked, &["table T", &format!("{seconds} s"), "LOCK_TIMEOUT"]);
    }
    fails(db.drop_object(ObjectKind::Schema, "public"), ErrorKind::Locked, &["table T"]);
    for id in 1..12 {
        t.append(rows(&[(id, 0)]))?;
    }
    assert_eq!(read(&t), run_of(0..12, 0));
    holder.commit()?;
    assert_eq!(db.read("t"), run_of(1..12, 0));
    Ok(())
}

#[test]
fn a_deadlock_fails_the_newest_statement_and_leaves_its_transaction_open() -> Result<()> {
    let db = TestDb::new();
    let (a, b) = (db.table_of("a", &[(1, 0)]), db.table_of("b", &[(1, 0)]));
    let (mut first, mut second) = (db.begin()?, db.begin()?);
    first.lock_table(&a)?;
    second.append(&b, rows(&[(2, 0)]))?;
    second.lock_table(&b)?;
    let wanted = b.clone();
    let first = db.clock.spawn_waiter(move || {
        first.update(&wanted, &Predicate::all(), &[("v", 1.into())])?;
        first.commit()
    });
    fails(second.delete(&a, &Predicate::all()), ErrorKind::Locked, &["deadlock", "table A"]);
    second.commit()?;
    first.join().unwrap()?;
    assert_eq!((read(&a), read(&b)), (vec![(1, 0)], vec![(1, 1), (2, 1)]));
    Ok(())
}

#[test]
fn an_append_does_not_commit_into_a_table_that_no_longer_admits_it() -> Result<()> {
    let db = TestDb::new();
    let (t, other) = (db.table_of("t", &[]), db.table_of("other", &[]));
    let (mut of_null, mut into_dropped) = (db.begin()?, db.begin()?);
    of_null.append(&t, batch([("id", ints([1]))]))?;
    into_dropped.append(&other, rows(&[(1, 1)]))?;
    into_dropped.append(&t, rows(&[(1, 1)]))?;
    t.set_not_null("v", true)?;
    fails(of_null.commit(), ErrorKind::Conflict, &["table T gained a constraint"]);
    db.drop_object(ObjectKind::Table, "t")?;
    fails(into_dropped.commit(), ErrorKind::Conflict, &["table T was dropped"]);
    assert_eq!(read(&other), []);
    Ok(())
}

#[test]
fn a_handle_from_another_database_is_refused() {
    let (db, elsewhere) = (TestDb::new(), TestDb::new());
    let (ours, theirs) = (db.table_of("t", &[(1, 1)]), elsewhere.table_of("t", &[]));
    let outcome = db.begin().unwrap().update(&theirs, &Predicate::all(), &[("v", Value::Null)]);
    fails(outcome, ErrorKind::Invalid, &["another database"]);
    assert_eq!(read(&ours), [(1, 1)]);
}
