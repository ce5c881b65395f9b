//! Functions that choose among their arguments.
//!
//! Each can run on arguments that are all evaluated. Where an argument that is not chosen could fail or take time,
//! the call becomes a CASE, which skips it.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, make_comparator, new_null_array};
use arrow::compute::{SortOptions, interleave, nullif};
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Case, Expr, ScalarUDF};

use super::call::Call;
use super::scalar::{BOOLEAN, Expand, Function, Returns, Run, function};
use super::shape::Shape;
use crate::error::{Error, Result};
use crate::sql::convert::{OnError, convert};
use crate::sql::query::{Cast, common_type, lazy_operand};
use crate::types::ColumnType;

const ANY_OF_ALL: Returns = Returns::Depending(|shape| type_of_all(shape.types.iter().copied()));
const ANY_BUT_FIRST: Returns = Returns::Depending(|shape| type_of_all(shape.types.iter().copied().skip(1)));

const fn lazy(usage: &'static str, returns: Returns, run: Run, expand: Expand) -> Function {
    function(usage, returns, run).seeing_nulls().expanding(expand)
}

const EQUAL_NULL: Function = function("EQUAL_NULL(value, other)", BOOLEAN, |call| {
    let equal = equal(call, 0, 1)?;
    call.booleans(|row| Ok(equal(row)))
})
.seeing_nulls();

pub(super) const FUNCTIONS: &[Function] = &[
    lazy("COALESCE(value [, ...])", ANY_OF_ALL, coalesce, expand_coalesce),
    lazy("NVL|IFNULL(value, otherwise)", ANY_OF_ALL, coalesce, expand_coalesce),
    lazy("IFF(condition, then, otherwise)", ANY_BUT_FIRST, iff, expand_iff),
    lazy("NVL2(value, if_not_null, if_null)", ANY_BUT_FIRST, nvl2, expand_nvl2),
    lazy("DECODE(value, search, result [, ...])", Returns::Depending(decoded_type), decode, expand_decode),
    function("NULLIF(value, other)", Returns::Depending(|shape| Ok(shape.type_of(0))), null_if).seeing_nulls(),
    function("GREATEST(value [, ...])", ANY_OF_ALL, |call| extreme(call, Ordering::Greater)),
    function("LEAST(value [, ...])", ANY_OF_ALL, |call| extreme(call, Ordering::Less)),
    EQUAL_NULL,
];

/// The type that all of some values are converted to. `None` stands for an untyped NULL.
fn type_of_all(types: impl IntoIterator<Item = Option<ColumnType>>) -> Result<ColumnType> {
    let mut types = types.into_iter().flatten();
    let first = types.next().unwrap_or(ColumnType::VARCHAR);
    types.try_fold(first, common_type)
}

/// Builds the result from the argument that `choose` names for each row. Only chosen values are converted.
fn pick(call: &Call, choose: &dyn Fn(usize) -> Option<usize>) -> Result<ArrayRef> {
    let mut choices = vec![(call.count(), 0); call.rows];
    call.valid_rows().for_each(|row| choices[row].0 = choose(row).unwrap_or(call.count()));
    let mut sources = vec![new_null_array(&call.result.to_arrow(), 1); call.count() + 1];
    for (index, source) in sources.iter_mut().enumerate().take(call.count()) {
        let unchosen = BooleanArray::from_iter(choices.iter().map(|(chosen, _)| *chosen != index));
        let values = call.raw(index)?;
        if unchosen.false_count() > 0 {
            let values = if values.len() == 1 { values.clone() } else { nullif(values, &unchosen)? };
            *source = convert(&values, call.result, call.zone, OnError::Fail)?;
        }
    }
    for (row, (chosen, position)) in choices.iter_mut().enumerate() {
        *position = row.min(sources[*chosen].len() - 1);
    }
    Ok(interleave(&sources.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &choices)?)
}

fn presence(call: &Call, index: usize) -> Result<impl Fn(usize) -> bool> {
    let nulls = call.raw(index)?.logical_nulls();
    Ok(move |row: usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row.min(nulls.len() - 1))))
}

/// Compares two arguments as values of one type, row by row. NULL equals NULL.
fn comparator(call: &Call, left: usize, right: usize, kind: ColumnType) -> Result<impl Fn(usize) -> Ordering> {
    let (left, right) = (call.comparable(left, kind)?, call.comparable(right, kind)?);
    let compare = make_comparator(&left, &right, SortOptions::default())?;
    Ok(move |row: usize| compare(row.min(left.len() - 1), row.min(right.len() - 1)))
}

fn equal(call: &Call, left: usize, right: usize) -> Result<impl Fn(usize) -> bool> {
    let typed = |index| Ok::<_, Error>((!call.raw(index)?.data_type().is_null()).then(|| call.type_of(index)));
    let compare = comparator(call, left, right, type_of_all([typed(left)?, typed(right)?])?)?;
    Ok(move |row| compare(row).is_eq())
}

