//! Exact arithmetic in 64 bits, for blocks whose bounds prove that no step can overflow.

use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{Column, Literal};

use super::super::spans::Physical;
use super::{PIECE_ROWS, numbers_of};
use crate::partition::{Chunk, with_offsets};
use crate::sql::convert::precision_and_scale;
use crate::sql::query::{Arithmetic, Cast, Operation};
use crate::types::{ColumnType, KeyRef, Keys};

const MAX_STEPS: usize = 256;

/// Operands are earlier steps.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Column(usize),
    Constant(i64),
    Add(usize, usize),
    Subtract(usize, usize),
    Multiply(usize, usize),
}

/// An expression, as the step that gives its digits.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub step: usize,
    pub data_type: DataType,
}

/// Expressions over a scan's columns. What several have in common is one step.
#[derive(Clone, Debug, Default)]
pub(super) struct Formulas(Vec<Step>);

impl Formulas {
    fn step(&mut self, step: Step) -> Option<usize> {
        self.0.iter().position(|known| *known == step).or_else(|| {
            (self.0.len() < MAX_STEPS).then(|| {
                self.0.push(step);
                self.0.len() - 1
            })
        })
    }

    /// `None` for a type that is never cached as integers or codes.
    pub fn column(&mut self, index: usize, data_type: &DataType) -> Option<Term> {
        use DataType::*;
        matches!(data_type, Int64 | Decimal128(..) | Date32 | Time64(_) | Timestamp(..) | Utf8 | Binary)
            .then_some(())?;
        Some(Term { step: self.step(Step::Column(index))?, data_type: data_type.clone() })
    }

    /// The scan's column that a term is, if it is just that.
    pub fn as_column(&self, term: &Term) -> Option<usize> {
        if let Step::Column(index) = self.0[term.step] { Some(index) } else { None }
    }

    /// `inputs` are the terms of the columns that the expression sees.
    pub fn compile(&mut self, expr: &Physical, inputs: &[Option<Term>]) -> Option<Term> {
        if let Some(column) = expr.downcast_ref::<Column>() {
            return inputs.get(column.index())?.clone();
        }
        if let Some(literal) = expr.downcast_ref::<Literal>().map(Literal::value) {
            precision_and_scale(&literal.data_type()).filter(|_| !literal.is_null())?;
            let KeyRef::Int(digits) = Keys::of(&literal.to_array().ok()?)?.get(0) else { return None };
            return Some(Term {
                step: self.step(Step::Constant(digits.try_into().ok()?))?,
                data_type: literal.data_type(),
            });
        }
        let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
        let (function, data_type) = (call.fun().inner(), call.return_type().clone());
        let (precision, scale) = precision_and_scale(&data_type)?;
        let operands: Vec<Term> =
            call.args().iter().map(|operand| self.compile(operand, inputs)).collect::<Option<_>>()?;
        let step = match (&operands[..], function.downcast_ref::<Arithmetic>(), function.downcast_ref::<Cast>()) {
            ([left, right], Some(arithmetic), _) => self.arithmetic(arithmetic.operation, left, right, scale)?,
            ([value], _, Some(cast)) => {
                let (own_precision, own_scale) = precision_and_scale(&value.data_type)?;
                // Whatever is computed here fits an INT.
                let has_room = cast.to == ColumnType::Int || precision - scale >= own_precision - own_scale;
                self.scaled(value, scale).filter(|_| has_room)?
            }
            _ => return None,
        };
        Some(Term { step, data_type })
    }

    fn arithmetic(&mut self, operation: Operation, left: &Term, right: &Term, scale: u8) -> Option<usize> {
        let scale_of = |term: &Term| precision_and_scale(&term.data_type).map(|(_, scale)| scale);
        let step = match operation {
            Operation::Add => Step::Add(self.scaled(left, scale)?, self.scaled(right, scale)?),
            Operation::Subtract => Step::Subtract(self.scaled(left, scale)?, self.scaled(right, scale)?),
            Operation::Multiply if scale_of(left)? + scale_of(right)? == scale => Step::Multiply(left.step, right.step),
            _ => return None,
        };
        self.step(step)
    }

    /// `None` if that would round.
    fn scaled(&mut self, term: &Term, scale: u8) -> Option<usize> {
        match scale.checked_sub(precision_and_scale(&term.data_type)?.1)? {
            0 => Some(term.step),
            zeros => {
                let factor = self.step(Step::Constant(10_i64.checked_pow(zeros.into())?))?;
                self.step(Step::Multiply(term.step, factor))
            }
        }
    }
}

