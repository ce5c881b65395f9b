//! Iceberg exports beside vacuums, backups and failures. `python/tests` reads them with another's reader.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use arrow_avro::schema::AvroSchema;
use firndb::arrow::array::{AsArray, RecordBatch};
use firndb::arrow::datatypes::{Int32Type, Int64Type};
use firndb::{
    Database, ErrorKind, ExportOptions, ExportReport, FaultInjector, FileOperation, Merge, ObjectKind, Options, Result,
    Table, col,
};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use crate::support::*;

fn export(table: &Table, directory: &Path) -> Result<ExportReport> {
    table.export_iceberg(directory, &ExportOptions::default())
}

fn open(uri: &str) -> File {
    File::open(uri.strip_prefix("file://").unwrap()).unwrap()
}

/// Only the fields of `schema`.
fn avro(uri: &str, schema: &Value) -> Vec<RecordBatch> {
    let reader = arrow_avro::reader::ReaderBuilder::new().with_reader_schema(AvroSchema::new(schema.to_string()));
    reader.build(io::BufReader::new(open(uri))).unwrap().map(Result::unwrap).collect()
}

fn parquet(uri: &str) -> impl Iterator<Item = RecordBatch> + use<> {
    ParquetRecordBatchReaderBuilder::try_new(open(uri)).unwrap().build().unwrap().map(Result::unwrap)
}

fn integers(batch: &RecordBatch, column: usize) -> Vec<i64> {
    batch.column(column).as_primitive::<Int64Type>().values().to_vec()
}

/// The data files and the delete files of a metadata file's current snapshot.
fn live_files(metadata_file: &Path) -> [Vec<String>; 2] {
    let record = |name: &str, fields: &[(&str, Value)]| {
        let fields: Vec<Value> = fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})).collect();
        json!({"type": "record", "name": name, "fields": fields})
    };
    let listing = record("manifest_file", &[("manifest_path", json!("string")), ("content", json!("int"))]);
    let data_file = record("r2", &[("file_path", json!("string"))]);
    let entry = record("manifest_entry", &[("status", json!("int")), ("data_file", data_file)]);
    let metadata: Value = serde_json::from_slice(&fs::read(metadata_file).unwrap()).unwrap();
    let mut snapshots = metadata["snapshots"].as_array().unwrap().iter();
    let current = snapshots.find(|snapshot| snapshot["snapshot-id"] == metadata["current-snapshot-id"]).unwrap();
    let mut files = [Vec::new(), Vec::new()];
    for list in avro(current["manifest-list"].as_str().unwrap(), &listing) {
        let contents = list.column(1).as_primitive::<Int32Type>().values();
        for (manifest, content) in list.column(0).as_string::<i32>().iter().flatten().zip(contents) {
            for entries in avro(manifest, &entry) {
                let paths = entries.column(1).as_struct().column(0).as_string::<i32>().iter().flatten();
                let statuses = entries.column(0).as_primitive::<Int32Type>().values();
                let live = paths.zip(statuses).filter(|(_, status)| **status != 2);
                files[*content as usize].extend(live.map(|(path, _)| path.to_owned()));
            }
        }
    }
    files
}

/// The sorted rows of an export of a table of [`spec`].
fn exported(metadata_file: &Path) -> Vec<(i64, i64)> {
    let ([data, deletes], mut deleted, mut all) = (live_files(metadata_file), HashSet::new(), Vec::new());
    for batch in deletes.iter().flat_map(|uri| parquet(uri)) {
        let paths = batch.column(0).as_string::<i32>().iter().flatten().map(str::to_owned);
        deleted.extend(paths.zip(integers(&batch, 1)));
    }
    for uri in data {
        let rows = parquet(&uri).flat_map(|batch| integers(&batch, 0).into_iter().zip(integers(&batch, 1)));
        all.extend(rows.zip(0..).filter(|(_, at)| !deleted.contains(&(uri.clone(), *at))).map(|(row, _)| row));
    }
    all.sort_unstable();
    all
}

