//! Time travel, clones of tables, restoring, and changes between versions.

use firndb::{At, ChangeKind, Clock, ColumnSpec, ColumnType, ErrorKind, Merge, ObjectKind, Predicate, Result, col};

use crate::support::*;

#[test]
fn every_version_stays_readable_through_checkpoints_and_folding() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.create_table("t", &spec().max_partition_rows(8))?;
    let mut history = vec![(t.version()?, Vec::new())];
    for step in 0..24 {
        t.merge(rows(&run_of(step * 2..step * 2 + 1 + step % 7, step)), &Merge::upsert(["id"]))?;
        t.delete(&col("id").eq(step))?;
        history.push((t.version()?, read(&t)));
    }
    db.vacuum()?;
    let t = db.reopen().table("t")?;
    for (version, expected) in history {
        assert_eq!(pairs(&t.at(version)?), expected);
    }
    Ok(())
}

#[test]
fn a_point_is_a_time_or_a_statement() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[(1, 1)]);
    db.clock.advance(HOUR);
    let update = t.update(&Predicate::all(), &[("v", 2.into())])?.statement_id;
    let updated_at = db.clock.now_micros();
    let idle = t.delete(&col("id").eq(9))?.statement_id;
    t.delete(&Predicate::all())?;
    for before in [At::Timestamp(updated_at - 1), At::BeforeStatement(update.clone())] {
        assert_eq!(pairs(&t.at(before)?), [(1, 1)]);
    }
    for after in [At::Timestamp(updated_at), At::Statement(update), At::Statement(idle)] {
        assert_eq!(pairs(&t.at(after)?), [(1, 2)]);
    }
    let operations: Vec<String> = t.versions()?.into_iter().map(|version| version.operation).collect();
    assert_eq!(operations, ["CREATE", "INSERT", "UPDATE", "DELETE"]);
    Ok(())
}

#[test]
fn a_point_outside_the_history_is_an_error() -> Result<()> {
    let db = TestDb::new();
    let before_creation = db.table_of("older", &[]).version()?;
    let t = db.table_of("t", &[(1, 1)]);
    let (loaded, loaded_at) = (t.version()?, db.clock.now_micros() + 10);
    let gone = |at: At, cause| fails(t.at(at), ErrorKind::HistoryUnavailable, &["not", "available for table T", cause]);
    gone(before_creation.into(), "created");
    gone(At::Version(u64::MAX.into()), "Future");
    gone(At::Timestamp(i64::MAX), "Future");
    gone(At::Timestamp(i64::MIN), "later time");
    fails(t.at(At::Statement("nonsense".into())), ErrorKind::NotFound, &["statement nonsense not found"]);
    db.pass_days(5);
    t.delete(&Predicate::all())?;
    assert_eq!(pairs(&t.at(loaded)?), [(1, 1)], "retention counts from when rows are replaced");
    db.pass_days(1);
    gone(loaded.into(), "retention of 1 day");
    gone(At::Timestamp(loaded_at), "later time");
    Ok(())
}

#[test]
fn commit_times_rise_even_if_the_clock_steps_back() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[(1, 1)]);
    db.clock.advance(-DAY);
    t.append(rows(&[(2, 2)]))?;
    assert!(t.versions()?.is_sorted_by(|a, b| a.committed_at < b.committed_at));
    Ok(())
}

#[test]
fn a_clone_writes_no_data_and_goes_its_own_way() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.table_of("t", &run_of(0..40, 0));
    let (loaded, files) = (t.version()?, db.files("parquet"));
    t.delete(&col("id").ge(2))?;
    let (now, then) = (t.clone_as("now", At::Now)?, t.clone_as("then", loaded)?);
    assert_eq!(db.files("parquet"), files);
    assert_eq!(lines(now.snapshot()?.scan().with_row_ids()), lines(t.snapshot()?.scan().with_row_ids()));
    now.update(&col("id").eq(0), &[("v", 1.into())])?;
    t.delete(&col("id").eq(1))?;
    assert_eq!([db.read("t"), db.read("now"), db.read("then")], [vec![(0, 0)], vec![(0, 1), (1, 0)], run_of(0..40, 0)]);
    fails(then.at(loaded), ErrorKind::HistoryUnavailable, &["table THEN"]);
    Ok(())
}