/// One lane's room for computing formulas, a piece of a block at a time.
pub(super) struct Evaluation {
    /// `None` for a step that no result needs.
    steps: Vec<Option<Step>>,
    values: Vec<[i64; PIECE_ROWS]>,
    /// Of the whole block.
    nulls: Vec<Option<NullBuffer>>,
}

impl Evaluation {
    pub fn new(formulas: &Formulas, results: impl Iterator<Item = usize>) -> Self {
        let (mut steps, mut wanted) = (vec![None; formulas.0.len()], Vec::from_iter(results));
        while let Some(index) = wanted.pop() {
            if steps[index].replace(formulas.0[index]).is_none()
                && let Step::Add(a, b) | Step::Subtract(a, b) | Step::Multiply(a, b) = formulas.0[index]
            {
                wanted.extend([a, b]);
            }
        }
        let filled = |step: &Step| [if let Step::Constant(value) = step { *value } else { 0 }; PIECE_ROWS];
        Self { values: formulas.0.iter().map(filled).collect(), nulls: vec![None; steps.len()], steps }
    }

    /// Takes up a block, or gives `None` if some step might not fit.
    pub fn begin(&mut self, chunks: &[&Chunk]) -> Option<()> {
        let mut bounds: Vec<(i64, i64)> = Vec::with_capacity(self.steps.len());
        for (index, step) in self.steps.iter().enumerate() {
            // Each operation is greatest and least where its operands are.
            let combined = |a: usize, b: usize, apply: fn(i64, i64) -> Option<i64>| {
                let ((a_min, a_max), (b_min, b_max)) = (bounds[a], bounds[b]);
                let corners = [apply(a_min, b_min)?, apply(a_min, b_max)?, apply(a_max, b_min)?, apply(a_max, b_max)?];
                let range = (corners.into_iter().min()?, corners.into_iter().max()?);
                Some((range, NullBuffer::union(self.nulls[a].as_ref(), self.nulls[b].as_ref())))
            };
            let (range, nulls) = match *step {
                None => ((0, 0), None),
                Some(Step::Column(column)) => {
                    numbers_of(chunks[column]).map(|it| ((it.min, it.max), it.nulls.clone()))?
                }
                Some(Step::Constant(value)) => ((value, value), None),
                Some(Step::Add(a, b)) => combined(a, b, i64::checked_add)?,
                Some(Step::Subtract(a, b)) => combined(a, b, i64::checked_sub)?,
                Some(Step::Multiply(a, b)) => combined(a, b, i64::checked_mul)?,
            };
            bounds.push(range);
            self.nulls[index] = nulls;
        }
        Some(())
    }

    /// Computes every step for these rows of the block. What lies under a NULL may wrap around, and is never used.
    #[inline(always)]
    pub fn compute(&mut self, chunks: &[&Chunk], rows: &[u32]) {
        for (index, step) in self.steps.iter().enumerate() {
            let (earlier, later) = self.values.split_at_mut(index);
            let results = &mut later[0][..rows.len()];
            match *step {
                None | Some(Step::Constant(_)) => {}
                Some(Step::Column(column)) => {
                    let Some(numbers) = numbers_of(chunks[column]) else { continue };
                    with_offsets!(numbers, |offsets| gather(results, numbers.min, offsets, rows));
                }
                Some(Step::Add(a, b)) => combine(results, &earlier[a], &earlier[b], i64::wrapping_add),
                Some(Step::Subtract(a, b)) => combine(results, &earlier[a], &earlier[b], i64::wrapping_sub),
                Some(Step::Multiply(a, b)) => combine(results, &earlier[a], &earlier[b], i64::wrapping_mul),
            }
        }
    }

    /// A step's values for the rows last computed, and more; and its NULLs among all rows of the block.
    #[inline(always)]
    pub fn result(&self, step: usize) -> (&[i64], Option<&NullBuffer>) {
        (&self.values[step], self.nulls[step].as_ref())
    }
}

#[inline(always)]
fn gather<T: Copy + Into<u64>>(results: &mut [i64], min: i64, offsets: &[T], rows: &[u32]) {
    for (result, row) in results.iter_mut().zip(rows) {
        *result = min.wrapping_add_unsigned(offsets[*row as usize].into());
    }
}

#[inline(always)]
fn combine(results: &mut [i64], left: &[i64], right: &[i64], apply: impl Fn(i64, i64) -> i64) {
    for ((result, left), right) in results.iter_mut().zip(left).zip(right) {
        *result = apply(*left, *right);
    }
}
