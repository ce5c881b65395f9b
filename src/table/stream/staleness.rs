//! How long a stream's changes are kept for it. It goes stale only once a change that it would report has expired.

use crate::catalog::{Directory, Lineage, ObjectKind};
use crate::error::{Error, ErrorKind, Result};
use crate::store::MICROS_PER_DAY;
use crate::table::history::same_rows_from;
use crate::table::{Engine, version_before};
use crate::version::Version;

/// Where a stream's changes to one table begin.
pub(crate) struct Start {
    pub table: Lineage,
    /// The offset or, if that has expired, a later version with nothing to report in between.
    pub version: Version,
    /// Whether the table had the same rows then as at the offset. An append-only stream does not need that.
    pub has_same_rows: bool,
}

pub(crate) fn stale(stream: &Lineage, cause: String) -> Error {
    Error::new(ErrorKind::HistoryUnavailable, format!("{stream} is stale: {cause}"))
}

/// The stream's table or view, and where it starts in each of its tables, unless it is stale.
pub(crate) fn stream_starts(
    engine: &Engine,
    directory: Directory<'_>,
    stream: &Lineage,
) -> Result<(Lineage, Vec<Start>)> {
    let stale = |cause| stale(stream, cause);
    let live = |id| {
        if let Some(live) = directory.live(id)? {
            return Ok(live);
        }
        // A view leaves no record once it is dropped.
        let earlier = Directory { version: stream.object.altered.version, ..directory };
        let gone = directory.lineage(id)?.or(earlier.lineage(id)?);
        let name = gone.map_or_else(|| "a table or view that it reads".to_owned(), |gone| gone.to_string());
        let remedy = "recreate the stream, with SHOW_INITIAL_ROWS = TRUE to start from the rows there are";
        Err(stale(format!("{name} was dropped or replaced; {remedy}")))
    };
    let (definition, catalog) = (stream.stream_definition()?, &engine.catalog);
    let source = live(definition.source)?;
    definition.meanings.named.iter().try_for_each(|id| live(*id).map(drop))?;
    let needs_only_inserts =
        definition.append_only && !definition.shows_initial_rows && source.object.kind() != ObjectKind::View;
    let start = |id| {
        let table = live(id)?;
        let days = table.days_kept_for_streams();
        let horizon =
            directory.reader.horizon(id)?.kept_from.min(directory.version).max(version_before(directory, days)?);
        match same_rows_from(catalog, directory.reader, id, definition.offset, horizon)? {
            Some(version) => Ok(Start { table, version, has_same_rows: true }),
            None if needs_only_inserts
                && catalog.state(directory.reader, id, horizon)?.last_gain <= definition.offset =>
            {
                Ok(Start { table, version: horizon, has_same_rows: false })
            }
            None => Err(stale(format!(
                "changes to {table} were not consumed within {days} day(s) and have expired; recreate the stream and \
                 reload what it feeds, then consume it more often or raise MAX_DATA_EXTENSION_TIME_IN_DAYS"
            ))),
        }
    };
    let starts = definition.tables.iter().copied().map(start).collect::<Result<_>>()?;
    Ok((source, starts))
}

/// When the oldest waiting change expires. With none waiting, when one made now would.
pub(crate) fn stale_after(directory: Directory<'_>, starts: &[Start]) -> Result<i64> {
    starts.iter().try_fold(i64::MAX, |earliest, Start { table, version, .. }| {
        let oldest = directory.reader.first_change_after(table.object.id, *version)?;
        let made_at = oldest.map_or(directory.now_micros, |stamp| stamp.micros);
        Ok(earliest.min(made_at + i64::from(table.days_kept_for_streams()) * MICROS_PER_DAY))
    })
}
