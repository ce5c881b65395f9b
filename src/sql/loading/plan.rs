//! Plans COPY INTO a table: which files, which of their fields, and how those become the table's columns.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::kernels::substring::substring_by_char;
use datafusion::sql::sqlparser::ast::Expr;

use super::locate::{Located, locate, table_stage};
use super::options::{CopyOptions, FOR_LOADS, FOR_PIPES, Validation, validation};
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::sql::command::{CopyIntoTable, Transformation};
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::sql::convert::{OnError, convert};
use crate::sql::files::{FileFormat, FileType, ReadOptions, Wanted};
use crate::sql::query::{field_position, fields_mentioned};
use crate::sql::staging::{self, Compute, Decoding, LoadPlan, METADATA_COLUMNS, Selection};
use crate::sql::syntax::{self, with_deep_stack};
use crate::table::{At, OnRepeat};
use crate::types::{Column, ColumnType};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Statement,
    Pipe,
}

fn source(context: &Context<'_>, copy: &CopyIntoTable, table: &Lineage) -> Result<Located> {
    copy.location.as_ref().map_or_else(|| table_stage(context, table, ""), |location| locate(context, location))
}

/// Only the files that the statement means.
pub(crate) fn select_files(context: &Context<'_>, copy: &CopyIntoTable, table: &Lineage) -> Result<Selection> {
    let pattern = Properties::of_texts(&copy.clauses.others)?.take("PATTERN", Constant::text)?;
    source(context, copy, table)?.selection.matching(pattern)?.naming(copy.clauses.files.as_deref())
}

pub(super) fn decoding(
    context: &Context<'_>,
    format: FileFormat,
    wanted: Wanted,
    labels: Vec<String>,
) -> Result<Decoding> {
    let (zone, statement) = (context.settings.engine.zone()?, context.statement);
    let options = ReadOptions { zone, truncates_strings: false, monitor: statement.monitor.clone() };
    Ok(Decoding { format, wanted, labels, has_metadata: false, options, started_at: statement.now_micros })
}

/// Reads `$1` and on as they are in the file, and the METADATA$ columns.
pub(super) fn raw_decoding(context: &Context<'_>, format: FileFormat, fields: usize) -> Result<Decoding> {
    let types = match format.file_type() {
        FileType::Csv => vec![ColumnType::VARCHAR; fields.max(1)],
        _ if fields <= 1 => vec![ColumnType::Variant],
        other => {
            return Err(Error::invalid(format!(
                "a {other} record is the one value $1, so there is no ${fields}; write $1:name"
            )));
        }
    };
    let labels = (1..=types.len()).map(|position| format!("${position}")).collect();
    Ok(Decoding {
        has_metadata: true,
        ..decoding(context, format, Wanted::Positions { types, checks_count: false }, labels)?
    })
}

pub(crate) fn plan_load(
    context: &Context<'_>,
    copy: &CopyIntoTable,
    table: Lineage,
    purpose: Purpose,
) -> Result<(LoadPlan, Option<Validation>)> {
    let (located, clauses) = (source(context, copy, &table)?, &copy.clauses);
    let inherited: &[&str] = if purpose == Purpose::Pipe { &FOR_PIPES } else { &FOR_LOADS };
    let mut given = Properties::of_texts(&located.options(&clauses.others, inherited)?)?;
    if purpose == Purpose::Pipe {
        refuse_in_pipe(copy)?;
    }
    let CopyOptions { mut load, truncates, by_name_ignoring_case } = CopyOptions::take_from(&mut given)?;
    if purpose == Purpose::Pipe && load.on_error == staging::OnError::Abort {
        load.on_error = staging::OnError::SkipFile(1);
    }
    let validation = given.take("VALIDATION_MODE", validation)?;
    given.take("PATTERN", Constant::text)?;
    // Load history never expires, so no file is uncertain.
    given.flag("LOAD_UNCERTAIN_FILES")?;
    given.finish("COPY INTO a table")?;
    let modes = [by_name_ignoring_case.is_some(), copy.transformation.is_some(), validation.is_some()];
    if modes.into_iter().filter(|is_used| *is_used).count() > 1 {
        return Err(Error::invalid(
            "MATCH_BY_COLUMN_NAME, a transformation and VALIDATION_MODE cannot go together; keep one of them",
        ));
    }
    if by_name_ignoring_case.is_none() && !clauses.metadata.is_empty() {
        return Err(Error::invalid("INCLUDE_METADATA needs MATCH_BY_COLUMN_NAME; add that, or use a transformation"));
    }
    let writer = context.statement.writer(&context.statement.snapshot(&table, &At::Now)?, OnRepeat::Fail)?;
    let all = || Ok((0..writer.columns().len()).collect());
    let mut positions = copy.columns.clone().map_or_else(all, |names| writer.positions_of(names))?;
    let for_metadata = writer.positions_of(clauses.metadata.iter().map(|(column, _)| column.clone()))?;
    positions.retain(|position| !for_metadata.contains(position));
    let targets: Vec<&Column> = positions.iter().map(|position| &writer.columns()[*position]).collect();
    let (format, zone) = (located.format(context, clauses.format.as_ref())?, context.settings.engine.zone()?);
    let (mut decoding, mut values) = match &copy.transformation {
        Some(transformation) => transformed(context, format, transformation, &targets)?,
        None => direct(context, format, by_name_ignoring_case, &targets)?,
    };
    for (_, name) in &clauses.metadata {
        let names = METADATA_COLUMNS.map(|(name, _)| name);
        let unknown = || Error::invalid(format!("INCLUDE_METADATA cannot take {name}; it takes {}", names.join(", ")));
        values.push(field(targets.len() + names.iter().position(|known| known == name).ok_or_else(unknown)?));
        decoding.has_metadata = true;
    }
    decoding.options.truncates_strings = truncates;
    let compute = |(position, value): (usize, Compute)| {
        let column_type = writer.columns()[position].column_type;
        (position, Box::new(move |rows: &RecordBatch| assign(value(rows)?, column_type, zone, truncates)) as Compute)
    };
    let computed = positions.into_iter().chain(for_metadata).zip(values).map(compute).collect();
    let selection = select_files(context, copy, &table)?;
    Ok((LoadPlan { table, selection, decoding, computed, options: load }, validation))
}

