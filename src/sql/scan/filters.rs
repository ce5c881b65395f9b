//! Turns a query's conditions into the core's filters.
//!
//! What cannot be said exactly becomes a filter that keeps more rows, never fewer.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};

use super::substrings::hints;
use crate::prune::{Comparison, Filter};
use crate::types::{Column, ColumnType, Value};

pub(super) struct Translation {
    pub filter: Filter,
    /// Whether it keeps only the rows for which the condition is true.
    pub is_exact: bool,
}

pub(super) fn translate(condition: &Expr, columns: &[Column]) -> Translation {
    Translator { columns, compute: &|_, _| None }.rows_where(condition, false)
}

/// Makes the filter for the rows in which an expression has the given truth.
pub(super) type Compute<'a> = dyn Fn(&Expr, bool) -> Option<Filter> + 'a;

/// Hands `compute` the parts that are not plain tests of a column.
pub(super) fn translate_computing(condition: &Expr, columns: &[Column], compute: &Compute<'_>) -> Translation {
    Translator { columns, compute }.rows_where(condition, false)
}

/// Whether a condition depends on nothing but its row, so that the scan can evaluate it.
pub(super) fn is_computable(condition: &Expr) -> bool {
    use Expr::*;
    let needs_more = condition.exists(|node| {
        let is_test = matches!(node, IsNull(_) | IsNotNull(_) | IsTrue(_) | IsNotTrue(_) | IsFalse(_) | IsNotFalse(_));
        let is_operator = matches!(node, Not(_) | BinaryExpr(_) | Like(_) | InList(_) | Case(_) | Cast(_));
        let is_value = matches!(node, Column(_) | Literal(..) | ScalarFunction(_));
        Ok(!(is_test || is_operator || is_value) || node.is_volatile_node())
    });
    matches!(needs_more, Ok(false))
}

fn exact(filter: Filter) -> Translation {
    Translation { filter, is_exact: true }
}

struct Translator<'a> {
    columns: &'a [Column],
    compute: &'a Compute<'a>,
}

impl Translator<'_> {
    /// The rows for which the condition is true or, if `negated`, false.
    fn rows_where(&self, condition: &Expr, negated: bool) -> Translation {
        match condition {
            Expr::Not(inner) => self.rows_where(inner, !negated),
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
                let (left, right) = (self.rows_where(left, negated), self.rows_where(right, negated));
                let join = if (*op == Operator::And) != negated { Filter::and } else { Filter::or };
                Translation { is_exact: left.is_exact && right.is_exact, filter: join(vec![left.filter, right.filter]) }
            }
            _ => match self.test(condition, negated).unwrap_or(Translation { filter: Filter::ALL, is_exact: false }) {
                Translation { filter, is_exact: false } => {
                    let hinted = (!negated).then(|| hints(condition, self.columns));
                    let computed = (self.compute)(condition, !negated);
                    let is_exact = computed.is_some();
                    Translation {
                        filter: Filter::and([Some(filter), hinted, computed].into_iter().flatten().collect()),
                        is_exact,
                    }
                }
                translation => translation,
            },
        }
    }

    fn test(&self, condition: &Expr, negated: bool) -> Option<Translation> {
        let filter = match condition {
            Expr::Literal(ScalarValue::Boolean(value), _) => {
                Ok(if *value == Some(!negated) { Filter::ALL } else { Filter::NONE })
            }
            Expr::Column(_) => Filter::is_in(self.column(condition)?, &[Value::Boolean(!negated)], false),
            Expr::IsNull(tested) => Ok(Filter::is_null(self.column(tested)?, negated)),
            Expr::IsNotNull(tested) => Ok(Filter::is_null(self.column(tested)?, !negated)),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match self.column(left) {
                Some(column) => compare(column, *op, &constant(right, column)?, negated)?,
                None => self
                    .column(right)
                    .and_then(|column| compare(column, op.swap()?, &constant(left, column)?, negated))?,
            },
            Expr::InList(list) => {
                let column = self.column(&list.expr)?;
                let values: Option<Vec<Value>> = list.list.iter().map(|item| constant(item, column)).collect();
                Filter::is_in(column, &values?, list.negated != negated)
            }
            Expr::Like(like) => return self.like(like, like.negated != negated),
            _ => return None,
        };
        filter.ok().map(exact)
    }

    /// Only the text before the first wildcard is of use.
    fn like(&self, like: &Like, negated: bool) -> Option<Translation> {
        let column = self
            .column(&like.expr)
            .filter(|_| !like.case_insensitive && like.escape_char.is_none_or(|escape| escape == '\\'))?;
        let Value::Text(pattern) = constant(&like.pattern, column)? else { return None };
        let (mut prefix, mut rest) = (String::new(), pattern.chars());
        while !rest.as_str().is_empty() && !rest.as_str().starts_with(['%', '_']) {
            prefix.push(rest.next().filter(|next| *next != '\\').or_else(|| rest.next())?);
        }
        match rest.as_str() {
            "" => Filter::is_in(column, &[Value::Text(prefix)], negated).ok().map(exact),
            "%" => Filter::starts_with(column, &prefix, negated).ok().map(exact),
            _ if negated || prefix.is_empty() => None,
            _ => Some(Translation { filter: Filter::starts_with(column, &prefix, false).ok()?, is_exact: false }),
        }
    }

    fn column(&self, expr: &Expr) -> Option<&Column> {
        let Expr::Column(wanted) = expr else { return None };
        self.columns.iter().find(|column| column.name == wanted.name)
    }
}

/// A literal of the column's own type. With any other, DataFusion's comparison might not be ours.
fn constant(expr: &Expr, column: &Column) -> Option<Value> {
    let Expr::Literal(value, _) = expr else { return None };
    let is_comparable = value.data_type() == column.column_type.to_arrow()
        && !matches!(column.column_type, ColumnType::TimestampTz { .. });
    Value::from_array(&value.to_array().ok().filter(|_| is_comparable)?, 0)
}

fn compare(column: &Column, operator: Operator, value: &Value, negated: bool) -> Option<crate::Result<Filter>> {
    let comparison = match operator {
        Operator::Eq | Operator::NotEq => {
            return Some(Filter::is_in(column, std::slice::from_ref(value), (operator == Operator::NotEq) != negated));
        }
        Operator::Lt => Comparison::Less,
        Operator::LtEq => Comparison::LessOrEqual,
        Operator::Gt => Comparison::Greater,
        Operator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    };
    Some(Filter::compare(column, comparison, value, negated))
}
