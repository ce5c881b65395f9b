//! Reads text as a moment: in a spelling of dates and times, or as a count since 1970.

use chrono::NaiveDate;

use super::Moment;
use crate::types::{ColumnType, parse_time_of_day, parse_timestamp};

pub(super) fn timestamp(text: &str) -> Option<Moment> {
    parse_timestamp(text).map(|(clock, offset)| Moment::from_wall_clock(clock, offset))
}

pub(super) fn time(text: &str) -> Option<Moment> {
    parse_time_of_day(text).map(|(clock, offset)| Moment::from_wall_clock(clock, offset))
}

/// A count since 1970 in UTC, whose size tells its unit: seconds, or thousandths of the unit before.
pub(super) fn epoch(text: &str, to: ColumnType) -> Option<Moment> {
    const THOUSAND_YEARS: u64 = 31_536_000_000;
    let count: i64 = text.parse().ok()?;
    // Whoever writes 20260110 for a date does not mean a day in August 1970.
    if to == ColumnType::Date && text.len() == 8 && NaiveDate::parse_from_str(text, "%Y%m%d").is_ok() {
        return None;
    }
    let fits = |per_second: &i64| count.unsigned_abs() / per_second.unsigned_abs() < THOUSAND_YEARS;
    Some(Moment::from_count(count, [1, 1000, 1_000_000].into_iter().find(fits).unwrap_or(1_000_000_000)))
}
