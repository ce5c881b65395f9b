//! Reads one staged file as batches of its fields, followed by the METADATA$ columns if they are wanted.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::{Field, Schema, SchemaRef};

use super::content::OpenFile;
use super::stage::Stage;
use crate::catalog::{LoadedFile, RejectedRow};
use crate::error::{Error, Result};
use crate::sql::files::{FileFormat, ReadOptions, Records, Rejected, Wanted};
use crate::types::{ColumnType, UTC, display_name, record_batch};

pub(crate) const METADATA_COLUMNS: [(&str, ColumnType); 5] = [
    ("METADATA$FILENAME", ColumnType::VARCHAR),
    ("METADATA$FILE_ROW_NUMBER", ColumnType::Int),
    ("METADATA$FILE_CONTENT_KEY", ColumnType::VARCHAR),
    ("METADATA$FILE_LAST_MODIFIED", ColumnType::Timestamp { precision: 6 }),
    ("METADATA$START_SCAN_TIME", ColumnType::TimestampLtz { precision: 6 }),
];

pub(crate) struct Decoding {
    pub format: FileFormat,
    pub wanted: Wanted,
    /// What messages call each of the wanted fields.
    pub labels: Vec<String>,
    pub has_metadata: bool,
    pub options: ReadOptions,
    pub started_at: i64,
}

/// Good rows, and the bad ones among them.
pub(super) struct Decoded {
    pub rows: RecordBatch,
    pub row_numbers: Vec<u64>,
    pub lines: Vec<u64>,
    pub rejected: Vec<RejectedRow>,
}

impl Decoding {
    /// The fields are `$1`, `$2` and so on.
    pub fn schema(&self) -> SchemaRef {
        let types: Vec<ColumnType> = match &self.wanted {
            Wanted::Positions { types, .. } => types.clone(),
            Wanted::Names { columns, .. } => columns.iter().map(|(_, column_type)| *column_type).collect(),
        };
        let fields = types.into_iter().zip(1..).map(|(column_type, position)| (format!("${position}"), column_type));
        let metadata = METADATA_COLUMNS.into_iter().filter(|_| self.has_metadata);
        let all = fields.chain(metadata.map(|(name, column_type)| (name.to_owned(), column_type)));
        Arc::new(Schema::new(all.map(|(name, kind)| Field::new(name, kind.to_arrow(), true)).collect::<Vec<_>>()))
    }

    pub(super) fn read(
        &self,
        file: &OpenFile<'_>,
        content: Option<&LoadedFile>,
        emit: &mut dyn FnMut(Decoded) -> Result<()>,
    ) -> Result<()> {
        let schema = self.schema();
        self.format.read(file.reader()?, &file.name(), &self.wanted, &self.options, &mut |records: Records| {
            let Records { mut arrays, row_numbers, lines, rejected } = records;
            if self.has_metadata {
                arrays.extend(self.metadata(file, content, &row_numbers));
            }
            let rejected = rejected.into_iter().map(|row| self.rejected(&file.listed.path, row)).collect();
            emit(Decoded { rows: record_batch(&schema, arrays, row_numbers.len())?, row_numbers, lines, rejected })
        })
    }

    /// For a query, to which a bad row is an error. The content key is NULL unless it is asked for.
    pub fn query(
        &self,
        stage: &Stage,
        file: &OpenFile<'_>,
        has_content_key: bool,
        emit: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let content = has_content_key.then(|| file.content(&self.options.monitor)).transpose()?;
        self.read(file, content.as_ref(), &mut |decoded| match decoded.rejected.first() {
            Some(row) => Err(describe_rejection(stage, row)),
            None => emit(decoded.rows),
        })
    }

    fn metadata(&self, file: &OpenFile<'_>, content: Option<&LoadedFile>, row_numbers: &[u64]) -> [ArrayRef; 5] {
        let (rows, key) = (row_numbers.len(), content.map(|content| format!("{:016x}", content.checksum)));
        [
            Arc::new(StringArray::from_iter_values(repeat_n(&file.listed.path, rows))),
            Arc::new(Int64Array::from_iter_values(row_numbers.iter().map(|number| *number as i64))),
            Arc::new(StringArray::from_iter(repeat_n(key.as_deref(), rows))),
            Arc::new(TimestampMicrosecondArray::from_value(file.state.modified_micros(), rows)),
            Arc::new(TimestampMicrosecondArray::from_value(self.started_at, rows).with_timezone(UTC)),
        ]
    }

    fn rejected(&self, path: &str, row: Rejected) -> RejectedRow {
        RejectedRow {
            path: path.to_owned(),
            message: row.message,
            row_number: Some(row.row_number),
            line: Some(row.line),
            character: Some(row.character),
            byte_offset: Some(row.byte_offset),
            column: row.column.and_then(|column| self.labels.get(column)).cloned(),
            record: Some(row.record),
        }
    }
}

/// Names the file, line, column and value.
pub(super) fn describe_rejection(stage: &Stage, row: &RejectedRow) -> Error {
    let Some(line) = row.line else { return Error::invalid(&row.message) };
    let column = row.column.as_ref().map(|name| match name.starts_with('$') {
        true => format!(", column {name}"),
        false => format!(", column {}", display_name(name)),
    });
    Error::invalid(format!("{}, line {line}{}: {}", stage.shown(&row.path), column.unwrap_or_default(), row.message))
}