fn refuse_in_pipe(copy: &CopyIntoTable) -> Result<()> {
    let refused = |(name, value): &(String, String)| match name.as_str() {
        "FORCE" | "PURGE" | "SIZE_LIMIT" | "VALIDATION_MODE" => Some(name.clone()),
        "ON_ERROR" if value.eq_ignore_ascii_case("ABORT_STATEMENT") => Some("ON_ERROR = ABORT_STATEMENT".to_owned()),
        _ => None,
    };
    let option = copy
        .clauses
        .others
        .iter()
        .find_map(refused)
        .or_else(|| copy.clauses.files.as_ref().map(|_| "FILES".to_owned()));
    option.map_or(Ok(()), |option| Err(Error::unsupported(format!("a pipe cannot have {option}; leave it out"))))
}

fn field(index: usize) -> Compute {
    Box::new(move |rows| Ok(rows.column(index).clone()))
}

/// The table's own rules check the lengths and digits of values that are of its type already.
fn assign(values: ArrayRef, column_type: ColumnType, zone: Tz, truncates: bool) -> Result<ArrayRef> {
    match column_type {
        ColumnType::Varchar { length } if truncates => {
            let texts = convert(&values, ColumnType::VARCHAR, zone, OnError::Fail)?;
            Ok(Arc::new(substring_by_char(texts.as_string::<i32>(), 0, Some(length.into()))?))
        }
        _ if *values.data_type() == column_type.to_arrow() => Ok(values),
        _ => convert(&values, column_type, zone, OnError::Fail),
    }
}

/// Each column takes the field of its position or name.
fn direct(
    context: &Context<'_>,
    format: FileFormat,
    by_name_ignoring_case: Option<bool>,
    targets: &[&Column],
) -> Result<(Decoding, Vec<Compute>)> {
    let names_fields =
        format.options().iter().any(|option| option.name == "PARSE_HEADER" && option.value != option.default);
    let wanted = match (by_name_ignoring_case, format.file_type()) {
        (Some(_), FileType::Csv) if !names_fields => {
            return Err(Error::invalid(
                "MATCH_BY_COLUMN_NAME needs the names of a CSV file's fields; set PARSE_HEADER = TRUE",
            ));
        }
        (Some(ignores_case), _) => Wanted::Names {
            columns: targets.iter().map(|column| (column.name.clone(), column.column_type)).collect(),
            ignores_case,
        },
        (None, FileType::Csv) => {
            Wanted::Positions { types: targets.iter().map(|column| column.column_type).collect(), checks_count: true }
        }
        (None, _) if targets.len() == 1 => Wanted::Positions { types: vec![ColumnType::Variant], checks_count: true },
        (None, other) => {
            return Err(Error::invalid(format!(
                "a {other} record is one VARIANT, and cannot fill {} columns; add MATCH_BY_COLUMN_NAME = \
                 CASE_INSENSITIVE, or a transformation",
                targets.len()
            )));
        }
    };
    let labels = targets.iter().map(|column| column.name.clone()).collect();
    Ok((decoding(context, format, wanted, labels)?, (0..targets.len()).map(field).collect()))
}

fn transformed(
    context: &Context<'_>,
    format: FileFormat,
    transformation: &Transformation,
    targets: &[&Column],
) -> Result<(Decoding, Vec<Compute>)> {
    let mut values = transformation.values.clone();
    if values.len() != targets.len() {
        let (given, wanted) = (values.len(), targets.len());
        return Err(Error::invalid(format!(
            "the transformation has {given} value(s) for {wanted} column(s); give one for each column"
        )));
    }
    syntax::rewrite(&mut values, |expr, _| {
        if let Expr::CompoundIdentifier(parts) = expr
            && let [stage, field] = &parts[..]
            && transformation.alias.as_ref().is_some_and(|alias| alias.text == syntax::identifier(stage).text)
        {
            *expr = Expr::Identifier(field.clone());
        }
        Ok(())
    })?;
    let mentioned = fields_mentioned(&values)?;
    let mut decoding = raw_decoding(context, format, mentioned.iter().copied().max().unwrap_or(1))?;
    // A field that only fills one column is read as it would be without a transformation.
    if let (FileType::Csv, Wanted::Positions { types, .. }) = (decoding.format.file_type(), &mut decoding.wanted) {
        for (value, column) in values.iter().zip(targets) {
            if let Some(position) =
                field_position(value).filter(|it| mentioned.iter().filter(|other| *other == it).count() == 1)
            {
                (types[position - 1], decoding.labels[position - 1]) = (column.column_type, column.name.clone());
            }
        }
    }
    let (planner, schema) = (context.planner(), decoding.schema());
    let compile = |value: Expr| {
        let compiled = planner.row_expression(value, schema.clone())?;
        let evaluate =
            move |rows: &RecordBatch| Ok(with_deep_stack(|| compiled.evaluate(rows))?.into_array(rows.num_rows())?);
        Ok(Box::new(evaluate) as Compute)
    };
    Ok((decoding, values.into_iter().map(compile).collect::<Result<_>>()?))
}
