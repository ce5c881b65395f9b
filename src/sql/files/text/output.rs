//! Encodes and compresses the records of a text file.

use std::fs::File;
use std::io::Seek;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::error::{Error, Result};
use crate::limits::{MAX_RECORD_BYTES, at_most};
use crate::sql::files::compression::{Compression, Packer};
use crate::sql::files::format::unwritable;

const PIECE_BYTES: usize = 256 << 10;

pub(crate) struct Output {
    packer: Packer,
    /// Shares its position with the packer's.
    file: File,
    encoding: &'static Encoding,
    pending: String,
}

impl Output {
    pub fn new(file: File, compression: Compression, encoding: &'static Encoding) -> Result<Self> {
        let packer = file.try_clone().and_then(|file| compression.packer(file)).map_err(unwritable)?;
        let mark = if encoding == UTF_16LE || encoding == UTF_16BE { "\u{feff}" } else { "" };
        Ok(Self { packer, file, encoding, pending: mark.into() })
    }

    pub fn write(&mut self, record: &str) -> Result<()> {
        at_most(MAX_RECORD_BYTES, record.len(), "bytes in a record of a text file", "unload it as Parquet")?;
        self.pending.push_str(record);
        if self.pending.len() >= PIECE_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let wide = |order: fn(u16) -> [u8; 2]| self.pending.encode_utf16().flat_map(order).collect::<Vec<_>>().into();
        let bytes = match self.encoding {
            encoding if encoding == UTF_8 => self.pending.as_bytes().into(),
            encoding if encoding == UTF_16LE => wide(u16::to_le_bytes),
            encoding if encoding == UTF_16BE => wide(u16::to_be_bytes),
            encoding => match encoding.encode(&self.pending) {
                (bytes, _, false) => bytes,
                _ => {
                    let name = encoding.name();
                    return Err(Error::invalid(format!("{name} lacks some of the characters; set ENCODING = 'UTF8'")));
                }
            },
        };
        self.packer.writer().write_all(&bytes).map_err(unwritable)?;
        self.pending.clear();
        Ok(())
    }

    pub fn bytes_written(&self) -> u64 {
        (&self.file).stream_position().unwrap_or(0)
    }

    pub fn finish(mut self) -> Result<File> {
        self.flush()?;
        self.packer.finish().map_err(unwritable)
    }
}
