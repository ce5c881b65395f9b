//! Snowflake's formats for dates and times, such as `YYYY-MM-DD HH24:MI:SS.FF3`, for writing and for reading.

use std::fmt::Write;

use chrono::{Datelike, Month, NaiveDate, Timelike, Weekday};

use crate::sql::convert::Moment;

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Year,
    ShortYear,
    Month,
    MonthName,
    ShortMonthName,
    Day,
    DayName,
    Hour,
    Hour12,
    Meridiem,
    Minute,
    Second,
    Fraction(u32),
    OffsetHours,
    OffsetMinutes,
    Literal(char),
}

/// A name comes before any that it starts with.
const ELEMENTS: &[(&str, Element)] = &[
    ("YYYY", Element::Year),
    ("UUUU", Element::Year),
    ("YY", Element::ShortYear),
    ("MMMM", Element::MonthName),
    ("MON", Element::ShortMonthName),
    ("MM", Element::Month),
    ("DD", Element::Day),
    ("DY", Element::DayName),
    ("HH24", Element::Hour),
    ("HH12", Element::Hour12),
    ("HH", Element::Hour),
    ("AM", Element::Meridiem),
    ("PM", Element::Meridiem),
    ("MI", Element::Minute),
    ("SS", Element::Second),
    ("FF", Element::Fraction(9)),
    ("TZH", Element::OffsetHours),
    ("TZM", Element::OffsetMinutes),
];

/// Removes a prefix, in either letter case, if it is there.
pub(super) fn take_word(text: &mut &str, word: &str) -> bool {
    let rest = text.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word));
    rest.map(|(_, rest)| *text = rest).is_some()
}

/// Removes from one to `most` digits.
fn take_number(text: &mut &str, most: usize) -> Option<u32> {
    let (digits, rest) = text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
    *text = rest;
    digits.parse().ok()
}

fn take_letters<'a>(text: &mut &'a str, most: usize) -> &'a str {
    let (letters, rest) = text.split_at(text.bytes().take(most).take_while(u8::is_ascii_alphabetic).count());
    *text = rest;
    letters
}

pub(crate) struct TimeFormat(Vec<Element>);

impl TimeFormat {
    /// Whatever is in double quotes or is not an element stands for itself.
    pub(crate) fn new(format: &str) -> Self {
        let mut elements = Vec::new();
        for (index, mut rest) in format.split('"').enumerate() {
            while let Some(next) = rest.chars().next() {
                elements.push(match ELEMENTS.iter().find(|(name, _)| index % 2 == 0 && take_word(&mut rest, name)) {
                    Some((_, Element::Fraction(all))) => Element::Fraction(take_number(&mut rest, 1).unwrap_or(*all)),
                    Some((_, element)) => *element,
                    None => {
                        rest = &rest[next.len_utf8()..];
                        Element::Literal(next)
                    }
                });
            }
        }
        Self(elements)
    }

    pub(crate) fn write(&self, moment: Moment, text: &mut String) -> std::fmt::Result {
        let (local, offset_seconds) = (moment.wall_clock().ok_or(std::fmt::Error)?, moment.offset_seconds.unwrap_or(0));
        self.0.iter().try_for_each(|element| match *element {
            Element::Year => write!(text, "{:04}", local.year()),
            Element::ShortYear => write!(text, "{:02}", local.year().rem_euclid(100)),
            Element::Month => write!(text, "{:02}", local.month()),
            Element::MonthName => write!(text, "{}", local.format("%B")),
            Element::ShortMonthName => write!(text, "{}", local.format("%b")),
            Element::Day => write!(text, "{:02}", local.day()),
            Element::DayName => write!(text, "{}", local.weekday()),
            Element::Hour => write!(text, "{:02}", local.hour()),
            Element::Hour12 => write!(text, "{:02}", local.hour12().1),
            Element::Meridiem => text.write_str(if local.hour12().0 { "PM" } else { "AM" }),
            Element::Minute => write!(text, "{:02}", local.minute()),
            Element::Second => write!(text, "{:02}", local.second()),
            Element::Fraction(0) => Ok(()),
            Element::Fraction(digits) => {
                write!(text, "{:01$}", local.nanosecond() / 10u32.pow(9 - digits), digits as usize)
            }
            Element::OffsetHours => {
                write!(text, "{}{:02}", if offset_seconds < 0 { '-' } else { '+' }, offset_seconds.abs() / 3600)
            }
            Element::OffsetMinutes => write!(text, "{:02}", offset_seconds.abs() / 60 % 60),
            Element::Literal(character) => text.write_char(character),
        })
    }

    pub(crate) fn read(&self, text: &str) -> Option<Moment> {
        let rest = &mut text.trim();
        let (mut year, mut month, mut day) = (1970, 1, 1);
        let (mut hour, mut minute, mut second, mut nanos) = (0, 0, 0, 0);
        let (mut afternoon, mut offset_sign, mut offset_minutes) = (None, None, 0);
        for (index, element) in self.0.iter().enumerate() {
            match *element {
                Element::Year => year = take_number(rest, 4)?,
                Element::ShortYear => {
                    year = take_number(rest, 2).map(|year| year + if year < 70 { 2000 } else { 1900 })?
                }
                Element::Month => month = take_number(rest, 2)?,
                Element::MonthName | Element::ShortMonthName => {
                    month = take_letters(rest, 9).parse::<Month>().ok()?.number_from_month();
                }
                Element::Day => day = take_number(rest, 2)?,
                Element::DayName => _ = take_letters(rest, 9).parse::<Weekday>().ok()?,
                Element::Hour => hour = take_number(rest, 2)?,
                Element::Hour12 => hour = take_number(rest, 2).filter(|hour| (1..=12).contains(hour))?,
                Element::Meridiem => afternoon = Some(["AM", "PM"].iter().position(|half| take_word(rest, half))? == 1),
                Element::Minute => minute = take_number(rest, 2)?,
                Element::Second => second = take_number(rest, 2)?,
                Element::Fraction(_) => {
                    let before = rest.len();
                    nanos = take_number(rest, 9).unwrap_or(0) * 10u32.pow(9 - (before - rest.len()) as u32);
                }
                Element::OffsetHours if take_word(rest, "Z") => {
                    offset_sign = Some(0);
                }
                Element::OffsetMinutes | Element::Literal(':') if offset_sign == Some(0) => {}
                Element::OffsetHours => {
                    offset_sign = Some([("+", 1), ("-", -1)].iter().find(|(sign, _)| take_word(rest, sign))?.1);
                    offset_minutes += take_number(rest, 2).filter(|hours| *hours < 24)? * 60;
                }
                Element::OffsetMinutes => offset_minutes += take_number(rest, 2).filter(|minutes| *minutes < 60)?,
                Element::Literal(space) if space.is_whitespace() => *rest = rest.trim_start(),
                // Whole seconds may leave out the point along with the fraction.
                Element::Literal('.') if matches!(self.0.get(index + 1), Some(Element::Fraction(_))) => {
                    take_word(rest, ".");
                }
                Element::Literal(character) => take_word(rest, character.encode_utf8(&mut [0; 4])).then_some(())?,
            }
        }
        let hour = match afternoon {
            Some(false) if hour > 12 => return None,
            Some(afternoon) if hour <= 12 => hour % 12 + if afternoon { 12 } else { 0 },
            _ => hour,
        };
        let local = NaiveDate::from_ymd_opt(year as i32, month, day)?.and_hms_nano_opt(hour, minute, second, nanos)?;
        rest.is_empty()
            .then_some(Moment::from_wall_clock(local, offset_sign.map(|sign| sign * offset_minutes as i32 * 60)))
    }
}
