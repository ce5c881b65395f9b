//! A session: runs statements one after another, and keeps the transaction that they are in.

mod dynamic;
mod export;
mod host;
mod pipe;
mod prepared;
mod task;
mod transactions;
mod warehouse;
mod warehouse_options;

pub use self::prepared::Prepared;
use self::transactions::Transactions;
use super::command::{self, Command};
use super::constant::Properties;
use super::context::Context;
use super::recall::{Recording, answer_query};
use super::result::Output;
use super::settings::Settings;
use super::syntax::with_deep_stack;
use super::{QueryResult, clustering, describe, loading, scan, statements};
use crate::Monitor;
use crate::catalog::{ObjectKind, Reader};
use crate::error::{Error, Result};
use crate::table::Database;
use crate::version::StatementId;
use crate::warehouse::Claim;

/// Runs SQL, in Snowflake's dialect, on its own connection to a database.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// let mut session = firndb::Session::new(&firndb::Database::open(directory.path())?)?;
/// session.execute("CREATE TABLE t AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 1000))")?;
/// for batch in session.execute("SELECT n FROM t WHERE n < 3")? {
///     assert_eq!(batch?.num_rows(), 3);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Session {
    pub(super) database: Database,
    pub(super) settings: Settings,
    pub(super) monitor: Monitor,
    transactions: Transactions,
}

pub(super) type Answer = (Output, StatementId);

impl Session {
    /// Starts in the schema `MAIN.PUBLIC` and the time zone UTC.
    pub fn new(database: &Database) -> Result<Self> {
        let database = database.connect();
        Ok(Self {
            settings: Settings::new(&database),
            database,
            monitor: Monitor::default(),
            transactions: Transactions::default(),
        })
    }

    /// Runs one statement. If it fails it changes nothing, and any open transaction stays open. A procedure or
    /// block is not atomic: that holds for each statement in it.
    pub fn execute(&mut self, sql: &str) -> Result<QueryResult> {
        self.begin_afresh();
        self.perform(sql, |session| session.run(command::parse(sql)?, sql))
    }

    /// Stops following the last statement, whose result may still be open.
    fn begin_afresh(&self) {
        self.settings.warehouse().into_iter().for_each(Claim::move_on);
        self.monitor.reset();
    }

    /// Runs a statement of the user's or of a script, and records it.
    pub(super) fn perform(&mut self, sql: &str, run: impl FnOnce(&mut Self) -> Result<Answer>) -> Result<QueryResult> {
        let mut recording = Recording::begin(sql, &self.database, &self.settings, &self.monitor);
        let answer = with_deep_stack(|| run(self));
        self.settings.warehouse().into_iter().for_each(|claim| recording.ran_on(claim));
        if answer.is_err() && self.settings.parameters.aborts_on_error {
            self.transactions.abort();
        }
        let (output, statement) = match answer {
            Ok(answer) => answer,
            Err(error) => {
                let error = error.reworded(|message| super::secrets::hidden(message).into());
                recording.refused(&error, &self.database);
                return Err(error);
            }
        };
        self.settings.remember(statement);
        Ok(QueryResult::new(output, statement, &self.monitor, recording))
    }

    /// Shows the progress of whichever statement is running, and can cancel it, from any thread.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// The value of the parameter `TIMEZONE`.
    pub fn time_zone(&self) -> &str {
        self.settings.engine.time_zone()
    }

    /// Whether a transaction awaits `COMMIT` or `ROLLBACK`. Dropping the session rolls it back.
    pub fn in_transaction(&self) -> bool {
        self.transactions.is_any_open()
    }

    /// Finds the rows of the table with this full name that pass a query's filters.
    pub(crate) fn matching_rows(&mut self, query: &str, table: &str) -> Result<scan::MatchingRows> {
        let find =
            |context: &Context<'_>| scan::MatchingRows::find(&context.planner(), *command::parse_query(query)?, table);
        with_deep_stack(|| self.read(find)).map(|(rows, _)| rows)
    }

