//! Carries out steps as SQL, with a session for each transaction and one for all else.

mod text;

use firndb::arrow::array::{AsArray, RecordBatch};
use firndb::arrow::datatypes::Int64Type;
use firndb::{At, ErrorKind, QueryResult, Result};
use text::{fork_kind, list};

use super::api::lines_of;
use super::{Driver, Reading, SCRATCH_SCHEMA};
use crate::simulator::history::*;
use crate::simulator::spelling::{self, Schema};

#[derive(Default)]
pub struct Sessions {
    pub autocommit: Option<firndb::Session>,
    pub transactions: [Option<firndb::Session>; SESSIONS],
}

/// A query's result, not yet read.
pub struct Selected {
    result: QueryResult,
    /// The same rows through the API. SQL shows the ids of changes only, so the others are taken from here.
    identified: Vec<Line<String>>,
}

impl Selected {
    pub fn read(mut self) -> Result<Answer<String>> {
        let Schema(columns) = Schema::of(&self.result.schema());
        let mut lines = lines_of(&columns, self.result)?;
        self.identified.sort();
        for twin in self.identified {
            if let Some(index) = lines.iter().position(|line| line.id.is_empty() && line.cells == twin.cells) {
                lines.remove(index);
                lines.push(twin);
            }
        }
        Ok(Answer::Rows { columns, lines })
    }
}

/// The count in the column of this name, which a statement that cannot change rows in that way lacks.
fn count(batches: &[RecordBatch], change: &str) -> u64 {
    let column = batches[0].column_by_name(&format!("number of rows {change}"));
    column.map_or(0, |column| column.as_primitive::<Int64Type>().value(0) as u64)
}

impl Driver {
    pub(super) fn run_through_sql(&mut self, step: &Step) -> Result<Answer<String>> {
        self.transcript.begin_step(step);
        let answer = self.translate(step);
        self.transcript.end_step();
        answer
    }

    fn translate(&mut self, step: &Step) -> Result<Answer<String>> {
        let at = |point| text::point(&self.at(point));
        let (branch, sql) = match step.op {
            Op::Write(session, target, ref write) => {
                return self.write_through_sql(step.number, session, target, write);
            }
            Op::Publish { session, table, branch, rebase } => {
                let sql = format!("ALTER TABLE {table} PUBLISH BRANCH {branch}{}", if rebase { " REBASE" } else { "" });
                return self.change(step.number, session, None, &sql);
            }
            Op::Consume(session, stream) => return self.consume(step.number, session, stream),
            Op::Query(ref query) | Op::Hold(ref query) => return self.select(query)?.read(),
            Op::Begin(session) => return self.execute(Some(session), None, "BEGIN").map(|_| Answer::Done),
            Op::Commit(session) | Op::Rollback(session) => {
                let sql = if matches!(step.op, Op::Commit(_)) { "COMMIT" } else { "ROLLBACK" };
                let outcome = self.execute(Some(session), None, sql);
                self.sql.transactions[session] = None;
                return outcome.map(|_| Answer::Done);
            }
            Op::Recluster(target) => return self.recluster(target, step.number).map(|()| Answer::Done),
            Op::Vacuum => {
                return self.execute(None, None, "VACUUM").and_then(|_| self.forget_caches()).map(|()| Answer::Done);
            }
            // SQL has no words for these.
            Op::CreateStream { on: Target { branch: Some(_), .. }, .. }
            | Op::RunService(_)
            | Op::Reopen
            | Op::Release
            | Op::MoveClock { .. } => return self.run_through_api(step),
            Op::Create { table, ref columns, partition_rows, retention, failsafe, replace } => {
                let create = if replace { "CREATE OR REPLACE" } else { "CREATE" };
                let days = format!("DATA_RETENTION_TIME_IN_DAYS = {retention} FAILSAFE_DAYS = {failsafe}");
                let columns = list(columns.iter().map(text::column), ", ");
                (None, format!("{create} TABLE {table} ({columns}) MAX_PARTITION_ROWS = {partition_rows} {days}"))
            }
            Op::Clone { table, source, at: point } => {
                (source.branch, format!("CREATE TABLE {table} CLONE {}{}", source.table, at(point)))
            }
            Op::Drop(table) => (None, format!("DROP TABLE {table}")),
            Op::Undrop(table) => (None, format!("UNDROP TABLE {table}")),
            Op::Alter(table, ref change) => (None, format!("ALTER TABLE {table} {}", text::alter(change))),
            Op::CloneSchema(point) => (None, format!("CREATE SCHEMA {COPY_SCHEMA} CLONE PUBLIC{}", at(point))),
            Op::DropSchema => (None, format!("DROP SCHEMA {COPY_SCHEMA}")),
            Op::UndropSchema => (None, format!("UNDROP SCHEMA {COPY_SCHEMA}")),
            Op::Fork { name, is_tag, source: Target { table, branch }, at: point, retain_days } => {
                let retain = retain_days.map(|days| format!(" RETAIN {days} DAYS")).unwrap_or_default();
                (branch, format!("ALTER TABLE {table} CREATE {} {name}{}{retain}", fork_kind(is_tag), at(point)))
            }
            Op::DropFork { table, name, is_tag } => {
                (None, format!("ALTER TABLE {table} DROP {} {name}", fork_kind(is_tag)))
            }
            Op::CreateStream { stream, on, at: point, append_only, initial_rows } => {
                let properties = format!("APPEND_ONLY = {append_only} SHOW_INITIAL_ROWS = {initial_rows}");
                (None, format!("CREATE STREAM {stream} ON TABLE {}{} {properties}", on.table, at(point)))
            }
            Op::CloneStream { stream, source } => (None, format!("CREATE STREAM {stream} CLONE {source}")),
            Op::DropStream(stream) => (None, format!("DROP STREAM {stream}")),
        };
        self.execute(None, branch, &sql).map(|_| Answer::Done)
    }

