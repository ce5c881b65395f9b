//! Reads the footers of Parquet files that Dremio wrote.
//!
//! It kept a list of its own in field 15 of each column's metadata. Parquet has since given that field to a number,
//! and the library reads it as one without looking at its type. So the list is renumbered, to be passed over.

use std::fs::File;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

/// The ids of the fields that lead to it: row groups, columns, metadata.
const PATH: [i64; 4] = [4, 1, 3, 15];
/// Types in Thrift's compact protocol.
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// The header of a list in field 1000.
const UNKNOWN_FIELD: [u8; 3] = [LIST, 0xd0, 0x0f];
const MAX_DEPTH: usize = 16;

/// `None` if the footer is not of this kind.
pub(super) fn read_footer(file: &File) -> Option<ParquetMetaData> {
    let end = file.len().checked_sub(8)?;
    let tail = file.get_bytes(end, 8).ok().filter(|tail| tail.ends_with(b"PAR1"))?;
    let length = u32::from_le_bytes(*tail.first_chunk()?);
    let footer = file.get_bytes(end.checked_sub(length.into())?, length as usize).ok()?;
    let mut copier = Copier { rest: &footer, copy: Vec::new(), path: Vec::new() };
    copier.value(STRUCT, 0)?;
    ParquetMetaDataReader::decode_metadata(&copier.copy).ok()
}

struct Copier<'a> {
    rest: &'a [u8],
    copy: Vec<u8>,
    path: Vec<i64>,
}

impl Copier<'_> {
    /// Returns the last of the bytes.
    fn bytes(&mut self, count: usize) -> Option<u8> {
        self.copy.extend_from_slice(self.rest.split_off(..count)?);
        self.copy.last().copied()
    }

    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.bytes(1)?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            1..=3 => _ = self.bytes(1)?,
            4..=6 => _ = self.number()?,
            7 => _ = self.bytes(8)?,
            8 => _ = self.number().and_then(|length| self.bytes(length.try_into().ok()?))?,
            LIST if depth < MAX_DEPTH => {
                let header = self.bytes(1)?;
                let count = if header >> 4 == 15 { self.number()? } else { (header >> 4).into() };
                (0..count).try_for_each(|_| self.value(header & 15, depth + 1))?;
            }
            STRUCT if depth < MAX_DEPTH => self.fields(depth + 1)?,
            _ => return None,
        }
        Some(())
    }

    fn fields(&mut self, depth: usize) -> Option<()> {
        let mut id = 0;
        loop {
            let (start, header) = (self.copy.len(), self.bytes(1)?);
            id = match header >> 4 {
                _ if header == 0 => return Some(()),
                0 => (self.number()? as u16 / 2).into(),
                step => id + i64::from(step),
            };
            self.path.push(id);
            if self.path == PATH && header & 15 == LIST {
                self.copy.splice(start.., UNKNOWN_FIELD);
            }
            // A boolean is all in its header.
            if header & 15 > 2 {
                self.value(header & 15, depth)?;
            }
            self.path.pop();
        }
    }
}
