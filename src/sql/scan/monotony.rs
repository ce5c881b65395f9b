//! Where a function only rises or only falls with each argument, so that bounds on those bound its result.

use arrow::array::timezone::Tz;
use arrow::datatypes::{DataType, Schema};
use chrono::Datelike;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::Literal;

use super::spans::Physical;
use crate::prune::Span;
use crate::sql::convert::Moment;
use crate::sql::query::{Arithmetic, Cast, Operation};
use crate::types::{ColumnType, Key, UTC, float_key};

const DAY_SECONDS: i64 = 86_400;
/// More than any zone's offset and any change of its clocks together.
const CLOCK_MARGIN_SECONDS: i64 = 2 * DAY_SECONDS;

#[derive(Clone, Copy)]
pub(super) struct Monotony {
    domain: Domain,
    /// Set if the function goes between instants and the clocks of this zone.
    zone: Option<Tz>,
}

#[derive(Clone, Copy, PartialEq)]
enum Domain {
    Everywhere,
    /// While its last argument that varies stays on one side of zero.
    AwayFromZero,
    /// A part of a date, until it starts over.
    Within(Period),
    /// Only constant arguments say anything of the result.
    Nowhere,
}

#[derive(Clone, Copy, PartialEq)]
enum Period {
    Year,
    Month,
    Day,
}

impl Monotony {
    pub const NONE: Self = Self { domain: Domain::Nowhere, zone: None };
    pub const EVERYWHERE: Self = Self { domain: Domain::Everywhere, zone: None };

    pub fn of(call: &ScalarFunctionExpr, schema: &Schema) -> Option<Self> {
        use ColumnType::*;
        let (function, zone) = (call.fun().inner(), zone_of(call)?);
        let types: Vec<_> =
            call.args().iter().map(|argument| argument.data_type(schema).ok()).collect::<Option<_>>()?;
        if let Some(cast) = function.downcast_ref::<Cast>() {
            return Some(Self::of_cast(ColumnType::from_arrow(types.first()?)?, cast.to, zone));
        }
        let is_instant = |kind: &DataType| matches!(kind, DataType::Timestamp(_, Some(_)));
        let has_instants = types.iter().chain([call.return_type()]).any(is_instant);
        let is_on_calendar = |kind: &DataType| matches!(kind, DataType::Date32 | DataType::Timestamp(..));
        let is_text = types.first() == Some(&DataType::Utf8);
        let operation = function.downcast_ref::<Arithmetic>().map(|arithmetic| arithmetic.operation);
        let domain = match (operation, call.name(), call.args()) {
            (Some(Operation::Modulo), ..) => Domain::Nowhere,
            (Some(Operation::Divide), _, [_, divisor]) if constant(divisor).is_none() => Domain::AwayFromZero,
            (Some(_), ..) => Domain::Everywhere,
            (_, "abs", _) if !is_text => Domain::AwayFromZero,
            (_, "greatest" | "least", _) if types.iter().all(|kind| kind == call.return_type()) => Domain::Everywhere,
            (_, "datediff" | "timediff" | "timestampdiff", _) if types.iter().skip(1).all(is_on_calendar) => {
                Domain::Everywhere
            }
            (_, "left", [_, length]) if is_text && constant(length).is_some() => Domain::Everywhere,
            (_, "substr" | "substring", [_, start, length])
                if is_text && constant(start) == Some(&ScalarValue::Int64(Some(1))) && constant(length).is_some() =>
            {
                Domain::Everywhere
            }
            (_, "quarter" | "month" | "dayofyear", _) => Domain::Within(Period::Year),
            (_, "day" | "dayofmonth", _) => Domain::Within(Period::Month),
            (_, "hour", _) => Domain::Within(Period::Day),
            _ if declares_order(call, &types) => Domain::Everywhere,
            _ => Domain::Nowhere,
        };
        let has_own_offset = types.iter().any(|kind| matches!(ColumnType::from_arrow(kind), Some(TimestampTz { .. })));
        Some(if has_own_offset { Self::NONE } else { Self { domain, zone: has_instants.then_some(zone) } })
    }

    pub fn of_cast(from: ColumnType, to: ColumnType, zone: Tz) -> Self {
        use ColumnType::*;
        let domain = match (from, to) {
            (Boolean | Int | Number { .. } | Float, Int | Number { .. } | Float)
            | (Time { .. }, Time { .. })
            | (
                Int | Number { .. } | Date | Timestamp { .. } | TimestampLtz { .. },
                Date | Timestamp { .. } | TimestampLtz { .. },
            ) => Domain::Everywhere,
            _ => Domain::Nowhere,
        };
        Self { domain, zone: [from, to].iter().any(|kind| matches!(kind, TimestampLtz { .. })).then_some(zone) }
    }

