//! Plans and runs queries.
//!
//! `bind` gives a syntax tree Snowflake's meaning: it resolves every name and makes every conversion explicit, so
//! DataFusion gets a plan with nothing left to interpret. `kernels` holds the operators whose stock versions differ.

mod batches;
mod bind;
mod engine;
mod flatten;
mod generator;
mod guards;
mod kernels;
mod planner;
mod shape;
mod spilling;
#[cfg(test)]
pub(super) mod tests;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};
use datafusion::sql::sqlparser::ast;

pub(crate) use self::batches::Batches;
#[cfg(feature = "workers")]
pub(crate) use self::batches::query_threads;
pub(super) use self::bind::common_type;
pub(crate) use self::bind::{ChangedRows, Clause, Pairing, Side, field_position, fields_mentioned};
pub(crate) use self::engine::Engine;
pub(super) use self::engine::rewrite_own_steps;
pub(crate) use self::flatten::Flatten;
pub(super) use self::guards::{lazy_operand, without_unused_columns};
pub(crate) use self::kernels::{ANY_ARGUMENTS, Arithmetic, Cast, Moving, Operation, Sum, Summary, invoke};
pub(crate) use self::planner::Planner;
#[cfg(feature = "workers")]
pub(super) use self::{
    batches::panic_error,
    engine::{WORKERS_STEP, last_rules, set_execution_options},
    flatten::{FlattenExec, Options as FlattenOptions},
    guards::ForgetExec,
    kernels::{Chain, LikePattern, Opaque, Sole},
};
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::types::{Identifier, Name};

/// What the names in one statement refer to.
pub(crate) trait Environment {
    /// A table, stream or view, with its columns in their `ColumnType`'s Arrow type. May call the planner again.
    fn relation(&self, planner: &Planner, name: &Name, version: Option<&ast::TableVersion>) -> Result<LogicalPlan>;

    /// The value of `$name`.
    fn variable(&self, name: &Identifier) -> Result<ScalarValue>;

    /// The value of a script's variable, if the text being bound is that script's own and it has one of this name.
    fn script_variable(&self, _name: &Name) -> Option<Result<ScalarValue>> {
        None
    }

    /// The overloads, if any, of a function that a user has defined.
    fn user_functions(&self, _name: &Name) -> Result<Vec<Lineage>> {
        Ok(Vec::new())
    }

    /// Reads names as that function's body means them, until it is left. Returns whether the statement itself calls it.
    fn enter_function(&self, _function: &Lineage) -> Result<bool> {
        Ok(true)
    }

    fn leave_function(&self) {}

    /// Whether this function, named in upper case, reads the session and not its rows.
    fn is_session_function(&self, name: &str) -> bool;

    /// Called once, while planning.
    fn session_function(&self, name: &str, arguments: &[ScalarValue]) -> Result<ScalarValue>;

    /// `name.NEXTVAL`: a volatile function of no arguments.
    fn sequence(&self, name: &Name) -> Result<Arc<ScalarUDF>>;

    /// A table function that reads the session, if there is one of this name.
    fn table_function(
        &self,
        _name: &str,
        _positional: &[ScalarValue],
        _named: &[(String, ScalarValue)],
    ) -> Option<Result<Arc<dyn TableProvider>>> {
        None
    }

    /// The files at `@stage/path`, as so many fields and then the METADATA$ columns.
    fn staged_rows(
        &self,
        location: &str,
        _: &[(String, ScalarValue)],
        _fields: usize,
    ) -> Result<Arc<dyn TableProvider>> {
        Err(Error::unsupported(format!("{location} cannot be read here; load it into a table")))
    }

    /// The statement uses something that may differ next time although no table changes: chance, the time, a file.
    fn note_unrepeatable(&self) {}

    /// The statement calls a function whose value does not follow from its arguments.
    fn admit_varying_function(&self, _name: &str) -> Result<()> {
        self.note_unrepeatable();
        Ok(())
    }

    /// WHERE, HAVING or QUALIFY calls a function that gives the present time.
    fn admit_clock_in_filter(&self, name: &str) -> Result<()> {
        self.admit_varying_function(name)
    }
}
