//! Runs a script's statements of SQL, and reads their rows through result sets and cursors.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::Expr;

use super::variables::Variable;
use crate::error::{Error, Result};
use crate::sql::command::script::{Source, Sql};
use crate::sql::command::{self, Command};
use crate::sql::convert::{OnError, convert};
use crate::sql::spool::Spool;
use crate::sql::{QueryResult, Session, syntax};
use crate::types::{ColumnType, Identifier, display_name, record_batch, suggestion};

#[derive(Clone)]
pub(super) struct Row {
    batch: Arc<RecordBatch>,
    index: usize,
}

impl Row {
    pub fn field(&self, name: &Identifier) -> Result<ScalarValue> {
        let names = self.batch.schema_ref().fields().iter().map(|field| field.name().as_str());
        let Some(at) = name.find(names.clone()) else {
            return Err(Error::invalid(format!("the row has no such column{}", suggestion(&name.text, names))));
        };
        if names.clone().filter(|other| *other == self.batch.schema_ref().field(at).name()).count() > 1 {
            return Err(Error::invalid("the row has several columns of that name; give each its own alias"));
        }
        Ok(ScalarValue::try_from_array(self.batch.column(at), self.index)?)
    }
}

pub(super) struct OpenCursor {
    rows: Spool,
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
    current: Option<Row>,
}

impl OpenCursor {
    fn new(rows: Spool) -> Self {
        Self { batches: rows.batches(), rows, current: None }
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        if let Some(row) = &mut self.current {
            row.index += 1;
        }
        while self.current.as_ref().is_none_or(|row| row.index >= row.batch.num_rows()) {
            let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
            self.current = Some(Row { batch: Arc::new(batch), index: 0 });
        }
        Ok(self.current.clone())
    }
}

/// The rows that a FOR loop goes through.
pub(super) enum Looped {
    /// A cursor of the script, which the loop's body may move too.
    Named(String),
    Own(OpenCursor),
}

fn check_width(columns: usize, variables: usize) -> Result<()> {
    if columns == variables {
        return Ok(());
    }
    Err(Error::invalid(format!("there are {columns} column(s) for {variables} variable(s); make the counts agree")))
}

/// A missing row gives NULL for every column.
fn values_of(row: Option<Row>, width: usize) -> Result<Vec<ScalarValue>> {
    let Some(Row { batch, index }) = row else { return Ok(vec![ScalarValue::Null; width]) };
    batch.columns().iter().map(|column| Ok(ScalarValue::try_from_array(column, index)?)).collect()
}

fn variable_named_by(source: &Source) -> Option<String> {
    let Source::Expression(expr, text) = source else { return None };
    match &**expr {
        Expr::Identifier(name) => Some(syntax::identifier(name).text),
        Expr::Value(_) => text.strip_prefix(':').map(|name| Identifier::from_text(name).text),
        _ => None,
    }
}

impl Session {
    /// Runs a statement, whose figures are its own in the history and are also added to the script's.
    fn with_result<T>(&mut self, sql: &Sql, read: impl FnOnce(QueryResult) -> Result<T>) -> Result<T> {
        self.monitor.clone().counting_apart(|| {
            let parse = || sql.query.clone().map_or_else(|| command::parse(&sql.text), |it| Ok(Command::Query(it)));
            let result = self.perform(&sql.text, |session| session.run(parse()?, &sql.text))?;
            self.settings.script.note_statement(result.query_id(), result.rows_changed);
            read(result)
        })
    }

    pub(super) fn run_sql(&mut self, sql: &Sql, into: &[String]) -> Result<()> {
        if into.is_empty() {
            return self.with_result(sql, |mut result| result.try_for_each(|batch| batch.map(drop)));
        }
        let values = self.only_row(sql, into.len())?;
        self.assign(into, values)
    }

    pub(super) fn only_row(&mut self, sql: &Sql, width: usize) -> Result<Vec<ScalarValue>> {
        self.with_result(sql, |result| {
            check_width(result.schema().fields().len(), width)?;
            let mut only = None;
            for batch in result {
                let batch = Arc::new(batch?);
                if (0..batch.num_rows()).any(|index| only.replace(Row { batch: batch.clone(), index }).is_some()) {
                    return Err(Error::invalid("the statement gave more than one row; narrow it, or use a cursor"));
                }
            }
            values_of(only, width)
        })
    }

