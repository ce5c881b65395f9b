//! Stages, file formats and pipes, as the catalog records them.

use serde::{Deserialize, Serialize};

use crate::catalog::{Definition, Lineage};
use crate::error::{Error, Result};
use crate::version::ObjectId;

/// Holds a directory for each internal stage that has files.
pub(crate) const STAGES_DIRECTORY: &str = "stages";

/// Where the files of an internal stage, or of a table's, are kept. Those of the user's are kept as the root's.
pub(crate) fn stage_directory(owner: ObjectId) -> String {
    format!("{STAGES_DIRECTORY}/{}", owner.0)
}

/// The value of a file format's option, as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum OptionValue {
    /// `'x'`
    Text(String),
    /// `TRUE`, `NONE`, `CSV` or `3`
    Word(String),
    /// `('a', 'b')`
    List(Vec<String>),
}

pub(crate) type FormatOptions = Vec<(String, OptionValue)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StageDefinition {
    /// An internal stage has none.
    pub url: Option<String>,
    /// A `FORMAT_NAME` among these is read in the stage's schema.
    pub format: FormatOptions,
    pub copy_options: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PipeDefinition {
    /// The COPY statement. Its names are read in the pipe's schema.
    pub copy: String,
    pub auto_ingest: bool,
    pub is_on_internal_stage: bool,
    pub state: PipeState,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum PipeState {
    Running,
    Paused,
    /// Paused, and never yet resumed.
    Cloned,
}

impl Definition {
    pub fn is_internal_stage(&self) -> bool {
        matches!(self, Self::Stage(StageDefinition { url: None, .. }))
    }
}

impl Lineage {
    pub fn stage_definition(&self) -> Result<&StageDefinition> {
        match &self.object.definition {
            Definition::Stage(stage) => Ok(stage),
            _ => Err(Error::invalid(format!("{self} is not a stage"))),
        }
    }

    pub fn format_options(&self) -> Result<&FormatOptions> {
        match &self.object.definition {
            Definition::FileFormat(options) => Ok(options),
            _ => Err(Error::invalid(format!("{self} is not a file format"))),
        }
    }

    pub fn pipe_definition(&self) -> Result<&PipeDefinition> {
        match &self.object.definition {
            Definition::Pipe(pipe) => Ok(pipe),
            _ => Err(Error::invalid(format!("{self} is not a pipe"))),
        }
    }
}
