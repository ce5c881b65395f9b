//! Snowflake's built-in functions, for DataFusion.
//!
//! Every scalar function is ours, since DataFusion's differ in their types, their NULLs or their edge cases.
//! Aggregate and window functions are DataFusion's wherever [`rewrite_call`] can make them behave as Snowflake's.

mod call;
mod conditional;
mod conversion;
mod date_part;
mod extreme;
mod gather;
mod hash;
mod moment;
mod number;
mod number_format;
mod path;
mod pattern;
mod rewrite;
mod scalar;
mod shape;
mod spread;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod time_format;
mod variant;

use std::sync::Arc;

use datafusion::functions_aggregate::{any_value, count, grouping, median, min_max};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};

pub(crate) use self::date_part::{Part, Unit};
use self::extreme::Extreme;
pub(crate) use self::moment::DAY;
pub(crate) use self::path::{Path, check_path_length, parse_path};
pub(crate) use self::rewrite::{is_restated, rewrite_call};
pub(crate) use self::scalar::sees_variants;
pub(crate) use self::time_format::TimeFormat;
pub(crate) use self::variant::not_semi_structured;

/// Names are in lower case. Those with a `$` are reached only through [`rewrite_call`].
pub(crate) fn scalar_functions() -> Vec<Arc<ScalarUDF>> {
    let families = [
        conversion::FUNCTIONS,
        hash::FUNCTIONS,
        number::FUNCTIONS,
        pattern::FUNCTIONS,
        text::FUNCTIONS,
        time::FUNCTIONS,
    ];
    let conditionals = conditional::FUNCTIONS.iter().map(|function| function.seeing_variants());
    let all = families.into_iter().flatten().copied().chain(conditionals).chain(variant::functions());
    all.flat_map(|function| function.under_each_name()).collect()
}

/// All but SUM and AVG, which belong with arithmetic.
pub(crate) fn aggregate_functions() -> Vec<Arc<AggregateUDF>> {
    let stock = [any_value::any_value_udaf(), count::count_udaf(), grouping::grouping_udaf(), median::median_udaf()];
    let extremes = [min_max::min_udaf(), min_max::max_udaf()].map(|stock| Extreme(stock).into());
    extremes.into_iter().chain(gather::functions()).chain(spread::functions()).map(Arc::new).chain(stock).collect()
}

pub(crate) fn window_functions() -> Vec<Arc<WindowUDF>> {
    datafusion::functions_window::all_default_window_functions()
}
