//! Writes a partition's deletion vector as a position delete file.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use arrow::datatypes::Schema;

use super::data_file::{encode, file_key};
use super::directory::ExportDirectory;
use super::manifest::File;
use super::schema::{Type, parquet_field};
use crate::error::Result;
use crate::partition::Positions;
use crate::types::record_batch;
use crate::version::Live;

/// The ids that Iceberg reserves for the two columns.
pub(super) const PATH_FIELD_ID: u32 = 2_147_483_546;
const POSITION_FIELD_ID: u32 = 2_147_483_545;
const BATCH_ROWS: usize = 8192;

pub(super) fn place(
    partition: &Live,
    deleted: &Positions,
    data: &File,
    directory: &mut ExportDirectory,
) -> Result<File> {
    let key = file_key(partition, "deletes", &(&data.key, deleted))?;
    let bytes = match directory.size(&key)? {
        Some(bytes) => bytes,
        None => directory.put(&key, &contents(&directory.uri(&data.key), deleted)?)?,
    };
    Ok(File { key, bytes, rows: deleted.len() })
}

fn contents(data_uri: &str, deleted: &Positions) -> Result<Vec<u8>> {
    let schema = Arc::new(Schema::new(vec![
        parquet_field(PATH_FIELD_ID, "file_path", Type::String),
        parquet_field(POSITION_FIELD_ID, "pos", Type::Long),
    ]));
    let mut positions = deleted.iter().map(i64::from);
    let next_batch = || {
        let positions: Vec<i64> = positions.by_ref().take(BATCH_ROWS).collect();
        let rows = positions.len();
        let paths = StringArray::from_iter_values(std::iter::repeat_n(data_uri, rows));
        let arrays: Vec<ArrayRef> = vec![Arc::new(paths), Arc::new(Int64Array::from(positions))];
        (rows > 0).then(|| record_batch(&schema, arrays, rows))
    };
    encode(&schema, [], std::iter::from_fn(next_batch))
}
