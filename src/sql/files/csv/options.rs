//! The options of `read_csv`. Whatever is `None` is worked out from the file.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::records::{Dialect, Field};
use super::spelling::{DateOrder, DecimalMark};
use crate::error::{Error, Result};
use crate::sql::syntax;
use crate::types::{ColumnType, Identifier, suggestion};

const NAMES: [&str; 13] = [
    "all_varchar",
    "date_order",
    "decimal_separator",
    "delimiter",
    "header",
    "null_if",
    "null_padding",
    "quote",
    "sample_size",
    "skip",
    "skip_footer",
    "trim_space",
    "types",
];
const DEFAULT_SAMPLE_ROWS: usize = 500_000;
/// Footer rows are held back in memory until the file ends.
const MAX_FOOTER_ROWS: usize = 100;

#[derive(Debug)]
pub(super) struct Options {
    pub delimiter: Option<u8>,
    quote: Option<u8>,
    trim_space: bool,
    pub skip_lines: Option<usize>,
    pub header_rows: Option<usize>,
    pub footer_rows: Option<usize>,
    pub null_padding: bool,
    null_if: Option<String>,
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    pub sample_rows: usize,
    pub all_varchar: bool,
    pub types: Vec<(Identifier, ColumnType)>,
}

impl Options {
    pub fn parse(named: &[(String, ScalarValue)]) -> Result<Self> {
        let mut options = Self {
            delimiter: None,
            quote: Some(b'"'),
            trim_space: true,
            skip_lines: None,
            header_rows: None,
            footer_rows: None,
            null_padding: false,
            null_if: None,
            decimal_mark: None,
            date_order: None,
            sample_rows: DEFAULT_SAMPLE_ROWS,
            all_varchar: false,
            types: Vec::new(),
        };
        for (position, (name, value)) in named.iter().enumerate() {
            if named[..position].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
                return Err(Error::invalid(format!("read_csv was given {name} twice; remove one")));
            }
            options.set(&name.to_lowercase(), value)?;
        }
        if options.delimiter.is_some() && options.delimiter == options.quote {
            return Err(Error::invalid("the delimiter and the quote of read_csv must differ"));
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &ScalarValue) -> Result<()> {
        let must_be = |what: &str| Error::invalid(format!("the option {name} of read_csv must be {what}, not {value}"));
        let text = value.try_as_str().flatten();
        let is_whole = value.data_type().is_integer() || matches!(value, ScalarValue::Decimal128(_, _, 0));
        let integer = match value.cast_to(&DataType::Int64) {
            Ok(ScalarValue::Int64(integer)) if is_whole => integer,
            _ => None,
        };
        let count = || integer.and_then(|n| usize::try_from(n).ok()).ok_or_else(|| must_be("a whole number from 0"));
        let flag = || match value {
            ScalarValue::Boolean(Some(flag)) => Ok(*flag),
            _ => Err(must_be("TRUE or FALSE")),
        };
        let character = || match text.map(str::as_bytes) {
            Some(&[byte]) if !matches!(byte, b'\r' | b'\n') => Ok(byte),
            _ => Err(must_be("one ASCII character")),
        };
        match name {
            "all_varchar" => self.all_varchar = flag()?,
            "date_order" => {
                self.date_order = Some(match text.map(str::to_uppercase).as_deref() {
                    Some("DMY") => DateOrder::Dmy,
                    Some("MDY") => DateOrder::Mdy,
                    Some("YMD") => DateOrder::Ymd,
                    _ => return Err(must_be("'DMY', 'MDY' or 'YMD'")),
                });
            }
            "decimal_separator" => {
                self.decimal_mark = Some(match text {
                    Some(".") => DecimalMark::Point,
                    Some(",") => DecimalMark::Comma,
                    _ => return Err(must_be("'.' or ','")),
                });
            }
            "delimiter" => self.delimiter = Some(character()?),
            "header" => self.header_rows = Some(count().or_else(|_| flag().map(usize::from))?),
            "null_if" => self.null_if = Some(text.ok_or_else(|| must_be("a string"))?.to_owned()),
            "null_padding" => self.null_padding = flag()?,
            "quote" => self.quote = if text == Some("") { None } else { Some(character()?) },
            "sample_size" if integer == Some(-1) => self.sample_rows = usize::MAX,
            "sample_size" => self.sample_rows = count()?,
            "skip" => self.skip_lines = Some(count()?),
            "skip_footer" if count()? > MAX_FOOTER_ROWS => return Err(must_be(&format!("at most {MAX_FOOTER_ROWS}"))),
            "skip_footer" => self.footer_rows = Some(count()?),
            "trim_space" => self.trim_space = flag()?,
            "types" => {
                let list = text.ok_or_else(|| must_be("a string such as 'zip VARCHAR, price NUMBER(9,2)'"))?;
                self.types = parse_types(list).map_err(|error| error.within("the option types of read_csv"))?;
            }
            _ => {
                let upper_names = NAMES.map(str::to_uppercase);
                let hint = suggestion(name, upper_names.iter().map(String::as_str));
                let names = NAMES.join(", ");
                return Err(Error::invalid(format!("read_csv has no option {name} (it has {names}){hint}")));
            }
        }
        Ok(())
    }

    pub fn dialect(&self, delimiter: u8) -> Dialect {
        Dialect { delimiter, quote: self.quote, trim_space: self.trim_space }
    }

    /// The field's text, unless it stands for NULL.
    pub fn value<'a>(&self, field: Field<'a>) -> Option<&'a str> {
        let is_null =
            (!field.quoted && matches!(field.text, "" | "\\N")) || self.null_if.as_deref() == Some(field.text);
        (!is_null).then_some(field.text)
    }
}

fn parse_types(list: &str) -> Result<Vec<(Identifier, ColumnType)>> {
    let mut parser = syntax::parser(list)?;
    let columns = parser.parse_comma_separated(|parser| Ok((parser.parse_identifier()?, parser.parse_data_type()?)))?;
    parser.expect_token(&Token::EOF)?;
    columns.iter().map(|(name, written)| Ok((syntax::identifier(name), syntax::column_type(written)?))).collect()
}
