//! Points in the past: which version each means, and whether a table still reaches back to it.

use std::sync::Arc;

use super::{Statement, stream_starts};
use crate::catalog::{Catalog, Directory, Lineage, ObjectKind, Pin, Reader};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{days_before, format_time};
use crate::types::{Identifier, Name};
use crate::version::{ObjectId, StatementId, Version};

/// A point in a table's history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum At {
    /// The present.
    Now,
    /// Just after this commit.
    Version(Version),
    /// This instant, in microseconds since 1970.
    Timestamp(i64),
    /// Just after the statement with this id.
    Statement(String),
    /// Just before the statement with this id took effect.
    BeforeStatement(String),
    /// What this tag names.
    Tag(String),
    /// The present of this branch. `main` is the table itself.
    Branch(String),
    /// The offset of this stream.
    Stream(String),
}

impl From<Version> for At {
    fn from(version: Version) -> Self {
        Self::Version(version)
    }
}

/// A version of one log, kept from being vacuumed.
pub(crate) struct Point {
    /// The table, branch or tag whose log it is.
    pub of: Lineage,
    pub version: Version,
    pub is_present: bool,
    pub pin: Arc<Pin>,
}

/// The version that was the latest that many days ago. It is the oldest that so much retention covers.
pub(crate) fn version_before(directory: Directory<'_>, days: u32) -> Result<Version> {
    let version = directory.reader.version_at(days_before(directory.now_micros, days))?;
    Ok(version.unwrap_or_default().min(directory.version))
}

/// A version from `horizon` on that has the rows of `wanted`: history does not expire while nothing changes.
pub(super) fn same_rows_from(
    catalog: &Catalog,
    reader: &Reader,
    log: ObjectId,
    wanted: Version,
    horizon: Version,
) -> Result<Option<Version>> {
    if wanted >= horizon {
        return Ok(Some(wanted));
    }
    let is_unchanged =
        horizon != Version::END && catalog.state(reader, log, horizon)?.last_change.stamp.version <= wanted;
    Ok(is_unchanged.then_some(horizon))
}

pub(super) fn unavailable(object: &Lineage, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::HistoryUnavailable, format!("Time travel data is not available for {object}: {cause}"))
}

fn in_the_future(object: &Lineage, present: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::HistoryUnavailable,
        format!("Future data is not yet available for {object}; choose a point up to {present}"),
    )
}

