//! Writes a JSON value on each line: that of a lone semi-structured column, or else an object of the columns.

use std::fmt::Write;
use std::fs::File;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Schema;

use super::JsonFormat;
use crate::error::{Error, Result};
use crate::sql::convert::column_type_of;
use crate::sql::files::text::Output;
use crate::sql::files::values::{Rules, spell};
use crate::sql::files::{FileWriter, unique_names};
use crate::types::ColumnType;
use crate::types::variant::Datum;

pub(crate) struct JsonWriter {
    rules: Rules,
    /// Each key as JSON.
    columns: Vec<(String, ColumnType)>,
    is_array: bool,
    has_rows: bool,
    output: Output,
}

impl JsonWriter {
    pub fn new(format: &JsonFormat, rules: Rules, schema: &Schema, mut output: Output) -> Result<Self> {
        let names = unique_names(schema.fields().iter().map(|field| field.name().as_str()));
        let columns = names.into_iter().zip(schema.fields());
        let columns =
            columns.map(|(name, field)| Ok((Datum::Text(name.into()).to_string(), column_type_of(field.data_type())?)));
        output.write(if format.strip_outer_array { "[\n" } else { "" })?;
        Ok(Self {
            rules,
            columns: columns.collect::<Result<_>>()?,
            is_array: format.strip_outer_array,
            has_rows: false,
            output,
        })
    }
}

impl FileWriter for JsonWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let texts = batch.columns().iter().map(|array| spell(array, &self.rules)).collect::<Result<Vec<_>>>()?;
        let mut line = String::new();
        for row in 0..batch.num_rows() {
            line.clear();
            line.push_str(if self.is_array && self.has_rows { ",\n" } else { "" });
            let mut values = texts.iter().map(|texts| texts.is_valid(row).then(|| texts.value(row)));
            match self.columns[..] {
                // `null` is a value of its own, so SQL's NULL needs another word.
                [(_, ColumnType::Variant)] => line.push_str(values.next().flatten().unwrap_or("undefined")),
                [(_, ColumnType::Object | ColumnType::Array)] => {
                    line.push_str(values.next().flatten().unwrap_or("null"))
                }
                _ => write_object(self.columns.iter().zip(values), &mut line).map_err(Error::internal)?,
            }
            line.push_str(if self.is_array { "" } else { "\n" });
            self.output.write(&line)?;
            self.has_rows = true;
        }
        self.output.flush()
    }

    fn bytes_written(&self) -> u64 {
        self.output.bytes_written()
    }

    fn finish(mut self: Box<Self>) -> Result<File> {
        self.output.write(if self.is_array { "\n]\n" } else { "" })?;
        self.output.finish()
    }
}

fn write_object<'a>(
    fields: impl Iterator<Item = (&'a (String, ColumnType), Option<&'a str>)>,
    line: &mut String,
) -> std::fmt::Result {
    line.push('{');
    let fields = fields.filter(|((_, column_type), value)| value.is_some() || *column_type != ColumnType::Variant);
    for (nth, ((key, column_type), value)) in fields.enumerate() {
        write!(line, "{}{key}:", if nth > 0 { "," } else { "" })?;
        let is_bare = match column_type {
            ColumnType::Float => value.is_some_and(|text| text.ends_with(|last: char| last.is_ascii_digit())),
            ColumnType::Boolean | ColumnType::Int | ColumnType::Number { .. } => true,
            other => other.is_semi_structured(),
        };
        match value {
            Some(text) if !is_bare => write!(line, "{}", Datum::Text(text.into()))?,
            _ => line.push_str(value.unwrap_or("null")),
        }
    }
    line.write_char('}')
}
