//! SHOW and DESCRIBE for stages, file formats and pipes.

use super::Report;
use super::objects::identified;
use crate::catalog::{Directory, Lineage, ObjectKind, OptionValue, PipeState};
use crate::error::Result;
use crate::sql::context::Context;
use crate::sql::files::FileFormat;
use crate::sql::loading::format_of;

fn with<'a, T>(objects: &'a [Lineage], detail: impl Fn(&'a Lineage) -> Result<T>) -> Result<Vec<(&'a Lineage, T)>> {
    objects.iter().map(|object| Ok((object, detail(object)?))).collect()
}

fn plain(value: &OptionValue) -> String {
    match value {
        OptionValue::Text(text) | OptionValue::Word(text) => text.clone(),
        OptionValue::List(items) => serde_json::Value::from(items.clone()).to_string(),
    }
}

pub(super) fn list(kind: ObjectKind, objects: &[Lineage]) -> Result<Report> {
    Ok(match kind {
        ObjectKind::Stage => identified(&with(objects, Lineage::stage_definition)?, kind, |(object, _)| *object)
            .text("url", |(_, stage)| stage.url.as_deref().unwrap_or_default())
            .text("type", |(_, stage)| if stage.url.is_some() { "EXTERNAL" } else { "INTERNAL" })
            .maybe_text("comment", |(object, _)| object.object.comment.as_ref())
            .finish(),
        ObjectKind::FileFormat => {
            let options = |format: &FileFormat| {
                serde_json::Value::from_iter(format.options().iter().map(|option| (option.name, plain(&option.value))))
                    .to_string()
            };
            identified(&with(objects, |object| FileFormat::new(object.format_options()?))?, kind, |(object, _)| *object)
                .text("type", |(_, format)| format.file_type().to_string())
                .maybe_text("comment", |(object, _)| object.object.comment.as_ref())
                .text("format_options", |(_, format)| options(format))
                .finish()
        }
        _ => identified(&with(objects, Lineage::pipe_definition)?, kind, |(object, _)| *object)
            .text("definition", |(_, pipe)| &pipe.copy)
            .boolean("auto_ingest", |(_, pipe)| pipe.auto_ingest)
            .boolean("paused", |(_, pipe)| pipe.state != PipeState::Running)
            .maybe_text("comment", |(object, _)| object.object.comment.as_ref())
            .finish(),
    })
}

pub(super) fn describe_format(format: &Lineage) -> Result<Report> {
    Ok(Report::of(&FileFormat::new(format.format_options()?)?.options())
        .text("property", |option| option.name)
        .text("property_value", |option| plain(&option.value))
        .text("property_default", |option| plain(&option.default))
        .finish())
}

pub(super) fn describe_stage(context: &Context<'_>, stage: &Lineage) -> Result<Report> {
    let (definition, scope) = (stage.stage_definition()?, &stage.scope(context.scope().owner));
    let format = context.directory(|directory| format_of(Directory { scope, ..directory }, &definition.format))?;
    let options =
        format.options().into_iter().map(|option| (option.name, plain(&option.value), Some(plain(&option.default))));
    let mut rows: Vec<_> = options.map(|property| ("STAGE_FILE_FORMAT", property)).collect();
    let copy_options = definition.copy_options.iter().map(|(name, value)| (name.as_str(), value.clone(), None));
    rows.extend(copy_options.map(|property| ("STAGE_COPY_OPTIONS", property)));
    rows.push(("STAGE_LOCATION", ("URL", definition.url.clone().unwrap_or_default(), None)));
    Ok(Report::of(&rows)
        .text("parent_property", |(parent, _)| parent)
        .text("property", |(_, (name, ..))| name)
        .text("property_value", |(_, (_, value, _))| value)
        .maybe_text("property_default", |(_, (.., default))| default.as_ref())
        .finish())
}
