//! What the catalog records about each named thing.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::catalog::{
    Clustering, Dynamic, FormatOptions, PipeDefinition, Routine, SearchDefinition, StageDefinition, TaskDefinition,
};
use crate::store::LeaseId;
use crate::types::{Column, ColumnId};
use crate::version::{ObjectId, Stamp, StatementId, Version};

/// The kinds of thing that have names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ObjectKind {
    /// A set of schemas.
    Database,
    /// A set of tables, views, streams and other objects.
    Schema,
    /// Rows, with their history.
    Table,
    /// A stored query.
    View,
    /// A position in a table's history.
    Stream,
    /// A source of distinct integers.
    Sequence,
    /// A writable fork of a table.
    Branch,
    /// A name for one version of a table.
    Tag,
    /// A statement that runs by itself.
    Task,
    /// A stored script.
    Procedure,
    /// A stored expression or query, with parameters.
    Function,
    /// A place for files.
    Stage,
    /// How files are read and written.
    FileFormat,
    /// A COPY that runs as files arrive.
    Pipe,
}

impl ObjectKind {
    /// Two objects in one container can share a name only if they differ in this.
    pub(in crate::catalog) fn namespace(self) -> Self {
        match self {
            Self::View | Self::Stream => Self::Table,
            Self::Tag => Self::Branch,
            other => other,
        }
    }

    /// How many parts its full name has.
    pub(crate) fn depth(self) -> usize {
        match self {
            Self::Database => 1,
            Self::Schema => 2,
            Self::Table
            | Self::View
            | Self::Stream
            | Self::Sequence
            | Self::Task
            | Self::Procedure
            | Self::Function
            | Self::Stage
            | Self::FileFormat
            | Self::Pipe => 3,
            Self::Branch | Self::Tag => 4,
        }
    }

    #[cfg(feature = "sql")]
    pub(crate) fn is_about_files(self) -> bool {
        matches!(self, Self::Stage | Self::FileFormat | Self::Pipe)
    }

