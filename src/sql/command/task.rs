//! The grammar of tasks.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Value};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::{Command, Cursor, Define, Property};
use crate::error::{Error, Result};

/// A clause of CREATE TASK, or what ALTER TASK changes.
pub(crate) enum TaskClause {
    Options(Vec<Property>),
    Finalize(Option<ObjectName>),
    AddAfter(Vec<ObjectName>),
    RemoveAfter(Vec<ObjectName>),
    When(Option<(Box<Expr>, String)>),
    Body(String),
}

pub(crate) enum TaskChange {
    Resume,
    Suspend,
    Clauses(Vec<TaskClause>),
}

pub(crate) enum TaskCommand {
    Execute {
        name: ObjectName,
        retries_last: bool,
        awaits: bool,
    },
    /// `CALL SYSTEM$SET_RETURN_VALUE(…)`, whose call is the expression.
    SetReturnValue(Box<Expr>),
}

impl Cursor<'_> {
    /// The statements about tasks that do not begin with CREATE, ALTER or DROP.
    pub(super) fn task_command(&mut self) -> Result<Option<Command>> {
        if self.eat("EXECUTE TASK") {
            let (name, awaits_first, retries_last) = (self.name()?, self.eat("AWAIT"), self.eat("RETRY LAST"));
            let awaits = awaits_first || self.eat("AWAIT");
            return Ok(Some(Command::Task(TaskCommand::Execute { name, retries_last, awaits })));
        }
        // It changes the catalog, so it must not run whenever some query that holds it is planned.
        if self.eat("SELECT SYSTEM$TASK_DEPENDENTS_ENABLE") || self.eat("CALL SYSTEM$TASK_DEPENDENTS_ENABLE") {
            self.expect("(")?;
            let root = Box::new(self.expr()?);
            return self.expect(")").map(|()| Some(Command::Define(Define::EnableTasks(root))));
        }
        if self.at("CALL SYSTEM$SET_RETURN_VALUE") {
            self.expect("CALL")?;
            return Ok(Some(Command::Task(TaskCommand::SetReturnValue(Box::new(self.expr()?)))));
        }
        Ok(None)
    }

    /// What follows the name in CREATE TASK.
    pub(super) fn task_clauses(&mut self) -> Result<Vec<TaskClause>> {
        let (mut options, mut clauses, mut has_condition) = (Vec::new(), Vec::new(), false);
        loop {
            self.task_options(&mut options, &mut clauses)?;
            match self.one_of(&["AFTER", "WHEN", "AS"], "NAME = value, AFTER, WHEN or AS")? {
                "AFTER" => clauses.push(TaskClause::AddAfter(self.list(Self::name)?)),
                "WHEN" if std::mem::replace(&mut has_condition, true) => {
                    return Err(Error::invalid("WHEN is given twice; join the conditions with AND"));
                }
                "WHEN" => clauses.push(self.task_condition()?),
                _ => break,
            }
        }
        clauses.extend([TaskClause::Options(options), self.task_body()?]);
        Ok(clauses)
    }

    pub(super) fn task_change(&mut self) -> Result<TaskChange> {
        let actions = [
            "RESUME",
            "SUSPEND",
            "SET",
            "UNSET",
            "ADD AFTER",
            "REMOVE AFTER",
            "MODIFY AS",
            "MODIFY WHEN",
            "REMOVE WHEN",
        ];
        Ok(TaskChange::Clauses(match self.one_of(&actions, &actions.join(", "))? {
            "RESUME" => return Ok(TaskChange::Resume),
            "SUSPEND" => return Ok(TaskChange::Suspend),
            "SET" => {
                let (mut options, mut clauses) = (Vec::new(), Vec::new());
                self.task_options(&mut options, &mut clauses)?;
                if options.is_empty() && clauses.is_empty() {
                    return self.expected("NAME = value");
                }
                clauses.push(TaskClause::Options(options));
                clauses
            }
            "UNSET" => {
                let names = self.list(|cursor| Ok((cursor.identifier()?.text, None)))?;
                let (links, options): (Vec<Property>, _) = names.into_iter().partition(|(name, _)| name == "FINALIZE");
                links.iter().map(|_| TaskClause::Finalize(None)).chain([TaskClause::Options(options)]).collect()
            }
            "ADD AFTER" => vec![TaskClause::AddAfter(self.list(Self::name)?)],
            "REMOVE AFTER" => vec![TaskClause::RemoveAfter(self.list(Self::name)?)],
            "MODIFY AS" => vec![self.task_body()?],
            "MODIFY WHEN" => vec![self.task_condition()?],
            _ => vec![TaskClause::When(None)],
        }))
    }

    fn task_options(&mut self, options: &mut Vec<Property>, clauses: &mut Vec<TaskClause>) -> Result<()> {
        while self.parser.peek_nth_token_ref(1).token == Token::Eq {
            let name = self.identifier()?.text;
            self.expect("=")?;
            match name.as_str() {
                "FINALIZE" if clauses.iter().any(|clause| matches!(clause, TaskClause::Finalize(_))) => {
                    return Err(Error::invalid("FINALIZE is given twice; give it once"));
                }
                "FINALIZE" => clauses.push(TaskClause::Finalize(Some(self.name()?))),
                "WAREHOUSE" | "OVERLAP_POLICY" if !self.at_string() => {
                    options.push((name, Some(Expr::value(Value::SingleQuotedString(self.identifier()?.text)))));
                }
                _ => options.push((name, Some(self.expr()?))),
            }
            self.eat(",");
        }
        Ok(())
    }

    fn task_condition(&mut self) -> Result<TaskClause> {
        self.with_text(Self::expr).map(|(condition, text)| TaskClause::When(Some((Box::new(condition), text))))
    }

    fn task_body(&mut self) -> Result<TaskClause> {
        if std::mem::replace(&mut self.is_in_task, true) {
            return Err(Error::unsupported("a task's body cannot hold that of another; put it in EXECUTE IMMEDIATE"));
        }
        let body = self.with_text(Self::command);
        self.is_in_task = false;
        body.map(|(_, text)| TaskClause::Body(text))
    }
}
