//! Functions on dates, times and timestamps.

use arrow::array::ArrayRef;
use arrow::array::timezone::Tz;
use chrono::{NaiveDate, TimeDelta};

use super::call::{Call, Prepared, quoted};
use super::date_part::{Field, Part, Unit};
use super::moment::{Moments, out_of_range, temporal};
use super::scalar::{DATE, Function, INT, Returns, TEXT, TIME, function};
use super::shape::Shape;
use crate::error::{Error, Result};
use crate::sql::convert::Moment;
use crate::types::ColumnType::{self, Date, Time, Timestamp, TimestampLtz, TimestampTz};

const NOW: Returns = Returns::Always(TimestampLtz { precision: 6 });

pub(super) const FUNCTIONS: &[Function] = &[
    function("CURRENT_TIMESTAMP|LOCALTIMESTAMP|GETDATE|SYSTIMESTAMP([precision])", NOW, now).reading_the_clock(),
    function("CURRENT_TIME|LOCALTIME([precision])", TIME, now).reading_the_clock(),
    function("CURRENT_DATE()", DATE, now).reading_the_clock(),
    function("SYSDATE()", Returns::Always(Timestamp { precision: 6 }), now_in_utc).reading_the_clock(),
    function("DATEADD|TIMEADD|TIMESTAMPADD(part, amount, time)", Returns::Depending(sum_type), add)
        .rising_with(2)
        .when(adding_keeps_order),
    function("ADD_MONTHS(time, months)", Returns::Depending(months_later_type), add_months)
        .rising_with(0)
        .when(|shape| shape.type_of(0) == Date),
    function("DATEDIFF|TIMEDIFF|TIMESTAMPDIFF(part, from, to)", Returns::Depending(difference_type), difference)
        .rising_with(2),
    function("DATE_TRUNC(part, time)", Returns::Depending(truncated_type), truncate).rising_with(1),
    function("DATE_PART(part, time)", Returns::Depending(part_type), |call| extract(call, call.text(0)?.at(0), 1))
        .rising_with(1)
        .when(|shape| part(shape, 0).is_ok_and(|part| part.name() == "year" || part.name().starts_with("epoch"))),
    function("YEAR|YEAROFWEEK|YEAROFWEEKISO(time)", INT, |call| extract(call, call.name, 0)).rising_with(0),
    function("QUARTER|MONTH|WEEK|WEEKOFYEAR|WEEKISO|HOUR|MINUTE|SECOND(time)", INT, |call| extract(call, call.name, 0)),
    function("DAY|DAYOFMONTH|DAYOFWEEK|DAYOFWEEKISO|DAYOFYEAR(time)", INT, |call| extract(call, call.name, 0)),
    function("DAYNAME(date)", TEXT, |call| name_of(call, "%a")),
    function("MONTHNAME(date)", TEXT, |call| name_of(call, "%b")),
    function("LAST_DAY(date [, part])", Returns::Depending(last_day_type), last_day).rising_with(0),
    function("DATE_FROM_PARTS|DATEFROMPARTS(year, month, day)", DATE, date_from_parts),
    function("CONVERT_TIMEZONE(zone, time_or_target_zone [, time])", Returns::Depending(rezoned_type), rezone),
];

fn part(shape: &Shape, index: usize) -> Result<&'static Part> {
    let name = shape.text(index);
    Part::named(name.ok_or_else(|| Error::invalid("the date or time part must be a word or literal, such as DAY"))?)
}

fn unit(call: &Call, kind: ColumnType) -> Result<Unit> {
    Part::named(call.text(0)?.at(0))?.unit(kind)
}

fn now(call: &Call) -> Result<ArrayRef> {
    let (now, precision) = (Moments::of(call, 0)?, call.int_or(1, 9)?.at(0));
    if !(0..=9).contains(&precision) {
        return Err(Error::invalid(format!("the precision {precision} is not valid; use 0 to 9")));
    }
    call.moments(&|row| Unit::Nanos(10i64.pow(9 - precision as u32)).truncate(now.at(row), &now))
}

