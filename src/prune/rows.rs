//! Tests rows, on chunks as they are cached.

use std::sync::Arc;

use arrow::array::{BooleanBufferBuilder, UInt32Array};
use arrow::buffer::BooleanBuffer;

use super::{Condition, Filter, KeySet, Occurrence, Test};
use crate::error::Result;
use crate::partition::{Chunk, Narrow, with_offsets};
use crate::store::vectorized;
use crate::types::{Column, Key, KeyRef, Keys};

/// Up to this spread of values, a set of keys is looked up in a table with an entry for each offset.
const MAX_LOOKUP_TABLE: u64 = 1 << 18;

type Chunks<'a> = dyn Fn(&Column, &[usize]) -> Result<Vec<Arc<Chunk>>> + 'a;

impl Filter {
    /// Clears the rows that fail from each block's mask. A column is fetched only for blocks that have rows left.
    pub fn retain(&self, blocks: &[usize], masks: &mut [BooleanBuffer], chunks: &Chunks<'_>) -> Result<()> {
        match self {
            Self::And(all) => all.iter().try_for_each(|filter| filter.retain(blocks, masks, chunks)),
            Self::Or(any) => {
                let mut undecided = masks.to_vec();
                for filter in any {
                    let mut passed = undecided.clone();
                    filter.retain(blocks, &mut passed, chunks)?;
                    undecided.iter_mut().zip(&passed).for_each(|(undecided, passed)| *undecided = &*undecided ^ passed);
                }
                masks.iter_mut().zip(&undecided).for_each(|(mask, failed)| *mask = &*mask ^ failed);
                Ok(())
            }
            Self::Test(_, Test::Substring(_, Occurrence::Hinted)) => Ok(()),
            Self::Test(column, test) => {
                let (open_blocks, open_masks) = with_rows_left(blocks, masks);
                for (mask, chunk) in open_masks.into_iter().zip(chunks(column, &open_blocks)?) {
                    *mask = &*mask & &test.passing(&chunk, mask.len());
                }
                Ok(())
            }
            Self::Computed(condition) if condition.tests_rows() => {
                let (open_blocks, open_masks) = with_rows_left(blocks, masks);
                let columns = condition.columns().iter().map(|column| chunks(column, &open_blocks));
                let columns: Vec<_> = columns.collect::<Result<_>>()?;
                for (index, mask) in open_masks.into_iter().enumerate() {
                    *mask = passing_among(condition.as_ref(), columns.iter().map(|chunks| &chunks[index]), mask)?;
                }
                Ok(())
            }
            Self::Computed(_) => Ok(()),
        }
    }
}

fn with_rows_left<'a>(blocks: &[usize], masks: &'a mut [BooleanBuffer]) -> (Vec<usize>, Vec<&'a mut BooleanBuffer>) {
    blocks.iter().zip(masks).filter(|(_, mask)| mask.count_set_bits() > 0).unzip()
}

/// Evaluates only the rows of the mask, since it might fail on those that were deleted or ruled out before.
fn passing_among<'a>(
    condition: &dyn Condition,
    chunks: impl Iterator<Item = &'a Arc<Chunk>>,
    mask: &BooleanBuffer,
) -> Result<BooleanBuffer> {
    let rows = mask.count_set_bits();
    let taken = (rows < mask.len()).then(|| UInt32Array::from_iter_values(mask.set_indices_u32()));
    let values = chunks.zip(condition.columns());
    let values = values.map(|(chunk, column)| chunk.to_array(&column.column_type.to_arrow(), taken.as_ref()));
    let passing = condition.passing(values.collect::<Result<_>>()?, rows)?;
    let Some(taken) = taken else { return Ok(passing) };
    let mut spread = BooleanBufferBuilder::new(mask.len());
    spread.append_n(mask.len(), false);
    passing.set_indices().for_each(|row| spread.set_bit(taken.value(row) as usize, true));
    Ok(spread.finish())
}

impl Test {
    fn passing(&self, chunk: &Chunk, rows: usize) -> BooleanBuffer {
        let valid = chunk.nulls().map(|nulls| nulls.inner());
        let passing = match (self, chunk) {
            (Self::IsNull, _) => return valid.map_or_else(|| BooleanBuffer::new_unset(rows), |valid| !valid),
            (Self::Range { from: None, until: None }, _) => BooleanBuffer::new_set(rows),
            (_, Chunk::Coded { codes, entries }) => {
                coded_as(codes, rows, &self.passing(&Chunk::Arrow(entries.clone()), entries.len()))
            }
            (Self::Range { from, until }, Chunk::Narrow(narrow)) => {
                let int =
                    |key: &Option<Key>, otherwise| if let Some(Key::Int(value)) = key { *value } else { otherwise };
                narrow_between(narrow, rows, int(from, i128::MIN), int(until, i128::MAX).saturating_sub(1))
            }
            (Self::Range { from, until }, Chunk::Arrow(array)) => {
                let (from, until) = (from.as_ref().map(Key::as_ref), until.as_ref().map(Key::as_ref));
                test_keys(array, |key| from.is_none_or(|from| key >= from) && until.is_none_or(|until| key < until))
            }
            (Self::Substring(text, occurrence), _) => occurrence.passing(text, chunk, rows),
            (Self::In(keys), Chunk::Narrow(narrow)) => members(narrow, keys, rows),
            (Self::NotIn(keys), Chunk::Narrow(narrow)) => !&members(narrow, keys, rows),
            (Self::In(keys), Chunk::Arrow(array)) => match keys.all() {
                [Key::Bytes(only)] => test_keys(array, |key| matches!(key, KeyRef::Bytes(bytes) if bytes == only)),
                _ => test_keys(array, |key| keys.contains(key)),
            },
            (Self::NotIn(keys), Chunk::Arrow(array)) => test_keys(array, |key| !keys.contains(key)),
        };
        valid.map_or(passing.clone(), |valid| valid & &passing)
    }
}

