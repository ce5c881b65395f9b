//! Reads values as a file format describes them, and refuses those that a cast would have to round or guess at.

use std::fmt::Write;

use chrono::FixedOffset;

use super::quoted;
use super::spelling::{self, DateOrder};
use crate::sql::convert::{Moment, parse_decimal};
use crate::sql::functions::TimeFormat;
use crate::types::ColumnType;

/// `None` is AUTO.
#[derive(Clone, Debug, Default)]
pub(crate) struct Formats {
    pub date: Option<String>,
    pub time: Option<String>,
    pub timestamp: Option<String>,
    /// Whether binary values are written as UTF-8 text rather than in hexadecimal.
    pub binary_is_text: bool,
}

impl Formats {
    /// The option that governs a type of dates or times, and its value.
    pub fn option(&self, column_type: ColumnType) -> Option<(&'static str, Option<&str>)> {
        match column_type {
            ColumnType::Date => Some(("DATE_FORMAT", self.date.as_deref())),
            ColumnType::Time { .. } => Some(("TIME_FORMAT", self.time.as_deref())),
            _ => column_type.fraction_digits().map(|_| ("TIMESTAMP_FORMAT", self.timestamp.as_deref())),
        }
    }

    pub fn of(&self, column_type: ColumnType) -> Option<TimeFormat> {
        self.option(column_type)?.1.map(TimeFormat::new)
    }

    /// Spells `text` for a cast to `to`. `format` comes from [`Self::of`].
    pub(super) fn respell<'a>(
        &self,
        text: &'a str,
        to: ColumnType,
        format: Option<&TimeFormat>,
        out: &'a mut String,
    ) -> Result<&'a str, String> {
        out.clear();
        match (to, format) {
            (ColumnType::Int | ColumnType::Number { scale: 0, .. }, _) if has_fraction(text) => {
                Err(not_whole(text, to))
            }
            (ColumnType::Binary { .. }, _) if self.binary_is_text => {
                text.bytes().for_each(|byte| _ = write!(out, "{byte:02X}"));
                Ok(out)
            }
            (_, Some(format)) => match format.read(text).and_then(|moment| spell(moment, out)) {
                Some(()) => Ok(out),
                None => Err(self.unrecognized(text, to)),
            },
            _ => match self.option(to) {
                Some((option, _)) if !matches!(to, ColumnType::Time { .. }) => any_date(text.trim(), to, option, out),
                _ => Ok(text),
            },
        }
    }

    /// Why text is not a date or time.
    pub(super) fn unrecognized(&self, text: &str, to: ColumnType) -> String {
        match self.option(to).unwrap_or_default() {
            (option, Some(format)) => {
                format!("{} does not match {option} = '{format}'; correct one of them", quoted(text))
            }
            (option, None) => format!("{} is not recognized as a {to}; describe it with {option}", quoted(text)),
        }
    }
}

fn spell(moment: Moment, out: &mut String) -> Option<()> {
    write!(out, "{}", moment.wall_clock()?).ok()?;
    moment.offset_seconds.map_or(Some(()), |offset| write!(out, "{}", FixedOffset::east_opt(offset)?).ok())
}

/// A date in any spelling that has only one meaning, perhaps with a time.
fn any_date<'a>(text: &'a str, to: ColumnType, option: &str, out: &'a mut String) -> Result<&'a str, String> {
    // A cast would count these from 1970, but they are as likely a spreadsheet's days, or a date without separators.
    let is_day_count = matches!(text.len(), 5 | 8 | 14) || (to == ColumnType::Date && text.len() < 9);
    if is_day_count && text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("{} is ambiguous as a {to}; describe it, as in {option} = 'YYYYMMDD'", quoted(text)));
    }
    let day = text.split([' ', 'T']).find(|part| part.starts_with(|first: char| first.is_ascii_digit()));
    let mut orders = [DateOrder::Dmy, DateOrder::Mdy].into_iter().filter_map(|order| {
        spelling::moment(day?, order, out).filter(|date| date.needs_order).map(|date| (order, date.has_short_year))
    });
    let order = match (orders.next(), orders.next()) {
        (None, _) => DateOrder::Dmy,
        (Some((order, false)), None) => order,
        _ => {
            return Err(format!(
                "{} is ambiguous, as the order of day and month is not known; \
                 describe it, as in {option} = 'DD/MM/YYYY' or 'MM/DD/YYYY'",
                quoted(text)
            ));
        }
    };
    Ok(if spelling::moment(text, order, out).is_some_and(|moment| moment.has_date) { out } else { text })
}

/// Whether `text` is a number that a cast to an integer would round.
fn has_fraction(text: &str) -> bool {
    let unsigned = text.trim().trim_start_matches(['-', '+']);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let kept = (whole.len() as i64 + i64::from(exponent.parse::<i32>().unwrap_or(0))).max(0) as usize;
    whole.bytes().chain(fraction.bytes()).skip(kept).any(|digit| digit != b'0') && parse_decimal(text, 0).is_ok()
}

pub(crate) fn not_whole(text: &str, to: ColumnType) -> String {
    format!("Numeric value {} has a fraction, which {to} cannot hold; use a type with a scale", quoted(text))
}
