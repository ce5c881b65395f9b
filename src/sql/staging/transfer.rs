//! PUT, GET and the checksums of LIST.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use md5::{Digest, Md5};

use super::content::OpenFile;
use super::selection::Selection;
use super::stage::{Stage, local_path};
use super::staged_file::StagedFile;
use super::upload::Upload;
use crate::Monitor;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::files::matching_paths;

/// Files that are compressed already, within or as a whole, by their extensions.
const COMPRESSED: [(&str, &str); 12] = [
    ("gz", "GZIP"),
    ("gzip", "GZIP"),
    ("bz2", "BZIP2"),
    ("zst", "ZSTD"),
    ("zstd", "ZSTD"),
    ("br", "BROTLI"),
    ("deflate", "DEFLATE"),
    ("snappy", "SNAPPY"),
    ("sz", "SNAPPY"),
    ("parquet", "PARQUET"),
    ("orc", "ORC"),
    ("avro", "AVRO"),
];

pub(crate) struct PutOptions {
    pub compresses: bool,
    pub overwrites: bool,
}

pub(crate) struct Put {
    pub source: String,
    pub target: String,
    pub source_bytes: u64,
    pub target_bytes: u64,
    pub source_compression: &'static str,
    pub target_compression: &'static str,
    /// The stage has a file of that name, which stays.
    pub is_skipped: bool,
}

fn expand_home(path: &str) -> String {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest).to_string_lossy().into_owned(),
        _ => path.to_owned(),
    }
}

fn compression_of(path: &Path) -> Option<&'static str> {
    // The name may say nothing, so the first bytes are asked too.
    let mut start = Vec::new();
    let is_read = File::open(path).and_then(|file| file.take(16).read_to_end(&mut start)).is_ok();
    let found = infer::get(&start).filter(|_| is_read).map(|kind| kind.extension());
    let named = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let known = |(extension, _): &&(&str, &str)| found == Some(extension) || named.as_deref() == Some(extension);
    COMPRESSED.iter().find(known).map(|(_, compression)| *compression)
}

fn refuse_twins(names: &mut HashSet<String>, name: &str) -> Result<()> {
    match names.insert(name.to_owned()) {
        true => Ok(()),
        false => Err(Error::invalid(format!("two of the files would be named {name}; copy them to separate paths"))),
    }
}

/// Copies the local files that a URL matches to a stage: all of them, or none.
pub(crate) fn put(url: &str, target: &Selection, options: &PutOptions, monitor: &Monitor) -> Result<Vec<Put>> {
    let (mut upload, mut names) = (Upload::new(&target.stage)?, HashSet::new());
    let put_one = |source: PathBuf| {
        monitor.check_cancelled()?;
        let metadata = source.metadata().map_err(|cause| Error::io("read", &source, &cause))?;
        if !metadata.is_file() {
            return Err(Error::invalid(format!(
                "{} is not a regular file; name files, as in 'file:///data/*'",
                source.display()
            )));
        }
        let (name, compression) = (source.file_name().unwrap_or_default().to_string_lossy(), compression_of(&source));
        let compresses = options.compresses && compression.is_none();
        let target_name = format!("{name}{}", if compresses { ".gz" } else { "" });
        refuse_twins(&mut names, &target_name)?;
        let path = target.directory() + &target_name;
        let is_skipped = !options.overwrites && target.stage.find(&path)?.is_some();
        let mut target_bytes = 0;
        if !is_skipped {
            let mut original = File::open(&source).map_err(|cause| Error::io("read", &source, &cause))?;
            let mut copy = upload.begin(&path)?;
            let copied = if compresses {
                let mut encoder = GzEncoder::new(&mut copy, Compression::default());
                io::copy(&mut original, &mut encoder).and_then(|_| encoder.try_finish())
            } else {
                io::copy(&mut original, &mut copy).map(drop)
            };
            copied.map_err(|cause| upload.failed(&path, &cause))?;
            target_bytes = upload.complete(&copy)?;
        }
        Ok(Put {
            source: name.into_owned(),
            target: target_name,
            source_bytes: metadata.len(),
            target_bytes,
            source_compression: compression.unwrap_or("NONE"),
            target_compression: compression.unwrap_or(if compresses { "GZIP" } else { "NONE" }),
            is_skipped,
        })
    };
    let puts = matching_paths(&expand_home(local_path(url)?))?.into_iter().map(put_one).collect::<Result<_>>()?;
    upload.publish(options.overwrites).map(|()| puts)
}

/// Copies files into a local directory, under their own names and as they are. Returns those names and their sizes.
pub(crate) fn get(source: &Selection, url: &str, monitor: &Monitor) -> Result<Vec<(String, u64)>> {
    let directory = Stage::external(&source.stage.catalog, &format!("file://{}/", expand_home(local_path(url)?)))?;
    let (mut upload, mut names, mut got) = (Upload::new(&directory)?, HashSet::new(), Vec::new());
    for file in source.all_files()? {
        monitor.check_cancelled()?;
        let Some(original) = OpenFile::new(&source.stage, &file, monitor)? else { continue };
        let name = file.path.rsplit('/').next().unwrap_or_default();
        refuse_twins(&mut names, name)?;
        let mut copy = upload.begin(name)?;
        io::copy(&mut original.reader()?, &mut copy).map_err(|cause| upload.failed(name, &cause))?;
        got.push((name.to_owned(), upload.complete(&copy)?));
    }
    if got.is_empty() {
        let message = format!("no file matches {}; LIST shows what the stage holds", source.shown());
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    upload.publish(true).map(|()| got)
}

/// Each file that is still there, with the MD5 of its bytes. An object has its ETag for that, and is not fetched.
pub(crate) fn md5_sums(stage: &Stage, files: Vec<StagedFile>, monitor: &Monitor) -> Result<Vec<(StagedFile, String)>> {
    let mut sums = Vec::with_capacity(files.len());
    for file in files {
        if let Some(tag) = file.tag.clone() {
            sums.push((file, tag));
            continue;
        }
        let (Some(open), mut md5) = (OpenFile::new(stage, &file, monitor)?, Md5::new()) else { continue };
        open.visit_bytes(monitor, |bytes| md5.update(bytes))?;
        sums.push((file, format!("{:032x}", u128::from_be_bytes(md5.finalize().into()))));
    }
    Ok(sums)
}
