//! Runs Snowflake Scripting: CALL, EXECUTE IMMEDIATE and anonymous blocks.
//!
//! Each statement of SQL in a script runs as one of the session's own, with its own id and line of history. The binder
//! reads the script's variables as typed values.

mod evaluate;
mod failure;
mod interpreter;
mod rows;
mod variables;

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{Expr, ObjectName};

use self::interpreter::Interpreter;
pub(super) use self::variables::Variables;
use super::Session;
use super::command::script::{Block, Script};
use super::command::{self, Command};
use super::constant::Constant;
use super::overload::{self, Argument};
use super::result::Output;
use super::session::Answer;
use crate::catalog::{Lineage, ObjectKind, Returns};
use crate::error::Result;
use crate::limits::{MAX_CALL_DEPTH, at_most};

const ANONYMOUS: &str = "anonymous block";

impl Session {
    pub(super) fn run_script(&mut self, script: Script) -> Result<Answer> {
        let output = match script {
            Script::Block(block) => self.run_anonymous(&block, Vec::new())?,
            Script::Call { name, arguments } => self.call(&name, &arguments)?,
            Script::Immediate { text, using } => {
                let text = Constant::new("the statement of EXECUTE IMMEDIATE", self.evaluate(&text)?).text()?;
                let using = self.evaluate_all(&using)?;
                match command::parse(&text)? {
                    Command::Script(Script::Block(block)) => self.run_anonymous(&block, using)?,
                    command => return self.with_new_variables(using, |session| session.run(command, &text)),
                }
            }
        };
        self.answer_for_several(output)
    }

    /// Hides the variables of the script that is running, if any, from `work`. `using` gives `:1`, `:2` and so on.
    fn with_new_variables<T>(
        &mut self,
        using: Vec<ScalarValue>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let inner = self.settings.script.for_callee(using);
        at_most(MAX_CALL_DEPTH, inner.depth, "levels of nested calls", "look for a recursion that never ends")?;
        let outer = std::mem::replace(&mut self.settings.script, inner);
        let outcome = work(self);
        self.settings.script = outer;
        outcome
    }

    fn run_anonymous(&mut self, block: &Block, using: Vec<ScalarValue>) -> Result<Output> {
        self.with_new_variables(using, |session| {
            session.settings.script.declare_built_in();
            session.in_transaction_scope(ANONYMOUS, |session| {
                Interpreter::new(session, ANONYMOUS, None).run(block, ANONYMOUS)
            })
        })
    }

    fn call(&mut self, name: &ObjectName, arguments: &[Argument<Expr>]) -> Result<Output> {
        let (overloads, _) = self.read(|context| {
            let name = context.planner().name(name)?;
            context.directory(|directory| directory.overloads(&name, ObjectKind::Procedure))
        })?;
        let arguments = arguments.iter().map(|(name, value)| Ok((name.clone(), self.evaluate(value)?)));
        let (procedure, arguments) =
            overload::choose(overloads, arguments.collect::<Result<_>>()?, ScalarValue::data_type)?;
        let callers_scope = (!procedure.routine()?.runs_as_caller).then(|| self.database.scope());
        if callers_scope.is_some() {
            self.database.enter(&procedure);
        }
        let outcome = self.with_new_variables(Vec::new(), |session| session.run_procedure(&procedure, arguments));
        callers_scope.into_iter().for_each(|scope| self.database.return_to(scope));
        outcome
    }

    fn run_procedure(&mut self, procedure: &Lineage, arguments: Vec<Option<ScalarValue>>) -> Result<Output> {
        let (routine, title, mut has_null) = (procedure.routine()?, procedure.to_string(), false);
        self.settings.script.declare_built_in();
        for (parameter, argument) in routine.parameters.iter().zip(arguments) {
            let default = || self.evaluate(&command::parse_expression(parameter.default.as_deref().unwrap_or("NULL"))?);
            let value = argument.map_or_else(default, Ok).map_err(|error| error.within(&title))?;
            has_null |= value.is_null();
            self.declare(&parameter.name, Some(parameter.column_type), value).map_err(|error| error.within(&title))?;
        }
        if let Returns::Value { column_type, .. } = routine.returns
            && routine.is_strict
            && has_null
        {
            return Output::value(&procedure.object.name, &ScalarValue::try_from(column_type.to_arrow())?);
        }
        let block = command::parse_procedure(&routine.body).map_err(|error| error.within(&title))?;
        self.in_transaction_scope(&title, |session| {
            Interpreter::new(session, &title, Some(&routine.returns)).run(&block, &procedure.object.name)
        })
    }
}
