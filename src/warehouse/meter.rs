//! Adds up the use of warehouses in memory, until it is written to the catalog.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::catalog::{Usage, UsageKey};
use crate::store::MICROS_PER_DAY;

/// On whose behalf a statement runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    Query,
    Task,
    DynamicTable,
}

impl Service {
    fn name(self) -> &'static str {
        match self {
            Self::Query => "QUERY",
            Self::Task => "TASK",
            Self::DynamicTable => "DYNAMIC_TABLE",
        }
    }
}

#[derive(Default)]
pub(super) struct Meter {
    pub entries: BTreeMap<UsageKey, Usage>,
}

pub(super) fn day_of(micros: i64) -> i64 {
    micros.div_euclid(MICROS_PER_DAY)
}

impl Meter {
    pub fn entry(&mut self, warehouse: &str, service: Service, micros: i64) -> &mut Usage {
        let key = UsageKey { day: day_of(micros), warehouse: warehouse.to_owned(), service: service.name().to_owned() };
        self.entries.entry(key).or_default()
    }

    /// Charges one cluster's time in equal shares to the statements that it ran or, without any, to `idler`.
    pub fn charge(&mut self, warehouse: &str, mut span: Range<i64>, running: &[Service], idler: Service) {
        while !span.is_empty() {
            let midnight = (day_of(span.start) + 1).saturating_mul(MICROS_PER_DAY);
            let length = span.end.min(midnight) - span.start;
            if running.is_empty() {
                self.entry(warehouse, idler, span.start).idle_micros += length;
            }
            let mut left = length;
            for (position, service) in running.iter().enumerate() {
                let share = left / (running.len() - position) as i64;
                self.entry(warehouse, *service, span.start).busy_micros += share;
                left -= share;
            }
            span.start += length;
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for (key, more) in other.entries {
            let usage = self.entries.entry(key).or_default();
            usage.busy_micros += more.busy_micros;
            usage.idle_micros += more.idle_micros;
            usage.bytes_scanned += more.bytes_scanned;
            usage.statements += more.statements;
        }
    }
}
