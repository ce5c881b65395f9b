//! Gathers the statistics of one path, a value at a time.

use chrono::{NaiveDateTime, TimeDelta};

use super::PathStats;
use crate::types::variant::{Datum, Encoded, Scalar};
use crate::types::{Facet, Key, parse_timestamp};

const MAX_BOUND_BYTES: usize = 64;
/// Bounds must be numbers of 38 digits.
const MAX_DIGITS: i128 = 10_i128.pow(38) - 1;

/// The bounds of the values that suit one facet.
#[derive(Clone, Copy, Default)]
struct Suited<T> {
    count: u64,
    low: T,
    high: T,
}

impl<T: Copy + Ord> Suited<T> {
    #[inline]
    fn add(&mut self, low: T, high: T) {
        if self.count == 0 {
            (self.low, self.high) = (low, high);
        } else {
            (self.low, self.high) = (self.low.min(low), self.high.max(high));
        }
        self.count += 1;
    }
}

#[derive(Default)]
pub(super) struct Measure<'a> {
    json_nulls: u64,
    values: u64,
    text: Suited<&'a [u8]>,
    /// For each other facet.
    ints: [Suited<i128>; Facet::ALL.len()],
}

impl<'a> Measure<'a> {
    /// Gives the value back if it is a scalar.
    #[inline]
    pub fn add(&mut self, value: Encoded<'a>) -> Option<Scalar<'a>> {
        self.values += 1;
        let scalar = value.scalar()?;
        if let Some(text) = scalar.text() {
            self.text.add(text, text);
            // One string that is no time settles the matter, so most are never parsed.
            if self.ints[Facet::WallClock as usize].count + 1 == self.values {
                self.add_spelt_time(text);
            }
        } else if let Some((digits, scale)) = scalar.number() {
            self.add_number(&[Facet::Number, Facet::ExactNumber], rescale_outwards(digits, scale));
        } else if let Ok(datum) = scalar.datum() {
            self.add_other(&datum);
        }
        Some(scalar)
    }

    pub fn has_times(&self) -> bool {
        [Facet::WallClock, Facet::Instant].iter().any(|facet| self.ints[*facet as usize].count > 0)
    }

    fn add_other(&mut self, datum: &Datum<'_>) {
        match *datum {
            Datum::Null => (self.values, self.json_nulls) = (self.values - 1, self.json_nulls + 1),
            Datum::Boolean(value) => self.ints[Facet::Boolean as usize].add(value.into(), value.into()),
            Datum::Float(value) => self.add_number(&[Facet::Number], around_float(value)),
            Datum::Date(date) => self.add_local_time(date.into()),
            Datum::Timestamp(time) => self.add_local_time(time),
            Datum::Instant(instant) => self.add_time(Facet::Instant, instant.naive_utc()),
            _ => {}
        }
    }

    #[inline]
    fn add_number(&mut self, facets: &[Facet], bounds: Option<(i128, i128)>) {
        if let Some((low, high)) = bounds.filter(|(low, high)| -MAX_DIGITS <= *low && *high <= MAX_DIGITS) {
            facets.iter().for_each(|facet| self.ints[*facet as usize].add(low, high));
        }
    }

    fn add_spelt_time(&mut self, text: &[u8]) {
        match str::from_utf8(text).ok().and_then(|text| parse_timestamp(text.trim())) {
            Some((clock, None)) => self.add_local_time(clock),
            Some((clock, Some(offset))) => {
                self.add_time(Facet::WallClock, clock);
                if let Some(utc) = clock.checked_sub_signed(TimeDelta::seconds(offset.into())) {
                    self.add_time(Facet::OffsetTime, utc);
                }
            }
            None => {}
        }
    }

    fn add_local_time(&mut self, time: NaiveDateTime) {
        self.add_time(Facet::WallClock, time);
        self.add_time(Facet::LocalTime, time);
    }

    fn add_time(&mut self, facet: Facet, time: NaiveDateTime) {
        let (micros, nanos) = (i128::from(time.and_utc().timestamp_micros()), time.and_utc().timestamp_subsec_nanos());
        // A leap second has no place in the order.
        if nanos < 1_000_000_000 {
            self.ints[facet as usize].add(micros, micros + i128::from(nanos % 1000 != 0));
        }
    }

    /// Those of the `rows` that gave no value lack the path.
    pub fn finish(&self, rows: usize) -> PathStats {
        let suits_all = |count| count == self.values && count > 0;
        let range = |facet: Facet| match (facet, self.ints[facet as usize]) {
            (Facet::Text, _) if suits_all(self.text.count) => {
                let (low, high) = (str::from_utf8(self.text.low).ok()?, str::from_utf8(self.text.high).ok()?);
                Some((facet, Key::Bytes(start_of(low).into()), Key::Bytes(at_least(high)?.into())))
            }
            (_, Suited { count, low, high }) => suits_all(count).then_some((facet, Key::Int(low), Key::Int(high))),
        };
        PathStats {
            missing: rows as u64 - self.values - self.json_nulls,
            json_nulls: self.json_nulls,
            values: self.values,
            ranges: Facet::ALL.into_iter().filter_map(range).collect(),
        }
    }
}

#[inline]
fn rescale_outwards(digits: i128, scale: u8) -> Option<(i128, i128)> {
    const UNIT: i128 = 10_i128.pow(Facet::NUMBER_SCALE as u32);
    let factor = if scale == 0 { UNIT } else { 10_i128.checked_pow(scale.abs_diff(Facet::NUMBER_SCALE).into())? };
    if scale <= Facet::NUMBER_SCALE {
        return digits.checked_mul(factor).map(|exact| (exact, exact));
    }
    let floor = digits.div_euclid(factor);
    Some((floor, floor + 1))
}

/// Wide enough to hold both the float itself and the digits that it prints as, by which it is cast.
fn around_float(value: f64) -> Option<(i128, i128)> {
    let scaled = value * 10_f64.powi(Facet::NUMBER_SCALE.into());
    let margin = scaled.abs() * 1e-14 + 1.0;
    scaled.is_finite().then(|| ((scaled - margin).floor() as i128, (scaled + margin).ceil() as i128))
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_BOUND_BYTES)]
}

/// A short string that is not less than `text`, if there is one.
fn at_least(text: &str) -> Option<String> {
    if text.len() <= MAX_BOUND_BYTES {
        return Some(text.to_owned());
    }
    let raised = |(at, last): (usize, char)| Some(format!("{}{}", &text[..at], (last..=char::MAX).nth(1)?));
    start_of(text).char_indices().rev().find_map(raised)
}
