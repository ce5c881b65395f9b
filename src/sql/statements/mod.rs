//! Carries out the statements that write, by calling the same operations as the Rust API.

mod alter;
mod copy;
mod create;
mod dynamic;
mod elements;
mod insert;
mod many;
mod modify;
mod routine;
mod stage;
mod task;

use arrow::array::ArrayRef;
use arrow::array::timezone::Tz;
use datafusion::sql::sqlparser::ast::ObjectName;

pub(super) use self::copy::lock_for_load;
pub(super) use self::dynamic::{CustomReading, read_materialized_view, verify};
pub(crate) use self::dynamic::{LEAST_GAP, Round, due_at};
#[cfg(feature = "workers")]
pub(super) use self::insert::assigned;
pub(super) use self::many::change_for_each;
use super::command::{Alteration, Change, Command, Define, Point};
use super::constant::Constant;
use super::context::Context;
use super::convert::{OnError, convert};
use super::query::Planner;
use super::result::Output;
use super::settings::Settings;
use super::{point, scan};
use crate::catalog::{Lineage, ObjectKind};
use crate::error::{Error, ErrorKind, Result};
use crate::table::{At, OnRepeat, Publish, Statement};
use crate::types::{Column, Name, display_name};
use crate::version::Version;

/// A statement that is being carried out, with its session's settings.
struct Running<'a, 't> {
    statement: &'a mut Statement<'t>,
    settings: &'a Settings,
}

pub(super) fn change(statement: &mut Statement<'_>, settings: &Settings, change: &Change) -> Result<Output> {
    let mut running = Running { statement, settings };
    match change {
        Change::Insert(insert) => running.insert(insert),
        Change::Update { target, .. } | Change::Delete { target, .. } | Change::Merge { target, .. } => {
            running.modify(&target.name, change)
        }
        Change::Load(copy) => running.load(copy),
        Change::Unload(copy) => running.unload(copy),
        Change::Truncate { name, if_exists } => match running.lock_writable(name) {
            Err(error) if *if_exists && error.kind() == ErrorKind::NotFound && settings.branch.is_none() => {
                Output::done()
            }
            table => {
                let table = table?;
                running.statement.clear_load_history(&table)?;
                running.delete_all(&table, "TRUNCATE").and_then(|_| Output::done())
            }
        },
        Change::SetOffset { name, channel, position, expected } => {
            let table = running.lock_writable(name)?;
            let value = |label, expr| running.plan(|planner| Constant::evaluate(planner, label, expr));
            let (channel, position) =
                (value("the channel", channel)?.text()?, value("the offset", position)?.text_or_null()?);
            let expected = expected.as_deref().map(|expected| value("IF", expected)?.text_or_null()).transpose()?;
            running.statement.set_offset(
                &table,
                &channel,
                position.as_deref(),
                expected.as_ref().map(Option::as_deref),
            )?;
            Output::done()
        }
        Change::Restore { name, point } => {
            let table = running.lock_writable(name)?;
            let outcome = running.statement.restore(&table, &running.at(Some(point))?)?;
            Output::status(format!(
                "Restored {table}: {} rows written back, {} taken out.",
                outcome.inserted, outcome.deleted
            ))
        }
        Change::Publish { name, branch, audited_version, rebase } => {
            let table = running.statement.resolve_locked(&running.name(name)?, ObjectKind::Table)?;
            let audited =
                |version| running.plan(|planner| Constant::evaluate(planner, "VERSION", version)?.whole().map(Version));
            let conditions =
                Publish { audited_version: audited_version.as_deref().map(audited).transpose()?, rebase: *rebase };
            let outcome = running.statement.publish(&table, branch, &conditions)?;
            Output::counts([(INSERTED, outcome.inserted), (UPDATED, outcome.updated), (DELETED, outcome.deleted)])
        }
    }
}

const INSERTED: &str = "number of rows inserted";
const UPDATED: &str = "number of rows updated";
const DELETED: &str = "number of rows deleted";

pub(super) fn define(statement: &mut Statement<'_>, settings: &Settings, define: &Define) -> Result<Output> {
    let output = carry_out(Running { statement, settings }, define)?;
    if define.may_close_cycle() {
        dynamic::refuse_cycles_at_commit(statement);
    }
    Ok(output)
}

fn carry_out(mut running: Running<'_, '_>, define: &Define) -> Result<Output> {
    match define {
        Define::CreateDynamic(create) => {
            let (table, is_altered) = running.create_dynamic(create)?;
            report(&table, if is_altered { "altered" } else { "created" })
        }
        Define::ChangeDynamic(change) => running.change_dynamic(change),
        Define::Create(create) => report(&running.create(create)?, "created"),
        Define::CreateRoutine(create) => report(&running.create_routine(create)?, "created"),
        Define::ChangeRoutine(change) => running.change_routine(change),
        Define::Alter(alter) => running.alter(alter).and_then(|()| Output::done()),
        Define::Drop { kind, name, restrict, .. } => {
            let object = running.statement.resolve_locked(&running.name(name)?, *kind)?;
            if let Some(flavor) = object.object.flavor() {
                let remedy = format!("use DROP {}", flavor.noun().to_uppercase());
                return Err(Error::invalid(format!("{object} is not a plain table; {remedy}")));
            }
            let contents = running.statement.directory(|directory| directory.descendants(&object))?;
            if let Some(inner) =
                contents.iter().find(|inner| *restrict && inner.object.kind().depth() == 3 && !inner.is_hidden())
            {
                return Err(Error::invalid(format!(
                    "{object} still holds {inner}; drop that first, or leave out RESTRICT"
                )));
            }
            running.refuse_on_branch(&object)?;
            running.statement.drop_object(object.clone())?;
            report(&object, "dropped")
        }
        Define::EnableTasks(name) => running.enable_tasks(name).and_then(|()| Output::done()),
        Define::RefreshPipe { name, options, .. } => running.refresh_pipe(name, options),
        Define::Undrop { kind, name } => {
            let dropped = running.find_dropped(*kind, name)?;
            running.statement.undrop(dropped.clone())?;
            report(&dropped, "restored")
        }
    }
}

