//! Creates, changes and drops procedures and functions.

use super::alter::set_common;
use super::{Running, report};
use crate::catalog::{Definition, Lineage, ObjectKind};
use crate::error::{ErrorKind, Result};
use crate::sql::command::{ChangeRoutine, CreateRoutine, RoutineChange};
use crate::sql::constant::{Constant, Properties};
use crate::sql::result::Output;
use crate::table::NewObject;

impl Running<'_, '_> {
    pub(super) fn create_routine(&mut self, create: &CreateRoutine) -> Result<Lineage> {
        let CreateRoutine { kind, replaces, is_temporary, .. } = *create;
        let mut properties = self.plan(|planner| Properties::evaluate(planner, &create.properties))?;
        let comment = properties.take("COMMENT", Constant::text)?;
        properties.finish(kind)?;
        let new = NewObject { replaces, is_temporary, comment, ..NewObject::named(self.name(&create.name)?) };
        let define = if kind == ObjectKind::Procedure { Definition::Procedure } else { Definition::Function };
        let created = self.statement.create(&new, kind, |_| Ok(define(create.routine.clone())))?;
        if kind == ObjectKind::Function {
            self.plan(|planner| planner.check_function(&created))?;
        }
        Ok(created)
    }

    pub(super) fn change_routine(&mut self, command: &ChangeRoutine) -> Result<Output> {
        let ChangeRoutine { target, if_exists, change } = command;
        let name = self.name(&target.name)?;
        let found = self.statement.locked(|statement| {
            statement.directory(|directory| directory.overload(&name, target.kind, target.types.as_deref()))
        });
        let routine = match found {
            Err(error) if *if_exists && error.kind() == ErrorKind::NotFound => return Output::done(),
            found => found?,
        };
        let mut after = routine.object.clone();
        match change {
            RoutineChange::Drop => {
                return self.statement.drop_object(routine.clone()).and_then(|()| report(&routine, "dropped"));
            }
            RoutineChange::Rename(new_name) => {
                return self.statement.rename(&routine, &self.name(new_name)?).and_then(|()| Output::done());
            }
            RoutineChange::Properties(properties) => {
                let mut properties = self.plan(|planner| Properties::evaluate(planner, properties))?;
                set_common(&mut after, &mut properties)?;
                properties.finish(target.kind)?;
            }
            RoutineChange::RunAsCaller(runs_as_caller) => {
                if let Definition::Procedure(procedure) = &mut after.definition {
                    procedure.runs_as_caller = *runs_as_caller;
                }
            }
        }
        self.statement.alter(&routine, |object| *object = after).and_then(|()| Output::done())
    }
}
