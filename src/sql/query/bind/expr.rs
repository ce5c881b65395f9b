//! Binds expressions: the dispatch over their forms, and the forms that need little.

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Case, Expr, Operator};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::arithmetic::operation;
use super::compare::connect;
use super::scope::Scope;
use super::typed::Typed;
use super::{Binder, literal, refuse_any, unsupported};
use crate::error::{Error, Result};
use crate::limits::{MAX_LIST_ITEMS, at_most};
use crate::sql::convert::OnError;
use crate::sql::query::kernels::Operation;
use crate::sql::query::lazy_operand;
use crate::sql::{functions, syntax};
use crate::types::ColumnType;

impl Binder<'_> {
    /// Binds an expression that is not part of another.
    pub(super) fn clause(&self, mut expr: ast::Expr, scope: Scope) -> Result<Typed> {
        rewrite_calls(&mut expr)?;
        self.expr(expr, scope)
    }

    pub(super) fn expr(&self, expr: ast::Expr, scope: Scope) -> Result<Typed> {
        use ast::Expr::*;
        let _level = self.planner.ledger.descend()?;
        let bind = |expr: Box<ast::Expr>| self.expr(*expr, scope);
        match expr {
            Nested(inner) => bind(inner),
            Value(value) => self.value(value.value, scope),
            Identifier(name) => self.column(&[syntax::identifier(&name)], scope),
            CompoundIdentifier(parts) => self.column(&parts.iter().map(syntax::identifier).collect::<Vec<_>>(), scope),
            Function(function) => self.function(function, scope),
            Subquery(query) => self.scalar_subquery(*query, scope),
            TypedString(typed) => {
                self.cast(self.value(typed.value.value, scope)?, syntax::column_type(&typed.data_type)?)
            }
            Cast { kind, expr, data_type, array: false, format: None } => {
                self.written_cast(bind(expr)?, kind, &data_type)
            }
            Case { operand, conditions, else_result, case_token: _, end_token: _ } => {
                self.case(operand.map(bind).transpose()?, conditions, else_result.map(|result| *result), scope)
            }
            UnaryOp { op: UnaryOperator::Minus, expr } => match *expr {
                Value(ast::ValueWithSpan { value: ast::Value::Number(digits, false), .. }) => {
                    literal::number(&format!("-{digits}")).map(Typed::literal)
                }
                operand => self.negate(self.expr(operand, scope)?),
            },
            UnaryOp { op: UnaryOperator::Plus, expr } => {
                self.arithmetic(bind(expr)?, Operation::Multiply, Typed::literal(1_i64))
            }
            BinaryOp { left, op, right } => self.binary(*left, op, *right, scope),
            Interval(_) => Err(Error::invalid("an INTERVAL can only be added to or subtracted from a date or time")),
            JsonAccess { value, path } => self.path(bind(value)?, path, scope),
            predicate => self.predicate(predicate, scope).map(Typed::boolean),
        }
    }

    fn predicate(&self, expr: ast::Expr, scope: Scope) -> Result<Expr> {
        use ast::Expr::*;
        let bind = |expr: Box<ast::Expr>| self.expr(*expr, scope);
        let condition = |expr| self.condition(bind(expr)?);
        let (predicate, is_negated) = match expr {
            UnaryOp { op: UnaryOperator::Not, expr } => (condition(expr)?, true),
            IsNull(expr) => (bind(expr)?.expr.is_null(), false),
            IsNotNull(expr) => (bind(expr)?.expr.is_not_null(), false),
            IsTrue(expr) => (condition(expr)?.is_true(), false),
            IsNotTrue(expr) => (condition(expr)?.is_not_true(), false),
            IsFalse(expr) => (condition(expr)?.is_false(), false),
            IsNotFalse(expr) => (condition(expr)?.is_not_false(), false),
            IsDistinctFrom(left, right) => (self.compare(bind(left)?, Operator::IsDistinctFrom, bind(right)?)?, false),
            IsNotDistinctFrom(left, right) => {
                (self.compare(bind(left)?, Operator::IsNotDistinctFrom, bind(right)?)?, false)
            }
            Between { expr, negated, low, high } => {
                let value = bind(expr)?;
                refuse_any(&[(value.expr.is_volatile(), "BETWEEN on a volatile value that has no alias")])?;
                let above = self.compare(self.planner.ledger.copy(&value)?, Operator::GtEq, bind(low)?)?;
                (above.and(self.compare(value, Operator::LtEq, bind(high)?)?), negated)
            }
            InList { expr, list, negated } => (self.in_tuples(*expr, list, scope)?, negated),
            InSubquery { expr, subquery, negated } => (self.any(*expr, Operator::Eq, *subquery, scope)?, negated),
            AnyOp { left, compare_op, right, is_some: _ } => {
                (self.quantified(*left, &compare_op, *right, false, scope)?, false)
            }
            AllOp { left, compare_op, right } => (self.quantified(*left, &compare_op, *right, true, scope)?, true),
            Exists { subquery, negated } => (self.exists_query(*subquery, scope)?, negated),
            Like { negated, any, expr, pattern, escape_char } => {
                (self.like_any(bind(expr)?, patterns(*pattern, any), escape_char, false, scope)?, negated)
            }
            ILike { negated, any, expr, pattern, escape_char } => {
                (self.like_any(bind(expr)?, patterns(*pattern, any), escape_char, true, scope)?, negated)
            }
            other => return Err(unsupported(other)),
        };
        Ok(if is_negated { Expr::Not(Box::new(predicate)) } else { predicate })
    }

    fn binary(&self, left: ast::Expr, operator: BinaryOperator, right: ast::Expr, scope: Scope) -> Result<Typed> {
        let bind = |expr| self.expr(expr, scope);
        match (&operator, &left, &right) {
            (BinaryOperator::And | BinaryOperator::Or, ..) => {
                let terms = terms(left, &operator).into_iter().chain([right]).map(|term| self.condition(bind(term)?));
                let operator = if operator == BinaryOperator::And { Operator::And } else { Operator::Or };
                Ok(Typed::boolean(connect(terms.collect::<Result<_>>()?, operator)))
            }
            (BinaryOperator::StringConcat, ..) => {
                self.concatenate(terms(left, &operator).into_iter().chain([right]).map(bind).collect::<Result<_>>()?)
            }
            (BinaryOperator::Plus | BinaryOperator::Minus, _, ast::Expr::Interval(interval)) => {
                self.add_interval(bind(left)?, interval, operator == BinaryOperator::Minus)
            }
            (BinaryOperator::Plus, ast::Expr::Interval(interval), _) => {
                self.add_interval(bind(right)?, interval, false)
            }
            _ => match operation(&operator) {
                Some(operation) => self.arithmetic_chain(left, operation, right, scope),
                None => self.compare(bind(left)?, comparison(&operator)?, bind(right)?).map(Typed::boolean),
            },
        }
    }

    fn concatenate(&self, parts: Vec<Typed>) -> Result<Typed> {
        if parts.iter().any(|part| part.data_type == ColumnType::BINARY.to_arrow()) {
            return Err(unsupported("|| on BINARY"));
        }
        let texts = parts.into_iter().map(|part| self.cast(part, ColumnType::VARCHAR));
        self.call_scalar("concat", texts.collect::<Result<_>>()?)
    }

    fn written_cast(&self, value: Typed, kind: ast::CastKind, to: &ast::DataType) -> Result<Typed> {
        let to = syntax::column_type(to)?;
        match kind {
            ast::CastKind::Cast | ast::CastKind::DoubleColon => self.cast(value, to),
            ast::CastKind::TryCast if value.is_text() || value.is_variant() || value.data_type.is_null() => {
                self.cast_or(value, to, OnError::Null)
            }
            ast::CastKind::TryCast => {
                Err(Error::invalid("TRY_CAST takes only a string or a VARIANT; use CAST, or cast to VARCHAR first"))
            }
            ast::CastKind::SafeCast => Err(unsupported("SAFE_CAST")),
        }
    }

    fn case(
        &self,
        operand: Option<Typed>,
        branches: Vec<ast::CaseWhen>,
        otherwise: Option<ast::Expr>,
        scope: Scope,
    ) -> Result<Typed> {
        let (mut tests, mut results) = (Vec::new(), Vec::new());
        for ast::CaseWhen { condition, result } in branches {
            tests.push(self.expr(condition, scope)?);
            results.push(self.expr(result, scope)?);
        }
        results.extend(otherwise.map(|result| self.expr(result, scope)).transpose()?);
        let (operand, tests): (_, Vec<_>) = match operand {
            // It must be evaluated once, not once for each branch.
            Some(operand) if operand.expr.is_volatile() => {
                let values = self.unify(std::iter::once(operand).chain(tests).collect())?.into_iter();
                let mut keys = values.map(|value| Ok(self.order_key(value)?.expr));
                (keys.next().transpose()?, keys.collect::<Result<_>>()?)
            }
            Some(operand) => {
                let equal = |test| self.compare(self.planner.ledger.copy(&operand)?, Operator::Eq, test);
                (None, tests.into_iter().map(equal).collect::<Result<_>>()?)
            }
            None => (None, tests.into_iter().map(|test| self.condition(test)).collect::<Result<_>>()?),
        };
        let results = self.unify(results)?;
        let data_type = results.first().ok_or_else(|| Error::invalid("CASE needs a WHEN"))?.data_type.clone();
        let results: Vec<_> = results.into_iter().map(|result| result.expr).collect();
        let operand = operand.or_else(|| lazy_operand(&tests, &results, data_type == DataType::Boolean));
        let mut results = results.into_iter().map(Box::new);
        let branches = tests.into_iter().map(Box::new).zip(&mut results).collect();
        Ok(Typed::new(Expr::Case(Case::new(operand.map(Box::new), branches, results.next())), data_type))
    }

    fn in_tuples(&self, tested: ast::Expr, list: Vec<ast::Expr>, scope: Scope) -> Result<Expr> {
        let bind_all = |exprs: Vec<_>| exprs.into_iter().map(|expr| self.expr(expr, scope)).collect::<Result<Vec<_>>>();
        let ast::Expr::Tuple(tested) = tested else { return self.in_list(&self.expr(tested, scope)?, bind_all(list)?) };
        at_most(MAX_LIST_ITEMS, list.len(), "rows in a list after IN", "write IN (SELECT * FROM VALUES …)")?;
        let tested = bind_all(tested)?;
        let rows = list.into_iter().map(|row| self.compare_rows(&tested, Operator::Eq, bind_all(elements(row))?));
        Ok(connect(rows.collect::<Result<_>>()?, Operator::Or))
    }

    /// Whether `operator` holds for each pair of values.
    pub(super) fn compare_rows(&self, left: &[Typed], operator: Operator, right: Vec<Typed>) -> Result<Expr> {
        if left.len() != right.len() {
            let (left, right) = (left.len(), right.len());
            return Err(Error::invalid(format!(
                "{left} values are compared with {right} columns; make the counts agree"
            )));
        }
        let pairs =
            left.iter().zip(right).map(|(left, right)| self.compare(self.planner.ledger.copy(left)?, operator, right));
        Ok(connect(pairs.collect::<Result<_>>()?, Operator::And))
    }

    fn like_any(
        &self,
        text: Typed,
        patterns: Vec<ast::Expr>,
        escape: Option<ast::ValueWithSpan>,
        ignores_case: bool,
        scope: Scope,
    ) -> Result<Expr> {
        let malformed = || Error::invalid("ESCAPE takes one character in quotes, as in ESCAPE '!'");
        let escape = escape.map(|value| value.into_string().and_then(|text| text.parse().ok()).ok_or_else(malformed));
        let escape = escape.transpose()?;
        let like =
            |pattern| self.like(self.planner.ledger.copy(&text)?, self.expr(pattern, scope)?, escape, ignores_case);
        Ok(connect(patterns.into_iter().map(like).collect::<Result<_>>()?, Operator::Or))
    }
}

