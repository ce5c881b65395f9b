//! What all the tasks on one worker share: its threads, its memory, its directory and its links to the others.

use std::path::Path;
use std::sync::Arc;

use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion_distributed::{DistributedExt, Worker, WorkerQueryContext};

use super::codec::Decoder;
use crate::compute::Links;
use crate::error::{Error, Result};
use crate::sql::query::set_execution_options;
use crate::store::Disk;
use crate::table::{Allowance, Outpost};

pub(super) const TIME_ZONE_HEADER: &str = "firndb-time-zone";
const SPILL_DIRECTORY: &str = "spills";

pub(crate) struct Resources {
    outpost: Arc<Outpost>,
    links: Links,
    runtime: Arc<RuntimeEnv>,
}

impl Resources {
    pub fn new(directory: &Path, allowance: Allowance, links: Links) -> Result<Self> {
        let disk = Disk::new(directory, None)?;
        disk.create_directory(SPILL_DIRECTORY)?;
        let runtime = RuntimeEnvBuilder::new().with_temp_file_path(disk.path(SPILL_DIRECTORY));
        let outpost = Arc::new(Outpost::new(disk, allowance));
        let runtime = runtime.with_memory_pool(Arc::new(FairSpillPool::new(outpost.working_memory as usize)));
        Ok(Self { outpost, links, runtime: runtime.build_arc()? })
    }

    pub fn into_worker(self) -> Worker {
        Worker::from_session_builder(move |task| std::future::ready(self.state(task).map_err(Into::into)))
    }

    /// It has no functions, so that none of DataFusion's can stand in for one of ours.
    fn state(&self, mut task: WorkerQueryContext) -> Result<SessionState> {
        let zone = task.headers.get(TIME_ZONE_HEADER).and_then(|zone| zone.to_str().ok());
        let zone = zone.ok_or_else(|| Error::internal("a task came without a time zone"))?;
        let config = task.builder.config().take().unwrap_or_default().with_create_default_catalog_and_schema(false);
        let mut config = config.with_target_partitions(self.outpost.workers.threads());
        set_execution_options(config.options_mut(), zone, Some(self.outpost.working_memory as usize));
        config.set_distributed_channel_resolver(self.links.clone());
        config.set_distributed_user_codec(Decoder { outpost: self.outpost.clone(), scans: Default::default() });
        Ok(SessionStateBuilder::new().with_config(config).with_runtime_env(self.runtime.clone()).build())
    }
}
