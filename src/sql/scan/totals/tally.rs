//! One lane's counts, sums and extremes of the blocks that it has absorbed.

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::nullif;
use arrow::datatypes::{FieldRef, SchemaRef};

use super::PIECE_ROWS;
use super::formulas::Evaluation;
use super::groups::Groups;
use super::recipe::{Fold, Measure, Recipe};
use crate::error::Result;
use crate::partition::Chunk;
use crate::sql::convert::column_type_of;
use crate::store::vectorized;
use crate::types::{Key, record_batch};

/// One measure, with an entry for each group.
struct Totals {
    measure: Measure,
    /// No table has enough 64-bit values to overflow these.
    values: Vec<i128>,
    nulls: Vec<i64>,
}

pub(in crate::sql::scan) struct Tally {
    evaluation: Evaluation,
    groups: Groups,
    group_rows: Vec<i64>,
    totals: Vec<Totals>,
    /// Which of the totals each aggregate is.
    aggregates: Vec<usize>,
    selected: Vec<u32>,
}

impl Tally {
    pub(super) fn new(recipe: &Recipe) -> Self {
        let mut totals: Vec<Totals> = Vec::new();
        let mut place = |measure: &Measure| {
            totals.iter().position(|known| known.measure == *measure).unwrap_or_else(|| {
                totals.push(Totals { measure: *measure, values: Vec::new(), nulls: Vec::new() });
                totals.len() - 1
            })
        };
        Self {
            aggregates: recipe.measures.iter().map(&mut place).collect(),
            evaluation: Evaluation::new(&recipe.formulas, recipe.measures.iter().map(|measure| measure.step)),
            groups: Groups::new(recipe.keys.clone(), (totals.len() + 1) * size_of::<(i128, i64)>()),
            group_rows: Vec::new(),
            totals,
            selected: Vec::new(),
        }
    }

    /// Adds the block's rows that are set in `mask`, or none of them, and tells which it did.
    pub fn absorb(&mut self, chunks: &[&Chunk], mask: &BooleanBuffer) -> bool {
        if self.evaluation.begin(chunks).and_then(|()| self.groups.begin(chunks)).is_none() {
            return false;
        }
        self.selected.clear();
        if mask.count_set_bits() > mask.len() / 8 * 7 {
            mask.set_slices().for_each(|(start, end)| self.selected.extend(start as u32..end as u32));
        } else {
            self.selected.extend(mask.set_indices_u32());
        }
        let mut groups = [0; PIECE_ROWS];
        vectorized(
            #[inline(always)]
            || {
                for rows in self.selected.chunks(PIECE_ROWS) {
                    let groups = &mut groups[..rows.len()];
                    self.groups.assign(chunks, rows, groups);
                    self.evaluation.compute(chunks, rows);
                    self.group_rows.resize(self.groups.len(), 0);
                    match &mut self.group_rows[..] {
                        [only] => *only += rows.len() as i64,
                        several => groups.iter().for_each(|group| several[*group as usize] += 1),
                    }
                    for totals in &mut self.totals {
                        totals.add(&self.evaluation, rows, groups, self.groups.len());
                    }
                }
            },
        );
        true
    }

    /// A row for each group, as a partial aggregation would give it.
    pub(super) fn states(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let mut columns: Vec<Vec<Option<Key>>> = self.groups.keys().collect();
        for totals in self.aggregates.iter().map(|index| &self.totals[*index]) {
            let counts = || self.group_rows.iter().zip(&totals.nulls).map(|(rows, nulls)| rows - nulls);
            if totals.measure.fold != Fold::Count {
                let values = totals.values.iter().zip(counts());
                columns.push(values.map(|(value, count)| (count > 0).then_some(Key::Int(*value))).collect());
            }
            if matches!(totals.measure.fold, Fold::Count | Fold::Sum) {
                columns.push(counts().map(|count| Some(Key::Int(count.into()))).collect());
            }
        }
        let arrays = columns.iter().zip(schema.fields()).map(|(keys, field)| array_of(keys, field));
        record_batch(schema, arrays.collect::<Result<_>>()?, self.groups.len())
    }
}

impl Totals {
    #[inline(always)]
    fn add(&mut self, evaluation: &Evaluation, rows: &[u32], groups: &[u32], group_count: usize) {
        let piece = Piece { evaluation, rows, groups, group_count };
        match self.measure.fold {
            Fold::Count if evaluation.result(self.measure.step).1.is_none() => self.make_room(group_count, 0),
            Fold::Count | Fold::Sum => self.fold(&piece, 0, |sum, value| sum + value),
            Fold::Min => self.fold(&piece, i128::MAX, i128::min),
            Fold::Max => self.fold(&piece, i128::MIN, i128::max),
        }
    }

    fn make_room(&mut self, group_count: usize, start: i128) {
        self.values.resize(group_count, start);
        self.nulls.resize(group_count, 0);
    }

    #[inline(always)]
    fn fold(&mut self, piece: &Piece<'_>, start: i128, fold: impl Fn(i128, i128) -> i128) {
        self.make_room(piece.group_count, start);
        let (values, nulls) = piece.evaluation.result(self.measure.step);
        let values = values.iter().zip(piece.groups).map(|(value, group)| (i128::from(*value), *group as usize));
        match (nulls, &mut self.values[..]) {
            (None, [only]) => *only = values.fold(*only, |total, (value, _)| fold(total, value)),
            (None, totals) => {
                for (value, group) in values {
                    totals[group] = fold(totals[group], value);
                }
            }
            (Some(nulls), totals) => {
                for ((value, group), row) in values.zip(piece.rows) {
                    if nulls.is_valid(*row as usize) {
                        totals[group] = fold(totals[group], value);
                    } else {
                        self.nulls[group] += 1;
                    }
                }
            }
        }
    }
}

/// Some rows of a block, with their groups and their values.
struct Piece<'a> {
    evaluation: &'a Evaluation,
    rows: &'a [u32],
    groups: &'a [u32],
    group_count: usize,
}

fn array_of(keys: &[Option<Key>], field: &FieldRef) -> Result<ArrayRef> {
    const UNDER_NULL: &Key = &Key::Int(0);
    let values =
        Key::array(keys.iter().map(|key| key.as_ref().unwrap_or(UNDER_NULL)), column_type_of(field.data_type())?)?;
    Ok(nullif(&values, &BooleanArray::new(keys.iter().map(Option::is_none).collect(), None))?)
}
