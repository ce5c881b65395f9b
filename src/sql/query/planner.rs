//! The steps from a syntax tree to rows, for one statement.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, DFSchemaRef, DataFusionError, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Volatility};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::optimizer::{Optimizer, OptimizerRule};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use datafusion::sql::sqlparser::ast;

use super::batches::{Batches, panic_error, runtime};
use super::bind::{Binder, Ledger, has_subquery, plain_literal, unsupported_subquery};
use super::shape::Shape;
use super::{ChangedRows, Clause, Engine, Environment, Pairing};
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::sql::join_order;
use crate::sql::syntax::{self, with_deep_stack};
use crate::types::Name;

pub(crate) struct Planner<'a> {
    pub(super) engine: &'a Engine,
    pub(super) environment: &'a dyn Environment,
    pub(super) monitor: Monitor,
    pub(super) ledger: Ledger,
    now_micros: i64,
    state: OnceCell<SessionState>,
}

impl<'a> Planner<'a> {
    pub fn new(engine: &'a Engine, environment: &'a dyn Environment, now_micros: i64, monitor: Monitor) -> Self {
        Self { engine, environment, monitor, ledger: Ledger::default(), now_micros, state: OnceCell::new() }
    }

    /// The session's time zone.
    pub fn zone(&self) -> Result<Tz> {
        self.engine.zone()
    }

    /// A name, which may be `IDENTIFIER($v)`.
    pub fn name(&self, name: &ast::ObjectName) -> Result<Name> {
        syntax::name_with(name, |argument| self.name_text(argument.clone()))
    }

    pub(super) fn name_text(&self, argument: ast::Expr) -> Result<String> {
        match self.constant(argument)? {
            ScalarValue::Utf8(Some(text)) => Ok(text),
            other => Err(Error::invalid(format!("IDENTIFIER needs a string that holds a name, not {other}"))),
        }
    }

    /// The plan's fields have the names that Snowflake would give, which may repeat.
    pub fn query(&self, query: ast::Query) -> Result<LogicalPlan> {
        guarded(|| Binder::new(self)?.query(query)?.into_named_plan())
    }

    /// A column name that nothing else in the statement has.
    pub fn unique_name(&self, hint: &str) -> String {
        self.ledger.unique_name(hint)
    }

    /// How many subqueries in expressions have been bound so far.
    pub fn subqueries_bound(&self) -> usize {
        self.ledger.subqueries.get()
    }

    /// The rows that an UPDATE, DELETE or MERGE changes. The last column of `target` must be the row's address.
    pub fn changed_rows(
        &self,
        target: ast::TableFactor,
        pairing: Pairing,
        clauses: Vec<Clause>,
    ) -> Result<ChangedRows> {
        guarded(|| Binder::new(self)?.changed_rows(target, pairing, clauses))
    }

    /// The value of an expression without columns. It may hold subqueries.
    pub fn constant(&self, expr: ast::Expr) -> Result<ScalarValue> {
        let is_literal = matches!(expr, ast::Expr::Value(_));
        let evaluate = || Binder::new(self)?.constant(expr);
        if is_literal { evaluate() } else { guarded(evaluate) }
    }

    /// As [`Self::constant`], and quick for the literals of which a long list is made.
    pub fn value_of(&self, expr: &ast::Expr) -> Result<ScalarValue> {
        let plain = if let ast::Expr::Value(value) = expr { plain_literal(&value.value) } else { None };
        plain.unwrap_or_else(|| self.constant(expr.clone()))
    }

    /// Like [`Self::constant`], but outside subqueries a bare name is a variable of the script.
    pub fn script_expression(&self, expr: ast::Expr) -> Result<ScalarValue> {
        guarded(|| Binder::for_script(self)?.constant(expr))
    }

    /// Refuses a new SQL function that no call could run.
    pub fn check_function(&self, function: &Lineage) -> Result<()> {
        guarded(|| Binder::new(self)?.check_function(function))
    }

