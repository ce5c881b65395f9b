//! Measures how well a table is clustered, from the closed ranges of its partitions.

use std::collections::BTreeMap;

const EXACT_DEPTHS: u64 = 16;

/// How much a table's partitions overlap in the order of a key.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ClusteringInfo {
    /// The key that was measured, as in `LINEAR(A, B)`.
    pub key: String,
    /// The partitions measured.
    pub partitions: u64,
    /// Those in which the key has one value. Equal ones do not count as overlapping each other.
    pub constant_partitions: u64,
    /// How many other partitions' ranges meet a partition's, on average.
    pub average_overlaps: f64,
    /// The most ranges that cover any one point of a partition's, on average. 1 is best; an empty table has 0.
    pub average_depth: f64,
    /// How many partitions have each depth up to 16, and then a depth up to each power of two.
    pub depth_histogram: BTreeMap<u64, u64>,
}

/// `spans` are ranks, so they are less than twice their number.
pub(super) fn measure(key: String, spans: &[(usize, usize)]) -> ClusteringInfo {
    let points = 2 * spans.len();
    let all = Coverage::of(spans.iter(), points);
    let varying = Coverage::of(spans.iter().filter(|(start, end)| start < end), points);
    let deepest = RangeMaximum::of((0..points).map(|point| all.meeting(point, point)).collect());
    let mut info = ClusteringInfo {
        key,
        partitions: spans.len() as u64,
        depth_histogram: (0..=EXACT_DEPTHS).map(|depth| (depth, 0)).collect(),
        ..ClusteringInfo::default()
    };
    for &(start, end) in spans {
        let (overlaps, depth) = match start == end {
            true => (varying.meeting(start, end), varying.meeting(start, end) + 1),
            false => (all.meeting(start, end) - 1, deepest.within(start, end)),
        };
        info.constant_partitions += u64::from(start == end);
        info.average_overlaps += overlaps as f64;
        info.average_depth += depth as f64;
        *info
            .depth_histogram
            .entry(if depth > EXACT_DEPTHS { depth.next_power_of_two() } else { depth })
            .or_default() += 1;
    }
    info.average_overlaps /= spans.len().max(1) as f64;
    info.average_depth /= spans.len().max(1) as f64;
    info
}

/// For each point, how many spans start before it and how many end before it.
struct Coverage(Vec<(u64, u64)>);

impl Coverage {
    fn of<'a>(spans: impl Iterator<Item = &'a (usize, usize)>, points: usize) -> Self {
        let mut before = vec![(0, 0); points + 1];
        for (start, end) in spans {
            before[start + 1].0 += 1;
            before[end + 1].1 += 1;
        }
        for point in 1..=points {
            before[point] = (before[point].0 + before[point - 1].0, before[point].1 + before[point - 1].1);
        }
        Self(before)
    }

    fn meeting(&self, start: usize, end: usize) -> u64 {
        self.0[end + 1].0 - self.0[start].1
    }
}

/// The values, then the greater of each pair of them, and so on.
struct RangeMaximum(Vec<Vec<u64>>);

impl RangeMaximum {
    fn of(values: Vec<u64>) -> Self {
        let halve = |level: &Vec<u64>| {
            (level.len() > 1).then(|| level.chunks_exact(2).map(|pair| pair[0].max(pair[1])).collect())
        };
        Self(std::iter::successors(Some(values), halve).collect())
    }

    fn within(&self, first: usize, last: usize) -> u64 {
        let (mut start, mut end, mut greatest) = (first, last + 1, 0);
        for level in &self.0 {
            if start < end {
                greatest = greatest.max(level[start]).max(level[end - 1]);
                (start, end) = (start.div_ceil(2), end / 2);
            }
        }
        greatest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_and_overlaps_agree_with_counting_at_every_point() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 1..60 {
            let ends = (0..count).map(|_| (random.usize(..2 * count), random.usize(..count)));
            let spans: Vec<_> = ends.map(|(start, width)| (start, (start + width / 3).min(2 * count - 1))).collect();
            let (mut overlaps, mut depths) = (0, 0);
            for own in &spans {
                let meeting = |start, end| {
                    let met = spans.iter().filter(|other| other.0 <= end && start <= other.1);
                    if own.0 == own.1 { met.filter(|other| *other != own).count() + 1 } else { met.count() }
                };
                overlaps += meeting(own.0, own.1) - 1;
                depths += (own.0..=own.1).map(|point| meeting(point, point)).max().unwrap();
            }
            let info = measure(String::new(), &spans);
            assert_eq!(info.average_overlaps, overlaps as f64 / count as f64);
            assert_eq!(info.average_depth, depths as f64 / count as f64);
            assert_eq!(info.depth_histogram.values().sum::<u64>(), count as u64);
        }
    }
}
