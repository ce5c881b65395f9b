//! Finds each row's group without hashing it: the offsets or codes of its keys are the digits of a slot in a table.

use std::sync::Arc;

use arrow::array::ArrayRef;

use super::numbers_of;
use crate::partition::{Chunk, with_offsets};
use crate::types::{Key, KeyRef, Keys};

/// Each slot in use costs a lookup by hash, which must stay rarer than rows.
const MAX_SLOTS: usize = 4096;
/// What a lane's groups may take. Blocks that could bring more are left to the ordinary operator, which can spill.
const MAX_BYTES: usize = 4 << 20;
const UNSEEN: u32 = u32::MAX;

/// What one key's digit stands for.
struct Digit {
    min: i64,
    /// The last digit is NULL's.
    base: usize,
    entries: Option<ArrayRef>,
}

impl Digit {
    fn of(chunk: &Chunk) -> Option<Self> {
        let numbers = numbers_of(chunk)?;
        let base = usize::try_from(numbers.max.abs_diff(numbers.min)).ok()?.checked_add(2)?;
        let entries = if let Chunk::Coded { entries, .. } = chunk { Some(entries.clone()) } else { None };
        Some(Self { min: numbers.min, base, entries })
    }

    fn key(&self, digit: usize) -> Option<Key> {
        (digit + 1 < self.base).then_some(())?;
        match &self.entries {
            Some(entries) => Some(Keys::of(entries)?.get(digit).to_owned()),
            None => Some(Key::Int(i128::from(self.min) + digit as i128)),
        }
    }

    fn longest_key(&self) -> usize {
        let Some(keys) = self.entries.as_ref().and_then(|entries| Keys::of(entries)) else { return 0 };
        let length = |digit| if let KeyRef::Bytes(bytes) = keys.get(digit) { bytes.len() } else { 0 };
        (0..self.base - 1).map(length).max().unwrap_or(0)
    }
}

impl PartialEq for Digit {
    fn eq(&self, other: &Self) -> bool {
        let address = |digit: &Self| digit.entries.as_ref().map(|entries| Arc::as_ptr(entries).cast::<()>());
        (self.min, self.base, address(self)) == (other.min, other.base, address(other))
    }
}

pub(super) struct Groups {
    /// The keys' positions among the scan's columns.
    columns: Vec<usize>,
    numbers: ahash::HashMap<Vec<Option<Key>>, u32>,
    /// What each group takes besides its strings.
    bytes_each: usize,
    bytes_left: usize,
    /// These three last while blocks have the same digits, as those of a row group mostly do.
    digits: Vec<Digit>,
    group_in_slot: Vec<u32>,
    bytes_of_new_group: usize,
}

impl Groups {
    pub fn new(columns: Vec<usize>, bytes_of_totals: usize) -> Self {
        let bytes_each = bytes_of_totals + size_of::<Vec<Key>>() + columns.len() * size_of::<Key>();
        let (numbers, digits, group_in_slot) = (Default::default(), Vec::new(), vec![UNSEEN]);
        Self { columns, numbers, bytes_each, bytes_left: MAX_BYTES, digits, group_in_slot, bytes_of_new_group: 0 }
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    /// Takes up a block, or gives `None` if its keys are of another form or could be too many.
    pub fn begin(&mut self, chunks: &[&Chunk]) -> Option<()> {
        let digits: Vec<Digit> = self.columns.iter().map(|column| Digit::of(chunks[*column])).collect::<Option<_>>()?;
        if digits != self.digits {
            let slots = digits.iter().try_fold(1_usize, |slots, digit| slots.checked_mul(digit.base));
            let slots = slots.filter(|slots| *slots <= MAX_SLOTS)?;
            let bytes = self.bytes_each + digits.iter().map(Digit::longest_key).sum::<usize>();
            self.bytes_left.checked_sub(slots * bytes)?;
            (self.digits, self.group_in_slot, self.bytes_of_new_group) = (digits, vec![UNSEEN; slots], bytes);
        }
        Some(())
    }

    /// Numbers the group of each of these rows of the block.
    #[inline(always)]
    pub fn assign(&mut self, chunks: &[&Chunk], rows: &[u32], groups: &mut [u32]) {
        groups.fill(0);
        for (column, digit) in self.columns.iter().zip(&self.digits) {
            let (Some(numbers), base) = (numbers_of(chunks[*column]), digit.base as u32) else { continue };
            let slots = groups.iter_mut().zip(rows).map(|(slot, row)| (slot, *row as usize));
            match &numbers.nulls {
                None => with_offsets!(numbers, |offsets| for (slot, row) in slots {
                    *slot = *slot * base + low_bits(offsets[row]);
                }),
                Some(nulls) => with_offsets!(numbers, |offsets| for (slot, row) in slots {
                    *slot = *slot * base + if nulls.is_valid(row) { low_bits(offsets[row]) } else { base - 1 };
                }),
            }
        }
        for group in groups {
            let slot = *group as usize;
            *group = self.group_in_slot[slot];
            if *group == UNSEEN {
                *group = self.look_up(slot);
            }
        }
    }

    #[cold]
    fn look_up(&mut self, slot: usize) -> u32 {
        let (mut keys, mut rest) = (vec![None; self.digits.len()], slot);
        for (key, digit) in keys.iter_mut().zip(&self.digits).rev() {
            (*key, rest) = (digit.key(rest % digit.base), rest / digit.base);
        }
        let next = self.numbers.len() as u32;
        let group = *self.numbers.entry(keys).or_insert(next);
        if group == next {
            self.bytes_left = self.bytes_left.saturating_sub(self.bytes_of_new_group);
        }
        self.group_in_slot[slot] = group;
        group
    }

    /// For each key, its value in every group.
    pub fn keys(&self) -> impl Iterator<Item = Vec<Option<Key>>> {
        let mut groups: Vec<_> = self.numbers.iter().collect();
        groups.sort_unstable_by_key(|(_, number)| **number);
        (0..self.columns.len()).map(move |key| groups.iter().map(|(keys, _)| keys[key].clone()).collect())
    }
}

#[inline(always)]
fn low_bits(offset: impl Into<u64>) -> u32 {
    offset.into() as u32
}
