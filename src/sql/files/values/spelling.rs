//! Recognises numbers, dates and times as people write them, and respells them as SQL does.
//!
//! Casts round and forgive. This says exactly what a text holds, so that it is given only a type that loses nothing.

use std::fmt::Write;

use chrono::{Month, NaiveDate};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecimalMark {
    Point,
    Comma,
}

/// How to read a date that neither starts with a four-digit year nor names its month.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// What it takes to hold a number.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Number {
    pub whole_digits: usize,
    pub scale: usize,
    /// It has an exponent, or is infinite or NaN.
    pub is_float: bool,
    /// It is likelier a code than a quantity, as `00501` and `+4930123456` are.
    pub is_code: bool,
    pub has_point: bool,
    pub has_comma: bool,
}

/// What it takes to hold a date, a time, or both.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub has_date: bool,
    pub has_time: bool,
    pub has_offset: bool,
    pub has_nanoseconds: bool,
    /// It would be another date, or none, in another `DateOrder`.
    pub needs_order: bool,
    pub has_short_year: bool,
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Reads `text` as a number, leaving its plain spelling in `out`.
pub(super) fn number(text: &str, mark: DecimalMark, out: &mut String) -> Option<Number> {
    out.clear();
    let (point, group) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let accounting = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).or(text.strip_suffix('-'));
    let negated = accounting.filter(|inner| inner.contains(point)).or(text.strip_prefix(['-', '−']));
    let unsigned = negated.or(text.strip_prefix('+')).unwrap_or(text);
    if negated.is_some() {
        out.push('-');
    }
    if let Some(name) = ["NaN", "inf", "infinity"].into_iter().find(|name| unsigned.eq_ignore_ascii_case(name)) {
        // Nan is also a name, and INF an abbreviation, so these alone never make a column numeric.
        out.push_str(&name[..3]);
        return Some(Number { is_float: true, ..Number::default() });
    }
    let (leading, mut rest) = split_digits(unsigned);
    let mut number = Number { whole_digits: leading.len(), ..Number::default() };
    out.push_str(if leading.is_empty() { "0" } else { leading });
    while let Some(after) = rest.strip_prefix([group, '\u{a0}', '\u{202f}']) {
        let (digits, after) = split_digits(after);
        if digits.len() != 3 || !(1..=3).contains(&leading.len()) || leading.starts_with('0') {
            return None;
        }
        out.push_str(digits);
        number.whole_digits += 3;
        rest = after;
    }
    if let Some(after) = rest.strip_prefix(point) {
        let (digits, after) = split_digits(after);
        number.scale = Some(digits.len()).filter(|&count| count > 0)?;
        out.push('.');
        out.push_str(digits);
        rest = after;
    }
    if !rest.is_empty() {
        out.push_str(rest);
        number.is_float = true;
        let is_zero = || out.bytes().take_while(|byte| !byte.is_ascii_alphabetic()).all(|byte| byte <= b'0');
        out.parse::<f64>().ok().filter(|value| rest.starts_with(['e', 'E']) && (value.is_normal() || is_zero()))?;
    }
    let is_phone = text.starts_with('+') && number.scale == 0 && leading.len() > 6;
    number.is_code = is_phone || (leading.len() > 1 && leading.starts_with('0'));
    if leading.len() < unsigned.len() {
        (number.has_point, number.has_comma) = (text.contains('.'), text.contains(','));
    }
    (number.whole_digits + number.scale > 0).then_some(number)
}

/// Reads `text` as a date, a time or both, leaving its ISO spelling in `out`.
pub(super) fn moment(text: &str, order: DateOrder, out: &mut String) -> Option<Moment> {
    out.clear();
    let mut moment = Moment::default();
    let Some(rest) = date(text, order, &mut moment, out) else {
        // Alone, 12:30 could as well be a score or minutes and seconds.
        let is_time = text.bytes().filter(|&byte| byte == b':').count() == 2 || text.ends_with(['M', 'm']);
        return (is_time && time(text, &mut moment, out)?.is_empty()).then_some(moment);
    };
    if !rest.is_empty() {
        out.push(' ');
        let zone = time(rest.strip_prefix(['T', ' '])?, &mut moment, out)?;
        if !zone.is_empty() {
            moment.has_offset = true;
            offset(zone, out)?;
        }
    }
    Some(moment)
}

