//! What `@stage/path` and the name of a file format mean.

use crate::catalog::{Directory, FormatOptions, Lineage, ObjectKind, OptionValue};
use crate::error::{Error, Result};
use crate::sql::context::Context;
use crate::sql::files::FileFormat;
use crate::sql::staging::{Selection, Stage};
use crate::types::Name;
use crate::version::ObjectId;

pub(crate) const FORMAT_NAME: &str = "FORMAT_NAME";

pub(crate) struct Located {
    pub selection: Selection,
    /// The stage's object, unless it is a table's or the user's.
    pub named: Option<Lineage>,
}

pub(crate) fn locate(context: &Context<'_>, location: &str) -> Result<Located> {
    let Some(reference) = location.strip_prefix('@') else {
        return Err(Error::unsupported(format!(
            "'{location}' is not a stage; write @name/path, after CREATE STAGE name URL = '…', or read a \
             file with read_csv, read_json or read_parquet"
        )));
    };
    let mut is_quoted = false;
    let ends_name = |letter| {
        is_quoted ^= letter == '"';
        letter == '/' && !is_quoted
    };
    let (name, path) = reference.split_once(ends_name).unwrap_or((reference, ""));
    let resolve = |name: &str, kind| context.directory(|directory| directory.resolve(&Name::parse(name)?, kind));
    let catalog = &context.statement.engine().catalog;
    let table =
        name.strip_prefix('%').map(str::to_owned).or_else(|| name.contains(".%").then(|| name.replacen(".%", ".", 1)));
    let (stage, named) = match table {
        Some(table) => return table_stage(context, &resolve(&table, ObjectKind::Table)?, path),
        None if name == "~" => (Stage::internal(catalog, ObjectId::ROOT, String::new())?, None),
        None => {
            let named = resolve(name, ObjectKind::Stage)?;
            let stage = match &named.stage_definition()?.url {
                Some(url) => Stage::external(catalog, url)?,
                None => Stage::internal(catalog, named.object.id, format!("{}/", named.object.name.to_lowercase()))?,
            };
            (stage, Some(named))
        }
    };
    Ok(Located { selection: Selection::new(stage, path)?, named })
}

pub(super) fn table_stage(context: &Context<'_>, table: &Lineage, path: &str) -> Result<Located> {
    let stage = Stage::internal(&context.statement.engine().catalog, table.table().object.id, String::new())?;
    Ok(Located { selection: Selection::new(stage, path)?, named: None })
}

/// Options beside a FORMAT_NAME override those of that format.
pub(crate) fn format_of(directory: Directory<'_>, given: &FormatOptions) -> Result<FileFormat> {
    let (names, mut options): (FormatOptions, FormatOptions) =
        given.iter().cloned().partition(|(name, _)| name == FORMAT_NAME);
    match names.first() {
        Some((_, OptionValue::Text(name) | OptionValue::Word(name))) => {
            let named = directory.resolve(&Name::parse(name)?, ObjectKind::FileFormat)?;
            let is_given = |name: &String| given.iter().any(|(other, _)| other == name);
            options.extend(named.format_options()?.iter().filter(|(name, _)| !is_given(name)).cloned());
        }
        Some(_) => return Err(Error::invalid("FORMAT_NAME cannot be a list; name one file format")),
        None => {}
    }
    FileFormat::new(&options)
}

impl Located {
    /// The statement's own, or else the stage's, or else CSV.
    pub fn format(&self, context: &Context<'_>, given: Option<&FormatOptions>) -> Result<FileFormat> {
        context.directory(|directory| match (given, &self.named) {
            (None, Some(stage)) => {
                let scope = &stage.scope(directory.scope.owner);
                format_of(Directory { scope, ..directory }, &stage.stage_definition()?.format)
                    .map_err(|error| error.within(stage))
            }
            _ => format_of(directory, given.unwrap_or(&Vec::new())),
        })
    }

    /// The statement's options, and those of the stage that are among `inherited` and that it leaves open.
    pub(super) fn options(&self, given: &[(String, String)], inherited: &[&str]) -> Result<Vec<(String, String)>> {
        let defaults = self.named.as_ref().map(Lineage::stage_definition).transpose()?;
        let applies = |(name, _): &&(String, String)| {
            inherited.contains(&name.as_str()) && given.iter().all(|(own, _)| own != name)
        };
        Ok(defaults.into_iter().flat_map(|stage| &stage.copy_options).filter(applies).chain(given).cloned().collect())
    }
}

/// The option that naming a format in a query stands for.
pub(super) fn named_format(name: String) -> FormatOptions {
    vec![(FORMAT_NAME.to_owned(), OptionValue::Text(name))]
}
