//! Casts to dates, times and timestamps, all by way of one form: the [`Moment`].

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray, Int32Array, Int64Array, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Int32Type, Time64NanosecondType, TimestampMicrosecondType, TimestampNanosecondType,
};
use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};

use super::number::power_of_ten;
use super::{Conversion, Fault, parse_time};
use crate::error::Result;
use crate::types::ColumnType;

const DAY_SECONDS: i64 = 86_400;
const SECOND_NANOS: i64 = 1_000_000_000;
/// From the year 1 to the year 9999, with a day to spare for offsets.
const SECONDS_RANGE: std::ops::Range<i64> = -62_135_596_800 - DAY_SECONDS..253_402_300_800 + DAY_SECONDS;

/// What a wall clock shows, and how far it is ahead of UTC if that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    /// Since the clock showed the start of 1970.
    pub seconds: i64,
    pub nanos: u32,
    pub offset_seconds: Option<i32>,
}

impl Moment {
    /// `count` units after 1970, where a second has `per_second` of them.
    pub fn from_count(count: i64, per_second: i64) -> Self {
        let nanos = count.rem_euclid(per_second) * (SECOND_NANOS / per_second);
        Self { seconds: count.div_euclid(per_second), nanos: nanos as u32, offset_seconds: None }
    }

    pub fn from_wall_clock(clock: NaiveDateTime, offset_seconds: Option<i32>) -> Self {
        Self { seconds: clock.and_utc().timestamp(), nanos: clock.and_utc().timestamp_subsec_nanos(), offset_seconds }
    }

    pub fn wall_clock(self) -> Option<NaiveDateTime> {
        DateTime::from_timestamp(self.seconds, self.nanos).map(|clock| clock.naive_utc())
    }

    /// Takes this as UTC, and gives the same instant on the clocks of `zone`.
    pub fn utc_in(self, zone: Tz) -> Self {
        let offset = self.wall_clock().map(|utc| zone.offset_from_utc_datetime(&utc).fix().local_minus_utc());
        self.utc_at(offset.unwrap_or(0))
    }

    fn utc_at(self, offset_seconds: i32) -> Self {
        let seconds = self.seconds.saturating_add(offset_seconds.into());
        Self { seconds, nanos: self.nanos, offset_seconds: Some(offset_seconds) }
    }

    /// Its own offset, else that of `zone`. A time that a change of clocks repeats or skips has the earlier offset.
    pub fn offset_or(self, zone: Tz) -> i32 {
        let in_zone = || Some(zone.offset_from_local_datetime(&self.wall_clock()?).earliest()?.fix().local_minus_utc());
        let day_before = || Self { seconds: self.seconds - DAY_SECONDS, ..self }.utc_in(zone).offset_seconds;
        self.offset_seconds.or_else(in_zone).or_else(day_before).unwrap_or(0)
    }

    /// The number that stores this in a column of type `to`, and the offset in minutes.
    fn stored(self, to: ColumnType, zone: Tz) -> Option<(i64, i32)> {
        if !SECONDS_RANGE.contains(&self.seconds) {
            return None;
        }
        let Some(digits) = to.fraction_digits() else {
            return Some((self.seconds.div_euclid(DAY_SECONDS), 0));
        };
        let nanos = i64::from(self.nanos - self.nanos % 10_u32.pow(9_u32.saturating_sub(digits.into())));
        let offset = match to {
            ColumnType::Time { .. } => return Some((self.seconds.rem_euclid(DAY_SECONDS) * SECOND_NANOS + nanos, 0)),
            ColumnType::Timestamp { .. } => 0,
            _ => self.offset_or(zone),
        };
        let seconds = self.seconds - i64::from(offset);
        let (per_second, fraction) = if digits > 6 { (SECOND_NANOS, nanos) } else { (1_000_000, nanos / 1000) };
        Some((seconds.checked_mul(per_second)?.checked_add(fraction)?, offset / 60))
    }
}

