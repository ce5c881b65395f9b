//! Work on the database as a whole, which no statement needs for its answer: reclustering, expiry, recovery,
//! checking, backup and moving.

mod background;
mod backup;
mod check;
mod clustering;
mod expiry;
mod needed;
mod recovery;
mod sharing;
mod storage_metrics;
mod vacuum;

pub(crate) use background::Duty;
pub use background::{Service, ServiceOptions};
pub use backup::BackupReport;
pub use check::{CheckReport, Problem};
pub use clustering::{ClusteringInfo, ReclusterReport};
pub use storage_metrics::StorageMetrics;
pub use vacuum::VacuumReport;
