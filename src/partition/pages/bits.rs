//! Parquet's ways of packing integers. Each decoder gives `None` for input that it does not take.

use crate::store::vectorized;

/// A value of this many bits lies within one unaligned 64-bit word.
const MAX_WIDTH: usize = 56;
const MAX_MINIBLOCK_VALUES: usize = 1024;

fn varint(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn length(input: &mut &[u8]) -> Option<usize> {
    varint(input)?.try_into().ok()
}

fn zigzag(input: &mut &[u8]) -> Option<i64> {
    varint(input).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

/// Fills `values`, eight at a time, from `width` bits each.
#[inline(always)]
fn unpack<T>(input: &mut &[u8], width: usize, values: &mut [T], mut convert: impl FnMut(u64) -> T) -> Option<()> {
    if width > MAX_WIDTH || input.len() < values.len() / 8 * width {
        return None;
    }
    let mask = (1 << width) - 1;
    for eight in values.as_chunks_mut::<8>().0 {
        // Reading from a window of fixed size needs no check for each value.
        let mut padded;
        let window = match input.first_chunk::<64>() {
            Some(window) => window,
            None => {
                padded = [0; 64];
                padded[..input.len()].copy_from_slice(input);
                &padded
            }
        };
        for (index, value) in eight.iter_mut().enumerate() {
            let bit = index * width;
            *value = convert(u64::from_le_bytes(*window[bit / 8..].first_chunk()?) >> (bit % 8) & mask);
        }
        *input = input.get(width..)?;
    }
    Some(())
}

/// Whether runs of one-bit values start with `count` ones, as the levels of a page without NULLs do.
pub(super) fn starts_with_ones(mut runs: &[u8], count: usize) -> bool {
    length(&mut runs) == Some(count << 1) && runs.first() == Some(&1)
}

/// Runs that either repeat a value or pack several: dictionary codes and definition levels.
pub(super) fn runs(mut input: &[u8], width: usize, count: usize) -> Option<Vec<u16>> {
    if width > 16 {
        return None;
    }
    let (mut values, mut filled) = (vec![0; count + 8], 0);
    vectorized(
        #[inline(always)]
        || {
            while filled < count {
                let (header, left) = (length(&mut input)?, count - filled);
                let is_packed = header & 1 == 1;
                let taken = if is_packed { 8 * (header >> 1).min(left.div_ceil(8)) } else { (header >> 1).min(left) };
                let run = &mut values[filled..filled + taken];
                if is_packed {
                    unpack(&mut input, width, run, |value| value as u16)?;
                } else {
                    let bytes = input.split_off(..width.div_ceil(8))?;
                    run.fill(bytes.iter().rev().fold(0, |value, byte| value << 8 | u16::from(*byte)));
                }
                filled += taken;
            }
            Some(())
        },
    )?;
    values.truncate(count);
    Some(values)
}

/// `DELTA_BINARY_PACKED`. Of 32-bit values, only the low halves are meaningful.
pub(super) fn deltas(mut input: &[u8], count: usize) -> Option<Vec<i64>> {
    let (per_block, miniblocks, listed) = (length(&mut input)?, length(&mut input)?, length(&mut input)?);
    let per_miniblock = per_block.checked_div(miniblocks)?;
    if listed != count || !(8..=MAX_MINIBLOCK_VALUES).contains(&per_miniblock) || per_miniblock % 8 != 0 {
        return None;
    }
    let (mut values, mut filled, mut last) = (vec![0; count + per_miniblock], 1, zigzag(&mut input)?);
    values[0] = last;
    vectorized(
        #[inline(always)]
        || {
            while filled < count {
                let least = zigzag(&mut input)?;
                for width in input.split_off(..miniblocks)?.iter().take((count - filled).div_ceil(per_miniblock)) {
                    unpack(&mut input, usize::from(*width), &mut values[filled..filled + per_miniblock], |delta| {
                        last = last.wrapping_add(least.wrapping_add_unsigned(delta));
                        last
                    })?;
                    filled += per_miniblock;
                }
            }
            Some(())
        },
    )?;
    values.truncate(count);
    Some(values)
}