fn now_in_utc(call: &Call) -> Result<ArrayRef> {
    let now = Moments::of(call, 0)?;
    call.moments(&|row| Ok(now.at(row).utc()))
}

fn sum_type(shape: &Shape) -> Result<ColumnType> {
    let kind = temporal(shape.type_of(2))?;
    let Unit::Nanos(size) = part(shape, 0)?.unit(kind)? else { return Ok(kind) };
    let precision = kind.fraction_digits().unwrap_or(0).max(if size == 1 { 9 } else { 6 });
    Ok(match kind {
        Time { .. } => kind,
        TimestampLtz { .. } => TimestampLtz { precision },
        TimestampTz { .. } => TimestampTz { precision },
        _ => Timestamp { precision },
    })
}

/// A month after 30 January 23:00 is later than a month after 31 January 01:00.
fn adding_keeps_order(shape: &Shape) -> bool {
    let unit = part(shape, 0).and_then(|part| part.unit(Date));
    shape.type_of(2) == Date || matches!(unit, Ok(Unit::Days(_) | Unit::Nanos(_)))
}

fn add(call: &Call) -> Result<ArrayRef> {
    let (amount, times) = (call.int(1)?, Moments::of(call, 2)?);
    let unit = unit(call, times.kind)?;
    call.moments(&|row| unit.add(amount.at(row), times.at(row), &times))
}

fn months_later_type(shape: &Shape) -> Result<ColumnType> {
    let kind = temporal(shape.type_of(0))?;
    Part::named("month")?.unit(kind).map(|_| kind)
}

/// Unlike DATEADD, it takes the last day of a month to the last day of another.
fn add_months(call: &Call) -> Result<ArrayRef> {
    let (times, months, month) = (Moments::of(call, 0)?, call.int(1)?, Unit::Months(1));
    call.moments(&|row| {
        let (from, to) = (times.at(row), month.add(months.at(row), times.at(row), &times)?);
        let start = from.local()?;
        if month.last_day(start.date())? != start.date() {
            return Ok(to);
        }
        times.reset(from, Some(month.last_day(to.local()?.date())?.and_time(start.time())))
    })
}

/// Nanoseconds pass 64 bits within three centuries.
fn count_type(in_nanoseconds: bool) -> ColumnType {
    if in_nanoseconds { ColumnType::Number { precision: 38, scale: 0 } } else { ColumnType::Int }
}

fn difference_type(shape: &Shape) -> Result<ColumnType> {
    let kind = compared_as(shape.type_of(1), shape.type_of(2))?;
    Ok(count_type(part(shape, 0)?.unit(kind)? == Unit::Nanos(1)))
}

/// The type as which one end of a span is read, given the other's.
fn compared_as(own: ColumnType, other: ColumnType) -> Result<ColumnType> {
    Ok(match (own, other) {
        (Time { .. }, Time { .. } | ColumnType::Varchar { .. }) => own,
        (ColumnType::Varchar { .. }, Time { .. }) => other,
        (Time { .. }, _) | (_, Time { .. }) => {
            return Err(Error::invalid(format!("{own} and {other} cannot be compared; convert one with TO_TIME")));
        }
        (TimestampLtz { .. } | TimestampTz { .. }, _) => own,
        (_, TimestampLtz { .. } | TimestampTz { .. }) => {
            TimestampLtz { precision: temporal(own)?.fraction_digits().unwrap_or(6) }
        }
        _ => temporal(own)?,
    })
}

fn difference(call: &Call) -> Result<ArrayRef> {
    let end = |own, other| Moments::read(call, own, compared_as(call.type_of(own), call.type_of(other))?);
    let (from, to) = (end(1, 2)?, end(2, 1)?);
    let unit = unit(call, from.kind)?;
    call.exacts(|row| unit.between(from.at(row), to.at(row)).map(Some))
}