    fn execute(&mut self, session: Session, branch: Option<Name>, sql: &str) -> Result<QueryResult> {
        if let Some(branch) = branch {
            self.execute(session, None, &format!("USE BRANCH {branch}"))?;
            let result = self.execute(session, None, sql);
            return self.execute(session, None, "USE BRANCH main").and(result);
        }
        self.transcript.add(session, sql);
        let slot = session.map_or(&mut self.sql.autocommit, |session| &mut self.sql.transactions[session]);
        match slot {
            Some(open) => open.execute(sql),
            None => slot.insert(crate::simulator::venue::session(&self.databases[session.unwrap_or(0)])?).execute(sql),
        }
    }

    fn schema(&self, target: Target) -> Result<Schema> {
        Ok(Schema::of(&self.table(target)?.snapshot()?.schema()))
    }

    /// For a clause that cannot be left out, and so has no word for the present.
    fn explicit_point(&self, point: Point) -> String {
        text::point(&if point == Point::Now { At::Version(self.latest_version) } else { self.at(point) })
    }

    fn change(&mut self, moment: Moment, session: Session, branch: Option<Name>, sql: &str) -> Result<Answer<String>> {
        let result = self.execute(session, branch, sql)?;
        self.statements.insert(moment, result.query_id().into());
        let batches = result.collect::<Result<Vec<_>>>()?;
        let [inserted, updated, deleted] = ["inserted", "updated", "deleted"].map(|change| count(&batches, change));
        Ok(Answer::Counts { inserted, updated, deleted })
    }

    fn write_through_sql(
        &mut self,
        moment: Moment,
        session: Session,
        to: Target,
        write: &Write,
    ) -> Result<Answer<String>> {
        let sql = text::write(&self.schema(to)?, to.table, write, |point| self.explicit_point(point));
        // An overwrite does not say how many rows it removed.
        let mut removed = 0;
        if let Write::Overwrite(_) = write {
            let old = self.execute(session, to.branch, &format!("SELECT 1 FROM {}", to.table))?;
            removed = old.map(|batch| Ok(batch?.num_rows() as u64)).sum::<Result<u64>>()?;
        }
        Ok(match (write, self.change(moment, session, to.branch, &sql)?) {
            (Write::Restore(_) | Write::Truncate, _) => Answer::Done,
            (Write::Overwrite(_), Answer::Counts { inserted, updated, .. }) => {
                Answer::Counts { inserted, updated, deleted: removed }
            }
            (_, counts) => counts,
        })
    }

