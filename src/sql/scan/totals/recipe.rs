//! Recognises the aggregations that a scan can take part in.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};

use super::super::exec::TableScanExec;
use super::formulas::{Formulas, Term};
use crate::sql::query::Sum;

/// On fewer rows than this, setting up costs more than it saves.
const MIN_ROWS: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fold {
    Count,
    /// Averages too, which keep the same state.
    Sum,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Measure {
    pub fold: Fold,
    pub step: usize,
}

#[derive(Debug)]
pub(super) struct Recipe {
    pub formulas: Formulas,
    /// Positions among the scan's columns.
    pub keys: Vec<usize>,
    /// One for each aggregate.
    pub measures: Vec<Measure>,
}

impl Recipe {
    pub fn of(aggregation: &AggregateExec) -> Option<Self> {
        let is_plain = !aggregation.group_expr().has_grouping_set()
            && aggregation.limit_options().is_none()
            && aggregation.filter_expr().iter().all(Option::is_none)
            && *aggregation.input_order_mode() == InputOrderMode::Linear;
        let mut formulas = is_plain.then(Formulas::default)?;
        let inputs = terms(aggregation.input(), &mut formulas)?;
        let key = |(expr, _): &(_, String)| {
            let term = formulas.compile(expr, &inputs)?;
            formulas.as_column(&term)
        };
        let keys = aggregation.group_expr().expr().iter().map(key).collect::<Option<_>>()?;
        let measures = aggregation.aggr_expr().iter().map(|call| measure(call, &inputs, &mut formulas));
        Some(Self { measures: measures.collect::<Option<_>>()?, keys, formulas })
    }
}

/// The columns of a step that only computes on a scan's, as far as formulas can give them.
fn terms(step: &Arc<dyn ExecutionPlan>, formulas: &mut Formulas) -> Option<Vec<Option<Term>>> {
    if let Some(projection) = step.downcast_ref::<ProjectionExec>() {
        let inputs = terms(projection.input(), formulas)?;
        return Some(projection.expr().iter().map(|column| formulas.compile(&column.expr, &inputs)).collect());
    }
    if let Some(cooperative) = step.downcast_ref::<CooperativeExec>() {
        return terms(cooperative.input(), formulas);
    }
    let scan = step.downcast_ref::<TableScanExec>().filter(|scan| !scan.is_limited() && scan.rows() >= MIN_ROWS)?;
    let fields = scan.plan.schema().fields().iter().enumerate();
    let terms: Vec<_> = fields.map(|(index, field)| formulas.column(index, field.data_type())).collect();
    Some(terms).filter(|terms| !terms.is_empty())
}

fn measure(call: &AggregateFunctionExpr, inputs: &[Option<Term>], formulas: &mut Formulas) -> Option<Measure> {
    let ([argument], false) = (&call.expressions()[..], call.is_distinct()) else { return None };
    let Term { step, data_type } = formulas.compile(argument, inputs)?;
    let fold = match call.fun().name() {
        "count" => Fold::Count,
        // Codes are in no order.
        _ if matches!(data_type, DataType::Utf8 | DataType::Binary) => return None,
        "min" => Fold::Min,
        "max" => Fold::Max,
        _ => call.fun().inner().downcast_ref::<Sum>().map(|_| Fold::Sum)?,
    };
    Some(Measure { fold, step })
}
