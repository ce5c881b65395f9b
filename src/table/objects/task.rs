//! Changing tasks. A graph changes only while its root is suspended, and each change leaves it sound.
//!
//! Both are checked inside the commit, since a change to one task is judged by others that it has not locked.

use super::alter::update_object;
use crate::catalog::{
    Activity, Commit, Definition, Directory, Lineage, Object, RootState, Task, TaskDefinition, TaskSet,
};
use crate::error::{Error, Result};
use crate::table::Statement;
use crate::types::display_name;

impl Statement<'_> {
    /// `task` must be locked.
    pub fn alter_task(&mut self, task: Task, definition: TaskDefinition, comment: Option<String>) {
        self.at_commit(move |commit, directory| {
            let before = directory.tasks_in(task.lineage.object.parent)?;
            refuse_while_resumed(&before, &task)?;
            let is_unlinking = definition.links().count() < task.definition.links().count();
            // A task that becomes a root must not start by itself, nor keep its new graph from being changed.
            let definition = if is_unlinking { cut_loose(definition, commit) } else { definition };
            let after =
                Object { comment, definition: Definition::Task(definition.into()), ..task.lineage.object.clone() };
            update_object(commit, directory, &task.lineage, after)?;
            // Taking a graph apart may leave it with two roots for a while. Such a graph cannot be resumed or run.
            if is_unlinking { Ok(()) } else { check_graph(directory, &task.lineage) }
        });
    }

    /// `task` must be locked.
    pub fn suspend_task(&mut self, task: Task) {
        self.at_commit(move |commit, directory| {
            if !task.definition.is_root() {
                refuse_while_resumed(&directory.tasks_in(task.lineage.object.parent)?, &task)?;
            }
            match task.definition.activity {
                Activity::Resumed(_) => {
                    set_activity(commit, directory, &task, Activity::SuspendedByUser(commit.stamp.micros))
                }
                _ => Ok(()),
            }
        });
    }

    /// `task` must be locked.
    pub fn resume_task(&mut self, task: Task, with_dependents: bool) {
        let now = self.engine().catalog.clock.now_micros();
        self.at_commit(move |commit, directory| {
            let tasks = directory.tasks_in(task.lineage.object.parent)?;
            let mut chosen = vec![&task];
            if task.definition.is_root() {
                tasks.graph(&task)?;
            } else {
                refuse_while_resumed(&tasks, &task)?;
            }
            let mut next = 0;
            while let Some(&above) = chosen.get(next).filter(|_| with_dependents) {
                for follower in tasks.followers(above) {
                    if chosen.iter().all(|known| known.id() != follower.id()) {
                        chosen.push(follower);
                    }
                }
                next += 1;
            }
            for suspended in chosen.into_iter().filter(|it| !it.definition.is_resumed()) {
                if suspended.id() != task.id() && task.definition.is_resumed() && task.definition.is_root() {
                    return Err(not_suspended(suspended, &task));
                }
                set_activity(commit, directory, suspended, Activity::Resumed(now))?;
                let state =
                    RootState { served_until: None, failures_in_a_row: 0, ..commit.root_state(suspended.id())? };
                commit.set_root_state(suspended.id(), state)?;
            }
            Ok(())
        });
    }
}

fn redefine(commit: &Commit<'_>, directory: Directory<'_>, task: &Task, definition: TaskDefinition) -> Result<()> {
    let after = Object { definition: Definition::Task(definition.into()), ..task.lineage.object.clone() };
    update_object(commit, directory, &task.lineage, after)
}

fn set_activity(commit: &Commit<'_>, directory: Directory<'_>, task: &Task, activity: Activity) -> Result<()> {
    redefine(commit, directory, task, TaskDefinition { activity, ..task.definition.clone() })
}

/// Suspends a resumed task that has just lost its last link.
fn cut_loose(mut definition: TaskDefinition, commit: &Commit<'_>) -> TaskDefinition {
    if definition.is_root() && definition.is_resumed() {
        definition.activity = Activity::SuspendedByUser(commit.stamp.micros);
    }
    definition
}

fn not_suspended(task: &Task, root: &Task) -> Error {
    let name = display_name(root.name());
    let cause = if root.id() == task.id() { "it".to_owned() } else { format!("its graph's root task {name}") };
    Error::invalid(format!(
        "{task} cannot be changed while {cause} is resumed, not suspended; run ALTER TASK {name} SUSPEND first"
    ))
}

fn refuse_while_resumed(tasks: &TaskSet, task: &Task) -> Result<()> {
    let resumed = tasks.roots_of(task)?.into_iter().find(|root| root.definition.is_resumed());
    resumed.map_or(Ok(()), |root| Err(not_suspended(task, root)))
}

/// Checks the graph that a task has been written into.
fn check_graph(directory: Directory<'_>, written: &Lineage) -> Result<()> {
    let tasks = directory.tasks_in(written.object.parent)?;
    let task = tasks.get(&written.object.name)?;
    tasks.roots_of(task)?.into_iter().try_for_each(|root| tasks.graph(root).map(drop))?;
    refuse_while_resumed(&tasks, task)
}

/// For a task that is about to be replaced or dropped. A root may go while it is resumed, and its schedule with it.
pub(super) fn check_leaving(directory: Directory<'_>, leaving: &Lineage) -> Result<()> {
    match &leaving.object.definition {
        Definition::Task(definition) if !definition.is_root() => {
            refuse_while_resumed(&directory.tasks_in(leaving.object.parent)?, &Task::new(leaving.clone())?)
        }
        _ => Ok(()),
    }
}

/// For an object that has just been created, if it is a task.
pub(super) fn check_joining(directory: Directory<'_>, created: &Lineage) -> Result<()> {
    match &created.object.definition {
        Definition::Task(definition) if !definition.is_root() => check_graph(directory, created),
        _ => Ok(()),
    }
}

/// Takes out the links to an object that is being dropped, if it is a task.
pub(super) fn unlink(commit: &Commit<'_>, directory: Directory<'_>, dropped: &Lineage) -> Result<()> {
    let Ok(task) = Task::new(dropped.clone()) else { return Ok(()) };
    check_leaving(directory, dropped)?;
    for follower in directory.tasks_in(dropped.object.parent)?.followers(&task) {
        let mut definition = follower.definition.clone();
        definition.after.retain(|name| name != task.name());
        definition.finalizes = None;
        redefine(commit, directory, follower, cut_loose(definition, commit))?;
    }
    commit.note_change_to_tasks()
}
