//! Functions on text. Positions and lengths count characters, and positions start at 1.

use arrow::array::{ArrayRef, AsArray};

use super::call::{Call, Output};
use super::scalar::{BOOLEAN, Function, INT, TEXT, function};
use crate::error::{Error, Result};
use crate::types::ColumnType;

pub(super) const FUNCTIONS: &[Function] = &[
    function("CONCAT(text [, ...])", TEXT, |call| join(call, false)),
    function("CONCAT_WS(separator, text [, ...])", TEXT, |call| join(call, true)),
    function("UPPER(text)", TEXT, |call| map(call, str::to_uppercase)),
    function("LOWER(text)", TEXT, |call| map(call, str::to_lowercase)),
    function("INITCAP(text [, delimiters])", TEXT, initcap),
    function("CHR|CHAR(code_point)", TEXT, character),
    function("REVERSE(text)", TEXT, |call| map(call, |text| text.chars().rev().collect())),
    function("TRIM(text [, characters])", TEXT, |call| trim(call, true, true)),
    function("LTRIM(text [, characters])", TEXT, |call| trim(call, true, false)),
    function("RTRIM(text [, characters])", TEXT, |call| trim(call, false, true)),
    function("LENGTH|LEN(text)", INT, length),
    function("SUBSTR|SUBSTRING(text, start [, length])", TEXT, substr),
    function("LEFT(text, length)", TEXT, |call| end_of(call, first)),
    function("RIGHT(text, length)", TEXT, |call| end_of(call, last)),
    function("REPLACE(text, old [, new])", TEXT, replace),
    function("SPLIT_PART(text, delimiter, part)", TEXT, split_part),
    function("LPAD(text, length [, padding])", TEXT, |call| pad(call, true)),
    function("RPAD(text, length [, padding])", TEXT, |call| pad(call, false)),
    function("REPEAT(text, times)", TEXT, repeat),
    function("CONTAINS(text, part)", BOOLEAN, |call| test(call, |text, part| text.contains(part))),
    function("STARTSWITH(text, prefix)", BOOLEAN, |call| test(call, |text, part| text.starts_with(part))),
    function("ENDSWITH(text, suffix)", BOOLEAN, |call| test(call, |text, part| text.ends_with(part))),
    function("POSITION|CHARINDEX(part, text [, start])", INT, position),
];

/// What ends a word for INITCAP, unless it is told otherwise.
const WORD_DELIMITERS: &str = " \t\n\x0b\x0c\r!?@\"^#$&~_,.:;+-*%/|\\[](){}<>";

/// A count given by the user; a negative one is zero.
pub(super) fn count(value: i64) -> usize {
    usize::try_from(value).unwrap_or(0)
}

/// Splits after some characters, or at the end if there are fewer.
pub(super) fn split_after(text: &str, characters: usize) -> (&str, &str) {
    let bytes = characters.min(text.len());
    if text.as_bytes()[..bytes].is_ascii() {
        return text.split_at(bytes);
    }
    text.split_at(text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset))
}

fn first(text: &str, characters: usize) -> &str {
    split_after(text, characters).0
}

fn last(text: &str, characters: usize) -> &str {
    split_after(text, text.chars().count().saturating_sub(characters)).1
}

fn join(call: &Call, separated: bool) -> Result<ArrayRef> {
    let separator = if separated { Some(call.text(0)?) } else { None };
    let parts = (usize::from(separated)..call.count()).map(|index| call.text(index)).collect::<Result<Vec<_>>>()?;
    call.texts(|row, output| {
        for (index, part) in parts.iter().enumerate() {
            if let (Some(separator), 1..) = (&separator, index) {
                output.push(separator.at(row))?;
            }
            output.push(part.at(row))?;
        }
        Ok(())
    })
}

fn map(call: &Call, change: fn(&str) -> String) -> Result<ArrayRef> {
    let text = call.text(0)?;
    call.texts(|row, output| output.push(&change(text.at(row))))
}

fn initcap(call: &Call) -> Result<ArrayRef> {
    let (text, delimiters) = (call.text(0)?, call.text_or(1, WORD_DELIMITERS)?);
    call.texts(|row, output| {
        text.at(row).split_inclusive(|character| delimiters.at(row).contains(character)).try_for_each(|word| {
            let (initial, rest) = split_after(word, 1);
            output.push(&initial.to_uppercase())?;
            output.push(&rest.to_lowercase())
        })
    })
}

fn character(call: &Call) -> Result<ArrayRef> {
    let codes = call.int(0)?;
    call.texts(|row, output| {
        let code = codes.at(row);
        let character = u32::try_from(code).ok().and_then(char::from_u32).ok_or_else(|| {
            Error::invalid(format!("{code} is not a character's code; give 0 to 1114111, but not 55296 to 57343"))
        })?;
        output.push(character.encode_utf8(&mut [0; 4]))
    })
}

