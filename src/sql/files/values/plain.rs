//! Reads the plainest spellings of values straight from their bytes.
//!
//! This is only a short cut. It gives what a cast would, and gives `None` wherever there is anything to decide.

use chrono::NaiveDate;

use crate::types::normalize_float;

/// So many always fit in 64 bits.
const MAX_DIGITS: usize = 18;
const POWERS: [i128; 39] = {
    let (mut powers, mut exponent) = ([1; 39], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// A number such as `-12.50`, without leading zeros.
pub(super) struct Decimal {
    digits: i64,
    pub whole_digits: usize,
    pub scale: usize,
}

#[inline]
pub(super) fn decimal(text: &[u8]) -> Option<Decimal> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.len() > MAX_DIGITS || matches!(unsigned, [] | [b'0', b'0'..=b'9', ..] | [b'.', ..] | [.., b'.']) {
        return None;
    }
    let (mut digits, mut whole_digits) = (0, unsigned.len());
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if whole_digits == unsigned.len() => whole_digits = at,
            _ => return None,
        }
    }
    let scale = unsigned.len().saturating_sub(whole_digits + 1);
    Some(Decimal { digits: if unsigned.len() < text.len() { -digits } else { digits }, whole_digits, scale })
}

#[inline]
pub(super) fn int(text: &[u8]) -> Option<i64> {
    decimal(text).filter(|number| number.scale == 0).map(|number| number.digits)
}

#[inline]
pub(super) fn number(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let number = decimal(text)?;
    let factor = POWERS.get(usize::from(scale).checked_sub(number.scale)?)?;
    let limit = POWERS.get(usize::from(precision.checked_sub(scale)?) + number.scale)?;
    (i128::from(number.digits.abs()) < *limit).then(|| i128::from(number.digits) * factor)
}

pub(super) fn float(text: &[u8]) -> Option<f64> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if !matches!(unsigned, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..]) || text.ends_with(b".") {
        return None;
    }
    let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    (value.is_normal() || matches!(unsigned, b"0" | b"0.0")).then(|| normalize_float(value))
}

pub(super) fn boolean(text: &[u8]) -> Option<bool> {
    let is_true = text.eq_ignore_ascii_case(b"true");
    (is_true || text.eq_ignore_ascii_case(b"false")).then_some(is_true)
}

#[inline]
fn digits(text: &[u8]) -> Option<u32> {
    text.iter().try_fold(0, |value, byte| byte.is_ascii_digit().then(|| value * 10 + u32::from(byte - b'0')))
}

/// Days since 1970, from `YYYY-MM-DD`.
#[inline]
pub(super) fn date(text: &[u8]) -> Option<i32> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else { return None };
    let year = digits(&text[..4]).filter(|&year| year > 0)?;
    Some(NaiveDate::from_ymd_opt(year as i32, digits(&text[5..7])?, digits(&text[8..])?)?.to_epoch_days())
}

/// What a timestamp column of that precision stores. An instant must have an offset, and a wall-clock time none.
pub(super) fn timestamp(text: &[u8], precision: u8, is_instant: bool) -> Option<i64> {
    let (day, rest) = text.split_at_checked(10)?;
    let (clock @ [b' ' | b'T', _, _, b':', _, _, b':', _, _], rest) = rest.split_at_checked(9)? else { return None };
    let minutes = |hours: &[u8], minutes: &[u8], most_hours: u32| {
        Some(i64::from(digits(hours).filter(|&n| n <= most_hours)? * 60 + digits(minutes).filter(|&n| n < 60)?))
    };
    let (rest, offset_minutes) = match rest {
        _ if !is_instant => (rest, 0),
        [rest @ .., b'Z'] => (rest, 0),
        &[ref rest @ .., sign @ (b'+' | b'-'), h, hh, b':', m, mm] => {
            (rest, minutes(&[h, hh], &[m, mm], 14)? * if sign == b'-' { -1 } else { 1 })
        }
        _ => return None,
    };
    let fraction = match rest {
        [] => rest,
        [b'.', fraction @ ..] if (1..=precision.into()).contains(&fraction.len()) => fraction,
        _ => return None,
    };
    let minutes = i64::from(date(day)?) * 1440 + minutes(&clock[1..3], &clock[4..6], 23)? - offset_minutes;
    let seconds = minutes * 60 + i64::from(digits(&clock[7..]).filter(|&n| n < 60)?);
    let stored = if precision > 6 { 9 } else { 6 };
    let fraction = i64::from(digits(fraction)?) * POWERS[stored - fraction.len()] as i64;
    seconds.checked_mul(POWERS[stored] as i64)?.checked_add(fraction)
}
