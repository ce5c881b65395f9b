//! Wrong values, wrong names, damaged files and failing disks: each is named, and nothing is lost.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::{fs, io};

use firndb::arrow::array::{ArrayRef, Float64Array, StringArray, TimestampSecondArray, UInt64Array};
use firndb::{
    ColumnSpec, ColumnType, Database, ErrorKind, FaultInjector, FileOperation, Merge, ObjectKind, Options, Predicate,
    Result, StreamSpec, TableSpec, Value, col,
};

use crate::support::*;

#[test]
fn a_value_that_does_not_fit_names_its_column() -> Result<()> {
    let db = TestDb::new();
    let cases: [(ColumnType, ArrayRef, Value); 5] = [
        (ColumnType::Number { precision: 3, scale: 1 }, ints([1, 100]), 0.05.into()),
        (ColumnType::Varchar { length: 2 }, Arc::new(StringArray::from(vec!["éé", "abc"])), "abc".into()),
        (ColumnType::Int, Arc::new(UInt64Array::from(vec![u64::MAX])), "9223372036854775808".into()),
        (ColumnType::Date, Arc::new(Float64Array::from(vec![1.0])), "the third of May".into()),
        (
            ColumnType::Timestamp { precision: 9 },
            Arc::new(TimestampSecondArray::from(vec![1 << 40])),
            "9999-12-31".into(),
        ),
    ];
    for (column_type, array, value) in cases {
        let columns = [ColumnSpec::new("id", ColumnType::Int), ColumnSpec::new("C", column_type)];
        let t = db.create_table("t", &TableSpec::new(columns).or_replace())?;
        t.append(batch([("id", ints([1]))]))?;
        let named = ["column C", &column_type.to_string()];
        fails(t.append(batch([("c", array)])), ErrorKind::Invalid, &[named[0], named[1], "table T"]);
        fails(t.update(&Predicate::all(), &[("c", value.clone())]), ErrorKind::Invalid, &named);
        fails(t.set_default("c", value), ErrorKind::Invalid, &named);
        assert_eq!(lines(t.snapshot()?.scan()), ["1 NULL"]);
    }
    Ok(())
}

#[test]
fn a_merge_key_is_never_rounded_into_a_match() -> Result<()> {
    let db = TestDb::new();
    let columns = [ColumnSpec::new("k", ColumnType::Number { precision: 3, scale: 0 })];
    let t = db.create_table("t", &TableSpec::new(columns))?;
    t.append(batch([("k", ints([2]))]))?;
    let tenths = |digits| {
        Arc::new(firndb::arrow::array::Decimal128Array::from(vec![digits]).with_precision_and_scale(5, 1).unwrap())
    };
    fails(t.merge(batch([("k", tenths(16))]), &Merge::on(["k"]).delete()), ErrorKind::Invalid, &["\"k\"", "1.6"]);
    assert_eq!(t.merge(batch([("k", tenths(20))]), &Merge::on(["k"]).delete())?.deleted, 1);
    Ok(())
}

#[test]
fn an_unknown_name_suggests_the_nearest() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("orders", &[(1, 1)]);
    t.rename_column("v", "price")?;
    t.create_branch("audit", firndb::At::Now, None)?;
    fails(
        db.table("ordres"),
        ErrorKind::NotFound,
        &["table ORDRES does not exist in MAIN.PUBLIC; did you mean ORDERS?"],
    );
    fails(db.table("pubic.orders"), ErrorKind::NotFound, &["did you mean PUBLIC?"]);
    fails(t.branch("audti"), ErrorKind::NotFound, &["did you mean AUDIT?"]);
    let misspelt = [
        t.snapshot()?.scan().columns(["prize"]).run().map(drop),
        t.delete(&col("prize").eq(1)).map(drop),
        t.append(batch([("prize", ints([1]))])).map(drop),
        t.merge(batch([("price", ints([1]))]), &Merge::upsert(["prize"])).map(drop),
        t.drop_column("prize"),
    ];
    misspelt.into_iter().for_each(|it| fails(it, ErrorKind::NotFound, &["table ORDERS", "did you mean \"price\"?"]));
    Ok(())
}

#[test]
fn a_predicate_nested_too_deep_is_refused() {
    let deep = (0..100_000).fold(col("id").eq(1), |inner, _| !inner);
    fails(TestDb::new().table_of("t", &[]).delete(&deep), ErrorKind::LimitExceeded, &["nested"]);
}

#[test]
fn a_damaged_file_is_named_with_its_table() -> Result<(), Box<dyn std::error::Error>> {
    let db = TestDb::new();
    let noise = |id: i64| id.wrapping_mul(0x2545_f491_4f6c_dd1d).rotate_left(id as u32);
    db.table_of("t", &(0..20_000).map(|id| (id, noise(id))).collect::<Vec<_>>());
    let file = db.files("parquet").remove(0);
    let sound = fs::read(&file)?;
    let flipped = |at: usize| Some([&sound[..at], &[sound[at] ^ 1], &sound[at + 1..]].concat());
    for damage in
        [None, Some(Vec::new()), Some(sound[..sound.len() - 1].to_vec()), flipped(1000), flipped(sound.len() - 20)]
    {
        damage.map_or_else(|| fs::remove_file(&file), |bytes| fs::write(&file, bytes))?;
        let t = db.reopen().table("t")?;
        let named = ["table T", file.to_str().unwrap(), "restore"];
        fails(t.snapshot()?.scan().run()?.collect::<Result<Vec<_>>>(), ErrorKind::Corrupt, &named);
        fails(t.update(&col("id").eq(0), &[("id", 1.into())]), ErrorKind::Corrupt, &named);
    }
    fs::write(&file, sound)?;
    assert_eq!(db.read("t")[..2], [(0, 0), (1, noise(1))]);
    Ok(())
}

