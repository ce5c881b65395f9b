//! Verifies every checksum and invariant, from the storage and not from any cache, and says which tables suffer.

mod log;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use self::log::Contents;
use super::vacuum::at_head;
use crate::catalog::{Definition, Lineage, ObjectKind, Originals};
use crate::error::Result;
use crate::partition::{Partition, SearchIndex};
use crate::store::{BlobSource, Pipeline};
use crate::table::{Database, Engine};
use crate::types::{IndexKey, PartitionId};

/// What [`Database::check`] read, and what it found wrong.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckReport {
    /// Tables checked, counting dropped ones that can still be brought back.
    pub tables: u64,
    /// Partitions read, counting those that only history needs.
    pub partitions: u64,
    /// Their size.
    pub bytes: u64,
    /// Empty if the database is sound.
    pub problems: Vec<Problem>,
}

impl CheckReport {
    /// Whether nothing is wrong.
    pub fn is_sound(&self) -> bool {
        self.problems.is_empty()
    }
}

/// One damaged file or broken invariant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The full names of the tables whose rows or history need it. Empty for a fault of the catalog as a whole.
    pub tables: Vec<String>,
    /// Names the file and the cause.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tables[..] {
            [] => f.write_str(&self.message),
            [table] => write!(f, "table {table}: {}", self.message),
            tables => write!(f, "tables {}: {}", tables.join(", "), self.message),
        }
    }
}

impl Database {
    /// Reads the catalog, every log and every partition that any version needs, beside readers and writers.
    /// Damage is reported, not returned as an error, so one call finds all of it. Nothing is repaired.
    pub fn check(&self) -> Result<CheckReport> {
        // A bucket that cannot be reached is not damaged.
        self.engine().catalog.storage.as_bucket().map_or(Ok(()), |bucket| bucket.requests.probe())?;
        let frozen = self.hold_all_history()?;
        let mut check = Check { engine: self.engine(), partitions: BTreeMap::new(), faults: BTreeMap::new() };
        for fault in self.engine().catalog.audit() {
            check.note::<()>(&[], Err(fault));
        }
        let owners = check.note(&[], owners_of_logs(self.engine())).unwrap_or_default();
        owners.iter().for_each(|owner| check.read_logs(owner));
        let tables = owners.iter().filter(|owner| owner.object.kind() == ObjectKind::Table).count() as u64;
        let bytes = check.partitions.values().map(|used| used.partition.bytes).sum();
        let partitions = check.partitions.len() as u64;
        check.read_partitions();
        frozen.check()?;
        let problem = |(message, tables)| Problem { tables: Vec::from_iter(tables), message };
        Ok(CheckReport { tables, partitions, bytes, problems: check.faults.into_iter().map(problem).collect() })
    }
}

fn owners_of_logs(engine: &Engine) -> Result<Vec<Lineage>> {
    engine.catalog.read(|reader| {
        at_head(engine, reader, |directory| {
            let owners = reader.all_objects()?.into_iter().filter(|object| !object.logs().is_empty());
            owners.filter_map(|object| directory.lineage(object.id).transpose()).collect()
        })
    })
}

struct Check<'a> {
    engine: &'a Arc<Engine>,
    /// Clones share partitions, and each is read once.
    partitions: BTreeMap<PartitionId, Used>,
    /// The tables that each message concerns.
    faults: BTreeMap<String, BTreeSet<String>>,
}

struct Used {
    partition: Arc<Partition>,
    tables: Vec<Arc<str>>,
    indexes: Vec<IndexKey>,
}

impl Check<'_> {
    fn note<T>(&mut self, tables: &[Arc<str>], outcome: Result<T>) -> Option<T> {
        let names = tables.iter().map(|table| table.to_string());
        outcome.map_err(|error| self.faults.entry(error.to_string()).or_default().extend(names)).ok()
    }

    fn read_logs(&mut self, owner: &Lineage) {
        let table = owner.table();
        let name: Arc<str> =
            format!("{}{}", table.full_name(), if table.is_dropped() { " (dropped)" } else { "" }).into();
        let Definition::Table(definition) = &table.object.definition else { return };
        for log in owner.object.logs() {
            let mut contents = Contents::new(self.engine, &definition.columns);
            let outcome = contents.read(log);
            self.note(std::slice::from_ref(&name), outcome);
            for (id, partition) in contents.partitions {
                let used =
                    self.partitions.entry(id).or_insert(Used { partition, tables: Vec::new(), indexes: Vec::new() });
                used.tables.push(name.clone());
                for key in definition.search.targets.iter().map(|target| target.key(id)) {
                    if !used.indexes.contains(&key) {
                        used.indexes.push(key);
                    }
                }
            }
        }
    }

    fn read_partitions(&mut self) {
        const WORTH_A_THREAD_BYTES: u64 = 64 << 10;
        let all: Vec<Used> = std::mem::take(&mut self.partitions).into_values().collect();
        let (mut reading, mut waiting) = (Pipeline::new(&self.engine.workers), all.iter());
        for used in &all {
            while reading.len() <= self.engine.workers.threads()
                && let Some(next) = waiting.next()
            {
                let (engine, partition, indexes) = (self.engine.clone(), next.partition.clone(), next.indexes.clone());
                reading.submit(partition.bytes > WORTH_A_THREAD_BYTES, move || verify(&engine, &partition, &indexes));
            }
            self.note(&used.tables, reading.pop().transpose());
        }
    }
}

fn verify(engine: &Engine, partition: &Partition, indexes: &[IndexKey]) -> Result<()> {
    let originals = Originals(engine.catalog.clone());
    partition.verify(originals.open_blob(partition.id.0)?, engine.thresholds.layout.block_rows)?;
    for key in indexes {
        if let Some(bytes) = originals.open_index(*key)? {
            SearchIndex::open(bytes)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int64Array, RecordBatch, StructArray};

    use super::*;
    use crate::TableSpec;

    #[test]
    fn statistics_of_a_path_that_miss_its_values_are_damage() {
        let directory = tempfile::tempdir().unwrap();
        let database = Database::open(directory.path()).unwrap();
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..4));
        let documents: ArrayRef = Arc::new(StructArray::try_from(vec![("n", numbers)]).unwrap());
        let batch = RecordBatch::try_from_iter([("v", documents)]).unwrap();
        let spec = TableSpec::from_arrow(&batch.schema()).unwrap().max_partition_rows(2);
        let table = database.create_table("t", &spec).unwrap();
        table.append([batch]).unwrap();
        let partitions = table.snapshot().unwrap().partitions().unwrap();
        let (first, second) = (partitions[0].partition(), partitions[1].partition());
        verify(database.engine(), &first, &[]).unwrap();
        let misdescribed = Partition { paths: second.paths.clone(), ..Partition::clone(&first) };
        let error = verify(database.engine(), &misdescribed, &[]).unwrap_err();
        assert!(error.to_string().contains("its path n"), "{error}");
    }
}
