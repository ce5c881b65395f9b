//! Compression of whole files, recognised by their first bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use infer::archive;
use tempfile::NamedTempFile;

use crate::error::{Error, ErrorKind, Result};
use crate::monitor::Monitor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compression {
    None,
    Gzip,
    Zstd,
    Bzip2,
    /// With zlib's header.
    Deflate,
    RawDeflate,
    /// In Snappy's framing format.
    Snappy,
}

impl Compression {
    fn of(head: &[u8]) -> Self {
        // Text can start with the short marks of bzip2 and zlib, so these must also begin to decode.
        let decodes = |decoder: &mut dyn Read| {
            decoder.read(&mut [0; 1024]).err().is_none_or(|error| error.kind() == io::ErrorKind::UnexpectedEof)
        };
        match head {
            _ if archive::is_gz(head) => Self::Gzip,
            _ if archive::is_zst(head) => Self::Zstd,
            _ if head.starts_with(b"\xff\x06\0\0sNaPpY") => Self::Snappy,
            _ if archive::is_bz2(head) && decodes(&mut bzip2::bufread::BzDecoder::new(head)) => Self::Bzip2,
            [0x78, 0x01 | 0x9c, ..] => Self::Deflate,
            [0x78, 0x5e | 0xda, ..] if !is_text(head) && decodes(&mut ZlibDecoder::new(head)) => Self::Deflate,
            _ => Self::None,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
            Self::Bzip2 => ".bz2",
            Self::Deflate => ".deflate",
            Self::RawDeflate => ".raw_deflate",
            Self::Snappy => ".sz",
        }
    }

    pub fn packer(self, out: File) -> io::Result<Packer> {
        let level = flate2::Compression::default();
        Ok(match self {
            Self::None => Packer::None(out),
            Self::Gzip => Packer::Gzip(GzEncoder::new(out, level)),
            Self::Zstd => Packer::Zstd(zstd::Encoder::new(out, 0)?),
            Self::Bzip2 => Packer::Bzip2(bzip2::write::BzEncoder::new(out, bzip2::Compression::default())),
            Self::Deflate => Packer::Deflate(ZlibEncoder::new(out, level)),
            Self::RawDeflate => Packer::RawDeflate(DeflateEncoder::new(out, level)),
            Self::Snappy => Packer::Snappy(Box::new(snap::write::FrameEncoder::new(out))),
        })
    }
}

fn is_text(head: &[u8]) -> bool {
    str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none())
}

/// The file's contents, and how they were packed. `stated` is `None` for AUTO.
pub(super) fn unpack(file: File, stated: Option<Compression>) -> Result<(Box<dyn Read + Send>, Compression)> {
    let mut file = BufReader::with_capacity(32 << 10, file);
    file.rewind().map_err(unreadable)?;
    let found = Compression::of(file.fill_buf().map_err(unreadable)?);
    let compression = match stated {
        Some(Compression::RawDeflate) if found == Compression::None => Compression::RawDeflate,
        Some(stated) if stated != found => {
            return Err(Error::invalid("the file is not compressed as COMPRESSION says; set COMPRESSION = AUTO"));
        }
        _ => found,
    };
    let contents: Box<dyn Read + Send> = match compression {
        Compression::None => Box::new(file),
        Compression::Gzip => Box::new(MultiGzDecoder::new(file)),
        Compression::Zstd => Box::new(zstd::Decoder::with_buffer(file).map_err(unreadable)?),
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        Compression::Deflate => Box::new(ZlibDecoder::new(file)),
        Compression::RawDeflate => Box::new(DeflateDecoder::new(file)),
        Compression::Snappy => Box::new(snap::read::FrameDecoder::new(file)),
    };
    Ok((contents, compression))
}

/// A plain copy of the file, if it is compressed: the binary formats are read from their ends.
pub(super) fn unpacked_copy(file: &File, monitor: &Monitor) -> Result<Option<NamedTempFile>> {
    let (mut contents, compression) = unpack(file.try_clone().map_err(unreadable)?, None)?;
    if compression == Compression::None {
        return Ok(None);
    }
    let failed = |cause| Error::io("unpack a file into", &std::env::temp_dir(), &cause);
    let (mut copy, mut piece) = (NamedTempFile::new().map_err(failed)?, vec![0; 256 << 10]);
    while let length @ 1.. = contents.read(&mut piece).map_err(unreadable)? {
        monitor.check_cancelled()?;
        copy.write_all(&piece[..length]).map_err(failed)?;
    }
    Ok(Some(copy))
}

pub(super) fn unreadable(cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(_) => Error::new(ErrorKind::Io, format!("cannot read: {cause}")),
        None => Error::invalid(format!("the compressed data is truncated or damaged ({cause}); copy the file again")),
    }
}

pub(super) enum Packer {
    None(File),
    Gzip(GzEncoder<File>),
    Zstd(zstd::Encoder<'static, File>),
    Bzip2(bzip2::write::BzEncoder<File>),
    Deflate(ZlibEncoder<File>),
    RawDeflate(DeflateEncoder<File>),
    Snappy(Box<snap::write::FrameEncoder<File>>),
}

impl Packer {
    pub fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::None(out) => out,
            Self::Gzip(out) => out,
            Self::Zstd(out) => out,
            Self::Bzip2(out) => out,
            Self::Deflate(out) => out,
            Self::RawDeflate(out) => out,
            Self::Snappy(out) => out,
        }
    }

    pub fn finish(self) -> io::Result<File> {
        match self {
            Self::None(out) => Ok(out),
            Self::Gzip(out) => out.finish(),
            Self::Zstd(out) => out.finish(),
            Self::Bzip2(out) => out.finish(),
            Self::Deflate(out) => out.finish(),
            Self::RawDeflate(out) => out.finish(),
            Self::Snappy(out) => out.into_inner().map_err(|error| error.into_error()),
        }
    }
}