#[test]
fn the_past_is_read_in_todays_columns_but_cloned_in_its_own() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[(1, 10)]);
    let loaded = t.version()?;
    t.drop_column("v")?;
    t.add_column(&ColumnSpec::new("v", ColumnType::VARCHAR).default_value("new"))?;
    db.set_comment(ObjectKind::Table, "t", Some("today's"))?;
    assert_eq!(lines(t.at(loaded)?.scan()), ["1 new"]);
    assert_eq!(read(&t.clone_as("old", loaded)?), [(1, 10)]);
    assert_eq!(db.objects(ObjectKind::Table)?[0].comment.as_deref(), Some("today's"));
    Ok(())
}

#[test]
fn restoring_is_a_new_version_that_writes_nothing() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.table_of("t", &run_of(0..20, 0));
    let (loaded, before) = (t.version()?, lines(t.snapshot()?.scan().with_row_ids()));
    t.delete(&col("id").lt(3))?;
    t.merge(rows(&run_of(18..25, 1)), &Merge::upsert(["id"]))?;
    let (damaged, damage) = (t.version()?, read(&t));
    let outcome = t.restore(loaded)?;
    assert_eq!((outcome.inserted, outcome.updated, outcome.deleted, outcome.stats.partitions_written), (5, 0, 7, 0));
    assert_eq!(lines(t.snapshot()?.scan().with_row_ids()), before);
    assert_eq!(pairs(&t.at(damaged)?), damage);
    assert_eq!(t.changes(loaded, At::Now, ChangeKind::Net)?.scan().count()?, 0);
    Ok(())
}

#[test]
fn each_kind_of_changes_tells_its_own_story() -> Result<()> {
    for db in [TestDb::new(), TestDb::tiny()] {
        let t = db.table_of("t", &run_of(1..7, 0));
        let start = t.version()?;
        let set = |id: i64, v: i64| t.update(&col("id").eq(id), &[("v", v.into())]);
        t.append(rows(&[(7, 0), (8, 0)]))?;
        for (id, v) in [(7, 1), (1, 1), (1, 2), (2, 1), (3, 1), (3, 0), (4, 0)] {
            set(id, v)?;
        }
        t.delete(&col("id").is_in([2, 5, 8]))?;
        t.append(rows(&[(5, 0)]))?;
        let told =
            |kind, filter| Ok::<_, firndb::Error>(change_lines(t.changes(start, At::Now, kind)?.scan().filter(filter)));
        let net = [
            "1 0 DELETE true",
            "1 2 INSERT true",
            "2 0 DELETE false",
            "5 0 DELETE false",
            "5 0 INSERT false",
            "7 1 INSERT false",
        ];
        assert_eq!(told(ChangeKind::Net, Predicate::all())?, net);
        assert_eq!(
            told(ChangeKind::Net, col("METADATA$ACTION").eq("INSERT").and(col("v").gt(1)))?,
            ["1 2 INSERT true"]
        );
        assert_eq!(
            told(ChangeKind::AppendOnly, Predicate::all())?,
            ["5 0 INSERT false", "7 0 INSERT false", "8 0 INSERT false"]
        );
        assert_eq!(told(ChangeKind::All, col("id").eq(2))?, ["2 0 DELETE true", "2 1 DELETE false", "2 1 INSERT true"]);
        let ids = |id: i64| -> Result<_> {
            Ok(lines(
                t.changes(start, At::Now, ChangeKind::Net)?
                    .scan()
                    .filter(col("id").eq(id))
                    .columns(["METADATA$ROW_ID"]),
            ))
        };
        assert!(ids(1)?[0] == ids(1)?[1] && ids(5)?[0] != ids(5)?[1] && ids(1)?[0].len() == 40);
        fails(t.changes(At::Now, start, ChangeKind::Net), ErrorKind::Invalid, &["swap the two points"]);
    }
    Ok(())
}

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
