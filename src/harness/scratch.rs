//! The temporary database in which layouts are built and queried. Nothing else is ever written to.

use std::collections::HashSet;
use std::time::Instant;

use tempfile::TempDir;

use super::Cost;
use super::answer::Answer;
use super::workload::{Source, Statement, Workload, at_line};
use crate::catalog::Lineage;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::MatchingRows;
use crate::types::{Name, display_name};
use crate::version::Live;
use crate::{ColumnSpec, Database, IntoBatch, Session, Snapshot, Stats, TableSpec};

/// Holds the rows in arrival order, under a name that no query is likely to use.
const ORIGINAL: &str = r#"MAIN.PUBLIC."firndb harness: arrival order""#;
const TIMED_RUNS: usize = 3;
const BUILTIN_PARTITIONS: u64 = 100;
const LEAST_BUILTIN_PARTITION_ROWS: u64 = 100;

pub(super) struct Scratch {
    /// The full name of the table that the queries read.
    pub table: String,
    session: Session,
    database: Database,
    /// Last, so that it is deleted once the database is closed.
    _directory: TempDir,
}

impl Scratch {
    /// Copies the workload's table, in partitions of the given size or its own, and any others that it joins.
    pub fn load(workload: &Workload, statements: &[Statement], partition_rows: Option<u32>) -> Result<Self> {
        let directory = tempfile::Builder::new().prefix("firndb-harness-").tempdir();
        let directory = directory.map_err(|cause| Error::io("write in", &std::env::temp_dir(), &cause))?;
        let database = Database::open(directory.path())?;
        let session = Session::new(&database)?;
        let mut scratch = Self { table: workload.table.clone(), session, database, _directory: directory };
        scratch.run("ALTER SESSION SET USE_CACHED_RESULT = FALSE")?;
        match &workload.source {
            Source::Table(database) => scratch.copy_tables(database, statements, partition_rows)?,
            Source::Parquet(pattern) => {
                let literal = pattern.replace('\\', r"\\").replace('\'', "''");
                let rows = scratch.session.execute(&format!("SELECT * FROM read_parquet('{literal}')"))?;
                scratch.fill(ORIGINAL, TableSpec::from_arrow(&rows.schema())?, partition_rows, rows)?;
            }
            Source::Builtin { kind, rows, seed } => {
                let mut batches = kind.batches(*rows, *seed).peekable();
                let first = batches.peek().cloned().ok_or_else(|| no_rows(&workload.table))??;
                let own_size = rows.div_ceil(BUILTIN_PARTITIONS).max(LEAST_BUILTIN_PARTITION_ROWS);
                let size = partition_rows.or(own_size.try_into().ok());
                scratch.fill(ORIGINAL, TableSpec::from_arrow(&first.schema())?, size, batches)?;
            }
        }
        if scratch.original()?.row_count() == 0 {
            return Err(no_rows(&workload.table));
        }
        scratch.table = Name::parse(&scratch.table)?.to_string();
        scratch.reset(None)?;
        scratch.table = scratch.snapshot()?.source.table.full_name();
        scratch.check_is_queried(statements).map(|()| scratch)
    }

    fn copy_tables(&mut self, source: &Database, statements: &[Statement], partition_rows: Option<u32>) -> Result<()> {
        let measured = source.table(&self.table)?.snapshot()?;
        let schema = self.create_schema_of(&measured.source.table)?;
        self.table = measured.source.table.full_name();
        self.copy(ORIGINAL, &measured, partition_rows)?;
        self.run(&format!("USE SCHEMA {schema}"))?;
        self.database.use_schema(&schema)?;
        let source = source.connect();
        source.use_schema(&schema)?;
        let mut copied = HashSet::from([self.table.clone()]);
        for statement in statements {
            for name in &statement.tables {
                let joined = match source.table(&name.to_string()) {
                    // A CTE, or a mistake that running the query reports.
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    found => found.map_err(at_line(statement.line))?.snapshot()?,
                };
                let name = joined.source.table.full_name();
                if copied.insert(name.clone()) {
                    self.create_schema_of(&joined.source.table)?;
                    self.copy(&name, &joined, None)?;
                }
            }
        }
        Ok(())
    }

    /// Returns the schema's full name.
    fn create_schema_of(&mut self, table: &Lineage) -> Result<String> {
        let scope = table.scope(None);
        let (database, schema) = (display_name(&scope.database), display_name(&scope.schema));
        self.run(&format!("CREATE DATABASE IF NOT EXISTS {database}"))?;
        self.run(&format!("CREATE SCHEMA IF NOT EXISTS {database}.{schema}"))?;
        Ok(format!("{database}.{schema}"))
    }

