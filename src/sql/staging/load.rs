//! Loads files into a table. Their rows, and the record that keeps them from loading again, commit together.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;

use super::content::OpenFile;
use super::decode::{Decoding, describe_rejection};
use super::open_files::OpenForWriting;
use super::read_ahead::{Candidate, Ending, Parts, Reading};
use super::selection::Selection;
use super::shape::{Compute, Shaping};
use super::stage::Stage;
use super::staged_file::StagedFile;
use crate::Monitor;
use crate::catalog::{
    Catalog, Durability, Lineage, Load, LoadJob, LoadStatus, LoadedFile, PipeFile, PipeState, RejectedRow,
};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::spool::Spool;
use crate::table::{At, OnRepeat, RowRules, Statement, TableWriter};
use crate::types::{Column, ColumnDefault};

/// Batches smaller than this are joined before they are written, up to so many at a time.
const SMALL_BATCH_ROWS: usize = 1024;
const SMALL_BATCH_BYTES: usize = 1 << 20;
const SMALL_BATCHES_JOINED: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OnError {
    Abort,
    Continue,
    /// At this many bad rows.
    SkipFile(u64),
    /// Above this percentage of bad rows.
    SkipFileAbove(f64),
}

impl OnError {
    /// How many bad rows fail a file of so many.
    fn limit(self, rows: u64) -> u64 {
        match self {
            Self::Abort => 1,
            Self::Continue => rows.max(1),
            Self::SkipFile(limit) => limit,
            Self::SkipFileAbove(percent) => (rows as f64 * percent / 100.0) as u64 + 1,
        }
    }
}

pub(crate) struct LoadOptions {
    pub on_error: OnError,
    pub forces: bool,
    pub purges: bool,
    pub size_limit: Option<u64>,
}

pub(crate) struct LoadPlan {
    /// A table or branch.
    pub table: Lineage,
    pub selection: Selection,
    pub decoding: Decoding,
    /// By position in the table. The other columns take their defaults.
    pub computed: Vec<(usize, Compute)>,
    pub options: LoadOptions,
}

impl LoadPlan {
    /// Leaves out the files whose size and times show that they are loaded. Only the contents that `count` are.
    pub(super) fn candidates(
        &self,
        statement: &Statement<'_>,
        files: Vec<StagedFile>,
        count: fn(&LoadedFile) -> bool,
    ) -> Result<Vec<Candidate>> {
        let stage = &self.selection.stage;
        let history = statement.load_history_of(&self.table, files.iter().map(|file| stage.key(&file.path)))?;
        let candidate = |file: StagedFile| {
            let loaded = history.contents(&stage.key(&file.path)).iter().filter(|it| !self.options.forces && count(it));
            let is_known = loaded.clone().any(|content| content.fingerprint == Some(file.state.fingerprint()));
            (!is_known).then(|| Candidate { loaded_checksums: loaded.map(|content| content.checksum).collect(), file })
        };
        Ok(files.into_iter().filter_map(candidate).collect())
    }

