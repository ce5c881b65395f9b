//! Parquet's ways of laying out the values of one page, which has no NULLs among them.

use arrow::array::{Array, BinaryArray};

use crate::store::vectorized;

const MINIBLOCKS: usize = 4;

/// An integer column's size in Parquet, in bytes.
#[derive(Clone, Copy)]
pub(super) enum Width {
    Four = 4,
    Eight = 8,
}

pub(super) fn bounds<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
    let first = *values.first()?;
    vectorized(
        #[inline(always)]
        || {
            let (mut min, mut max) = (first, first);
            for value in values {
                (min, max) = (min.min(*value), max.max(*value));
            }
            Some((min, max))
        },
    )
}

pub(super) fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn zigzag(value: i64, out: &mut Vec<u8>) {
    varint((value << 1 ^ value >> 63) as u64, out);
}

/// The header of a bit-packed run of so many values, which is padded to whole groups of eight.
pub(super) fn packed_run(values: usize, out: &mut Vec<u8>) {
    varint((values.div_ceil(8) as u64) << 1 | 1, out);
}

/// Appends a multiple of eight values in `bits` bits each, which is at most 56, or 64.
fn pack<T: Copy + Into<u64>>(values: &[T], bits: u32, out: &mut Vec<u8>) {
    /// `GROUP` values fit in a word beside the seven bits that may be left over from the last group.
    fn by<const GROUP: usize, T: Copy + Into<u64>>(values: &[T], bits: u32, out: &mut [u8]) {
        let (mut at, mut pending, mut pending_bits) = (0, 0_u64, 0);
        for group in values.as_chunks::<GROUP>().0 {
            pending |= group.iter().rev().fold(0, |word, value| word << bits | (*value).into()) << pending_bits;
            out[at..at + 8].copy_from_slice(&pending.to_le_bytes());
            pending_bits += GROUP as u32 * bits;
            at += pending_bits as usize / 8;
            pending >>= pending_bits & !7;
            pending_bits &= 7;
        }
    }
    let (start, length) = (out.len(), values.len() / 8 * bits as usize);
    out.resize(start + length + 8, 0);
    let room = &mut out[start..];
    match bits {
        0 => {}
        1..=7 => by::<8, T>(values, bits, room),
        8..=14 => by::<4, T>(values, bits, room),
        15..=28 => by::<2, T>(values, bits, room),
        29..=56 => by::<1, T>(values, bits, room),
        _ => room.as_chunks_mut().0.iter_mut().zip(values).for_each(|(to, value)| *to = (*value).into().to_le_bytes()),
    }
    out.truncate(start + length);
}

/// `RLE_DICTIONARY`, as one bit-packed run.
pub(super) fn codes(codes: &[u16], entries: usize) -> Vec<u8> {
    let bits = entries.saturating_sub(1).max(1).ilog2() + 1;
    let mut out = vec![bits as u8];
    if !codes.is_empty() {
        packed_run(codes.len(), &mut out);
    }
    let (whole, rest) = codes.split_at(codes.len() / 8 * 8);
    pack(whole, bits, &mut out);
    if !rest.is_empty() {
        pack(&std::array::from_fn::<u16, 8, _>(|at| rest.get(at).copied().unwrap_or(0)), bits, &mut out);
    }
    out
}

/// `DELTA_BINARY_PACKED`. Differences wrap round at the column's width.
pub(super) fn deltas(values: &[i64], width: Width) -> Vec<u8> {
    let (block_values, mut out) = (32 * width as usize, Vec::with_capacity(values.len() * 2 + 32));
    [block_values, MINIBLOCKS, values.len()].into_iter().for_each(|field| varint(field as u64, &mut out));
    zigzag(values.first().copied().unwrap_or(0), &mut out);
    let (mut offsets, miniblock_values) = (Vec::<u64>::with_capacity(block_values), block_values / MINIBLOCKS);
    for (later, earlier) in values.get(1..).unwrap_or_default().chunks(block_values).zip(values.chunks(block_values)) {
        let steps = later.iter().zip(earlier).map(|(later, earlier)| later.wrapping_sub(*earlier));
        offsets.clear();
        match width {
            Width::Four => offsets.extend(steps.map(|step| i64::from(step as i32) as u64)),
            Width::Eight => offsets.extend(steps.map(|step| step as u64)),
        }
        let least = offsets.iter().fold(i64::MAX, |least, step| least.min(*step as i64));
        offsets.iter_mut().for_each(|step| *step = step.wrapping_sub(least as u64));
        offsets.resize(offsets.len().next_multiple_of(miniblock_values), 0);
        zigzag(least, &mut out);
        let widths_at = out.len();
        out.extend([0; MINIBLOCKS]);
        for (index, miniblock) in offsets.chunks(miniblock_values).enumerate() {
            let needed = u64::BITS - miniblock.iter().fold(0, |all, offset| all | offset).leading_zeros();
            let bits = if needed > 56 { 64 } else { needed };
            out[widths_at + index] = bits as u8;
            pack(miniblock, bits, &mut out);
        }
    }
    out
}

/// `DELTA_LENGTH_BYTE_ARRAY`.
pub(super) fn lengths_then_bytes(strings: &BinaryArray) -> Vec<u8> {
    let (offsets, lengths) = (strings.value_offsets(), strings.offsets().lengths().map(|length| length as i64));
    let mut out = deltas(&lengths.collect::<Vec<_>>(), Width::Four);
    out.extend_from_slice(&strings.values()[offsets[0] as usize..offsets[strings.len()] as usize]);
    out
}

pub(super) fn plain_integers(values: &[i64], width: Width) -> Vec<u8> {
    match width {
        Width::Four => values.iter().flat_map(|value| (*value as i32).to_le_bytes()).collect(),
        Width::Eight => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
    }
}

pub(super) fn plain_strings<'a>(strings: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut out = Vec::new();
    for text in strings {
        out.extend((text.len() as u32).to_le_bytes());
        out.extend_from_slice(text);
    }
    out
}
