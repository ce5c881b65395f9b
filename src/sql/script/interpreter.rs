//! Carries out the steps of one procedure or anonymous block: scopes, branches, loops and handlers.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::Expr;

use super::failure::Failure;
use super::rows::Looped;
use super::variables::Variable;
use crate::catalog::Returns;
use crate::error::{Error, Result};
use crate::sql::Session;
use crate::sql::command::script::{Action, Block, Condition, Jump, Rounds, Source, Step};
use crate::sql::result::Output;
use crate::sql::spool::Spool;
use crate::types::ColumnType;

pub(super) struct Interpreter<'a> {
    session: &'a mut Session,
    /// Names the script in errors.
    title: &'a str,
    /// An anonymous block may return anything.
    returns: Option<&'a Returns>,
    /// What the handlers that are running have caught, the innermost last.
    caught: Vec<Failure>,
}

/// Where a step passes control.
enum Flow {
    Onward,
    Jump(Jump),
    Return(Returned),
}

enum Returned {
    Value(ScalarValue),
    Rows(Spool),
}

type Outcome<T = Flow> = Result<T, Failure>;

impl<'a> Interpreter<'a> {
    pub fn new(session: &'a mut Session, title: &'a str, returns: Option<&'a Returns>) -> Self {
        Self { session, title, returns, caught: Vec::new() }
    }

    /// A single value comes back in a column of this name.
    pub fn run(mut self, block: &Block, column: &str) -> Result<Output> {
        let returned = self.block(block).and_then(|flow| match flow {
            Flow::Return(returned) => Ok(returned),
            _ => self.returned_value(ScalarValue::Null).map_err(Failure::from),
        });
        match returned.map_err(|failure| failure.uncaught(self.title))? {
            Returned::Value(value) => Output::value(column, &value),
            Returned::Rows(rows) => Ok(Output::Spooled(rows)),
        }
    }

    fn scoped(&mut self, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let mark = self.session.settings.script.begin_scope();
        let outcome = work(self);
        self.session.settings.script.end_scope(mark);
        outcome
    }

    fn block(&mut self, block: &Block) -> Outcome {
        self.scoped(|this| {
            this.steps(&block.declarations)?;
            this.steps(&block.body).or_else(|failure| {
                let mut handlers = block.handlers.iter();
                let Some(handler) = handlers.find(|it| it.catches.iter().any(|catch| failure.is_caught_by(catch)))
                else {
                    return Err(failure);
                };
                failure.show_to_handler(&mut this.session.settings.script);
                this.caught.push(failure);
                let outcome = this.steps(&handler.body);
                this.caught.pop();
                outcome
            })
        })
    }

    fn steps(&mut self, steps: &[Step]) -> Outcome {
        for step in steps {
            match self.act(&step.action).map_err(|failure| failure.at(step.line))? {
                Flow::Onward => {}
                leaving => return Ok(leaving),
            }
        }
        Ok(Flow::Onward)
    }

    fn act(&mut self, action: &Action) -> Outcome {
        self.session.monitor.check_cancelled()?;
        match action {
            Action::Block(block) => return self.block(block),
            Action::Choose { branches, otherwise } => return self.choose(branches, otherwise),
            Action::Loop { rounds, body, label } => return self.repeat(rounds, body, label.as_ref()),
            Action::Jump(jump) => return Ok(Flow::Jump(jump.clone())),
            Action::Return(value) => {
                let value = value.as_ref().map_or(Ok(ScalarValue::Null), |value| self.session.evaluate(value));
                let returned = value.and_then(|value| self.returned_value(value));
                return returned.map(Flow::Return).map_err(Failure::of_expression);
            }
            Action::ReturnTable(source) => return Ok(Flow::Return(self.returned_rows(source)?)),
            Action::Raise(Some(exception)) => return Err(Failure::raised(exception)),
            Action::Raise(None) => self.caught.last().cloned().map_or(Ok(()), Err)?,
            Action::Nothing => {}
            Action::Declare { name, column_type, value: source } => {
                let value = source.as_ref().map_or(Ok(ScalarValue::Null), |source| self.value_of(source))?;
                let column_type =
                    column_type.or_else(|| source.as_ref().and_then(|source| literal_type(source, &value)));
                self.session.declare(name, column_type, value).map_err(Failure::of_expression)?;
            }
            Action::DeclareResultSet { name, rows } => {
                let rows = rows.as_ref().map(|source| self.session.rows_of(source)).transpose()?;
                self.session.settings.script.declare(name, Variable::ResultSet(rows));
            }
            Action::DeclareCursor { name, rows } => {
                self.session.settings.script.declare(name, Variable::Cursor(Arc::new(rows.clone()), None));
            }
            Action::Assign { name, value } => self.assign(name, value)?,
            Action::Open { cursor, using } => {
                let using = self.session.evaluate_all(using).map_err(Failure::of_expression)?;
                self.session.open(cursor, using)?;
            }
            Action::Fetch { cursor, into } => self.session.fetch(cursor, into)?,
            Action::Close { cursor } => self.session.close(cursor)?,
            Action::Sql { statement, into } => self.session.run_sql(statement, into)?,
        }
        Ok(Flow::Onward)
    }

    fn value_of(&mut self, source: &Source) -> Outcome<ScalarValue> {
        match source {
            Source::Expression(expr, _) => self.session.evaluate(expr).map_err(Failure::of_expression),
            Source::Statement(sql) => Ok(self.session.only_row(sql, 1)?.pop().unwrap_or(ScalarValue::Null)),
        }
    }

    fn value_as(&mut self, expr: &Expr, to: ColumnType) -> Outcome<ScalarValue> {
        self.session.evaluate(expr).and_then(|value| self.session.converted(value, to)).map_err(Failure::of_expression)
    }