    pub(super) fn reading(&self, statement: &Statement<'_>, stops_at_first_error: bool) -> Result<Reading<'_>> {
        let snapshot = statement.snapshot(&self.table, &At::Now)?;
        let rules = RowRules::new(statement, &snapshot)?;
        let shaping = Shaping::new(&self.decoding, &self.computed, snapshot.columns(), rules, stops_at_first_error)?;
        // Numbers are given out in the order of the rows only if one file is read at a time.
        let counts = |(_, column): (usize, &Column)| {
            matches!(column.default, Some(ColumnDefault::Identity { .. } | ColumnDefault::Sequence(_)))
        };
        let threads = if shaping.defaulted().any(counts) { 1 } else { statement.engine().workers.threads() };
        Ok(Reading { stage: &self.selection.stage, decoding: &self.decoding, shaping, threads, only_as_listed: false })
    }

    pub(super) fn has_room_after(&self, bytes: u64) -> bool {
        self.options.size_limit.is_none_or(|limit| bytes <= limit)
    }
}

/// The table's load history must be locked. Returns what became of each file that was not skipped.
pub(crate) fn load(statement: &mut Statement<'_>, plan: &LoadPlan) -> Result<Vec<Load>> {
    let (files, missing) = plan.selection.found_and_missing()?;
    let mut loader = Loader::new(statement, plan, None)?;
    for path in missing {
        let error = plan.selection.missing(&path);
        if plan.options.on_error == OnError::Abort {
            return Err(error);
        }
        let mut load = Load { path: path.clone(), error_limit: 1, ..Load::default() };
        loader.reject(&mut load, &[RejectedRow { path, message: error.to_string(), ..RejectedRow::default() }])?;
        loader.loads.push(load);
    }
    let candidates = plan.candidates(statement, files, |_| true)?;
    let reading = plan.reading(statement, plan.options.on_error == OnError::Abort)?;
    reading.each_file(&candidates, |file, parts| loader.take(&reading, file, parts))?;
    let (loaded, touched) = (std::mem::take(&mut loader.loaded), std::mem::take(&mut loader.touched));
    if !touched.is_empty() {
        statement.engine().catalog.write(Durability::Deferred, |writer| {
            touched.iter().try_for_each(|content| writer.update_fingerprint(plan.table.object.id, content))
        })?;
    }
    statement.remember_files(&plan.table, loaded.iter().map(|(_, content)| content.clone()).collect());
    if plan.options.purges && !loaded.is_empty() {
        let stage = plan.selection.stage.clone();
        statement.after_commit(move || purge(&stage, &loaded));
    }
    loader.finish(statement)
}

/// The table's load history must be locked. Returns the paths with which the pipe is now done, by whomever.
pub(crate) fn load_for_pipe(
    statement: &mut Statement<'_>,
    plan: &LoadPlan,
    pipe: &Lineage,
    files: Vec<StagedFile>,
) -> Result<Vec<String>> {
    let (stage, id, mut done, mut candidates) = (&plan.selection.stage, pipe.object.id, Vec::new(), Vec::new());
    for file in files {
        match statement.directory(|directory| directory.reader.pipe_file(id, &stage.key(&file.path)))? {
            Some(PipeFile::Done) => done.push(file.path),
            _ => candidates.push(Candidate { file, loaded_checksums: Vec::new() }),
        }
    }
    let mut loader = Loader::new(statement, plan, Some(pipe))?;
    let reading = Reading { only_as_listed: true, ..plan.reading(statement, false)? };
    reading.each_file(&candidates, |file, parts| loader.take(&reading, file, parts))?;
    let loads = loader.finish(statement)?;
    let (keys, name): (Vec<String>, _) = (loads.iter().map(|load| stage.key(&load.path)).collect(), pipe.to_string());
    if !keys.is_empty() {
        statement.at_commit(move |commit, directory| {
            let runs = |pipe: Lineage| pipe.pipe_definition().is_ok_and(|pipe| pipe.state == PipeState::Running);
            if !directory.live(id)?.is_some_and(runs) {
                return Err(Error::new(ErrorKind::Conflict, format!("{name} was paused or dropped while it loaded")));
            }
            keys.iter().try_for_each(|key| commit.advance_pipe_file(id, key, PipeFile::Done))
        });
    }
    done.extend(loads.into_iter().map(|load| load.path));
    Ok(done)
}

/// Deletes the files that loaded in full and are still what was loaded. One that cannot be deleted stays.
fn purge(stage: &Stage, loaded: &[(StagedFile, LoadedFile)]) {
    let (being_written, monitor) = (OpenForWriting::in_stage(stage), Monitor::default());
    let purge_one = |file: &StagedFile, content: &LoadedFile| -> Result<()> {
        let is_unwritten = |now: &StagedFile| !being_written.holds(now);
        let Some(present) = stage.look_again(file)?.filter(is_unwritten) else { return Ok(()) };
        if content.fingerprint == Some(present.state.fingerprint()) {
            return stage.remove(&[present]);
        }
        let Some(open) = OpenFile::new(stage, file, &monitor)? else { return Ok(()) };
        let is_same = open.content(&monitor)?.checksum == content.checksum;
        match stage.look_again(file)?.filter(is_unwritten) {
            Some(now) if is_same && now.state == open.state => stage.remove(&[now]),
            _ => Ok(()),
        }
    };
    for (file, content) in loaded.iter().filter(|(_, content)| !content.is_partial) {
        purge_one(file, content).unwrap_or_else(|error| tracing::warn!("cannot purge a file: {error}"));
    }
}

struct Loader<'a> {
    plan: &'a LoadPlan,
    catalog: Arc<Catalog>,
    job: LoadJob,
    writer: TableWriter,
    small_batches: Vec<RecordBatch>,
    loads: Vec<Load>,
    bytes_read: u64,
    loaded: Vec<(StagedFile, LoadedFile)>,
    /// Files that were loaded before, and have other times now.
    touched: Vec<LoadedFile>,
}

