//! Databases, schemas, sequences and tables: naming, altering, cloning, dropping and bringing back.

use firndb::ObjectKind::{Database, Schema, Table};
use firndb::{At, ColumnSpec, ColumnType, ErrorKind, ObjectKind, Predicate, Result, StreamSpec, TableSpec, col};

use crate::support::*;

fn names(db: &TestDb, kind: ObjectKind) -> Vec<String> {
    db.objects(kind).unwrap().into_iter().filter(|it| it.dropped_at.is_none()).map(|it| it.full_name).collect()
}

#[test]
fn short_names_are_in_the_connections_schema() -> Result<()> {
    let db = TestDb::new();
    db.create_database("shop")?;
    db.create_schema("shop.\"Sales\"")?;
    db.table_of("t", &[(1, 1)]);
    db.use_schema("shop.\"Sales\"")?;
    db.table_of("t", &[(2, 2)]);
    db.table_of("public.t", &[]);
    assert_eq!(names(&db, Table), ["MAIN.PUBLIC.T", "SHOP.PUBLIC.T", "SHOP.\"Sales\".T"]);
    assert_eq!((read(&db.table("t")?), read(&db.connect().table("t")?)), (vec![(2, 2)], vec![(1, 1)]));
    fails(db.create_table("T", &spec()), ErrorKind::AlreadyExists, &["table T already exists"]);
    Ok(())
}

#[test]
fn columns_left_out_take_their_defaults_and_counters_never_repeat() -> Result<()> {
    let db = TestDb::new();
    db.create_sequence("q", 100, -10)?;
    let int = |name| ColumnSpec::new(name, ColumnType::Int);
    let columns =
        [int("v"), int("id").identity(1, 2), int("q").default_sequence("q"), int("d").default_value(7).not_null()];
    let t = db.create_table("t", &TableSpec::new(columns))?;
    t.append(batch([("v", ints([0, 1]))]))?;
    db.begin()?.append(&t, batch([("v", ints([9]))]))?;
    assert_eq!(*db.next_values("q", 2)?, *ints([70, 60]));
    t.set_default("d", 8)?;
    let clone = t.clone_as("clone", At::Now)?;
    clone.append(batch([("v", ints([2]))]))?;
    assert_eq!(lines(clone.snapshot()?.scan()), ["0 1 100 7", "1 3 90 7", "2 7 50 8"]);
    db.create_sequence("short", i64::MAX, 1)?;
    fails(db.next_values("short", 2), ErrorKind::LimitExceeded, &["out of range"]);
    fails(db.next_values("q", 1 << 50), ErrorKind::LimitExceeded, &["at once"]);
    Ok(())
}

#[test]
fn renaming_and_swapping_move_names_and_not_history() -> Result<()> {
    let db = TestDb::new();
    let (a, _) = (db.table_of("a", &[(1, 1)]), db.table_of("b", &[(2, 2)]));
    let loaded = a.version()?;
    fails(db.rename(Table, "a", "b"), ErrorKind::AlreadyExists, &["table B"]);
    db.swap(Table, "a", "b")?;
    db.create_schema("s")?;
    db.rename(Table, "b", "s.c")?;
    assert_eq!(names(&db, Table), ["MAIN.PUBLIC.A", "MAIN.S.C"]);
    assert_eq!(
        (db.read("a"), read(&a), pairs(&db.table("s.c")?.at(loaded)?)),
        (vec![(2, 2)], vec![(1, 1)], vec![(1, 1)])
    );
    Ok(())
}

#[test]
fn a_temporary_table_hides_a_lasting_one_and_ends_with_its_connection() -> Result<()> {
    let db = TestDb::tiny();
    db.table_of("t", &[]);
    let connection = db.connect();
    connection.create_table("t", &spec().temporary())?.append(rows(&run_of(0..50, 0)))?;
    db.table_of("other", &[]);
    fails(connection.swap(Table, "t", "other"), ErrorKind::Invalid, &["temporary"]);
    assert_eq!(db.vacuum()?.files_deleted, 0);
    assert_eq!((read(&connection.table("t")?).len(), db.read("t").len()), (50, 0));
    drop(connection);
    assert_eq!(db.vacuum()?.files_deleted, 1);
    Ok(())
}

