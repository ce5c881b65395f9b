//! Refreshes the tables of a graph to one moment, each in a commit of its own.
//!
//! All of them are locked before the moment is chosen, so none can get ahead of it. Each is let go as soon as it is
//! refreshed: those downstream read it at the version that this round gave it, whatever happens to it afterwards.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::due::due_at;
use super::graph::{Round, Step};
use super::refresh::{Moment, refresh_table};
use crate::catalog::{Durability, Ending, Flavor, Lineage, Refresh, RefreshTrigger, Suspension};
use crate::error::{Error, ErrorKind, Result};
use crate::table::{Statement, Transaction};
use crate::version::{ObjectId, Stamp, StatementId};
use crate::{Database, Monitor};

const FAILURES_TO_SUSPEND: u32 = 5;

struct Run<'a> {
    database: Database,
    moment: Moment,
    /// Each holds its table's lock.
    transactions: HashMap<ObjectId, Transaction>,
    failures: HashMap<ObjectId, Error>,
    done: Vec<Refresh>,
    is_settled: bool,
    /// Whether the targets are rebuilt.
    is_full: bool,
    /// The statement that stands for the last table's commit.
    known_as: Option<StatementId>,
    on_release: &'a dyn Fn(ObjectId),
}

impl Round {
    /// Returns the record of each table's refresh, or the first failure of a target.
    pub fn run_by_hand(
        self,
        database: &Database,
        monitor: &Monitor,
        statement: StatementId,
        is_full: bool,
    ) -> Result<Vec<Refresh>> {
        let run = self.lock(database, monitor, None, RefreshTrigger::Manual)?;
        let run = self.run(Run { is_full, known_as: Some(statement), ..run })?;
        Ok(run.done)
    }

    /// Refreshes what a new table reads, and moves its statement on past that.
    pub fn run_for_creation(self, statement: &mut Statement<'_>) -> Result<Moment> {
        let caller = Some(statement.transaction());
        let run = self.run(self.lock(statement.database(), &statement.monitor, caller, RefreshTrigger::Creation)?)?;
        statement.move_on().map(|()| run.moment)
    }

    /// Returns the records, if no table had anything to do or will have until the database changes.
    pub fn run_on_schedule(
        self,
        database: &Database,
        monitor: &Monitor,
        on_release: &dyn Fn(ObjectId),
    ) -> Result<Option<Vec<Refresh>>> {
        let run = match self.lock(database, monitor, None, RefreshTrigger::Scheduled) {
            Err(error) if error.kind() == ErrorKind::Locked => return Ok(None),
            run => Run { on_release, ..run? },
        };
        // While the locks were awaited, a user or another server may have refreshed or suspended the tables.
        let is_wanted = database.autocommit(|statement| {
            let mut is_wanted = true;
            for step in &self.steps {
                let table = statement.live(step.table.object.id, &step.table.to_string())?;
                is_wanted &= table.dynamic()?.suspension.is_none();
                is_wanted &= !step.is_target || is_due(statement, &table)?;
            }
            Ok(is_wanted)
        })?;
        if !is_wanted {
            return Ok(None);
        }
        let run = self.run(run)?;
        Ok((run.is_settled && run.done.iter().all(|refresh| refresh.ending == Ending::NO_DATA)).then_some(run.done))
    }

    fn lock(
        &self,
        database: &Database,
        monitor: &Monitor,
        caller: Option<&Transaction>,
        trigger: RefreshTrigger,
    ) -> Result<Run<'static>> {
        let (own, mut transactions) = (database.connect(), HashMap::new());
        // Downstream first, so that waiting for a slow table holds up none of those that it reads.
        let mut order: Vec<&Step> = self.steps.iter().collect();
        order.sort_by_key(|step| std::cmp::Reverse((step.depth, step.table.object.id)));
        for Step { table, is_target, .. } in order {
            // Whoever has the scheduler's target is most likely refreshing it.
            let gives_way = *is_target && trigger == RefreshTrigger::Scheduled;
            own.set_lock_timeout(if gives_way { Duration::ZERO } else { database.lock_timeout() });
            let mut transaction = Transaction::new(&own, false, Some(monitor.clone()))?;
            transactions.values().chain(caller).try_for_each(|held| transaction.is_awaited_by(held))?;
            transaction.run(|statement| statement.lock(table.object.id, &table.to_string()))?;
            transactions.insert(table.object.id, transaction);
        }
        own.set_lock_timeout(database.lock_timeout());
        let catalog = &database.engine().catalog;
        let (head, pin) = catalog.pin_head()?;
        let data = Stamp { version: head.version, micros: catalog.now(head) };
        Ok(Run {
            database: own,
            moment: Moment { data, trigger, refreshed: HashMap::new(), _pin: Arc::new(pin) },
            transactions,
            failures: HashMap::new(),
            done: Vec::new(),
            is_settled: true,
            is_full: false,
            known_as: None,
            on_release: &|_| {},
        })
    }

    fn run<'a>(&self, mut run: Run<'a>) -> Result<Run<'a>> {
        for (position, step) in self.steps.iter().enumerate() {
            let id = step.table.object.id;
            let Some(mut transaction) = run.transactions.remove(&id) else { continue };
            if let Some(statement) = run.known_as.filter(|_| position + 1 == self.steps.len()) {
                transaction.also_known_as(statement);
            }
            if let Err(error) = run.take_step(step, transaction) {
                if error.kind() == ErrorKind::Cancelled {
                    return Err(error);
                }
                run.failures.insert(id, error);
            }
            (run.on_release)(id);
        }
        let failure = self.steps.iter().rev().find_map(|step| run.failures.remove(&step.table.object.id));
        failure.map_or(Ok(run), Err)
    }
}

