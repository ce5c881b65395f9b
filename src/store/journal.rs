//! A bounded record of recent statements, to which all processes append.
//!
//! A record is one unsynced write of one line with a checksum, so a crash loses the last few and spoils no others.
//! Files are named by their day and a counter, and sort in the order in which they were begun.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;

use super::{Disk, FileOperation, MICROS_PER_DAY};
use crate::error::{ErrorKind, Result};

const DIRECTORY: &str = "queries";
const FILE_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    day: i64,
    number: u32,
}

impl Segment {
    fn parse(name: &str) -> Option<Self> {
        let (day, number) = name.split_once('.')?;
        Some(Self { day: day.parse().ok()?, number: number.parse().ok()? })
    }

    fn key(self) -> String {
        format!("{DIRECTORY}/{}.{}", self.day, self.number)
    }
}

pub(crate) struct Journal {
    disk: Disk,
    open: Option<(Segment, File)>,
}

impl Journal {
    pub const KEPT_DAYS: i64 = 7;

    pub fn new(disk: &Disk) -> Self {
        Self { disk: disk.clone(), open: None }
    }

    /// The record must hold no line break.
    pub fn append(&mut self, record: &str, now_micros: i64) -> Result<()> {
        let today = now_micros / MICROS_PER_DAY;
        let has_room = |file: &File| file.metadata().is_ok_and(|it| it.len() < FILE_BYTES && it.nlink() > 0);
        let current = self.open.take().filter(|(segment, file)| segment.day >= today && has_room(file));
        let current = current.map_or_else(|| self.open_latest(today), Ok)?;
        let (segment, file) = self.open.insert(current);
        let line = format!("\n{:08x} {record}", crc32fast::hash(record.as_bytes()));
        self.disk.perform(FileOperation::Write, &segment.key(), |_| file.write_all(line.as_bytes()))
    }

    fn open_latest(&self, today: i64) -> Result<(Segment, File)> {
        let segments = self.segments()?;
        let is_full = |segment: Segment| self.disk.size(&segment.key()).is_ok_and(|bytes| bytes >= FILE_BYTES);
        let segment = match segments.last().copied().filter(|last| last.day >= today) {
            Some(last) if is_full(last) => Segment { number: last.number.saturating_add(1), ..last },
            Some(last) => last,
            None => Segment { day: today, number: 0 },
        };
        let earlier = segments.iter().rev().filter(|other| **other < segment);
        earlier.skip(MAX_FILES - 1).try_for_each(|oldest| self.disk.remove(&oldest.key()))?;
        Ok((segment, self.disk.create_unsynced(&segment.key(), File::options().append(true).create(true))?))
    }

    /// Visits the records that are whole, newest first, until `visit` returns false.
    pub fn read(&self, mut visit: impl FnMut(&str) -> bool) -> Result<()> {
        for segment in self.segments()?.into_iter().rev() {
            let bytes = match self.disk.perform(FileOperation::Read, &segment.key(), |path| std::fs::read(path)) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                bytes => bytes?,
            };
            if !bytes.rsplit(|byte| *byte == b'\n').filter_map(verified).all(&mut visit) {
                break;
            }
        }
        Ok(())
    }

    /// Deletes the files of days that are wholly past keeping.
    pub fn expire(&self, now_micros: i64) -> Result<()> {
        let first_kept = now_micros / MICROS_PER_DAY - Self::KEPT_DAYS;
        self.segments()?.iter().filter(|it| it.day < first_kept).try_for_each(|it| self.disk.remove(&it.key()))
    }

    fn segments(&self) -> Result<Vec<Segment>> {
        let mut segments: Vec<_> =
            self.disk.list_if_present(DIRECTORY)?.iter().filter_map(|name| Segment::parse(name)).collect();
        segments.sort_unstable();
        Ok(segments)
    }
}

fn verified(line: &[u8]) -> Option<&str> {
    let (checksum, record) = std::str::from_utf8(line).ok()?.split_once(' ')?;
    (u32::from_str_radix(checksum, 16) == Ok(crc32fast::hash(record.as_bytes()))).then_some(record)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_records_give_way_and_a_torn_one_spoils_no_other() -> Result<()> {
        let directory = tempfile::tempdir().unwrap();
        let disk = Disk::new(directory.path(), None)?;
        let [mut busy, mut idle] = [Journal::new(&disk), Journal::new(&disk)];
        idle.append("first", 0)?;
        (0..40).try_for_each(|_| busy.append(&"x".repeat(FILE_BYTES as usize / 2), 0))?;
        busy.append("whole", 0)?;
        busy.open.as_mut().unwrap().1.write_all(b"\n01234567 tor").unwrap();
        idle.append("last", 0)?;
        let mut short = Vec::new();
        busy.read(|record| {
            short.extend((record.len() < 10).then(|| record.to_owned()));
            true
        })?;
        assert_eq!(short, ["last", "whole"]);
        assert_eq!(busy.segments()?.len(), MAX_FILES);
        Ok(())
    }
}
