//! What makes a table dynamic: how its rows are derived, and how far they have followed its inputs.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::catalog::{Definition, Directory, Lineage, Object};
use crate::error::{Error, Result};
use crate::version::{ObjectId, Version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dynamic {
    pub flavor: Flavor,
    /// The query, or for a custom table the whole clause `REFRESH USING (…)`.
    pub text: String,
    /// Names for the query's columns, if the table gives its own, and the types of those that have one.
    pub declared: Vec<(String, Option<crate::types::ColumnType>)>,
    pub mode: RefreshMode,
    /// What kept AUTO from choosing an incremental refresh.
    pub why_full: Option<String>,
    pub lag: Lag,
    pub warehouse: Option<String>,
    /// That of the session which defined it.
    pub time_zone: String,
    pub suspension: Option<Suspension>,
    /// The tables that it read when it was last defined or refreshed.
    pub sources: Vec<ObjectId>,
    /// `None` until it is initialized.
    pub refreshed: Option<Refreshed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Flavor {
    DynamicTable,
    MaterializedView,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum RefreshMode {
    Incremental,
    /// Incremental, for as long as its query allows.
    Adaptive,
    Full,
    Custom,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Lag {
    Seconds(u32),
    Downstream,
    /// Refreshed apart from the tables around it: by hand or, for a materialized view, when an input changes.
    Unscheduled,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Suspension {
    ByUser,
    ByFailures,
    Cloned,
}

/// What the stored rows were computed from. It is committed with them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refreshed {
    pub version: Version,
    pub data_micros: i64,
    pub offsets: Vec<Offset>,
    /// What each name in the query meant, and a digest of the bound query, which is empty once that is redefined.
    pub named: Vec<ObjectId>,
    pub fingerprint: String,
}

/// How far one input has been followed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Offset {
    pub table: ObjectId,
    pub version: Version,
    /// If the table is a clone: the stretches of its originals' logs that were still to be followed, oldest first.
    pub backlog: Vec<(ObjectId, Version, Version)>,
}

impl Offset {
    /// The log and version whose rows were last read.
    pub fn start(&self) -> (ObjectId, Version) {
        self.backlog.first().map_or((self.table, self.version), |(log, after, _)| (*log, *after))
    }

    /// Each log that holds changes up to `until`, with the versions between which it does.
    pub fn stretches(&self, until: Version) -> impl Iterator<Item = (ObjectId, Version, Version)> {
        self.backlog.iter().copied().chain([(self.table, self.version, until)])
    }
}

impl Refreshed {
    pub fn offset(&self, table: ObjectId) -> Option<&Offset> {
        self.offsets.iter().find(|offset| offset.table == table)
    }
}

impl Flavor {
    pub fn noun(self) -> &'static str {
        match self {
            Self::DynamicTable => "dynamic table",
            Self::MaterializedView => "materialized view",
        }
    }
}

impl RefreshMode {
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Incremental | Self::Adaptive => "INCREMENTAL",
            Self::Full => "FULL",
            Self::Custom => "CUSTOM_INCREMENTAL",
        }
    }
}

