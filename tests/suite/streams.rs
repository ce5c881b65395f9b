//! Streams, whose offsets move with their consumers' commits.

use std::time::Duration;

use firndb::{At, Database, ErrorKind, ObjectKind, Predicate, Publish, Result, Stream, StreamSpec, Table, col};

use crate::support::*;

fn held(stream: &Stream) -> Vec<String> {
    change_lines(stream.peek().unwrap().scan())
}

fn drain(db: &Database, stream: &Stream) -> Result<Vec<String>> {
    let mut transaction = db.begin()?;
    let changes = change_lines(transaction.consume(stream)?.scan());
    transaction.commit().map(|_| changes)
}

#[test]
fn the_offset_moves_only_with_the_consumers_commit() -> Result<()> {
    let db = TestDb::new();
    let (source, copy) = (db.table_of("source", &[(0, 0)]), db.table_of("copy", &[]));
    let [stream, other] = ["s", "other"].map(|name| source.create_stream(name, &StreamSpec::default()).unwrap());
    source.append(rows(&[(1, 1)]))?;
    for commits in [false, true] {
        assert_eq!((held(&stream).len(), read(&copy).len()), (1, 0));
        let mut transaction = db.begin()?;
        let changes = transaction.consume(&stream)?;
        transaction.append(&copy, changes.scan().columns(["id", "v"]).run()?)?;
        if commits {
            transaction.commit()?;
        }
    }
    assert!(stream.peek()?.is_empty());
    assert_eq!((read(&copy), held(&other).len()), (vec![(1, 1)], 1));
    Ok(())
}

#[test]
fn among_many_updates_only_those_that_change_a_value_are_reported() -> Result<()> {
    let db = TestDb::new();
    let mut pairs = run_of(0..10_000, 0);
    fastrand::Rng::with_seed(1).shuffle(&mut pairs);
    let t = db.table_of("t", &pairs);
    let stream = t.create_stream("s", &StreamSpec::default())?;
    t.cluster_by(&firndb::ClusterKey::linear(["id"]))?;
    t.update(&Predicate::all(), &[("v", 1.into())])?;
    t.recluster()?;
    t.update(&!col("id").is_in([7, 9_000]), &[("v", 0.into())])?;
    assert_eq!(held(&stream), ["7 0 DELETE true", "7 1 INSERT true", "9000 0 DELETE true", "9000 1 INSERT true"]);
    Ok(())
}

#[test]
fn a_transaction_consumes_only_what_was_there_when_it_began() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[]);
    let stream = t.create_stream("s", &StreamSpec::default())?;
    t.append(rows(&[(1, 0)]))?;
    let mut transaction = db.begin()?;
    for id in [2, 3] {
        t.append(rows(&[(id, 0)]))?;
        assert_eq!(change_lines(transaction.consume(&stream)?.scan()), ["1 0 INSERT false"]);
    }
    transaction.append(&t, rows(&[(4, 0)]))?;
    transaction.commit()?;
    assert_eq!(held(&stream), ["2 0 INSERT false", "3 0 INSERT false", "4 0 INSERT false"]);
    Ok(())
}

#[test]
fn a_second_consumer_waits_and_gets_none_of_the_same_changes() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[]);
    let stream = t.create_stream("s", &StreamSpec::default())?;
    t.append(rows(&[(1, 0)]))?;
    let mut first = db.begin()?;
    assert_eq!(first.consume(&stream)?.scan().count()?, 1);
    let other = db.reopen();
    let second = db.clock.spawn_waiter(move || drain(&other, &other.stream("s")?));
    first.commit()?;
    assert_eq!(second.join().unwrap()?, [""; 0]);
    Ok(())
}

#[test]
fn a_stream_can_start_in_the_past_or_with_the_rows_there_are() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[(1, 0)]);
    let loaded = t.version()?;
    let initial = t.create_stream("initial", &StreamSpec::default().show_initial_rows())?;
    t.overwrite(rows(&[(2, 0)]))?;
    let both = ["1 0 DELETE false", "2 0 INSERT false"];
    assert_eq!(held(&t.create_stream("past", &StreamSpec::default().starting_at(loaded))?), both);
    db.clone_object(ObjectKind::Stream, "past", "twin", At::Now)?;
    assert_eq!(held(&db.stream("twin")?), both);
    assert_eq!(pairs(&t.at(At::Stream("past".into()))?), [(1, 0)]);
    assert_eq!(drain(&db, &initial)?, ["1 0 INSERT false"]);
    assert_eq!(drain(&db, &initial)?, both);
    Ok(())
}

#[test]
fn a_stream_follows_its_table_and_not_the_name() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[]);
    let stream = t.create_stream("s", &StreamSpec::default())?;
    db.rename(ObjectKind::Table, "t", "renamed")?;
    t.append(rows(&[(1, 0)]))?;
    db.drop_object(ObjectKind::Table, "renamed")?;
    db.undrop(ObjectKind::Table, "renamed")?;
    assert_eq!(held(&stream).len(), 1);
    db.create_table("renamed", &spec().or_replace())?;
    fails(stream.peek(), ErrorKind::HistoryUnavailable, &["stream S is stale", "recreate"]);
    Ok(())
}

#[test]
fn unconsumed_changes_outlive_retention_by_two_weeks() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.create_table("t", &spec().retention_days(0).failsafe_days(0))?;
    t.append(rows(&run_of(0..50, 0)))?;
    let stream = t.create_stream("s", &StreamSpec::default())?;
    db.pass_days(30);
    db.vacuum()?;
    t.delete(&Predicate::all())?;
    db.pass_days(13);
    assert_eq!((db.vacuum()?.files_deleted, held(&db.reopen().stream("s")?).len()), (0, 50));
    db.pass_days(1);
    fails(stream.peek(), ErrorKind::HistoryUnavailable, &["stale"]);
    assert_eq!(db.vacuum()?.files_deleted, 1);
    Ok(())
}

