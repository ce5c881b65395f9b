//! A session's part in tasks: it runs one task's body, or a whole graph.

use std::sync::Arc;

use super::{Answer, Session};
use crate::catalog::{ObjectKind, Task};
use crate::error::Result;
use crate::sql::command::{TaskCommand, parse_expression};
use crate::sql::constant::Constant;
use crate::sql::context::Context;
use crate::sql::describe::Report;
use crate::sql::syntax::with_deep_stack;
use crate::sql::tasks::{TaskCall, TaskOrder, execute_task};
use crate::warehouse::{Claim, Service};
use crate::{Database, Monitor};

impl Session {
    /// A session in the task's schema, with its parameters and on its warehouse.
    pub(crate) fn for_task(database: &Database, task: &Task, call: Arc<TaskCall>, monitor: &Monitor) -> Result<Self> {
        let mut session = Self::new(database)?;
        session.database.enter(&task.lineage);
        session.settings.set_parameters_from_text(&session.database, &task.definition.parameters)?;
        let warehouse = task.definition.warehouse.as_deref();
        session.settings.engine.warehouse = Claim::if_known(&database.engine().warehouses, warehouse, Service::Task)?;
        (session.settings.task, session.monitor) = (Some(call), monitor.clone());
        Ok(session)
    }

    /// NULL counts as false.
    pub(crate) fn meets_condition_of(&mut self, task: &Task) -> Result<bool> {
        let Some(condition) = &task.definition.condition else { return Ok(true) };
        let evaluate = |context: &Context<'_>| {
            let value = context.planner().constant(parse_expression(&condition.sql)?)?;
            Ok(!value.is_null() && Constant::new("its value", value).boolean()?)
        };
        with_deep_stack(|| self.read(evaluate)).map(|(holds, _)| holds).map_err(|error| error.within("WHEN"))
    }

    pub(super) fn task_command(&mut self, command: TaskCommand) -> Result<Answer> {
        match command {
            TaskCommand::Execute { name, retries_last, awaits } => {
                // The run would otherwise wait for this session's locks.
                self.refuse_if_aborted()?;
                self.commit(None)?;
                let (root, _) =
                    self.read(|context| context.statement.resolve(&context.planner().name(&name)?, ObjectKind::Task))?;
                let callers = self.settings.task.as_ref().map(|call| call.roots.clone()).unwrap_or_default();
                let order = TaskOrder { root, retries_last, callers };
                let outcome = execute_task(&self.database, &order, &self.monitor)?;
                self.answer_for_several(outcome.into_output(&order.root, awaits)?)
            }
            TaskCommand::SetReturnValue(call) => self.read(|context| {
                let value = [Constant::new("the return value", context.planner().constant(*call)?).text_or_null()?];
                Report::of(&value).maybe_text("SYSTEM$SET_RETURN_VALUE", Option::as_ref).finish().into_output()
            }),
        }
    }
}
