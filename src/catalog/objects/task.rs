//! What a task is: a statement, and when to run it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::catalog::{Definition, Lineage};
use crate::error::{Error, Result};
use crate::version::ObjectId;

/// Settings that are `None` have their defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskDefinition {
    pub body: String,
    pub condition: Option<Condition>,
    pub schedule: Option<String>,
    /// Links are names in the task's own schema, so they hold when a task is replaced or the schema is cloned.
    pub after: Vec<String>,
    pub finalizes: Option<String>,
    pub warehouse: Option<String>,
    /// A JSON object.
    pub config: Option<String>,
    pub overlap: Option<Overlap>,
    pub timeout_millis: Option<u32>,
    pub retry_attempts: Option<u32>,
    pub failures_to_suspend: Option<u32>,
    pub trigger_interval_seconds: Option<u32>,
    /// Those of the session in which it runs.
    pub parameters: BTreeMap<String, String>,
    pub activity: Activity,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Condition {
    pub sql: String,
    /// The streams that it asks about, as it names them.
    pub streams: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Activity {
    #[default]
    NeverResumed,
    /// Since this time, from which an interval counts.
    Resumed(i64),
    SuspendedByUser(i64),
    SuspendedByFailures(i64),
}

/// Whether a graph may start while an earlier run of it goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Overlap {
    #[default]
    Never,
    OnceRootHasEnded,
    Always,
}

impl Overlap {
    pub const ALL: [Self; 3] = [Self::Never, Self::OnceRootHasEnded, Self::Always];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Never => "NO_OVERLAP",
            Self::OnceRootHasEnded => "ALLOW_CHILD_OVERLAP",
            Self::Always => "ALLOW_ALL_OVERLAP",
        }
    }
}

impl TaskDefinition {
    pub const MAX_TIMEOUT_MILLIS: u32 = 7 * 86_400_000;

    pub fn is_root(&self) -> bool {
        self.links().next().is_none()
    }

    pub fn links(&self) -> impl Iterator<Item = &String> {
        self.after.iter().chain(&self.finalizes)
    }

    pub fn resumed_at(&self) -> Option<i64> {
        if let Activity::Resumed(since) = self.activity { Some(since) } else { None }
    }

    pub fn is_resumed(&self) -> bool {
        self.resumed_at().is_some()
    }

    pub fn timeout_millis(&self) -> u32 {
        match self.timeout_millis {
            Some(0) => Self::MAX_TIMEOUT_MILLIS,
            millis => millis.unwrap_or(3_600_000),
        }
    }

    pub fn retry_attempts(&self) -> u32 {
        self.retry_attempts.unwrap_or(0)
    }

    /// Zero is never.
    pub fn failures_to_suspend(&self) -> u32 {
        self.failures_to_suspend.unwrap_or(10)
    }

    pub fn trigger_interval_seconds(&self) -> u32 {
        self.trigger_interval_seconds.unwrap_or(30)
    }

    /// One of its settings that concern a whole graph.
    pub(in crate::catalog) fn root_setting(&self) -> Option<&'static str> {
        let settings = [
            ("SCHEDULE", self.schedule.is_some()),
            ("CONFIG", self.config.is_some()),
            ("OVERLAP_POLICY", self.overlap.unwrap_or_default() != Overlap::Never),
            ("TASK_AUTO_RETRY_ATTEMPTS", self.retry_attempts.is_some()),
            ("SUSPEND_TASK_AFTER_NUM_FAILURES", self.failures_to_suspend.is_some()),
            ("USER_TASK_MINIMUM_TRIGGER_INTERVAL_IN_SECONDS", self.trigger_interval_seconds.is_some()),
        ];
        settings.into_iter().find_map(|(name, is_set)| is_set.then_some(name))
    }
}

/// An object that is known to be a task.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub lineage: Lineage,
    pub definition: TaskDefinition,
}

impl Task {
    pub fn new(lineage: Lineage) -> Result<Self> {
        match &lineage.object.definition {
            Definition::Task(definition) => Ok(Self { definition: (**definition).clone(), lineage }),
            _ => Err(Error::invalid(format!("{lineage} is not a task"))),
        }
    }

    pub fn id(&self) -> ObjectId {
        self.lineage.object.id
    }

    pub fn name(&self) -> &str {
        &self.lineage.object.name
    }
}

impl std::fmt::Display for Task {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.lineage.fmt(f)
    }
}
