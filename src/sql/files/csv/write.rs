//! Writes delimited text that the same format reads back unchanged, or says why it cannot.

use std::fs::File;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Schema;

use super::sample::DELIMITERS;
use super::{Blanks, CsvFormat};
use crate::error::{Error, Result};
use crate::sql::files::FileWriter;
use crate::sql::files::text::Output;
use crate::sql::files::values::{Rules, quoted, spell};
use crate::types::display_name;

pub(crate) struct CsvWriter {
    format: CsvFormat,
    rules: Rules,
    names: Vec<String>,
    /// Whether a field that holds the byte needs a closer look.
    is_special: [bool; 256],
    output: Output,
}

impl CsvWriter {
    pub fn new(format: CsvFormat, rules: Rules, schema: &Schema, has_header: bool, output: Output) -> Result<Self> {
        let names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let dialect = &format.dialect;
        if dialect.delimiter.is_empty() && names.len() > 1 {
            return Err(Error::invalid("FIELD_DELIMITER = NONE writes only one column; name a delimiter"));
        }
        let marks = [dialect.quote, dialect.escape, dialect.unquoted_escape].into_iter().flatten();
        let boundaries = dialect.delimiter.iter().copied().chain(format.terminator.bytes()).chain(*b"\r\n");
        // Left bare, these would make a lone column look like a table with another delimiter.
        let others = DELIMITERS.into_iter().filter(|_| names.len() == 1);
        let mut is_special = [false; 256];
        marks.chain(boundaries).chain(others).for_each(|byte| is_special[usize::from(byte)] = true);
        let mut writer = Self { format, rules, names: names.clone(), is_special, output };
        if has_header {
            writer.write_row(names.iter().map(|name| Some(name.as_str())), &mut String::new())?;
        }
        Ok(writer)
    }

    fn write_row<'a>(&mut self, values: impl Iterator<Item = Option<&'a str>>, line: &mut String) -> Result<()> {
        line.clear();
        let (delimiter, mut is_blank) = (String::from_utf8_lossy(&self.format.dialect.delimiter), true);
        for (column, value) in values.enumerate() {
            line.push_str(if column > 0 { &delimiter } else { "" });
            let start = line.len();
            let written = match (value, self.rules.null_if.first()) {
                (Some(text), _) => self.write_field(text, line),
                (None, None) if !self.format.empty_is_null => {
                    Err("NULL has no spelling; give it one with NULL_IF".into())
                }
                (None, spelling) => {
                    line.push_str(spelling.map_or("", String::as_str));
                    Ok(())
                }
            };
            written
                .map_err(|cause| Error::invalid(format!("column {}: {cause}", display_name(&self.names[column]))))?;
            is_blank &= line[start..].trim_ascii().is_empty();
        }
        if is_blank
            && (self.format.blanks == Blanks::Rows || (self.format.blanks == Blanks::Lines && self.names.len() == 1))
        {
            return Err(Error::invalid(
                "a row would be blank, and be skipped when loaded; set SKIP_BLANK_LINES = FALSE",
            ));
        }
        line.push_str(&self.format.terminator);
        self.output.write(line)
    }

    fn write_field(&self, text: &str, line: &mut String) -> Result<(), String> {
        let (dialect, bytes) = (&self.format.dialect, text.as_bytes());
        let looks_null = self.rules.spells_null(bytes) || (text.is_empty() && self.format.empty_is_null);
        let is_padded = text.trim_ascii().len() < text.len() || text.starts_with('\u{feff}');
        if !looks_null
            && !is_padded
            && !text.is_empty()
            && !bytes.iter().any(|&byte| self.is_special[usize::from(byte)])
        {
            line.push_str(text);
            return Ok(());
        }
        let cannot = |remedy: &str| Err(format!("{} would not load back as it is; {remedy}", quoted(text)));
        if looks_null && !matches!(text, "" | "\\N") {
            return cannot("choose another NULL_IF");
        }
        if let Some(quote) = dialect.quote.map(char::from) {
            if !dialect.multi_line && (0..bytes.len()).any(|at| dialect.terminator_at(bytes, at).is_some()) {
                return cannot("set MULTI_LINE = TRUE");
            }
            let escape = dialect.escape.map_or(quote, char::from);
            line.push(quote);
            for character in text.chars() {
                line.extend((character == quote || character == escape).then_some(escape));
                line.push(character);
            }
            line.push(quote);
            return Ok(());
        }
        let (enclose, escape) = ("set FIELD_OPTIONALLY_ENCLOSED_BY = '\"'", dialect.unquoted_escape.map(char::from));
        if (looks_null && !escape.is_some_and(|escape| text.contains(escape))) || (is_padded && dialect.trim_space) {
            return cannot(enclose);
        }
        // The end of a value could join what follows it to make a longer delimiter.
        let terminator = dialect.terminator.as_deref().unwrap_or(b"\r\n");
        let runs_on = |mark: &[u8]| (1..mark.len()).any(|length| bytes.ends_with(&mark[..length]));
        if runs_on(&dialect.delimiter) || runs_on(terminator) {
            return cannot(enclose);
        }
        let mut escaped_to = 0;
        for (at, character) in text.char_indices() {
            if at >= escaped_to && (dialect.is_boundary_at(bytes, at) || Some(character) == escape) {
                let Some(escape) = escape else { return cannot(enclose) };
                line.push(escape);
                escaped_to = at + dialect.escapable_at(bytes, at);
            }
            line.push(character);
        }
        Ok(())
    }
}

impl FileWriter for CsvWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = batch.columns().iter().map(|array| spell(array, &self.rules)).collect::<Result<Vec<_>>>()?;
        let mut line = String::new();
        for row in 0..batch.num_rows() {
            self.write_row(columns.iter().map(|texts| texts.is_valid(row).then(|| texts.value(row))), &mut line)?;
        }
        self.output.flush()
    }

    fn bytes_written(&self) -> u64 {
        self.output.bytes_written()
    }

    fn finish(self: Box<Self>) -> Result<File> {
        self.output.finish()
    }
}
