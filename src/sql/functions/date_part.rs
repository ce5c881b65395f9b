//! The parts of dates and times: their names, and what it is to read, add, count and truncate by each.

use chrono::{Datelike, Days, Months, NaiveDate, NaiveTime, Timelike};

use super::call::quoted;
use super::moment::{DAY, Moments, SECOND, out_of_range};
use crate::error::{Error, Result};
use crate::sql::convert::Moment;
use crate::types::ColumnType;

/// A length of time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    Months(u32),
    Days(u32),
    Nanos(i64),
}

/// Something that can be read off a calendar or a clock.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Calendar(fn(NaiveDate) -> i64),
    Clock(fn(NaiveTime) -> u32),
    /// Steps of so many nanoseconds since 1970.
    Epoch(i64),
    Offset(fn(i32) -> i32),
}

pub(crate) struct Part {
    /// The full name first.
    names: &'static str,
    unit: Option<Unit>,
    field: Option<Field>,
}

const fn part(names: &'static str, unit: Option<Unit>, field: Field) -> Part {
    Part { names, unit, field: Some(field) }
}

const ISO_WEEK: Field = Field::Calendar(|date| date.iso_week().week().into());

const PARTS: &[Part] = {
    use Field::*;
    use Unit::*;
    &[
        part("year y yy yyy yyyy yr years yrs", Some(Months(12)), Calendar(|date| date.year().into())),
        part("quarter q qtr qtrs quarters", Some(Months(3)), Calendar(|date| (date.month0() / 3 + 1).into())),
        part("month mm mon mons months", Some(Months(1)), Calendar(|date| date.month().into())),
        part("week w wk weeks weekofyear woy wy", Some(Days(7)), ISO_WEEK),
        part("day d dd days dayofmonth", Some(Days(1)), Calendar(|date| date.day().into())),
        part("hour h hh hr hours hrs", Some(Nanos(3600 * SECOND)), Clock(|time| time.hour())),
        part("minute m mi min minutes mins", Some(Nanos(60 * SECOND)), Clock(|time| time.minute())),
        part("second s sec seconds secs", Some(Nanos(SECOND)), Clock(|time| time.second())),
        Part { names: "millisecond ms msec milliseconds", unit: Some(Nanos(1_000_000)), field: None },
        Part { names: "microsecond us usec microseconds", unit: Some(Nanos(1000)), field: None },
        part(
            "nanosecond ns nsec nanosec nsecond nanoseconds nanosecs nseconds",
            Some(Nanos(1)),
            Clock(|time| time.nanosecond()),
        ),
        part("dayofweek weekday dow dw", None, Calendar(|date| date.weekday().num_days_from_sunday().into())),
        part(
            "dayofweekiso dayofweek_iso weekday_iso dow_iso dw_iso",
            None,
            Calendar(|date| date.weekday().number_from_monday().into()),
        ),
        part("dayofyear yearday doy dy", None, Calendar(|date| date.ordinal().into())),
        part("weekiso week_iso weekofyeariso weekofyear_iso", None, ISO_WEEK),
        part("yearofweek yearofweekiso", None, Calendar(|date| date.iso_week().year().into())),
        part("epoch_second epoch epoch_seconds", None, Epoch(SECOND)),
        part("epoch_millisecond epoch_milliseconds", None, Epoch(1_000_000)),
        part("epoch_microsecond epoch_microseconds", None, Epoch(1000)),
        part("epoch_nanosecond epoch_nanoseconds", None, Epoch(1)),
        part("timezone_hour tzh", None, Offset(|seconds| seconds / 3600)),
        part("timezone_minute tzm", None, Offset(|seconds| seconds / 60 % 60)),
    ]
};

impl Part {
    pub(crate) fn named(name: &str) -> Result<&'static Self> {
        PARTS.iter().find(|part| part.names.split(' ').any(|known| known.eq_ignore_ascii_case(name))).ok_or_else(|| {
            let name = quoted(name);
            Error::invalid(format!("{name} is not a date or time part; use one such as YEAR, MONTH, DAY or HOUR"))
        })
    }

    pub(super) fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    fn refusal(&self, reason: &str) -> Error {
        Error::invalid(format!("{} {reason}", self.name().to_uppercase()))
    }

    /// The part as a length of time that applies to values of `kind`.
    pub(crate) fn unit(&self, kind: ColumnType) -> Result<Unit> {
        match (self.unit, kind) {
            (None, _) => Err(self.refusal("is not a length of time; use one such as MONTH, DAY or HOUR")),
            (Some(Unit::Months(_) | Unit::Days(_)), ColumnType::Time { .. }) => Err(self.not_in_a_time()),
            (Some(unit), _) => Ok(unit),
        }
    }

    /// The part as something that values of `kind` have.
    pub(super) fn field(&self, kind: ColumnType) -> Result<Field> {
        match (self.field, kind) {
            (None, _) => Err(self.refusal("cannot be extracted; extract NANOSECOND and divide it")),
            (Some(Field::Calendar(_) | Field::Epoch(_) | Field::Offset(_)), ColumnType::Time { .. }) => {
                Err(self.not_in_a_time())
            }
            (Some(field), _) => Ok(field),
        }
    }

    fn not_in_a_time(&self) -> Error {
        self.refusal("is not part of a TIME; use HOUR or a smaller part")
    }
}

