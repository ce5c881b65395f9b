//! Manifests: immutable Arrow IPC streams that list partitions, a row each, with their statistics in columns.

use std::collections::BTreeMap;
use std::iter::zip;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, UInt32Array, UInt64Array};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::{UInt32Type, UInt64Type};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};

use super::Live;
use super::decode::is_possible_size;
use crate::error::{Error, Result};
use crate::partition::{ColumnStats, Partition, PathMap, Placement, Positions, StatsColumn};
use crate::store::{BlobSink, BlobSource, SealedBytes};
use crate::types::{Column, ColumnId, PartitionId};

/// What a version knows of a manifest without opening it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ManifestSummary {
    pub id: u64,
    pub partitions: u32,
    pub partition_ids: RangeInclusive<PartitionId>,
    rows: u64,
    columns: Vec<ColumnStats>,
    /// The statistics of the paths that all of its partitions shredded.
    pub paths: PathMap,
}

impl ManifestSummary {
    pub fn stats(&self, column: &Column) -> ColumnStats {
        if let Some(derivation) = &column.derivation {
            return self.paths.stats(derivation);
        }
        let listed = self.columns.iter().find(|stats| stats.column == column.id);
        listed.cloned().unwrap_or_else(|| ColumnStats::unstored(column, self.rows))
    }
}

pub(crate) struct Manifest {
    pub ids: ScalarBuffer<u64>,
    pub rows: ScalarBuffer<u32>,
    pub bytes: ScalarBuffer<u64>,
    deleted: BinaryArray,
    placements: BinaryArray,
    paths: BinaryArray,
    /// Every column that the table had when this was written. A later one is in none of these partitions.
    columns: BTreeMap<ColumnId, StatsColumn>,
    stored: SealedBytes,
}

impl Manifest {
    /// Writes a manifest of one or more partitions.
    pub(super) fn write(partitions: &[Live], columns: &[Column], sink: &dyn BlobSink) -> Result<ManifestSummary> {
        let ids = partitions.iter().map(|partition| partition.id);
        let (Some(least), Some(greatest)) = (ids.clone().min(), ids.clone().max()) else {
            return Err(Error::internal("a manifest is empty"));
        };
        let deleted = partitions.iter().map(|partition| partition.deleted.as_ref().map(Positions::to_bytes));
        let placements = partitions.iter().map(|partition| postcard::to_stdvec(&partition.placement()?).ok());
        let paths: Vec<_> = partitions.iter().map(Live::paths).collect();
        let mut arrays: Vec<(String, ArrayRef)> = vec![
            ("id".into(), Arc::new(UInt64Array::from_iter_values(ids.map(|id| id.0)))),
            ("rows".into(), Arc::new(UInt32Array::from_iter_values(partitions.iter().map(|partition| partition.rows)))),
            (
                "bytes".into(),
                Arc::new(UInt64Array::from_iter_values(partitions.iter().map(|partition| partition.bytes))),
            ),
            ("deleted".into(), Arc::new(deleted.collect::<BinaryArray>())),
            ("placement".into(), Arc::new(placements.collect::<BinaryArray>())),
            ("paths".into(), Arc::new(BinaryArray::from_iter_values(paths.iter().map(|paths| paths.0)))),
        ];
        let mut totals = Vec::new();
        for column in columns.iter().chain([&Column::row_id()]) {
            let stats: Vec<ColumnStats> = partitions.iter().map(|partition| partition.stats(column)).collect();
            let names = StatsColumn::FIGURES.map(|figure| format!("{}.{figure}", column.id.0));
            arrays.extend(names.into_iter().zip(StatsColumn::arrays(&stats)));
            totals.extend(stats.into_iter().reduce(ColumnStats::merge));
        }
        let batch = RecordBatch::try_from_iter(arrays)?;
        let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
        writer.write(&batch)?;
        let id = sink.new_blob_id()?;
        sink.put_blob(id, "manifest", writer.into_inner()?.into())?;
        let rows = partitions.iter().map(|partition| u64::from(partition.rows)).sum();
        Ok(ManifestSummary {
            id,
            partitions: partitions.len() as u32,
            partition_ids: least..=greatest,
            rows,
            columns: totals,
            paths: PathMap::merge_stats(&paths)?,
        })
    }

