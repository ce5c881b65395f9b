//! Carries the ranges of columns through an expression, for many zones at once.
//!
//! Whatever is not understood, or fails on a bound, is unknown: the rows then decide.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    self, BinaryExpr, CaseExpr, InListExpr, IsNotNullExpr, IsNullExpr, Literal, NotExpr,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use super::monotony::{self, Monotony};
use crate::prune::{KeySet, Span, ZoneStats};
use crate::sql::convert::{OnError, convert};
use crate::sql::query::Cast;
use crate::types::{Column, ColumnType, Key, Keys};

pub(super) type Physical = Arc<dyn PhysicalExpr>;
type Evaluate<'a> = dyn Fn(&[ArrayRef]) -> Option<ArrayRef> + 'a;

/// A function is tried at every combination of its arguments' bounds, so their number is limited.
const MAX_VARYING_ARGUMENTS: usize = 4;

pub(super) struct Zones<'a> {
    pub count: usize,
    /// What the expression's columns stand for.
    pub columns: &'a [Column],
    pub schema: &'a Schema,
    pub stats_of: &'a ZoneStats<'a>,
}

/// An argument that is not a literal.
pub(super) struct Operand {
    pub kind: ColumnType,
    pub spans: Vec<Span>,
}

impl Zones<'_> {
    pub fn spans(&self, expr: &Physical) -> Vec<Span> {
        self.known_spans(expr).unwrap_or_else(|| vec![Span::UNKNOWN; self.count])
    }

    fn known_spans(&self, expr: &Physical) -> Option<Vec<Span>> {
        let each = |inner, step: fn(&Span) -> Span| Some(self.spans(inner).iter().map(step).collect());
        if let Some(column) = expr.downcast_ref::<expressions::Column>() {
            let column = self.columns.get(column.index())?;
            let stats = (self.stats_of)(column)?;
            Some((0..self.count).map(|zone| Span::of_zone(&stats, zone)).collect())
        } else if let Some(literal) = expr.downcast_ref::<Literal>() {
            Some(vec![span_of(literal)?; self.count])
        } else if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            self.binary(binary.left(), *binary.op(), binary.right())
        } else if let Some(not) = expr.downcast_ref::<NotExpr>() {
            each(not.arg(), Span::not)
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            each(test.arg(), Span::is_null)
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            each(test.arg(), |span| span.is_null().not())
        } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
            self.in_list(list)
        } else if let Some(case) = expr.downcast_ref::<CaseExpr>() {
            self.case(case)
        } else if let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() {
            self.of_path(expr, call).or_else(|| self.call(expr, call))
        } else {
            self.computed(expr, Monotony::NONE, false)
        }
    }

    fn type_of(&self, expr: &Physical) -> Option<DataType> {
        expr.data_type(self.schema).ok()
    }

    fn binary(&self, left: &Physical, operator: Operator, right: &Physical) -> Option<Vec<Span>> {
        let combine: fn(&Span, &Span) -> Span = match operator {
            _ if self.type_of(left)? != self.type_of(right)? => return None,
            Operator::And => Span::and,
            Operator::Or => Span::or,
            Operator::Eq => |a, b| a.compare(b, Ordering::is_eq),
            Operator::NotEq => |a, b| a.compare(b, Ordering::is_ne),
            Operator::Lt => |a, b| a.compare(b, Ordering::is_lt),
            Operator::LtEq => |a, b| a.compare(b, Ordering::is_le),
            Operator::Gt => |a, b| a.compare(b, Ordering::is_gt),
            Operator::GtEq => |a, b| a.compare(b, Ordering::is_ge),
            Operator::IsNotDistinctFrom => Span::is_same,
            Operator::IsDistinctFrom => |a, b| a.is_same(b).not(),
            _ => return None,
        };
        Some(self.spans(left).iter().zip(&self.spans(right)).map(|(a, b)| combine(a, b)).collect())
    }

    fn in_list(&self, list: &InListExpr) -> Option<Vec<Span>> {
        let tested = self.type_of(list.expr())?;
        let key = |item: &Physical| {
            let literal = item.downcast_ref::<Literal>().filter(|literal| literal.value().data_type() == tested)?;
            Some(span_of(literal)?.range?.0)
        };
        let keys = KeySet::new(list.list().iter().map(key).collect::<Option<_>>()?);
        let test = |span: &Span| if list.negated() { keys.test(span).not() } else { keys.test(span) };
        Some(self.spans(list.expr()).iter().map(test).collect())
    }

    fn case(&self, case: &CaseExpr) -> Option<Vec<Span>> {
        let result = self.type_of(&case.when_then_expr().first()?.1)?;
        let branch = |value: &Physical| (self.type_of(value)? == result).then(|| self.spans(value));
        let mut spans = case.else_expr().map_or_else(|| Some(vec![Span::NULL; self.count]), branch)?;

        let operand = case.expr().map(|operand| (self.type_of(operand), self.spans(operand)));
        for (when, then) in case.when_then_expr().iter().rev() {
            let mut conditions = self.spans(when);
            if let Some((kind, operand)) = &operand {
                (self.type_of(when) == *kind).then_some(())?;
                conditions = conditions.iter().zip(operand).map(|(a, b)| a.compare(b, Ordering::is_eq)).collect();
            }
            spans = choose(&conditions, &branch(then)?, &spans);
        }
        Some(spans)
    }

    fn call(&self, expr: &Physical, call: &ScalarFunctionExpr) -> Option<Vec<Span>> {
        let cast = call.fun().inner().downcast_ref::<Cast>();
        match (call.name(), call.args()) {
            (_, [value]) if cast.is_some_and(|cast| changes_nothing(self.type_of(value), cast.to)) => {
                Some(self.spans(value))
            }
            ("iff", [condition, then, otherwise]) if self.type_of(condition)? == DataType::Boolean => {
                Some(choose(&self.spans(condition), &self.chosen(then, call)?, &self.chosen(otherwise, call)?))
            }
            ("coalesce" | "nvl" | "ifnull", values) => {
                values.iter().rev().try_fold(vec![Span::NULL; self.count], |later, value| {
                    Some(self.chosen(value, call)?.iter().zip(&later).map(|(a, b)| a.coalesce(b)).collect())
                })
            }
            _ => self.computed(expr, Monotony::of(call, self.schema)?, call.fun().inner().is_strict()),
        }
    }

    /// An argument that the call may return, in the call's type.
    fn chosen(&self, value: &Physical, call: &ScalarFunctionExpr) -> Option<Vec<Span>> {
        let (from, to) = (self.type_of(value)?, ColumnType::from_arrow(call.return_type())?);
        if from == *call.return_type() || from.is_null() {
            return Some(self.spans(value));
        }
        let (operand, zone) = (self.operand(value)?, monotony::zone_of(call)?);
        let monotony = Monotony::of_cast(operand.kind, to, zone);
        let evaluate = |values: &[ArrayRef]| convert(values.first()?, to, zone, OnError::Fail).ok();
        Some(self.at_corners(vec![operand], to, monotony, true, &evaluate))
    }

    fn operand(&self, expr: &Physical) -> Option<Operand> {
        Some(Operand { kind: keyed_type(&self.type_of(expr)?)?, spans: self.spans(expr) })
    }

    /// Runs the expression's last step on the bounds of its arguments.
    fn computed(&self, expr: &Physical, monotony: Monotony, is_strict: bool) -> Option<Vec<Span>> {
        let (mut operands, mut arguments) = (Vec::new(), Vec::<Physical>::new());
        for child in expr.children() {
            if child.downcast_ref::<Literal>().is_some() {
                arguments.push(child.clone());
            } else {
                arguments.push(Arc::new(expressions::Column::new("", operands.len())));
                operands.push(self.operand(child)?);
            }
        }
        let result = self.type_of(expr).filter(|_| (1..=MAX_VARYING_ARGUMENTS).contains(&operands.len()))?;
        let step = expr.clone().with_new_children(arguments).ok()?;
        let evaluate = |values: &[ArrayRef]| {
            let columns = values.iter().map(|array| ("", array.clone(), true));
            let batch = RecordBatch::try_from_iter_with_nullable(columns).ok()?;
            step.evaluate(&batch).ok()?.into_array(batch.num_rows()).ok()
        };
        Some(self.at_corners(operands, keyed_type(&result)?, monotony, is_strict, &evaluate))
    }

    /// A function that is monotonic in each argument has its extremes where each is at one of its bounds.
    pub(super) fn at_corners(
        &self,
        mut operands: Vec<Operand>,
        result: ColumnType,
        monotony: Monotony,
        is_strict: bool,
        evaluate: &Evaluate<'_>,
    ) -> Vec<Span> {
        for operand in &mut operands {
            operand.spans.iter_mut().for_each(|span| monotony.clear_of_clock_changes(span, operand.kind));
        }
        let (mut spans, mut bounded) = (vec![Span::UNKNOWN; self.count], Vec::new());
        for (zone, span) in spans.iter_mut().enumerate() {
            let inputs: Vec<_> = operands.iter().map(|operand| (&operand.spans[zone], operand.kind)).collect();
            let has_nulls = inputs.iter().any(|(input, _)| input.has_nulls);
            if is_strict && inputs.iter().any(|(input, _)| !input.has_values) {
                *span = Span::NULL;
            } else if (is_strict || !has_nulls) && monotony.holds_over(&inputs) {
                *span = Span { has_nulls, ..Span::EMPTY };
                bounded.push(zone);
            }
        }
        for corner in 0..1 << operands.len() {
            let values = evaluate_corner(&operands, corner, &bounded, evaluate);
            for (zone, value) in bounded.iter().zip(values) {
                spans[*zone] = spans[*zone].union(&value.map_or(Span::UNKNOWN, Span::point));
            }
        }
        if matches!(result, ColumnType::TimestampLtz { .. }) {
            spans.iter_mut().for_each(|span| monotony.clear_of_clock_changes(span, result));
        }
        spans
    }
}

