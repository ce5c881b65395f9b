//! The service's duty to refresh dynamic tables in time, each graph on a thread of its own.
//!
//! What it holds in memory only tells it when to look: a round decides under its locks whether a table is still due.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use crate::catalog::{Directory, Durability, Flavor, Lineage, Refresh, RefreshState};
use crate::error::Result;
use crate::service::Duty;
use crate::sql::{LEAST_GAP, Round, due_at, with_deep_stack};
use crate::store::no_thread;
use crate::table::{Engine, is_unchanged};
use crate::version::{ObjectId, Version};
use crate::{Database, Monitor};

const MAX_ROUNDS_AT_ONCE: usize = 16;
const PAUSE_WHILE_BUSY: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Scheduler {
    /// The tables that ask for refreshes themselves, as of `looked_at`.
    roots: Vec<Root>,
    looked_at: Version,
    /// The tables that rounds of this service have yet to refresh.
    busy: Arc<Mutex<HashSet<ObjectId>>>,
    rounds: HashMap<ObjectId, JoinHandle<Option<Vec<Refresh>>>>,
    started_at: HashMap<ObjectId, i64>,
    /// For each root, the records of its last round, if that found nothing to do at `looked_at`.
    idle: HashMap<ObjectId, Vec<Refresh>>,
    rest: Option<Duration>,
}

struct Root {
    table: Lineage,
    /// Itself, and the tables upstream.
    graph: Vec<ObjectId>,
}

impl Duty for Scheduler {
    fn take_turn(&mut self, database: &Database, monitor: &Monitor) -> Result<bool> {
        self.rest = None;
        for (root, round) in self.rounds.extract_if(|_, round| round.is_finished()) {
            self.idle.extend(round.join().ok().flatten().map(|records| (root, records)));
        }
        let states = self.look(database)?;
        self.idle.retain(|_, records| records.iter().all(|record| record.data_version == self.looked_at));
        // A materialized view has no lag to report, so once it is found current it waits for the next change.
        let is_view = |root: &Root| root.table.object.flavor() == Some(Flavor::MaterializedView);
        self.roots.retain(|root| !(is_view(root) && self.idle.contains_key(&root.table.object.id)));
        let now = database.engine().catalog.clock.now_micros();
        let has_failed = |id| states.get(id).is_some_and(|state| state.failures > 0);
        let mut queue = Vec::new();
        for (position, root) in self.roots.iter().enumerate() {
            let id = root.table.object.id;
            let (dynamic, state) = (root.table.dynamic()?, states.get(&id).copied().unwrap_or_default());
            // An attempt that a failure upstream ended is not repeated sooner than one that failed by itself.
            let was_held_up =
                state.attempted_at > state.data.map(|data| data.micros) && root.graph.iter().any(has_failed);
            let state = RefreshState { failures: state.failures.max(was_held_up.into()), ..state };
            let earliest = self.started_at.get(&id).map_or(i64::MIN, |last| last + LEAST_GAP);
            queue.push((due_at(dynamic, state).max(earliest), position));
        }
        // The largest graphs first, since their rounds serve the tables upstream too.
        queue.sort_by_key(|(due, position)| (std::cmp::Reverse(self.roots[*position].graph.len()), *due));
        let next = queue.iter().map(|(due, _)| *due).filter(|due| *due > now).min();
        self.rest = next.map(|next| Duration::from_micros(next.abs_diff(now)));
        for (_, position) in queue.into_iter().filter(|(due, _)| *due <= now) {
            monitor.check_cancelled()?;
            self.rest = Some(self.rest.map_or(PAUSE_WHILE_BUSY, |rest| rest.min(PAUSE_WHILE_BUSY)));
            self.serve(position, database, monitor, now)?;
        }
        Ok(false)
    }

    fn next_turn_in(&self) -> Option<Duration> {
        self.rest
    }

    fn has_work_under_way(&self) -> bool {
        !self.rounds.is_empty()
    }
}

impl Scheduler {
    /// Reads the definitions again if the database has changed, and returns each table's state.
    fn look(&mut self, database: &Database) -> Result<HashMap<ObjectId, RefreshState>> {
        let engine = database.engine();
        engine.catalog.read(|reader| {
            let head = reader.head()?;
            if head.version != self.looked_at {
                let (version, now_micros, scope) = (head.version, engine.catalog.now(head), &database.scope());
                self.roots = load_roots(engine, Directory { reader, version, now_micros, scope })?;
                self.looked_at = version;
                self.started_at.retain(|_, started_at| *started_at + LEAST_GAP > engine.catalog.clock.now_micros());
            }
            if self.roots.is_empty() { Ok(HashMap::new()) } else { reader.refresh_states() }
        })
    }

