//! How the tasks of a schema are linked, and what makes some of them a graph that can run.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::catalog::{Activity, Directory, Lineage, ObjectKind, Task, TaskDefinition};
use crate::error::{Error, ErrorKind, Result};
use crate::types::display_name;
use crate::version::ObjectId;

const MAX_TASKS: usize = 1000;
const MAX_LINKS: usize = 100;

/// The tasks of one schema.
pub(crate) struct TaskSet {
    tasks: BTreeMap<String, Task>,
    /// The children and the finalizer of each task that has any.
    followers: HashMap<String, Vec<String>>,
}

/// A root and all that follows it. Every task comes after its predecessors.
#[derive(Debug)]
pub(crate) struct TaskGraph {
    pub tasks: Vec<Task>,
    /// For each task, the positions of its predecessors.
    pub parents: Vec<Vec<usize>>,
    pub finalizer: Option<usize>,
}

impl Directory<'_> {
    pub fn tasks_in(&self, schema: ObjectId) -> Result<TaskSet> {
        let found = self.lineage(schema)?.map(|schema| self.list(Some(&schema), ObjectKind::Task, false));
        TaskSet::new(found.transpose()?.unwrap_or_default())
    }
}

impl TaskSet {
    fn new(found: Vec<Lineage>) -> Result<Self> {
        let (mut tasks, mut followers) = (BTreeMap::new(), HashMap::<_, Vec<_>>::new());
        for lineage in found {
            let task = Task::new(lineage)?;
            for link in task.definition.links() {
                followers.entry(link.clone()).or_default().push(task.name().to_owned());
            }
            tasks.insert(task.name().to_owned(), task);
        }
        Ok(Self { tasks, followers })
    }

    pub fn all(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values()
    }

    pub fn get(&self, name: &str) -> Result<&Task> {
        self.tasks.get(name).ok_or_else(|| {
            let message = format!("task {} does not exist in this schema; create it first", display_name(name));
            Error::new(ErrorKind::NotFound, message)
        })
    }

    pub fn followers(&self, task: &Task) -> impl Iterator<Item = &Task> {
        self.followers.get(task.name()).into_iter().flatten().filter_map(|name| self.tasks.get(name))
    }

    /// The roots above a task, of which a sound graph has one. It fails if the task is in a cycle.
    pub fn roots_of<'a>(&'a self, task: &'a Task) -> Result<Vec<&'a Task>> {
        let (mut roots, mut seen, mut waiting) = (Vec::new(), HashSet::new(), vec![task]);
        while let Some(below) = waiting.pop() {
            roots.extend(below.definition.is_root().then_some(below));
            for link in below.definition.links() {
                if link == task.name() {
                    return Err(Error::invalid(format!(
                        "{task} would follow itself through {below}, and a task graph cannot have a cycle; take out a link"
                    )));
                }
                if seen.insert(link) {
                    waiting.push(self.get(link)?);
                }
            }
        }
        Ok(roots)
    }

    pub fn graph(&self, root: &Task) -> Result<TaskGraph> {
        let (mut members, mut positions) = (vec![root], HashMap::from([(root.name(), 0)]));
        let mut next = 0;
        while let Some(&task) = members.get(next) {
            self.check_links(task)?;
            for follower in self.followers(task) {
                let is_placed = |name: &str| positions.contains_key(name);
                if !is_placed(follower.name()) && follower.definition.links().all(|link| is_placed(link)) {
                    positions.insert(follower.name(), members.len());
                    members.push(follower);
                }
            }
            next += 1;
        }
        let mut followers = members.iter().flat_map(|task| self.followers(task));
        if let Some(shared) = followers.find(|follower| !positions.contains_key(follower.name())) {
            return Err(Error::invalid(format!(
                "{shared} follows both {root} and another root, but a graph has one root; link them, or take out a link"
            )));
        }
        if members.len() > MAX_TASKS {
            let message = format!("the graph of {root} has more than {MAX_TASKS} tasks, which is the limit; split it");
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        let parents = |task: &&Task| task.definition.after.iter().map(|name| positions[name.as_str()]).collect();
        Ok(TaskGraph {
            parents: members.iter().map(parents).collect(),
            finalizer: members.iter().position(|task| task.definition.finalizes.is_some()),
            tasks: members.into_iter().cloned().collect(),
        })
    }

    fn check_links(&self, task: &Task) -> Result<()> {
        let definition = &task.definition;
        let (finalizers, children): (Vec<_>, Vec<_>) =
            self.followers(task).partition(|follower| follower.definition.finalizes.is_some());
        if children.len().max(definition.after.len()) > MAX_LINKS {
            let message = format!("{task} can have at most {MAX_LINKS} predecessors and as many children; add a level");
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        let fault = if let Some(setting) = definition.root_setting().filter(|_| !definition.is_root()) {
            format!("follows another task, so it cannot have {setting}; set that on the root")
        } else if definition.finalizes.is_some() && definition.after.len() + children.len() > 0 {
            "is a finalizer, which has neither predecessors nor children; take out AFTER or FINALIZE".to_owned()
        } else if !finalizers.is_empty() && !definition.is_root() {
            "is not a root, so it cannot have a finalizer; FINALIZE the root of its graph".to_owned()
        } else if let [one, other, ..] = finalizers[..] {
            format!("can have only one finalizer; choose between {one} and {other}")
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("{task} {fault}")))
    }
}

impl TaskGraph {
    pub fn root(&self) -> &Task {
        &self.tasks[0]
    }

    /// Changes with any of its tasks, but not when they are suspended or resumed.
    pub fn fingerprint(&self) -> Result<i64> {
        let essence =
            |task: &Task| (task.id(), TaskDefinition { activity: Activity::default(), ..task.definition.clone() });
        let bytes = postcard::to_stdvec(&self.tasks.iter().map(essence).collect::<Vec<_>>());
        Ok(twox_hash::XxHash64::oneshot(0, &bytes.map_err(Error::internal)?) as i64)
    }
}
