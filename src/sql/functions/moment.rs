//! Arguments and results that are dates, times or timestamps, row by row.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use chrono::NaiveDateTime;

use super::call::Call;
use crate::error::{Error, Result};
use crate::sql::convert::{Moment, OnError, moments, moments_to_array};
use crate::types::ColumnType;

pub(super) const SECOND: i64 = 1_000_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;
/// The years 1 to 9999, in seconds since 1970.
const CALENDAR: Range<i64> = -62_135_596_800..253_402_300_800;

pub(super) fn out_of_range() -> Error {
    Error::bad_value("the date is out of range; keep it within the years 1 to 9999")
}

impl Moment {
    pub(super) fn local(self) -> Result<NaiveDateTime> {
        self.wall_clock().ok_or_else(out_of_range)
    }

    pub(super) fn plus_nanos(self, nanos: i128) -> Result<Self> {
        let (nanos, second) = (i128::from(self.nanos) + nanos, i128::from(SECOND));
        let seconds = (i128::from(self.seconds) + nanos.div_euclid(second)).try_into().map_err(|_| out_of_range())?;
        Ok(Self { seconds, nanos: nanos.rem_euclid(second) as u32, ..self })
    }

    pub(super) fn nanos_of_day(self) -> i64 {
        self.seconds.rem_euclid(DAY / SECOND) * SECOND + i64::from(self.nanos)
    }

    /// The same instant in UTC. A moment without an offset is taken to be in UTC already.
    pub(super) fn utc(self) -> Self {
        let seconds = self.seconds.saturating_sub(self.offset_seconds.unwrap_or(0).into());
        Self { seconds, nanos: self.nanos, offset_seconds: None }
    }

    pub(super) fn epoch_nanos(self) -> i128 {
        i128::from(self.utc().seconds) * i128::from(SECOND) + i128::from(self.nanos)
    }
}

/// The type as which an argument is read where a date, time or timestamp is wanted.
pub(super) fn temporal(found: ColumnType) -> Result<ColumnType> {
    match found {
        ColumnType::Varchar { .. } => Ok(ColumnType::Timestamp { precision: 6 }),
        _ if found == ColumnType::Date || found.fraction_digits().is_some() => Ok(found),
        _ => Err(Error::invalid(format!("{found} is not a date, time or timestamp; convert it with TO_TIMESTAMP"))),
    }
}

/// An argument's moments, by row.
pub(super) struct Moments {
    pub kind: ColumnType,
    values: Vec<Option<Moment>>,
}

impl Moments {
    pub(super) fn of(call: &Call, index: usize) -> Result<Self> {
        Self::read(call, index, temporal(call.type_of(index))?)
    }

    pub(super) fn read(call: &Call, index: usize, kind: ColumnType) -> Result<Self> {
        Ok(Self { kind, values: moments(&call.argument(index, kind)?, kind, call.zone) })
    }

    pub(super) fn at(&self, row: usize) -> Moment {
        self.values.get(row).or(self.values.first()).copied().flatten().unwrap_or(Moment::from_count(0, 1))
    }

    /// One of these moments with its clock changed. A TIMESTAMP_LTZ gives up its offset, to take the zone's anew.
    pub(super) fn reset(&self, moment: Moment, local: Option<NaiveDateTime>) -> Result<Moment> {
        let reset = Moment::from_wall_clock(local.ok_or_else(out_of_range)?, moment.offset_seconds);
        let follows_zone = matches!(self.kind, ColumnType::TimestampLtz { .. }) && reset != moment;
        Ok(if follows_zone { Moment { offset_seconds: None, ..reset } } else { reset })
    }
}

impl Call<'_> {
    /// Builds a result of any date, time or timestamp type.
    pub(super) fn moments(&self, compute: &dyn Fn(usize) -> Result<Moment>) -> Result<ArrayRef> {
        let within_calendar = |moment: &Moment| CALENDAR.contains(&moment.seconds);
        let (values, nulls) =
            self.values(|row| Some(compute(row)?).filter(within_calendar).map(Some).ok_or_else(out_of_range))?;
        let array = moments_to_array(&values, self.result, self.zone)?;
        if array.null_count() > nulls.map_or(0, |nulls| nulls.null_count()) && self.on_error() == OnError::Fail {
            let result = self.result;
            return Err(Error::invalid(format!("{result} spans only 1678 to 2261; use precision 6 and larger parts")));
        }
        Ok(array)
    }
}