    fn read(stored: SealedBytes) -> Result<Self> {
        let stored = stored.fetch_all()?;
        let bytes = stored.read_all()?;
        // Arrow panics at some malformed schemas and buffer offsets.
        let decoded = catch_unwind(AssertUnwindSafe(|| StreamDecoder::new().decode(&mut Buffer::from(bytes))));
        let batch = decoded.unwrap_or(Ok(None)).map_err(|cause| stored.damaged(cause))?;
        batch
            .and_then(|batch| Self::from_batch(&batch, stored.clone()))
            .filter(|manifest| {
                zip(&manifest.rows, &manifest.bytes).all(|(rows, bytes)| is_possible_size(*rows, *bytes))
            })
            .ok_or_else(|| stored.damaged("it is not a manifest"))
    }

    fn from_batch(batch: &RecordBatch, stored: SealedBytes) -> Option<Self> {
        let ([ids, rows, bytes, deleted, placements, paths], figures) = batch.columns().split_first_chunk()?;
        let first_fields = batch.schema_ref().fields().iter().skip(6).step_by(StatsColumn::FIGURES.len());
        let column = |(field, arrays): (&arrow::datatypes::FieldRef, _)| {
            Some((ColumnId(field.name().strip_suffix(".min")?.parse().ok()?), StatsColumn::from_arrays(arrays)?))
        };
        Some(Self {
            ids: ids.as_primitive_opt::<UInt64Type>()?.values().clone(),
            rows: rows.as_primitive_opt::<UInt32Type>()?.values().clone(),
            bytes: bytes.as_primitive_opt::<UInt64Type>()?.values().clone(),
            deleted: deleted.as_binary_opt()?.clone(),
            placements: placements.as_binary_opt()?.clone(),
            paths: paths.as_binary_opt()?.clone(),
            columns: first_fields.zip(figures.as_chunks().0).map(column).collect::<Option<_>>()?,
            stored,
        })
    }

    pub fn stats_column(&self, column: &Column) -> Option<StatsColumn> {
        let implied = || StatsColumn::new(&(0..self.ids.len()).map(|row| self.stats(column, row)).collect::<Vec<_>>());
        self.columns.get(&column.id).cloned().or_else(implied)
    }

    pub(super) fn stats(&self, column: &Column, row: usize) -> ColumnStats {
        if let Some(derivation) = &column.derivation {
            return self.paths(row).stats(derivation);
        }
        match self.columns.get(&column.id) {
            Some(stats) => stats.get(column.id, row),
            None => ColumnStats::absent(column, PartitionId(self.ids[row]), 0..self.rows[row]),
        }
    }

    pub(super) fn paths(&self, row: usize) -> PathMap<&[u8]> {
        PathMap(self.paths.value(row))
    }

    pub(super) fn deleted(&self, row: usize) -> Result<Option<Positions>> {
        let stored = self.deleted.is_valid(row).then(|| Positions::from_bytes(self.deleted.value(row)));
        stored.transpose().map_err(|cause| self.stored.damaged(cause))
    }

    pub(super) fn placement(&self, row: usize) -> Option<Placement> {
        self.placements.is_valid(row).then(|| postcard::from_bytes(self.placements.value(row)).ok()).flatten()
    }

    pub(super) fn partition(&self, row: usize) -> Partition {
        let columns = self.columns.iter().map(|(id, stats)| stats.get(*id, row)).collect();
        Partition {
            id: PartitionId(self.ids[row]),
            rows: self.rows[row],
            bytes: self.bytes[row],
            placement: self.placement(row),
            columns,
            paths: PathMap(self.paths.value(row).to_vec()),
        }
    }
}

#[derive(Clone)]
struct ByLength;

impl Weighter<u64, Arc<Manifest>> for ByLength {
    fn weight(&self, _: &u64, manifest: &Arc<Manifest>) -> u64 {
        manifest.stored.len() as u64
    }
}

/// Opens manifests by id, and keeps them open within a budget.
pub(crate) struct Manifests {
    source: Arc<dyn BlobSource>,
    open: Cache<u64, Arc<Manifest>, ByLength>,
}

impl Manifests {
    pub fn new(source: Arc<dyn BlobSource>, budget_bytes: u64) -> Self {
        Self { source, open: Cache::with_weighter(256, budget_bytes, ByLength) }
    }

    pub fn get(&self, id: u64) -> Result<Arc<Manifest>> {
        self.open.get_or_insert_with(&id, || Manifest::read(self.source.open_blob(id)?).map(Arc::new))
    }

    pub fn close_files(&self) {
        self.open.clear();
    }
}
