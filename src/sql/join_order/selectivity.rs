//! The share of rows that a condition is expected to keep.

use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::estimate::Estimate;
use crate::sql::scan::{Among, Spread};
use crate::types::{KeyRef, Keys};

/// For an equality or a pattern, where statistics tell nothing.
const SHARE_EQUAL: f64 = 0.1;
/// Likewise for any other condition.
const SHARE_UNKNOWN: f64 = 0.33;

impl Estimate {
    /// Returns the share of the rows that pass, and notes what is left of the columns that are tested.
    pub fn narrow(&mut self, condition: &Expr) -> f64 {
        let share = match condition {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => self.narrow(left) * self.narrow(right),
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                1.0 - self.share_failing(left) * self.share_failing(right)
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op.swap() {
                Some(swapped) if !left.any_column_refs() => self.compare(right, swapped, left),
                _ => self.compare(left, *op, right),
            },
            Expr::Not(inner) => self.share_failing(inner),
            Expr::IsNull(value) => self.share_null(value),
            Expr::IsNotNull(value) => 1.0 - self.share_null(value),
            Expr::InList(list) if list.negated => 1.0 - self.share_among(&list.expr, list.list.len()),
            Expr::InList(list) => self.keep_among(&list.expr, list.list.len()),
            Expr::Like(like) if like.negated => 1.0 - SHARE_EQUAL,
            Expr::Like(_) => SHARE_EQUAL,
            _ if let Some((among, value)) = Among::of(condition) => self.keep_among(value, among.keys.all().len()),
            _ => SHARE_UNKNOWN,
        };
        share.clamp(0.0, 1.0)
    }

    fn share_failing(&self, condition: &Expr) -> f64 {
        1.0 - self.clone().narrow(condition)
    }

    fn share_null(&self, value: &Expr) -> f64 {
        self.spread(value).map_or(SHARE_EQUAL, |spread| spread.share_null)
    }

    /// What an expression does to the number of values is not known.
    fn share_among(&self, value: &Expr, count: usize) -> f64 {
        let spread = value.try_as_col().and_then(|column| self.columns.get(&column.name));
        (count as f64 * spread.map_or(SHARE_EQUAL, |spread| (1.0 - spread.share_null) / spread.distinct)).min(1.0)
    }

    fn keep_among(&mut self, value: &Expr, count: usize) -> f64 {
        let share = self.share_among(value, count);
        if let Some(spread) = self.column(value) {
            *spread = Spread { distinct: spread.distinct.min(count as f64).max(1.0), share_null: 0.0, ..*spread };
        }
        share
    }

    fn compare(&mut self, value: &Expr, operator: Operator, other: &Expr) -> f64 {
        match operator {
            Operator::Eq | Operator::IsNotDistinctFrom if other.any_column_refs() => SHARE_EQUAL,
            Operator::Eq | Operator::IsNotDistinctFrom => self.keep_among(value, 1),
            Operator::NotEq | Operator::IsDistinctFrom => 1.0 - self.share_among(value, 1),
            _ => self.keep_range(value, operator, other).unwrap_or(SHARE_UNKNOWN),
        }
    }

    /// The range shrinks, so a second bound on the column is judged among the rows that pass the first.
    fn keep_range(&mut self, value: &Expr, operator: Operator, bound: &Expr) -> Option<f64> {
        let KeyRef::Int(bound) = Keys::of(&bound.as_literal()?.to_array().ok()?)?.get(0) else { return None };
        let (spread, bound) = (self.column(value)?, bound as f64);
        let (least, greatest) = spread.range?;
        let (from, to) = match operator {
            Operator::Lt => (least, greatest.min(bound - 1.0)),
            Operator::LtEq => (least, greatest.min(bound)),
            Operator::Gt => (least.max(bound + 1.0), greatest),
            Operator::GtEq => (least.max(bound), greatest),
            _ => return None,
        };
        let (of_values, share_null) = ((to - from + 1.0).max(0.0) / (greatest - least + 1.0), spread.share_null);
        let range = (from <= to).then_some((from, to));
        *spread = Spread { distinct: (spread.distinct * of_values).max(1.0), share_null: 0.0, range };
        Some(of_values * (1.0 - share_null))
    }

    fn column(&mut self, value: &Expr) -> Option<&mut Spread> {
        self.columns.get_mut(&value.try_as_col()?.name)
    }
}