    pub(crate) fn can_be_undropped(self) -> bool {
        matches!(self, Self::Database | Self::Schema | Self::Table)
    }
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FileFormat => f.write_str("file format"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Object {
    pub id: ObjectId,
    pub parent: ObjectId,
    pub name: String,
    pub created: Stamp,
    /// When this record last changed.
    pub altered: Stamp,
    pub dropped: Option<Dropped>,
    pub lifetime: Lifetime,
    /// Unset, each follows the container's.
    pub retention_days: Option<u32>,
    pub failsafe_days: Option<u32>,
    /// How long unconsumed changes are kept for streams, if that is longer than the retention.
    pub extension_days: Option<u32>,
    pub comment: Option<String>,
    pub definition: Definition,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dropped {
    pub at: Stamp,
    /// As it was then. Later changes to the container do not reach a dropped object.
    pub retention_days: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Lifetime {
    #[default]
    Permanent,
    /// No fail-safe, and at most a day of history.
    Transient,
    /// Transient, seen only by the holder of the lease, and gone with it.
    Temporary(LeaseId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Definition {
    Database,
    Schema,
    Table(TableDefinition),
    View(ViewDefinition),
    Stream(StreamDefinition),
    Sequence(SequenceDefinition),
    Branch(Reference),
    Tag(Reference),
    Task(Box<TaskDefinition>),
    Procedure(Routine),
    Function(Routine),
    Stage(StageDefinition),
    FileFormat(FormatOptions),
    Pipe(PipeDefinition),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableDefinition {
    pub columns: Vec<Column>,
    pub last_column_id: u32,
    pub max_partition_rows: Option<u32>,
    pub clustering: Option<Clustering>,
    pub checks: Vec<Check>,
    pub keys: Vec<KeyConstraint>,
    pub search: SearchDefinition,
    /// When a constraint was last added. Rows checked before then may not satisfy it.
    pub constrained_at: Version,
    /// How its rows are derived, if it is a dynamic table or materialized view.
    pub dynamic: Option<Box<Dynamic>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    pub name: String,
    pub sql: String,
    /// The columns that it uses, under the names they had when it was written, so that they can be renamed.
    pub columns: Vec<(String, ColumnId)>,
}

/// A primary, unique or foreign key: recorded, and never enforced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeyConstraint {
    pub name: String,
    /// `PRIMARY KEY`, `UNIQUE` or `FOREIGN KEY`.
    pub kind: String,
    pub columns: Vec<ColumnId>,
    pub references: Option<ObjectId>,
    pub rely: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ViewDefinition {
    pub query: String,
    /// Names for the query's columns, if the view gives its own.
    pub column_names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StreamDefinition {
    /// A table or view.
    pub source: ObjectId,
    /// The tables that the view read when the stream was created, or just the table.
    pub tables: Vec<ObjectId>,
    /// Empty for a table.
    #[serde(flatten)]
    pub meanings: Meanings,
    /// The stream holds the changes after this version.
    pub offset: Version,
    pub append_only: bool,
    /// Until first consumed, it holds the rows at the offset instead.
    pub shows_initial_rows: bool,
}

/// What the names in a view, nested views included, meant when a stream on it was created.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Meanings {
    /// The objects, in the order of binding.
    pub named: Vec<ObjectId>,
    /// The columns that it uses, each after its table's position among the stream's tables.
    pub columns: Vec<(usize, String, ColumnId)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SequenceDefinition {
    pub start: i64,
    pub step: i64,
}

/// A branch or tag. Its parent is the table, whose columns it shares; its rows are in its own log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reference {
    /// The version that it was made from.
    pub forked_at: Version,
    /// A log that holds the rows it took from the table, or last gave back. Publishing applies the difference.
    pub base: ObjectId,
    /// The last version of the table whose changes are all in the base.
    pub builds_on: Version,
    pub expires_at: Option<i64>,
    pub published: Option<Publication>,
    /// For a tag, the columns that the table had, which a clone of it takes.
    pub columns: Option<Vec<Column>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Publication {
    pub at: Stamp,
    pub statement: StatementId,
    /// The branch's last change that went into it.
    pub branch_version: Version,
}

impl Object {
    /// Its stamps are set when it is committed.
    pub fn new(id: ObjectId, parent: ObjectId, name: impl Into<String>, definition: Definition) -> Self {
        Self {
            id,
            parent,
            name: name.into(),
            created: Stamp::default(),
            altered: Stamp::default(),
            dropped: None,
            lifetime: Lifetime::Permanent,
            retention_days: None,
            failsafe_days: None,
            extension_days: None,
            comment: None,
            definition,
        }
    }

    /// Refuses a record whose columns have types that cannot exist.
    pub fn decode(bytes: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let object: Self = serde_json::from_slice(bytes)?;
        let columns = match &object.definition {
            Definition::Table(table) => Some(&table.columns),
            _ => object.reference().and_then(|reference| reference.columns.as_ref()),
        };
        columns.into_iter().flatten().try_for_each(|column| column.column_type.validate().map(drop))?;
        Ok(object)
    }

    pub fn kind(&self) -> ObjectKind {
        match self.definition {
            Definition::Database => ObjectKind::Database,
            Definition::Schema => ObjectKind::Schema,
            Definition::Table(_) => ObjectKind::Table,
            Definition::View(_) => ObjectKind::View,
            Definition::Stream(_) => ObjectKind::Stream,
            Definition::Sequence(_) => ObjectKind::Sequence,
            Definition::Branch(_) => ObjectKind::Branch,
            Definition::Tag(_) => ObjectKind::Tag,
            Definition::Task(_) => ObjectKind::Task,
            Definition::Procedure(_) => ObjectKind::Procedure,
            Definition::Function(_) => ObjectKind::Function,
            Definition::Stage(_) => ObjectKind::Stage,
            Definition::FileFormat(_) => ObjectKind::FileFormat,
            Definition::Pipe(_) => ObjectKind::Pipe,
        }
    }

    pub fn owner(&self) -> Option<LeaseId> {
        match self.lifetime {
            Lifetime::Temporary(owner) => Some(owner),
            _ => None,
        }
    }

    pub fn reference(&self) -> Option<&Reference> {
        match &self.definition {
            Definition::Branch(reference) | Definition::Tag(reference) => Some(reference),
            _ => None,
        }
    }

    /// The logs that it keeps alive.
    pub fn logs(&self) -> Vec<ObjectId> {
        match &self.definition {
            Definition::Table(_) => vec![self.id],
            Definition::Branch(reference) | Definition::Tag(reference) => vec![self.id, reference.base],
            _ => Vec::new(),
        }
    }

    pub fn has_expired(&self, now_micros: i64) -> bool {
        self.reference().and_then(|reference| reference.expires_at).is_some_and(|expiry| expiry <= now_micros)
    }
}
