//! INFER_SCHEMA, and the columns that USING TEMPLATE makes of its rows.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{Expr, Query};
use datafusion::sql::sqlparser::tokenizer::Token;
use serde_json::Value;

use super::functions::only_named;
use super::locate::{locate, named_format};
use crate::error::{Error, Result};
use crate::sql::command::ColumnClause;
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::sql::describe::Report;
use crate::sql::files::{FileType, ReadOptions};
use crate::sql::query::{Planner, common_type};
use crate::sql::staging::OpenFile;
use crate::sql::syntax;
use crate::types::variant::{Datum, Variants};
use crate::types::{ColumnType, Identifier};

const MAX_FILES_NAMED: usize = 1000;

struct Inferred {
    name: String,
    column_type: ColumnType,
    /// In the first file that has it, from 1.
    position: usize,
    files: Vec<String>,
}

/// A type that holds the values of both.
fn widened(a: ColumnType, b: ColumnType, file_type: FileType) -> ColumnType {
    use ColumnType::{Date, Float, Int, Number, Timestamp, Varchar};
    let is_alike = std::mem::discriminant(&a) == std::mem::discriminant(&b)
        || matches!(
            (a, b),
            (Int | Number { .. } | Float, Int | Number { .. } | Float)
                | (Date, Timestamp { .. })
                | (Timestamp { .. }, Date)
        );
    let is_text = file_type == FileType::Csv || matches!((a, b), (Varchar { .. }, _) | (_, Varchar { .. }));
    let anything = if is_text && !a.is_semi_structured() && !b.is_semi_structured() {
        ColumnType::VARCHAR
    } else {
        ColumnType::Variant
    };
    common_type(a, b).ok().filter(|_| is_alike).unwrap_or(anything)
}

pub(super) fn infer_schema(
    context: &Context<'_>,
    positional: &[ScalarValue],
    named: &[(String, ScalarValue)],
) -> Result<Arc<dyn TableProvider>> {
    only_named("INFER_SCHEMA", positional)?;
    let (names, others): (Vec<_>, Vec<_>) = named.iter().cloned().partition(|(name, _)| name == "FILES");
    let names: Vec<String> =
        names.into_iter().map(|(name, value)| Constant::new(&name, value).text()).collect::<Result<_>>()?;
    let mut given = Properties::of(&others)?;
    let unplaced = || Error::invalid("INFER_SCHEMA needs files; add LOCATION => '@stage/path'");
    let located = locate(context, &given.take("LOCATION", Constant::text)?.ok_or_else(unplaced)?)?;
    let format = located.format(context, given.take("FILE_FORMAT", Constant::text)?.map(named_format).as_ref())?;
    let (ignores_case, max_files) = (given.flag("IGNORE_CASE")?, given.take("MAX_FILE_COUNT", Constant::whole)?);
    given.finish("function")?;
    let selection = located.selection.naming(Some(&names[..]).filter(|names| !names.is_empty()))?;
    let options = ReadOptions {
        zone: context.settings.engine.zone()?,
        truncates_strings: false,
        monitor: context.statement.monitor.clone(),
    };
    let (mut columns, mut places) = (Vec::new(), HashMap::new());
    for file in selection.files()?.iter().filter(|file| file.state.bytes > 0).take(max_files.unwrap_or(usize::MAX)) {
        let Some(open) = OpenFile::new(&selection.stage, file, &options.monitor)? else { continue };
        for ((name, column_type), position) in
            format.infer(open.reader()?, &open.name(), &options)?.into_iter().zip(1..)
        {
            let place =
                *places.entry(if ignores_case { name.to_uppercase() } else { name.clone() }).or_insert_with(|| {
                    columns.push(Inferred { name, column_type, position, files: Vec::new() });
                    columns.len() - 1
                });
            let column = &mut columns[place];
            column.column_type = widened(column.column_type, column_type, format.file_type());
            if column.files.len() < MAX_FILES_NAMED {
                column.files.push(file.path.clone());
            }
        }
    }
    let expression = |column: &Inferred| match format.file_type() {
        FileType::Csv => format!("${}::{}", column.position, column.column_type),
        _ => format!("$1:{}::{}", path_key(&column.name), column.column_type),
    };
    Report::of(&columns.iter().enumerate().collect::<Vec<_>>())
        .text("COLUMN_NAME", |(_, column)| if ignores_case { column.name.to_uppercase() } else { column.name.clone() })
        .text("TYPE", |(_, column)| column.column_type.to_string())
        .boolean("NULLABLE", |_| true)
        .text("EXPRESSION", |(_, column)| expression(column))
        .text("FILENAMES", |(_, column)| column.files.join(", "))
        .number("ORDER_ID", |(order, _)| *order)
        .finish()
        .into_table()
}

fn path_key(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

pub(crate) fn template_columns(planner: &Planner<'_>, query: &Query) -> Result<Vec<ColumnClause>> {
    let malformed = || {
        Error::invalid(
            "the template must be an array with an object of COLUMN_NAME and TYPE for each column, and at least one; \
             write SELECT ARRAY_AGG(OBJECT_CONSTRUCT(*)) FROM TABLE(INFER_SCHEMA(…)) over files that exist",
        )
    };
    let array = planner.constant(Expr::Subquery(query.clone().into()))?.to_array()?;
    let template = Datum::read(Variants::of(&array).and_then(|values| values.get(0)).ok_or_else(malformed)?)?;
    let elements: Vec<Value> = serde_json::from_str(&template.to_string()).map_err(|_| malformed())?;
    let column = |element: &Value| {
        let (name, type_text) = element["COLUMN_NAME"].as_str().zip(element["TYPE"].as_str()).ok_or_else(malformed)?;
        let mut parser = syntax::parser(type_text)?;
        let column_type = Some(syntax::column_type(&parser.parse_data_type()?)?);
        parser.expect_token(&Token::EOF)?;
        let not_null = element["NULLABLE"] == false;
        Ok(ColumnClause { name: Identifier::exact(name), column_type, not_null, default: None, comment: None })
    };
    if elements.is_empty() { Err(malformed()) } else { elements.iter().map(column).collect() }
}