/// A column without keys is never bound to a test of values.
fn test_keys(array: &arrow::array::ArrayRef, holds: impl Fn(KeyRef<'_>) -> bool) -> BooleanBuffer {
    Keys::of(array).map_or_else(|| BooleanBuffer::new_unset(array.len()), |keys| keys.test(holds))
}

/// The rows whose entries in the dictionary are set in `wanted`.
fn coded_as(codes: &Narrow, rows: usize, wanted: &BooleanBuffer) -> BooleanBuffer {
    let mut runs = wanted.set_slices();
    match (runs.next(), runs.next()) {
        (None, _) => BooleanBuffer::new_unset(rows),
        (Some((start, end)), None) => narrow_between(codes, rows, start as i128, end as i128 - 1),
        _ => listed_in(codes, &wanted.iter().collect::<Vec<_>>()),
    }
}

/// `listed` has an entry for each offset.
fn listed_in(narrow: &Narrow, listed: &[bool]) -> BooleanBuffer {
    with_offsets!(narrow, |offsets| pack(offsets, |offset| listed.get(offset as usize).is_some_and(|listed| *listed)))
}

fn members(narrow: &Narrow, keys: &KeySet, rows: usize) -> BooleanBuffer {
    let (min, spread) = (i128::from(narrow.min), narrow.max.abs_diff(narrow.min));
    match keys.between(KeyRef::Int(min), KeyRef::Int(narrow.max.into())) {
        [] => BooleanBuffer::new_unset(rows),
        [Key::Int(only)] => narrow_between(narrow, rows, *only, *only),
        _ if let Some(bitmap) = keys.bitmap() => {
            with_offsets!(narrow, |offsets| pack(offsets, |offset| bitmap
                .contains(narrow.min.wrapping_add(i128::from(offset) as i64))))
        }
        nearby if spread < MAX_LOOKUP_TABLE => {
            let mut listed = vec![false; spread as usize + 1];
            for key in nearby {
                if let Key::Int(value) = key {
                    listed[(value - min) as usize] = true;
                }
            }
            listed_in(narrow, &listed)
        }
        _ => with_offsets!(narrow, |offsets| pack(offsets, |offset| keys
            .contains(KeyRef::Int(min + i128::from(offset))))),
    }
}

/// The rows from `low` to `high`, both included.
fn narrow_between(narrow: &Narrow, rows: usize, low: i128, high: i128) -> BooleanBuffer {
    let (min, max) = (i128::from(narrow.min), i128::from(narrow.max));
    let (low, high) = (low.max(min), high.min(max));
    if low > high {
        return BooleanBuffer::new_unset(rows);
    }
    if (low, high) == (min, max) {
        return BooleanBuffer::new_set(rows);
    }
    // Wrapping turns offsets below the range into large ones, so one comparison checks both ends.
    with_offsets!(narrow, |offsets| {
        let (first, width) = ((low - min) as _, (high - low) as _);
        pack(offsets, |offset| offset.wrapping_sub(first) <= width)
    })
}

/// Tests into bytes and then gathers them into bits, both of which the compiler turns into vector instructions.
fn pack<T: Copy>(values: &[T], holds: impl Fn(T) -> bool) -> BooleanBuffer {
    const GATHER_LOW_BITS: u64 = 0x0102_0408_1020_4080;
    const AT_ONCE: usize = 512;
    let (mut flags, mut bits) = ([0; AT_ONCE], vec![0_u8; values.len().next_multiple_of(AT_ONCE) / 8]);
    vectorized(
        #[inline(always)]
        || {
            for (values, bits) in values.chunks(AT_ONCE).zip(bits.as_chunks_mut::<{ AT_ONCE / 8 }>().0) {
                for (flag, value) in flags.iter_mut().zip(values) {
                    *flag = u8::from(holds(*value));
                }
                for (bits, eight) in bits.iter_mut().zip(flags.as_chunks().0) {
                    *bits = (u64::from_le_bytes(*eight).wrapping_mul(GATHER_LOW_BITS) >> 56) as u8;
                }
            }
        },
    );
    BooleanBuffer::new(bits.into(), 0, values.len())
}