/// Returns the text after the date.
fn date<'a>(text: &'a str, order: DateOrder, moment: &mut Moment, out: &mut String) -> Option<&'a str> {
    let part = |text: &'a str| match split_digits(text) {
        ("", _) => text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count()),
        digits => digits,
    };
    let (first, rest) = part(text);
    let separator = rest.chars().next().filter(|next| matches!(next, '-' | '/' | '.' | ' '))?;
    let (second, rest) = part(&rest[1..]);
    let (third, rest) = split_digits(rest.strip_prefix(", ").or(rest.strip_prefix(separator))?);
    let is_name = |part: &str| part.starts_with(|first: char| first.is_ascii_alphabetic());
    let is_named = is_name(first) || is_name(second);
    let needs_order = first.len() != 4 && !is_named;
    let (year, month, day) = match order {
        _ if is_name(first) => (third, first, second),
        _ if first.len() == 4 => (first, second, third),
        DateOrder::Ymd if third.len() != 4 => (first, second, third),
        DateOrder::Mdy if !is_named => (third, first, second),
        DateOrder::Ymd if !is_named => return None,
        _ => (third, second, first),
    };
    // Version numbers and sort codes look like dates with short years.
    let has_short_year = year.len() == 2 && (is_named || separator == '/');
    if (year.len() != 4 && !has_short_year) || day.len() > 2 || (!is_named && (separator == ' ' || month.len() > 2)) {
        return None;
    }
    let year = match year.parse().ok()? {
        short @ ..70 if has_short_year => 2000 + short,
        short if has_short_year => 1900 + short,
        full => full,
    };
    let month = if is_named { month.parse::<Month>().ok()?.number_from_month() } else { month.parse().ok()? };
    let day = day.parse().ok()?;
    write!(out, "{}", NaiveDate::from_ymd_opt(year, month, day).filter(|_| year > 0)?).ok()?;
    moment.has_date = true;
    moment.has_short_year = has_short_year && needs_order;
    moment.needs_order = needs_order && (day != month || has_short_year);
    Some(rest)
}

/// Returns the text after the time.
fn time<'a>(text: &'a str, moment: &mut Moment, out: &mut String) -> Option<&'a str> {
    let sixtieths = |text: &'a str| Some(split_digits(text)).filter(|(digits, _)| digits.len() == 2 && *digits < "60");
    let (hour, rest) = Some(split_digits(text)).filter(|(digits, _)| digits.len() <= 2)?;
    let (minute, rest) = sixtieths(rest.strip_prefix(':')?)?;
    let (second, rest) = rest.strip_prefix(':').map_or(Some(("00", rest)), sixtieths)?;
    let has_seconds = text.len() - rest.len() > 5;
    let (fraction, rest) = rest.strip_prefix('.').filter(|_| has_seconds).map_or(("", rest), split_digits);
    let (fraction, rest) = (fraction.trim_end_matches('0'), rest.trim_start());
    let half_day = ["AM", "PM"].iter().position(|half| rest.get(..2).is_some_and(|s| s.eq_ignore_ascii_case(half)));
    let (hour, rest) = match (hour.parse::<usize>().ok()?, half_day) {
        (hour @ 1..=12, Some(half)) => (hour % 12 + 12 * half, rest[2..].trim_start()),
        (hour @ ..24, None) => (hour, rest),
        _ => return None,
    };
    write!(out, "{hour:02}:{minute}:{second}{}{fraction}", if fraction.is_empty() { "" } else { "." }).ok()?;
    moment.has_time = true;
    moment.has_nanoseconds = fraction.len() > 6;
    (fraction.len() <= 9).then_some(rest)
}

fn offset(text: &str, out: &mut String) -> Option<()> {
    let text = if matches!(text, "Z" | "UTC") { "+00" } else { text };
    let (digits, rest) = split_digits(text.strip_prefix(['+', '-'])?);
    let (hours, minutes) = match (digits.len(), rest) {
        (2, "") => (digits, "00"),
        (4, "") => digits.split_at(2),
        (2, _) => (digits, rest.strip_prefix(':')?),
        _ => return None,
    };
    let is_valid = hours <= "14" && matches!(minutes.as_bytes(), [b'0'..=b'5', b'0'..=b'9']);
    write!(out, "{}{hours}:{minutes}", &text[..1]).ok().filter(|()| is_valid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_respelled_with_all_their_digits() {
        let plain = |text, mark| {
            let mut out = String::new();
            number(text, mark, &mut out).map(|_| out)
        };
        for (text, expected) in [("1,234.50", "1234.50"), ("(7.25)", "-7.25"), ("−.5", "-0.5"), ("0e0", "0e0")] {
            assert_eq!(plain(text, DecimalMark::Point).as_deref(), Some(expected));
        }
        for text in ["1.234,5", "1\u{a0}234,5", "1234,5"] {
            assert_eq!(plain(text, DecimalMark::Comma).as_deref(), Some("1234.5"));
        }
        for text in ["", "-", ".", "1.", "1,23", "0,123", "1234,567", "1.2.3", "e5", "1e999", "1e-999", "(1)", "1 2"] {
            assert_eq!(plain(text, DecimalMark::Point), None, "{text}");
        }
    }

    #[test]
    fn dates_and_times_are_respelled_as_iso() {
        let iso = |text| {
            let mut out = String::new();
            moment(text, DateOrder::Dmy, &mut out).map(|_| out)
        };
        for text in ["2026-01-31", "2026/1/31", "31.01.2026", "31/1/26", "31-Jan-26", "January 31, 2026"] {
            assert_eq!(iso(text).as_deref(), Some("2026-01-31"), "{text}");
        }
        assert_eq!(iso("2026-01-31T01:02:03.500Z").as_deref(), Some("2026-01-31 01:02:03.5+00:00"));
        assert_eq!(iso("31 Jan 2026 12:05 am -0330").as_deref(), Some("2026-01-31 00:05:00-03:30"));
        assert_eq!(iso("1:02:03 PM").as_deref(), Some("13:02:03"));
        for text in ["2026-02-30", "1.2.10", "10-11-12", "12:30", "25:00:00", "2026-01-31 x", "2026-01-31 1:02 é"] {
            assert_eq!(iso(text), None, "{text}");
        }
    }
}