    /// Inserts the stream's rows into a table of their own, and reads them back.
    fn consume(&mut self, moment: Moment, session: Session, stream: Name) -> Result<Answer<String>> {
        // If the stream cannot be read, it is for the INSERT to say why.
        let peeked = self.execute(None, None, &format!("SELECT * FROM {stream} LIMIT 0"));
        let Schema(columns) = peeked.map_or(Schema(Vec::new()), |result| Schema::of(&result.schema()));
        let (sink, names) = (format!("{SCRATCH_SCHEMA}.T{moment}"), columns.iter().map(|(name, _)| name));
        let definitions = columns.iter().map(|(name, of_type)| format!("{name} {}, ", spelling::column_type(*of_type)));
        let names = list(names.map(|name| format!("{name}, ")), "");
        for sql in [
            format!("CREATE SCHEMA IF NOT EXISTS {SCRATCH_SCHEMA}"),
            format!("CREATE TABLE {sink} ({}action TEXT, isupdate BOOLEAN, row_id TEXT)", list(definitions, "")),
        ] {
            self.execute(None, None, &sql)?;
        }
        let metadata = "METADATA$ACTION, METADATA$ISUPDATE, METADATA$ROW_ID";
        self.execute(session, None, &format!("INSERT INTO {sink} SELECT {names}{metadata} FROM {stream}"))?;
        let metadata = "action AS METADATA$ACTION, isupdate AS METADATA$ISUPDATE, row_id AS METADATA$ROW_ID";
        let result = self.execute(session, None, &format!("SELECT {names}{metadata} FROM {sink}"))?;
        Selected { result, identified: Vec::new() }.read()
    }

    fn recluster(&mut self, target @ Target { table, branch }: Target, choice: usize) -> Result<()> {
        let Schema(columns) = self.schema(target)?;
        let key = list(columns.iter().skip(choice % columns.len()).take(3).map(|(name, _)| name), ", ");
        let curve = if choice.is_multiple_of(3) { "HILBERT" } else { "LINEAR" };
        self.execute(None, None, &format!("ALTER TABLE {table} CLUSTER BY {curve} ({key})"))?;
        match self.execute(None, branch, &format!("ALTER TABLE {table} RECLUSTER")) {
            // A transaction may hold a branch's lock.
            Err(error) if error.kind() != ErrorKind::Locked => Err(error),
            _ => self.execute(None, None, &format!("ALTER TABLE {table} DROP CLUSTERING KEY")).map(drop),
        }
    }

    pub(super) fn open_through_sql(&mut self, query: &Query) -> Result<Reading> {
        self.transcript.forget_checks();
        self.select(query).map(|selected| Reading::Selected(Box::new(selected)))
    }

    fn select(&mut self, query: &Query) -> Result<Selected> {
        let (session, branch, from) = match *query {
            Query::Rows { session, of, at, ref filter } => {
                let filter = text::condition(&self.schema(of)?, "", filter);
                (session, of.branch, format!("{}{} WHERE {filter}", of.table, text::point(&self.at(at))))
            }
            Query::Changes { of, from, to, append_only } => {
                let to = match to {
                    // END has no form for before a statement.
                    Point::BeforeStatement(moment) => {
                        Point::Version(self.points.keys().copied().filter(|known| *known < moment).max().unwrap_or(0))
                    }
                    other => other,
                };
                let (from, to) = (self.explicit_point(from), text::point(&self.at(to)).replacen("AT", "END", 1));
                let kind = if append_only { "APPEND_ONLY" } else { "DEFAULT" };
                (None, of.branch, format!("{} CHANGES(INFORMATION => {kind}){from}{to}", of.table))
            }
            Query::Stream(stream) => (None, None, stream.into()),
        };
        let result = self.execute(session, branch, &format!("SELECT * FROM {from}"))?;
        let mut identified = Vec::new();
        if let Query::Rows { session: None, .. } = query
            && let Answer::Rows { lines, .. } = self.open_through_api(query)?.read()?
        {
            identified = lines;
        }
        Ok(Selected { result, identified })
    }
}

/// The SQL that the steps ran, then that of the latest check.
#[derive(Default)]
pub struct Transcript {
    pub text: String,
    end_of_steps: usize,
}

impl Transcript {
    fn begin_step(&mut self, step: &Step) {
        self.forget_checks();
        self.text += &format!("\n-- {}: {}\n", step.number, step.op);
    }

    fn end_step(&mut self) {
        self.end_of_steps = self.text.len();
    }

    fn forget_checks(&mut self) {
        self.text.truncate(self.end_of_steps);
    }

    fn add(&mut self, session: Session, sql: &str) {
        let label = session.map(|session| format!("/* session {session} */ ")).unwrap_or_default();
        self.text += &format!("{label}{sql};\n");
    }
}
