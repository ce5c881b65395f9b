//! Carries out steps through the Rust API.

use firndb::arrow::array::{AsArray, RecordBatch};
use firndb::{
    ChangeKind, Changes, ClusterKey, ErrorKind, ObjectKind, Outcome, Predicate, Publish, Result, ServiceOptions,
    Snapshot, StreamSpec, Table, TableSpec, Transaction,
};

use super::Driver;
use crate::simulator::history::*;
use crate::simulator::spelling::{self, Schema};

/// What a query opened. It gives the same answer for as long as it lives.
pub enum Reading {
    Rows(Snapshot, Predicate),
    Changes(Changes),
    #[cfg(feature = "sql")]
    Selected(Box<super::sql::Selected>),
}

impl Driver {
    pub(super) fn run_through_api(&mut self, step: &Step) -> Result<Answer<String>> {
        let database = &self.databases[0];
        match step.op {
            Op::Write(session, target, ref write) => {
                let outcome = self.write(session, target, write)?;
                let counts = self.counts(step.number, outcome);
                return Ok(if matches!(write, Write::Restore(_) | Write::Truncate) { Answer::Done } else { counts });
            }
            Op::Publish { session, table, branch, rebase } => {
                let table = database.table(table)?;
                let conditions = if rebase { Publish::default().rebase() } else { Publish::default() };
                let outcome = self.within(session, |transaction| transaction.publish(&table, branch, &conditions))?;
                return Ok(self.counts(step.number, outcome));
            }
            Op::Consume(session, stream) => {
                let stream = database.stream(stream)?;
                return self.within(session, |transaction| Reading::Changes(transaction.consume(&stream)?).read());
            }
            Op::Query(ref query) | Op::Hold(ref query) => return self.open_through_api(query)?.read(),
            Op::Create { table, ref columns, partition_rows, retention, failsafe, replace } => {
                let spec = TableSpec::new(columns.iter().map(spelling::column_spec));
                let spec = spec.max_partition_rows(partition_rows).retention_days(retention).failsafe_days(failsafe);
                database.create_table(table, &if replace { spec.or_replace() } else { spec })?;
            }
            Op::Clone { table, source, at } => _ = self.table(source)?.clone_as(table, self.at(at))?,
            Op::Drop(table) => database.drop_object(ObjectKind::Table, table)?,
            Op::Undrop(table) => database.undrop(ObjectKind::Table, table)?,
            Op::Alter(table, ref change) => self.alter(table, change)?,
            Op::CloneSchema(at) => database.clone_object(ObjectKind::Schema, "PUBLIC", COPY_SCHEMA, self.at(at))?,
            Op::DropSchema => database.drop_object(ObjectKind::Schema, COPY_SCHEMA)?,
            Op::UndropSchema => database.undrop(ObjectKind::Schema, COPY_SCHEMA)?,
            Op::Fork { name, is_tag: true, source, at, retain_days } => {
                self.table(source)?.create_tag(name, self.at(at), retain_days)?;
            }
            Op::Fork { name, is_tag: false, source, at, retain_days } => {
                self.table(source)?.create_branch(name, self.at(at), retain_days)?;
            }
            Op::DropFork { table, name, is_tag: true } => database.table(table)?.drop_tag(name)?,
            Op::DropFork { table, name, is_tag: false } => database.table(table)?.drop_branch(name)?,
            Op::CreateStream { stream, on, at, append_only, initial_rows } => {
                let spec = StreamSpec::default().starting_at(self.at(at));
                let spec = if append_only { spec.append_only() } else { spec };
                self.table(on)?.create_stream(stream, &if initial_rows { spec.show_initial_rows() } else { spec })?;
            }
            Op::CloneStream { stream, source } => {
                database.clone_object(ObjectKind::Stream, source, stream, firndb::At::Now)?
            }
            Op::DropStream(stream) => database.drop_object(ObjectKind::Stream, stream)?,
            Op::Begin(session) => self.sessions[session] = Some(self.databases[session].begin()?),
            Op::Commit(session) => _ = self.sessions[session].take().unwrap().commit()?,
            Op::Rollback(session) => self.sessions[session].take().unwrap().rollback(),
            Op::Recluster(target) => recluster(&self.table(target)?, step.number)?,
            Op::RunService(table) => {
                let table = database.table(table)?;
                table.cluster_by(&some_key(&table, step.number)?)?;
                table.set_automatic_clustering(true)?;
                self.databases[step.number % SESSIONS].start_service(&ServiceOptions::default())?.catch_up()?;
                table.drop_clustering_key().and_then(|()| self.forget_caches())?;
            }
            Op::Vacuum => self.databases[step.number % SESSIONS].vacuum().and_then(|_| self.forget_caches())?,
            Op::Reopen => self.reopen()?,
            Op::Release | Op::MoveClock { .. } => {}
        }
        Ok(Answer::Done)
    }