impl Statement<'_> {
    /// The branch or tag of a table with this name, or for the branch `main` the table itself.
    pub fn reference(&self, table: &Lineage, kind: ObjectKind, name: &Identifier) -> Result<Lineage> {
        let table = table.table();
        if kind == ObjectKind::Branch && name.text.eq_ignore_ascii_case("main") {
            return Ok(table);
        }
        self.directory(|directory| directory.child(Some(&table), kind, name))?.expect_kind(kind)
    }

    pub fn locate(&self, table: &Lineage, at: &At) -> Result<Point> {
        let present = |of| Point { of, version: self.version(), is_present: true, pin: self.head.pin.clone() };
        match at {
            At::Now => Ok(present(table.clone())),
            At::Tag(name) => self.reference(table, ObjectKind::Tag, &Identifier::from_text(name)).map(present),
            At::Branch(name) => self.reference(table, ObjectKind::Branch, &Identifier::from_text(name)).map(present),
            At::Stream(name) => {
                let stream = self.resolve(&Name::parse(name)?, ObjectKind::Stream)?;
                let definition = stream.stream_definition()?;
                if definition.tables.contains(&table.object.id) {
                    // The stream keeps this table's history for longer than its retention does.
                    let pin = Arc::new(self.engine().catalog.pin(definition.offset)?);
                    let (_, starts) = self.directory(|directory| stream_starts(self.engine(), directory, &stream))?;
                    if let Some(start) =
                        starts.into_iter().find(|it| it.table.object.id == table.object.id && it.has_same_rows)
                    {
                        return Ok(Point { of: start.table, version: start.version, is_present: false, pin });
                    }
                }
                self.locate_version(table, self.version_of(table, at)?)
            }
            _ => self.locate_version(table, self.version_of(table, at)?),
        }
    }

    /// The version of the database that `at` means, if it is within the object's retention by the clock.
    pub fn version_of(&self, object: &Lineage, at: &At) -> Result<Version> {
        let version = self.directory(|directory| match at {
            At::Now => Ok(directory.version),
            At::Version(version) => Ok(*version),
            At::Timestamp(micros) => version_at_time(directory, object, *micros),
            At::Statement(id) => self.versions_around(directory.reader, id).map(|(_, after)| after),
            At::BeforeStatement(id) => self.versions_around(directory.reader, id)?.0.ok_or_else(|| {
                Error::invalid(format!(
                    "statement {id} ran others, which committed by themselves; name one of those, from SHOW VERSIONS"
                ))
            }),
            At::Stream(name) => {
                Ok(directory.resolve(&Name::parse(name)?, ObjectKind::Stream)?.stream_definition()?.offset)
            }
            At::Tag(_) | At::Branch(_) => Err(Error::invalid(format!(
                "tags and branches belong to tables; give a time, statement or version for {object}"
            ))),
        })?;
        if version > self.version() {
            return Err(in_the_future(object, format_args!("version {}", self.version())));
        }
        if version < object.object.created.version {
            let created = object.object.created;
            return Err(unavailable(
                object,
                format_args!(
                    "it was created at {} as version {}; choose that point or a later one",
                    format_time(created.micros),
                    created.version
                ),
            ));
        }
        Ok(version)
    }

    fn versions_around(&self, reader: &Reader, id: &str) -> Result<(Option<Version>, Version)> {
        let not_found = |cause| {
            Error::new(
                ErrorKind::NotFound,
                format!("statement {id} not found: {cause}; SHOW VERSIONS lists those that changed a table"),
            )
        };
        let statement = StatementId::parse(id, self.engine().catalog.identity)
            .ok_or_else(|| not_found("it is not the id of a statement on this database"))?;
        match reader.version_written_by(statement)? {
            Some(version) => Ok((Some(version.previous()), version)),
            None if statement.began_at() >= reader.history_from()? => {
                Ok(((!statement.ran_others()).then(|| statement.began_at()), statement.began_at()))
            }
            None => Err(not_found("it is older than all retained history, so its data is not available")),
        }
    }

    pub(super) fn locate_version(&self, table: &Lineage, wanted: Version) -> Result<Point> {
        let catalog = &self.engine().catalog;
        let pin = Arc::new(catalog.pin(wanted)?);
        let version = self.directory(|directory| {
            let oldest = oldest_readable(directory, table)?;
            let expired = || {
                let days = table.retention_days();
                unavailable(
                    table,
                    format_args!(
                        "version {wanted} is past its retention of {days} day(s); choose version {oldest} or later"
                    ),
                )
            };
            same_rows_from(catalog, directory.reader, table.object.id, wanted, oldest)?.ok_or_else(expired)
        })?;
        Ok(Point { of: table.clone(), version, is_present: false, pin })
    }
}

/// Expiry is by the clock, whether or not a vacuum has run.
pub(crate) fn oldest_readable(directory: Directory<'_>, table: &Lineage) -> Result<Version> {
    let announced = directory.reader.horizon(table.object.id)?.readable_from;
    // A vacuum may have announced a horizon after this statement pinned its version, which stays readable.
    let announced = if announced == Version::END { announced } else { announced.min(directory.version) };
    Ok(announced.max(version_before(directory, table.retention_days())?))
}

fn version_at_time(directory: Directory<'_>, object: &Lineage, micros: i64) -> Result<Version> {
    if micros > directory.now_micros {
        return Err(in_the_future(object, format_time(directory.now_micros)));
    }
    let days = object.retention_days();
    let earliest = days_before(directory.now_micros, days).max(object.object.created.micros);
    let version = directory.reader.version_at(micros)?.filter(|_| micros >= earliest);
    let too_early = || {
        unavailable(
            object,
            format_args!(
                "with {days} day(s) of retention its history begins at {}; choose a later time",
                format_time(earliest)
            ),
        )
    };
    Ok(version.ok_or_else(too_early)?.min(directory.version))
}
