//! An object with its containers, from which it takes its full name and the settings that it leaves unset.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::catalog::format::FIRST_SCHEMA;
use crate::catalog::{Definition, Lifetime, Object, ObjectKind, Scope, StreamDefinition, TableDefinition};
use crate::error::{Error, Result};
use crate::store::{LeaseId, days_before};
use crate::types::display_name;

const DEFAULT_RETENTION_DAYS: u32 = 1;
const DEFAULT_FAILSAFE_DAYS: u32 = 7;
const DEFAULT_EXTENSION_DAYS: u32 = 14;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lineage {
    pub object: Object,
    /// Outermost first.
    pub containers: Vec<Object>,
}

impl Lineage {
    /// From the object outwards.
    pub fn outwards(&self) -> impl Iterator<Item = &Object> + Clone {
        std::iter::once(&self.object).chain(self.containers.iter().rev())
    }

    pub fn within(container: Option<&Self>, object: Object) -> Self {
        let containers =
            container.into_iter().flat_map(|container| container.containers.iter().chain([&container.object]));
        Self { object, containers: containers.cloned().collect() }
    }

    pub fn expect_kind(self, kind: ObjectKind) -> Result<Self> {
        let found = self.object.kind();
        if found != kind {
            let found = self.object.noun();
            return Err(Error::invalid(format!(
                "{} is a {found}, not a {kind}; name a {kind} here",
                display_name(&self.object.name)
            )));
        }
        Ok(self)
    }

    /// Whether it is a table that belongs to another.
    pub fn is_hidden(&self) -> bool {
        self.outwards().filter(|object| object.kind() == ObjectKind::Table).count() > 1
    }

    pub fn is_dropped(&self) -> bool {
        self.outwards().any(|object| object.dropped.is_some())
    }

    /// Whether it, or a container, was dropped more than its retention and `further_days` ago.
    pub fn is_dropped_beyond(&self, further_days: u32, now_micros: i64) -> bool {
        let mut drops = self.outwards().filter_map(|object| object.dropped);
        drops.any(|dropped| dropped.at.micros <= days_before(now_micros, dropped.retention_days + further_days))
    }

    pub fn is_permanent(&self) -> bool {
        self.outwards().all(|object| object.lifetime == Lifetime::Permanent)
    }

    pub fn retention_days(&self) -> u32 {
        // A dropped container decides how long its contents can come back, not how much history they bring.
        let own = |object: &Object| object.dropped.map(|dropped| dropped.retention_days).or(object.retention_days);
        let days = self.outwards().find_map(own).unwrap_or(DEFAULT_RETENTION_DAYS);
        if self.is_permanent() { days } else { days.min(1) }
    }

    pub fn failsafe_days(&self) -> u32 {
        let days = self.outwards().find_map(|object| object.failsafe_days).unwrap_or(DEFAULT_FAILSAFE_DAYS);
        if self.is_permanent() { days } else { 0 }
    }

    pub fn extension_days(&self) -> u32 {
        self.outwards().find_map(|object| object.extension_days).unwrap_or(DEFAULT_EXTENSION_DAYS)
    }

    pub fn days_kept_for_streams(&self) -> u32 {
        self.retention_days().max(self.extension_days())
    }

    pub fn stream_definition(&self) -> Result<&StreamDefinition> {
        match &self.object.definition {
            Definition::Stream(definition) => Ok(definition),
            _ => Err(Error::invalid(format!("{self} is not a stream"))),
        }
    }

    /// The definition of this table, or of the table that this branch or tag belongs to.
    pub fn table_definition(&self) -> Result<&TableDefinition> {
        let table = self
            .outwards()
            .find_map(|object| if let Definition::Table(table) = &object.definition { Some(table) } else { None });
        table.ok_or_else(|| Error::invalid(format!("{self} is not a table")))
    }

    /// The table itself, or the one that this branch or tag belongs to.
    pub fn table(&self) -> Self {
        match self.containers.split_last().filter(|_| self.object.reference().is_some()) {
            Some((table, containers)) => Self { object: table.clone(), containers: containers.to_vec() },
            None => self.clone(),
        }
    }

    /// The scope in which SQL stored with this object is read.
    pub fn scope(&self, owner: Option<LeaseId>) -> Scope {
        let mut names = self.containers.iter().chain([&self.object]).map(|object| object.name.clone());
        Scope {
            database: names.next().unwrap_or_default(),
            schema: names.next().unwrap_or_else(|| FIRST_SCHEMA.into()),
            owner,
        }
    }

    pub fn full_name(&self) -> String {
        self.containers
            .iter()
            .chain([&self.object])
            .map(|object| display_name(&object.name))
            .collect::<Vec<_>>()
            .join(".")
    }
}

/// As messages name it: `table ORDERS`, or `branch AUDIT of table ORDERS`.
impl fmt::Display for Lineage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.object.noun(), display_name(&self.object.name))?;
        match self.containers.last().filter(|_| self.object.reference().is_some()) {
            Some(table) => write!(f, " of table {}", display_name(&table.name)),
            None => Ok(()),
        }
    }
}