#[test]
fn retention_follows_the_containers_within_the_tables_limit() -> Result<()> {
    let db = TestDb::new();
    db.create_table("inherits", &spec())?;
    db.create_table("own", &spec().retention_days(3))?;
    db.create_table("transient", &spec().transient())?;
    let days = || db.objects(Table).unwrap().iter().map(|table| table.retention_days).collect::<Vec<_>>();
    db.set_retention_days(Database, "main", Some(30))?;
    assert_eq!(days(), [30, 3, 1]);
    db.set_retention_days(Schema, "public", Some(0))?;
    db.set_retention_days(Table, "own", None)?;
    assert_eq!(days(), [0, 0, 0]);
    fails(db.set_retention_days(Table, "own", Some(91)), ErrorKind::Invalid, &["at most 90"]);
    fails(db.set_retention_days(Table, "transient", Some(2)), ErrorKind::Invalid, &["at most 1", "transient"]);
    Ok(())
}

#[test]
fn raising_retention_keeps_history_longer_but_revives_none() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[(1, 1)]);
    let expired = t.version()?;
    t.overwrite(rows(&[(2, 2)]))?;
    let retained = t.version()?;
    db.pass_days(1);
    t.delete(&Predicate::all())?;
    db.set_retention_days(Database, "main", Some(10))?;
    db.pass_days(5);
    fails(t.at(expired), ErrorKind::HistoryUnavailable, &["table T"]);
    assert_eq!(pairs(&t.at(retained)?), [(2, 2)]);
    Ok(())
}

#[test]
fn columns_change_without_rewriting_and_keep_their_values() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.table_of("t", &run_of(0..50, 5));
    let files = db.files("parquet");
    t.rename_column("v", "price")?;
    t.widen_column("price", ColumnType::Number { precision: 30, scale: 0 })?;
    t.add_column(&ColumnSpec::new("v", ColumnType::Date))?;
    assert_eq!(lines(t.snapshot()?.scan().filter(col("id").eq(7).and(col("price").eq(5)))), ["7 5 NULL"]);
    assert_eq!(db.files("parquet"), files);
    let columns = t.snapshot()?.columns().to_vec();
    fails(t.widen_column("price", ColumnType::Int), ErrorKind::Invalid, &["\"price\"", "never narrowed"]);
    fails(t.rename_column("price", "id"), ErrorKind::Invalid, &["already exists"]);
    fails(t.set_not_null("v", true), ErrorKind::Invalid, &["\"v\" is NOT NULL"]);
    fails(t.add_column(&ColumnSpec::new("n", ColumnType::Int).not_null()), ErrorKind::Invalid, &["\"n\" is NOT NULL"]);
    assert_eq!(t.snapshot()?.columns(), columns);
    Ok(())
}

#[test]
fn old_rows_that_break_a_newer_constraint_cannot_come_back() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[]);
    t.append(batch([("id", ints([1]))]))?;
    let with_null = t.version()?;
    t.create_tag("old", At::Now, None)?;
    t.delete(&Predicate::all())?;
    t.set_not_null("v", true)?;
    t.create_tag("later", with_null, None)?;
    for at in [with_null.into(), At::Tag("old".into()), At::Tag("later".into())] {
        fails(t.restore(at.clone()), ErrorKind::Invalid, &["NOT NULL"]);
        fails(t.create_branch("b", at, None), ErrorKind::Invalid, &["NOT NULL"]);
    }
    assert!(t.clone_as("of_tag", At::Tag("old".into()))?.snapshot()?.columns()[1].is_nullable());
    assert!(t.clone_as("clone", with_null)?.snapshot()?.columns()[1].is_nullable());
    Ok(())
}

