//! The pages that we encode ourselves are what the Parquet library reads, and their bounds are true.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;

use fastrand::Rng;
use firndb::arrow::array::{ArrayRef, Date32Array, Decimal128Array, RecordBatch, StringArray};
use firndb::arrow::compute::concat_batches;
use firndb::{Result, TableSpec};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Encoding;

use crate::support::{TestDb, ints};

/// A column of each type for each shape of numbers. `nulls` is the chance of a NULL.
fn columns(random: &mut Rng, rows: usize, nulls: f64) -> Vec<ArrayRef> {
    let bits = random.u32(1..64);
    type Shape<'a> = &'a dyn Fn(&mut Rng, i64) -> i64;
    let shapes: [Shape; 6] = [
        &|random, _| random.i64(..),
        &|random, _| random.i64(..) >> bits,
        &|random, _| i64::MAX - random.i64(0..300),
        &|random, row| row * 7 + random.i64(0..7) - 1000,
        &|random, row| if random.u8(..) == 0 { [i64::MIN, i64::MAX][row as usize % 2] } else { row },
        &|random, _| random.i64(-2..3),
    ];
    let mut columns: Vec<ArrayRef> = Vec::new();
    for shape in shapes {
        // The second page has no values at all.
        let value = |row| (random.f64() >= nulls && (nulls == 0.0 || row / 8192 != 1)).then(|| shape(random, row));
        let values: Vec<Option<i64>> = (0..rows as i64).map(value).collect();
        let each = || values.iter().copied();
        let decimals = |digits: u8| {
            let digits_of = |value: i64| i128::from(value % 10_i64.pow(digits.into()));
            let array: Decimal128Array = each().map(|value| value.map(digits_of)).collect();
            Arc::new(array.with_precision_and_scale(digits, 1).unwrap()) as ArrayRef
        };
        let texts = |padding: usize| {
            let text = |value: i64| {
                "p".repeat(padding) + &format!("{value:x}").replace('0', "").replace('1', "é").replace('2', "\0")
            };
            Arc::new(each().map(|value| value.map(text)).collect::<StringArray>()) as ArrayRef
        };
        let dates: Date32Array = each().map(|value| value.map(|value| value as i32)).collect();
        columns.extend([
            ints(each()),
            Arc::new(dates),
            decimals(9),
            decimals(18),
            texts(0),
            texts(15),
            texts(32),
            texts(62),
        ]);
    }
    columns
}

#[test]
fn every_encoding_reads_back_through_the_library_and_agrees_with_its_bounds() -> Result<()> {
    let (mut random, mut seen) = (Rng::with_seed(1), HashSet::new());
    for (rows, nulls) in [(255, 0.1), (514, 0.0), (2500, 0.0), (4097, 0.5), (8200, 0.0), (16_500, 0.1)] {
        let named = columns(&mut random, rows, nulls).into_iter().enumerate();
        let given = RecordBatch::try_from_iter_with_nullable(named.map(|(at, array)| (format!("c{at}"), array, true)))?;
        let db = TestDb::new();
        let (table, cut) = (db.create_table("t", &TableSpec::from_arrow(given.schema_ref())?)?, random.usize(..rows));
        table.append([given.slice(0, cut), given.slice(cut, rows - cut)])?;
        let [path] = &db.files("parquet")[..] else { panic!("{rows} rows make one file") };
        let file = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap();
        seen.extend(file.metadata().row_group(0).columns().iter().flat_map(|chunk| chunk.encodings()));
        let read: Vec<RecordBatch> = file.build().unwrap().collect::<Result<_, _>>()?;
        for (at, column) in concat_batches(read[0].schema_ref(), &read)?.columns().iter().enumerate() {
            assert!(column == given.column(at), "column {at} of {rows} rows");
        }
        assert!(db.check()?.is_sound(), "{rows} rows");
    }
    let own =
        [Encoding::PLAIN, Encoding::RLE_DICTIONARY, Encoding::DELTA_BINARY_PACKED, Encoding::DELTA_LENGTH_BYTE_ARRAY];
    assert!(own.iter().all(|encoding| seen.contains(encoding)), "{seen:?}");
    Ok(())
}
