//! Creates and alters stages, file formats and pipes.

use datafusion::sql::sqlparser::ast::ObjectName;

use super::Running;
use crate::catalog::{
    Definition, FormatOptions, Lineage, ObjectKind, OptionValue, PipeDefinition, PipeFile, PipeState, StageDefinition,
};
use crate::error::{Error, Result};
use crate::sql::Session;
use crate::sql::command::{FileClauses, FileObject};
use crate::sql::constant::{Constant, Properties};
use crate::sql::describe::Report;
use crate::sql::files::FileFormat;
use crate::sql::loading::{FORMAT_NAME, check_stage_options, format_of};
use crate::sql::result::Output;
use crate::sql::staging::{Selection, StagedFile, checked_url, pending_files};
use crate::store::days_before;
use crate::table::NewObject;
use crate::types::{Name, display_name};

/// How far back a refresh reaches, unless it is told.
const REFRESH_DAYS: u32 = 7;

/// Replaces the options of the same names.
fn overlay<T: Clone>(options: &mut Vec<(String, T)>, newer: &[(String, T)]) {
    options.retain(|(name, _)| newer.iter().all(|(other, _)| other != name));
    options.extend_from_slice(newer);
}

impl Running<'_, '_> {
    pub(super) fn create_file_object(
        &mut self,
        new: &NewObject,
        kind: ObjectKind,
        given: &FileObject,
    ) -> Result<Lineage> {
        let (schema, _) = self.statement.directory(|directory| directory.container(&new.name, kind))?;
        let schema = schema.ok_or_else(|| Error::internal("an object has no schema"))?;
        let mut new = new.clone();
        let mut definition = match given {
            FileObject::Stage(_) => Definition::Stage(StageDefinition::default()),
            FileObject::Format(_) => Definition::FileFormat(Vec::new()),
            FileObject::Pipe(_, copy) => Definition::Pipe(PipeDefinition {
                copy: copy.clone().unwrap_or_default(),
                auto_ingest: true,
                is_on_internal_stage: false,
                state: PipeState::Running,
            }),
        };
        self.apply_to(&mut definition, &mut new.comment, &schema, given)?;
        let mut earlier = Vec::new();
        let (database, monitor) = (self.statement.database().clone(), self.statement.monitor.clone());
        let created = self.statement.create(&new, kind, |created| {
            if let Definition::Pipe(pipe) = &mut definition {
                created.object.definition = Definition::Pipe(pipe.clone());
                let selection = Session::for_pipe(&database, created, &monitor)?.check_pipe(created)?;
                pipe.is_on_internal_stage = selection.stage.is_internal;
                earlier = keys(&selection, &selection.files()?);
            }
            Ok(definition)
        })?;
        self.advance_files(&created, earlier, PipeFile::Earlier);
        Ok(created)
    }

    pub(super) fn alter_file_object(&mut self, name: &Name, kind: ObjectKind, given: &FileObject) -> Result<()> {
        let object = self.statement.resolve_locked(name, kind)?;
        let (mut after, schema) = (object.object.clone(), self.statement.live(object.object.parent, "the schema")?);
        self.apply_to(&mut after.definition, &mut after.comment, &schema, given)?;
        if object.object.definition.is_internal_stage() != after.definition.is_internal_stage() {
            return Err(Error::invalid(format!("{object} is internal, and cannot take a URL; create another stage")));
        }
        self.statement.alter(&object, |object| *object = after)
    }

    fn apply_to(
        &self,
        definition: &mut Definition,
        comment: &mut Option<String>,
        schema: &Lineage,
        given: &FileObject,
    ) -> Result<()> {
        match (definition, given) {
            (Definition::Stage(stage), FileObject::Stage(clauses)) => {
                self.apply_to_stage(stage, comment, schema, clauses)
            }
            (Definition::FileFormat(options), FileObject::Format(given)) => {
                overlay(options, given);
                if let Some((_, text)) = options.extract_if(.., |(name, _)| name == "COMMENT").next() {
                    let OptionValue::Text(text) = text else {
                        return Err(Error::invalid("COMMENT must be a string; quote it"));
                    };
                    *comment = Some(text);
                }
                FileFormat::new(options).map(drop)
            }
            (Definition::Pipe(pipe), FileObject::Pipe(options, _)) => {
                let mut given = Properties::of_texts(options)?;
                given.apply("COMMENT", Constant::text, comment)?;
                pipe.auto_ingest = given.take("AUTO_INGEST", Constant::boolean)?.unwrap_or(pipe.auto_ingest);
                if let Some(pauses) = given.take("PIPE_EXECUTION_PAUSED", Constant::boolean)? {
                    pipe.state = if pauses { PipeState::Paused } else { PipeState::Running };
                }
                given.finish(ObjectKind::Pipe)
            }
            _ => Err(Error::internal("an object was given the clauses of another kind")),
        }
    }

