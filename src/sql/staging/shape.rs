//! Turns a file's fields into the table's rows, and finds the rows that fail a transformation or a constraint.
//!
//! A batch is tried whole. Only if that fails is it halved, again and again, down to the rows at fault.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;

use super::decode::{Decoded, Decoding};
use crate::catalog::RejectedRow;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::convert::{OnError, convert};
use crate::sql::files::FileType;
use crate::table::RowRules;
use crate::types::variant::{Datum, Variants};
use crate::types::{Column, ColumnType, arrow_schema, conform, record_batch};

/// Gives a column's values, in its type, from a batch that [`Decoding`] has read.
pub(crate) type Compute = Box<dyn Fn(&RecordBatch) -> Result<ArrayRef> + Send + Sync>;

pub(super) struct Shaping<'a> {
    decoding: &'a Decoding,
    /// By position in the table. The other columns take their defaults.
    computed: &'a [(usize, Compute)],
    columns: Arc<[Column]>,
    pub schema: SchemaRef,
    rules: RowRules,
    stops_at_first_error: bool,
}

/// Rows of the table, and the file's bad rows among them in order.
pub(super) struct Part {
    pub rows: RecordBatch,
    pub rejected: Vec<RejectedRow>,
    pub rows_before_rejection: usize,
}

/// With the position of its column, if it has just one.
type Failure = (Option<usize>, Error);

impl<'a> Shaping<'a> {
    pub fn new(
        decoding: &'a Decoding,
        computed: &'a [(usize, Compute)],
        columns: &[Column],
        rules: RowRules,
        stops_at_first_error: bool,
    ) -> Result<Self> {
        // Types that can never convert are the statement's fault, and no row's.
        let nothing = RecordBatch::new_empty(decoding.schema());
        for (position, compute) in computed {
            compute(&nothing).map_err(|error| error.within(format_args!("column {}", columns[*position])))?;
        }
        let schema = arrow_schema(columns);
        Ok(Self { decoding, computed, columns: columns.into(), schema, rules, stops_at_first_error })
    }

    pub fn defaulted(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.columns.iter().enumerate().filter(|(position, _)| self.computed.iter().all(|(given, _)| given != position))
    }

    pub fn shape(&self, path: &str, decoded: Decoded) -> Result<Part> {
        let Decoded { rows, row_numbers, lines, mut rejected } = decoded;
        let mut defaults = vec![None; self.columns.len()];
        for (position, column) in self.defaulted() {
            defaults[position] = Some(self.rules.default(column, rows.num_rows())?);
        }
        let (mut good, mut untried) =
            (Vec::new(), Vec::from_iter(Some(0..rows.num_rows()).filter(|all| !all.is_empty())));
        while let Some(range) = untried.pop() {
            self.decoding.options.monitor.check_cancelled()?;
            match self.attempt(&rows, &defaults, &range) {
                Ok(arrays) => good.push(record_batch(&self.schema, arrays, range.len())?),
                Err((_, error)) if !matches!(error.kind(), ErrorKind::Invalid | ErrorKind::LimitExceeded) => {
                    return Err(error);
                }
                Err(_) if range.len() > 1 => {
                    let middle = range.start + range.len() / 2;
                    untried.extend([middle..range.end, range.start..middle]);
                }
                Err((column, error)) => {
                    rejected.push(RejectedRow {
                        path: path.to_owned(),
                        message: error.to_string(),
                        row_number: row_numbers.get(range.start).copied(),
                        line: lines.get(range.start).copied(),
                        column: column.map(|position| self.columns[position].name.clone()),
                        record: Some(self.record(&rows.slice(range.start, 1))?),
                        ..RejectedRow::default()
                    });
                    if self.stops_at_first_error {
                        break;
                    }
                }
            }
        }
        rejected.sort_by_key(|row| row.row_number);
        let first = rejected.first().and_then(|row| row.row_number).unwrap_or(u64::MAX);
        let rows = match <[RecordBatch; 1]>::try_from(good) {
            Ok([whole]) => whole,
            Err(pieces) => concat_batches(&self.schema, &pieces)?,
        };
        Ok(Part { rows, rejected, rows_before_rejection: row_numbers.partition_point(|number| *number < first) })
    }

    fn attempt(
        &self,
        rows: &RecordBatch,
        defaults: &[Option<ArrayRef>],
        range: &Range<usize>,
    ) -> Result<Vec<ArrayRef>, Failure> {
        let (start, length) = (range.start, range.len());
        let rows = rows.slice(start, length);
        let mut given: Vec<_> = defaults.iter().map(|all| all.as_ref().map(|all| all.slice(start, length))).collect();
        for (position, compute) in self.computed {
            given[*position] = Some(compute(&rows).map_err(|error| (Some(*position), error))?);
        }
        self.rules.admit(given.clone(), length).map_err(|error| {
            let misfits = |(array, column): (&Option<ArrayRef>, &Column)| {
                length == 1 && array.as_ref().is_some_and(|array| conform(array, column).is_err())
            };
            (given.iter().zip(self.columns.iter()).position(misfits), error)
        })
    }

    /// Spells out a row from the fields that were read: as CSV, or as JSON if that is the whole record.
    fn record(&self, row: &RecordBatch) -> Result<String> {
        let fields = &row.columns()[..self.decoding.labels.len()];
        let is_document = fields.len() == 1 && self.decoding.format.file_type() != FileType::Csv;
        let spell = |field: &ArrayRef| {
            let text = match Variants::of(field).and_then(|values| values.get(0)) {
                _ if field.is_null(0) => return Ok(String::new()),
                Some(value) => Datum::read(value)?.to_string(),
                None => {
                    let text = convert(field, ColumnType::VARCHAR, self.decoding.options.zone, OnError::Fail)?;
                    text.as_string::<i32>().value(0).to_owned()
                }
            };
            let is_plain = is_document || !(text.is_empty() || text.contains([',', '"', '\n', '\r']));
            Ok(if is_plain { text } else { format!("\"{}\"", text.replace('"', "\"\"")) })
        };
        Ok(fields.iter().map(spell).collect::<Result<Vec<_>>>()?.join(","))
    }
}
