//! Divides a JSON object into its fields without building a tree.
//!
//! Only plain strings and numbers are read here. All else, and every error, is left to [`Datum::parse_first`].

use std::borrow::Cow;

use crate::sql::files::text::find;
use crate::types::variant::{Datum, Duplicates};

pub(super) struct Field<'a> {
    pub key: Cow<'a, [u8]>,
    /// The offset of the value.
    pub at: usize,
    pub value: Value<'a>,
}

/// The bytes have yet to be checked for being UTF-8.
pub(super) enum Value<'a> {
    String(&'a [u8]),
    Number(&'a [u8]),
    Other(Datum<'a>),
}

#[inline]
pub(super) fn after_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// Reads the object at `start`, and returns where it ends. `None` if no whole, valid object is there.
pub(super) fn read<'a>(
    text: &'a [u8],
    start: usize,
    duplicates: Duplicates,
    fields: &mut Vec<Field<'a>>,
) -> Option<usize> {
    fields.clear();
    let after = |at: usize, mark: u8| (text.get(at) == Some(&mark)).then(|| after_space(text, at + 1));
    let mut at = after(start, b'{')?;
    if text.get(at) == Some(&b'}') {
        return Some(at + 1);
    }
    loop {
        let (key, end) = match value(text, at, duplicates)? {
            (Value::String(key), end) => (Cow::Borrowed(key), end),
            (Value::Other(Datum::Text(key)), end) => (Cow::Owned(key.into_owned().into_bytes()), end),
            _ => return None,
        };
        at = after(after_space(text, end), b':')?;
        let (value, end) = value(text, at, duplicates)?;
        fields.push(Field { key, at, value });
        let end = after_space(text, end);
        if text.get(end) == Some(&b'}') {
            return Some(end + 1);
        }
        at = after(end, b',')?;
    }
}

#[inline]
fn value(text: &[u8], start: usize, duplicates: Duplicates) -> Option<(Value<'_>, usize)> {
    if *text.get(start)? == b'"' {
        let end = find(text, start + 1, *b"\"\\");
        let string = &text[start + 1..end];
        if text.get(end) == Some(&b'"') && string.iter().fold(true, |is_plain, &byte| is_plain & (byte >= b' ')) {
            return Some((Value::String(string), end + 1));
        }
    } else if let Some(end) = number_end(text, start) {
        return Some((Value::Number(&text[start..end]), end));
    }
    let (datum, length) = Datum::parse_first(&text[start..], duplicates).ok()?;
    Some((Value::Other(datum), start + length))
}

#[inline]
fn number_end(text: &[u8], start: usize) -> Option<usize> {
    let digits = |from: usize| {
        let count = text.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let first = start + usize::from(text[start] == b'-');
    let mut end = digits(first).filter(|&end| text[first] != b'0' || end == first + 1)?;
    if text.get(end) == Some(&b'.') {
        end = digits(end + 1)?;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        end = digits(end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}
