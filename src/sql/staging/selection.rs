//! Which of a stage's files a statement means: by prefix, PATTERN or FILES.

use regex::Regex;

use super::stage::{Listing, Stage, checked_path};
use super::staged_file::StagedFile;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{MAX_NAMED_FILES, at_most};
use crate::sql::error::excerpt;

#[derive(Clone)]
pub(crate) struct Selection {
    pub stage: Stage,
    pub(super) prefix: String,
    pattern: Option<Regex>,
    names: Option<Vec<String>>,
}

impl Selection {
    pub fn new(stage: Stage, prefix: &str) -> Result<Self> {
        Ok(Self { stage, prefix: checked_path(prefix)?, pattern: None, names: None })
    }

    /// The pattern must match the whole path within the stage.
    pub fn matching(self, pattern: Option<String>) -> Result<Self> {
        let compile = |pattern: String| {
            // Alone first, or a stray bracket could close ours.
            Regex::new(&pattern).and_then(|_| Regex::new(&format!("(?s)^(?:{pattern})$"))).map_err(|cause| {
                let (cause, pattern) = (cause.to_string(), excerpt(&pattern, 100));
                let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Error::invalid(format!(
                    "PATTERN '{pattern}' is no regular expression ({cause}); write one such as '.*[.]csv'"
                ))
            })
        };
        Ok(Self { pattern: pattern.map(compile).transpose()?, ..self })
    }

    /// Names lie below the prefix, and override the pattern.
    pub fn naming(self, names: Option<&[String]>) -> Result<Self> {
        let Some(names) = names else { return Ok(self) };
        at_most(MAX_NAMED_FILES, names.len(), "names in FILES", "use PATTERN")?;
        let path = |name: &String| Ok(self.directory() + &checked_path(name)?);
        let mut paths = names.iter().map(path).collect::<Result<Vec<_>>>()?;
        let mut seen = std::collections::HashSet::new();
        paths.retain(|path| seen.insert(path.clone()));
        Ok(Self { names: Some(paths), ..self })
    }

    /// The prefix, taken as a directory.
    pub(super) fn directory(&self) -> String {
        if self.prefix.is_empty() || self.prefix.ends_with('/') {
            self.prefix.clone()
        } else {
            format!("{}/", self.prefix)
        }
    }

    pub fn shown(&self) -> String {
        self.stage.shown(&self.prefix)
    }

    /// Equal for two selections without names that choose the same files.
    pub fn identity(&self) -> (String, Option<&str>) {
        (self.stage.key(&self.prefix), self.pattern.as_ref().map(Regex::as_str))
    }

    /// Keeps the paths that go on in this way after the prefix.
    pub fn narrowed(self, rest: &str) -> Result<Self> {
        let rest = checked_path(rest.trim_start_matches('/'))?;
        Ok(if rest.is_empty() { self } else { Self { prefix: self.directory() + &rest, ..self } })
    }

    fn matches(&self, path: &str) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(path))
    }

    /// Hidden files too.
    pub fn all_files(&self) -> Result<Vec<StagedFile>> {
        Ok(self.stage.list(&self.prefix, &|path| self.matches(path))?.files)
    }

    /// Passes over what editors and unfinished copies hide behind a dot, unless the prefix spells it out.
    pub(super) fn list(&self, wanted: &dyn Fn(&str) -> bool) -> Result<Listing> {
        let is_hidden = |path: &str| {
            (self.prefix.is_empty() && path.starts_with('.'))
                || path.rfind("/.").is_some_and(|slash| slash + 1 >= self.prefix.len())
        };
        self.stage.list(&self.prefix, &|path| !is_hidden(path) && wanted(path) && self.matches(path))
    }

    /// The files to read, and the paths of those that are named and missing.
    pub(super) fn found_and_missing(&self) -> Result<(Vec<StagedFile>, Vec<String>)> {
        let Some(paths) = &self.names else { return Ok((self.list(&|_| true)?.files, Vec::new())) };
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for path in paths {
            self.stage.find(path)?.map_or_else(|| missing.push(path.clone()), |file| found.push(file));
        }
        Ok((found, missing))
    }

    /// The files to read. It is an error if one that is named is missing.
    pub fn files(&self) -> Result<Vec<StagedFile>> {
        let (found, missing) = self.found_and_missing()?;
        missing.first().map_or(Ok(found), |path| Err(self.missing(path)))
    }

    pub(super) fn missing(&self, path: &str) -> Error {
        let message = format!("the file {} was not found; LIST shows what the stage holds", self.stage.shown(path));
        Error::new(ErrorKind::NotFound, message)
    }
}