    fn serve(&mut self, position: usize, database: &Database, monitor: &Monitor, now: i64) -> Result<()> {
        let Root { table, graph } = &self.roots[position];
        let id = table.object.id;
        let is_busy = self.rounds.contains_key(&id) || graph.iter().any(|id| self.busy.lock().contains(id));
        if is_busy || self.rounds.len() == MAX_ROUNDS_AT_ONCE {
            return Ok(());
        }
        self.started_at.insert(id, now);
        if let Some(records) = self.idle.get(&id) {
            return repeat_idle(database, records, now);
        }
        self.busy.lock().extend(graph);
        let held = Held { busy: self.busy.clone(), tables: Mutex::new(graph.clone()) };
        let (database, halt, table) = (database.connect(), monitor.with_own_figures(), table.clone());
        let work = move || {
            let outcome = with_deep_stack(|| {
                let round = database.autocommit(|statement| {
                    let current = statement.live(id, &table.to_string())?;
                    Round::ending_in(statement, vec![current])
                })?;
                round.run_on_schedule(&database, &halt, &|table| held.release(table))
            });
            outcome.inspect_err(|error| tracing::warn!("{error}")).ok().flatten()
        };
        let thread = std::thread::Builder::new().name("firndb-refresh".into()).spawn(work);
        let thread = thread.map_err(no_thread)?;
        self.rounds.insert(id, thread);
        Ok(())
    }
}

/// The service has cancelled the rounds by now.
impl Drop for Scheduler {
    fn drop(&mut self) {
        self.rounds.drain().for_each(|(_, round)| _ = round.join());
    }
}

/// The tables that one round keeps others of this service from waiting for.
struct Held {
    busy: Arc<Mutex<HashSet<ObjectId>>>,
    tables: Mutex<Vec<ObjectId>>,
}

impl Held {
    fn release(&self, table: ObjectId) {
        self.tables.lock().extract_if(.., |held| *held == table).for_each(|held| _ = self.busy.lock().remove(&held));
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.tables.get_mut().iter().for_each(|table| _ = self.busy.lock().remove(table));
    }
}

/// While the database stays at the version at which a graph had nothing to do, no lock or plan is needed to say so again.
fn repeat_idle(database: &Database, records: &[Refresh], now: i64) -> Result<()> {
    database.engine().catalog.write(Durability::Deferred, |writer| {
        let head = writer.head()?.version;
        for record in records.iter().filter(|record| record.data_version == head) {
            let data_micros = now.max(record.data_micros);
            writer.record_refresh(Refresh { data_micros, started_at: now, ended_at: now, ..record.clone() })?;
        }
        Ok(())
    })
}

fn load_roots(engine: &Engine, directory: Directory<'_>) -> Result<Vec<Root>> {
    let mut roots = Vec::new();
    for table in directory.dynamic_tables()? {
        let dynamic = table.dynamic()?;
        let asks = match dynamic.flavor {
            Flavor::DynamicTable => dynamic.lag.seconds().is_some(),
            Flavor::MaterializedView => may_be_behind(engine, directory, &table)?,
        };
        let upstream = if asks { directory.upstream_of(dynamic)? } else { continue };
        let graph = || upstream.iter().chain([&table]).map(|table| &table.object);
        if graph().all(|table| table.dynamic().is_some_and(|dynamic| dynamic.suspension.is_none())) {
            roots.push(Root { graph: graph().map(|table| table.id).collect(), table: table.clone() });
        }
    }
    Ok(roots)
}

fn may_be_behind(engine: &Engine, directory: Directory<'_>, view: &Lineage) -> Result<bool> {
    let Some(last) = &view.dynamic()?.refreshed else { return Ok(true) };
    let state = directory.reader.refresh_state(view.object.id)?;
    let Some(checked) = state.data else { return Ok(true) };
    for id in &last.named {
        if directory.live(*id)?.is_none_or(|named| named.outwards().any(|it| it.altered.version > checked.version)) {
            return Ok(true);
        }
    }
    for offset in last.offsets.iter().filter(|offset| last.named.contains(&offset.table)) {
        if !is_unchanged(engine, directory, offset)? {
            return Ok(true);
        }
    }
    Ok(false)
}
