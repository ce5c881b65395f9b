//! Codes the pages of a chunk with a sorted dictionary, if its values are short strings or close integers.
//!
//! The bounds of a page are then those of its codes.

use arrow::array::{Array, BinaryArray};
use arrow::buffer::ScalarBuffer;

use super::packing::{self, Width, bounds};
use super::page_writer::{MAX_BOUND_BYTES, Packed, PackedChunk};

const MAX_ENTRIES: usize = 1 << 14;
const RECENT_BITS: u32 = 8;

pub(super) fn of_integers(pages: &[ScalarBuffer<i64>], width: Width) -> Option<PackedChunk> {
    let page_bounds: Vec<_> = pages.iter().map(|values| bounds(values)).collect();
    let (min, max) = page_bounds.iter().flatten().copied().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    let spread = usize::try_from(max.abs_diff(min)).ok().filter(|spread| *spread < MAX_ENTRIES)?;
    let (mut code_of, mut entries) = (vec![0_u16; spread + 1], Vec::new());
    for values in pages {
        values.iter().for_each(|value| code_of[(value - min) as usize] = 1);
    }
    for (offset, code) in code_of.iter_mut().enumerate().filter(|(_, occurs)| **occurs == 1) {
        *code = entries.len() as u16;
        entries.push(min + offset as i64);
    }
    let page = |(values, bounds): (&ScalarBuffer<i64>, _)| {
        let codes: Vec<u16> = values.iter().map(|value| code_of[(value - min) as usize]).collect();
        Packed::of_integers(packing::codes(&codes, entries.len()), bounds)
    };
    Some(PackedChunk {
        pages: pages.iter().zip(page_bounds).map(page).collect(),
        dictionary: Some((packing::plain_integers(&entries, width), entries.len())),
    })
}

/// The first sixteen of the `length` bytes at the start of `bytes`, filled up with zeros, least significant first.
#[inline(always)]
pub(super) fn head(bytes: &[u8], length: usize) -> u128 {
    const MASKS: [u128; 17] = {
        let (mut masks, mut length) = ([u128::MAX; 17], 0);
        while length < 16 {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    bytes.first_chunk().map_or_else(|| padded(bytes), |first| u128::from_le_bytes(*first)) & MASKS[length.min(16)]
}

#[cold]
fn padded(bytes: &[u8]) -> u128 {
    u128::from_le_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
}

/// All of a string of up to 32 bytes, in a form that compares without a branch on its length.
#[derive(Clone, Copy)]
struct Spelling {
    words: [u128; 2],
    length: usize,
}

impl Spelling {
    const MAX_BYTES: usize = 32;

    #[inline(always)]
    fn of(bytes: &[u8], length: usize) -> Self {
        let rest = bytes.get(16..).unwrap_or_default();
        Self { words: [head(bytes, length), head(rest, length.saturating_sub(16))], length }
    }

    fn is(&self, other: &Self) -> bool {
        (self.words[0] ^ other.words[0]) | (self.words[1] ^ other.words[1]) | (self.length ^ other.length) as u128 == 0
    }

    fn slot(&self) -> usize {
        let folded = self.words[0] ^ self.words[1];
        let mixed = (folded as u64 ^ ((folded >> 64) as u64).rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> (64 - RECENT_BITS)) as usize
    }
}

pub(super) fn of_strings(pages: &[BinaryArray]) -> Option<PackedChunk> {
    let mut code_of = ahash::HashMap::<&[u8], u16>::default();
    // This finds a recent string without hashing it.
    let mut recent = [(Spelling { words: [0; 2], length: usize::MAX }, 0_u16); 1 << RECENT_BITS];
    let mut coded = Vec::with_capacity(pages.len());
    for strings in pages {
        let (bytes, mut codes) = (strings.value_data(), vec![0; strings.len()]);
        for (ends, code) in strings.value_offsets().windows(2).zip(&mut codes) {
            let (from, length) = (&bytes[ends[0] as usize..], (ends[1] - ends[0]) as usize);
            let spelling = Spelling::of(from, length);
            let slot = &mut recent[spelling.slot()];
            if !slot.0.is(&spelling) || length > Spelling::MAX_BYTES {
                if length > MAX_BOUND_BYTES || code_of.len() == MAX_ENTRIES {
                    return None;
                }
                let next = code_of.len() as u16;
                *slot = (spelling, *code_of.entry(&from[..length]).or_insert(next));
            }
            *code = slot.1;
        }
        coded.push(codes);
    }
    let mut sorted: Vec<(&[u8], u16)> = code_of.into_iter().collect();
    sorted.sort_unstable();
    let mut rank = vec![0_u16; sorted.len()];
    sorted.iter().zip(0..).for_each(|((_, code), position)| rank[usize::from(*code)] = position);
    let page = |mut codes: Vec<u16>| {
        codes.iter_mut().for_each(|code| *code = rank[usize::from(*code)]);
        let ends = bounds(&codes).map(|(min, max)| (sorted[usize::from(min)].0, sorted[usize::from(max)].0));
        Packed::of_strings(packing::codes(&codes, sorted.len()), ends)
    };
    (!sorted.is_empty()).then(|| PackedChunk {
        dictionary: Some((packing::plain_strings(sorted.iter().map(|(text, _)| *text)), sorted.len())),
        pages: coded.into_iter().map(page).collect(),
    })
}
