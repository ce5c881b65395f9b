//! Writes rows to a stage, as files that appear only when all of them are complete.

use std::collections::{HashMap, HashSet};

use arrow::array::timezone::Tz;
use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::partition;
use arrow::datatypes::SchemaRef;

use super::selection::Selection;
use super::stage::checked_path;
use super::staged_file::StagedFile;
use super::upload::{Upload, already_exists};
use crate::error::{Error, Result};
use crate::sql::files::{FileFormat, FileWriter};

const DEFAULT_FILE_BYTES: u64 = 16 << 20;
/// A file's size is looked at after about each such share of it.
const LOOKS_PER_FILE: u64 = 8;

pub(crate) struct UnloadOptions {
    pub format: FileFormat,
    pub zone: Tz,
    pub has_header: bool,
    pub is_single: bool,
    pub overwrites: bool,
    pub max_file_bytes: Option<u64>,
    /// Makes the names of the files differ from those of any other unload.
    pub query_id: Option<String>,
    /// The last column is not written, but names each row's directory. The rows are sorted by it.
    pub is_partitioned: bool,
}

#[derive(Default)]
pub(crate) struct Unloaded {
    pub rows: u64,
    pub input_bytes: u64,
    pub output_bytes: u64,
}

pub(crate) fn unload(
    target: &Selection,
    options: &UnloadOptions,
    schema: &SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<Unloaded> {
    let written: Vec<usize> = (0..schema.fields().len() - usize::from(options.is_partitioned)).collect();
    let mut unloader = Unloader {
        target,
        options,
        schema: schema.project(&written)?.into(),
        upload: Upload::new(&target.stage)?,
        open: None,
        files_by_stem: HashMap::new(),
        paths: HashSet::new(),
        earlier: Vec::new(),
        totals: Unloaded::default(),
    };
    let whole = unloader.stem(None)?;
    if !options.is_partitioned {
        unloader.claim(&whole)?;
    }
    for batch in batches {
        let batch = batch?;
        let Some(keys) = batch.columns().last().filter(|_| options.is_partitioned) else {
            unloader.write(&whole, &batch)?;
            continue;
        };
        for run in partition(std::slice::from_ref(keys))?.ranges() {
            let key = if keys.is_null(run.start) { "__NULL__" } else { keys.as_string::<i32>().value(run.start) };
            unloader.write(&unloader.stem(Some(key))?, &batch.project(&written)?.slice(run.start, run.len()))?;
        }
    }
    unloader.close()?;
    unloader.upload.publish(options.overwrites)?;
    // An earlier unload may have had more files, which would be loaded back beside these.
    unloader.earlier.retain(|file| !unloader.paths.contains(&file.path));
    target.stage.remove(&unloader.earlier).map(|()| unloader.totals)
}

struct Unloader<'a> {
    target: &'a Selection,
    options: &'a UnloadOptions,
    schema: SchemaRef,
    upload: Upload<'a>,
    /// With its stem.
    open: Option<(String, Box<dyn FileWriter>)>,
    files_by_stem: HashMap<String, usize>,
    paths: HashSet<String>,
    /// The files that this unload replaces.
    earlier: Vec<StagedFile>,
    totals: Unloaded,
}

impl Unloader<'_> {
    /// A file's path up to its number and extension, or all of it for a single file.
    fn stem(&self, key: Option<&str>) -> Result<String> {
        let prefix = &self.target.prefix;
        let name = match key {
            Some(key) => {
                let directory = checked_path(key).map_err(|error| error.within("PARTITION BY"))?;
                checked_path(&format!("{}./{directory}/data", self.target.directory()))?
            }
            None if prefix.is_empty() || prefix.ends_with('/') => format!("{prefix}data"),
            None => prefix.clone(),
        };
        let query_id = self.options.query_id.as_ref().map(|id| format!("_{id}")).unwrap_or_default();
        Ok(if self.options.is_single { name } else { format!("{name}{query_id}_0_0_") })
    }

    fn claim(&mut self, stem: &str) -> Result<()> {
        if self.files_by_stem.contains_key(stem) {
            return Ok(());
        }
        let (stage, extension) = (&self.target.stage, self.options.format.extension());
        let is_ours = |path: &str| match self.options.is_single {
            true => path == stem,
            false => path[stem.len()..].strip_suffix(&*extension).is_some_and(|number| number.parse::<u64>().is_ok()),
        };
        let earlier = stage.list(stem, &is_ours)?.files;
        if let Some(file) = earlier.first().filter(|_| !self.options.overwrites) {
            return Err(already_exists(stage, &file.path));
        }
        self.earlier.extend(earlier);
        self.files_by_stem.insert(stem.to_owned(), 0);
        Ok(())
    }

    fn begin_file(&mut self, stem: &str) -> Result<Box<dyn FileWriter>> {
        self.claim(stem)?;
        let (options, number) = (self.options, self.files_by_stem.entry(stem.to_owned()).or_default());
        let path =
            if options.is_single { stem.to_owned() } else { format!("{stem}{number}{}", options.format.extension()) };
        *number += 1;
        let file = self.upload.begin(&path)?;
        self.paths.insert(path);
        options.format.writer(self.schema.clone(), options.has_header, options.zone, file)
    }

    fn write(&mut self, stem: &str, batch: &RecordBatch) -> Result<()> {
        let sizes = batch.columns().iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or(0) as u64);
        let (bytes, rows) = (sizes.sum::<u64>().max(1), batch.num_rows());
        let limit = self.options.max_file_bytes.unwrap_or(DEFAULT_FILE_BYTES);
        let step = ((limit / LOOKS_PER_FILE).saturating_mul(rows as u64) / bytes).max(1) as usize;
        self.totals.rows += rows as u64;
        self.totals.input_bytes += bytes;
        for start in (0..rows).step_by(step) {
            let goes_on = |(open, writer): &(String, Box<dyn FileWriter>)| {
                open == stem && (self.options.is_single || writer.bytes_written() < limit - limit / LOOKS_PER_FILE * 2)
            };
            if !self.open.as_ref().is_some_and(goes_on) {
                self.close()?;
                self.open = Some((stem.to_owned(), self.begin_file(stem)?));
            }
            self.open
                .iter_mut()
                .try_for_each(|(_, writer)| writer.write(&batch.slice(start, step.min(rows - start))))?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some((stem, writer)) = self.open.take() else { return Ok(()) };
        let bytes = self.upload.complete(&writer.finish()?)?;
        self.totals.output_bytes += bytes;
        match self.options.max_file_bytes.filter(|limit| self.options.is_single && bytes > *limit) {
            Some(limit) => Err(Error::invalid(format!(
                "{} would have {bytes} bytes, and MAX_FILE_SIZE is {limit}; raise it, or leave out SINGLE",
                self.target.stage.shown(&stem)
            ))),
            None => Ok(()),
        }
    }
}