impl Field {
    pub(super) fn of(self, moment: Moment) -> Result<i128> {
        Ok(match self {
            Self::Calendar(read) => read(moment.local()?.date()).into(),
            Self::Clock(read) => read(moment.local()?.time()).into(),
            Self::Epoch(step) => moment.epoch_nanos().div_euclid(step.into()),
            Self::Offset(read) => read(moment.offset_seconds.unwrap_or(0)).into(),
        })
    }
}

impl Unit {
    /// Days and months move the calendar and keep the time of day; smaller units are elapsed time.
    pub(super) fn add(self, amount: i64, moment: Moment, source: &Moments) -> Result<Moment> {
        let times = |size: u32| {
            u32::try_from(amount.unsigned_abs())
                .ok()
                .and_then(|amount| amount.checked_mul(size))
                .ok_or_else(out_of_range)
        };
        let local = match self {
            Self::Nanos(size) => {
                let nanos = i128::from(amount) * i128::from(size);
                let wraps = matches!(source.kind, ColumnType::Time { .. });
                return moment.plus_nanos(if wraps { nanos % i128::from(DAY) } else { nanos });
            }
            Self::Months(size) if amount < 0 => moment.local()?.checked_sub_months(Months::new(times(size)?)),
            Self::Months(size) => moment.local()?.checked_add_months(Months::new(times(size)?)),
            Self::Days(size) if amount < 0 => moment.local()?.checked_sub_days(Days::new(times(size)?.into())),
            Self::Days(size) => moment.local()?.checked_add_days(Days::new(times(size)?.into())),
        };
        source.reset(moment, local)
    }

    /// The boundaries of this unit that lie between two moments.
    pub(super) fn between(self, from: Moment, to: Moment) -> Result<i128> {
        let ordinal = |moment: Moment| -> Result<i128> {
            Ok(match self {
                Self::Months(size) => {
                    let local = moment.local()?;
                    (local.year() * 12 + local.month0() as i32).div_euclid(size as i32).into()
                }
                // 1970 began three days after a Monday.
                Self::Days(size) => (moment.seconds.div_euclid(DAY / SECOND) + 3).div_euclid(size.into()).into(),
                // Both are read on one clock, so that a change of offset between them is not counted as time.
                Self::Nanos(size) => {
                    let offset = i128::from(from.offset_seconds.unwrap_or(0)) * i128::from(SECOND);
                    (moment.epoch_nanos() + offset).div_euclid(size.into())
                }
            })
        };
        Ok(ordinal(to)? - ordinal(from)?)
    }

    pub(super) fn truncate(self, moment: Moment, source: &Moments) -> Result<Moment> {
        match self {
            Self::Nanos(size) => moment.plus_nanos((-(moment.nanos_of_day() % size)).into()),
            _ => source.reset(moment, self.first_day(moment.local()?.date()).map(Into::into)),
        }
    }

    fn first_day(self, date: NaiveDate) -> Option<NaiveDate> {
        match self {
            Self::Months(size) => NaiveDate::from_ymd_opt(date.year(), date.month0() / size * size + 1, 1),
            Self::Days(size) => date.checked_sub_days(Days::new((date.weekday().num_days_from_monday() % size).into())),
            Self::Nanos(_) => Some(date),
        }
    }

    pub(super) fn last_day(self, date: NaiveDate) -> Result<NaiveDate> {
        let next = self.first_day(date).and_then(|first| match self {
            Self::Months(size) => first.checked_add_months(Months::new(size)),
            Self::Days(size) => first.checked_add_days(Days::new(size.into())),
            Self::Nanos(_) => first.succ_opt(),
        });
        next.and_then(|next| next.pred_opt()).ok_or_else(out_of_range)
    }
}
