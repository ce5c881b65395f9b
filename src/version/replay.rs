//! Follows a log with a plain map of live rows, to find an entry that does not fit what came before it.

use std::collections::BTreeMap;

use super::{Edit, Live};
use crate::partition::Positions;
use crate::types::PartitionId;

/// Says what does not fit.
type Misfit = String;

/// The live rows of each partition.
#[derive(PartialEq)]
pub(crate) struct Replay(BTreeMap<PartitionId, Positions>);

impl Replay {
    pub fn of(partitions: &[Live]) -> Result<Self, Misfit> {
        let mut replay = Self(BTreeMap::new());
        partitions.iter().try_for_each(|partition| replay.add(partition))?;
        Ok(replay)
    }

    pub fn apply(&mut self, edit: &Edit) -> Result<(), Misfit> {
        for removed in &edit.removed {
            if self.0.remove(&removed.id).as_ref() != Some(&removed.live_rows) {
                return Err(format!("it removes partition {} with other rows than were live", removed.id.0));
            }
        }
        for (id, rows) in &edit.deleted {
            match self.0.get_mut(id).filter(|live| rows.is_subset(live)) {
                Some(live) => *live = (&**live - &**rows).into(),
                None => return Err(format!("it deletes rows of partition {} that were not live", id.0)),
            }
        }
        edit.added.iter().try_for_each(|added| self.add(&added.into()))
    }

    fn add(&mut self, partition: &Live) -> Result<(), Misfit> {
        if partition.deleted.as_ref().and_then(|deleted| deleted.max()).is_some_and(|last| last >= partition.rows) {
            return Err(format!("it deletes rows past the end of partition {}", partition.id.0));
        }
        match self.0.insert(partition.id, partition.live_positions()) {
            Some(_) => Err(format!("it holds partition {} twice", partition.id.0)),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::partition::Partition;

    fn rows(positions: impl IntoIterator<Item = u32>) -> Positions {
        positions.into_iter().collect::<roaring::RoaringBitmap>().into()
    }

    #[test]
    fn an_edit_that_does_not_fit_the_live_rows_is_found() {
        let partition = Partition {
            id: PartitionId(7),
            rows: 4,
            bytes: 1,
            columns: Vec::new(),
            paths: Default::default(),
            placement: None,
        };
        let (mut add, mut delete, mut remove, mut add_too_far) =
            (Edit::default(), Edit::default(), Edit::default(), Edit::default());
        add.add(partition.clone(), None);
        add_too_far.add(partition, Some(rows([4])));
        delete.delete(&(&add.added[0]).into(), rows([1]));
        remove.remove(&(&add.added[0]).into());
        let after = |edits: &[&Edit]| {
            let mut replay = Replay::of(&[])?;
            edits.iter().try_for_each(|edit| replay.apply(edit))
        };
        assert_eq!(after(&[&add, &remove, &add, &delete]), Ok(()));
        assert!(after(&[&add, &add]).unwrap_err().contains("twice"));
        assert!(after(&[&add, &delete, &delete]).unwrap_err().contains("not live"));
        assert!(after(&[&add, &delete, &remove]).unwrap_err().contains("other rows"));
        assert!(after(&[&add_too_far]).unwrap_err().contains("past the end"));
    }
}