    pub(super) fn run(&mut self, command: Command, sql: &str) -> Result<Answer> {
        match command {
            Command::Query(query) => self.read(|context| {
                let output = answer_query(context, sql, *query)?;
                context.settings.warehouse().into_iter().for_each(Claim::keep_for_result);
                Ok(output)
            }),
            Command::Explain(explained, options) => {
                self.read(|context| statements::explain(context, *explained, options))
            }
            Command::Show(show) => self.read(|context| describe::show(context, &show)?.into_output()),
            Command::Describe(kind, name) => {
                self.read(|context| describe::describe(context, kind, &name)?.into_output())
            }
            Command::DescribeSearch(name) => {
                self.read(|context| describe::search_optimization(context, &name)?.into_output())
            }
            Command::DescribeRoutine(name) => {
                self.read(|context| describe::describe_routine(context, &name)?.into_output())
            }
            Command::Script(script) => self.run_script(script),
            Command::Change(change) => {
                self.change(|statement, settings| statements::change(statement, settings, &change))
            }
            Command::Define(define) => {
                self.refuse_if_aborted()?;
                self.commit(None)?;
                let outcome = self.statement(|statement, settings| statements::define(statement, settings, &define));
                outcome.or_else(|error| self.answer(statements::excuse(&define, error)?))
            }
            Command::Recluster { name, if_exists } => {
                self.refuse_if_aborted()?;
                self.commit(None)?;
                let (table, _) = self.read(|context| clustering::table_to_recluster(context, &name, if_exists))?;
                let report = table.map(|table| self.database.recluster(table, &self.monitor)).transpose()?;
                self.answer(clustering::report(report.unwrap_or_default())?)
            }
            Command::Files(command) => self.read(|context| loading::file_command(context, &command)?.into_output()),
            Command::Dynamic(command) => self.dynamic_command(command),
            Command::Export(command) => self.export_command(*command),
            Command::Warehouse(command) => self.warehouse_command(*command),
            Command::Task(command) => self.task_command(command),
            Command::Vacuum { is_dry_run } => {
                let report = self.database.run_vacuum(is_dry_run, &self.monitor)?;
                let counts = [
                    ("objects_purged", report.objects_purged),
                    ("files_deleted", report.files_deleted),
                    ("bytes_freed", report.bytes_freed),
                ];
                self.answer(Output::counts(counts)?)
            }
            Command::Begin => self.begin().and_then(|()| self.answer(Output::done()?)),
            Command::Commit | Command::Rollback => self.end(matches!(command, Command::Commit)),
            Command::SetVariables(variables) => {
                let evaluate = |context: &Context<'_>| {
                    let planner = context.planner();
                    variables
                        .into_iter()
                        .map(|(name, value)| Ok((name, value.map(|value| planner.constant(value)).transpose()?)))
                        .collect::<Result<Vec<_>>>()
                };
                let (values, id) = self.read(evaluate)?;
                for (name, value) in values {
                    match value {
                        Some(value) => self.settings.variables.insert(name.text, value),
                        None => self.settings.variables.remove(&name.text),
                    };
                }
                Ok((Output::done()?, id))
            }
            Command::SetParameters(properties) => {
                let sets_autocommit = properties.iter().any(|(name, _)| name == "AUTOCOMMIT");
                if sets_autocommit && self.transactions.is_in_script() {
                    return Err(Error::invalid("AUTOCOMMIT cannot change inside a procedure or block; set it before"));
                }
                let (values, id) = self.read(|context| Properties::evaluate(&context.planner(), &properties))?;
                self.settings.set_parameters(&self.database, values.into_values())?;
                if sets_autocommit {
                    self.commit(None)?;
                }
                Ok((Output::done()?, id))
            }
            Command::Use(kind, name) => {
                let (container, id) =
                    self.read(|context| context.statement.resolve(&context.planner().name(&name)?, kind))?;
                self.database.enter(&container);
                Ok((Output::done()?, id))
            }
            Command::UseBranch(branch) => {
                let is_main = branch.text.eq_ignore_ascii_case("main");
                let (branches, id) = self.read(|context| {
                    if is_main {
                        Ok(Vec::new())
                    } else {
                        context.directory(|directory| directory.list(None, ObjectKind::Branch, false))
                    }
                })?;
                let is_known = is_main
                    || branches.iter().any(|known| branch.find([known.object.name.as_str()].into_iter()).is_some());
                let status = if is_known {
                    Output::done()
                } else {
                    Output::status(format!("No table has a branch {} yet.", branch.text))
                };
                self.settings.branch = Some(branch).filter(|_| !is_main);
                Ok((status?, id))
            }
        }
    }

    pub(super) fn read<T>(&mut self, work: impl FnOnce(&Context<'_>) -> Result<T>) -> Result<(T, StatementId)> {
        self.statement(|statement, settings| work(&Context::new(statement, settings)))
    }

    /// Gives an id to a statement that has run others, each with an id of its own.
    pub(super) fn answer_for_several(&self, output: Output) -> Result<Answer> {
        self.answer(output).map(|(output, id)| (output, id.having_run_others(self.database.engine().catalog.identity)))
    }

    /// Gives an id to a statement that ran outside any transaction.
    pub(super) fn answer(&self, output: Output) -> Result<Answer> {
        let catalog = &self.database.engine().catalog;
        Ok((output, catalog.new_statement_id(catalog.read(Reader::head)?)))
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session")
            .field("database", &self.database)
            .field("in_transaction", &self.in_transaction())
            .finish_non_exhaustive()
    }
}
