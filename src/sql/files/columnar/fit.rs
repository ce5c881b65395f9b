//! Brings a library's batches to the wanted types, and parts the good rows from the bad.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Decimal128Type, Field, Float64Type, Schema};

use super::{column_type, guarded};
use crate::error::{Error, Result};
use crate::sql::convert::{OnError, check_convertible, column_type_of, convert, power_of_ten};
use crate::sql::files::values::{ColumnBuilder, Fault, Rules, Target, not_whole, sift, spell};
use crate::sql::files::{Records, Rejected};
use crate::types::variant::{Datum, Duplicates, datums, kind_of};
use crate::types::{ColumnType, display_name};

pub(super) struct Fitter<'a> {
    pub targets: &'a [Target],
    /// Which targets the batches have a column for. `None` if a target takes whole records.
    pub is_present: Option<Vec<bool>>,
    pub rules: &'a Rules,
    pub binary_as_text: bool,
}

impl Fitter<'_> {
    /// Refuses columns of which no value could be loaded.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        let types = schema.fields().iter().map(|field| column_type(field)).collect::<Result<Vec<_>>>()?;
        let targets = self.targets.iter().zip(self.is_present.iter().flatten()).filter(|(_, is_present)| **is_present);
        for ((field, from), (target, _)) in schema.fields().iter().zip(types).zip(targets) {
            if !from.is_semi_structured() && !target.column_type.is_semi_structured() {
                let name = display_name(field.name());
                check_convertible(from, target.column_type)
                    .map_err(|error| error.within(format_args!("column {name}")))?;
            }
        }
        Ok(())
    }

    pub fn fit(&self, batch: &RecordBatch, rows_before: u64) -> Result<Records> {
        let (rows, mut sources) = (batch.num_rows(), batch.columns().iter());
        let (mut arrays, mut faults) = (Vec::new(), Vec::new());
        for (column, target) in self.targets.iter().enumerate() {
            let (array, found) = match &self.is_present {
                None => self.whole(batch, target)?,
                Some(is_present) => match is_present[column].then(|| sources.next()).flatten() {
                    Some(source) => self.column(source, target)?,
                    None => (new_null_array(&target.column_type.to_arrow(), rows), Vec::new()),
                },
            };
            arrays.push(array);
            faults.extend(found.into_iter().map(|fault| Fault { column: Some(column), ..fault }));
        }
        let arrays = sift(arrays, rows, &mut faults)?;
        let is_good = |row: &usize| faults.binary_search_by_key(row, |fault| fault.row).is_err();
        let row_numbers: Vec<u64> = (0..rows).filter(is_good).map(|row| rows_before + row as u64 + 1).collect();
        let reject = |Fault { row, column, message, .. }| {
            let alone = batch.slice(row, 1);
            let record = self.records(&alone).pop().and_then(Result::ok);
            let (row_number, record) =
                (rows_before + row as u64 + 1, record.map(|it| it.to_string()).unwrap_or_default());
            Rejected { line: row_number, character: 1, byte_offset: 0, row_number, column, message, record }
        };
        Ok(Records {
            arrays,
            lines: row_numbers.clone(),
            row_numbers,
            rejected: faults.into_iter().map(reject).collect(),
        })
    }

    fn whole(&self, batch: &RecordBatch, target: &Target) -> Result<(ArrayRef, Vec<Fault>)> {
        let mut builder = ColumnBuilder::new(target, self.rules);
        for record in self.records(batch) {
            match record {
                Ok(record) => builder.push_whole(&record, 0),
                Err(error) => builder.push_bad(0, error.to_string()),
            }
        }
        builder.finish()
    }

    /// Each row as an object.
    fn records<'b>(&self, batch: &'b RecordBatch) -> Vec<Result<Datum<'b>>> {
        let mut columns: Vec<_> = batch.columns().iter().map(|array| self.datums(array).into_iter()).collect();
        let record = |_| {
            let values: Vec<_> = columns.iter_mut().filter_map(Iterator::next).collect();
            let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str().into());
            let pairs = names.zip(values).map(|(name, value)| Ok((name, value?.unwrap_or(Datum::Null))));
            Datum::object(pairs.collect::<Result<_>>()?, Duplicates::Refuse)
        };
        (0..batch.num_rows()).map(record).collect()
    }

    fn column(&self, source: &ArrayRef, target: &Target) -> Result<(ArrayRef, Vec<Fault>)> {
        let (from, to) = (column_type_of(source.data_type())?, target.column_type);
        let is_text = |column_type| matches!(column_type, ColumnType::Varchar { .. });
        let has_rules = self.rules.truncates_strings || self.rules.trim_space || !self.rules.null_if.is_empty();
        let needs_rules = match from {
            ColumnType::Binary { .. } => is_text(to),
            _ => (is_text(from) && !is_text(to)) || (is_text(to) && has_rules),
        };
        if !needs_rules && !from.is_semi_structured() && !to.is_semi_structured() {
            return self.cast(source, to);
        }
        let mut builder = ColumnBuilder::new(target, self.rules);
        for datum in self.datums(source) {
            match datum {
                Ok(Some(Datum::Binary(bytes))) if self.binary_as_text && is_text(to) => {
                    let shown = crate::sql::files::values::quoted(bytes);
                    builder.push_bad(0, format!("{shown} is not UTF-8 text; load it into a BINARY column"));
                }
                Ok(Some(datum)) => builder.push_datum(&datum, 0),
                Ok(None) => builder.push_null(),
                Err(error) => builder.push_bad(0, error.to_string()),
            }
        }
        builder.finish()
    }

    /// Between scalar types. Only a batch that fails is gone through row by row.
    fn cast(&self, source: &ArrayRef, to: ColumnType) -> Result<(ArrayRef, Vec<Fault>)> {
        let cast = |array: &ArrayRef| {
            self.refuse_fractions(array, to)?;
            convert(array, to, self.rules.zone, OnError::Fail)
        };
        if let Ok(array) = cast(source) {
            return Ok((array, Vec::new()));
        }
        let mut faults = Vec::new();
        let values = (0..source.len()).map(|row| {
            cast(&source.slice(row, 1)).unwrap_or_else(|error| {
                faults.push(Fault { row, column: None, at: 0, message: error.to_string() });
                new_null_array(&to.to_arrow(), 1)
            })
        });
        let values: Vec<ArrayRef> = values.collect();
        Ok((concat(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>())?, faults))
    }

    fn refuse_fractions(&self, array: &ArrayRef, to: ColumnType) -> Result<()> {
        if !matches!(to, ColumnType::Int | ColumnType::Number { scale: 0, .. }) {
            return Ok(());
        }
        let from = column_type_of(array.data_type())?;
        let values = || convert(array, from, self.rules.zone, OnError::Fail);
        let row = match from {
            ColumnType::Float => values()?
                .as_primitive::<Float64Type>()
                .iter()
                .position(|it| it.is_some_and(|it| it.fract().abs() > 0.0)),
            ColumnType::Number { scale: scale @ 1.., .. } => {
                let one = power_of_ten(scale);
                values()?.as_primitive::<Decimal128Type>().iter().position(|it| it.is_some_and(|it| it % one != 0))
            }
            _ => None,
        };
        let Some(row) = row else { return Ok(()) };
        Err(Error::invalid(not_whole(spell(&array.slice(row, 1), self.rules)?.value(0), to)))
    }

    /// `None` is SQL's NULL.
    fn datums(&self, array: &ArrayRef) -> Vec<Result<Option<Datum<'static>>>> {
        let read = |array: &ArrayRef| {
            guarded(|| datums(&untrusted(array))).unwrap_or_else(|| Err(Error::invalid("a nested value is damaged")))
        };
        let one = |row| {
            let value = array.slice(row, 1);
            read(&value).map(|mut datums| datums.pop().flatten()).or_else(|error| match array.data_type() {
                // It lies beyond the years that a VARIANT has dates for.
                DataType::Timestamp(..) => Ok(Some(Datum::Text(spell(&value, self.rules)?.value(0).to_owned().into()))),
                _ => Err(error),
            })
        };
        let mut datums: Vec<_> = match read(array) {
            Ok(datums) => datums.into_iter().map(Ok).collect(),
            Err(_) => (0..array.len()).map(one).collect(),
        };
        if self.binary_as_text {
            datums.iter_mut().flatten().flatten().for_each(bytes_to_text);
        }
        datums
    }
}

/// A file's claim that its variants are in our own spelling is not taken on trust.
fn untrusted(array: &ArrayRef) -> ArrayRef {
    let Some(parts) = kind_of(array.data_type()).and(array.as_struct_opt()) else { return array.clone() };
    let fields = parts.fields().iter().map(|field| Field::new(field.name(), field.data_type().clone(), true)).collect();
    Arc::new(StructArray::new(fields, parts.columns().to_vec(), parts.nulls().cloned()))
}

/// Older writers do not mark their strings. Bytes that are not UTF-8 stay as they are.
fn bytes_to_text(datum: &mut Datum<'static>) {
    match datum {
        Datum::Binary(bytes) => {
            if let Ok(text) = str::from_utf8(bytes) {
                *datum = Datum::Text(text.to_owned().into());
            }
        }
        Datum::Array(items) => items.iter_mut().for_each(bytes_to_text),
        Datum::Object(pairs) => pairs.iter_mut().for_each(|(_, value)| bytes_to_text(value)),
        _ => {}
    }
}
