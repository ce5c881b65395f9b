//! Files and loads in a FROM clause: a stage, VALIDATE and VALIDATE_PIPE_LOAD.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;

use super::history::copy_history_function;
use super::infer::infer_schema;
use super::locate::{locate, named_format};
use super::plan::raw_decoding;
use super::produced::produced;
use super::results::{rejected_batch, rejected_by_pipe};
use crate::catalog::{Directory, Lineage, LoadJob, ObjectKind, RejectedRow};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::command::parse_copy;
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::sql::staging::OpenFile;
use crate::sql::syntax;
use crate::types::Name;
use crate::version::{ObjectId, StatementId};

type Table = Arc<dyn TableProvider>;
type Named = [(String, ScalarValue)];

/// The first `fields` fields of the files, then their METADATA$ columns.
pub(crate) fn staged_rows(context: &Context<'_>, location: &str, named: &Named, fields: usize) -> Result<Table> {
    let (located, mut given) = (locate(context, location)?, Properties::of(named)?);
    let format = located.format(context, given.take("FILE_FORMAT", Constant::text)?.map(named_format).as_ref())?;
    let selection = located.selection.matching(given.take("PATTERN", Constant::text)?)?;
    given.finish("query of a stage")?;
    let (decoding, files) = (raw_decoding(context, format, fields)?, selection.files()?);
    let schema = decoding.schema();
    let content_key = schema.index_of("METADATA$FILE_CONTENT_KEY")?;
    Ok(produced(schema, move |used, emit| {
        files.iter().try_for_each(|file| match OpenFile::new(&selection.stage, file, &decoding.options.monitor)? {
            Some(file) => decoding.query(&selection.stage, &file, used.contains(&content_key), emit),
            None => Ok(()),
        })
    }))
}

/// `None` if the function is another.
pub(crate) fn table_function(
    context: &Context<'_>,
    name: &str,
    positional: &[ScalarValue],
    named: &Named,
) -> Option<Result<Table>> {
    let name = name.rsplit_once("INFORMATION_SCHEMA.").map_or(name, |(_, name)| name);
    let call: fn(&Context<'_>, &mut Properties) -> Result<Table> = match name {
        "INFER_SCHEMA" => return Some(infer_schema(context, positional, named)),
        "VALIDATE" => return Some(validate(context, positional, named)),
        "VALIDATE_PIPE_LOAD" => validate_pipe_load,
        "COPY_HISTORY" => copy_history_function,
        _ => return None,
    };
    Some(only_named(name, positional).and_then(|()| Properties::of(named)).and_then(|mut given| {
        let table = call(context, &mut given)?;
        given.finish("function").map(|()| table)
    }))
}

pub(super) fn only_named(function: &str, positional: &[ScalarValue]) -> Result<()> {
    match positional {
        [] => Ok(()),
        _ => Err(Error::invalid(format!("{function} cannot take an argument without a name; write NAME => value"))),
    }
}

pub(super) fn resolve(context: &Context<'_>, name: &str, kind: ObjectKind) -> Result<Lineage> {
    context.directory(|directory| directory.resolve(&Name::parse(name)?, kind))
}

/// START_TIME and END_TIME, both included.
pub(super) fn period(given: &mut Properties) -> Result<std::ops::RangeInclusive<i64>> {
    let start = given.take("START_TIME", Constant::micros)?.unwrap_or(i64::MIN);
    Ok(start..=given.take("END_TIME", Constant::micros)?.unwrap_or(i64::MAX))
}

/// Reads the rejected rows of the jobs, group by group.
fn rejections<T: Send + Sync + 'static>(
    context: &Context<'_>,
    table: ObjectId,
    jobs: Vec<(StatementId, T)>,
    to_batch: impl Fn(Option<&T>, &[RejectedRow]) -> Result<RecordBatch> + Send + Sync + 'static,
) -> Result<Table> {
    let catalog = context.statement.engine().catalog.clone();
    Ok(produced(to_batch(None, &[])?.schema(), move |_, emit| {
        for (job, detail) in &jobs {
            let mut done = 0;
            while let Some((number, rows)) = catalog.read(|reader| reader.rejected_rows(table, *job, done))? {
                emit(to_batch(Some(detail), &rows)?)?;
                done = number;
            }
        }
        Ok(())
    }))
}

fn validate(context: &Context<'_>, positional: &[ScalarValue], named: &Named) -> Result<Table> {
    let mut given = Properties::of(named)?;
    let ([table], Some(job)) = (positional, given.take("JOB_ID", Constant::text)?) else {
        return Err(Error::invalid("VALIDATE takes a table and a load; write VALIDATE(t, JOB_ID => '_last')"));
    };
    given.finish("function")?;
    let table = resolve(context, &Constant::new("the table", table.clone()).text()?, ObjectKind::Table)?;
    let (id, own_copies) = (table.object.id, context.settings.copies.lock().clone());
    let unknown =
        |what: &str| Error::new(ErrorKind::NotFound, format!("{table} has {what}; COPY_HISTORY lists its loads"));
    let on_record = |(job, _): (LoadJob, _)| match job.keeps_rejected_rows(context.statement.now_micros) {
        true => Ok(job.id),
        false => Err(Error::new(
            ErrorKind::HistoryUnavailable,
            format!("the rows that load {} rejected are no longer kept", job.id),
        )),
    };
    let mut own = own_copies.iter().rev().filter(|(table, _)| *table == id).map(|(_, job)| *job);
    let job = if job.eq_ignore_ascii_case("_last") {
        let last = || {
            on_record(context.directory(|it| it.reader.last_load(id, |_| true))?.ok_or_else(|| unknown("had no load"))?)
        };
        own.next().map_or_else(last, Ok)?
    } else {
        let wanted = StatementId::parse(&job, context.statement.engine().catalog.identity);
        let earlier = || {
            let load = context.directory(|it| it.reader.loads(id))?.into_iter().find(|(job, _)| Some(job.id) == wanted);
            on_record(load.ok_or_else(|| unknown(&format!("no load with the id '{job}'")))?)
        };
        own.find(|own| Some(*own) == wanted).map_or_else(earlier, Ok)?
    };
    rejections(context, id, vec![(job, ())], |_, rows| rejected_batch(rows))
}

fn validate_pipe_load(context: &Context<'_>, given: &mut Properties) -> Result<Table> {
    let unnamed = || Error::invalid("VALIDATE_PIPE_LOAD needs a pipe; add PIPE_NAME => 'name'");
    let pipe = resolve(context, &given.take("PIPE_NAME", Constant::text)?.ok_or_else(unnamed)?, ObjectKind::Pipe)?;
    let (period, table) = (period(given)?, pipe_target(context, &pipe)?);
    let mut loads = context.directory(|directory| directory.reader.loads(table))?;
    loads.retain(|(job, load)| load.errors_seen > 0 && job.is_by(pipe.object.id) && period.contains(&job.started_at));
    loads.dedup_by_key(|(job, _)| job.id);
    rejections(context, table, loads.into_iter().map(|(job, _)| (job.id, job)).collect(), rejected_by_pipe)
}

pub(super) fn pipe_target(context: &Context<'_>, pipe: &Lineage) -> Result<ObjectId> {
    let (name, scope) = (syntax::name(&parse_copy(&pipe.pipe_definition()?.copy)?.table)?, &pipe.scope(None));
    let table = context.directory(|directory| Directory { scope, ..directory }.resolve(&name, ObjectKind::Table));
    Ok(table?.object.id)
}
