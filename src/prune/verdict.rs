//! What statistics say of a filter, for many zones at once.

use arrow::buffer::BooleanBuffer;

use super::{Filter, KeySet, Test};
use crate::partition::StatsColumn;
use crate::types::{Column, KeyRef};

/// A column's statistics in each of the zones being judged, if it has any.
pub(crate) type ZoneStats<'a> = dyn Fn(&Column) -> Option<StatsColumn> + 'a;

/// Both stay true of a zone when some of its rows are deleted.
pub(crate) struct Verdict {
    /// Where some row may pass. The other zones are skipped.
    pub possible: BooleanBuffer,
    /// Where every row passes, so that none need be tested.
    pub certain: BooleanBuffer,
}

impl Verdict {
    fn uniform(zones: usize, possible: bool, certain: bool) -> Self {
        let fill = |value| if value { BooleanBuffer::new_set(zones) } else { BooleanBuffer::new_unset(zones) };
        Self { possible: fill(possible), certain: fill(certain) }
    }

    fn and(self, other: Self) -> Self {
        Self { possible: &self.possible & &other.possible, certain: &self.certain & &other.certain }
    }

    fn or(self, other: Self) -> Self {
        Self { possible: &self.possible | &other.possible, certain: &self.certain | &other.certain }
    }

    fn opposite(self) -> Self {
        Self { possible: !&self.certain, certain: !&self.possible }
    }
}

impl Filter {
    pub fn judge(&self, zones: usize, stats_of: &ZoneStats<'_>) -> Verdict {
        match self {
            Self::And(all) => all
                .iter()
                .map(|filter| filter.judge(zones, stats_of))
                .fold(Verdict::uniform(zones, true, true), Verdict::and),
            Self::Or(any) => any
                .iter()
                .map(|filter| filter.judge(zones, stats_of))
                .fold(Verdict::uniform(zones, false, false), Verdict::or),
            Self::Computed(condition) => condition.judge(zones, stats_of),
            Self::Test(column, test) => {
                stats_of(column).map_or_else(|| Verdict::uniform(zones, true, false), |stats| test.judge(zones, &stats))
            }
        }
    }
}

impl Test {
    fn judge(&self, zones: usize, stats: &StatsColumn) -> Verdict {
        let is_value = Verdict {
            possible: BooleanBuffer::collect_bool(zones, |zone| stats.values[zone] > 0),
            certain: BooleanBuffer::collect_bool(zones, |zone| stats.nulls[zone] == 0),
        };
        let by_range = match self {
            Self::IsNull => return is_value.opposite(),
            Self::Range { from: None, until: None } => return is_value,
            Self::Range { from, until } => {
                let below = |limit| Verdict { possible: stats.min.below(limit), certain: stats.max.below(limit) };
                let sides = [from.as_ref().map(|from| below(from).opposite()), until.as_ref().map(below)];
                sides.into_iter().flatten().fold(Verdict::uniform(zones, true, true), Verdict::and)
            }
            Self::Substring(..) => Verdict::uniform(zones, true, false),
            Self::In(keys) => judge_membership(keys, zones, stats),
            Self::NotIn(keys) => judge_membership(keys, zones, stats).opposite(),
        };
        is_value.and(Verdict {
            possible: &by_range.possible | &!&stats.has_range,
            certain: &by_range.certain & &stats.has_range,
        })
    }
}

fn judge_membership(keys: &KeySet, zones: usize, stats: &StatsColumn) -> Verdict {
    let listed = |zone| keys.between(stats.min.get(zone), stats.max.get(zone)).len();
    let possible = BooleanBuffer::collect_bool(zones, |zone| listed(zone) > 0);
    let lists_whole_range = |zone| match (stats.min.get(zone), stats.max.get(zone)) {
        (KeyRef::Int(min), KeyRef::Int(max)) => max.abs_diff(min) < listed(zone) as u128,
        (min, max) => min == max,
    };
    Verdict {
        certain: BooleanBuffer::collect_bool(zones, |zone| possible.value(zone) && lists_whole_range(zone)),
        possible,
    }
}