fn test(call: &Call, holds: fn(&str, &str) -> bool) -> Result<ArrayRef> {
    let (text, part) = (call.text(0)?, call.text(1)?);
    call.booleans(|row| Ok(holds(text.at(row), part.at(row))))
}

fn trim(call: &Call, start: bool, end: bool) -> Result<ArrayRef> {
    let (text, characters) = (call.text(0)?, call.text_or(1, " ")?);
    call.texts(|row, output| {
        let unwanted = |character| characters.at(row).contains(character);
        let text = if start { text.at(row).trim_start_matches(unwanted) } else { text.at(row) };
        output.push(if end { text.trim_end_matches(unwanted) } else { text })
    })
}

fn length(call: &Call) -> Result<ArrayRef> {
    if let ColumnType::Binary { .. } = call.type_of(0) {
        let bytes = call.argument(0, ColumnType::BINARY)?;
        return call.ints(|row| Ok(bytes.as_binary::<i32>().value_length(row).into()));
    }
    let text = call.text(0)?;
    call.ints(|row| Ok(text.at(row).chars().count() as i64))
}

fn substr(call: &Call) -> Result<ArrayRef> {
    let (text, start, length) = (call.text(0)?, call.int(1)?, call.int_or(2, i64::MAX)?);
    call.texts(|row, output| {
        let (text, start) = (text.at(row), start.at(row));
        let skipped = if start < 0 { text.chars().count() as i64 + start } else { (start - 1).max(0) };
        let Ok(skipped) = usize::try_from(skipped) else { return Ok(()) };
        output.push(first(split_after(text, skipped).1, count(length.at(row))))
    })
}

fn end_of(call: &Call, cut: fn(&str, usize) -> &str) -> Result<ArrayRef> {
    let (text, length) = (call.text(0)?, call.int(1)?);
    call.texts(|row, output| output.push(cut(text.at(row), count(length.at(row)))))
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let (text, old, new) = (call.text(0)?, call.text(1)?, call.text_or(2, "")?);
    call.texts(|row, output| {
        if old.at(row).is_empty() {
            return output.push(text.at(row));
        }
        text.at(row).split(old.at(row)).enumerate().try_for_each(|(index, kept)| {
            output.push(if index == 0 { "" } else { new.at(row) })?;
            output.push(kept)
        })
    })
}

fn split_part(call: &Call) -> Result<ArrayRef> {
    let (text, delimiter, part) = (call.text(0)?, call.text(1)?, call.int(2)?);
    call.texts(|row, output| {
        let (text, delimiter, part) = (text.at(row), delimiter.at(row), part.at(row));
        if delimiter.is_empty() {
            return output.push(if (-1..=1).contains(&part) { text } else { "" });
        }
        // Searching from the right would split differently where delimiters overlap.
        let index = if part < 0 { text.split(delimiter).count() as i64 + part } else { (part - 1).max(0) };
        output.push(usize::try_from(index).ok().and_then(|index| text.split(delimiter).nth(index)).unwrap_or(""))
    })
}

fn pad(call: &Call, before: bool) -> Result<ArrayRef> {
    let (text, length, padding) = (call.text(0)?, call.int(1)?, call.text_or(2, " ")?);
    call.texts(|row, output| {
        let (length, padding) = (count(length.at(row)), padding.at(row));
        let text = first(text.at(row), length);
        let fill = |output: &mut Output| {
            let (missing, width) = (length - text.chars().count(), padding.chars().count().max(1));
            output.repeat(padding, missing / width)?;
            output.push(first(padding, missing % width))
        };
        if before {
            fill(output).and_then(|()| output.push(text))
        } else {
            output.push(text).and_then(|()| fill(output))
        }
    })
}

fn repeat(call: &Call) -> Result<ArrayRef> {
    let (text, times) = (call.text(0)?, call.int(1)?);
    call.texts(|row, output| output.repeat(text.at(row), count(times.at(row))))
}

/// Splits before the character at a position that the user gave; `None` if that is past the end.
pub(super) fn split_at_position(text: &str, position: i64) -> Result<Option<(&str, &str)>> {
    if position < 1 {
        return Err(Error::invalid(format!("the position {position} is not valid; the first character is at 1")));
    }
    let (before, rest) = split_after(text, count(position - 1));
    Ok((!rest.is_empty() || before.chars().count() == count(position - 1)).then_some((before, rest)))
}

fn position(call: &Call) -> Result<ArrayRef> {
    let (part, text, start) = (call.text(0)?, call.text(1)?, call.int_or(2, 1)?);
    call.ints(|row| {
        let Some((_, rest)) = split_at_position(text.at(row), start.at(row))? else { return Ok(0) };
        Ok(rest.find(part.at(row)).map_or(0, |offset| start.at(row) + rest[..offset].chars().count() as i64))
    })
}