    fn holds(&mut self, condition: &Condition) -> Outcome<bool> {
        let value =
            self.value_as(&condition.test, ColumnType::Boolean).map_err(|failure| failure.at(condition.line))?;
        Ok(value == ScalarValue::Boolean(Some(true)))
    }

    fn assign(&mut self, name: &String, source: &Source) -> Outcome<()> {
        if let Variable::ResultSet(_) = self.session.settings.script.get_mut(name)? {
            let rows = self.session.rows_of(source)?;
            *self.session.settings.script.get_mut(name)? = Variable::ResultSet(Some(rows));
            return Ok(());
        }
        let value = self.value_of(source)?;
        self.session.assign(std::slice::from_ref(name), vec![value]).map_err(Failure::of_expression)
    }

    fn choose(&mut self, branches: &[(Condition, Vec<Step>)], otherwise: &[Step]) -> Outcome {
        for (condition, steps) in branches {
            if self.holds(condition)? {
                return self.scoped(|this| this.steps(steps));
            }
        }
        self.scoped(|this| this.steps(otherwise))
    }

    fn repeat(&mut self, rounds: &Rounds, body: &[Step], label: Option<&String>) -> Outcome {
        match rounds {
            Rounds::Endless => self.run_rounds(body, label, |_| Ok(true)),
            Rounds::While(condition) => self.run_rounds(body, label, |this| this.holds(condition)),
            Rounds::Until(condition) => {
                let mut is_first = true;
                self.run_rounds(body, label, |this| Ok(std::mem::take(&mut is_first) || !this.holds(condition)?))
            }
            Rounds::Counted { name, first, last, is_reversed } => {
                let mut range = self.bound(first)?..=self.bound(last)?;
                self.run_rounds(body, label, |this| {
                    let next = if *is_reversed { range.next_back() } else { range.next() };
                    Ok(next.map(|count| this.session.settings.script.declare_value(name, count.into())).is_some())
                })
            }
            Rounds::Rows { name, rows } => {
                let mut rows = self.session.begin_rows(rows)?;
                let outcome = self.run_rounds(body, label, |this| {
                    let next = this.session.next_row(&mut rows)?;
                    Ok(next.map(|row| this.session.settings.script.declare(name, Variable::Row(row))).is_some())
                });
                if let Looped::Named(cursor) = rows {
                    self.session.close(&cursor)?;
                }
                outcome
            }
        }
    }

    fn bound(&mut self, expr: &Expr) -> Outcome<i64> {
        match self.value_as(expr, ColumnType::Int)? {
            ScalarValue::Int64(Some(bound)) => Ok(bound),
            _ => Err(Failure::of_expression(Error::invalid("a bound of the FOR loop is NULL; give it a number"))),
        }
    }

    /// `begin_round` says whether there is another, and declares its variable.
    fn run_rounds(
        &mut self,
        body: &[Step],
        label: Option<&String>,
        mut begin_round: impl FnMut(&mut Self) -> Outcome<bool>,
    ) -> Outcome {
        loop {
            self.session.monitor.check_cancelled()?;
            let flow = self.scoped(|this| match begin_round(this)? {
                true => this.steps(body),
                false => Ok(Flow::Jump(Jump { leaves: true, label: None })),
            })?;
            if let ControlFlow::Break(flow) = after_round(flow, label) {
                return Ok(flow);
            }
        }
    }

    fn returned_value(&self, value: ScalarValue) -> Result<Returned> {
        match self.returns {
            Some(Returns::Value { not_null: true, .. }) if value.is_null() => {
                Err(Error::invalid("its result is NULL, but is declared NOT NULL; RETURN a value"))
            }
            Some(Returns::Value { column_type, .. }) => {
                self.session.converted(value, *column_type).map(Returned::Value)
            }
            Some(Returns::Table(_)) if !value.is_null() => {
                Err(Error::invalid("it is declared to return a table; write RETURN TABLE(…)"))
            }
            Some(Returns::Table(columns)) if !columns.is_empty() => {
                self.session.as_declared(None, columns).map(Returned::Rows)
            }
            _ if value.data_type().is_null() => Ok(Returned::Value(ScalarValue::Utf8(None))),
            _ => Ok(Returned::Value(value)),
        }
    }

    fn returned_rows(&mut self, source: &Source) -> Result<Returned> {
        let rows = self.session.rows_of(source)?;
        match self.returns {
            Some(Returns::Value { .. }) => {
                Err(Error::invalid("it is declared to return one value; write RETURNS TABLE()"))
            }
            Some(Returns::Table(columns)) if !columns.is_empty() => self.session.as_declared(Some(rows), columns),
            _ => Ok(rows),
        }
        .map(Returned::Rows)
    }
}

/// Whether the loop with this label goes on and, if not, what follows it.
fn after_round(flow: Flow, label: Option<&String>) -> ControlFlow<Flow> {
    match flow {
        Flow::Onward => ControlFlow::Continue(()),
        Flow::Jump(jump) if jump.label.is_none() || jump.label.as_ref() == label => match jump.leaves {
            true => ControlFlow::Break(Flow::Onward),
            false => ControlFlow::Continue(()),
        },
        leaving => ControlFlow::Break(leaving),
    }
}

/// A variable that starts as `0.0` is a FLOAT, or it would round all its later values to one decimal.
fn literal_type(source: &Source, value: &ScalarValue) -> Option<ColumnType> {
    let is_literal = matches!(source, Source::Expression(_, text) if text.parse::<f64>().is_ok());
    (is_literal && matches!(value, ScalarValue::Decimal128(_, _, 1..))).then_some(ColumnType::Float)
}
