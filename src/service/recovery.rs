//! Brings a table back from fail-safe, as a clone of history that no query can read.

use crate::catalog::{Definition, Directory, Lineage, ObjectKind, TableDefinition};
use crate::error::{Error, ErrorKind, Result};
use crate::table::{Database, NewObject, Point, Statement, oldest_readable, version_before};
use crate::types::{Identifier, Name, suggestion};
use crate::version::Version;

impl Database {
    /// Brings a table back from fail-safe under a new name, which it returns.
    ///
    /// Without `version`, that is the table of this name that was dropped last or, if none was, the last rows of
    /// the live table that time travel no longer reaches. Without `new_name`, the name ends in `_RECOVERED`.
    pub fn recover(&self, table: &str, version: Option<Version>, new_name: Option<&str>) -> Result<String> {
        let (name, new_name) = (Name::parse(table)?, new_name.map(Name::parse).transpose()?);
        let _no_vacuum = self.exclude_vacuums(&Default::default())?;
        self.autocommit(|statement| {
            let (source, version) = statement.directory(|directory| choose(statement, directory, &name, version))?;
            let new_name =
                new_name.map_or_else(|| statement.directory(|directory| free_name(directory, &source)), Ok)?;
            // A dynamic table comes back as a plain one, since its offsets need not match the rows.
            let definition = Definition::Table(TableDefinition { dynamic: None, ..source.table_definition()?.clone() });
            let recovered = statement.create(&NewObject::named(new_name), ObjectKind::Table, |_| Ok(definition))?;
            statement.copy_next_values(source.object.id, recovered.object.id);
            let last_change = statement.committed_state(source.object.id, version)?.last_change.stamp.version;
            let operation = format!("RECOVER VERSION {last_change}");
            let pin = statement.engine().catalog.pin(version)?.into();
            statement.fork(recovered.object.id, Point { of: source, version, is_present: false, pin }, &operation);
            Ok(recovered.full_name())
        })
    }
}

/// Every table, live or dropped, that has or had this name; the latest drop first, and a live one last.
fn namesakes(directory: Directory<'_>, name: &Name) -> Result<Vec<Lineage>> {
    let current = [&directory.scope.database, &directory.scope.schema].map(Identifier::exact);
    let parts: Vec<&Identifier> = current.iter().take(3usize.saturating_sub(name.0.len())).chain(&name.0).collect();
    let tables: Vec<_> = directory
        .reader
        .all_objects()?
        .into_iter()
        .filter(|object| object.kind() == ObjectKind::Table && object.owner().is_none())
        .collect();
    let mut found = Vec::new();
    for table in &tables {
        let has_name = |table: &Lineage| {
            table
                .outwards()
                .zip(parts.iter().rev())
                .all(|(object, part)| part.find([object.name.as_str()].into_iter()).is_some())
        };
        found.extend(directory.lineage(table.id)?.filter(|table| !table.is_hidden()).filter(has_name));
    }
    if found.is_empty() {
        let nearest = name
            .0
            .last()
            .map(|last| suggestion(&last.text, tables.iter().map(|table| table.name.as_str())))
            .unwrap_or_default();
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("table {name} does not exist, and none of that name is in fail-safe{nearest}"),
        ));
    }
    found.sort_by_key(|table| {
        std::cmp::Reverse(table.outwards().find_map(|object| object.dropped).map(|dropped| dropped.at.version))
    });
    Ok(found)
}

fn choose(
    statement: &Statement<'_>,
    directory: Directory<'_>,
    name: &Name,
    wanted: Option<Version>,
) -> Result<(Lineage, Version)> {
    for table in namesakes(directory, name)? {
        let (log, failsafe_days) = (table.object.id, table.failsafe_days());
        if table.is_dropped_beyond(failsafe_days, directory.now_micros) {
            continue;
        }
        let dropped_at = table.outwards().find_map(|object| object.dropped).map(|dropped| dropped.at.version);
        let version = match (wanted, dropped_at) {
            (Some(wanted), _) => wanted,
            (None, Some(_)) => return Ok((table, directory.version)),
            (None, None) => statement
                .engine()
                .catalog
                .state(directory.reader, log, oldest_readable(directory, &table)?)?
                .last_change
                .stamp
                .version
                .previous(),
        };
        let oldest = version_before(directory, table.retention_days() + failsafe_days)?
            .max(directory.reader.horizon(log)?.kept_from);
        if (oldest..=dropped_at.unwrap_or(directory.version)).contains(&version) {
            return Ok((table, version));
        }
    }
    let what = wanted.map_or_else(|| "nothing".to_owned(), |version| format!("no version {version}"));
    let message = format!(
        "fail-safe holds {what} of table {name}: it has expired or was never kept; history within retention is read with AT or UNDROP"
    );
    Err(Error::new(ErrorKind::HistoryUnavailable, message))
}

/// Beside the source if its schema is still there, and else in the current one.
fn free_name(directory: Directory<'_>, source: &Lineage) -> Result<Name> {
    let is_in_place = directory.live(source.object.parent)?.is_some();
    let containers =
        source.containers.iter().filter(|_| is_in_place).map(|container| Identifier::exact(&container.name));
    for attempt in 1.. {
        let suffix = if attempt == 1 { String::new() } else { format!("_{attempt}") };
        let name = Name(
            containers
                .clone()
                .chain([Identifier::exact(format!("{}_RECOVERED{suffix}", source.object.name))])
                .collect(),
        );
        match directory.resolve_any(&name, ObjectKind::Table) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(name),
            taken => drop(taken?),
        }
    }
    Err(Error::internal("the names ran out"))
}
