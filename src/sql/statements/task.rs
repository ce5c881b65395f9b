//! CREATE TASK, ALTER TASK and SYSTEM$TASK_DEPENDENTS_ENABLE.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName};

use super::Running;
use crate::catalog::{Definition, Directory, Lineage, ObjectKind, Task, TaskDefinition};
use crate::error::{Error, Result};
use crate::sql::command::{TaskChange, TaskClause};
use crate::sql::constant::{Constant, Properties};
use crate::sql::tasks::{checked_condition, set_options};
use crate::table::NewObject;
use crate::types::{Name, display_name};

impl Running<'_, '_> {
    pub(super) fn create_task(&mut self, mut new: NewObject, clauses: &[TaskClause]) -> Result<Lineage> {
        let (schema, name) = self.statement.directory(|directory| directory.container(&new.name, ObjectKind::Task))?;
        let schema = schema.ok_or_else(|| Error::internal("a task has no schema"))?;
        let mut definition = TaskDefinition::default();
        for clause in clauses {
            self.apply_clause(clause, (&schema, &name.text), &mut definition, &mut new.comment)?;
        }
        self.statement.create(&new, ObjectKind::Task, |_| Ok(Definition::Task(definition.into())))
    }

    pub(super) fn alter_task(&mut self, name: &Name, change: &TaskChange) -> Result<()> {
        let task = Task::new(self.statement.resolve_locked(name, ObjectKind::Task)?)?;
        match change {
            TaskChange::Resume => self.statement.resume_task(task, false),
            TaskChange::Suspend => self.statement.suspend_task(task),
            TaskChange::Clauses(clauses) => {
                let schema = self.statement.live(task.lineage.object.parent, "the task's schema")?;
                let (mut definition, mut comment) = (task.definition.clone(), task.lineage.object.comment.clone());
                for clause in clauses {
                    self.apply_clause(clause, (&schema, task.name()), &mut definition, &mut comment)?;
                }
                self.statement.alter_task(task, definition, comment);
            }
        }
        Ok(())
    }

    pub(super) fn enable_tasks(&mut self, name: &Expr) -> Result<()> {
        let name = Name::parse(&self.plan(|planner| Constant::evaluate(planner, "the task's name", name)?.text())?)?;
        let task = Task::new(self.statement.resolve_locked(&name, ObjectKind::Task)?)?;
        self.statement.resume_task(task, true);
        Ok(())
    }

    /// `place` is the task's schema and name.
    fn apply_clause(
        &self,
        clause: &TaskClause,
        place: (&Lineage, &str),
        task: &mut TaskDefinition,
        comment: &mut Option<String>,
    ) -> Result<()> {
        match clause {
            TaskClause::Options(options) => {
                let given = self.plan(|planner| Properties::evaluate(planner, options))?;
                set_options(task, comment, given, self.statement.database())?;
            }
            TaskClause::Finalize(root) => {
                task.finalizes = root.as_ref().map(|root| self.link(root, place)).transpose()?
            }
            TaskClause::AddAfter(names) => {
                for name in names {
                    let link = self.link(name, place)?;
                    if !task.after.contains(&link) {
                        task.after.push(link);
                    }
                }
            }
            TaskClause::RemoveAfter(names) => {
                for name in names {
                    let link = self.link(name, place)?;
                    let Some(position) = task.after.iter().position(|known| *known == link) else {
                        return Err(Error::invalid(format!(
                            "task {} is not a predecessor of task {}; SHOW TASKS lists those that are",
                            display_name(&link),
                            display_name(place.1)
                        )));
                    };
                    task.after.remove(position);
                }
            }
            TaskClause::When(condition) => {
                task.condition = condition.as_ref().map(|(expr, sql)| checked_condition(expr, sql)).transpose()?;
            }
            TaskClause::Body(body) => task.body.clone_from(body),
        }
        Ok(())
    }

    /// The stored name of another task of the same schema, in which a short name is read.
    fn link(&self, name: &ObjectName, (schema, own_name): (&Lineage, &str)) -> Result<String> {
        let (name, scope) = (self.name(name)?, &schema.scope(None));
        if matches!(&name.0[..], [only] if only.text == own_name) {
            return Err(Error::invalid(format!("task {name} cannot follow itself, which is a cycle; name another")));
        }
        let linked =
            self.statement.directory(|directory| Directory { scope, ..directory }.resolve(&name, ObjectKind::Task))?;
        if linked.object.parent != schema.object.id {
            return Err(Error::invalid(format!(
                "task {} is in another schema, but the tasks of a graph share one; name a task in {}",
                linked.full_name(),
                schema.full_name()
            )));
        }
        Ok(linked.object.name)
    }
}
