//! A file as UTF-8 text, whose start can be examined before it is read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::place::{Cursor, Place};
use crate::error::{Error, Result};
use crate::limits::MAX_RECORD_BYTES;
use crate::sql::files::compression::{Compression, unpack, unreadable};
use crate::sql::files::values::Caller;

const FIRST_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Charset {
    /// A byte-order mark overrides it.
    pub encoding: &'static Encoding,
    pub replaces_invalid: bool,
}

impl Charset {
    pub const DEFAULT: Self = Self { encoding: UTF_8, replaces_invalid: false };

    /// Takes the web's labels, and Snowflake's, which leave out the hyphen.
    pub fn named(label: &str) -> Option<Self> {
        let label = label.replace('_', "-");
        let hyphenated = label.char_indices().map(|(at, _)| format!("{}-{}", &label[..at], &label[at..]));
        let mut labels = std::iter::once(label.clone()).chain(hyphenated).take(20);
        let encoding = labels.find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))?;
        Some(Self { encoding, ..Self::DEFAULT })
    }
}

pub(crate) struct Input {
    contents: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    /// Where the unread text starts, in `buffer` and in the file.
    start: usize,
    pub(super) place: Place,
    is_whole: bool,
}

impl Input {
    pub fn open(file: File, compression: Option<Compression>, charset: Charset, caller: Caller) -> Result<Self> {
        let mut input = Self::of(unpack(file, compression)?.0)?;
        let (encoding, mark_bytes) = Encoding::for_bom(input.text()).unwrap_or((charset.encoding, 0));
        (input.start, input.place.bytes) = (mark_bytes, mark_bytes as u64);
        if encoding != UTF_8 || charset.replaces_invalid {
            let bytes = BufReader::new(io::Cursor::new(input.text().to_vec()).chain(input.contents));
            let (decoder, invalid) = (Some(encoding.new_decoder_without_bom_handling()), b"\xff".as_slice());
            let invalid = if charset.replaces_invalid { "\u{fffd}".as_bytes() } else { invalid };
            input = Self::of(Box::new(Transcoder { bytes, decoder, invalid, ready: io::Cursor::default() }))?;
        }
        refuse_other_formats(input.text(), caller)?;
        Ok(input)
    }

    fn of(contents: Box<dyn Read + Send>) -> Result<Self> {
        let mut input = Self { contents, buffer: Vec::new(), start: 0, place: Place::default(), is_whole: false };
        input.fill(FIRST_BYTES)?;
        Ok(input)
    }

    /// The start of the unread text.
    pub fn text(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Whether `text` reaches the end of the file.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The line on which an offset in `text` lies, from 1.
    pub fn line_at(&self, at: usize) -> u64 {
        self.place.lines + Cursor::new(self.text()).lines_before(at) + 1
    }

    /// Makes `text` longer, unless it is whole or longer than any record.
    pub fn grow(&mut self) -> Result<bool> {
        let length = self.text().len();
        let can_grow = !self.is_whole && length <= MAX_RECORD_BYTES;
        if can_grow {
            self.fill((2 * length).clamp(FIRST_BYTES, MAX_RECORD_BYTES + FIRST_BYTES))?;
        }
        Ok(can_grow)
    }

    pub fn skip(&mut self, bytes: usize) {
        self.place = self.place.then(Cursor::new(&self.text()[..bytes]).place(bytes));
        self.start += bytes;
    }

    pub(super) fn fill(&mut self, length: usize) -> Result<()> {
        let missing = length.saturating_sub(self.text().len());
        if missing > 0 && !self.is_whole {
            self.buffer.drain(..std::mem::take(&mut self.start));
            self.buffer.reserve_exact(missing);
            let read = self.contents.by_ref().take(missing as u64).read_to_end(&mut self.buffer);
            self.is_whole = read.map_err(unreadable)? < missing;
        }
        Ok(())
    }

    /// Removes the first bytes of `text`, leaving `place` behind.
    pub(super) fn take(&mut self, bytes: usize) -> Vec<u8> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let rest = self.buffer.split_off(bytes);
        std::mem::replace(&mut self.buffer, rest)
    }
}

/// Read as text, these would give a page of meaningless errors, or worse, none.
fn refuse_other_formats(head: &[u8], caller: Caller) -> Result<()> {
    use infer::archive::{is_7z, is_lz4, is_tar, is_xz, is_zip};
    let is_binary = head.iter().take(4096).any(|&byte| byte < b'\t');
    let is_wide = matches!(head, [1..=255, 0, _, 0, ..] | [0, 1..=255, 0, _, ..]);
    let found = match head {
        _ if is_zip(head) => "a ZIP archive or a workbook; unpack it, or save the sheet as CSV",
        _ if is_xz(head) || is_lz4(head) || is_7z(head) || (is_binary && is_tar(head)) => {
            "packed in an unsupported way; unpack it, or compress it with gzip, zstd, bzip2, deflate or snappy"
        }
        _ if infer::archive::is_gz(head) => "compressed twice; unpack it once",
        [b'P', b'A', b'R', b'1', 0x15, ..] => caller.pick("Parquet; set TYPE = PARQUET", "Parquet; use read_parquet"),
        [b'O', b'b', b'j', 1, ..] => "Avro; load it with COPY and TYPE = AVRO",
        [b'O', b'R', b'C', ..] if is_binary => "ORC; load it with COPY and TYPE = ORC",
        _ if is_wide => caller.pick(
            "probably UTF-16 without a byte-order mark; set ENCODING = 'UTF-16LE' or 'UTF-16BE'",
            "probably UTF-16 without a byte-order mark; pass encoding => 'UTF-16LE' or 'UTF-16BE'",
        ),
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("the file is {found}")))
}

struct Transcoder<R> {
    bytes: R,
    /// `None` once it has seen the end.
    decoder: Option<Decoder>,
    /// Stands for invalid bytes. If it is itself invalid UTF-8, the row that holds it is refused in its turn.
    invalid: &'static [u8],
    ready: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for Transcoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let (true, Some(decoder)) = (self.ready.fill_buf()?.is_empty(), &mut self.decoder) {
            let (bytes, text) = (self.bytes.fill_buf()?, self.ready.get_mut());
            let is_last = bytes.is_empty();
            text.resize(4096, 0);
            let (outcome, read, written) = decoder.decode_to_utf8_without_replacement(bytes, text, is_last);
            text.truncate(written);
            match outcome {
                DecoderResult::Malformed(..) => text.extend_from_slice(self.invalid),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                _ => {}
            }
            self.bytes.consume(read);
            self.ready.set_position(0);
        }
        self.ready.read(out)
    }
}
