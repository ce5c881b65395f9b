//! Snowflake's fixed-position formats for numbers, such as `$9,990.00`, for writing and for reading.

use super::call::quoted;
use super::time_format::take_word;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// `-` next to the first digit, else a space.
    Default,
    /// `S`: `+` or `-`.
    Always,
    /// `MI`: `-` or a space, in a fixed place.
    Minus,
}

pub(super) struct NumberFormat {
    compact: bool,
    dollar: bool,
    sign: Sign,
    sign_follows: bool,
    /// Of `0`, `9` and `,`.
    whole: String,
    /// Of `0` and `9`; `None` without a point.
    fraction: Option<String>,
}

fn take_sign(rest: &mut &str) -> Option<Sign> {
    [("S", Sign::Always), ("MI", Sign::Minus)].into_iter().find(|(word, _)| take_word(rest, word)).map(|(_, sign)| sign)
}

fn take_all(rest: &mut &str, wanted: &str) -> String {
    let (taken, left) = rest.split_at(rest.bytes().take_while(|byte| wanted.as_bytes().contains(byte)).count());
    *rest = left;
    taken.to_owned()
}

impl NumberFormat {
    pub(super) fn new(format: &str) -> Result<Self> {
        let plain = format.to_uppercase().replace('G', ",").replace('D', ".");
        let rest = &mut plain.as_str();
        let (compact, leading, dollar) = (take_word(rest, "FM"), take_sign(rest), take_word(rest, "$"));
        let whole = take_all(rest, "09,");
        let fraction = take_word(rest, ".").then(|| take_all(rest, "09"));
        let sign = leading.or_else(|| take_sign(rest)).unwrap_or(Sign::Default);
        let parsed =
            Self { compact, dollar, sign, sign_follows: leading.is_none() && sign != Sign::Default, whole, fraction };
        if rest.is_empty() && parsed.whole.len() + parsed.scale() > 0 && parsed.scale() <= 37 {
            return Ok(parsed);
        }
        let remedy = "build it from FM, S, MI, $, 0, 9, commas and a point, as in '$9,990.00'";
        Err(Error::unsupported(format!("the number format {} is not supported; {remedy}", quoted(format))))
    }

    /// The digits after the point.
    pub(super) fn scale(&self) -> usize {
        self.fraction.as_ref().map_or(0, String::len)
    }

    fn whole_digits(&self) -> std::ops::RangeInclusive<usize> {
        let digits = |places: &str| places.bytes().filter(|place| *place != b',').count();
        digits(self.whole.trim_start_matches(['9', ',']))..=digits(&self.whole)
    }

    /// `digits` is the magnitude, rounded to [`Self::scale`] and without its point.
    pub(super) fn write(&self, negative: bool, digits: &str) -> String {
        let digits = format!("{:0>1$}", digits.trim_start_matches('0'), self.scale());
        let negative = negative && digits.bytes().any(|digit| digit != b'0');
        let (whole, fraction) = digits.split_at(digits.len() - self.scale());
        let (least, most) = self.whole_digits().into_inner();
        let fits = whole.len() <= most;
        let mut left = if fits { format!("{whole:0>0$}", least.max(1).min(most)) } else { "#".repeat(most) };
        let mut number = Vec::new();
        for place in self.whole.chars().rev() {
            number.extend(if place == ',' && !left.is_empty() { Some(',') } else { left.pop() });
        }
        let blanks = " ".repeat(self.whole.len() - number.len());
        let mut number: String = number.into_iter().rev().collect();
        if let Some(places) = &self.fraction {
            let shown = fraction.trim_end_matches('0').len().max(places.trim_end_matches('9').len());
            let fraction = if fits { fraction[..shown].to_owned() } else { "#".repeat(places.len()) };
            number += &format!(".{fraction:<0$}", places.len());
        }
        let sign = if negative {
            '-'
        } else if self.sign == Sign::Always {
            '+'
        } else {
            ' '
        };
        let dollar = if self.dollar { "$" } else { "" };
        let text = match self.sign {
            _ if self.sign_follows => format!("{blanks}{dollar}{number}{sign}"),
            Sign::Minus => format!("{sign}{blanks}{dollar}{number}"),
            _ => format!("{blanks}{sign}{dollar}{number}"),
        };
        if self.compact { text.replace(' ', "") } else { text }
    }

    /// The number that `text` spells, as plain digits with a sign and a point.
    pub(super) fn read(&self, text: &str) -> Option<String> {
        let text = text.trim();
        let (sign, unsigned) = match self.sign_follows {
            true => text.strip_suffix(['-', '+']).map_or(("", text), |rest| (&text[rest.len()..], rest)),
            false => text.strip_prefix(['-', '+']).map_or(("", text), |rest| (&text[..1], rest)),
        };
        let number = if self.dollar { unsigned.trim().strip_prefix('$')? } else { unsigned.trim() };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let mut places = self.whole.bytes().rev();
        // Separators may be left out, but not moved: 1,5 is somebody's one and a half.
        let grouped = whole.bytes().rev().all(|found| match found {
            b',' => places.next() == Some(b','),
            _ => found.is_ascii_digit() && places.any(|place| place != b','),
        });
        let whole = whole.replace(',', "");
        let fits = grouped
            && self.whole_digits().contains(&whole.len())
            && (usize::from(whole.is_empty())..=self.scale()).contains(&fraction.len())
            && fraction.bytes().all(|digit| digit.is_ascii_digit());
        fits.then(|| format!("{sign}0{whole}.{fraction}0"))
    }
}
