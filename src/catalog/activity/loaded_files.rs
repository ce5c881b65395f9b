//! What decides whether a file loads: the files that each table, branch or tag holds, and those that each pipe has met.

use std::collections::HashMap;

use rusqlite::params;

use crate::catalog::row::Row;
use crate::catalog::{Commit, Reader, Writer};
use crate::error::Result;
use crate::version::{ObjectId, Version};

/// One content of one file.
#[derive(Clone, Debug)]
pub(crate) struct LoadedFile {
    /// The file's path, with what identifies its stage.
    pub key: String,
    pub checksum: i64,
    /// Of the file's size and times, if no later write could leave those as they were.
    pub fingerprint: Option<i64>,
    pub is_partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PipeFile {
    /// It was there before the pipe, and waits for a refresh.
    Earlier,
    Queued,
    /// Loaded, or failed.
    Done,
}

impl PipeFile {
    fn from_code(code: i64) -> Self {
        [Self::Earlier, Self::Queued].into_iter().find(|state| *state as i64 == code).unwrap_or(Self::Done)
    }
}

fn loaded_file(row: &Row<'_>) -> Result<LoadedFile> {
    Ok(LoadedFile { key: row.get(0)?, checksum: row.get(1)?, fingerprint: row.get(2)?, is_partial: row.get(3)? })
}

impl Reader {
    pub fn loaded_files(&self, log: ObjectId, version: Version) -> Result<Vec<LoadedFile>> {
        let sql = "SELECT file, checksum, fingerprint, is_partial FROM loaded_files
            WHERE log = ?1 AND valid_from <= ?2 AND valid_to > ?2";
        self.all(sql, params![log, version], loaded_file)
    }

    pub fn loaded_contents(&self, log: ObjectId, version: Version, key: &str) -> Result<Vec<LoadedFile>> {
        let sql = "SELECT file, checksum, fingerprint, is_partial FROM loaded_files
            WHERE log = ?1 AND file = ?3 AND valid_from <= ?2 AND valid_to > ?2";
        self.all(sql, params![log, version, key], loaded_file)
    }

    pub fn pipe_files(&self, pipe: ObjectId) -> Result<HashMap<String, PipeFile>> {
        let sql = "SELECT file, state FROM pipe_files WHERE pipe = ?";
        Ok(self.all(sql, [pipe], |row| Ok((row.get(0)?, PipeFile::from_code(row.get(1)?))))?.into_iter().collect())
    }

    pub fn pipe_file(&self, pipe: ObjectId, key: &str) -> Result<Option<PipeFile>> {
        let sql = "SELECT state FROM pipe_files WHERE pipe = ? AND file = ?";
        self.optional(sql, params![pipe, key], |row| row.get(0).map(PipeFile::from_code))
    }
}

impl Commit<'_> {
    pub fn remember_file(&self, log: ObjectId, file: &LoadedFile) -> Result<()> {
        let sql = "INSERT INTO loaded_files VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
            ON CONFLICT (log, file, checksum, valid_to) DO UPDATE SET fingerprint = ?6, is_partial = ?7";
        let LoadedFile { key, checksum, fingerprint, is_partial } = file;
        self.execute(sql, params![log, key, checksum, Version::END, self.stamp.version, fingerprint, is_partial])
            .map(drop)
    }

    pub fn forget_file(&self, log: ObjectId, file: &LoadedFile) -> Result<()> {
        let values = params![log, file.key, file.checksum, Version::END, self.stamp.version];
        let row = "log = ?1 AND file = ?2 AND checksum = ?3 AND valid_to = ?4";
        self.execute(&format!("DELETE FROM loaded_files WHERE {row} AND valid_from = ?5"), values)?;
        self.execute(&format!("UPDATE loaded_files SET valid_to = ?5 WHERE {row}"), values).map(drop)
    }

    /// A file's state only moves on, so a refresh cannot queue what has been loaded meanwhile.
    pub fn advance_pipe_file(&self, pipe: ObjectId, key: &str, state: PipeFile) -> Result<()> {
        let sql = "INSERT INTO pipe_files VALUES (?1, ?2, ?3)
            ON CONFLICT (pipe, file) DO UPDATE SET state = ?3 WHERE pipe_files.state < ?3";
        self.execute(sql, params![pipe, key, state as i64]).map(drop)
    }

    /// For a clone, the files that its original has met are there before it.
    pub fn copy_pipe_files(&self, original: ObjectId, clone: ObjectId) -> Result<()> {
        let sql = "INSERT INTO pipe_files SELECT ?2, file, ?3 FROM pipe_files WHERE pipe = ?1";
        self.execute(sql, params![original, clone, PipeFile::Earlier as i64]).map(drop)
    }
}

impl Writer<'_> {
    /// Spares the next load from reading a file that was touched and not changed.
    pub fn update_fingerprint(&self, log: ObjectId, file: &LoadedFile) -> Result<()> {
        let sql = "UPDATE loaded_files SET fingerprint = ? WHERE log = ? AND file = ? AND checksum = ?";
        self.execute(sql, params![file.fingerprint, log, file.key, file.checksum]).map(drop)
    }

    /// Forgets the files of logs and pipes that are gone, and what no log can be read back to.
    pub fn forget_unreachable_files(&self) -> Result<()> {
        let sql = "DELETE FROM loaded_files WHERE log NOT IN (SELECT id FROM logs)
            OR (valid_to < ? AND valid_to <= (SELECT history_from FROM counter))";
        self.execute(sql, [Version::END])?;
        self.execute("DELETE FROM pipe_files WHERE pipe NOT IN (SELECT id FROM objects)", []).map(drop)
    }
}
