//! JSON text, read and written with every digit of its numbers.

use std::fmt::{self, Write};

use arrow::array::{Array, StringArray};
use hifijson::num::LexWrite as _;
use hifijson::str::LexAlloc as _;
use hifijson::token::Lex as _;
use hifijson::{Expect, Read as _, SliceLexer};

use super::datum::check_depth;
use super::{Datum, Duplicates, Variants};
use crate::error::Error;

const MAX_DIGITS: u32 = 38;

/// The JSON text of each value in a `VARIANT`, `OBJECT` or `ARRAY` column that a scan or a query returned.
///
/// Fails on a column of any other type.
pub fn json_texts(column: &dyn Array) -> Result<StringArray, Error> {
    let misfit = || Error::invalid(format!("a column of {} holds no VARIANTs; pass one that does", column.data_type()));
    let values = Variants::of(column).ok_or_else(misfit)?.iter();
    values.map(|value| value.map(|value| Datum::read(value).map(|datum| datum.to_string())).transpose()).collect()
}

/// Why text is not JSON, and where.
#[derive(Debug)]
pub(crate) struct JsonError {
    /// The bytes read before the fault was seen. If that is all of them, more text might mend it.
    pub offset: usize,
    pub error: Error,
}

struct Fault(Error);

impl<Cause: Into<hifijson::Error>> From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Self(Error::invalid(format!("invalid JSON: {}", cause.into())))
    }
}

impl<'a> Datum<'a> {
    /// Reads text that is exactly one value.
    pub fn parse(text: &'a [u8], duplicates: Duplicates) -> Result<Self, JsonError> {
        let (datum, end) = Self::parse_first(text, duplicates)?;
        match text[end..].iter().position(|byte| !byte.is_ascii_whitespace()) {
            Some(more) => Err(JsonError { offset: end + more, error: Fault::from(Expect::Eof).0 }),
            None => Ok(datum),
        }
    }

    /// Reads the value that the text begins with, and says where that ends.
    pub fn parse_first(text: &'a [u8], duplicates: Duplicates) -> Result<(Self, usize), JsonError> {
        let mut lexer = SliceLexer::new(text);
        let outcome = value(&mut lexer, duplicates, 0);
        let offset = text.len() - lexer.as_slice().len();
        outcome.map(|datum| (datum, offset)).map_err(|Fault(error)| JsonError { offset, error })
    }
}

fn value<'a>(lexer: &mut SliceLexer<'a>, duplicates: Duplicates, depth: usize) -> Result<Datum<'a>, Fault> {
    Ok(match lexer.ws_peek().ok_or(Expect::Value)? {
        b'"' => Datum::Text(lexer.discarded().str_string()?),
        b'0'..=b'9' | b'-' if !lexer.as_slice().starts_with(b"-I") => number(lexer.num_string().validated()?.0)?,
        b'[' => {
            check_depth(depth + 1).map_err(Fault)?;
            let mut items = Vec::new();
            lexer.discarded().seq(b']', SliceLexer::ws_peek, |_, lexer| {
                value(lexer, duplicates, depth + 1).map(|item| items.push(item))
            })?;
            Datum::Array(items)
        }
        b'{' => {
            check_depth(depth + 1).map_err(Fault)?;
            let mut pairs = Vec::with_capacity(8);
            lexer.discarded().seq(b'}', SliceLexer::ws_peek, |next, lexer| {
                lexer.expect(|_| Some(next), b'"').ok_or(Expect::String)?;
                let key = lexer.str_string()?;
                lexer.expect(SliceLexer::ws_peek, b':').ok_or(Expect::Colon)?;
                value(lexer, duplicates, depth + 1).map(|value| pairs.push((key, value)))
            })?;
            pairs.retain(|(_, value)| !matches!(value, Datum::Undefined));
            Datum::object(pairs, duplicates).map_err(Fault)?
        }
        _ => word(lexer)?,
    })
}

