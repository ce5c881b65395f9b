//! Reads dates and times in the spellings that Snowflake's AUTO format accepts.
//!
//! Casts and the stored statistics of paths both rest on this, so a spelling, once accepted, must keep its meaning.

use std::ops::RangeInclusive;

use chrono::{DateTime, Month, NaiveDate, NaiveDateTime, NaiveTime, Weekday};

/// What a wall clock shows, and how many seconds it is ahead of UTC if the text says.
pub(crate) type WrittenTime = (NaiveDateTime, Option<i32>);

/// A date, then perhaps a time, then perhaps an offset.
pub(crate) fn parse_timestamp(text: &str) -> Option<WrittenTime> {
    let mut cursor = Cursor(text);
    let Some(date) = cursor.date() else {
        let unix_style = DateTime::parse_from_str(text, "%a %b %d %H:%M:%S %z %Y").ok()?;
        return Some((unix_style.naive_local(), Some(unix_style.offset().local_minus_utc())));
    };
    if cursor.0.is_empty() {
        return Some((date.into(), None));
    }
    cursor.one_of(&['T', 't', ' '])?;
    cursor.time_on(date)
}

/// A time of day, on the first day of 1970.
pub(crate) fn parse_time_of_day(text: &str) -> Option<WrittenTime> {
    Cursor(text).time_on(NaiveDate::default()).filter(|_| text.contains(':'))
}

/// The text not yet read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn run(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a str {
        let (run, rest) = self.0.split_at(self.0.bytes().take_while(belongs).count());
        self.0 = rest;
        run
    }

    fn number(&mut self, digits: RangeInclusive<usize>) -> Option<u32> {
        Some(self.run(u8::is_ascii_digit)).filter(|run| digits.contains(&run.len()))?.parse().ok()
    }

    fn one_of(&mut self, characters: &[char]) -> Option<char> {
        let found = self.0.chars().next()?;
        self.0 = self.0.strip_prefix(characters)?;
        Some(found)
    }

    fn word(&mut self) -> &'a str {
        self.0 = self.0.trim_start();
        self.run(u8::is_ascii_alphabetic)
    }

    fn date(&mut self) -> Option<NaiveDate> {
        if let weekday @ [_, ..] = self.word().as_bytes() {
            str::from_utf8(weekday).ok()?.parse::<Weekday>().ok()?;
            self.0 = self.0.strip_prefix(',')?.trim_start();
        }
        let first = self.run(u8::is_ascii_digit);
        let separator = self.one_of(&['-', '/', ' '])?;
        let mut then = |read: fn(&mut Self) -> Option<u32>, digits| {
            let middle = read(self)?;
            self.one_of(&[separator])?;
            Some((first.parse::<u32>().ok()?, middle, self.number(digits)?))
        };
        let (year, month, day) = match (first.len(), separator) {
            (4, '-' | '/') => then(|rest| rest.number(1..=2), 1..=2)?,
            (1 | 2, '/') => then(|rest| rest.number(1..=2), 4..=4).map(|(month, day, year)| (year, month, day))?,
            (1 | 2, _) => then(|rest| Some(rest.word().parse::<Month>().ok()?.number_from_month()), 4..=4)
                .map(|(day, month, year)| (year, month, day))?,
            _ => return None,
        };
        NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| year > 0)
    }

    /// Reads all the rest.
    fn time_on(&mut self, date: NaiveDate) -> Option<WrittenTime> {
        self.0 = self.0.trim_start();
        let mut hour = self.number(1..=2)?;
        let mut part = || if self.one_of(&[':']).is_some() { self.number(1..=2) } else { Some(0) };
        let (minute, second) = (part()?, part()?);
        let fraction = if self.one_of(&['.']).is_some() { self.run(u8::is_ascii_digit) } else { "" };
        let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
        let nanos = digits.fold(0, |nanos, digit| nanos * 10 + u32::from(digit - b'0'));
        let mut word = self.word();
        if let Some(half) = ["AM", "PM"].iter().position(|half| half.eq_ignore_ascii_case(word)) {
            hour = (hour <= 12).then_some(hour % 12 + 12 * half as u32)?;
            word = self.word();
        }
        let offset = match word {
            "" if self.0.is_empty() => None,
            "" => Some(self.offset()?),
            "Z" | "z" | "UTC" | "GMT" => Some(0),
            _ => return None,
        };
        let time = NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)?;
        self.0.is_empty().then(|| (date.and_time(time), offset))
    }

    fn offset(&mut self) -> Option<i32> {
        let sign = if self.one_of(&['+', '-'])? == '-' { -1 } else { 1 };
        let digits = self.run(u8::is_ascii_digit);
        let number: u32 = digits.parse().ok()?;
        let (hours, minutes) = match digits.len() {
            4 => (number / 100, number % 100),
            1 | 2 if self.one_of(&[':']).is_some() => (number, self.number(2..=2)?),
            1 | 2 => (number, 0),
            _ => return None,
        };
        (hours < 24 && minutes < 60).then(|| sign * (hours * 3600 + minutes * 60) as i32)
    }
}
