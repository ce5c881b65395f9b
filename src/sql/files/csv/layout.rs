//! Finds where the table is in a file: its delimiter, any title above it, and its header.
//!
//! Only the first rows are consulted. A wrong guess cannot pass unnoticed, since every row must then fit the layout.

use std::collections::HashSet;

use super::decode::Width;
use super::records::Dialect;
use super::sample::{Row, Sample, skip_lines};
use crate::error::{Error, Result};
use crate::sql::files::text::Input;
use crate::sql::files::unique_names;
use crate::sql::files::values::{Caller, is_typed, quoted};

#[derive(Debug)]
pub(super) struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    pub width: Width,
}

/// What the user has said of the rows above the data.
#[derive(Clone, Copy)]
pub(super) struct Heading {
    pub has_no_title: bool,
    pub header_rows: Option<usize>,
}

impl Layout {
    /// Leaves `input` at the first row of data. `None` if there are no rows at all.
    pub fn read(input: &mut Input, sample: Sample, heading: Heading, caller: Caller) -> Result<Option<Self>> {
        let has_no_title = heading.has_no_title || heading.header_rows == Some(0);
        let rows = &sample.rows[if has_no_title { 0 } else { title_rows(&sample) }..];
        let Some((first, below)) = rows.split_first() else { return sample.fault.map_or(Ok(None), Err) };
        let header_rows = match heading.header_rows {
            Some(rows) => rows,
            None => count_header_rows(first, below, input)?,
        };
        if header_rows > 0 && str::from_utf8(&input.text()[first.start..first.next]).is_err() {
            let message = caller.invalid_text(&quoted(input.text()[first.start..first.next].trim_ascii()));
            return Err(Error::invalid(message).within(format_args!("line {}", input.line_at(first.start))));
        }
        // A last column with neither name nor values is only a delimiter at the end of each line.
        let fields = first.texts.len();
        let used = rows.iter().map(|row| row.extent).max().unwrap_or(0).clamp(1, fields);
        let usual = if header_rows == 0 { fields } else { used };
        let names = unique_names(first.texts.iter().take(usual).map(|text| if header_rows == 0 { "" } else { text }));
        let with_empty = below.iter().map(|row| row.texts.len()).min().unwrap_or(0).max(fields);
        input.skip(rows[..header_rows.min(rows.len())].last().map_or(first.start, |row| row.next));
        skip_lines(input, &sample.dialect, header_rows.saturating_sub(rows.len()))?;
        let width = Width { usual, with_empty, allows_fewer: false, allows_more: false };
        Ok(Some(Self { dialect: sample.dialect, names, width }))
    }
}

fn has_typed(row: &Row) -> bool {
    row.texts.iter().any(|text| is_typed(text))
}

/// The rows above the header. Dropping a row of data would be silent, so there must be evidence for it.
fn title_rows(sample: &Sample) -> usize {
    let is_regular = |row: &Row| row.texts.len() == sample.width;
    let extent = sample.rows.iter().filter(|row| is_regular(row)).map(|row| row.extent).max().unwrap_or(0);
    let start = sample.rows.iter().position(|row| is_regular(row) && row.extent == extent).unwrap_or(0);
    let (above, [header, below @ ..]) = sample.rows.split_at(start) else { return 0 };
    if has_typed(header) {
        return 0;
    }
    let is_set_apart = header.follows_blank && above.iter().all(|row| row.extent < extent || !is_regular(row));
    let is_narrow = above.iter().all(|row| row.extent * 2 <= extent);
    let is_caption = |row: &Row| row.extent == 1 && (extent > 2 || row.text(0) == "sep=");
    let is_title = is_set_apart || (is_narrow && below.iter().any(has_typed)) || above.iter().all(is_caption);
    if is_title { start } else { 0 }
}

pub(super) fn best_sample(samples: Vec<Sample>) -> Result<Sample> {
    let best = samples.iter().map(Sample::score).max().unwrap_or_default();
    let mut leaders = samples.into_iter().filter(|sample| sample.score() == best);
    match (leaders.next(), leaders.next()) {
        (Some(one), Some(other)) if best != (0, 0) => {
            let [one, other] = [one, other].map(|sample| sample.dialect.delimiter.escape_ascii().to_string());
            Err(Error::invalid(format!(
                "the delimiter is ambiguous; pass delimiter => '{one}' or delimiter => '{other}'"
            )))
        }
        (leader, _) => leader.ok_or_else(|| Error::internal("no delimiter was tried")),
    }
}

fn count_header_rows(first: &Row, below: &[Row], input: &Input) -> Result<usize> {
    if let Some(value) = first.texts.iter().find(|text| is_typed(text)) {
        // Tables are often headed by years or dates, after a column of labels.
        let is_year = |text: &String| text.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
        if is_typed(first.text(0)) && !first.texts.iter().all(is_year) {
            return Ok(0);
        }
        let (line, value) = (input.line_at(first.start), quoted(value));
        return Err(Error::invalid(format!(
            "line {line} could be a header or data, as it holds {value}; pass header => TRUE or header => FALSE"
        )));
    }
    match below {
        [second, data @ ..] if labels_values(second, data) => {
            let line = input.line_at(second.start);
            Err(Error::invalid(format!(
                "line {line} looks like a second header row; pass header => 2 to drop it, \
                 skip => {} to take the names from it, or header => TRUE to read it as data",
                line - 1
            )))
        }
        _ => Ok(1),
    }
}

/// Whether `row` holds only words, set above columns of values as names or units are, and not as `n/a` is.
fn labels_values(row: &Row, data: &[Row]) -> bool {
    let holds_values = |column: usize| {
        let mut texts = data.iter().map(|row| row.text(column)).filter(|text| !text.is_empty());
        texts.clone().next().is_some() && texts.all(is_typed)
    };
    let texts = row.texts.iter().map(String::as_str).enumerate();
    let labels = texts.filter(|&(column, text)| !matches!(text, "" | "\\N") && holds_values(column));
    !has_typed(row) && labels.map(|(_, text)| text).collect::<HashSet<_>>().len() > usize::from(!row.text(0).is_empty())
}
