//! What all the tasks on one worker share: its threads, its memory and its directory.

use std::path::Path;
use std::sync::Arc;

use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion_distributed::{DistributedExt, Worker, WorkerQueryContext};

use crate::compute::Links;
use crate::error::Result;
use crate::store::Disk;

const SPILL_DIRECTORY: &str = "spills";

pub(crate) struct Resources {
    threads: usize,
    links: Links,
    runtime: Arc<RuntimeEnv>,
}

impl Resources {
    pub fn new(directory: &Path, threads: usize, memory_limit: Option<u64>, links: Links) -> Result<Self> {
        let (disk, memory_limit) =
            (Disk::new(directory, None)?, memory_limit.unwrap_or_else(crate::table::default_memory_limit));
        disk.create_directory(SPILL_DIRECTORY)?;
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(FairSpillPool::new(memory_limit as usize / 2)))
            .with_temp_file_path(disk.path(SPILL_DIRECTORY))
            .build_arc()?;
        Ok(Self { threads, links, runtime })
    }

    pub fn into_worker(self) -> Worker {
        let resources = Arc::new(self);
        Worker::from_session_builder(move |task| std::future::ready(Ok(resources.state(task))))
    }

    fn state(&self, mut task: WorkerQueryContext) -> SessionState {
        let mut config = task.builder.config().take().unwrap_or_default().with_target_partitions(self.threads);
        config.set_distributed_channel_resolver(self.links.clone());
        SessionStateBuilder::new().with_config(config).with_runtime_env(self.runtime.clone()).build()
    }
}