/// The values of an array of dates, times or timestamps, whose type is `from.to_arrow()`.
pub(crate) fn moments(array: &ArrayRef, from: ColumnType, zone: Tz) -> Vec<Option<Moment>> {
    let counted = |array: &ArrayRef| -> Vec<Option<Moment>> {
        if from.fraction_digits() > Some(6) {
            let counts = array.as_primitive::<TimestampNanosecondType>();
            counts.iter().map(|count| Some(Moment::from_count(count?, SECOND_NANOS))).collect()
        } else {
            let counts = array.as_primitive::<TimestampMicrosecondType>();
            counts.iter().map(|count| Some(Moment::from_count(count?, 1_000_000))).collect()
        }
    };
    match from {
        ColumnType::Date => {
            let days = array.as_primitive::<Date32Type>();
            days.iter().map(|days| Some(Moment::from_count(i64::from(days?) * DAY_SECONDS, 1))).collect()
        }
        ColumnType::Time { .. } => {
            let counts = array.as_primitive::<Time64NanosecondType>();
            counts.iter().map(|count| Some(Moment::from_count(count?, SECOND_NANOS))).collect()
        }
        ColumnType::TimestampLtz { .. } => counted(array).into_iter().map(|utc| Some(utc?.utc_in(zone))).collect(),
        ColumnType::TimestampTz { .. } => {
            let parts = array.as_struct();
            let rows = counted(parts.column(0)).into_iter().zip(parts.column(1).as_primitive::<Int32Type>());
            let shift = |(utc, minutes): (Option<Moment>, Option<i32>)| Some(utc?.utc_at(minutes?.saturating_mul(60)));
            rows.enumerate().map(|(row, parts)| shift(parts).filter(|_| array.is_valid(row))).collect()
        }
        _ => counted(array),
    }
}

/// The reverse of [`moments`]. A moment that `to` cannot hold becomes NULL.
pub(crate) fn moments_to_array(moments: &[Option<Moment>], to: ColumnType, zone: Tz) -> Result<ArrayRef> {
    assemble(moments.iter().map(|moment| moment.and_then(|moment| moment.stored(to, zone))).collect(), to)
}

fn assemble(stored: Vec<Option<(i64, i32)>>, to: ColumnType) -> Result<ArrayRef> {
    let counts: Int64Array = stored.iter().map(|row| row.map(|(count, _)| count)).collect();
    Ok(match to.to_arrow() {
        DataType::Date32 => Arc::new(counts.unary::<_, Date32Type>(|days| days as i32)),
        DataType::Struct(fields) => {
            let offsets: Int32Array = stored.iter().map(|row| row.map(|(_, offset)| offset)).collect();
            let parts = vec![cast(&counts, fields[0].data_type())?, Arc::new(offsets)];
            Arc::new(StructArray::try_new(fields, parts, counts.nulls().cloned())?)
        }
        other => cast(&counts, &other)?,
    })
}

impl Conversion {
    pub(super) fn temporal(&self) -> Result<ArrayRef> {
        let Self { from, to, zone, .. } = *self;
        if to.widens(from) {
            return Ok(Arc::clone(&self.source));
        }
        let store = |moment: Moment| moment.stored(to, zone).ok_or(Fault::OutOfRange);
        let has_zone = matches!(to, ColumnType::TimestampLtz { .. } | ColumnType::TimestampTz { .. });
        let store_epoch = |utc: Moment| store(if has_zone { utc.utc_in(zone) } else { utc });
        let stored = match from {
            ColumnType::Varchar { .. } => self.each(self.source.as_string::<i32>(), |text| {
                let text = text.trim();
                let written = match to {
                    ColumnType::Time { .. } => parse_time::time(text).or_else(|| parse_time::timestamp(text)),
                    _ => parse_time::timestamp(text),
                };
                written.map_or_else(|| store_epoch(parse_time::epoch(text, to).ok_or(Fault::Unrecognized)?), store)
            })?,
            ColumnType::Int | ColumnType::Number { .. } => {
                let per_second = power_of_ten(self.source_scale());
                self.each(&self.unscaled()?, |count| store_epoch(from_seconds(count, per_second)?))?
            }
            _ => self.each(moments(&self.source, from, zone), store)?,
        };
        assemble(stored, to)
    }
}

fn from_seconds(count: i128, per_second: i128) -> Result<Moment, Fault> {
    let seconds = count.div_euclid(per_second).try_into().map_err(|_| Fault::OutOfRange)?;
    let (fraction, second) = (count.rem_euclid(per_second), i128::from(SECOND_NANOS));
    let nanos = if per_second > second { fraction / (per_second / second) } else { fraction * (second / per_second) };
    Ok(Moment { seconds, nanos: nanos as u32, offset_seconds: None })
}
