//! Reads ORC files.

use std::fs::File;

use arrow::array::RecordBatchReader;
use arrow::datatypes::DataType;
use orc_rust::projection::ProjectionMask;
use orc_rust::{ArrowReaderBuilder, TimestampPrecision};

use super::{Batches, Opened, decoding};
use crate::error::Result;
use crate::sql::files::FileType::Orc;
use crate::sql::files::compression::unreadable;
use crate::sql::files::source::BATCH_ROWS;

pub(super) fn open(file: File) -> Result<Opened> {
    let builder = || {
        let file = file.try_clone().map_err(unreadable)?;
        decoding(Orc, || ArrowReaderBuilder::try_new(file).map(|builder| builder.with_batch_size(BATCH_ROWS)))
    };
    let precision = timestamp_precision(builder()?);
    let builder = builder()?.with_timestamp_precision(precision);
    let mut reader = decoding(Orc, || Ok::<_, String>(builder.build()))?;
    let schema = reader.schema();
    let read = |columns: Vec<usize>| {
        let next =
            move || decoding(Orc, || reader.next().map(|batch| batch?.project(&columns)).transpose()).transpose();
        Ok(Box::new(std::iter::from_fn(next)) as Batches)
    };
    Ok(Opened { schema, is_ours: true, read: Box::new(read) })
}

/// ORC has nanoseconds in any year. Microseconds hold most files' values, and the library fails rather than round.
fn timestamp_precision(builder: ArrowReaderBuilder<File>) -> TimestampPrecision {
    fn has_timestamps(data_type: &DataType) -> bool {
        match data_type {
            DataType::Struct(fields) => fields.iter().any(|field| has_timestamps(field.data_type())),
            DataType::List(item) | DataType::Map(item, _) => has_timestamps(item.data_type()),
            other => matches!(other, DataType::Timestamp(..) | DataType::Union(..)),
        }
    }
    let read_as_microseconds = || {
        let schema = builder.schema();
        let timed = schema.fields().iter().filter(|field| has_timestamps(field.data_type()));
        let names: Vec<&String> = timed.map(|field| field.name()).collect();
        if names.is_empty() {
            return Ok(());
        }
        let columns = ProjectionMask::named_roots(builder.file_metadata().root_data_type(), &names);
        let builder = builder.with_projection(columns).with_timestamp_precision(TimestampPrecision::Microsecond);
        builder.build().try_for_each(|batch| batch.map(drop))
    };
    decoding(Orc, read_as_microseconds).map_or(TimestampPrecision::Nanosecond, |()| TimestampPrecision::Microsecond)
}
