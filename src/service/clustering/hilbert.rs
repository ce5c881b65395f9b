//! The Hilbert curve, which visits every cell of a grid and never jumps, so that any stretch of it is compact.

const BITS: u32 = 10;
const CELLS: usize = 1 << BITS;

/// Divides an axis at the quantiles of a sample. A value that fills many cells stands in the middle of them.
pub(super) fn axis(mut sample: Vec<Vec<u8>>) -> Vec<(Vec<u8>, u16)> {
    sample.sort_unstable();
    let (mut cuts, mut passed): (Vec<(Vec<u8>, u16)>, usize) = (Vec::new(), 0);
    for equal in sample.chunk_by(|a, b| a == b) {
        let cell = ((2 * passed + equal.len()) * CELLS / (2 * sample.len())) as u16;
        passed += equal.len();
        cuts.pop_if(|(_, last)| *last == cell);
        cuts.push((equal[0].clone(), cell));
    }
    cuts
}

pub(super) fn coordinate(axis: &[(Vec<u8>, u16)], key: &[u8]) -> u16 {
    axis.get(axis.partition_point(|(cut, _)| &cut[..] < key)).map_or(CELLS as u16 - 1, |(_, cell)| *cell)
}

/// How far along the curve a cell is, by Skilling's transposition. It overwrites the point.
pub(super) fn distance(point: &mut [u16]) -> u64 {
    for bit in (1..BITS).rev().map(|shift| 1 << shift) {
        for axis in 0..point.len() {
            if point[axis] & bit != 0 {
                point[0] ^= bit - 1;
            } else {
                let differing = (point[0] ^ point[axis]) & (bit - 1);
                point[0] ^= differing;
                point[axis] ^= differing;
            }
        }
    }
    // The interleaved bits are the distance's Gray code.
    let bits = (0..BITS).rev().flat_map(|shift| point.iter().map(move |value| u64::from(value >> shift & 1)));
    bits.fold(0, |distance, bit| distance << 1 | (bit ^ distance & 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_curve_steps_from_each_cell_to_a_neighbour() {
        for dimensions in [2, 3, 6] {
            let width = 12 / dimensions;
            let point = |cell: u16| (0..dimensions).map(|axis| cell >> (axis * width) & ((1 << width) - 1)).collect();
            let mut points: Vec<Vec<u16>> = (0..1 << 12).map(point).collect();
            points.sort_by_cached_key(|point| distance(&mut point.clone()));
            for pair in points.windows(2) {
                assert_eq!(pair[0].iter().zip(&pair[1]).map(|(a, b)| a.abs_diff(*b)).sum::<u16>(), 1, "{pair:?}");
            }
        }
    }
}