    fn within<T>(&mut self, session: Session, run: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        if let Some(session) = session {
            return run(self.sessions[session].as_mut().unwrap());
        }
        let mut transaction = self.databases[0].begin()?;
        let result = run(&mut transaction)?;
        transaction.commit().map(|_| result)
    }

    fn counts(&mut self, moment: Moment, outcome: Outcome) -> Answer<String> {
        self.statements.insert(moment, outcome.statement_id);
        Answer::Counts { inserted: outcome.inserted, updated: outcome.updated, deleted: outcome.deleted }
    }

    fn write(&mut self, session: Session, target: Target, write: &Write) -> Result<Outcome> {
        let table = &self.table(target)?;
        let schema = Schema::of(&table.snapshot()?.schema());
        match write {
            Write::Insert(batch) => self.within(session, |it| it.append(table, schema.batches(batch))),
            Write::Overwrite(batch) => self.within(session, |it| it.overwrite(table, schema.batches(batch))),
            Write::Update(name, cell, condition) => {
                let values = [(*name, spelling::value(schema.type_of(name), *cell))];
                self.within(session, |it| it.update(table, &schema.predicate(condition), &values))
            }
            Write::Delete(condition) => self.within(session, |it| it.delete(table, &schema.predicate(condition))),
            Write::Merge(Merge { source, keys, clauses }) => {
                let mut merge = firndb::Merge::on(keys.iter().copied());
                for clause in clauses {
                    assert!(!clause.needs_sql(), "only SQL has the clause `{clause}`");
                    let condition = schema.predicate(&clause.of_source);
                    merge = match (clause.when, clause.action) {
                        (When::NotMatched, _) => merge.insert_if(condition),
                        (_, Action::Delete) => merge.delete_if(condition),
                        _ => merge.update_if(condition),
                    };
                }
                self.within(session, |it| it.merge(table, schema.batches(source), &merge))
            }
            Write::Truncate => self.within(session, |it| it.overwrite(table, Vec::<RecordBatch>::new())),
            Write::Restore(point) => {
                let at = self.at(*point);
                self.within(session, |it| it.restore(table, at))
            }
        }
    }

    fn alter(&self, name: Name, change: &Alter) -> Result<()> {
        let database = &self.databases[0];
        let table = database.table(name)?;
        match *change {
            Alter::AddColumn(column) => table.add_column(&spelling::column_spec(&column)),
            Alter::DropColumn(column) => table.drop_column(column),
            Alter::RenameColumn(column, new_name) => table.rename_column(column, new_name),
            Alter::Retype(column, of_type) => table.widen_column(column, spelling::column_type(of_type)),
            Alter::NotNull(column, not_null) => table.set_not_null(column, not_null),
            Alter::Index(column) => table.add_search_optimization(firndb::SearchMethod::Equality, column),
            Alter::Swap(other) => database.swap(ObjectKind::Table, name, other),
            Alter::Extension(days) => database.set_extension_days(ObjectKind::Table, name, Some(days)),
            Alter::Retention(days) => database.set_retention_days(ObjectKind::Table, name, Some(days)),
            Alter::Rename(new_name) => database.rename(ObjectKind::Table, name, new_name),
        }
    }

