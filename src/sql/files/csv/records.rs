//! Divides delimited text into records and fields, knowing nothing of headers or types.
//!
//! Fields are left where they are, unless they hold escapes. Broken quoting, which would silently join or alter
//! values, is refused.

use std::ops::Range;

use crate::limits::MAX_CSV_FIELDS;
use crate::sql::files::text::find;

pub(crate) const MAX_DELIMITER_BYTES: usize = 20;

/// How fields are written.
#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    /// Empty if a record is one field.
    pub delimiter: Vec<u8>,
    /// `None` for any kind of line end.
    pub terminator: Option<Vec<u8>>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub unquoted_escape: Option<u8>,
    /// Whether spaces around a field, outside its quotes, are dropped.
    pub trim_space: bool,
    /// Whether a quoted field may hold the end of a record.
    pub multi_line: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Field<'a> {
    pub text: &'a [u8],
    /// Whether it was quoted or escaped.
    pub is_literal: bool,
    pub at: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Span {
    at: usize,
    start: usize,
    end: usize,
    is_quoted: bool,
    /// Whether `start` and `end` are in the record's own buffer.
    is_unescaped: bool,
}

/// One record after another of a text.
#[derive(Clone, Debug)]
pub(super) struct Record<'a> {
    text: &'a [u8],
    /// Without the terminator.
    pub span: Range<usize>,
    /// Where the next record starts.
    pub next: usize,
    fields: Vec<Span>,
    unescaped: Vec<u8>,
}

/// Why there is no record. The offsets are those of the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    NeedsMoreText,
    NeverClosed(usize),
    GoesOnAfterQuote(usize),
    TooManyFields,
}

impl<'a> Record<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, span: 0..0, next: 0, fields: Vec::new(), unescaped: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// A field past the last is empty.
    #[inline]
    pub fn field(&self, position: usize) -> Field<'_> {
        let span = self.fields.get(position).copied().unwrap_or_default();
        let text = if span.is_unescaped { &self.unescaped } else { self.text };
        Field { text: &text[span.start..span.end], is_literal: span.is_quoted || span.is_unescaped, at: span.at }
    }

    /// Trimmed, with U+FFFD for invalid bytes.
    pub fn texts(&self) -> Vec<String> {
        (0..self.len()).map(|position| String::from_utf8_lossy(self.field(position).text).trim().to_owned()).collect()
    }

    /// The number of fields, leaving out empty ones at the end.
    pub fn extent(&self) -> usize {
        self.fields.iter().rposition(|span| span.start < span.end).map_or(0, |last| last + 1)
    }

    /// Whether it holds only delimiters and spaces.
    pub fn is_blank(&self) -> bool {
        (0..self.len()).map(|at| self.field(at)).all(|field| !field.is_literal && field.text.trim_ascii().is_empty())
    }

    /// Whether a space follows each delimiter, except before quotes or nothing.
    pub fn is_spaced(&self) -> bool {
        let mut bare =
            (1..self.len()).map(|at| self.field(at)).filter(|field| !field.is_literal && !field.text.is_empty());
        bare.clone().next().is_some() && bare.all(|field| field.text.starts_with(b" "))
    }

    /// Reads the record that starts at `start`. `is_last` says that no more text follows.
    pub fn read(&mut self, dialect: &Dialect, start: usize, is_last: bool) -> Result<(), Stop> {
        let text = self.text;
        let [end, other_end] = dialect.end_bytes();
        let delimiter = dialect.delimiter.first().copied().unwrap_or(end);
        let stops = [delimiter, end, other_end, dialect.unquoted_escape.unwrap_or(end)];
        let is_simple = dialect.delimiter.len() == 1 && dialect.terminator.is_none();
        self.fields.clear();
        self.unescaped.clear();
        let mut at = start;
        loop {
            if dialect.trim_space {
                at = dialect.after_padding(text, at);
            }
            let field_at = at;
            at = match text.get(at) {
                Some(&first) if Some(first) == dialect.quote => self.read_quoted(dialect, first, at, is_last)?,
                _ => self.read_unquoted(dialect, stops, at),
            };
            if is_simple && text.get(at) == Some(&delimiter) {
                at += 1;
            } else if let Some(length) = dialect.terminator_at(text, at).or((at == text.len()).then_some(0)) {
                (self.span, self.next) = (start..at, at + length);
                let may_go_on = length == 0 || (dialect.terminator.is_none() && text[at..] == *b"\r");
                return if may_go_on && !is_last { Err(Stop::NeedsMoreText) } else { Ok(()) };
            } else if dialect.is_delimiter_at(text, at) {
                at += dialect.delimiter.len();
            } else if !is_last && text.len() - at < MAX_DELIMITER_BYTES {
                return Err(Stop::NeedsMoreText);
            } else {
                return Err(Stop::GoesOnAfterQuote(field_at));
            }
            if self.fields.len() == MAX_CSV_FIELDS {
                return Err(Stop::TooManyFields);
            }
        }
    }

    /// Returns where the field ends.
    #[inline]
    fn read_unquoted(&mut self, dialect: &Dialect, stops: [u8; 4], start: usize) -> usize {
        let (text, first_unescaped) = (self.text, self.unescaped.len());
        let (mut at, mut copied_to) = (find(text, start, stops), start);
        while at < text.len() && !dialect.is_boundary_at(text, at) {
            let escaped =
                if Some(text[at]) == dialect.unquoted_escape { dialect.escapable_at(text, at + 1) } else { 0 };
            if escaped > 0 {
                self.unescaped.extend_from_slice(&text[copied_to..at]);
                copied_to = at + 1;
            }
            at = find(text, at + 1 + escaped, stops);
        }
        let mut end = at;
        while dialect.trim_space && end > copied_to && matches!(text[end - 1], b' ' | b'\t') {
            end -= 1;
        }
        self.push(Span { at: start, start, end, ..Span::default() }, copied_to, first_unescaped);
        at
    }

    /// Returns where the field ends, after its closing quote and any padding.
    fn read_quoted(&mut self, dialect: &Dialect, quote: u8, opening: usize, is_last: bool) -> Result<usize, Stop> {
        let (text, first_unescaped, start) = (self.text, self.unescaped.len(), opening + 1);
        let [end, other_end] = if dialect.multi_line { [quote; 2] } else { dialect.end_bytes() };
        let stops = [quote, dialect.escape.unwrap_or(quote), end, other_end];
        let (mut at, mut copied_to) = (start, start);
        loop {
            at = find(text, at, stops);
            let escaped = match text.get(at) {
                None if is_last => return Err(Stop::NeverClosed(opening)),
                None => return Err(Stop::NeedsMoreText),
                Some(&byte) if byte == quote && text.get(at + 1) != Some(&quote) => break,
                Some(&byte) if byte == quote => 1,
                Some(&byte) if Some(byte) == dialect.escape => dialect.escapable_at(text, at + 1),
                Some(_) if dialect.terminator_at(text, at).is_some() => return Err(Stop::NeverClosed(opening)),
                Some(_) => 0,
            };
            if escaped > 0 {
                self.unescaped.extend_from_slice(&text[copied_to..at]);
                copied_to = at + 1;
            }
            at += 1 + escaped;
        }
        self.push(
            Span { at: opening, start, end: at, is_quoted: true, is_unescaped: false },
            copied_to,
            first_unescaped,
        );
        Ok(dialect.after_padding(text, at + 1))
    }

    #[inline]
    fn push(&mut self, mut span: Span, copied_to: usize, first_unescaped: usize) {
        if copied_to > span.start {
            self.unescaped.extend_from_slice(&self.text[copied_to..span.end]);
            span = Span { start: first_unescaped, end: self.unescaped.len(), is_unescaped: true, ..span };
        }
        self.fields.push(span);
    }
}

