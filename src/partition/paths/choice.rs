//! Chooses the paths that a row group shreds, from a sample of its documents.
//!
//! Documents may be hostile, so the paths counted and the paths chosen are both limited in number and size.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::ArrayRef;

use super::measure::Measure;
use crate::types::variant::{Encoded, Variants};
use crate::types::{Column, ColumnId, ColumnPath, ColumnType};

/// Between these, a path for each row: a small commit must not grow by much.
const MIN_PATHS: usize = 32;
const MAX_PATHS: usize = 200;
const MAX_DEPTH: usize = 8;
const MAX_PATH_BYTES: usize = 128;
const SAMPLE_ROWS: usize = 256;
/// A path is frequent if one sampled document in this many has a scalar there.
const ONE_IN: usize = 16;
const MAX_COUNTED: usize = 64 << 10;

pub(in crate::partition) struct PathChoice {
    /// The position and id of each column that can hold objects.
    columns: Vec<(usize, ColumnId)>,
    required: Vec<ColumnPath>,
    chosen: Arc<[ColumnPath]>,
}

struct Seen {
    documents: usize,
    is_time: bool,
}

type Census<'a> = ahash::HashMap<Vec<&'a [u8]>, Seen>;

impl PathChoice {
    pub fn new(columns: &[Column]) -> Self {
        let has_keys = |column: &Column| matches!(column.column_type, ColumnType::Variant | ColumnType::Object);
        let columns = columns.iter().enumerate().filter(|(_, column)| has_keys(column));
        Self {
            columns: columns.map(|(position, column)| (position, column.id)).collect(),
            required: Vec::new(),
            chosen: Arc::default(),
        }
    }

    /// These are chosen however rare they are.
    pub fn require(&mut self, paths: Vec<ColumnPath>) {
        self.required = paths;
    }

    /// The paths for the next row group. Earlier ones stay while there is room, since a partition has statistics only
    /// for those that all of its row groups chose.
    pub fn next(&mut self, batches: &[Vec<ArrayRef>], rows: usize) -> Arc<[ColumnPath]> {
        let most = (self.required.len() + rows.clamp(MIN_PATHS, MAX_PATHS)).max(self.chosen.len());
        let mut frequent = Vec::new();
        for (position, column) in &self.columns {
            let (census, sampled) = count_sample(batches.iter().map(|batch| &batch[*position]), rows);
            for (keys, seen) in census.into_iter().filter(|(_, seen)| seen.documents * ONE_IN >= sampled) {
                let keys = keys.into_iter().map(|key| String::from_utf8_lossy(key).into_owned()).collect();
                frequent.push((seen, ColumnPath { column: *column, keys }));
            }
        }
        // Filters name times more than anything else.
        frequent.sort_by_cached_key(|(seen, path)| {
            (Reverse(seen.is_time), Reverse(seen.documents), path.keys.len(), path.clone())
        });
        let (mut chosen, frequent) = (Vec::new(), frequent.iter().map(|(_, path)| path));
        for path in self.required.iter().chain(frequent).chain(self.chosen.iter()) {
            if chosen.len() < most && !chosen.contains(path) {
                chosen.push(path.clone());
            }
        }
        self.chosen = chosen.into();
        self.chosen.clone()
    }
}

/// Also says how many documents it looked at.
fn count_sample<'a>(arrays: impl Iterator<Item = &'a ArrayRef>, rows: usize) -> (Census<'a>, usize) {
    // An even stride could fall in step with kinds of document that take turns.
    let (stride, jitter) = (rows.div_ceil(SAMPLE_ROWS), ahash::RandomState::with_seeds(1, 2, 3, 4));
    let mut picks = (0..).map(|step: usize| step * stride + jitter.hash_one(step) as usize % stride).peekable();
    let (mut census, mut sampled, mut passed) = (Census::default(), 0, 0);
    for array in arrays {
        while let Some(pick) = picks.next_if(|pick| *pick < passed + array.len()) {
            if let Some(document) = Variants::of(array).and_then(|documents| documents.encoded(pick - passed)) {
                count(document, &mut Vec::new(), &mut census);
                sampled += 1;
            }
        }
        passed += array.len();
    }
    (census, sampled)
}

fn count<'a>(value: Encoded<'a>, keys: &mut Vec<&'a [u8]>, census: &mut Census<'a>) {
    let room = MAX_PATH_BYTES - keys.iter().map(|key| key.len()).sum::<usize>();
    for (key, inner) in value.fields().into_iter().flatten().filter(|(key, _)| key.len() <= room) {
        keys.push(key);
        if inner.scalar().is_none() {
            if keys.len() < MAX_DEPTH {
                count(inner, keys, census);
            }
        } else if let Some(seen) = census.get_mut(keys) {
            seen.documents += 1;
        } else if census.len() < MAX_COUNTED {
            let mut first = Measure::default();
            first.add(inner);
            census.insert(keys.clone(), Seen { documents: 1, is_time: first.has_times() });
        }
        keys.pop();
    }
}