impl Lag {
    pub const UNITS: [(&str, u32); 4] = [("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)];

    pub fn seconds(self) -> Option<u32> {
        if let Self::Seconds(seconds) = self { Some(seconds) } else { None }
    }

    pub fn text(self) -> Option<String> {
        let Self::Seconds(seconds) = self else { return (self == Self::Downstream).then(|| "DOWNSTREAM".to_owned()) };
        let (unit, size) = Self::UNITS.into_iter().find(|(_, size)| seconds.is_multiple_of(*size))?;
        Some(format!("{} {unit}{}", seconds / size, if seconds == size { "" } else { "s" }))
    }
}

impl Dynamic {
    /// Whether it and the dynamic tables around it are refreshed together.
    pub fn joins_graphs(&self) -> bool {
        self.lag != Lag::Unscheduled
    }

    /// Follows the tables that were cloned with it, as of `cloned_at`, in the commit `now`. The originals' offsets
    /// stay, since a full name still means the original.
    pub fn follow_clones(&mut self, clones: &HashMap<ObjectId, ObjectId>, cloned_at: Version, now: Version) {
        let named = self.refreshed.iter_mut().flat_map(|refreshed| &mut refreshed.named);
        self.sources.iter_mut().chain(named).for_each(|id| *id = *clones.get(id).unwrap_or(id));
        let Some(Refreshed { offsets, .. }) = &mut self.refreshed else { return };
        let of_clone = |offset: &Offset| {
            let (table, backlog) = (*clones.get(&offset.table)?, offset.stretches(cloned_at).collect());
            Some(Offset { table, version: now, backlog })
        };
        let added: Vec<Offset> = offsets.iter().filter_map(of_clone).collect();
        offsets.extend(added);
    }
}

impl Object {
    pub fn dynamic(&self) -> Option<&Dynamic> {
        if let Definition::Table(table) = &self.definition { table.dynamic.as_deref() } else { None }
    }

    pub fn dynamic_mut(&mut self) -> Option<&mut Dynamic> {
        if let Definition::Table(table) = &mut self.definition { table.dynamic.as_deref_mut() } else { None }
    }

    pub fn flavor(&self) -> Option<Flavor> {
        self.dynamic().map(|dynamic| dynamic.flavor)
    }

    /// What messages call it.
    pub fn noun(&self) -> String {
        self.flavor().map_or_else(|| self.kind().to_string(), |flavor| flavor.noun().to_owned())
    }
}

impl Lineage {
    pub fn dynamic(&self) -> Result<&Dynamic> {
        self.object.dynamic().ok_or_else(|| Error::invalid(format!("{self} is not a dynamic table; name one")))
    }

    pub fn expect_flavor(self, flavor: Flavor) -> Result<Self> {
        if self.object.flavor() != Some(flavor) {
            return Err(Error::invalid(format!("{self} is not a {}; name one here", flavor.noun())));
        }
        Ok(self)
    }

    /// Refuses to hand out stored rows that are not an answer: there are none yet, or they may be stale.
    pub fn ensure_readable(&self) -> Result<()> {
        match self.object.dynamic() {
            Some(dynamic) if dynamic.flavor == Flavor::MaterializedView => {
                Err(Error::unsupported(format!("{self} can only be read by a query; use SELECT")))
            }
            Some(dynamic) if dynamic.refreshed.is_none() => Err(Error::invalid(format!(
                "{self} is not initialized; run ALTER DYNAMIC TABLE … REFRESH, or wait for its first scheduled refresh"
            ))),
            _ => Ok(()),
        }
    }
}

impl Directory<'_> {
    /// All that are live, with the materialized views, oldest first.
    pub fn dynamic_tables(&self) -> Result<Vec<Lineage>> {
        let mut ids: Vec<ObjectId> = self.reader.refresh_states()?.into_keys().collect();
        ids.sort_unstable();
        ids.into_iter().filter_map(|id| self.live(id).transpose()).collect()
    }

    /// The dynamic tables that are refreshed along with this one, directly or not, going by what each last read.
    pub fn upstream_of(&self, table: &Dynamic) -> Result<Vec<Lineage>> {
        let mut found: Vec<Lineage> = Vec::new();
        let mut waiting = if table.joins_graphs() { table.sources.clone() } else { Vec::new() };
        while let Some(id) = waiting.pop() {
            if found.iter().all(|seen| seen.object.id != id)
                && let Some(source) = self.live(id)?
                && let Some(dynamic) = source.object.dynamic().filter(|dynamic| dynamic.joins_graphs())
            {
                waiting.extend(&dynamic.sources);
                found.push(source);
            }
        }
        Ok(found)
    }

    /// A table upstream whose suspension holds this one still too.
    pub fn suspended_upstream_of(&self, table: &Dynamic) -> Result<Option<Lineage>> {
        let is_suspended = |source: &Lineage| source.object.dynamic().is_some_and(|it| it.suspension.is_some());
        Ok(self.upstream_of(table)?.into_iter().find(is_suspended))
    }
}