fn is_due(statement: &Statement<'_>, table: &Lineage) -> Result<bool> {
    let state = statement.directory(|directory| directory.reader.refresh_state(table.object.id))?;
    Ok(due_at(table.dynamic()?, state) <= statement.now_micros)
}

impl Run<'_> {
    fn take_step(&mut self, step: &Step, mut transaction: Transaction) -> Result<()> {
        let (id, label) = (step.table.object.id, step.table.to_string());
        let (table, has_failed_lately, now) = transaction.run(|statement| {
            let table = statement.live(id, &label)?;
            let failures = statement.directory(|directory| directory.reader.refresh_state(id))?.failures;
            Ok((table.clone(), failures > 0 && !is_due(statement, &table)?, statement.now_micros))
        })?;
        let begun = Refresh::begun(&table, self.moment.trigger, self.moment.data, now);
        if let Some(cause) = step.upstream.iter().find_map(|upstream| self.failures.get(upstream)).cloned() {
            let error = cause.within(format_args!("{label} was not refreshed, since a table upstream failed"));
            self.record(Refresh { ending: Ending::upstream_failed(&error), ..begun })?;
            return Err(error);
        }
        // However many tables read it, a failing table is tried only as often as it would be alone.
        if has_failed_lately && self.moment.trigger == RefreshTrigger::Scheduled {
            return Err(Error::invalid(format!("the last refresh of {label} failed; see its history")));
        }
        self.database.set_time_zone(&table.dynamic()?.time_zone);
        let is_full = self.is_full && step.is_target;
        let done = match transaction.run(|statement| refresh_table(statement, &table, &self.moment, is_full)) {
            Ok(done) => done,
            Err(error) => return self.fail(&table, begun, error, Some(transaction)),
        };
        if done.record.ending == Ending::NO_DATA {
            self.record(done.record.clone())?;
        }
        match transaction.commit() {
            Ok(version) => self.moment.refreshed.insert(id, version.unwrap_or(self.moment.data.version)),
            Err(error) => return self.fail(&table, begun, error, None),
        };
        self.is_settled &= done.is_settled;
        self.done.push(done.record);
        Ok(())
    }

    /// Returns how many scheduled refreshes in a row have failed.
    fn record(&self, refresh: Refresh) -> Result<u32> {
        let catalog = &self.database.engine().catalog;
        let refresh = Refresh { ended_at: catalog.clock.now_micros(), ..refresh };
        catalog.write(Durability::Deferred, |writer| writer.record_refresh(refresh)).map(|state| state.failures)
    }

    /// Records the failure while `held` still has the lock, and returns it.
    fn fail(&self, table: &Lineage, begun: Refresh, error: Error, held: Option<Transaction>) -> Result<()> {
        let ending = if error.kind() == ErrorKind::Cancelled { Ending::Cancelled } else { Ending::failed(&error) };
        let failures = self.record(Refresh { ending, ..begun });
        drop(held);
        let suspends = self.moment.trigger == RefreshTrigger::Scheduled
            && table.object.flavor() == Some(Flavor::DynamicTable)
            && failures.is_ok_and(|failures| failures >= FAILURES_TO_SUSPEND);
        if suspends {
            self.database.autocommit(|statement| {
                let current = statement.locked(|it| it.live(table.object.id, &table.to_string()))?;
                statement.alter(&current, |object| {
                    object.dynamic_mut().into_iter().for_each(|it| it.suspension = Some(Suspension::ByFailures));
                })
            })?;
        }
        Err(error.within(format_args!("cannot refresh {table}")))
    }
}
