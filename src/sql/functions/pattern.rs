//! Functions on regular expressions.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::nullif;
use quick_cache::sync::Cache;
use regex::{Captures, Regex, RegexBuilder};

use super::call::{Call, Output, Prepared, quoted};
use super::scalar::{BOOLEAN, Function, INT, TEXT, function};
use super::text::{count, split_at_position};
use crate::error::{Error, Result};
use crate::limits::{MAX_PATTERN_BYTES, at_most};

pub(super) const FUNCTIONS: &[Function] = &[
    function("REGEXP_LIKE|RLIKE(text, pattern [, parameters])", BOOLEAN, like),
    function("REGEXP_COUNT(text, pattern [, position, parameters])", INT, count_matches),
    function("REGEXP_SUBSTR(text, pattern [, position, occurrence, parameters, group])", TEXT, substr),
    function("REGEXP_REPLACE(text, pattern [, replacement, position, occurrence, parameters])", TEXT, replace),
];

/// Compiling costs more than matching a batch, so expressions outlive batches.
static COMPILED: LazyLock<Cache<(String, String, bool), Arc<Regex>>> = LazyLock::new(|| Cache::new(64));

fn compile(pattern: &str, parameters: &str, whole: bool) -> Result<Regex> {
    at_most(MAX_PATTERN_BYTES, pattern.len(), "bytes in a pattern", "shorten it")?;
    if let Some(unknown) = parameters.chars().find(|parameter| !"cimes".contains(*parameter)) {
        return Err(Error::invalid(format!("'{unknown}' is not a parameter; use c, i, m, e or s")));
    }
    let build = |source: &str| {
        let built = RegexBuilder::new(source)
            .case_insensitive(parameters.rfind('i') > parameters.rfind('c'))
            .multi_line(parameters.contains('m'))
            .dot_matches_new_line(parameters.contains('s'))
            .build();
        built.map_err(|error| {
            let report = error.to_string();
            let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::invalid(format!("{} is not a valid regular expression ({cause}); correct it", quoted(pattern)))
        })
    };
    // Checked alone first, or `a)|(b` would escape from the anchors.
    let alone = build(pattern)?;
    if whole { build(&format!(r"\A(?:{pattern})\z")) } else { Ok(alone) }
}

fn patterns(call: &Call, parameters_at: usize, whole: bool) -> Result<Prepared<Arc<Regex>>> {
    let (pattern, parameters) = (call.text(1)?, call.text_or(parameters_at, "")?);
    call.prepare(&[1, parameters_at], |row| {
        let key = (pattern.at(row).to_owned(), parameters.at(row).to_owned(), whole);
        COMPILED.get_or_insert_with(&key, || compile(&key.0, &key.1, whole).map(Arc::new))
    })
}

fn like(call: &Call) -> Result<ArrayRef> {
    let (text, pattern) = (call.text(0)?, patterns(call, 2, true)?);
    call.booleans(|row| Ok(pattern.at(row).is_match(text.at(row))))
}

fn count_matches(call: &Call) -> Result<ArrayRef> {
    let (text, pattern, position) = (call.text(0)?, patterns(call, 3, false)?, call.int_or(2, 1)?);
    call.ints(|row| {
        let searched = split_at_position(text.at(row), position.at(row))?;
        Ok(searched.map_or(0, |(_, rest)| pattern.at(row).find_iter(rest).count() as i64))
    })
}

fn occurrence_from(least: i64, occurrence: i64) -> Result<usize> {
    if occurrence < least {
        return Err(Error::invalid(format!("the occurrence {occurrence} is not valid; the first match is 1")));
    }
    Ok(count(occurrence))
}

fn existing_group(pattern: &Regex, group: i64) -> Result<usize> {
    usize::try_from(group).ok().filter(|&group| group < pattern.captures_len()).ok_or_else(|| {
        Error::invalid(format!(
            "{} has no group {group}; put the part you want in parentheses",
            quoted(pattern.as_str())
        ))
    })
}

fn substr(call: &Call) -> Result<ArrayRef> {
    let (text, pattern, position) = (call.text(0)?, patterns(call, 4, false)?, call.int_or(2, 1)?);
    let (occurrence, parameters, group) = (call.int_or(3, 1)?, call.text_or(4, "")?, call.int_or(5, 0)?);
    let mut unmatched = vec![true; call.rows];
    let matches = call.texts(|row, output| {
        let (pattern, skipped) = (pattern.at(row), occurrence_from(1, occurrence.at(row))? - 1);
        let first_group = !call.has(5) && parameters.at(row).contains('e') && pattern.captures_len() > 1;
        let group = if first_group { 1 } else { existing_group(pattern, group.at(row))? };
        let found = split_at_position(text.at(row), position.at(row))?.and_then(|(_, rest)| match group {
            0 => pattern.find_iter(rest).nth(skipped),
            _ => pattern.captures_iter(rest).nth(skipped)?.get(group),
        });
        unmatched[row] = found.is_none();
        output.push(found.map_or("", |found| found.as_str()))
    })?;
    Ok(nullif(&matches, &BooleanArray::from(unmatched))?)
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let (text, pattern, replacement) = (call.text(0)?, patterns(call, 5, false)?, call.text_or(2, "")?);
    let (position, occurrence) = (call.int_or(3, 1)?, call.int_or(4, 0)?);
    call.texts(|row, output| {
        let (pattern, replacement) = (pattern.at(row), replacement.at(row));
        let Some((before, rest)) = split_at_position(text.at(row), position.at(row))? else {
            return output.push(text.at(row));
        };
        let (skipped, replaced) = match occurrence_from(0, occurrence.at(row))? {
            0 => (0, usize::MAX),
            only => (only - 1, 1),
        };
        output.push(before)?;
        let mut copied = 0;
        for found in pattern.find_iter(rest).skip(skipped).take(replaced) {
            output.push(&rest[copied..found.start()])?;
            match replacement.contains('\\').then(|| pattern.captures_at(rest, found.start())).flatten() {
                Some(groups) => expand(replacement, pattern, &groups, output)?,
                None => output.push(replacement)?,
            }
            copied = found.end();
        }
        output.push(&rest[copied..])
    })
}

/// Writes a replacement in which `\1` stands for a group and `\\` for a backslash.
fn expand(mut replacement: &str, pattern: &Regex, groups: &Captures, output: &mut Output) -> Result<()> {
    while let Some((plain, escaped)) = replacement.split_once('\\') {
        output.push(plain)?;
        let (text, used) = match escaped.bytes().next() {
            Some(digit @ b'0'..=b'9') => {
                let group = groups.get(existing_group(pattern, (digit - b'0').into())?);
                (group.map_or("", |group| group.as_str()), 1)
            }
            next => ("\\", usize::from(next == Some(b'\\'))),
        };
        output.push(text)?;
        replacement = &escaped[used..];
    }
    output.push(replacement)
}