/// The value in each zone, with each operand at the bound that its bit of `corner` names. One zone's overflow
/// fails a whole array, so the zones are then tried by halves.
fn evaluate_corner(operands: &[Operand], corner: usize, zones: &[usize], evaluate: &Evaluate<'_>) -> Vec<Option<Key>> {
    let bounds = |(index, operand): (usize, &Operand)| {
        let ranges = zones.iter().filter_map(|zone| operand.spans[*zone].range.as_ref());
        Key::array(ranges.map(|(low, high)| if corner >> index & 1 == 0 { low } else { high }), operand.kind).ok()
    };
    let all = || {
        let values = evaluate(&operands.iter().enumerate().map(bounds).collect::<Option<Vec<_>>>()?)?;
        let keys = Keys::of(&values).filter(|_| values.len() == zones.len())?;
        Some((0..zones.len()).map(|row| values.is_valid(row).then(|| keys.get(row).to_owned())).collect())
    };
    let by_halves = || match zones.split_at(zones.len() / 2) {
        ([], _) => vec![None],
        (first, second) => [first, second].map(|half| evaluate_corner(operands, corner, half, evaluate)).concat(),
    };
    if zones.is_empty() { Vec::new() } else { all().unwrap_or_else(by_halves) }
}

fn choose(conditions: &[Span], then: &[Span], otherwise: &[Span]) -> Vec<Span> {
    let branches = then.iter().zip(otherwise);
    conditions.iter().zip(branches).map(|(condition, (then, otherwise))| condition.choose(then, otherwise)).collect()
}

pub(super) fn changes_nothing(from: Option<DataType>, to: ColumnType) -> bool {
    match to {
        ColumnType::Varchar { length } => {
            from == Some(DataType::Utf8) && (to == ColumnType::VARCHAR || length == ColumnType::MAX_VALUE_BYTES)
        }
        ColumnType::Boolean | ColumnType::Int | ColumnType::Float => from == Some(to.to_arrow()),
        _ => false,
    }
}

/// The column type whose keys are those of this very Arrow type.
fn keyed_type(data_type: &DataType) -> Option<ColumnType> {
    ColumnType::from_arrow(data_type).filter(|kind| kind.to_arrow() == *data_type && !data_type.is_nested())
}

fn span_of(literal: &Literal) -> Option<Span> {
    if literal.value().is_null() {
        return Some(Span::NULL);
    }
    Some(Span::point(Keys::of(&literal.value().to_array().ok()?)?.get(0).to_owned()))
}