    /// An expression over the rows of batches with this schema, as for CHECK and DEFAULT.
    pub fn row_expression(&self, expr: ast::Expr, schema: SchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
        guarded(|| {
            let schema = Arc::new(DFSchema::try_from(schema)?);
            let bound = Binder::new(self)?.row_expression(expr, &schema)?;
            if has_subquery(&bound) {
                return Err(Error::unsupported("a subquery is not allowed here; use only the row's own columns"));
            }
            self.compile(bound, &schema)
        })
    }

    /// Optimises a plan only so far that its filters stand in, or directly above, the scans that they test.
    pub fn with_filters_at_scans(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        guarded(move || {
            let state = self.state();
            let needless = ["common_sub_expression_eliminate", crate::sql::scan::ScanPaths.name()];
            let rules = state.optimizers().iter().filter(|rule| !needless.contains(&rule.name()));
            let analyzed = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {})?;
            Ok(Optimizer::with_rules(rules.cloned().collect()).optimize(analyzed, state, |_, _| {})?)
        })
    }

    /// Drops the columns that nothing reads, and changes nothing else.
    pub fn without_unused_columns(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        guarded(move || Ok(super::without_unused_columns(plan, self.state())?))
    }

    /// Optimises a plan.
    pub fn physical(&self, plan: LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        guarded(move || self.optimized(plan).and_then(|(plan, _)| self.placed(plan)))
    }

    /// Queues on the session's warehouse if the plan reads a table. `Engine::cluster` then gives the workers.
    fn await_turn(&self, plan: &LogicalPlan) -> Result<()> {
        match &self.engine.warehouse {
            Some(claim) if crate::sql::scan::reads_table(plan) => claim.await_turn(&self.monitor),
            _ => Ok(()),
        }
    }

    fn optimized(&self, plan: LogicalPlan) -> Result<(Arc<dyn ExecutionPlan>, Shape)> {
        self.await_turn(&plan)?;
        let (mut plan, names) = super::guards::RepeatedNames::take_from(plan)?;
        let mut shape = Shape::of(&plan);
        if shape != Shape::Any {
            // Every rule takes time for each column that it is shown.
            plan = super::without_unused_columns(plan, self.engine.timeless_state())?;
            shape = Shape::of(&plan);
        }
        let (_workers, state) = (runtime()?.enter(), self.engine.state_at(self.now_micros, shape));
        let physical = futures::executor::block_on(self.with_rules_of(&state, &plan));
        Ok((names.give_to(physical.map_err(|error| explain(error, &plan))?)?, shape))
    }

    async fn with_rules_of(
        &self,
        state: &SessionState,
        plan: &LogicalPlan,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let mut plan = super::guards::last_touches(state.optimize(plan)?, state)?;
        if self.engine.reorders_joins {
            plan = join_order::ordered(plan, state)?;
        }
        state.query_planner().create_physical_plan(&plan, state).await
    }

    pub fn execute(&self, plan: LogicalPlan) -> Result<Batches> {
        guarded(move || {
            let (plan, shape) = self.optimized(plan)?;
            self.start(self.placed(plan)?, shape.is_direct() && self.engine.cluster().is_none())
        })
    }

    /// Starts a plan whose rows are to be inserted, and says whether workers store them. If so, its rows describe what
    /// they stored. `delegate` gives them the right to, if the table allows it.
    #[cfg(feature = "workers")]
    pub fn execute_storing(
        &self,
        plan: LogicalPlan,
        delegate: impl FnOnce() -> Result<Option<crate::sql::remote::Destination>>,
    ) -> Result<(Batches, bool)> {
        self.await_turn(&plan)?;
        let Some(cluster) = self.engine.cluster() else { return Ok((self.execute(plan)?, false)) };
        guarded(move || {
            let (plan, _) = self.optimized(plan)?;
            match crate::sql::remote::storing(&plan, &cluster, delegate)? {
                Some(storing) => Ok((self.run(storing)?, true)),
                None => Ok((self.run(self.placed(plan)?)?, false)),
            }
        })
    }

    /// Hands to the workers, if there are any, the parts of an optimised plan that they can run.
    fn placed(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        #[cfg(feature = "workers")]
        if let Some(cluster) = self.engine.cluster() {
            return Ok(crate::sql::remote::place(plan, &cluster, self.engine.timeless_state().config_options())?);
        }
        Ok(plan)
    }

    /// Starts a plan that [`Self::physical`] made.
    pub fn run(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Batches> {
        self.start(plan, false)
    }

    fn start(&self, plan: Arc<dyn ExecutionPlan>, begins_here: bool) -> Result<Batches> {
        Batches::start(plan, self.engine.timeless_state().task_ctx(), self.monitor.clone(), begins_here)
    }

    pub(super) fn evaluate(&self, expr: Expr) -> Result<ScalarValue> {
        let value = match expr {
            Expr::Literal(value, _) => return Ok(value),
            _ if has_subquery(&expr) => {
                let plan = LogicalPlanBuilder::empty(true).project([expr])?.build()?;
                // The statement may have locks still to take, and must not wait for them in its turn.
                let borrower = self.engine.warehouse.as_ref().filter(|_| self.engine.cluster().is_none());
                let batch = self.execute(plan)?.next().ok_or_else(|| Error::internal("a constant gave no row"))??;
                borrower.into_iter().for_each(crate::warehouse::Claim::release);
                Arc::clone(batch.column(0))
            }
            _ => {
                let options = RecordBatchOptions::new().with_row_count(Some(1));
                let one_row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options)?;
                let (schema, run) =
                    (DFSchema::empty(), |it: Arc<dyn PhysicalExpr>| it.evaluate(&one_row)?.into_array(1));
                // The simplifier costs far more than the evaluation, but some functions run only once it has seen them.
                let state = is_immutable(&expr).then(|| self.engine.timeless_state());
                match state.map(|state| state.create_physical_expr(expr.clone(), &schema).and_then(run)) {
                    Some(Ok(value)) => value,
                    _ => run(self.compile(expr, &Arc::new(schema))?)?,
                }
            }
        };
        Ok(ScalarValue::try_from_array(&value, 0)?)
    }

    pub(super) fn compile(&self, expr: Expr, schema: &DFSchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
        let state = self.state();
        let context = SimplifyContext::builder()
            .with_schema(Arc::clone(schema))
            .with_config_options(Arc::clone(state.config_options()))
            .with_query_execution_start_time(state.execution_props().query_execution_start_time);
        let simplifier = ExprSimplifier::new(context.build());
        let simplified = super::guards::simplified(&simplifier, simplifier.coerce(expr, schema)?)?;
        Ok(state.create_physical_expr(simplified, schema)?)
    }

    fn state(&self) -> &SessionState {
        self.state.get_or_init(|| self.engine.state_at(self.now_micros, Shape::Any))
    }
}

fn is_immutable(expr: &Expr) -> bool {
    let varies = |node: &Expr| matches!(node, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable);
    matches!(expr.exists(|node| Ok(varies(node))), Ok(false))
}

/// Names are resolved and types checked by now, so what DataFusion can still fail to plan is a subquery.
fn explain(error: DataFusionError, plan: &LogicalPlan) -> Error {
    use DataFusionError::{NotImplemented, Plan, SchemaError};
    let has_subqueries = plan.exists(|step| Ok(step.expressions().iter().any(has_subquery))).unwrap_or(false);
    if has_subqueries && matches!(error.find_root(), NotImplemented(_) | Plan(_) | SchemaError(..)) {
        return unsupported_subquery(
            "it may read the outer row only in its WHERE; as a value it must match its columns by =",
        );
    }
    error.into()
}

/// Planning recurses as deep as the statement does, and runs much code that is not ours.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    with_deep_stack(|| catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(panic_error(&*panic))))
}
