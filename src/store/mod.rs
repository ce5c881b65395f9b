//! Bytes and time: durable files, buckets, checked reads, leases, the clock, the worker threads and the processor.
//!
//! Nothing else in the storage engine touches the file system or the clock, so a test controls both from here.

mod blob;
mod bucket;
mod clock;
mod disk;
mod file_lease;
mod journal;
mod lease;
#[cfg(any(feature = "object-storage", feature = "postgres", feature = "workers"))]
mod network;
mod processor;
mod result_files;
mod sealed;
mod storage;
mod threads;
mod tree;
mod workers;

pub(crate) use blob::{Blob, BlobSink, BlobSource, Location};
pub(crate) use bucket::{Bucket, Object, scheme_of};
pub use clock::Clock;
pub(crate) use clock::{MICROS_PER_DAY, SystemClock, days_before, format_time};
pub(crate) use disk::Disk;
pub use disk::{FaultInjector, FileOperation};
pub(crate) use file_lease::FileLease;
pub(crate) use journal::Journal;
pub(crate) use lease::{Lease, LeaseId};
#[cfg(any(feature = "object-storage", feature = "postgres", feature = "workers"))]
pub(crate) use network::{network, wait_for};
pub(crate) use processor::vectorized;
pub(crate) use result_files::{NewResult, ResultFiles};
pub(crate) use sealed::SealedBytes;
pub(crate) use storage::Storage;
pub(crate) use threads::{PerProcess, no_thread};
pub(crate) use workers::{Pipeline, Workers};
