//! Rare meetings of expiry, streams, undrop and publishing, each as its shortest history.

use firndb::{At, ErrorKind, ObjectKind, Publish, StreamSpec, col};

use crate::support::{TestDb, change_lines, fails, rows, spec};

#[test]
fn a_clone_of_an_expired_version_never_takes_later_columns() {
    let db = TestDb::new();
    db.set_retention_days(ObjectKind::Schema, "public", Some(30)).unwrap();
    let table = db.table_of("t", &[(1, 10)]);
    db.set_retention_days(ObjectKind::Table, "t", Some(1)).unwrap();
    let before = table.version().unwrap();
    table.drop_column("v").unwrap();
    assert_eq!(table.clone_as("in_time", before).unwrap().snapshot().unwrap().columns().len(), 2);

    db.pass_days(1);

    fails(table.clone_as("too_late", before), ErrorKind::HistoryUnavailable, &["table T", "definition"]);
    fails(db.clone_object(ObjectKind::Schema, "public", "copy", before), ErrorKind::HistoryUnavailable, &["table T"]);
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

#[test]
fn an_expired_table_does_not_hide_an_earlier_one_from_undrop() {
    let db = TestDb::new();
    db.table_of("t", &[(1, 10)]);
    db.create_table("t", &spec().retention_days(0).or_replace()).unwrap();
    db.drop_object(ObjectKind::Table, "t").unwrap();

    db.undrop(ObjectKind::Table, "t").unwrap();

    assert_eq!(db.read("t"), [(1, 10)]);
}

#[test]
fn an_insert_beside_an_open_publish_counts_as_a_change_to_the_table() {
    let db = TestDb::new();
    let table = db.table_of("t", &[(1, 10)]);
    let branch = table.create_branch("b", At::Now, None).unwrap();
    branch.append(rows(&[(2, 20)])).unwrap();
    let mut transaction = db.begin().unwrap();
    transaction.publish(&table, "b", &Publish::default()).unwrap();
    table.append(rows(&[(3, 30)])).unwrap();
    transaction.commit().unwrap();
    branch.append(rows(&[(4, 40)])).unwrap();

    fails(table.publish("b", &Publish::default()), ErrorKind::Conflict, &["REBASE"]);
    table.publish("b", &Publish::default().rebase()).unwrap();

    assert_eq!(db.read("t"), [(1, 10), (2, 20), (3, 30), (4, 40)]);
}
