//! Statements that are parsed once and run with parameters, which the binder reads as it does a script's variables.

use super::Session;
use crate::error::{Error, Result};
use crate::sql::command::{self, Command};
use crate::sql::parameter::{Marks, Parameter};
use crate::sql::script::Variables;
use crate::sql::syntax::with_deep_stack;
use crate::sql::{QueryResult, statements};

/// A parsed statement, which any session can run any number of times. Its names are looked up at each run.
///
/// A parameter stands wherever a constant expression can: `?` takes the next value, `:2` or `?2` the second, and
/// `:name` the one with that name. Values never become part of the text.
///
/// ```
/// use firndb::{Parameter, Prepared};
/// # let directory = tempfile::tempdir()?;
/// # let mut session = firndb::Session::new(&firndb::Database::open(directory.path())?)?;
/// session.execute("CREATE TABLE people (id INT, name VARCHAR)")?;
/// let insert = Prepared::new("INSERT INTO people VALUES (?, ?)")?;
/// session.execute_many(&insert, [[1.into(), "Ann".into()], [2.into(), "O'Neil".into()]])?;
///
/// let find = Prepared::new("SELECT id FROM people WHERE name = :name")?;
/// for batch in session.execute_prepared(&find, &[Parameter::named("name", "O'Neil")])? {
///     assert_eq!(batch?.num_rows(), 1);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Prepared {
    sql: String,
    /// Empty only while it is dropped.
    command: Option<Command>,
    marks: Marks,
}

impl Prepared {
    /// Checks the syntax of one statement.
    pub fn new(sql: &str) -> Result<Self> {
        let (command, marks) = with_deep_stack(|| command::parse_with_marks(sql))?;
        Ok(Self { sql: sql.to_owned(), command: Some(command), marks })
    }

    /// How many values without a name it takes.
    pub fn positional_parameters(&self) -> usize {
        self.marks.count
    }

    /// The names of its other parameters, in upper case unless they are quoted.
    pub fn named_parameters(&self) -> &[String] {
        &self.marks.names
    }

    /// Whether [`Session::execute_many`] takes it: it is an INSERT, UPDATE, DELETE, MERGE or the like.
    pub fn changes_rows(&self) -> bool {
        matches!(self.command, Some(Command::Change(_)))
    }

    /// Running a statement uses it up. Parsing is a small part of any but a query or a change.
    fn command(&self) -> Result<Command> {
        match &self.command {
            Some(Command::Query(query)) => Ok(Command::Query(query.clone())),
            Some(Command::Change(change)) => Ok(Command::Change(change.clone())),
            _ => command::parse(&self.sql),
        }
    }

    fn variables(&self, parameters: &[Parameter]) -> Result<Variables> {
        self.marks.bind(parameters).map(Variables::of_parameters)
    }
}

impl Session {
    /// As [`Self::execute`], with exactly one value for each of the statement's parameters.
    pub fn execute_prepared(&mut self, statement: &Prepared, parameters: &[Parameter]) -> Result<QueryResult> {
        self.execute_binding(statement, |session| {
            session.settings.script = statement.variables(parameters)?;
            session.run(statement.command()?, &statement.sql)
        })
    }

    /// Runs a statement that changes rows once for each row of parameters, and adds up its counts.
    ///
    /// All of the runs are one statement, so if one fails, none has any effect. Those of an `INSERT … VALUES` are one
    /// append.
    pub fn execute_many<Row: AsRef<[Parameter]>>(
        &mut self,
        statement: &Prepared,
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<QueryResult> {
        let mut rows = rows.into_iter().map(|row| statement.variables(row.as_ref()));
        self.execute_binding(statement, |session| {
            let Some(Command::Change(change)) = &statement.command else {
                return Err(Error::unsupported(
                    "only a statement that changes rows takes many rows of parameters; run this one for each in turn",
                ));
            };
            session.change(|running, settings| statements::change_for_each(running, settings, change, &mut rows))
        })
    }

    fn execute_binding(
        &mut self,
        statement: &Prepared,
        run: impl FnOnce(&mut Self) -> Result<super::Answer>,
    ) -> Result<QueryResult> {
        self.begin_afresh();
        let result = self.perform(&statement.sql, run);
        self.settings.script = Variables::default();
        result
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        // A syntax tree is dropped by recursion.
        with_deep_stack(|| self.command = None);
    }
}

impl std::fmt::Debug for Prepared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Prepared").field("sql", &self.sql).finish_non_exhaustive()
    }
}
