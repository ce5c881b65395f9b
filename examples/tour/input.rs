//! The rows that the tour loads: generated, or read from the Parquet file on the command line.

use std::ffi::OsString;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use firndb::TableSpec;
use firndb::arrow::array::RecordBatch;
use firndb::arrow::datatypes::{DataType, Schema, TimeUnit};
use firndb::arrow::error::ArrowError;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use tpchgen::generators::LineItemGenerator;
use tpchgen_arrow::LineItemArrow;

use crate::Result;

const USAGE: &str = "the tour takes a Parquet file, or `--scale N` for N times six million generated rows";
const BATCH_ROWS: usize = 8192;
/// Below this the generator has no suppliers to choose from.
const MIN_SCALE: f64 = 0.0001;
const MAX_SCALE: f64 = 1000.0;

type Batch = std::result::Result<RecordBatch, ArrowError>;

pub struct Input {
    pub name: String,
    pub first_batch: RecordBatch,
    later_batches: Box<dyn Iterator<Item = Batch>>,
}

impl Input {
    pub fn from_arguments() -> Result<Self> {
        let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
        match arguments.as_slice() {
            [] => Self::generate(1.0),
            [option, scale] if option == "--scale" => match scale.to_string_lossy().parse() {
                Ok(scale @ MIN_SCALE..=MAX_SCALE) => Self::generate(scale),
                _ => Err(format!("--scale takes a number from {MIN_SCALE} to {MAX_SCALE}, not {scale:?}").into()),
            },
            [path] if !path.to_string_lossy().starts_with('-') => Self::read(Path::new(path)),
            _ => Err(USAGE.into()),
        }
    }

    fn generate(scale: f64) -> Result<Self> {
        let batches = LineItemArrow::new(LineItemGenerator::new(scale, 1, 1)).with_batch_size(BATCH_ROWS);
        Self::new(format!("TPC-H lineitem at scale {scale}, generated as it is written"), batches.map(Ok))
    }

    fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|cause| format!("cannot open {name}: {cause}; {USAGE}"))?;
        let builder = decode(&name, || open(file))?;

        let fields = builder.schema().fields();
        let (storable, others): (Vec<usize>, Vec<usize>) =
            (0..fields.len()).partition(|index| TableSpec::from_arrow(&Schema::new([fields[*index].clone()])).is_ok());
        if storable.is_empty() {
            return Err(format!("{name} has only nested or other columns that firndb cannot store; {USAGE}").into());
        }
        for field in others.into_iter().map(|index| &fields[index]) {
            println!("Leaving out the column {}: firndb cannot store {}.", field.name(), field.data_type());
        }

        let columns = ProjectionMask::roots(builder.parquet_schema(), storable);
        let mut reader = decode(&name, || builder.with_projection(columns).with_batch_size(BATCH_ROWS).build())?;
        let file_name = name.clone();
        let mut next_batch = move || decode(&file_name, || reader.next().transpose()).transpose();
        Self::new(
            name,
            std::iter::from_fn(move || Some(next_batch()?.map_err(|error| ArrowError::ExternalError(error.into())))),
        )
    }

    fn new(name: String, mut batches: impl Iterator<Item = Batch> + 'static) -> Result<Self> {
        let first_batch = batches.next().ok_or_else(|| format!("{name} has no rows; {USAGE}"))?;
        Ok(Self { name, first_batch: first_batch.map_err(firndb::Error::from)?, later_batches: Box::new(batches) })
    }

    pub fn into_batches(self) -> impl Iterator<Item = Batch> {
        std::iter::once(Ok(self.first_batch)).chain(self.later_batches)
    }
}

/// Reads legacy INT96 timestamps as microseconds: as nanoseconds, dates such as 9999-12-31 wrap round.
fn open(file: File) -> parquet::errors::Result<ParquetRecordBatchReaderBuilder<File>> {
    let footer = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
    let mut fields = footer.schema().fields().to_vec();
    for (field, stored) in fields.iter_mut().zip(footer.parquet_schema().root_schema().get_fields()) {
        if stored.is_primitive() && stored.get_physical_type() == parquet::basic::Type::INT96 {
            Arc::make_mut(field).set_data_type(DataType::Timestamp(TimeUnit::Microsecond, None));
        }
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)
}

/// The Parquet library meets some damage with an error and some with a panic.
fn decode<T, E: ToString>(
    name: &str,
    step: impl FnOnce() -> std::result::Result<T, E>,
) -> std::result::Result<T, String> {
    let cause = match catch_unwind(AssertUnwindSafe(step)) {
        Ok(Ok(decoded)) => return Ok(decoded),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "its contents are inconsistent".to_owned(),
    };
    Err(format!("cannot read {name} ({cause}); check that it is a whole, undamaged Parquet file"))
}
