//! What is known of the values at one path over some rows.

use serde::{Deserialize, Serialize};

use crate::partition::ColumnStats;
use crate::types::{ColumnId, Facet, Key};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct PathStats {
    /// The rows in which the path leads nowhere.
    pub missing: u64,
    pub json_nulls: u64,
    /// The other rows.
    pub values: u64,
    /// Bounds in each facet that suits all of the values.
    pub ranges: Vec<(Facet, Key, Key)>,
}

impl PathStats {
    fn range(&self, wanted: Facet) -> Option<(&Key, &Key)> {
        self.ranges.iter().find(|(facet, ..)| *facet == wanted).map(|(_, low, high)| (low, high))
    }

    /// The figures for the rows of both.
    pub fn merge(mut self, other: &Self) -> Self {
        if self.values == 0 {
            self.ranges.clone_from(&other.ranges);
        } else if other.values > 0 {
            self.ranges.retain_mut(|(facet, low, high)| {
                let Some((other_low, other_high)) = other.range(*facet) else { return false };
                (*low, *high) = (other_low.min(low).clone(), other_high.max(high).clone());
                true
            });
        }
        Self {
            missing: self.missing.saturating_add(other.missing),
            json_nulls: self.json_nulls.saturating_add(other.json_nulls),
            values: self.values.saturating_add(other.values),
            ranges: self.ranges,
        }
    }

    /// As the statistics of a column: the VARIANT itself, or one facet of it.
    pub fn seen_as(&self, facet: Option<Facet>) -> ColumnStats {
        let (nulls, values) = match facet {
            Some(_) => (self.missing.saturating_add(self.json_nulls), self.values),
            None => (self.missing, self.values.saturating_add(self.json_nulls)),
        };
        let range = facet.and_then(|facet| self.range(facet)).map(|(low, high)| (low.clone(), high.clone()));
        ColumnStats { range, exact: false, nulls, values, ..ColumnStats::empty(ColumnId::PATH) }
    }

    /// Whether all that these figures claim holds of the rows that `inner` describes.
    pub fn covers(&self, inner: &Self) -> bool {
        let holds = |(facet, low, high): &(Facet, Key, Key)| {
            inner.range(*facet).is_some_and(|(inner_low, inner_high)| low <= inner_low && inner_high <= high)
        };
        (inner.values == 0 || self.ranges.iter().all(holds))
            && self.missing >= inner.missing
            && self.json_nulls >= inner.json_nulls
            && self.values >= inner.values
    }
}
