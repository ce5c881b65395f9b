//! Work on the database as a whole, which no statement needs for its answer: expiry and recovery.

mod expiry;
mod needed;
mod recovery;
mod storage_metrics;
mod vacuum;

pub use storage_metrics::StorageMetrics;
pub use vacuum::VacuumReport;
