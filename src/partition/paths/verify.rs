//! Holds the copies and statistics of paths against the documents, which it reads as queries do, not as the writer did.

use std::collections::BTreeSet;

use arrow::array::ArrayRef;

use super::measure::Measure;
use super::{PathBlock, PathMap, PathStats, values_at};
use crate::error::Result;
use crate::partition::{Chunk, PartitionFile};
use crate::types::variant::Variants;
use crate::types::{ColumnPath, ColumnType};

impl PartitionFile {
    /// `totals` is what the log says of the whole partition.
    pub(in crate::partition) fn verify_paths(&self, totals: &PathMap) -> Result<()> {
        let paths: BTreeSet<ColumnPath> = totals.paths().chain(self.directory()?.paths()).collect();
        let paths = Vec::from_iter(paths);
        paths.chunk_by(|a, b| a.column == b.column).try_for_each(|paths| self.verify_paths_of_column(paths, totals))
    }

    fn verify_paths_of_column(&self, paths: &[ColumnPath], totals: &PathMap) -> Result<()> {
        let contradiction = |path: &ColumnPath| {
            let (column, keys) = (path.column.0, path.keys.join("."));
            self.bytes.damaged(format_args!("column {column} contradicts what is recorded of its path {keys}"))
        };
        let listed = paths.iter().map(|path| self.path_blocks(path, 0..self.blocks.len()));
        let listed: Vec<_> = listed.collect::<Result<_>>()?;
        let mut found = vec![PathStats::default(); paths.len()];
        for block in 0..self.blocks.len() {
            let Some(documents) = self.decode(paths[0].column, &[block])?.pop() else { continue };
            let documents = Chunk::Arrow(documents).to_array(&ColumnType::Variant.to_arrow(), None)?;
            for ((path, listed), so_far) in paths.iter().zip(&listed).zip(&mut found) {
                let values = values_at(&documents, path)?;
                let in_block = measure(&values);
                if let Some(PathBlock { stats, copy, .. }) = &listed[block] {
                    let copied = copy.clone().map(|copy| self.decode_copy(copy, values.len())).transpose()?;
                    if !stats.covers(&in_block) || copied.is_some_and(|copied| *copied != *values) {
                        return Err(contradiction(path));
                    }
                }
                *so_far = std::mem::take(so_far).merge(&in_block);
            }
        }
        let is_wrong = |(path, found): &(&ColumnPath, PathStats)| {
            totals.get::<PathStats>(path).is_some_and(|claimed| !claimed.covers(found))
        };
        paths.iter().zip(found).find(is_wrong).map_or(Ok(()), |(path, _)| Err(contradiction(path)))
    }
}

fn measure(values: &ArrayRef) -> PathStats {
    let (mut measure, variants) = (Measure::default(), Variants::of(values));
    (0..values.len()).filter_map(|row| variants?.encoded(row)).for_each(|value| _ = measure.add(value));
    measure.finish(values.len())
}
