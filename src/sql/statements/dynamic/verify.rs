//! VERIFY: compares a table with a full recomputation, from its inputs as they were at its last refresh.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;

use super::{on_behalf_of, on_warehouse, settings_of};
use crate::catalog::{Lineage, RefreshMode};
use crate::error::{Error, Result};
use crate::sql::refresh::{analyze, differences};
use crate::sql::result::Output;
use crate::table::{At, NewObject, OnRepeat, Statement, TableSpec};
use crate::types::{ColumnSpec, ColumnType, Name};
use crate::version::{ObjectId, Stamp};

const SAMPLE_ROWS: usize = 1000;

pub(in crate::sql) fn verify(
    statement: &mut Statement<'_>,
    table: &Lineage,
    against: Option<&str>,
    into: Option<Name>,
) -> Result<Output> {
    let (dynamic, settings) = (table.dynamic()?, settings_of(statement, table)?);
    let Some(last) = &dynamic.refreshed else { return Err(Error::invalid("it is not initialized; refresh it first")) };
    if against.is_none() && dynamic.mode == RefreshMode::Custom {
        return Err(Error::invalid("it has no query to recompute; add AGAINST (query)"));
    }
    let query = against.unwrap_or(&dynamic.text);
    let analysis = on_behalf_of(statement, table, |statement| analyze(statement, &settings, table, query))?;
    if against.is_none() && analysis.named != last.named {
        return Err(Error::invalid("something that it reads was replaced since its last refresh; refresh it first"));
    }
    // Later refreshes may have found nothing to do. They count, unless this statement cannot see the latest.
    let later = statement.directory(|directory| {
        let is_latest = !directory.reader.has_changed(table.object.id, directory.version)?;
        let data = directory.reader.refresh_state(table.object.id)?.data;
        Ok(data.filter(|data| is_latest && (last.version..=directory.version).contains(&data.version)))
    })?;
    let data = later.unwrap_or(Stamp { version: last.version, micros: last.data_micros });
    let rows_then = |id: &ObjectId| {
        let input = statement.live(*id, "a table that it reads")?;
        let rows = match last.offset(*id) {
            Some(offset) => statement.rows_at_offset(&input, offset),
            None => statement.locate(&input, &At::Version(data.version)).and_then(|point| {
                input.ensure_readable()?;
                statement.rows_at_pinned(&input, point.version)
            }),
        };
        rows.map(|rows| (*id, rows)).map_err(|error| error.within("VERIFY reads tables as of the last refresh"))
    };
    let inputs = analysis.tables.iter().map(rows_then).collect::<Result<Vec<_>>>()?;
    let stored = statement.snapshot(table, &At::Now)?;
    let settings = on_warehouse(statement, table, settings)?;
    let differences = on_behalf_of(statement, table, |statement| {
        statement.now_micros = data.micros;
        differences(statement, &settings, stored, query, &inputs)
    })?;
    let (mut missing, mut extra, mut sample, mut room) = (0, 0, Vec::new(), into.as_ref().map_or(0, |_| SAMPLE_ROWS));
    for batch in differences {
        let batch = batch?;
        let counts = batch.columns().last().and_then(|counts| counts.as_primitive_opt::<Int64Type>());
        for count in counts.ok_or_else(|| Error::internal("the differences have no counts"))?.values() {
            *(if *count > 0 { &mut missing } else { &mut extra }) += count.unsigned_abs();
        }
        let taken = batch.num_rows().min(room);
        sample.extend((taken > 0).then(|| batch.slice(0, taken)));
        room -= taken;
    }
    into.map_or(Ok(()), |name| keep_sample(statement, table, name, &sample))?;
    Output::counts([("missing_rows", missing), ("extra_rows", extra)])
}

fn keep_sample(statement: &mut Statement<'_>, table: &Lineage, name: Name, sample: &[RecordBatch]) -> Result<()> {
    let columns = table.table_definition()?.columns.iter().map(|it| ColumnSpec::new(&it.name, it.column_type));
    let spec = TableSpec::new(columns.chain([ColumnSpec::new("METADATA$DIFFERENCE", ColumnType::Int)]));
    let kept = statement.create_table(&NewObject::named(name), statement.define_table(&spec)?.finish()?)?;
    let mut writer = statement.writer(&statement.empty_snapshot(kept)?, OnRepeat::Fail)?;
    let positions: Vec<usize> = (0..writer.columns().len()).collect();
    sample.iter().try_for_each(|batch| writer.insert(&positions, batch))?;
    statement.finish(writer, "INSERT").map(drop)
}