fn patterns(pattern: ast::Expr, is_list: bool) -> Vec<ast::Expr> {
    if is_list { elements(pattern) } else { vec![pattern] }
}

/// The parts of `(a, b)`; anything else is its own only part.
pub(super) fn elements(expr: ast::Expr) -> Vec<ast::Expr> {
    if let ast::Expr::Tuple(elements) = expr { elements } else { vec![expr] }
}

/// The operands of a chain such as `a AND b AND c`, found without recursion.
pub(super) fn terms(chain: ast::Expr, operator: &BinaryOperator) -> Vec<ast::Expr> {
    let (mut terms, mut pending) = (Vec::new(), vec![chain]);
    while let Some(next) = pending.pop() {
        match next {
            ast::Expr::BinaryOp { left, op, right } if op == *operator => pending.extend([*right, *left]),
            ast::Expr::Nested(inner) => pending.push(*inner),
            term => terms.push(term),
        }
    }
    terms
}

pub(super) fn comparison(operator: &BinaryOperator) -> Result<Operator> {
    Ok(match operator {
        BinaryOperator::Eq => Operator::Eq,
        BinaryOperator::NotEq => Operator::NotEq,
        BinaryOperator::Lt => Operator::Lt,
        BinaryOperator::LtEq => Operator::LtEq,
        BinaryOperator::Gt => Operator::Gt,
        BinaryOperator::GtEq => Operator::GtEq,
        BinaryOperator::Custom(name) if name == syntax::IS_DISTINCT_FROM => Operator::IsDistinctFrom,
        BinaryOperator::Custom(name) if name == syntax::IS_NOT_DISTINCT_FROM => Operator::IsNotDistinctFrom,
        other => return Err(unsupported(format_args!("the operator {other}"))),
    })
}

/// Lets the functions restate their calls. Subqueries wait their turn, as their columns are named after what was written.
pub(super) fn rewrite_calls(expr: &mut ast::Expr) -> Result<()> {
    syntax::rewrite(expr, |part, is_in_subquery| if is_in_subquery { Ok(()) } else { functions::rewrite_call(part) })
}
