//! The workers of one cluster: an operator's, or processes that start with its first statement and end with this value.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use uuid::Uuid;

use super::Warehouses;
use super::process::{Process, Resources};
use crate::Monitor;
use crate::catalog::{WarehouseDefinition, WarehouseSize};
use crate::compute::Cluster;
use crate::error::Result;

/// Larger sizes have more threads in each.
const MAX_PROCESSES: usize = 8;
const MIN_PROCESS_MEMORY: u64 = 256 << 20;
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct Crew {
    definition: WarehouseDefinition,
    hands: Mutex<Hands>,
    /// Apart, so that they can be listed while processes start.
    process_ids: Mutex<Vec<u32>>,
}

#[derive(Default)]
struct Hands {
    /// With the warehouse's name at the time, which its errors give.
    cluster: Option<(String, Arc<Cluster>)>,
    token: Option<String>,
    processes: Vec<Process>,
}

impl Crew {
    pub fn new(definition: &WarehouseDefinition) -> Self {
        Self { definition: definition.clone(), hands: Mutex::default(), process_ids: Mutex::default() }
    }

    pub fn size(&self) -> Option<WarehouseSize> {
        self.definition.size()
    }

    pub fn process_ids(&self) -> Vec<u32> {
        self.process_ids.lock().clone()
    }

    /// Starts the processes that are missing or have died. Any wait for them is added to `waited_micros`.
    pub fn ready(
        &self,
        name: &str,
        warehouses: &Warehouses,
        monitor: &Monitor,
        waited_micros: &mut i64,
    ) -> Result<Arc<Cluster>> {
        let (began, mut has_waited) = (warehouses.catalog().clock.now_micros(), false);
        let mut hands = loop {
            match self.hands.try_lock_for(CANCEL_CHECK_INTERVAL) {
                Some(hands) => break hands,
                None => monitor.check_cancelled()?,
            }
            has_waited = true;
        };
        if let Some(size) = self.size() {
            let count = size.threads().min(MAX_PROCESSES);
            let share = warehouses.memory_limit() / count as u64 / u64::from(self.definition.max_clusters().max(1));
            let resources = Resources { threads: size.threads() / count, memory_bytes: share.max(MIN_PROCESS_MEMORY) };
            has_waited |= hands.fill(count, resources, monitor)?;
            *self.process_ids.lock() = hands.processes.iter().map(Process::id).collect();
        }
        if has_waited {
            *waited_micros += (warehouses.catalog().clock.now_micros() - began).max(0);
        }
        if let Some((_, cluster)) = hands.cluster.as_ref().filter(|(known_as, _)| known_as == name) {
            return Ok(cluster.clone());
        }
        let own = hands.processes.iter().map(|process| process.address.clone());
        let addresses: Vec<String> = self.definition.workers.iter().cloned().chain(own).collect();
        let cluster = Cluster::connect(name, &addresses, hands.token.clone())?;
        hands.cluster = Some((name.to_owned(), cluster.clone()));
        Ok(cluster)
    }
}

impl Hands {
    /// Returns whether any process was started.
    fn fill(&mut self, count: usize, resources: Resources, monitor: &Monitor) -> Result<bool> {
        self.processes.retain_mut(|process| !process.has_ended());
        if self.processes.len() == count {
            return Ok(false);
        }
        let token = self
            .token
            .get_or_insert_with(|| [Uuid::new_v4(), Uuid::new_v4()].map(|it| it.simple().to_string()).concat());
        self.processes.extend(Process::start(count - self.processes.len(), token, resources, monitor)?);
        self.cluster = None;
        Ok(true)
    }
}

impl Drop for Hands {
    fn drop(&mut self) {
        // All are told before any is waited for.
        self.processes.iter_mut().for_each(Process::dismiss);
    }
}