#[test]
fn a_directory_that_holds_something_else_is_refused_untouched() -> io::Result<()> {
    for (name, kind) in [
        ("notes.txt", ErrorKind::Invalid),
        ("firndb.catalog", ErrorKind::Corrupt),
        ("firndb.catalog.bak", ErrorKind::Invalid),
    ] {
        let directory = tempfile::tempdir()?;
        let (file, contents) = (directory.path().join(name), "not a database\n".repeat(100));
        fs::write(&file, &contents)?;
        fails(Database::open(&directory), kind, &[directory.path().to_str().unwrap()]);
        fails(Database::open(&file), ErrorKind::Invalid, &["it is a file"]);
        assert_eq!((fs::read_dir(&directory)?.count(), fs::read_to_string(&file)?), (1, contents));
    }
    Ok(())
}

/// Fails one operation when the count reaches zero, and if it `stays_broken` all that follow.
#[derive(Default)]
struct Countdown {
    left: AtomicI64,
    stays_broken: bool,
}

impl FaultInjector for Countdown {
    fn intercept(&self, _: FileOperation, _: &Path) -> io::Result<()> {
        let left = self.left.fetch_sub(1, Ordering::SeqCst);
        if left == 0 || (left < 0 && self.stays_broken) { Err(io::Error::other("injected")) } else { Ok(()) }
    }
}

/// Runs `work` with each of its operations failing in turn, then `check` with its outcome on a sound disk.
fn fail_each_operation(
    prepare: impl Fn(&TestDb) -> Result<()>,
    work: impl Fn(&Database) -> Result<()>,
    check: impl Fn(&TestDb, Result<()>),
) -> Result<()> {
    for stays_broken in [false, true] {
        let faults = Arc::new(Countdown { left: i64::MAX.into(), stays_broken });
        let db = TestDb::with(Options::default().tiny_thresholds().fault_injector(faults.clone()));
        db.set_retention_days(ObjectKind::Database, "main", Some(0))?;
        db.set_failsafe_days(ObjectKind::Database, "main", Some(0))?;
        db.set_lock_timeout(std::time::Duration::ZERO);
        for operation in 0.. {
            prepare(&db)?;
            faults.left.store(operation, Ordering::SeqCst);
            let outcome = work(&db);
            let has_failed = faults.left.swap(i64::MAX, Ordering::SeqCst) < 0;
            db.vacuum()?;
            check(&db, outcome);
            if !has_failed {
                assert!(operation > 10);
                break;
            }
        }
    }
    Ok(())
}

#[test]
fn a_failure_at_any_step_of_a_commit_leaves_all_of_it_or_none() -> Result<()> {
    let prepare = |db: &TestDb| {
        let t = db.create_table("t", &spec().or_replace())?;
        let _ = db.drop_object(ObjectKind::Stream, "s");
        t.create_stream("s", &StreamSpec::default())?;
        // The next write is due to fold these and write a checkpoint.
        (0..3).try_for_each(|id| t.append(rows(&[(id, 0)])).map(drop))
    };
    let work = |db: &Database| {
        let mut transaction = db.begin()?;
        transaction.consume(&db.stream("s")?)?;
        transaction.merge(&db.table("t")?, rows(&run_of(2..40, 1)), &Merge::upsert(["id"]))?;
        transaction.commit().map(drop)
    };
    fail_each_operation(prepare, work, |db, outcome| {
        let found = (db.read("t"), db.stream("s").unwrap().peek().unwrap().scan().count().unwrap());
        let (before, after) = ((run_of(0..3, 0), 3), ([run_of(0..2, 0), run_of(2..40, 1)].concat(), 39));
        match outcome {
            Ok(()) => assert_eq!(found, after),
            Err(error) if error.to_string().contains("may or may not") => assert!(found == before || found == after),
            Err(error) => assert_eq!((found, error.kind()), (before, ErrorKind::Io), "{error}"),
        }
    })
}

#[test]
fn a_failure_at_any_step_of_a_vacuum_loses_nothing_and_the_next_one_finishes() -> Result<()> {
    let prepare = |db: &TestDb| {
        let _ = db.drop_object(ObjectKind::Table, "clone");
        let t = db.table_of("t", &run_of(0..40, 0));
        t.overwrite(rows(&run_of(0..40, 1)))?;
        t.clone_as("clone", firndb::At::Now)?;
        db.drop_object(ObjectKind::Table, "t")
    };
    fail_each_operation(
        prepare,
        |db| db.vacuum().map(drop),
        |db, _| {
            assert_eq!((db.read("clone"), db.files("parquet").len()), (run_of(0..40, 1), 1));
        },
    )
}

#[test]
fn too_many_columns_and_too_large_a_value_are_refused() {
    let db = TestDb::new();
    let columns = |count| (0..count).map(|nth| firndb::ColumnSpec::new(format!("c{nth}"), firndb::ColumnType::Int));
    fails(db.create_table("wide", &firndb::TableSpec::new(columns(10_001))), ErrorKind::LimitExceeded, &["10000"]);
    let huge = batch([(
        "b",
        std::sync::Arc::new(firndb::arrow::array::BinaryArray::from_vec(vec![&vec![0; (128 << 20) + 1]])),
    )]);
    let table = db.create_table("t", &firndb::TableSpec::from_arrow(&huge[0].schema()).unwrap()).unwrap();
    fails(table.append(huge), ErrorKind::Invalid, &["table T", "too long"]);
}
