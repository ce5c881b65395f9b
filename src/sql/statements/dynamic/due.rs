//! When a dynamic table or materialized view needs its next refresh.

use crate::catalog::{Dynamic, Flavor, Lag, RefreshState};

const SECOND: i64 = 1_000_000;
const FIRST_RETRY: i64 = 60 * SECOND;
/// The least time between two rounds for one table, which bounds those that end before they can record anything.
pub(crate) const LEAST_GAP: i64 = SECOND / 2;

/// When a table should next be refreshed. A quarter of its lag is left for the refresh itself.
pub(crate) fn due_at(dynamic: &Dynamic, state: RefreshState) -> i64 {
    let period = match dynamic.lag {
        Lag::Seconds(seconds) => i64::from(seconds) * SECOND / 4 * 3,
        Lag::Downstream | Lag::Unscheduled => LEAST_GAP,
    };
    let data_micros = state.data.map(|data| data.micros);
    match state.attempted_at {
        Some(attempted_at) if state.failures > 0 => {
            let longest = if dynamic.flavor == Flavor::MaterializedView { i64::MAX } else { period };
            attempted_at + longest.min(FIRST_RETRY << (state.failures - 1).min(6))
        }
        _ if dynamic.flavor == Flavor::MaterializedView => i64::MIN,
        _ => data_micros.map_or(i64::MIN, |micros| micros + period),
    }
}
