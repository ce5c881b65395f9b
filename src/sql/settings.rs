//! What a session remembers between statements: parameters, variables, the branch, and recent statement ids.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::ScalarValue;
use parking_lot::Mutex;

use super::constant::Constant;
use super::files::Registrations;
use super::query;
use super::recall::Recorder;
use super::script::Variables;
use super::statements::CustomReading;
use super::tasks::TaskCall;
use crate::error::{Error, Result};
use crate::table::Database;
use crate::types::{Identifier, suggestion};
use crate::version::{ObjectId, StatementId};
use crate::warehouse::Claim;

const REMEMBERED_STATEMENTS: usize = 1000;
const MIN_MEMORY_LIMIT: u64 = 16 << 20;

/// The session's parameters, as `ALTER SESSION` sets them.
#[derive(Clone)]
pub(super) struct Parameters {
    pub autocommit: bool,
    pub aborts_on_error: bool,
    pub refuses_ambiguous_merge: bool,
    pub refuses_ambiguous_update: bool,
    pub uses_cached_results: bool,
    reorders_joins: bool,
    lock_timeout: Duration,
    memory_limit: u64,
    time_zone: String,
    pub query_tag: String,
}

impl Parameters {
    /// Each parameter's name, value and meaning.
    pub fn list(&self) -> [(&'static str, String, &'static str); 10] {
        [
            ("AUTOCOMMIT", self.autocommit.to_string(), "Whether a change outside BEGIN commits by itself"),
            (
                "ERROR_ON_NONDETERMINISTIC_MERGE",
                self.refuses_ambiguous_merge.to_string(),
                "Whether MERGE fails if several source rows change one row",
            ),
            (
                "ERROR_ON_NONDETERMINISTIC_UPDATE",
                self.refuses_ambiguous_update.to_string(),
                "Whether UPDATE fails if a row joins several others",
            ),
            ("LOCK_TIMEOUT", self.lock_timeout.as_secs().to_string(), "Seconds to wait for a lock"),
            ("MEMORY_LIMIT", self.memory_limit.to_string(), "Bytes for caches, sorts and merges together"),
            ("QUERY_TAG", self.query_tag.clone(), "A label for the session's statements"),
            ("REORDER_JOINS", self.reorders_joins.to_string(), "Whether joins are ordered by cost, or run as written"),
            ("TIMEZONE", self.time_zone.clone(), "The zone in which instants are read and shown"),
            (
                "TRANSACTION_ABORT_ON_ERROR",
                self.aborts_on_error.to_string(),
                "Whether a failed statement rolls back its whole transaction",
            ),
            (
                "USE_CACHED_RESULT",
                self.uses_cached_results.to_string(),
                "Whether a repeated query may reuse its result",
            ),
        ]
    }

    fn set(&mut self, name: &str, value: &Constant) -> Result<()> {
        match name {
            "AUTOCOMMIT" => self.autocommit = value.boolean()?,
            "ERROR_ON_NONDETERMINISTIC_MERGE" => self.refuses_ambiguous_merge = value.boolean()?,
            "ERROR_ON_NONDETERMINISTIC_UPDATE" => self.refuses_ambiguous_update = value.boolean()?,
            "LOCK_TIMEOUT" => self.lock_timeout = Duration::from_secs(value.whole()?),
            "MEMORY_LIMIT" => self.memory_limit = parse_size(&value.text()?)?,
            "QUERY_TAG" => self.query_tag = value.text()?,
            "REORDER_JOINS" => self.reorders_joins = value.boolean()?,
            "TIMEZONE" => self.time_zone = value.text()?,
            "TRANSACTION_ABORT_ON_ERROR" => self.aborts_on_error = value.boolean()?,
            "USE_CACHED_RESULT" => self.uses_cached_results = value.boolean()?,
            _ => {
                let nearest = suggestion(name, self.list().map(|(name, ..)| name));
                return Err(Error::invalid(format!(
                    "invalid parameter {name}: SHOW PARAMETERS lists those of a session{nearest}"
                )));
            }
        }
        Ok(())
    }
}

