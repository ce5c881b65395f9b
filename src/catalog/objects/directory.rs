//! Finds the object that a name means, at one version and for one connection.

use crate::catalog::format::{FIRST_DATABASE, FIRST_SCHEMA};
use crate::catalog::{Lineage, Object, ObjectKind, Reader};
use crate::error::{Error, ErrorKind, Result};
use crate::store::LeaseId;
use crate::types::{Identifier, Name, display_name, suggestion};
use crate::version::{ObjectId, Version};

/// What a connection means by a short name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scope {
    pub database: String,
    pub schema: String,
    /// Whose temporary objects it sees.
    pub owner: Option<LeaseId>,
}

impl Default for Scope {
    fn default() -> Self {
        Self { database: FIRST_DATABASE.into(), schema: FIRST_SCHEMA.into(), owner: None }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Directory<'a> {
    pub reader: &'a Reader,
    pub version: Version,
    pub now_micros: i64,
    pub scope: &'a Scope,
}

impl Directory<'_> {
    /// The object with this id, dropped or not. `None` once it is beyond recovery.
    pub fn lineage(&self, id: ObjectId) -> Result<Option<Lineage>> {
        let (mut outwards, mut next) = (Vec::new(), id);
        while next != ObjectId::ROOT && outwards.len() < ObjectKind::Branch.depth() {
            let Some(object) = self.reader.object(next, self.version)? else { return Ok(None) };
            next = object.parent;
            outwards.push(object);
        }
        outwards.reverse();
        Ok(outwards.pop().map(|object| Lineage { object, containers: outwards }))
    }

    /// The object with this id, unless it or a container has been dropped.
    pub fn live(&self, id: ObjectId) -> Result<Option<Lineage>> {
        Ok(self.lineage(id)?.filter(|lineage| !lineage.is_dropped() && !lineage.object.has_expired(self.now_micros)))
    }

    /// What the connection can see in a container, its temporary objects first.
    pub fn children(&self, parent: ObjectId) -> Result<Vec<Object>> {
        Ok(self.visible(self.reader.children(parent, false, self.version)?))
    }

    /// Everything live below a container or table, outer objects first.
    pub fn descendants(&self, top: &Lineage) -> Result<Vec<Lineage>> {
        let mut all = Vec::new();
        for child in self.children(top.object.id)? {
            let child = Lineage::within(Some(top), child);
            let below = if child.object.kind().can_be_undropped() { self.descendants(&child)? } else { Vec::new() };
            all.push(child);
            all.extend(below);
        }
        Ok(all)
    }

    /// The objects of one kind below a container, or in all databases, in order of their full names.
    pub fn list(&self, container: Option<&Lineage>, kind: ObjectKind, with_dropped: bool) -> Result<Vec<Lineage>> {
        let parent = container.map_or(ObjectId::ROOT, |container| container.object.id);
        let mut children = self.children(parent)?;
        if with_dropped {
            children.extend(self.dropped_children(parent)?);
        }
        children.sort_by(|a, b| a.name.cmp(&b.name));
        let mut found = Vec::new();
        for child in children.into_iter().map(|child| Lineage::within(container, child)) {
            if child.object.kind() == kind && !child.is_dropped_beyond(0, self.now_micros) {
                found.push(child);
            } else if child.object.kind().depth() < kind.depth() && !child.is_dropped() {
                found.extend(self.list(Some(&child), kind, with_dropped)?);
            }
        }
        Ok(found)
    }

    /// Most recently dropped first.
    pub fn dropped_children(&self, parent: ObjectId) -> Result<Vec<Object>> {
        let mut dropped = self.visible(self.reader.children(parent, true, self.version)?);
        dropped.sort_by_key(|object| std::cmp::Reverse(object.altered.version));
        Ok(dropped)
    }

    pub(in crate::catalog) fn visible(&self, mut objects: Vec<Object>) -> Vec<Object> {
        objects.retain(|object| {
            object.owner().is_none_or(|owner| Some(owner) == self.scope.owner) && !object.has_expired(self.now_micros)
        });
        objects.sort_by_key(|object| object.owner().is_none());
        objects
    }

    /// The object that would clash with `wanted`. A temporary object hides a lasting one instead.
    pub fn holder_of_name(&self, wanted: &Object) -> Result<Option<Object>> {
        let named = self.visible(self.reader.children_named(wanted.parent, &wanted.name, self.version)?);
        let clashes = |other: &Object| {
            other.kind().namespace() == wanted.kind().namespace()
                && other.owner() == wanted.owner()
                && other.overload() == wanted.overload()
        };
        Ok(named.into_iter().find(|other| other.id != wanted.id && clashes(other)))
    }

    /// The child with that name among the kinds that share `kind`'s names.
    pub fn child(&self, container: Option<&Lineage>, kind: ObjectKind, name: &Identifier) -> Result<Lineage> {
        let parent = container.map_or(ObjectId::ROOT, |container| container.object.id);
        let shares_names = |object: &Object| object.kind().namespace() == kind.namespace();
        if let Some(exact) =
            self.visible(self.reader.children_named(parent, &name.text, self.version)?).into_iter().find(shares_names)
        {
            return Ok(Lineage::within(container, exact));
        }
        let mut siblings: Vec<Object> = self.children(parent)?.into_iter().filter(shares_names).collect();
        let names = siblings.iter().map(|object| object.name.as_str());
        let Some(position) = name.find(names.clone()) else {
            let place = container.map(|container| format!(" in {}", container.full_name())).unwrap_or_default();
            let message =
                format!("{kind} {} does not exist{place}{}", display_name(&name.text), suggestion(&name.text, names));
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        Ok(Lineage::within(container, siblings.swap_remove(position)))
    }

    /// Where an object of this name is or would be, and the last part of the name.
    pub fn container(&self, name: &Name, kind: ObjectKind) -> Result<(Option<Lineage>, Identifier)> {
        let implied = kind.depth().checked_sub(name.0.len()).filter(|implied| *implied < kind.depth().min(3));
        let (Some(implied), Some((last, given))) = (implied, name.0.split_last()) else {
            return Err(Error::invalid(format!(
                "{name} is not the name of a {kind}, which has up to {} parts",
                kind.depth()
            )));
        };
        let current = [&self.scope.database, &self.scope.schema].map(Identifier::exact);
        let mut container = None;
        for (part, kind) in
            current[..implied].iter().chain(given).zip([ObjectKind::Database, ObjectKind::Schema, ObjectKind::Table])
        {
            container = Some(self.child(container.as_ref(), kind, part)?.expect_kind(kind)?);
        }
        Ok((container, last.clone()))
    }

    /// The object of this name, which may be of any kind that shares `kind`'s names.
    pub fn resolve_any(&self, name: &Name, kind: ObjectKind) -> Result<Lineage> {
        if matches!(kind, ObjectKind::Procedure | ObjectKind::Function) {
            return self.overload(name, kind, None);
        }
        let (container, last) = self.container(name, kind)?;
        self.child(container.as_ref(), kind, &last)
    }

    pub fn resolve(&self, name: &Name, kind: ObjectKind) -> Result<Lineage> {
        self.resolve_any(name, kind)?.expect_kind(kind)
    }
}
