//! The binary formats, which libraries decode into Arrow batches: Parquet, Avro and ORC.

mod avro;
mod dremio;
mod fit;
mod orc;
mod parquet;
mod table;
mod write;

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use self::fit::Fitter;
use self::parquet::Footer;
pub(super) use self::table::open;
pub(super) use self::write::ParquetWriter;
use super::compression::{unpacked_copy, unreadable};
use super::format::Source;
use super::parallel::in_order;
use super::{FileType, Records, Wanted};
use crate::error::{Error, Result};
use crate::types::{ColumnType, display_name};

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// A file whose columns are known, and whose rows have yet to be read.
struct Opened {
    schema: SchemaRef,
    /// Whether its binary columns are known to be meant as such.
    is_ours: bool,
    /// Takes positions in `schema`, and gives those columns in that order.
    read: Box<dyn FnOnce(Vec<usize>) -> Result<Batches>>,
}

fn open_file(file_type: FileType, source: &Source<File>) -> Result<Opened> {
    let file = match unpacked_copy(&source.contents, source.monitor)? {
        Some(copy) => copy.into_file(),
        None => source.contents.try_clone().map_err(unreadable)?,
    };
    match file_type {
        FileType::Avro => avro::open(file),
        FileType::Orc => orc::open(file),
        _ => {
            let footer = Footer::read(&file)?;
            let (schema, is_ours) = (footer.schema().clone(), footer.is_ours());
            Ok(Opened { schema, is_ours, read: Box::new(move |columns| footer.batches(file, columns, usize::MAX)) })
        }
    }
}

pub(super) fn read(
    (file_type, binary_as_text): (FileType, bool),
    source: Source<File>,
    wanted: &Wanted,
    emit: &mut dyn FnMut(Records) -> Result<()>,
) -> Result<()> {
    let (name, targets) = (source.name, wanted.targets());
    let start = || {
        let Opened { schema, is_ours, read } = open_file(file_type, &source)?;
        let names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let positions = matches!(wanted, Wanted::Names { .. }).then(|| wanted.positions_in(&names)).transpose()?;
        let columns =
            positions.as_ref().map_or((0..names.len()).collect(), |it| it.iter().flatten().copied().collect());
        let is_present = positions.map(|positions| positions.iter().map(Option::is_some).collect());
        let fitter =
            Fitter { targets: &targets, is_present, rules: source.rules, binary_as_text: binary_as_text && !is_ours };
        fitter.check(&schema.project(Vec::as_slice(&columns))?)?;
        Ok::<_, Error>((fitter, read(columns)?))
    };
    let (fitter, batches) = start().map_err(|error| error.within(name))?;
    let mut rows = 0;
    let batches = batches.map(|batch| {
        let batch = batch.map_err(|error| error.within(name))?;
        rows += batch.num_rows() as u64;
        Ok((rows - batch.num_rows() as u64, batch))
    });
    let fit = |(rows_before, batch)| fitter.fit(&batch, rows_before).map_err(|error| error.within(name));
    in_order(batches, fit, |records| source.monitor.check_cancelled().and(records).and_then(&mut *emit).map(|()| true))
}

pub(super) fn infer(file_type: FileType, source: Source<File>) -> Result<Vec<(String, ColumnType)>> {
    let schema = open_file(file_type, &source).map_err(|error| error.within(source.name))?.schema;
    let column = |field: &arrow::datatypes::FieldRef| Ok((field.name().clone(), column_type(field)?));
    schema.fields().iter().map(column).collect::<Result<_>>().map_err(|error| error.within(source.name))
}

fn column_type(field: &arrow::datatypes::Field) -> Result<ColumnType> {
    ColumnType::from_arrow(field.data_type()).ok_or_else(|| {
        let (name, found) = (display_name(field.name()), field.data_type());
        Error::unsupported(format!("column {name} has the unsupported type {found}; leave it out"))
    })
}

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread is about to become an error about a damaged file.
#[cfg(feature = "cli")]
pub(crate) fn expects_panic() -> bool {
    IS_GUARDED.get()
}

/// Runs a step of a library, which meets some damage with an error and some with a panic.
fn guarded<T>(step: impl FnOnce() -> T) -> Option<T> {
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(step));
    IS_GUARDED.set(was_guarded);
    outcome.ok()
}

fn decoding<T, E: Display>(file_type: FileType, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let outcome = guarded(step).ok_or_else(|| damaged(file_type, "its contents are inconsistent"))?;
    outcome.map_err(|cause| damaged(file_type, cause))
}

fn damaged(file_type: FileType, cause: impl Display) -> Error {
    Error::invalid(format!("the file is truncated, damaged or not {file_type} ({cause}); copy or export it again"))
}