/// A size such as `2GB` or `512 MiB`. Units go up by 1024.
pub(crate) fn size_in_bytes(text: &str) -> Option<u64> {
    let upper = text.to_uppercase();
    let (number, unit) = upper.split_at(upper.find(char::is_alphabetic).unwrap_or(upper.len()));
    let power = ["", "K", "M", "G", "T"]
        .iter()
        .position(|prefix| *prefix == unit.trim().trim_end_matches("IB").trim_end_matches('B'));
    number
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| *number >= 0.0)
        .zip(power)
        .map(|(number, power)| (number * 1024_f64.powi(power as i32)) as u64)
}

pub(crate) fn parse_size(text: &str) -> Result<u64> {
    size_in_bytes(text).filter(|bytes| *bytes >= MIN_MEMORY_LIMIT).ok_or_else(|| {
        Error::invalid(format!("MEMORY_LIMIT cannot be '{text}'; give a size of at least 16MB, such as '2GB'"))
    })
}

pub(super) struct Settings {
    pub parameters: Parameters,
    pub defaults: Parameters,
    pub engine: query::Engine,
    pub variables: BTreeMap<String, ScalarValue>,
    pub script: Variables,
    pub registered: Registrations,
    pub branch: Option<Identifier>,
    /// Oldest first.
    pub statements: VecDeque<StatementId>,
    /// Likewise each COPY into a table, with that table.
    pub copies: Mutex<VecDeque<(ObjectId, StatementId)>>,
    pub recorder: Arc<Recorder>,
    /// The run that the session is part of.
    pub task: Option<Arc<TaskCall>>,
    /// What names mean, if these are the settings of a custom table's refresh.
    pub custom: Option<CustomReading>,
}

impl Settings {
    pub fn new(database: &Database) -> Self {
        let defaults = Parameters {
            autocommit: true,
            aborts_on_error: false,
            refuses_ambiguous_merge: true,
            refuses_ambiguous_update: false,
            uses_cached_results: true,
            reorders_joins: true,
            lock_timeout: database.lock_timeout(),
            memory_limit: database.engine().memory_limit(),
            time_zone: database.time_zone(),
            query_tag: String::new(),
        };
        let mut engine = query::Engine::new();
        engine.set_memory_limit(database.engine().working_memory() as usize);
        Self {
            parameters: defaults.clone(),
            defaults,
            engine,
            variables: BTreeMap::new(),
            script: Variables::default(),
            registered: Registrations::default(),
            branch: None,
            statements: VecDeque::new(),
            copies: Mutex::default(),
            recorder: Recorder::new(database),
            task: None,
            custom: None,
        }
    }

    /// `None` if statements run in this process.
    pub fn warehouse(&self) -> Option<&Claim> {
        self.engine.warehouse.as_ref()
    }

    /// Sets all of the parameters or none. One without a value goes back to its default.
    pub fn set_parameters(&mut self, database: &Database, values: Vec<(String, Option<Constant>)>) -> Result<()> {
        let mut parameters = self.parameters.clone();
        for (name, value) in values {
            let default =
                || self.defaults.list().into_iter().find(|(known, ..)| *known == name).map(|(_, default, _)| default);
            parameters.set(&name, &value.unwrap_or_else(|| Constant::new(&name, ScalarValue::Utf8(default()))))?;
        }
        self.engine.set_time_zone(&parameters.time_zone)?;
        self.engine.time_zone().clone_into(&mut parameters.time_zone);
        self.engine.reorders_joins = parameters.reorders_joins;
        database.set_time_zone(&parameters.time_zone);
        database.set_lock_timeout(parameters.lock_timeout);
        if parameters.memory_limit != self.parameters.memory_limit {
            database.engine().set_memory_limit(parameters.memory_limit);
            self.engine.set_memory_limit(database.engine().working_memory() as usize);
        }
        self.parameters = parameters;
        Ok(())
    }

    pub fn set_parameters_from_text(&mut self, database: &Database, values: &BTreeMap<String, String>) -> Result<()> {
        let constant =
            |(name, value): (&String, &String)| (name.clone(), Some(Constant::new(name, value.as_str().into())));
        self.set_parameters(database, values.iter().map(constant).collect())
    }

    pub fn remember_copy(&self, table: ObjectId, statement: StatementId) {
        let mut copies = self.copies.lock();
        if copies.len() == REMEMBERED_STATEMENTS {
            copies.pop_front();
        }
        copies.push_back((table, statement));
    }

    pub fn remember(&mut self, statement: StatementId) {
        if self.statements.len() == REMEMBERED_STATEMENTS {
            self.statements.pop_front();
        }
        self.statements.push_back(statement);
    }
}