fn report(object: &Lineage, what_happened: &str) -> Result<Output> {
    let mut kind = object.object.noun();
    kind[..1].make_ascii_uppercase();
    Output::status(format!("{kind} {} successfully {what_happened}.", display_name(&object.object.name)))
}

/// Turns the failure that `IF EXISTS` or `IF NOT EXISTS` allows for into a success. Doing so after the fact also
/// covers another process getting there first.
pub(super) fn excuse(define: &Define, error: Error) -> Result<Output> {
    let allowed = match define {
        Define::Create(create) if create.if_not_exists => ErrorKind::AlreadyExists,
        Define::CreateRoutine(create) if create.if_not_exists => ErrorKind::AlreadyExists,
        Define::CreateDynamic(create) if create.if_not_exists => ErrorKind::AlreadyExists,
        Define::Drop { if_exists: true, .. } | Define::RefreshPipe { if_exists: true, .. } => ErrorKind::NotFound,
        Define::Alter(alter) => match alter.alteration {
            Alteration::CreateReference { if_not_exists: true, .. } => ErrorKind::AlreadyExists,
            _ => return Err(error),
        },
        _ => return Err(error),
    };
    if error.kind() == allowed { Output::excused(&error) } else { Err(error) }
}

/// The plan by which a statement would find its rows. Nothing is locked or changed.
pub(super) fn explain(context: &Context<'_>, explained: Command, options: scan::ExplainOptions) -> Result<Output> {
    let planner = context.planner();
    let plan = match explained {
        Command::Query(query) => planner.query(*query)?,
        Command::Change(Change::Insert(insert)) => {
            context.writable(&planner.name(&insert.name)?).and_then(|_| planner.query(*insert.rows))?
        }
        Command::Change(change) => modify::changed_rows(&planner, &change)?.plan,
        _ => return Err(Error::internal("only queries and changes parse after EXPLAIN")),
    };
    let plan = planner.physical(scan::keep_order(plan)?)?;
    if options.analyzes {
        planner.run(plan.clone())?.try_for_each(|batch| batch.map(drop))?;
    }
    scan::explain(&plan, &context.statement.monitor, options)
}

impl Running<'_, '_> {
    fn plan<T>(&self, work: impl FnOnce(&Planner<'_>) -> Result<T>) -> Result<T> {
        work(&Context::new(self.statement, self.settings).planner())
    }

    /// Plans a read whose rows will be written, and so consumes the streams in it.
    fn plan_consuming<P, T>(
        &mut self,
        plan: impl Fn(&Planner<'_>) -> Result<P>,
        start: impl FnOnce(&Planner<'_>, P) -> Result<T>,
    ) -> Result<T> {
        loop {
            let context = Context::new(self.statement, self.settings);
            let planned = plan(&context.planner())?;
            let (streams, mut has_moved_on) = (context.into_streams_read(), false);
            for stream in &streams {
                has_moved_on |= self.statement.lock(stream.object.id, &stream.to_string())?;
            }
            // Taking a lock moves the statement to a later version, at which all of its tables must be read.
            if !has_moved_on {
                streams.iter().try_for_each(|stream| self.statement.consume_stream(stream).map(drop))?;
                return self.plan(|planner| start(planner, planned));
            }
        }
    }

    fn name(&self, name: &ObjectName) -> Result<Name> {
        self.plan(|planner| planner.name(name))
    }

    fn at(&self, point: Option<&Point>) -> Result<At> {
        point.map_or(Ok(At::Now), |point| self.plan(|planner| point::at(planner, self.statement.now_micros, point)))
    }

    fn zone(&self) -> Result<Tz> {
        self.settings.engine.zone()
    }

    fn writable(&self, name: &ObjectName) -> Result<Lineage> {
        Context::new(self.statement, self.settings).writable(&self.name(name)?)
    }

    fn lock_writable(&mut self, name: &ObjectName) -> Result<Lineage> {
        let (name, settings) = (self.name(name)?, self.settings);
        self.statement.locked(|statement| Context::new(statement, settings).writable(&name))
    }

    /// Work on a branch must leave main as it is, and a table's name and columns are common to both.
    fn refuse_on_branch(&self, changed: &Lineage) -> Result<()> {
        let holds_lasting_rows = changed.object.kind().can_be_undropped() && changed.object.owner().is_none();
        match self.settings.branch.as_ref().filter(|_| holds_lasting_rows) {
            Some(branch) => Err(Error::unsupported(format!(
                "{changed} cannot be dropped, replaced or redefined on the branch {} alone; USE BRANCH main first",
                branch.text
            ))),
            None => Ok(()),
        }
    }

    fn delete_all(&mut self, table: &Lineage, operation: &str) -> Result<u64> {
        let mut writer = self.statement.writer(&self.statement.snapshot(table, &At::Now)?, OnRepeat::Fail)?;
        writer.delete_all();
        Ok(self.statement.finish(writer, operation)?.deleted)
    }
}

/// Converts values as assigning them to the column does.
fn assign(values: &ArrayRef, column: &Column, zone: Tz) -> Result<ArrayRef> {
    convert(values, column.column_type, zone, OnError::Fail)
        .map_err(|error| error.within(format_args!("column {column}")))
}