fn coalesce(call: &Call) -> Result<ArrayRef> {
    let present = (0..call.count()).map(|index| presence(call, index)).collect::<Result<Vec<_>>>()?;
    pick(call, &|row| present.iter().position(|present| present(row)))
}

fn iff(call: &Call) -> Result<ArrayRef> {
    let conditions = call.spread(call.argument(0, ColumnType::Boolean)?)?;
    let conditions = conditions.as_boolean();
    pick(call, &|row| Some(if conditions.is_valid(row) && conditions.value(row) { 1 } else { 2 }))
}

fn nvl2(call: &Call) -> Result<ArrayRef> {
    let present = presence(call, 0)?;
    pick(call, &|row| Some(if present(row) { 1 } else { 2 }))
}

fn null_if(call: &Call) -> Result<ArrayRef> {
    let equal = equal(call, 0, 1)?;
    pick(call, &|row| (!equal(row)).then_some(0))
}

/// Where DECODE has its default, if it has one.
fn default_of(argument_count: usize) -> Option<usize> {
    argument_count.is_multiple_of(2).then(|| argument_count - 1)
}

fn decoded_type(shape: &Shape) -> Result<ColumnType> {
    let count = shape.types.len();
    type_of_all((2..count).step_by(2).chain(default_of(count)).map(|index| shape.types[index]))
}

fn decode(call: &Call) -> Result<ArrayRef> {
    let searches = (1..call.count() - 1).step_by(2).map(|index| equal(call, 0, index)).collect::<Result<Vec<_>>>()?;
    pick(call, &|row| {
        searches.iter().position(|found| found(row)).map(|pair| 2 * pair + 2).or(default_of(call.count()))
    })
}

fn extreme(call: &Call, wanted: Ordering) -> Result<ArrayRef> {
    let mut best = vec![0; call.rows];
    for index in 1..call.count() {
        let mut leaders = best.clone();
        leaders.sort_unstable();
        leaders.dedup();
        for leader in leaders {
            let compare = comparator(call, index, leader, call.result)?;
            let beaten = best.iter_mut().enumerate().filter(|(row, best)| **best == leader && compare(*row) == wanted);
            beaten.for_each(|(_, best)| *best = index);
        }
    }
    pick(call, &|row| Some(best[row]))
}

fn converted(value: Expr, to: ColumnType) -> Expr {
    ScalarUDF::from(Cast::new(to, OnError::Fail)).call(vec![value])
}

/// Whether an argument may be written twice: it gives the same value again, and nesting cannot double it without end.
fn is_repeatable(argument: &Expr) -> bool {
    let mut nodes = 0;
    let too_large = argument.exists(|_| {
        nodes += 1;
        Ok(nodes > 200)
    });
    matches!(too_large, Ok(false)) && !argument.is_volatile()
}

fn case(branches: Vec<(Expr, &Expr)>, otherwise: Option<&Expr>, result: ColumnType) -> Option<Expr> {
    let (tests, values): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    let values: Vec<Expr> = values.into_iter().chain(otherwise).cloned().collect();
    let operand = lazy_operand(&tests, &values, result == ColumnType::Boolean);
    let mut values = values.into_iter().map(|value| Box::new(converted(value, result)));
    let branches = tests.into_iter().map(Box::new).zip(&mut values).collect();
    Some(Expr::Case(Case::new(operand.map(Box::new), branches, values.next())))
}

fn expand_coalesce(arguments: &[Expr], result: ColumnType) -> Option<Expr> {
    let (last, tested) = arguments.split_last().filter(|(_, tested)| tested.iter().all(is_repeatable))?;
    case(tested.iter().map(|value| (value.clone().is_not_null(), value)).collect(), Some(last), result)
}

fn expand_iff(arguments: &[Expr], result: ColumnType) -> Option<Expr> {
    let [condition, then, otherwise] = arguments else { return None };
    case(vec![(converted(condition.clone(), ColumnType::Boolean), then)], Some(otherwise), result)
}

fn expand_nvl2(arguments: &[Expr], result: ColumnType) -> Option<Expr> {
    let [value, then, otherwise] = arguments else { return None };
    case(vec![(value.clone().is_not_null(), then)], Some(otherwise), result)
}

fn expand_decode(arguments: &[Expr], result: ColumnType) -> Option<Expr> {
    let (value, rest) = arguments.split_first().filter(|(value, _)| is_repeatable(value))?;
    let (pairs, default) = rest.as_chunks();
    let branches = pairs.iter().map(|[search, then]| (EQUAL_NULL.call(vec![value.clone(), search.clone()]), then));
    case(branches.collect(), default.first(), result)
}
