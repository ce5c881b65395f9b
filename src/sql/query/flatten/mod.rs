//! FLATTEN as a step of a plan: each row once for every element of one of its values.
//!
//! The step reads a projection that has the value to expand and a NULL for each of FLATTEN's own columns. It drops
//! the first and fills in the others. So when the optimiser prunes an unused column from that projection, it is not
//! computed either, and the expanded value is never repeated.

mod exec;
mod expansion;
mod hoist;

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema, DFSchemaRef, Result, internal_datafusion_err};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};
use serde::{Deserialize, Serialize};

#[cfg(feature = "workers")]
pub(in crate::sql) use self::exec::FlattenExec;
pub(super) use self::exec::FlattenPlanner;
pub(super) use self::hoist::HoistPaths;
use crate::types::ColumnType;

/// One of FLATTEN's own columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Serialize, Deserialize)]
pub(crate) enum Part {
    /// The only one that does not follow from the input row.
    Seq,
    Key,
    Path,
    Index,
    Value,
    This,
}

pub(super) const PARTS: [(Part, &str, ColumnType); 6] = [
    (Part::Seq, "SEQ", ColumnType::Int),
    (Part::Key, "KEY", ColumnType::VARCHAR),
    (Part::Path, "PATH", ColumnType::VARCHAR),
    (Part::Index, "INDEX", ColumnType::Int),
    (Part::Value, "VALUE", ColumnType::Variant),
    (Part::This, "THIS", ColumnType::Variant),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Serialize, Deserialize)]
pub(crate) struct Options {
    /// The input column to expand. This name and those in `parts` are unique in the statement.
    pub source: String,
    pub parts: Vec<(String, Part)>,
    /// What the PATH of every element starts with.
    pub prefix: String,
    pub is_outer: bool,
    pub is_recursive: bool,
    pub expands_objects: bool,
    pub expands_arrays: bool,
}

impl Options {
    fn part(&self, column: &str) -> Option<Part> {
        self.parts.iter().find(|(name, _)| name == column).map(|(_, part)| *part)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Flatten {
    pub input: LogicalPlan,
    pub options: Arc<Options>,
    schema: DFSchemaRef,
}

impl Flatten {
    fn new(input: LogicalPlan, options: Arc<Options>) -> Result<Self> {
        let kept = input.schema().iter().filter(|(_, field)| *field.name() != options.source);
        let fields = kept.map(|(table, field)| (table.cloned(), Arc::clone(field))).collect();
        let schema = Arc::new(DFSchema::new_with_metadata(fields, input.schema().metadata().clone())?);
        Ok(Self { input, options, schema })
    }

    /// Any other columns of `input` are passed on.
    pub fn plan(input: LogicalPlan, options: Arc<Options>) -> Result<LogicalPlan> {
        Ok(LogicalPlan::Extension(Extension { node: Arc::new(Self::new(input, options)?) }))
    }

    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        if let LogicalPlan::Extension(step) = plan { step.node.as_any().downcast_ref() } else { None }
    }

    /// Whether it gives SEQ.
    pub fn numbers_rows(&self) -> bool {
        self.schema.fields().iter().any(|field| self.options.part(field.name()) == Some(Part::Seq))
    }

    pub fn is_in(plan: &LogicalPlan) -> Result<bool> {
        plan.exists(|step| Ok(Self::of(step).is_some()))
    }
}

impl PartialOrd for Flatten {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (&self.options, &self.input).partial_cmp(&(&other.options, &other.input))
    }
}

impl UserDefinedLogicalNodeCore for Flatten {
    fn name(&self) -> &str {
        "Flatten"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        vec![Expr::Column(Column::from_name(&self.options.source))]
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        self.options.parts.iter().map(|(name, _)| name.clone()).collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Flatten: {}", self.options.source)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let input = inputs.pop().ok_or_else(|| internal_datafusion_err!("FLATTEN lost its input"))?;
        Self::new(input, Arc::clone(&self.options))
    }

    fn necessary_children_exprs(&self, wanted: &[usize]) -> Option<Vec<Vec<usize>>> {
        let source = self.input.schema().index_of_column_by_name(None, &self.options.source)?;
        Some(vec![wanted.iter().map(|&at| at + usize::from(at >= source)).collect()])
    }
}
