//! Prints results and errors in the chosen format, a batch at a time.

use std::io::{self, BufWriter, IsTerminal, Seek, Stdout, Write};

use arrow::array::timezone::Tz;

use super::cells::{Cells, json_string, printable, push_csv};
use super::table::TablePages;
use crate::sql::files::unique_names;
use crate::{Error, QueryResult, ScriptStatement, Session};

/// A longer JSON reply waits in a temporary file.
const REPLY_BYTES_IN_MEMORY: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// Aligned columns, for people
    Table,
    /// A header line, then one line for each row
    Csv,
    /// One JSON object for each row
    Ndjson,
    /// One JSON line for each statement, with its statistics or its error
    Json,
}

pub(super) enum Failure {
    /// Reported to the user, after which the run can go on.
    Work(Error),
    /// Standard output cannot be written, which ends the run.
    Output(io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Work(error)
    }
}

/// Writes a line to standard error. If that fails there is nowhere left to say so.
pub(super) fn notify(message: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(message));
}

/// Starts a statement, and gives the zone in which to show its instants.
pub(super) fn start(session: &mut Session, statement: &ScriptStatement) -> crate::Result<(QueryResult, Tz)> {
    let result = session.execute(statement.sql()?)?;
    Ok((result, session.time_zone().parse()?))
}

pub(super) struct Printer {
    pub format: Format,
    pub on_terminal: bool,
    out: BufWriter<Stdout>,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        Self { format, on_terminal: io::stdout().is_terminal(), out: BufWriter::with_capacity(64 << 10, io::stdout()) }
    }

    /// Runs a statement, prints its whole result, and returns the number of rows.
    pub fn answer(&mut self, session: &mut Session, statement: &ScriptStatement) -> Result<usize, Failure> {
        let (mut result, zone) = start(session, statement)?;
        let schema = result.schema();
        let names = schema.fields().iter().map(|field| field.name().as_str());
        let rows = match self.format {
            Format::Table => {
                let mut pages = TablePages::new(&schema);
                let rows = each_batch(&mut result, zone, |cells| self.print(&pages.push(cells)))?;
                self.print(&pages.finish())?;
                rows
            }
            Format::Csv => self.csv(&mut result, zone, names)?,
            Format::Ndjson => self.ndjson(&mut result, zone, names)?,
            Format::Json => self.json(&mut result, zone, names)?,
        };
        self.flush()?;
        Ok(rows)
    }

    pub fn error(&mut self, error: &Error) -> Result<(), Failure> {
        if self.format == Format::Json {
            self.print(&format!("{{\"error\": {}}}\n", json_string(&error.to_string())))?;
            return self.flush();
        }
        let flushed = self.flush();
        notify(&format!("error: {error}"));
        flushed
    }

    pub fn print(&mut self, text: &str) -> Result<(), Failure> {
        let text = if self.on_terminal { printable(text) } else { text.into() };
        self.out.write_all(text.as_bytes()).map_err(Failure::Output)
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        self.out.flush().map_err(Failure::Output)
    }

    fn csv<'a>(
        &mut self,
        result: &mut QueryResult,
        zone: Tz,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<usize, Failure> {
        // The header waits for the first rows, so that a query that fails at once prints nothing.
        let mut text = String::new();
        push_list(&mut text, ["", ",", "\n"], names.map(Some), push_csv);
        let rows = each_batch(result, zone, |cells| {
            for row in cells.rows() {
                push_list(&mut text, ["", ",", "\n"], row.map(|cell| cell.text), push_csv);
            }
            self.print(&std::mem::take(&mut text))
        })?;
        self.print(&text).map(|()| rows)
    }

    fn ndjson<'a>(
        &mut self,
        result: &mut QueryResult,
        zone: Tz,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<usize, Failure> {
        let keys: Vec<String> = unique_names(names).iter().map(|name| json_string(name) + ": ").collect();
        each_batch(result, zone, |cells| {
            let mut text = String::new();
            for row in cells.rows() {
                push_list(&mut text, ["{", ", ", "}\n"], keys.iter().zip(row), |(key, cell), text| {
                    text.push_str(key);
                    cell.push_json(text);
                });
            }
            self.print(&text)
        })
    }

    /// Prints nothing until the last row is in hand, since a failure must take the reply's place.
    fn json<'a>(
        &mut self,
        result: &mut QueryResult,
        zone: Tz,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<usize, Failure> {
        let spool_failed = |cause| Error::io("hold the result in", &std::env::temp_dir(), &cause);
        let mut spool = tempfile::spooled_tempfile(REPLY_BYTES_IN_MEMORY);
        let mut opening = "[";
        let rows = each_batch(result, zone, |cells| {
            let mut text = String::new();
            for row in cells.rows() {
                push_list(&mut text, [opening, ", ", "]"], row, |cell, text| cell.push_json(text));
                opening = ", [";
            }
            let text = if self.on_terminal { printable(&text) } else { text.as_str().into() };
            Ok(spool.write_all(text.as_bytes()).map_err(spool_failed)?)
        })?;
        spool.rewind().map_err(spool_failed)?;
        let (id, columns) = (json_string(result.query_id()), names.map(json_string).collect::<Vec<_>>().join(", "));
        self.print(&format!(r#"{{"query_id": {id}, "columns": [{columns}], "rows": ["#))?;
        io::copy(&mut spool, &mut self.out).map_err(Failure::Output)?;
        let stats = result.stats();
        let figures = [
            ("partitions_total", stats.partitions_total),
            ("partitions_scanned", stats.partitions_scanned),
            ("partitions_written", stats.partitions_written),
            ("bytes_scanned", stats.bytes_scanned),
        ];
        let figures = figures.map(|(name, figure)| format!("\"{name}\": {figure}")).join(", ");
        self.print(&format!("], \"stats\": {{{figures}, \"result_cached\": {}}}}}\n", stats.result_cached))
            .map(|()| rows)
    }
}

/// Drains a result and returns its number of rows.
fn each_batch(
    result: &mut QueryResult,
    zone: Tz,
    mut print: impl FnMut(&Cells) -> Result<(), Failure>,
) -> Result<usize, Failure> {
    let mut rows = 0;
    for batch in result {
        let batch = batch?;
        rows += batch.num_rows();
        print(&Cells::new(&batch, zone)?)?;
    }
    Ok(rows)
}

fn push_list<T>(
    text: &mut String,
    [opening, separator, closing]: [&str; 3],
    items: impl Iterator<Item = T>,
    push_item: impl Fn(T, &mut String),
) {
    text.push_str(opening);
    for (position, item) in items.enumerate() {
        if position > 0 {
            text.push_str(separator);
        }
        push_item(item, text);
    }
    text.push_str(closing);
}
