//! Appending, updating, deleting and merging, and what they leave on disk.

use std::sync::Arc;

use firndb::arrow::array::{RecordBatch, StringArray};
use firndb::arrow::compute::kernels::numeric::add;
use firndb::{ColumnSpec, ColumnType, ErrorKind, Merge, Options, Outcome, Predicate, Result, TableSpec, Value, col};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::support::*;

fn counts(outcome: Outcome) -> (u64, u64, u64) {
    (outcome.inserted, outcome.updated, outcome.deleted)
}

/// Rows of `id`, `v` and `op`.
fn log(entries: &[(i64, i64, &str)]) -> [RecordBatch; 1] {
    let ops = Arc::new(StringArray::from_iter_values(entries.iter().map(|entry| entry.2)));
    batch([("id", ints(entries.iter().map(|it| it.0))), ("v", ints(entries.iter().map(|it| it.1))), ("op", ops)])
}

#[test]
fn each_write_changes_the_rows_it_counts() -> Result<()> {
    for db in [TestDb::new(), TestDb::tiny()] {
        let t = db.create_table("t", &spec())?;
        assert_eq!(counts(t.append(rows(&run_of(0..30, 1)))?), (30, 0, 0));
        assert_eq!(counts(t.delete(&col("id").ge(4))?), (0, 0, 26));
        assert_eq!(counts(t.update(&col("id").lt(2), &[("V", 7.into())])?), (0, 2, 0));
        let add_id = |old: &RecordBatch| RecordBatch::try_from_iter([("v", add(old.column(0), old.column(1))?)]);
        assert_eq!(counts(t.update_with(&col("id").is_in([1, 3]), add_id)?), (0, 2, 0));
        assert_eq!(db.read("t"), [(0, 7), (1, 8), (2, 1), (3, 4)]);
        assert_eq!(counts(t.overwrite(t.snapshot()?.scan().filter(col("v").gt(5)).run()?)?), (2, 0, 4));
        assert_eq!(db.read("t"), [(0, 7), (1, 8)]);
    }
    Ok(())
}

#[test]
fn a_write_that_changes_nothing_makes_no_version() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[(1, 1)]);
    let before = t.version()?;
    t.append(rows(&[]))?;
    t.delete(&col("id").eq(Value::Null))?;
    t.update(&col("id").eq(2), &[("v", 0.into())])?;
    t.merge(rows(&[(2, 2)]), &Merge::on(["id"]).update())?;
    assert_eq!(t.version()?, before);
    Ok(())
}

#[test]
fn a_match_takes_the_first_clause_that_holds() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &run_of(1..5, 0));
    let merge = Merge::on(["id"]).delete_if(col("op").eq("D")).update_if(col("v").gt(0)).insert_if(col("op").ne("D"));
    let source = log(&[(1, 9, "D"), (2, 9, "U"), (3, -1, "U"), (5, 9, "I"), (6, 9, "D")]);
    assert_eq!(counts(t.merge(source, &merge)?), (1, 1, 1));
    assert_eq!(read(&t), [(2, 9), (3, 0), (4, 0), (5, 9)]);
    Ok(())
}

#[test]
fn null_keys_never_match_and_unmatched_duplicates_are_all_inserted() -> Result<()> {
    let db = TestDb::new();
    let t = db.create_table("t", &spec())?;
    t.append(batch([("id", ints([None, Some(0), Some(0)])), ("v", ints([1, 1, 1]))]))?;
    let source = batch([("id", ints([None, Some(0), Some(7), Some(7)])), ("v", ints([2, 3, 4, 5]))]);
    assert_eq!(counts(t.merge(source, &Merge::upsert(["id"]))?), (3, 2, 0));
    assert_eq!(lines(t.snapshot()?.scan()), ["0 3", "0 3", "7 4", "7 5", "NULL 1", "NULL 2"]);
    Ok(())
}

#[test]
fn a_key_of_two_columns_matches_only_on_both() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[(1, 1), (1, 2), (2, 1), (2, 2)]);
    t.merge(rows(&[(1, 2), (2, 1)]), &Merge::on(["id", "v"]).delete())?;
    assert_eq!(read(&t), [(1, 1), (2, 2)]);
    Ok(())
}

#[test]
fn two_source_rows_may_change_one_row_only_if_both_delete_it() -> Result<()> {
    // So little memory that each batch of a source is merged by itself.
    let db = TestDb::with(Options::default().memory_limit(1024));
    let t = db.table_of("t", &[(1, 0), (2, 0)]);
    let merge = Merge::on(["id"]).delete_if(col("op").eq("D")).update_if(col("op").eq("U"));
    for [first, second] in [["U", "U"], ["U", "D"], ["D", "U"]] {
        let together = log(&[(1, 5, first), (1, 5, second)]).to_vec();
        for source in [together, [log(&[(1, 5, first)]), log(&[(1, 5, second)])].concat()] {
            fails(t.merge(source, &merge), ErrorKind::Invalid, &["Duplicate row detected", "table T"]);
        }
    }
    assert_eq!(counts(t.merge(log(&[(1, 5, "D"), (1, 5, "D"), (2, 5, "U"), (2, 6, "-")]), &merge)?), (0, 1, 1));
    assert_eq!(read(&t), [(2, 5)]);
    Ok(())
}