    fn apply_to_stage(
        &self,
        stage: &mut StageDefinition,
        comment: &mut Option<String>,
        schema: &Lineage,
        clauses: &FileClauses,
    ) -> Result<()> {
        if clauses.files.is_some() || !clauses.metadata.is_empty() {
            return Err(Error::invalid("a stage cannot have FILES or INCLUDE_METADATA; give them to COPY"));
        }
        let (own, copy_options): (Vec<_>, Vec<_>) =
            clauses.others.iter().cloned().partition(|(name, _)| name == "URL" || name == "COMMENT");
        let mut own = Properties::of_texts(&own)?;
        own.apply("COMMENT", Constant::text, comment)?;
        if let Some(url) = own.take("URL", Constant::text)? {
            stage.url = Some(checked_url(&self.statement.engine().catalog, &url)?);
        }
        if clauses.has_copy_options {
            stage.copy_options.clear();
        }
        overlay(&mut stage.copy_options, &copy_options);
        if let Some(format) = &clauses.format {
            stage.format = self.as_seen_from(schema, format.clone())?;
        }
        check_stage_options(&stage.copy_options)
    }

    /// Checks the options, and names their format so that a clone of the schema finds its own.
    fn as_seen_from(&self, schema: &Lineage, mut options: FormatOptions) -> Result<FormatOptions> {
        self.statement.directory(|directory| {
            format_of(directory, &options)?;
            for (_, value) in options.iter_mut().filter(|(name, _)| name == FORMAT_NAME) {
                if let OptionValue::Text(name) | OptionValue::Word(name) = value {
                    let format = directory.resolve(&Name::parse(name)?, ObjectKind::FileFormat)?;
                    let is_beside = format.object.parent == schema.object.id;
                    *name = if is_beside { display_name(&format.object.name) } else { format.full_name() };
                }
            }
            Ok(options)
        })
    }

    /// Queues the recent files that neither the pipe nor a COPY has loaded.
    pub(super) fn refresh_pipe(&mut self, name: &ObjectName, options: &[(String, String)]) -> Result<Output> {
        let (pipe, mut given) =
            (self.statement.resolve_locked(&self.name(name)?, ObjectKind::Pipe)?, Properties::of_texts(options)?);
        let (prefix, modified_after) =
            (given.take("PREFIX", Constant::text)?, given.take("MODIFIED_AFTER", Constant::micros)?);
        given.finish("refresh")?;
        let (table, selection) =
            Session::for_pipe(self.statement.database(), &pipe, &self.statement.monitor)?.pipe_ends(&pipe)?;
        let selection = selection.narrowed(&prefix.unwrap_or_default())?;
        let mut met = self.statement.directory(|directory| directory.reader.pipe_files(pipe.object.id))?;
        met.retain(|_, state| *state != PipeFile::Earlier);
        let mut files = pending_files(&selection, true, &met)?;
        let copied = self.statement.load_history_of(&table, keys(&selection, &files).into_iter())?;
        let is_recent = |file: &StagedFile| match modified_after {
            Some(time) => file.state.modified_micros() > time,
            None => file.state.arrived_micros() >= days_before(self.statement.now_micros, REFRESH_DAYS),
        };
        files.retain(|file| is_recent(file) && copied.contents(&selection.stage.key(&file.path)).is_empty());
        self.advance_files(&pipe, keys(&selection, &files), PipeFile::Queued);
        // A service reads the queue again when the pipe's record changes.
        self.statement.alter(&pipe, |_| ())?;
        Report::of(&files).text("File", |file| &file.path).text("Status", |_| "SENT").finish().into_output()
    }

    fn advance_files(&mut self, pipe: &Lineage, keys: Vec<String>, state: PipeFile) {
        let id = pipe.object.id;
        self.statement
            .at_commit(move |commit, _| keys.iter().try_for_each(|key| commit.advance_pipe_file(id, key, state)));
    }
}

fn keys(selection: &Selection, files: &[StagedFile]) -> Vec<String> {
    files.iter().map(|file| selection.stage.key(&file.path)).collect()
}