fn truncated_type(shape: &Shape) -> Result<ColumnType> {
    let kind = temporal(shape.type_of(1))?;
    part(shape, 0)?.unit(kind).map(|_| kind)
}

fn truncate(call: &Call) -> Result<ArrayRef> {
    let times = Moments::of(call, 1)?;
    let unit = unit(call, times.kind)?;
    call.moments(&|row| unit.truncate(times.at(row), &times))
}

fn part_type(shape: &Shape) -> Result<ColumnType> {
    Ok(count_type(matches!(part(shape, 0)?.field(temporal(shape.type_of(1))?)?, Field::Epoch(1))))
}

fn extract(call: &Call, part: &str, index: usize) -> Result<ArrayRef> {
    let times = Moments::of(call, index)?;
    let field = Part::named(part)?.field(times.kind)?;
    call.exacts(|row| field.of(times.at(row)).map(Some))
}

fn name_of(call: &Call, specifier: &str) -> Result<ArrayRef> {
    let dates = Moments::read(call, 0, Date)?;
    call.texts(|row, output| output.push(&dates.at(row).local()?.format(specifier).to_string()))
}

fn last_day_type(shape: &Shape) -> Result<ColumnType> {
    if shape.has(1) && !matches!(part(shape, 1)?.unit(Date)?, Unit::Months(_) | Unit::Days(7)) {
        return Err(Error::invalid("the part must be longer than a day; use YEAR, QUARTER, MONTH or WEEK"));
    }
    Ok(Date)
}

fn last_day(call: &Call) -> Result<ArrayRef> {
    let dates = Moments::of(call, 0)?;
    let unit = Part::named(call.text_or(1, "month")?.at(0))?.unit(dates.kind)?;
    call.moments(&|row| Ok(Moment::from_wall_clock(unit.last_day(dates.at(row).local()?.date())?.into(), None)))
}

/// Months and days outside their usual range carry over.
fn date_from_parts(call: &Call) -> Result<ArrayRef> {
    let (year, month, day) = (call.int(0)?, call.int(1)?, call.int(2)?);
    let date = |row| {
        let months = year.at(row).checked_mul(12)?.checked_add(month.at(row))?.checked_sub(1)?;
        let first =
            NaiveDate::from_ymd_opt(months.div_euclid(12).try_into().ok()?, months.rem_euclid(12) as u32 + 1, 1)?;
        first.checked_add_signed(TimeDelta::try_days(day.at(row).checked_sub(1)?)?)
    };
    call.moments(&|row| Ok(Moment::from_wall_clock(date(row).ok_or_else(out_of_range)?.into(), None)))
}

fn rezoned_type(shape: &Shape) -> Result<ColumnType> {
    let precision = temporal(shape.type_of(shape.types.len() - 1))?.fraction_digits().unwrap_or(6);
    Ok(if shape.has(2) { Timestamp { precision } } else { TimestampTz { precision } })
}

fn zones(call: &Call, index: usize) -> Result<Prepared<Tz>> {
    let names = call.text(index)?;
    call.prepare(&[index], |row| {
        names.at(row).parse().map_err(|_| {
            Error::invalid(format!("{} is not a time zone; use a name such as 'Europe/Oslo'", quoted(names.at(row))))
        })
    })
}

fn rezone(call: &Call) -> Result<ArrayRef> {
    let (times, target) = (Moments::read(call, call.count() - 1, call.result)?, zones(call, call.count() - 2)?);
    if !call.has(2) {
        return call.moments(&|row| Ok(times.at(row).utc().utc_in(*target.at(row))));
    }
    let source = zones(call, 0)?;
    call.moments(&|row| {
        let offset_seconds = Some(times.at(row).offset_or(*source.at(row)));
        Ok(Moment { offset_seconds, ..times.at(row) }.utc().utc_in(*target.at(row)))
    })
}