#[test]
fn a_source_larger_than_memory_merges_as_if_it_were_whole() -> Result<()> {
    let db = TestDb::with(Options::default().memory_limit(1024));
    let t = db.table_of("t", &run_of(0..40, 0));
    let slices = |starts: [i64; 3]| starts.into_iter().flat_map(|start| rows(&run_of(start..start + 20, 1)));
    fails(t.merge(slices([0, 40, 19]), &Merge::upsert(["id"])), ErrorKind::Invalid, &["Duplicate row"]);
    let outcome = t.merge(slices([10, 30, 45]), &Merge::upsert(["id"]))?;
    assert_eq!(outcome.stats.partitions_total, 3, "one scan for each slice");
    assert_eq!(counts(outcome), (30, 30, 0));
    let mut expected = [run_of(0..10, 0), run_of(10..50, 1), run_of(45..65, 1)].concat();
    expected.sort_unstable();
    assert_eq!(read(&t), expected);
    Ok(())
}

#[test]
fn writes_read_only_the_partitions_they_touch_and_rewrite_none() -> Result<()> {
    let db = TestDb::new();
    let t = db.create_table("t", &spec().max_partition_rows(100))?;
    let work = |outcome: Outcome| (outcome.stats.partitions_scanned, outcome.stats.partitions_written);
    assert_eq!(work(t.append(rows(&run_of(0..1000, 0)))?), (0, 10));
    assert_eq!(work(t.merge(rows(&[(150, 1), (50, 1), (5000, 1)]), &Merge::upsert(["id"]))?), (2, 2));
    assert_eq!(work(t.delete(&col("id").between(250, 599))?), (1, 0));
    assert_eq!(t.snapshot()?.partition_count(), 9);
    assert_eq!(work(t.delete(&Predicate::all())?), (0, 0));
    assert_eq!(t.snapshot()?.partition_count(), 0);
    Ok(())
}

#[test]
fn partitions_are_plain_parquet_with_field_ids() -> Result<(), Box<dyn std::error::Error>> {
    let db = TestDb::tiny();
    db.table_of("t", &run_of(0..50, 3));
    let [file] = &db.files("parquet")[..] else { panic!("there should be one file") };
    let reader = ParquetRecordBatchReaderBuilder::try_new(std::fs::File::open(file)?)?;
    let ids: Vec<_> = reader.schema().fields().iter().map(|it| it.metadata()["PARQUET:field_id"].clone()).collect();
    assert_eq!(ids, ["1", "2"]);
    assert_eq!(reader.build()?.next().unwrap()?.columns(), rows(&run_of(0..50, 3))[0].columns());
    Ok(())
}

#[test]
fn small_writes_make_no_files_and_are_folded_together() -> Result<()> {
    let db = TestDb::new();
    let t = db.table_of("t", &[(0, 0)]);
    let (first, first_row) = (t.version()?, lines(t.snapshot()?.scan().with_row_ids()));
    for id in 1..100 {
        t.append(rows(&[(id, 0)]))?;
    }
    assert_eq!(db.files("parquet").len(), 0);
    assert!(t.snapshot()?.partition_count() < 50);
    assert_eq!(db.read("t"), run_of(0..100, 0));
    assert_eq!(lines(t.snapshot()?.scan().filter(col("id").eq(0)).with_row_ids()), first_row);
    assert_eq!(pairs(&db.reopen().table("t")?.at(first)?), [(0, 0)]);
    assert_eq!(t.versions()?.len(), 101, "folding is no statement");
    Ok(())
}

#[test]
fn a_table_can_store_the_columns_of_a_stream() -> Result<()> {
    let db = TestDb::new();
    let columns = [ColumnSpec::new("METADATA$ROW_ID", ColumnType::VARCHAR), ColumnSpec::new("v", ColumnType::Int)];
    let t = db.create_table("t", &TableSpec::new(columns))?;
    let texts = Arc::new(StringArray::from_iter_values((0..2000).map(|id| format!("{id:040x}"))));
    t.append(batch([("METADATA$ROW_ID", texts)]))?;
    t.update(&Predicate::all(), &[("v", 1.into())])?;
    assert_eq!(lines(t.snapshot()?.scan())[1999], format!("{:040x} 1", 1999));
    Ok(())
}