    pub(super) fn open_through_api(&mut self, query: &Query) -> Result<Reading> {
        match *query {
            Query::Rows { session, of, at, ref filter } => {
                let table = self.table(of)?;
                let snapshot = match session {
                    Some(_) => self.within(session, |transaction| transaction.snapshot(&table))?,
                    None => table.at(self.at(at))?,
                };
                let predicate = Schema::of(&snapshot.schema()).predicate(filter);
                Ok(Reading::Rows(snapshot, predicate))
            }
            Query::Changes { of, from, to, append_only } => {
                let kind = if append_only { ChangeKind::AppendOnly } else { ChangeKind::Net };
                self.table(of)?.changes(self.at(from), self.at(to), kind).map(Reading::Changes)
            }
            Query::Stream(stream) => self.databases[0].stream(stream)?.peek().map(Reading::Changes),
        }
    }
}

impl Reading {
    pub fn read(self) -> Result<Answer<String>> {
        #[cfg(feature = "sql")]
        if let Self::Selected(selected) = self {
            return selected.read();
        }
        let scan = || match &self {
            Self::Rows(snapshot, predicate) => snapshot.scan().filter(predicate.clone()),
            Self::Changes(changes) => changes.scan(),
            #[cfg(feature = "sql")]
            Self::Selected(_) => unreachable!(),
        };
        let batches = scan().with_row_ids().run()?;
        let Schema(columns) = Schema::of(&batches.schema());
        let lines = lines_of(&columns, batches)?;
        assert_eq!(scan().count()?, lines.len() as u64, "counting and reading disagree");
        if let Self::Changes(changes) = self {
            assert!(lines.is_empty() || !changes.is_empty(), "changes claim to be empty, and are not");
        }
        Ok(Answer::Rows { columns, lines })
    }
}

/// A line's id is empty if the batches have none.
pub(super) fn lines_of(
    columns: &[(String, Type)],
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<Vec<Line<String>>> {
    let mut lines = Vec::new();
    for batch in batches {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            let role = batch.column_by_name("METADATA$ACTION").map_or(Role::Row, |action| {
                match (action.as_string::<i32>().value(row), batch["METADATA$ISUPDATE"].as_boolean().value(row)) {
                    ("DELETE", false) => Role::Deleted,
                    ("DELETE", true) => Role::BeforeUpdate,
                    ("INSERT", true) => Role::AfterUpdate,
                    ("INSERT", false) => Role::Inserted,
                    (action, _) => panic!("{action} is not an action"),
                }
            });
            let cells = (columns.iter().zip(batch.columns()))
                .map(|((_, of_type), array)| spelling::cell(*of_type, array, row))
                .collect();
            let id = batch.column_by_name("METADATA$ROW_ID").map_or("", |ids| ids.as_string::<i32>().value(row));
            lines.push(Line { id: id.into(), role, cells });
        }
    }
    Ok(lines)
}

fn some_key(table: &Table, choice: usize) -> Result<ClusterKey> {
    let snapshot = table.snapshot()?;
    let names = snapshot.columns().iter().map(|column| column.name());
    let names = names.skip(choice % snapshot.columns().len()).take(3);
    Ok(if choice.is_multiple_of(3) { ClusterKey::hilbert(names) } else { ClusterKey::linear(names) })
}

fn recluster(table: &Table, choice: usize) -> Result<()> {
    table.cluster_by(&some_key(table, choice)?)?;
    match table.recluster() {
        // A transaction may hold a branch's lock, which matters only if there is something to rewrite.
        Err(error) if error.kind() == ErrorKind::Locked => {}
        outcome => assert_eq!(outcome.and_then(|_| table.recluster())?.partitions_written, 0),
    }
    table.drop_clustering_key()
}
