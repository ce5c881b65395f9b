//! Branches and tags, and publishing a branch.

use firndb::{At, ChangeKind, ErrorKind, Merge, ObjectKind, Predicate, Publish, Result, StreamSpec, Table, col};

use crate::support::*;

fn upsert(table: &Table, pairs: &[(i64, i64)]) -> Result<()> {
    table.merge(rows(pairs), &Merge::upsert(["id"])).map(drop)
}

#[test]
fn a_branch_is_unseen_until_published_and_can_be_published_again() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.table_of("t", &run_of(0..3, 0));
    let stream = t.create_stream("s", &StreamSpec::default())?;
    let branch = t.create_branch("audit", At::Now, None)?;
    upsert(&branch, &[(1, 1), (3, 1)])?;
    branch.delete(&col("id").eq(2))?;
    assert_eq!(read(&t), run_of(0..3, 0));
    let outcome = t.publish("audit", &Publish::default().if_version(branch.version()?))?;
    assert_eq!((outcome.inserted, outcome.updated, outcome.deleted, outcome.stats.partitions_written), (1, 1, 1, 0));
    assert_eq!(
        change_lines(stream.peek()?.scan()),
        ["1 0 DELETE true", "1 1 INSERT true", "2 0 DELETE false", "3 1 INSERT false"]
    );
    assert_eq!(t.refs()?[0].published_by, Some(outcome.statement_id));
    for round in 2..12 {
        upsert(&branch, &[(1, round), (round + 2, round)])?;
        t.publish("audit", &Publish::default())?;
        assert_eq!(db.read("t"), read(&branch));
    }
    Ok(())
}

#[test]
fn publishing_is_refused_if_either_side_has_moved() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[]);
    let branch = t.create_branch("b", At::Now, None)?;
    upsert(&branch, &[(1, 1)])?;
    let audited = branch.version()?;
    upsert(&branch, &[(1, -1)])?;
    fails(
        t.publish("b", &Publish::default().if_version(audited)),
        ErrorKind::Conflict,
        &["branch B", "audit it again"],
    );
    upsert(&t, &[(2, 2)])?;
    fails(t.publish("b", &Publish::default()), ErrorKind::Conflict, &["REBASE"]);
    assert_eq!(read(&t), [(2, 2)]);
    Ok(())
}

#[test]
fn a_rebase_keeps_both_sides_unless_they_changed_the_same_row() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.table_of("t", &[(0, 0), (1, 0)]);
    let [apart, updates, deletes] =
        ["apart", "updates", "deletes"].map(|it| t.create_branch(it, At::Now, None).unwrap());
    // Enough small writes that both sides fold the rows into other partitions.
    for id in 2..9 {
        upsert(&t, &[(0, 1), (id, 1)])?;
        upsert(&apart, &[(1, 2), (id + 10, 2)])?;
    }
    upsert(&updates, &[(0, 3)])?;
    deletes.delete(&col("id").eq(0))?;
    for name in ["updates", "deletes"] {
        fails(t.publish(name, &Publish::default().rebase()), ErrorKind::Conflict, &["the same 1 row"]);
    }
    t.publish("apart", &Publish::default().rebase())?;
    assert_eq!(db.read("t"), [vec![(0, 1), (1, 2)], run_of(2..9, 1), run_of(12..19, 2)].concat());
    Ok(())
}

#[test]
fn several_tables_are_published_in_one_commit() -> Result<()> {
    let db = TestDb::new();
    let tables = ["a", "b"].map(|name| db.table_of(name, &[]));
    let mut transaction = db.begin()?;
    for table in &tables {
        upsert(&table.create_branch("load", At::Now, None)?, &[(1, 1)])?;
        transaction.publish(table, "load", &Publish::default())?;
        assert_eq!(read(table), []);
    }
    let version = transaction.commit()?;
    for table in &tables {
        assert_eq!((read(table), Some(table.version()?)), (vec![(1, 1)], version));
    }
    Ok(())
}

#[test]
fn a_tag_outlives_retention_until_its_own_ends() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.table_of("t", &run_of(0..50, 0));
    t.create_tag("audited", At::Now, Some(20))?;
    let tag = || At::Tag("audited".into());
    t.overwrite(rows(&[(0, 1)]))?;
    db.pass_days(19);
    db.vacuum()?;
    assert_eq!(pairs(&db.reopen().table("t")?.at(tag())?), run_of(0..50, 0));
    assert_eq!(t.changes(tag(), At::Now, ChangeKind::Net)?.scan().count()?, 51);
    db.pass_days(1);
    fails(t.at(tag()), ErrorKind::NotFound, &["tag AUDITED"]);
    assert_eq!(db.vacuum()?.files_deleted, 1);
    Ok(())
}

#[test]
fn a_reference_stays_with_its_table_and_under_a_name_of_its_own() -> Result<()> {
    let db = TestDb::new();
    let (t, other) = (db.table_of("t", &[(1, 1)]), db.table_of("other", &[]));
    let branch = t.create_branch("b", At::Now, None)?;
    other.create_branch("c", At::Now, None)?;
    fails(t.create_tag("b", At::Now, None), ErrorKind::AlreadyExists, &["branch B"]);
    fails(t.create_branch("Main", At::Now, None), ErrorKind::Invalid, &["another name"]);
    fails(db.rename(ObjectKind::Branch, "t.b", "main"), ErrorKind::Invalid, &["another name"]);
    fails(db.rename(ObjectKind::Branch, "t.b", "other.b"), ErrorKind::Invalid, &["another table"]);
    fails(db.swap(ObjectKind::Branch, "t.b", "other.c"), ErrorKind::Invalid, &["another table"]);
    t.drop_branch("b")?;
    fails(branch.delete(&Predicate::all()), ErrorKind::NotFound, &["branch B of table T"]);
    assert_eq!((t.refs()?, read(&t)), (vec![], vec![(1, 1)]));
    Ok(())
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