impl<'a> Loader<'a> {
    fn new(statement: &Statement<'_>, plan: &'a LoadPlan, pipe: Option<&Lineage>) -> Result<Self> {
        let table = &plan.table;
        let job = LoadJob {
            id: statement.id,
            table: table.table().object.id,
            branch: table.object.reference().map(|_| table.object.name.clone()),
            pipe: pipe.map(|pipe| (pipe.object.id, pipe.object.name.clone())),
            stage_location: plan.selection.stage.label.clone(),
            started_at: statement.now_micros,
        };
        Ok(Self {
            plan,
            catalog: statement.engine().catalog.clone(),
            job,
            writer: statement.writer(&statement.snapshot(table, &At::Now)?, OnRepeat::Fail)?,
            small_batches: Vec::new(),
            loads: Vec::new(),
            bytes_read: 0,
            loaded: Vec::new(),
            touched: Vec::new(),
        })
    }

    /// Returns whether there is room for another file.
    fn take(&mut self, reading: &Reading<'_>, file: &StagedFile, mut parts: Parts) -> Result<bool> {
        let on_error = self.plan.options.on_error;
        let mut load = Load { path: file.path.clone(), bytes: file.state.bytes, error_limit: 1, ..Load::default() };
        let mut good_rows = 0;
        let mut next_rows = |loader: &mut Self| {
            let part = parts.next()?;
            good_rows += part.rows.num_rows() as u64;
            load.rows_parsed += (part.rows.num_rows() + part.rejected.len()) as u64;
            Some(loader.reject(&mut load, &part.rejected).map(|()| part.rows))
        };
        // Unless a bad row fails the statement, only the end of a file shows whether its rows are wanted.
        let mut held = None;
        if on_error == OnError::Abort {
            while let Some(rows) = next_rows(self) {
                self.write(rows?)?;
            }
        } else {
            held = Some(Spool::fill(reading.shaping.schema.clone(), std::iter::from_fn(|| next_rows(self)))?);
        }
        load.error_limit = on_error.limit(load.rows_parsed);
        match parts.ending()? {
            Ending::Gone => return Ok(true),
            Ending::AlreadyLoaded(content) => {
                self.touched.push(content);
                return Ok(true);
            }
            Ending::Faulty(fault) => self.reject(&mut load, &[fault])?,
            Ending::Read(content, bytes) if load.errors_seen < load.error_limit => {
                held.iter().flat_map(Spool::batches).try_for_each(|rows| self.write(rows?))?;
                (load.rows_loaded, load.bytes) = (good_rows, bytes);
                if load.status() != LoadStatus::Failed {
                    self.loaded.push((file.clone(), LoadedFile { is_partial: load.errors_seen > 0, ..content }));
                }
            }
            Ending::Read(..) => {}
        }
        self.bytes_read += load.bytes;
        self.loads.push(load);
        Ok(self.plan.has_room_after(self.bytes_read))
    }

    /// Keeps the rows for VALIDATE, and fails if a bad row aborts the statement.
    fn reject(&self, load: &mut Load, rows: &[RejectedRow]) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        let aborts = self.plan.options.on_error == OnError::Abort;
        let rows = if aborts { &rows[..1] } else { rows };
        load.errors_seen += rows.len() as u64;
        load.first_error.get_or_insert_with(|| RejectedRow { record: None, ..first.clone() });
        self.catalog.write(Durability::Deferred, |writer| {
            writer.record_rejected_rows(&self.job, rows)?;
            if aborts { writer.record_load(&self.job, load) } else { Ok(()) }
        })?;
        if aborts {
            let (cause, table) = (describe_rejection(&self.plan.selection.stage, first), &self.plan.table);
            return Err(Error::invalid(format!(
                "{cause}. Nothing was loaded into {table}; ON_ERROR can skip bad rows or files"
            )));
        }
        Ok(())
    }

    fn write(&mut self, rows: RecordBatch) -> Result<()> {
        if rows.num_rows() >= SMALL_BATCH_ROWS || rows.get_array_memory_size() > SMALL_BATCH_BYTES {
            self.flush()?;
            return self.insert(&rows);
        }
        self.small_batches.push(rows);
        if self.small_batches.len() == SMALL_BATCHES_JOINED { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let batches = std::mem::take(&mut self.small_batches);
        batches.first().map_or(Ok(()), |first| self.insert(&concat_batches(first.schema_ref(), &batches)?))
    }

    fn insert(&mut self, rows: &RecordBatch) -> Result<()> {
        if rows.num_rows() == 0 { Ok(()) } else { self.writer.insert_admitted(rows.columns()) }
    }

    fn finish(mut self, statement: &mut Statement<'_>) -> Result<Vec<Load>> {
        self.flush()?;
        statement.finish(self.writer, "COPY")?;
        let (job, loads) = (self.job, self.loads.clone());
        if !loads.is_empty() {
            statement.at_commit(move |commit, _| loads.iter().try_for_each(|load| commit.record_load(&job, load)));
        }
        Ok(self.loads)
    }
}