#[test]
fn a_cloned_container_refers_to_its_own_sequences_and_tables() -> Result<()> {
    let db = TestDb::new();
    db.create_sequence("q", 1, 1)?;
    let t = db.create_table("t", &spec())?;
    t.add_column(&ColumnSpec::new("n", ColumnType::Int).default_sequence("q"))?;
    let stream = t.create_stream("s", &StreamSpec::default())?;
    t.append(rows(&[(1, 1)]))?;
    db.clone_object(Database, "main", "dev", At::Now)?;
    db.table("dev.public.t")?.append(rows(&[(2, 2)]))?;
    assert_eq!(lines(db.table("dev..t")?.snapshot()?.scan()), ["1 1 1", "2 2 2"]);
    assert_eq!(change_lines(db.stream("dev..s")?.peek()?.scan()), ["2 2 INSERT false"]);
    assert_eq!(change_lines(stream.peek()?.scan()), ["1 1 INSERT false"]);
    assert_eq!(*db.next_values("q", 1)?, *ints([2]));
    Ok(())
}

#[test]
fn a_container_cloned_in_the_past_holds_what_it_held_then() -> Result<()> {
    let db = TestDb::new();
    db.table_of("dropped", &[(1, 1)]);
    let t = db.table_of("t", &[(2, 2)]);
    let then = t.version()?;
    db.drop_object(Table, "dropped")?;
    t.delete(&Predicate::all())?;
    db.rename(Table, "t", "renamed")?;
    db.table_of("newer", &[]);
    db.clone_object(Schema, "public", "past", then)?;
    assert_eq!(names(&db, Table)[..3], ["MAIN.PAST.DROPPED", "MAIN.PAST.T", "MAIN.PUBLIC.NEWER"]);
    assert_eq!((db.read("past.dropped"), db.read("past.t")), (vec![(1, 1)], vec![(2, 2)]));
    db.set_retention_days(Table, "renamed", Some(0))?;
    fails(
        db.clone_object(Schema, "public", "again", then),
        ErrorKind::HistoryUnavailable,
        &["RENAMED", "IGNORE TABLES"],
    );
    assert_eq!(names(&db, Schema), ["MAIN.PAST", "MAIN.PUBLIC"]);
    Ok(())
}

#[test]
fn undrop_brings_back_the_latest_of_a_name_within_retention() -> Result<()> {
    let db = TestDb::new();
    db.table_of("t", &[(1, 1)]);
    let second = db.create_table("t", &spec().or_replace())?;
    second.append(rows(&[(2, 2)]))?;
    fails(db.undrop(Table, "t"), ErrorKind::AlreadyExists, &["rename"]);
    db.drop_object(Table, "t")?;
    fails(second.snapshot(), ErrorKind::NotFound, &["dropped"]);
    db.undrop(Table, "t")?;
    db.rename(Table, "t", "second")?;
    db.undrop(Table, "t")?;
    assert_eq!((db.read("t"), db.read("second")), (vec![(1, 1)], vec![(2, 2)]));
    db.drop_object(Table, "t")?;
    db.set_retention_days(Schema, "public", Some(30))?;
    db.pass_days(1);
    fails(db.undrop(Table, "t"), ErrorKind::HistoryUnavailable, &["expired", "recover"]);
    Ok(())
}

#[test]
fn a_dropped_container_keeps_its_contents_for_its_own_retention() -> Result<()> {
    let db = TestDb::new();
    db.create_database("d")?;
    db.create_table("d..t", &spec().retention_days(30))?.append(rows(&[(1, 1)]))?;
    db.drop_object(Database, "d")?;
    fails(db.table("d..t"), ErrorKind::NotFound, &["database D"]);
    db.vacuum()?;
    db.undrop(Database, "d")?;
    assert_eq!(db.read("d..t"), [(1, 1)]);
    db.drop_object(Database, "d")?;
    db.pass_days(1);
    fails(db.undrop(Database, "d"), ErrorKind::HistoryUnavailable, &["database D"]);
    Ok(())
}

#[test]
fn an_expired_table_does_not_hide_an_earlier_one_from_undrop() {
    let db = TestDb::new();
    db.table_of("t", &[(1, 10)]);
    db.create_table("t", &spec().retention_days(0).or_replace()).unwrap();
    db.drop_object(Table, "t").unwrap();

    db.undrop(Table, "t").unwrap();

    assert_eq!(db.read("t"), [(1, 10)]);
}