    /// Whether it holds while the arguments that vary stay within these spans.
    pub fn holds_over(self, inputs: &[(&Span, ColumnType)]) -> bool {
        // NaN is the greatest float but not in arithmetic, and infinities give NaN.
        let finite = Key::Int(float_key(f64::MIN).into())..=Key::Int(float_key(f64::MAX).into());
        let is_bounded = |(span, kind): &(&Span, ColumnType)| {
            let is_finite = |(low, high): &(Key, Key)| finite.contains(low) && finite.contains(high);
            span.range.as_ref().is_some_and(|range| *kind != ColumnType::Float || is_finite(range))
        };
        let last = inputs.last().and_then(|(span, kind)| Some((span.range.as_ref()?, *kind)));
        let is_in_domain = last.is_some_and(|((low, high), kind)| match self.domain {
            Domain::Everywhere => true,
            Domain::AwayFromZero => *low >= Key::Int(0) || *high <= Key::Int(0),
            Domain::Within(period) => period.of(low, kind).is_some_and(|first| period.of(high, kind) == Some(first)),
            Domain::Nowhere => false,
        });
        inputs.iter().all(|(span, _)| span.is_point()) || (is_in_domain && inputs.iter().all(is_bounded))
    }

    /// Near a change of clocks, instants and wall-clock times are in different orders. This moves a bound that lies
    /// so near outwards, by more than the two can disagree.
    pub fn clear_of_clock_changes(self, span: &mut Span, kind: ColumnType) {
        let (Some(zone), Some(per_second), Some((Key::Int(low), Key::Int(high))), Domain::Everywhere) =
            (self.zone, ticks_per_second(kind), &mut span.range, self.domain)
        else {
            return;
        };
        let offset = |seconds: i64| Moment::from_count(seconds, 1).utc_in(zone).offset_seconds;
        for (bound, outwards) in [(low, -1), (high, 1)] {
            let seconds = *bound as i64 / per_second;
            if offset(seconds - CLOCK_MARGIN_SECONDS) != offset(seconds + CLOCK_MARGIN_SECONDS) {
                *bound = (*bound as i64).saturating_add(outwards * CLOCK_MARGIN_SECONDS * per_second).into();
            }
        }
    }
}

impl Period {
    /// Tells apart the periods in which dates and wall-clock times fall.
    fn of(self, key: &Key, kind: ColumnType) -> Option<(i32, u32)> {
        let Key::Int(count) = *key else { return None };
        let moment = match kind {
            ColumnType::Date => Moment::from_count(count as i64 * DAY_SECONDS, 1),
            ColumnType::Timestamp { .. } => Moment::from_count(count as i64, ticks_per_second(kind)?),
            _ => return None,
        };
        let clock = moment.wall_clock()?;
        Some(match self {
            Self::Year => (clock.year(), 0),
            Self::Month => (clock.year(), clock.month()),
            Self::Day => (clock.year(), clock.ordinal()),
        })
    }
}

pub(super) fn zone_of(call: &ScalarFunctionExpr) -> Option<Tz> {
    call.config_options().execution.time_zone.as_deref().unwrap_or(UTC).parse().ok()
}

fn ticks_per_second(kind: ColumnType) -> Option<i64> {
    let (ColumnType::Timestamp { precision } | ColumnType::TimestampLtz { precision }) = kind else { return None };
    Some(if precision > 6 { 1_000_000_000 } else { 1_000_000 })
}

fn constant(argument: &Physical) -> Option<&ScalarValue> {
    argument.downcast_ref::<Literal>().map(Literal::value)
}

/// Asks the function itself. An instant is presented as a wall-clock time, since changes of clocks are allowed for.
fn declares_order(call: &ScalarFunctionExpr, types: &[DataType]) -> bool {
    let describe = |(argument, kind): (&Physical, &DataType)| {
        let (order, range) = match (constant(argument), kind) {
            (Some(value), _) => (SortProperties::Singleton, Interval::try_new(value.clone(), value.clone())),
            (None, DataType::Timestamp(unit, _)) => {
                (rising(), Interval::make_unbounded(&DataType::Timestamp(*unit, None)))
            }
            (None, _) => (rising(), Interval::make_unbounded(kind)),
        };
        Some(ExprProperties::new_unknown().with_order(order).with_range(range.ok()?))
    };
    let inputs: Option<Vec<_>> = call.args().iter().zip(types).map(describe).collect();
    inputs.is_some_and(|inputs| matches!(call.fun().output_ordering(&inputs), Ok(SortProperties::Ordered(_))))
}

fn rising() -> SortProperties {
    SortProperties::Ordered(Default::default())
}
