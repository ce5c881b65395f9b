//! Chooses what `+ - * / %` mean for their operands' types.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::ScalarUDF;
use datafusion::sql::sqlparser::ast;

use super::Binder;
use super::literal::{digit_count, interval_steps};
use super::scope::Scope;
use super::typed::Typed;
use crate::error::{Error, Result};
use crate::sql::convert::precision_and_scale;
use crate::sql::query::kernels::{Arithmetic, Chain, Operation};
use crate::types::ColumnType;

/// A shorter chain stays a tree, which pruning can see into.
const MAX_NESTED_STEPS: usize = 16;

impl Binder<'_> {
    /// Binds `a + b - c …` from left to right, without recursion.
    pub(super) fn arithmetic_chain(
        &self,
        mut first: ast::Expr,
        last: Operation,
        right: ast::Expr,
        scope: Scope,
    ) -> Result<Typed> {
        let is_interval = |expr: &ast::Expr| matches!(expr, ast::Expr::Interval(_));
        let mut steps = vec![(last, right)];
        let mut value = loop {
            match first {
                ast::Expr::BinaryOp { left, op, right } if !is_interval(&left) && !is_interval(&right) => {
                    let Some(operation) = operation(&op) else {
                        break self.expr(ast::Expr::BinaryOp { left, op, right }, scope)?;
                    };
                    steps.push((operation, *right));
                    first = *left;
                }
                other => break self.expr(other, scope)?,
            }
        };
        let (is_long, mut levels) = (steps.len() > MAX_NESTED_STEPS, Vec::new());
        for (operation, operand) in steps.into_iter().rev() {
            value = self.arithmetic(value, operation, self.expr(operand, scope)?)?;
            if value.expr.as_literal().is_none() && !(is_long && Chain::flatten(&mut value.expr)) {
                levels.push(self.planner.ledger.descend()?);
            }
        }
        Ok(value)
    }

    pub(super) fn arithmetic(&self, left: Typed, operation: Operation, right: Typed) -> Result<Typed> {
        use ColumnType::*;
        let (left, right) = (left.spelled_number().unwrap_or(left), right.spelled_number().unwrap_or(right));
        let number = |value: Typed| if value.is_variant() { self.cast(value, Float) } else { Ok(value) };
        let (left, right) = (number(left)?, number(right)?);
        let day = || Typed::literal("day");
        match (left.column_type()?.unwrap_or(Int), operation, right.column_type()?.unwrap_or(Int)) {
            (Date, Operation::Subtract, Date | Varchar { .. }) | (Varchar { .. }, Operation::Subtract, Date) => {
                self.call_scalar("datediff", vec![day(), self.cast(right, Date)?, self.cast(left, Date)?])
            }
            (Date, Operation::Add, Int | Number { .. } | Float) => {
                self.call_scalar("dateadd", vec![day(), self.cast(right, Int)?, left])
            }
            (Date, Operation::Subtract, Int | Number { .. } | Float) => {
                self.arithmetic(left, Operation::Add, self.negate(right)?)
            }
            (Int | Number { .. } | Float, Operation::Add, Date) => self.arithmetic(right, operation, left),
            (Int, _, Int) if operation != Operation::Divide => {
                apply(self.cast(left, Int)?, operation, self.cast(right, Int)?, Int)
            }
            (Int | Number { .. }, _, Int | Number { .. }) => self.decimal_arithmetic(left, operation, right),
            (Int | Number { .. } | Float | Varchar { .. }, _, Int | Number { .. } | Float | Varchar { .. }) => {
                apply(self.cast(left, Float)?, operation, self.cast(right, Float)?, Float)
            }
            (left, _, right) => Err(Error::invalid(format!(
                "{left} {} {right} is not defined; cast an operand, or for times use INTERVAL, DATEADD or DATEDIFF",
                operation.symbol()
            ))),
        }
    }

    pub(super) fn negate(&self, value: Typed) -> Result<Typed> {
        self.arithmetic(Typed::literal(0_i64), Operation::Subtract, value)
    }

    pub(super) fn add_interval(&self, time: Typed, interval: &ast::Interval, is_subtracted: bool) -> Result<Typed> {
        interval_steps(interval)?.into_iter().try_fold(time, |time, (amount, unit)| {
            let amount = if is_subtracted { self.negate(Typed::literal(amount))? } else { Typed::literal(amount) };
            self.call_scalar("dateadd", vec![Typed::literal(unit), amount, time])
        })
    }

    fn decimal_arithmetic(&self, left: Typed, operation: Operation, right: Typed) -> Result<Typed> {
        let (left_digits, right_digits) = (digits_of(&left), digits_of(&right));
        let (precision, scale) = operation.precision_and_scale(left_digits, right_digits);
        let operand = |value: Typed, (own_precision, own_scale): (u8, u8)| {
            // Scaling a literal here spares doing it for each row.
            let is_added = matches!(operation, Operation::Add | Operation::Subtract);
            let zeros =
                if is_added && precision <= 38 && value.expr.as_literal().is_some() { scale - own_scale } else { 0 };
            self.cast(value, ColumnType::Number { precision: own_precision + zeros, scale: own_scale + zeros })
        };
        let result = ColumnType::Number { precision: precision.clamp(1, 38), scale };
        apply(operand(left, left_digits)?, operation, operand(right, right_digits)?, result)
    }
}

pub(super) fn operation(operator: &ast::BinaryOperator) -> Option<Operation> {
    Some(match operator {
        ast::BinaryOperator::Plus => Operation::Add,
        ast::BinaryOperator::Minus => Operation::Subtract,
        ast::BinaryOperator::Multiply => Operation::Multiply,
        ast::BinaryOperator::Divide => Operation::Divide,
        ast::BinaryOperator::Modulo => Operation::Modulo,
        _ => return None,
    })
}

/// A literal counts only the digits it has, so that fewer results need a check for overflow.
fn digits_of(value: &Typed) -> (u8, u8) {
    match (value.expr.as_literal(), &value.data_type) {
        (Some(ScalarValue::Int64(Some(int))), _) => (digit_count((*int).into()), 0),
        (_, DataType::Null) => (1, 0),
        (_, data_type) => precision_and_scale(data_type).unwrap_or((38, 0)),
    }
}

fn apply(left: Typed, operation: Operation, right: Typed, result: ColumnType) -> Result<Typed> {
    let arithmetic = Arithmetic { operation, result };
    if let (Some(left), Some(right)) = (left.expr.as_literal(), right.expr.as_literal())
        && let Ok(value) = arithmetic.apply(&left.to_array()?, &right.to_array()?)
    {
        return Ok(Typed::literal(ScalarValue::try_from_array(&value, 0)?));
    }
    Ok(Typed::new(ScalarUDF::from(arithmetic).call(vec![left.expr, right.expr]), result.to_arrow()))
}