/// Beyond JSON's own, the words that `Display` writes, as Snowflake and Python do.
fn word(lexer: &mut SliceLexer<'_>) -> Result<Datum<'static>, Fault> {
    let rest = lexer.as_slice();
    let length = rest.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'-').count();
    lexer.strip_prefix(&rest[..length]);
    Ok(match &rest[..length] {
        b"null" => Datum::Null,
        b"true" => Datum::Boolean(true),
        b"false" => Datum::Boolean(false),
        b"undefined" => Datum::Undefined,
        b"NaN" => Datum::Float(f64::NAN),
        b"Infinity" => Datum::Float(f64::INFINITY),
        b"-Infinity" => Datum::Float(f64::NEG_INFINITY),
        _ => return Err(Expect::Value.into()),
    })
}

/// Exact, unless it has an exponent or more digits than any NUMBER.
fn number(text: &str) -> Result<Datum<'static>, Fault> {
    let exact = || {
        let (whole, fraction) =
            text.trim_start_matches('-').split_once('.').unwrap_or((text.trim_start_matches('-'), ""));
        let fraction = fraction.trim_end_matches('0');
        let size = whole
            .bytes()
            .chain(fraction.bytes())
            .try_fold(0i128, |size, byte| size.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into()))?;
        let fits = size < 10i128.pow(MAX_DIGITS) && fraction.len() < MAX_DIGITS as usize;
        fits.then(|| Datum::Number {
            digits: if text.starts_with('-') { -size } else { size },
            scale: fraction.len() as u8,
        })
    };
    let float = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(Datum::Float);
    let too_large = || Fault(Error::invalid("a number is too large even for FLOAT; write it as a string"));
    exact().or_else(float).ok_or_else(too_large)
}

/// Compact JSON. A float has an exponent, so that it reads back as one; dates, times and bytes become strings.
impl fmt::Display for Datum<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::to_string(text).map_err(|_| fmt::Error);
        let fraction = |nanos: u32| if nanos == 0 { ".000" } else { "" };
        match self {
            Self::Null => f.write_str("null"),
            Self::Undefined => f.write_str("undefined"),
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Number { digits, scale: 0 } => write!(f, "{digits}"),
            Self::Number { digits, scale } => {
                let (size, unit, width) = (digits.unsigned_abs(), 10u128.pow((*scale).into()), usize::from(*scale));
                write!(f, "{}{}.{:0width$}", if *digits < 0 { "-" } else { "" }, size / unit, size % unit)
            }
            Self::Float(value) if value.is_infinite() => {
                f.write_str(if *value < 0.0 { "-Infinity" } else { "Infinity" })
            }
            Self::Float(value) => write!(f, "{value:e}"),
            Self::Text(text) => f.write_str(&quoted(text)?),
            Self::Binary(bytes) => {
                f.write_char('"')?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02X}"))?;
                f.write_char('"')
            }
            Self::Date(date) => write!(f, "\"{date}\""),
            Self::Time(time) => write!(f, "\"{time}\""),
            Self::Timestamp(time) => write!(f, "\"{time}{}\"", fraction(time.and_utc().timestamp_subsec_nanos())),
            Self::Instant(time) => {
                write!(f, "\"{}{} +0000\"", time.naive_utc(), fraction(time.timestamp_subsec_nanos()))
            }
            Self::Array(items) => {
                f.write_char('[')?;
                items
                    .iter()
                    .enumerate()
                    .try_for_each(|(nth, item)| write!(f, "{}{item}", if nth > 0 { "," } else { "" }))?;
                f.write_char(']')
            }
            Self::Object(pairs) => {
                f.write_char('{')?;
                for (nth, (key, value)) in pairs.iter().enumerate() {
                    write!(f, "{}{}:{value}", if nth > 0 { "," } else { "" }, quoted(key)?)?;
                }
                f.write_char('}')
            }
        }
    }
}
