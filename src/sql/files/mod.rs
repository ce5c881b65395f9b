//! Turns users' files into typed batches and back.
//!
//! Each format has one reader. [`FileFormat`] tells it how a file is written; the table functions `read_csv`,
//! `read_json` and `read_parquet` work that out from the file.

mod arguments;
mod columnar;
mod compression;
mod csv;
mod format;
mod json;
mod options;
mod parallel;
mod paths;
mod registered;
mod scan;
mod source;
mod text;
mod values;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;

#[cfg(feature = "cli")]
pub(crate) use self::columnar::expects_panic;
pub(crate) use self::format::{FileFormat, FileWriter, ReadOptions, Records, Rejected, Wanted};
pub(crate) use self::options::FileType;
pub(crate) use self::paths::matching as matching_paths;
pub use self::registered::BatchSource;
pub(crate) use self::registered::Registrations;
use self::scan::FileTable;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::types::{Identifier, display_name};

/// The rows of a text file from which types are chosen, unless the user says otherwise.
const SAMPLE_ROWS: usize = 500_000;

/// The table that a call stands for, or `None` if `name` is not a function that reads files.
pub(crate) fn table_function(
    name: &str,
    positional: &[ScalarValue],
    named: &[(String, ScalarValue)],
    monitor: &Monitor,
) -> Option<Result<Arc<dyn TableProvider>>> {
    let name = name.to_lowercase();
    let open = match name.as_str() {
        "read_parquet" => columnar::open,
        "read_json" => json::open,
        "read_csv" => csv::open,
        _ => return None,
    };
    let (1, Some(pattern)) = (positional.len(), positional.first().and_then(|path| path.try_as_str().flatten())) else {
        return Some(Err(Error::invalid(format!("{name} takes one path or pattern, as in {name}('data/*')"))));
    };
    let files = matching_paths(pattern).and_then(|paths| open(paths, named, monitor));
    Some(files.map(|files| Arc::new(FileTable::new(pattern, files, monitor.clone())) as _))
}

/// Where each column of the first file is in another file, which must have the same columns in any order and case.
fn match_columns((first_path, first): (&Path, &[String]), (path, names): (&Path, &[String])) -> Result<Vec<usize>> {
    if first == names {
        return Ok((0..names.len()).collect());
    }
    let lacks = |without: &Path, name: &str, with: &Path| {
        let (without, name, with) = (without.display(), display_name(name), with.display());
        Error::invalid(format!("{without} lacks the column {name} that {with} has; read these files separately"))
    };
    let mut taken = vec![false; names.len()];
    let mut positions = Vec::with_capacity(first.len());
    for name in first {
        let position = names.iter().position(|other| other == name);
        let position = position.or_else(|| Identifier::unquoted(name).find(names.iter().map(String::as_str)));
        let position = position.filter(|&position| !std::mem::replace(&mut taken[position], true));
        positions.push(position.ok_or_else(|| lacks(path, name, first_path))?);
    }
    match names.iter().zip(taken).find(|(_, taken)| !taken) {
        Some((extra, _)) => Err(lacks(first_path, extra, path)),
        None => Ok(positions),
    }
}

/// A column without a name is called after its position, and a repeated name gets that as a suffix.
pub(crate) fn unique_names<'a>(written: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    let names = written.zip(1..).map(|(text, position)| {
        let mut name = if text.is_empty() { format!("C{position}") } else { text.to_owned() };
        while !seen.insert(name.clone()) {
            name = format!("{name}_{position}");
        }
        name
    });
    names.collect()
}