impl Dialect {
    /// The bytes that can start a terminator.
    fn end_bytes(&self) -> [u8; 2] {
        self.terminator.as_ref().and_then(|bytes| bytes.first()).map_or(*b"\r\n", |&first| [first; 2])
    }

    /// Its length.
    #[inline]
    pub fn terminator_at(&self, text: &[u8], at: usize) -> Option<usize> {
        match (&self.terminator, text.get(at..)?) {
            (Some(terminator), rest) => rest.starts_with(terminator).then_some(terminator.len()),
            (None, [b'\r', b'\n', ..]) => Some(2),
            (None, [b'\r' | b'\n', ..]) => Some(1),
            _ => None,
        }
    }

    #[inline]
    pub fn is_delimiter_at(&self, text: &[u8], at: usize) -> bool {
        match self.delimiter[..] {
            [] => false,
            [only] => text.get(at) == Some(&only),
            _ => text.get(at..).is_some_and(|rest| rest.starts_with(&self.delimiter)),
        }
    }

    #[inline]
    pub(super) fn is_boundary_at(&self, text: &[u8], at: usize) -> bool {
        self.is_delimiter_at(text, at) || self.terminator_at(text, at).is_some()
    }

    /// The length of what an escape just before `at` makes data. Before anything else, as in `\N`, it is data itself.
    pub(super) fn escapable_at(&self, text: &[u8], at: usize) -> usize {
        let is_special = |byte: &u8| [self.quote, self.escape, self.unquoted_escape].contains(&Some(*byte));
        let is_single = text.get(at).is_some_and(is_special) || self.is_delimiter_at(text, at);
        self.terminator_at(text, at).unwrap_or(is_single.into())
    }

    #[inline]
    fn after_padding(&self, text: &[u8], mut at: usize) -> usize {
        while matches!(text.get(at), Some(b' ' | b'\t')) && !self.is_boundary_at(text, at) {
            at += 1;
        }
        at
    }

    /// The end of the line that `from` is on and the start of the next, whatever the quotes. `None` needs more text.
    pub(super) fn line(&self, text: &[u8], from: usize, is_last: bool) -> Option<(usize, usize)> {
        let mut at = find(text, from, self.end_bytes());
        while at < text.len() && self.terminator_at(text, at).is_none() {
            at = find(text, at + 1, self.end_bytes());
        }
        let next = at + self.terminator_at(text, at).unwrap_or(0);
        (is_last || next < text.len()).then_some((at, next))
    }
}