#[test]
fn the_extension_follows_the_table_or_its_containers() -> Result<()> {
    let db = TestDb::new();
    db.set_extension_days(ObjectKind::Schema, "public", Some(30))?;
    let t = db.create_table("t", &spec().retention_days(0).failsafe_days(0))?;
    let stream = t.create_stream("s", &StreamSpec::default())?;
    t.append(rows(&[(1, 0)]))?;
    db.pass_days(29);
    db.vacuum()?;
    assert_eq!(held(&stream).len(), 1);
    db.set_extension_days(ObjectKind::Table, "t", Some(2))?;
    fails(stream.peek(), ErrorKind::HistoryUnavailable, &["table T", "2 day(s)", "MAX_DATA_EXTENSION_TIME_IN_DAYS"]);
    Ok(())
}

#[test]
fn deletes_alone_never_make_an_append_only_stream_stale() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[(1, 0)]);
    let stream = t.create_stream("s", &StreamSpec::default().append_only())?;
    t.delete(&Predicate::all())?;
    db.pass_days(60);
    db.vacuum()?;
    assert!(!stream.has_data()?);
    fails(t.at(At::Stream("s".into())), ErrorKind::HistoryUnavailable, &["table T"]);
    t.append(rows(&[(2, 0)]))?;
    assert_eq!(drain(&db, &stream)?, ["2 0 INSERT false"]);
    Ok(())
}

#[test]
fn waiting_ends_with_a_change_to_the_streams_table_or_with_the_time() -> Result<()> {
    let db = TestDb::new();
    let (t, other) = (db.table_of("t", &[]), db.table_of("other", &[]));
    let stream = t.create_stream("s", &StreamSpec::default())?;
    other.append(rows(&[(1, 0)]))?;
    assert!(!stream.wait(Duration::from_secs(2))?);
    let elsewhere = db.reopen().stream("s")?;
    let waiter = db.clock.spawn_waiter(move || elsewhere.wait(Duration::MAX));
    t.append(rows(&[(1, 0)]))?;
    assert!(waiter.join().unwrap()?);
    Ok(())
}

/// Sends the row with this id, as the batch after the one before it.
fn produce(db: &Database, table: &Table, id: i64) -> Result<()> {
    let mut transaction = db.begin()?;
    transaction.append(table, rows(&[(id, 0)]))?;
    // Even a producer that ignores the refusal must not double its rows.
    _ = transaction.set_offset(table, "orders", (id > 0).then(|| (id - 1).to_string()).as_deref(), &id.to_string());
    transaction.commit().map(drop)
}

#[test]
fn a_batch_sent_twice_is_refused_the_second_time() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.create_table("t", &spec().retention_days(0).failsafe_days(0))?;
    for id in 0..10 {
        produce(&db, &t, id)?;
        fails(produce(&db, &t, id), ErrorKind::Conflict, &["nothing was committed", "'orders'", &format!("is '{id}'")]);
    }
    db.pass_days(1);
    db.vacuum()?;
    assert_eq!((db.read("t"), db.reopen().table("t")?.snapshot()?.offset("orders")), (run_of(0..10, 0), Some("9")));
    Ok(())
}

#[test]
fn an_offset_goes_with_its_rows_into_clones_branches_and_restores() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[]);
    let offset = |table: &Table| table.snapshot().unwrap().offset("orders").map(str::to_owned);
    produce(&db, &t, 0)?;
    let first = t.version()?;
    produce(&db, &t, 1)?;
    assert_eq!(offset(&t.clone_as("past", first)?).as_deref(), Some("0"));
    t.restore(first)?;
    assert_eq!(offset(&t).as_deref(), Some("0"));
    for name in ["one", "two"] {
        t.create_branch(name, At::Now, None)?;
        produce(&db, &t.branch(name)?, 1)?;
    }
    t.publish("one", &Publish::default())?;
    fails(t.publish("two", &Publish::default().rebase()), ErrorKind::Conflict, &["'orders'"]);
    assert_eq!((read(&t), offset(&t).as_deref()), (run_of(0..2, 0), Some("1")));
    Ok(())
}

#[test]
fn an_older_transaction_never_moves_the_offset_back() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[]);
    let stream = t.create_stream("s", &StreamSpec::default())?;
    let mut older = db.begin()?;
    t.append(rows(&[(1, 0)]))?;
    assert_eq!(drain(&db, &stream)?.len(), 1);
    assert!(older.consume(&stream)?.is_empty());
    older.commit()?;
    assert!(!stream.has_data()?);
    Ok(())
}

#[test]
fn consuming_an_append_only_stream_moves_it_past_deletes() {
    let db = TestDb::new();
    let table = db.table_of("t", &[(1, 10)]);
    let stream = table.create_stream("s", &StreamSpec::default().append_only()).unwrap();
    table.delete(&col("id").eq(1)).unwrap();
    let mut transaction = db.begin().unwrap();
    assert!(transaction.consume(&stream).unwrap().is_empty());
    transaction.commit().unwrap();

    db.pass_days(15);
    table.append(rows(&[(2, 20)])).unwrap();

    assert_eq!(change_lines(stream.peek().unwrap().scan()), ["2 20 INSERT false"]);
}
