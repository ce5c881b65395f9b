//! Turns a path or a pattern into the files to read.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result};
use crate::store::scheme_of;

/// The files that `pattern` names, in the order of their names. There is at least one.
pub(crate) fn matching(pattern: &str) -> Result<Vec<PathBuf>> {
    if let Some(scheme) = scheme_of(pattern) {
        return Err(Error::unsupported(format!(
            "a URL that begins with {scheme}:// cannot be read directly; give a local path, or read a bucket's files \
             through a stage, as in CREATE STAGE s URL = 's3://bucket/folder/' and then FROM @s"
        )));
    }
    // A file that is really called `sales [final].csv` is not a pattern.
    if Path::new(pattern).exists() || !pattern.contains(['*', '?', '[']) {
        return Ok(vec![pattern.into()]);
    }
    // As in a shell, `*` passes over the hidden files that editors and unfinished copies leave behind.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(pattern, options)
        .map_err(|error| Error::invalid(format!("'{pattern}' is not a valid pattern: {}", error.msg)))?;
    let mut paths = Vec::new();
    for path in matches {
        let path = path.map_err(|error| Error::io("list", error.path(), error.error()))?;
        paths.extend((!path.is_dir()).then_some(path));
    }
    if paths.is_empty() {
        return Err(Error::new(ErrorKind::NotFound, format!("no file matches '{pattern}'; check the pattern")));
    }
    Ok(paths)
}

/// Opens a file and gives its size in bytes. Pipes are refused, since every file is read more than once.
pub(super) fn open(path: &Path) -> Result<(File, u64)> {
    let failed = |cause| Error::io("read", path, &cause);
    let remedy = if path.starts_with("~") { "write the home directory out" } else { "check the path" };
    let metadata = path.metadata().map_err(|cause| failed(cause).reworded(|message| format!("{message}; {remedy}")))?;
    let fault = if metadata.is_dir() {
        format!("is a directory; name its files, as in '{}'", path.join("*").display())
    } else if !metadata.is_file() {
        "is not a regular file; save its contents to one".to_owned()
    } else if metadata.len() == 0 {
        "is empty; export it again".to_owned()
    } else {
        return Ok((File::open(path).map_err(failed)?, metadata.len()));
    };
    Err(Error::invalid(format!("{} {fault}", path.display())))
}
