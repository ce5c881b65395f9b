//! PUT, GET, LIST and REMOVE. They act at once, outside any transaction.

use chrono::DateTime;

use super::locate;
use crate::error::{Error, Result};
use crate::sql::command::{FileAction, FileCommand};
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::sql::describe::Report;
use crate::sql::staging::{PutOptions, get, md5_sums, put};

pub(in crate::sql) fn file_command(context: &Context<'_>, command: &FileCommand) -> Result<Report> {
    let (mut given, monitor) = (Properties::of_texts(&command.options)?, &context.statement.monitor);
    let mut selection = locate(context, &command.location)?.selection;
    let mut options = PutOptions { compresses: true, overwrites: false };
    match command.action {
        FileAction::Put { .. } => {
            options.compresses = given.take("AUTO_COMPRESS", Constant::boolean)?.unwrap_or(true);
            options.overwrites = given.flag("OVERWRITE")?;
            if given
                .take("SOURCE_COMPRESSION", Constant::text)?
                .is_some_and(|it| !it.eq_ignore_ascii_case("AUTO_DETECT"))
            {
                return Err(Error::unsupported("SOURCE_COMPRESSION is always AUTO_DETECT; leave it out"));
            }
        }
        _ => selection = selection.matching(given.take("PATTERN", Constant::text)?)?,
    }
    if matches!(command.action, FileAction::Put { .. } | FileAction::Get { .. }) {
        // It bounds the threads, and a local copy uses one.
        given.take("PARALLEL", Constant::whole::<u8>)?;
    }
    given.finish("statement")?;
    let stage = &selection.stage;
    Ok(match &command.action {
        FileAction::Put { from_url } => Report::of(&put(from_url, &selection, &options, monitor)?)
            .text("source", |file| &file.source)
            .text("target", |file| &file.target)
            .number("source_size", |file| file.source_bytes)
            .number("target_size", |file| file.target_bytes)
            .text("source_compression", |file| file.source_compression)
            .text("target_compression", |file| file.target_compression)
            .text("status", |file| if file.is_skipped { "SKIPPED" } else { "UPLOADED" })
            .text("message", |file| if file.is_skipped { "it exists; OVERWRITE = TRUE replaces it" } else { "" })
            .finish(),
        FileAction::Get { to_url } => Report::of(&get(&selection, to_url, monitor)?)
            .text("file", |(name, _)| name)
            .number("size", |(_, bytes)| *bytes)
            .text("status", |_| "DOWNLOADED")
            .text("message", |_| "")
            .finish(),
        FileAction::List => Report::of(&md5_sums(stage, selection.all_files()?, monitor)?)
            .text("name", |(file, _)| stage.shown(&file.path))
            .number("size", |(file, _)| file.state.bytes)
            .text("md5", |(_, md5)| md5)
            .maybe_text("last_modified", |(file, _)| {
                let time = DateTime::from_timestamp_micros(file.state.modified_micros())?;
                Some(time.format("%a, %-d %b %Y %H:%M:%S GMT").to_string())
            })
            .finish(),
        FileAction::Remove => {
            let files = selection.all_files()?;
            stage.remove(&files)?;
            Report::of(&files).text("name", |file| stage.shown(&file.path)).text("result", |_| "removed").finish()
        }
    })
}
