//! Rows together with their ids.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use roaring::RoaringBitmap;

use super::Source;
use crate::error::Result;
use crate::partition::RowSet;
use crate::types::{Column, ColumnId, PartitionId, RowAddress};

/// Some rows of one partition.
#[derive(Clone)]
pub(crate) struct Identified {
    pub partition: PartitionId,
    pub positions: RoaringBitmap,
    /// `None` where the rows are where they were first written, so each id is its address.
    moved_ids: Option<Arc<MovedIds>>,
}

struct MovedIds {
    by_position: Vec<RowAddress>,
    set: RowSet,
}

impl MovedIds {
    fn new(by_position: Vec<RowAddress>) -> Arc<Self> {
        Arc::new(Self { set: by_position.iter().copied().collect(), by_position })
    }
}

impl Source {
    pub fn identify(&self, rows: &RowSet) -> Result<Vec<Identified>> {
        let identify = |(partition, positions): (PartitionId, &RoaringBitmap)| {
            let mut identified = Identified { partition, positions: positions.clone(), moved_ids: None };
            if self.engine.partitions.file(partition).map_err(|error| self.blame(error))?.stores(ColumnId::ROW_ID) {
                let ids = self.gather(&[Column::row_id()], &identified.addresses().collect::<Vec<_>>())?;
                let ids = ids.iter().flat_map(|ids| ids.as_primitive::<Int64Type>().values());
                identified.moved_ids = Some(MovedIds::new(ids.copied().map(RowAddress).collect()));
            }
            Ok(identified)
        };
        rows.iter().map(identify).collect()
    }
}

impl Identified {
    pub fn addresses(&self) -> impl Iterator<Item = RowAddress> {
        self.positions.iter().map(|position| RowAddress::new(self.partition, position))
    }

    /// Each row's id and address.
    pub fn rows(&self) -> impl Iterator<Item = (RowAddress, RowAddress)> {
        self.addresses()
            .enumerate()
            .map(|(index, address)| (self.moved_ids.as_ref().map_or(address, |ids| ids.by_position[index]), address))
    }

    pub fn has_moved(&self) -> bool {
        self.moved_ids.is_some()
    }

    pub fn add_ids_to(&self, ids: &mut RowSet) {
        match &self.moved_ids {
            Some(moved) => moved.set.iter().for_each(|(partition, positions)| ids.insert_all(partition, positions)),
            None => ids.insert_all(self.partition, &self.positions),
        }
    }

    /// The rows whose ids are in the set or, with `inside` false, are not. `None` if there are none.
    pub fn select(&self, ids: &RowSet, inside: bool) -> Option<Self> {
        let (positions, moved_ids) = if let Some(moved) = &self.moved_ids {
            let outside = moved.set.without(ids);
            if outside.is_empty() || outside.len() == moved.set.len() {
                return (outside.is_empty() == inside).then(|| self.clone());
            }
            let chosen = self.rows().filter(|(id, _)| outside.contains(*id) != inside);
            let (ids, positions): (Vec<_>, Vec<_>) = chosen.map(|(id, address)| (id, address.position())).unzip();
            (positions.into_iter().collect(), Some(MovedIds::new(ids)))
        } else {
            let none = RoaringBitmap::new();
            let listed = ids.get(self.partition).unwrap_or(&none);
            (if inside { &self.positions & listed } else { &self.positions - listed }, None)
        };
        (!positions.is_empty()).then_some(Self { partition: self.partition, positions, moved_ids })
    }
}

pub(crate) fn ids_of<'a>(rows: impl IntoIterator<Item = &'a Identified>) -> RowSet {
    let mut ids = RowSet::default();
    rows.into_iter().for_each(|rows| rows.add_ids_to(&mut ids));
    ids
}
