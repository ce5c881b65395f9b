//! Explains the directory's size: each partition's bytes, by the table that has them and the reason they are kept.

use std::collections::{HashMap, HashSet};

use super::needed::Needed;
use super::vacuum::at_head;
use crate::Monitor;
use crate::catalog::{Directory, Lineage, ObjectKind};
use crate::error::Result;
use crate::table::{Database, Engine, oldest_readable};
use crate::version::{ObjectId, Version};

/// The bytes that one table is charged for. A partition shared by clones is charged to the oldest table that has it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StorageMetrics {
    /// The table's name with its containers', as it would be typed.
    pub full_name: String,
    /// When the table or its container was dropped, in microseconds since 1970.
    pub dropped_at: Option<i64>,
    /// In the table or one of its branches now.
    pub active_bytes: u64,
    /// Replaced or dropped, and within retention or named by a tag.
    pub time_travel_bytes: u64,
    /// Past retention, and not yet vacuumed: in fail-safe, held for a stream, or ready to be freed.
    pub failsafe_bytes: u64,
    /// Past retention here, but still read by a clone.
    pub retained_for_clone_bytes: u64,
}

impl Database {
    /// Where the bytes are, for every table that still has any history, dropped ones included.
    pub fn storage_metrics(&self) -> Result<Vec<StorageMetrics>> {
        Ok(self.storage_by_table(&Monitor::default())?.into_iter().map(|(_, metrics)| metrics).collect())
    }

    pub(crate) fn storage_by_table(&self, monitor: &Monitor) -> Result<Vec<(Lineage, StorageMetrics)>> {
        let (_no_vacuum, engine) = (self.exclude_vacuums(monitor)?, self.engine());
        let mut tables = engine.catalog.read(|reader| {
            at_head(engine, reader, |directory| {
                let tables = reader.all_objects()?.into_iter().filter(|object| object.kind() == ObjectKind::Table);
                let lineages: Vec<Option<Lineage>> =
                    tables.map(|table| directory.lineage(table.id)).collect::<Result<_>>()?;
                lineages
                    .into_iter()
                    .flatten()
                    .filter(|table| !table.is_hidden())
                    .map(|table| Holdings::of(engine, directory, table))
                    .collect::<Result<Vec<_>>>()
            })
        })?;
        tables.sort_by_key(|holdings| (holdings.table.object.created.version, holdings.table.object.id));
        let readable: HashSet<u64> = tables.iter().flat_map(|holdings| holdings.readable.keys().copied()).collect();
        let mut charged = HashSet::new();
        Ok(tables.into_iter().map(|holdings| holdings.charge(&readable, &mut charged)).collect())
    }
}

/// A table's partitions with their sizes. Each set includes the one before.
struct Holdings {
    table: Lineage,
    active: HashMap<u64, u64>,
    readable: HashMap<u64, u64>,
    kept: HashMap<u64, u64>,
}

impl Holdings {
    fn of(engine: &Engine, directory: Directory<'_>, table: Lineage) -> Result<Self> {
        let [mut active, mut readable, mut kept]: [Needed; 3] = Default::default();
        let add = |needed: &mut Needed, log: ObjectId, from| {
            needed.add_log(engine, directory.reader, log, from).map_err(|error| error.within(&table))
        };
        for holder in directory.descendants(&table)?.iter().chain([&table]) {
            if !holder.is_dropped() && holder.object.kind() != ObjectKind::Tag {
                add(&mut active, holder.object.id, directory.version)?;
            }
            if !holder.is_dropped_beyond(0, directory.now_micros) {
                add(&mut readable, holder.object.id, oldest_readable(directory, holder)?.min(directory.version))?;
            }
            holder.object.logs().into_iter().try_for_each(|log| add(&mut kept, log, Version::default()))?;
        }
        Ok(Self { table, active: active.partitions, readable: readable.partitions, kept: kept.partitions })
    }

    fn charge(self, readable_anywhere: &HashSet<u64>, charged: &mut HashSet<u64>) -> (Lineage, StorageMetrics) {
        let dropped_at = self.table.outwards().find_map(|object| object.dropped).map(|dropped| dropped.at.micros);
        let mut metrics = StorageMetrics { full_name: self.table.full_name(), dropped_at, ..StorageMetrics::default() };
        for (partition, bytes) in self.kept.iter().filter(|(partition, _)| charged.insert(**partition)) {
            *match partition {
                _ if self.active.contains_key(partition) => &mut metrics.active_bytes,
                _ if self.readable.contains_key(partition) => &mut metrics.time_travel_bytes,
                _ if readable_anywhere.contains(partition) => &mut metrics.retained_for_clone_bytes,
                _ => &mut metrics.failsafe_bytes,
            } += bytes;
        }
        (self.table, metrics)
    }
}