    pub(super) fn rows_of(&mut self, source: &Source) -> Result<Spool> {
        if let Some(name) = variable_named_by(source) {
            let problem = match self.settings.script.get_mut(&name)? {
                Variable::ResultSet(Some(rows)) | Variable::Cursor(_, Some(OpenCursor { rows, .. })) => {
                    return Ok(rows.clone());
                }
                Variable::ResultSet(None) => "has no rows yet; assign it a query in brackets first",
                Variable::Cursor(_, None) => "is not open; OPEN it first",
                _ => "is not a result set; declare it as a RESULTSET",
            };
            return Err(Error::invalid(format!("{} {problem}", display_name(&name))));
        }
        let spool = |result: QueryResult| Spool::fill(result.schema(), result);
        match source {
            Source::Statement(sql) => self.with_result(sql, spool),
            Source::Expression(expr, text) => match &**expr {
                Expr::Subquery(query) => {
                    self.with_result(&Sql { text: text.clone(), query: Some(query.clone()) }, spool)
                }
                _ => Err(Error::invalid("rows are needed here; write a query in brackets, or name a result set")),
            },
        }
    }

    fn cursor(&mut self, name: &str) -> Result<(Arc<Source>, &mut Option<OpenCursor>)> {
        match self.settings.script.get_mut(name)? {
            Variable::Cursor(source, state) => Ok((source.clone(), state)),
            _ => Err(Error::invalid(format!("{} is not a cursor; declare it with CURSOR FOR", display_name(name)))),
        }
    }

    fn open_cursor(&mut self, name: &str) -> Result<&mut OpenCursor> {
        let closed = || Error::invalid(format!("cursor {} is not open; OPEN it first", display_name(name)));
        self.cursor(name)?.1.as_mut().ok_or_else(closed)
    }

    /// Runs the cursor's query now, so that later changes do not show in it.
    pub(super) fn open(&mut self, name: &str, using: Vec<ScalarValue>) -> Result<()> {
        let (source, _) = self.cursor(name)?;
        let outer = std::mem::replace(&mut self.settings.script.positional, using);
        let rows = self.rows_of(&source);
        self.settings.script.positional = outer;
        *self.cursor(name)?.1 = Some(OpenCursor::new(rows?));
        Ok(())
    }

    pub(super) fn fetch(&mut self, name: &str, into: &[String]) -> Result<()> {
        let cursor = self.open_cursor(name)?;
        check_width(cursor.rows.schema.fields().len(), into.len())?;
        let values = values_of(cursor.next_row()?, into.len())?;
        self.assign(into, values)
    }

    pub(super) fn close(&mut self, name: &str) -> Result<()> {
        self.cursor(name).map(|(_, state)| *state = None)
    }

    /// A cursor that is open already goes on from where it is.
    pub(super) fn begin_rows(&mut self, source: &Source) -> Result<Looped> {
        if let Some(name) = variable_named_by(source)
            && let Variable::Cursor(_, state) = self.settings.script.get_mut(&name)?
        {
            if state.is_none() {
                self.open(&name, Vec::new())?;
            }
            return Ok(Looped::Named(name));
        }
        Ok(Looped::Own(OpenCursor::new(self.rows_of(source)?)))
    }

    pub(super) fn next_row(&mut self, rows: &mut Looped) -> Result<Option<Row>> {
        match rows {
            Looped::Named(name) => self.open_cursor(name)?.next_row(),
            Looped::Own(cursor) => cursor.next_row(),
        }
    }

    /// Gives rows the names and types of the columns in RETURNS TABLE.
    pub(super) fn as_declared(&self, rows: Option<Spool>, columns: &[(String, ColumnType)]) -> Result<Spool> {
        if let Some(given) = rows.as_ref().map(|rows| rows.schema.fields().len()).filter(|it| *it != columns.len()) {
            return Err(Error::invalid(format!(
                "RETURNS TABLE declares {} column(s), but the rows have {given}; make the counts agree",
                columns.len()
            )));
        }
        let fields = columns.iter().map(|(name, to)| arrow::datatypes::Field::new(name, to.to_arrow(), true));
        let schema = Arc::new(arrow::datatypes::Schema::new(fields.collect::<Vec<_>>()));
        let zone = self.settings.engine.zone()?;
        let converted = rows.iter().flat_map(Spool::batches).map(|batch| {
            let batch = self.monitor.check_cancelled().and(batch)?;
            let arrays = batch.columns().iter().zip(columns).map(|(values, (name, to))| {
                convert(values, *to, zone, OnError::Fail).map_err(|error| error.within(display_name(name)))
            });
            record_batch(&schema, arrays.collect::<Result<_>>()?, batch.num_rows())
        });
        Spool::fill(schema.clone(), converted)
    }
}
