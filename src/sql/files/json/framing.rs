//! Finds where JSON records start, and where to go on after a broken one.

use super::JsonFormat;
use super::fields::after_space;
use crate::error::Error;
use crate::sql::files::text::{Ending, find, line_end};
use crate::sql::files::values::{Caller, quoted};
use crate::types::variant::{Datum, Duplicates};

const HEAD_LINES: usize = 20;
const MAX_SIGNATURE_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Position {
    #[default]
    Outside,
    /// These three are in an outer array.
    AfterOpening,
    AfterComma,
    AfterItem,
    /// After the one outer array that `read_json` expects.
    Closed,
}

/// What the start of a file shows of how its records are laid out.
pub(super) struct Framing {
    strips_arrays: bool,
    is_array: bool,
    /// Whether a line is a record, so that reading can go on after a broken one.
    pub is_lines: bool,
    /// What comes just before the first record, and what it starts with. Later ones probably look the same.
    signatures: Vec<(Vec<u8>, usize)>,
    caller: Caller,
}

impl Framing {
    pub fn of(head: &[u8], format: &JsonFormat, caller: Caller) -> Self {
        let opening = after_space(head, 0);
        let is_array = head.get(opening) == Some(&b'[') && format.strip_outer_array;
        let first = if is_array { after_space(head, opening + 1) } else { opening };
        let indent = head[..first].iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        let start = &head[first..head.len().min(first + MAX_SIGNATURE_BYTES)];
        let line_start = [b"\n", &head[first - indent..first], &start[..start.len().min(1)]].concat();
        let first_key = start[..find(start, 0, *b":")].to_vec();
        let mut signatures = vec![(line_start, indent + 1), (first_key, 0), (b"\n".to_vec(), 1)];
        signatures.retain(|(bytes, _)| !bytes.is_empty());
        let is_lines = !format.multi_line || has_a_record_per_line(&head[opening..]);
        Self { strips_arrays: format.strip_outer_array, is_array, is_lines, signatures, caller }
    }

    pub fn cut(&self, text: &[u8]) -> Option<(usize, Position)> {
        let half = text.len() / 2;
        let at = self.signatures.iter().find_map(|(bytes, before)| {
            let is_here = |window: &[u8]| window[0] == bytes[0] && window == bytes;
            Some(half + text[half..].windows(bytes.len()).rposition(is_here)? + before)
        })?;
        let is_item = self.is_array && text[..at].trim_ascii_end().ends_with(b",");
        Some((at, if is_item { Position::AfterComma } else { Position::Outside }))
    }

    /// Moves `at` over spaces and the marks of an outer array, to the next record.
    pub fn seek(&self, text: &[u8], at: &mut usize, position: &mut Position, is_last: bool) -> Result<(), Ending> {
        use Position::*;
        loop {
            *at = after_space(text, *at);
            let fault = match (*position, text.get(*at)) {
                (Outside | Closed, None) => return Err(Ending::OutOfText),
                (_, None) if !is_last => return Err(Ending::OutOfText),
                (_, None) => "the file ends inside its outer array; copy or export it again".to_owned(),
                (Closed, _) => {
                    "more follows the outer array; pass strip_outer_array => FALSE if each array is a row".into()
                }
                (AfterItem, Some(next)) if !matches!(next, b',' | b']') => {
                    format!("invalid JSON: a comma or ] must come before {}", quoted(&text[*at..]))
                }
                (AfterComma, Some(b']')) => "invalid JSON: the outer array ends with a comma; remove it".to_owned(),
                (_, Some(next)) => {
                    *position = match (*position, next) {
                        (Outside, b'[') if self.strips_arrays && (self.is_array || self.caller == Caller::Copy) => {
                            AfterOpening
                        }
                        (AfterItem, b',') => AfterComma,
                        (AfterOpening | AfterItem, b']') if self.caller == Caller::Copy => Outside,
                        (AfterOpening | AfterItem, b']') => Closed,
                        _ => return Ok(()),
                    };
                    *at += 1;
                    continue;
                }
            };
            return Err(Ending::Lost(Error::invalid(fault)));
        }
    }
}

/// If this were wrongly true, the pieces of a broken document could be taken for records.
fn has_a_record_per_line(head: &[u8]) -> bool {
    let first_line = &head[..line_end(head, 0)];
    let spans_lines = match Datum::parse_first(head, Duplicates::KeepLast) {
        Ok((_, length)) => length > first_line.len(),
        Err(_) => first_line.starts_with(b"[") && !first_line.trim_ascii().ends_with(b"]"),
    };
    let lines = head.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii);
    let mut lines = lines.filter(|line| !line.is_empty()).take(HEAD_LINES);
    let is_record = |line: &&[u8]| matches!(line, [b'{', _, ..]) || Datum::parse(line, Duplicates::KeepLast).is_ok();
    let is_mostly_records = lines.clone().filter(is_record).count() * 2 >= lines.clone().count();
    is_mostly_records && !spans_lines && !lines.any(|line| matches!(line, [b'}' | b']', ..]))
}

/// Where the next record may start after one that ends at `end`, outside any array.
///
/// `Ok(None)` if what follows on the line shows that the record only seemed to end, as in `{"a": 1}, "b": 2}`.
pub(super) fn after_record(text: &[u8], end: usize, is_last: bool) -> Result<Option<usize>, Ending> {
    let padding = |from: usize| from + text[from..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    let mut next = padding(end);
    let is_scalar = !matches!(text[end - 1], b'}' | b']');
    if text.get(next) == Some(&b',') && !is_scalar {
        next = padding(next + 1);
    }
    match text.get(next) {
        None if !is_last => Err(Ending::OutOfText),
        None | Some(b'\n' | b'\r' | b'{' | b'[') => Ok(Some(next)),
        Some(b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n') if is_scalar && next > end => Ok(Some(next)),
        _ => Ok(None),
    }
}

/// Whether the brackets that open the text close in it. Unlike parsing, this takes no memory.
pub(super) fn closes(text: &[u8]) -> bool {
    let (mut depth, mut is_in_string, mut bytes) = (0_i64, false, text.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if is_in_string => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b'{' | b'[' if !is_in_string => depth += 1,
            b'}' | b']' if !is_in_string => depth -= 1,
            _ => {}
        }
        if depth <= 0 && !is_in_string {
            return true;
        }
    }
    false
}