    fn check_is_queried(&self, statements: &[Statement]) -> Result<()> {
        let is_measured = |name: &Name| {
            let found = self.database.table(&name.to_string()).and_then(|table| table.snapshot());
            found.is_ok_and(|found| found.source.table.full_name() == self.table)
        };
        if statements.iter().flat_map(|statement| &statement.tables).any(is_measured) {
            return Ok(());
        }
        Err(Error::invalid(format!("no query reads {}; name the table as the queries do", self.table)))
    }

    fn copy(&self, name: &str, rows: &Snapshot, partition_rows: Option<u32>) -> Result<()> {
        let columns = rows.columns().iter().map(|column| ColumnSpec::new(column.name(), column.column_type()));
        let size = partition_rows.or(rows.source.table.table_definition()?.max_partition_rows);
        self.fill(name, TableSpec::new(columns), size, rows.scan().run()?)
    }

    fn fill(
        &self,
        name: &str,
        spec: TableSpec,
        max_partition_rows: Option<u32>,
        rows: impl Iterator<Item = impl IntoBatch>,
    ) -> Result<()> {
        let spec = TableSpec { max_partition_rows, ..spec }.retention_days(0).failsafe_days(0).or_replace();
        self.database.create_table(name, &spec)?.append(rows).map(drop)
    }

    pub fn original(&self) -> Result<Snapshot> {
        self.database.table(ORIGINAL)?.snapshot()
    }

    pub fn is_cut_by_rows(&self) -> bool {
        let has_limit = |rows: Snapshot| Ok(rows.source.table.table_definition()?.max_partition_rows.is_some());
        self.original().and_then(has_limit).unwrap_or(false)
    }

    /// The table in its present layout.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.database.table(&self.table)?.snapshot()
    }

    /// Goes back to arrival order, in partitions of the original size or another.
    pub fn reset(&mut self, partition_rows: Option<u32>) -> Result<()> {
        match partition_rows {
            Some(_) => self.copy(&self.table, &self.original()?, partition_rows)?,
            None => self.run(&format!("CREATE OR REPLACE TABLE {} CLONE {ORIGINAL}", self.table)).map(drop)?,
        }
        self.run("VACUUM").map(drop)
    }

    /// Rewrites nothing, so it also serves to check a key.
    pub fn set_key(&mut self, clause: &str) -> Result<()> {
        self.run(&format!("ALTER TABLE {} CLUSTER BY {clause}", self.table)).map(drop)
    }

    /// Returns the bytes written.
    pub fn recluster(&mut self) -> Result<u64> {
        Ok(self.run(&format!("ALTER TABLE {} RECLUSTER", self.table))?.bytes_written)
    }

    pub fn matching_rows(&mut self, sql: &str) -> Result<MatchingRows> {
        self.session.matching_rows(sql, &self.table)
    }

    /// Runs a query once for its answer, which also fills the caches, and then against the clock.
    pub fn measure(&mut self, sql: &str, partitions: &[Live]) -> Result<(Cost, Answer)> {
        let mut answer = Answer::default();
        self.session.execute(sql)?.try_for_each(|batch| answer.add(&batch?))?;
        let monitor = self.session.monitor();
        let partitions_scanned = partitions.iter().filter(|partition| monitor.has_read(partition.id.0)).count() as u64;
        let bytes_scanned =
            monitor.scans().iter().filter(|scan| scan.table == self.table).map(|scan| scan.bytes_scanned).sum();
        let mut seconds = f64::INFINITY;
        for _ in 0..TIMED_RUNS {
            let started = Instant::now();
            self.run(sql)?;
            seconds = seconds.min(started.elapsed().as_secs_f64());
        }
        let matching = self.matching_rows(sql)?;
        let partitions_matching = matching.partitions.len() as u64;
        let partitions_fewest = fewest_holding(matching.rows, partitions);
        Ok((Cost { partitions_scanned, partitions_matching, partitions_fewest, bytes_scanned, seconds }, answer))
    }

    fn run(&mut self, sql: &str) -> Result<Stats> {
        let mut result = self.session.execute(sql)?;
        result.try_for_each(|batch| batch.map(drop))?;
        Ok(result.stats())
    }
}

/// How many of the largest partitions it takes to hold so many rows.
fn fewest_holding(rows: u64, partitions: &[Live]) -> u64 {
    let mut sizes: Vec<u64> = partitions.iter().map(Live::live_rows).collect();
    sizes.sort_unstable();
    let held_before = sizes.iter().rev().scan(0, |held, size| Some(std::mem::replace(held, *held + size)));
    held_before.take_while(|held| *held < rows).count() as u64
}

fn no_rows(table: &str) -> Error {
    Error::invalid(format!("{table} has no rows, so there is nothing to measure; load some first"))
}
