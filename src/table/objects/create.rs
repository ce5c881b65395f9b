//! Creating objects.

use std::sync::Arc;

use super::TableSpec;
use super::alter::check_settings;
use super::columns::Alteration;
use super::drop::drop_object;
use super::task::{check_joining, check_leaving};
use crate::catalog::{
    Definition, Directory, Flavor, Lifetime, Lineage, Object, ObjectKind, SequenceDefinition, TableDefinition,
};
use crate::error::{Error, ErrorKind, Result};
use crate::table::Statement;
use crate::types::{Name, check_identifier, display_name};
use crate::version::{Change, Entry, ObjectId, Stamp, State, Summary};

/// What every CREATE can say about the new object.
#[derive(Clone, Debug)]
pub(crate) struct NewObject {
    pub name: Name,
    pub replaces: bool,
    pub is_transient: bool,
    pub is_temporary: bool,
    /// Unless it is given, the clone of a dynamic table is a plain one.
    pub flavor: Option<Flavor>,
    pub retention_days: Option<u32>,
    pub failsafe_days: Option<u32>,
    pub extension_days: Option<u32>,
    pub comment: Option<String>,
}

impl NewObject {
    pub fn named(name: Name) -> Self {
        Self {
            name,
            replaces: false,
            is_transient: false,
            is_temporary: false,
            flavor: None,
            retention_days: None,
            failsafe_days: None,
            extension_days: None,
            comment: None,
        }
    }

    pub fn for_table(name: Name, spec: &TableSpec) -> Self {
        let TableSpec { replaces, is_transient, is_temporary, retention_days, failsafe_days, .. } = *spec;
        Self {
            name,
            replaces,
            is_transient,
            is_temporary,
            flavor: None,
            retention_days,
            failsafe_days,
            extension_days: None,
            comment: spec.comment.clone(),
        }
    }
}

/// The holder of the object's name, if it may be replaced. Any other holder is an error.
pub(super) fn claim_name(directory: Directory<'_>, wanted: &Lineage, replaces: bool) -> Result<Option<Lineage>> {
    let name = display_name(&wanted.object.name);
    check_identifier(&wanted.object.name)?;
    if wanted.object.parent != ObjectId::ROOT && directory.live(wanted.object.parent)?.is_none() {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("the container of {wanted} was dropped meanwhile; create it again first"),
        ));
    }
    if wanted.object.kind() == ObjectKind::Schema && wanted.object.name == "INFORMATION_SCHEMA" {
        return Err(Error::new(
            ErrorKind::AlreadyExists,
            "every database already has INFORMATION_SCHEMA; choose another name",
        ));
    }
    if wanted.object.reference().is_some() && wanted.object.name.eq_ignore_ascii_case("main") {
        let (table, kind) = (wanted.table(), wanted.object.kind());
        return Err(Error::invalid(format!("main means {table} itself; give the {kind} another name")));
    }
    match directory.holder_of_name(&wanted.object)? {
        Some(holder) if replaces && holder.noun() == wanted.object.noun() => {
            Ok(Some(Lineage { object: holder, containers: wanted.containers.clone() }))
        }
        Some(holder) => Err(Error::new(
            ErrorKind::AlreadyExists,
            format!("{} {name} already exists; drop or rename it, or choose another name", holder.noun()),
        )),
        None => Ok(None),
    }
}