fn hinted(directory: &Path) -> Vec<(i64, i64)> {
    let hint = fs::read_to_string(directory.join("metadata/version-hint.text")).unwrap();
    exported(&directory.join(format!("metadata/v{hint}.metadata.json")))
}

#[test]
fn an_export_shares_the_partitions_and_outlives_their_table() -> Result<()> {
    let (db, lake) = (TestDb::tiny(), tempfile::tempdir().unwrap());
    let t = db.create_table("t", &spec().retention_days(0).failsafe_days(0))?;
    t.append(rows(&run_of(0..50, 0)))?;
    let report = export(&t, lake.path())?;
    assert_eq!((report.files_linked, report.files_written), (1, 0));
    let inode = |path: &Path| path.metadata().unwrap().ino();
    assert_eq!(inode(&files_below(&lake.path().join("data"))[0]), inode(&db.files("parquet")[0]));

    db.drop_object(ObjectKind::Table, "t")?;
    assert_eq!(db.vacuum()?.files_deleted, 1);
    assert_eq!(hinted(lake.path()), run_of(0..50, 0));
    assert!(db.check()?.is_sound());
    db.drop_export(lake.path())?;
    assert!(!lake.path().exists() && db.exports()?.is_empty());
    Ok(())
}

#[test]
fn every_snapshot_keeps_its_rows_through_random_histories() -> Result<()> {
    for seed in 0..3 {
        let (db, lake, mut random) = (TestDb::tiny(), tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
        let t = db.create_table("t", &spec().max_partition_rows(30).failsafe_days(0))?;
        let (mut versions, mut expected) = (Vec::new(), Vec::new());
        for step in 0..50 {
            let start = random.i64(0..400);
            let ids = start..start + if random.bool() { 2 } else { random.i64(1..200) };
            match random.u8(0..9) {
                0..3 => _ = t.merge(rows(&run_of(ids, step)), &Merge::upsert(["id"]))?,
                3 => _ = t.delete(&col("id").ge(ids.start).and(col("id").lt(ids.end)))?,
                4 => _ = t.recluster()?,
                5 => {
                    db.pass_days(1);
                    db.vacuum()?;
                    versions.clear();
                }
                6 if random.u8(0..3) == 0 && !expected.is_empty() => {
                    db.drop_export(lake.path())?;
                    expected.clear();
                }
                _ => {
                    versions.push(t.version()?);
                    let version = versions[random.usize(versions.len().saturating_sub(3)..versions.len())];
                    let report = t.export_iceberg(lake.path(), &ExportOptions::default().at(version))?;
                    expected.push((report.snapshot, pairs(&t.at(version)?)));
                }
            }
        }
        assert!(!expected.is_empty() && db.check()?.is_sound());
        assert_eq!(db.exports()?[0].snapshots, Vec::from_iter(expected.iter().map(|(it, _)| it.clone())));
        for (snapshot, rows) in &expected {
            assert_eq!(exported(&snapshot.metadata_file), *rows, "seed {seed}");
        }
    }
    Ok(())
}

#[test]
fn a_small_change_rewrites_few_manifests() -> Result<()> {
    let (db, lake) = (TestDb::tiny(), tempfile::tempdir().unwrap());
    let t = db.create_table("t", &spec().max_partition_rows(10))?;
    t.append(rows(&run_of(0..400, 0)))?;
    let avro_files = || files_below(lake.path()).iter().filter(|it| it.extension().unwrap() == "avro").count();
    export(&t, lake.path())?;
    let before = avro_files();
    t.delete(&col("id").lt(11))?;
    export(&t, lake.path())?;
    // One of data, one of deletes, and their list.
    assert_eq!((before, avro_files() - before), (11, 3));
    assert_eq!(hinted(lake.path()), run_of(11..400, 0));
    Ok(())
}

#[test]
fn a_restored_backup_continues_the_export_with_its_own_rows() -> Result<()> {
    let (db, lake, copy) = (TestDb::new(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    export(&db.table_of("t", &[(0, 0)]), lake.path())?;
    db.backup(copy.path())?;
    // Both give their next partition the same id.
    for (database, v) in [(db.reopen(), 1), (Database::open(copy.path())?, 2)] {
        let t = database.table("t")?;
        t.append(rows(&[(1, v)]))?;
        export(&t, lake.path())?;
        assert_eq!(hinted(lake.path()), [(0, 0), (1, v)]);
        assert!(database.check()?.is_sound());
    }
    Ok(())
}

#[test]
fn files_that_are_not_the_exports_are_never_touched() -> Result<()> {
    let (db, lake) = (TestDb::new(), tempfile::tempdir().unwrap());
    let t = db.table_of("t", &[(0, 0)]);
    fails(export(&t, &db.path().join("lake")), ErrorKind::Invalid, &["inside the database"]);
    export(&t, lake.path())?;
    write_file(&lake.path().join("metadata/v2.metadata.json"), "{}");
    fails(export(&t, lake.path()), ErrorKind::Conflict, &["another program has changed the export"]);

    fs::remove_dir_all(lake.path()).unwrap();
    let theirs = lake.path().join("data/theirs.parquet");
    write_file(&theirs, "theirs");
    assert!(db.exports()?[0].snapshots.is_empty());
    fails(export(&t, lake.path()), ErrorKind::AlreadyExists, &["empty or new directory"]);
    db.drop_export(lake.path())?;
    assert_eq!(files_below(lake.path()), [theirs]);
    Ok(())
}

/// Fails one operation after a countdown or, like a crash, that one and all after it.
struct Countdown {
    left: AtomicI64,
    is_crash: AtomicBool,
}

impl FaultInjector for Countdown {
    fn intercept(&self, _: FileOperation, _: &Path) -> io::Result<()> {
        let left = self.left.fetch_sub(1, SeqCst);
        if left == 0 || left < 0 && self.is_crash.load(SeqCst) { Err(io::Error::other("injected")) } else { Ok(()) }
    }
}

#[test]
fn a_failure_or_crash_at_any_step_leaves_the_previous_snapshot_readable() -> Result<()> {
    let faults = Arc::new(Countdown { left: i64::MAX.into(), is_crash: false.into() });
    let db = TestDb::with(Options::default().tiny_thresholds().fault_injector(faults.clone()));
    let t = db.table_of("t", &run_of(0..50, 0));
    let (old_version, old) = (t.version()?, read(&t));
    t.merge(rows(&run_of(48..90, 1)), &Merge::upsert(["id"]))?;
    t.append(rows(&[(99, 2)]))?;
    let (new, parent) = (read(&t), tempfile::tempdir().unwrap());
    let lake = &parent.path().join("t");
    for (is_first, is_crash) in [(true, false), (true, true), (false, false), (false, true)] {
        faults.is_crash.store(is_crash, SeqCst);
        for step in 0.. {
            if !is_first {
                t.export_iceberg(lake, &ExportOptions::default().at(old_version))?;
            }
            let before = (files_below(parent.path()), db.exports()?);
            faults.left.store(step, SeqCst);
            let outcome = export(&t, lake);
            let was_hit = faults.left.swap(i64::MAX, SeqCst) < 0;
            if outcome.err().is_none_or(|error| error.to_string().contains("the snapshot was added")) {
                assert_eq!(hinted(lake), new);
            } else {
                assert!(is_first || hinted(lake) == old, "step {step}");
                assert!(is_crash || (files_below(parent.path()), db.exports()?) == before, "step {step}");
                export(&t, lake)?;
                assert_eq!(hinted(lake), new, "step {step}");
            }
            db.drop_export(lake)?;
            assert!(!lake.exists(), "step {step}");
            if !was_hit {
                assert!(step > 20);
                break;
            }
        }
    }
    Ok(())
}
