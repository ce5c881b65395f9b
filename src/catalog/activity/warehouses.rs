//! Warehouses: what each is made of, and whether it was told to suspend. They have no history.

use std::fmt;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::catalog::record::{seal, unseal};
use crate::catalog::{Reader, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::types::{Identifier, display_name, suggestion};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Warehouse {
    pub id: i64,
    pub name: String,
    /// Rises with every change, so that the later of two readings can be told.
    pub revision: u64,
    pub created_at: i64,
    pub updated_at: i64,
    pub is_suspended: bool,
    /// Rises with each resumption, which also ends the automatic suspensions that only their processes know of.
    pub resumptions: u64,
    pub definition: WarehouseDefinition,
}

/// Unset, each has the default that its method gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct WarehouseDefinition {
    /// The addresses of an operator's workers. Without any, each process starts its own.
    pub workers: Vec<String>,
    pub size: Option<WarehouseSize>,
    pub min_clusters: Option<u32>,
    pub max_clusters: Option<u32>,
    pub scaling: Option<Scaling>,
    pub auto_suspend_seconds: Option<u32>,
    pub auto_resume: Option<bool>,
    pub concurrency: Option<u32>,
    pub queue_timeout_seconds: Option<u32>,
    pub comment: Option<String>,
}

/// The steps above X-Small, each of which doubles a cluster's threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct WarehouseSize(u8);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Scaling {
    #[default]
    Standard,
    Economy,
}

impl WarehouseSize {
    /// How each is shown, then its other spellings.
    const NAMES: [&[&str]; 10] = [
        &["X-Small", "XSMALL"],
        &["Small"],
        &["Medium"],
        &["Large"],
        &["X-Large", "XLARGE"],
        &["2X-Large", "XXLARGE", "X2LARGE"],
        &["3X-Large", "XXXLARGE", "X3LARGE"],
        &["4X-Large", "X4LARGE"],
        &["5X-Large", "X5LARGE"],
        &["6X-Large", "X6LARGE"],
    ];

    pub fn parse(text: &str) -> Option<Self> {
        let step = Self::NAMES.iter().position(|names| names.iter().any(|name| name.eq_ignore_ascii_case(text)));
        step.map(|step| Self(step as u8))
    }

    fn step(self) -> usize {
        usize::from(self.0).min(Self::NAMES.len() - 1)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self.step()][0]
    }

    pub fn threads(self) -> usize {
        1 << self.step()
    }
}

impl Scaling {
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Standard => "STANDARD",
            Self::Economy => "ECONOMY",
        }
    }
}

impl WarehouseDefinition {
    /// `None` for an operator's workers.
    pub fn size(&self) -> Option<WarehouseSize> {
        self.workers.is_empty().then(|| self.size.unwrap_or_default())
    }

    pub fn min_clusters(&self) -> u32 {
        self.min_clusters.unwrap_or(1)
    }

    pub fn max_clusters(&self) -> u32 {
        self.max_clusters.unwrap_or(1)
    }

    pub fn scaling(&self) -> Scaling {
        self.scaling.unwrap_or_default()
    }

    /// `None` is never.
    pub fn auto_suspend_seconds(&self) -> Option<u32> {
        Some(self.auto_suspend_seconds.unwrap_or(600)).filter(|seconds| *seconds > 0)
    }

    pub fn auto_resume(&self) -> bool {
        self.auto_resume.unwrap_or(true)
    }

    /// The statements that one cluster runs at once.
    pub fn concurrency(&self) -> u32 {
        self.concurrency.unwrap_or(8)
    }

    /// `None` is for ever.
    pub fn queue_timeout_seconds(&self) -> Option<u32> {
        self.queue_timeout_seconds.filter(|seconds| *seconds > 0)
    }
}

impl Warehouse {
    pub fn resume(&mut self) {
        self.is_suspended = false;
        self.resumptions += 1;
    }
}

impl fmt::Display for Warehouse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "warehouse {}", display_name(&self.name))
    }
}

impl Reader {
    /// In order of name.
    pub fn warehouses(&self) -> Result<Vec<Warehouse>> {
        let mut all: Vec<Warehouse> = self.all("SELECT name, body FROM warehouses", params![], |row| {
            let name: String = row.get(0)?;
            unseal(row, format_args!("the definition of warehouse {name}"), serde_json::from_slice)
        })?;
        all.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(all)
    }

    pub fn warehouse_if_any(&self, name: &Identifier) -> Result<Option<Warehouse>> {
        let mut all = self.warehouses()?;
        Ok(name.find(all.iter().map(|known| known.name.as_str())).map(|position| all.swap_remove(position)))
    }

    pub fn warehouse(&self, name: &Identifier) -> Result<Warehouse> {
        if let Some(found) = self.warehouse_if_any(name)? {
            return Ok(found);
        }
        let nearest = suggestion(&name.text, self.warehouses()?.iter().map(|known| known.name.as_str()));
        let cause = format!("warehouse {} does not exist", display_name(&name.text));
        Err(Error::new(ErrorKind::NotFound, format!("{cause}; SHOW WAREHOUSES lists those that do{nearest}")))
    }
}

impl Writer<'_> {
    /// Stores a new warehouse, or the next revision of one.
    pub fn put_warehouse(&self, mut warehouse: Warehouse) -> Result<Warehouse> {
        let (id, name) = (warehouse.id, &warehouse.name);
        let holders: i64 =
            self.value("SELECT count(*) FROM warehouses WHERE name = ? AND id <> ?", params![name, id])?;
        if holders > 0 {
            let message = format!("{warehouse} already exists; choose another name, or drop that one first");
            return Err(Error::new(ErrorKind::AlreadyExists, message));
        }
        warehouse.revision += 1;
        let sql = "INSERT INTO warehouses (id, name, body) VALUES (?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET name = excluded.name, body = excluded.body";
        self.execute(sql, params![id, name, seal(serde_json::to_vec(&warehouse))?])?;
        Ok(warehouse)
    }

    pub fn drop_warehouse(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM warehouses WHERE id = ?", params![id]).map(drop)
    }
}