impl Statement<'_> {
    /// Creates an object when the transaction commits. `define` may adjust the object as it gives the definition.
    pub fn create(
        &mut self,
        new: &NewObject,
        kind: ObjectKind,
        define: impl FnOnce(&mut Lineage) -> Result<Definition>,
    ) -> Result<Lineage> {
        let lifetime = match (new.is_temporary, new.is_transient) {
            (true, _) => Lifetime::Temporary(self.database().temporary_owner()?),
            (_, true) => Lifetime::Transient,
            _ => Lifetime::Permanent,
        };
        self.scope.owner = self.database().scope().owner;
        let (container, name) = self.directory(|directory| directory.container(&new.name, kind))?;
        let parent = container.as_ref().map_or(ObjectId::ROOT, |container| container.object.id);
        let in_transient =
            lifetime == Lifetime::Permanent && container.as_ref().is_some_and(|container| !container.is_permanent());
        let object = Object {
            lifetime: if in_transient { Lifetime::Transient } else { lifetime },
            retention_days: new.retention_days,
            failsafe_days: new.failsafe_days,
            extension_days: new.extension_days,
            comment: new.comment.clone(),
            ..Object::new(self.new_object_id()?, parent, name.text, Definition::Schema)
        };
        let mut created = Lineage::within(container.as_ref(), object);
        created.object.definition = define(&mut created)?;
        self.add_object(created, new.replaces)
    }

    pub(super) fn add_object(&mut self, created: Lineage, replaces: bool) -> Result<Lineage> {
        check_settings(&created)?;
        if let Some(holder) = self.directory(|directory| claim_name(directory, &created, replaces))? {
            self.lock_with_contents(&holder)?;
        }
        let new = created.clone();
        self.at_commit(move |commit, directory| {
            if let Some(holder) = claim_name(directory, &new, replaces)? {
                check_leaving(directory, &holder)?;
                drop_object(commit, &holder)?;
            }
            commit.create(new.object.clone())?;
            check_joining(directory, &new)
        });
        Ok(created)
    }

    pub(super) fn new_object_id(&self) -> Result<ObjectId> {
        self.engine().catalog.new_id().map(ObjectId)
    }

    pub(crate) fn empty_state(&self) -> State {
        State::empty(Change { stamp: Stamp::default(), summary: Summary::new(self.id, "CREATE") })
    }

    pub fn create_table(&mut self, new: &NewObject, definition: TableDefinition) -> Result<Lineage> {
        let table = self.create(new, ObjectKind::Table, |_| Ok(Definition::Table(definition)))?;
        self.start_empty_log(table.object.id);
        Ok(table)
    }

    pub(super) fn start_empty_log(&mut self, log: ObjectId) {
        let mut state = self.empty_state();
        self.at_commit(move |commit, _| {
            state.last_change.stamp = commit.stamp;
            commit.start_log(log, &Entry::Checkpoint(Arc::new(state)))
        });
    }

    /// A definition under construction, which has the spec's columns and checks.
    pub fn define_table(&self, spec: &TableSpec) -> Result<Alteration> {
        let mut alteration = Alteration::new(TableDefinition::default(), false);
        spec.columns.iter().try_for_each(|column| alteration.add_column(self, column))?;
        spec.checks.iter().try_for_each(|(name, condition)| alteration.add_check(self, name.clone(), condition))?;
        spec.cluster_key.iter().try_for_each(|key| alteration.cluster_by(self, key))?;
        alteration.set_max_partition_rows(spec.max_partition_rows)?;
        Ok(alteration)
    }

    /// A new database comes with the schema PUBLIC.
    pub fn create_container(&mut self, new: &NewObject, kind: ObjectKind) -> Result<Lineage> {
        let is_database = kind == ObjectKind::Database;
        let container =
            self.create(new, kind, |_| Ok(if is_database { Definition::Database } else { Definition::Schema }))?;
        if is_database {
            let public = Object {
                lifetime: container.object.lifetime,
                ..Object::new(self.new_object_id()?, container.object.id, "PUBLIC", Definition::Schema)
            };
            self.at_commit(move |commit, _| commit.create(public));
        }
        Ok(container)
    }

    pub fn create_sequence(&mut self, new: &NewObject, sequence: SequenceDefinition) -> Result<Lineage> {
        check_step(sequence.step)?;
        self.create(new, ObjectKind::Sequence, |_| Ok(Definition::Sequence(sequence)))
    }
}

pub(crate) fn check_step(step: i64) -> Result<()> {
    if step == 0 {
        Err(Error::invalid("a sequence or identity column cannot count in steps of 0; give another increment"))
    } else {
        Ok(())
    }
}
