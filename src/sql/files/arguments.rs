//! The options of `read_csv` and `read_json`. Whatever is `None` is worked out from the file.

use std::path::Path;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::text::{Charset, Input};
use super::values::{Caller, Conventions, DateOrder, DecimalMark};
use super::{SAMPLE_ROWS, paths};
use crate::error::{Error, Result};
use crate::sql::syntax;
use crate::types::variant::Duplicates;
use crate::types::{ColumnType, Identifier, display_name, suggestion};

#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    Csv,
    Json,
}

impl Function {
    fn name(self) -> &'static str {
        match self {
            Self::Csv => "read_csv",
            Self::Json => "read_json",
        }
    }

    fn options(self) -> Vec<&'static str> {
        let own = match self {
            Self::Csv => "decimal_separator delimiter header null_padding quote skip skip_footer trim_space",
            Self::Json => "allow_duplicate strip_outer_array",
        };
        ["all_varchar", "date_order", "encoding", "null_if", "sample_size", "types"]
            .into_iter()
            .chain(own.split(' '))
            .collect()
    }
}

/// Footer rows are held back in memory until the file ends.
const MAX_FOOTER_ROWS: usize = 100;

#[derive(Debug)]
pub(super) struct Arguments {
    pub delimiter: Option<u8>,
    pub quote: Option<u8>,
    pub trim_space: bool,
    pub skip_lines: Option<usize>,
    pub header_rows: Option<usize>,
    pub footer_rows: Option<usize>,
    pub null_padding: bool,
    pub strip_outer_array: bool,
    pub duplicates: Duplicates,
    charset: Charset,
    pub null_if: Option<String>,
    pub conventions: Conventions,
    pub sample_rows: usize,
    all_varchar: bool,
    types: Vec<(Identifier, ColumnType)>,
}

impl Arguments {
    pub fn parse(function: Function, named: &[(String, ScalarValue)]) -> Result<Self> {
        let mut options = Self {
            delimiter: None,
            quote: Some(b'"'),
            trim_space: true,
            skip_lines: None,
            header_rows: None,
            footer_rows: None,
            null_padding: false,
            null_if: None,
            strip_outer_array: true,
            duplicates: Duplicates::Refuse,
            charset: Charset::DEFAULT,
            conventions: Conventions::default(),
            sample_rows: SAMPLE_ROWS,
            all_varchar: false,
            types: Vec::new(),
        };
        for (position, (name, value)) in named.iter().enumerate() {
            if named[..position].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
                return Err(Error::invalid(format!("{} was given {name} twice; remove one", function.name())));
            }
            options.set(function, &name.to_lowercase(), value)?;
        }
        if options.delimiter.is_some() && options.delimiter == options.quote {
            return Err(Error::invalid("the delimiter and the quote of read_csv must differ"));
        }
        Ok(options)
    }

    fn set(&mut self, function: Function, name: &str, value: &ScalarValue) -> Result<()> {
        let (names, function) = (function.options(), function.name());
        let must_be =
            |what: &str| Error::invalid(format!("the option {name} of {function} must be {what}, not {value}"));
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
        match if names.contains(&name) { name } else { "" } {
            "allow_duplicate" => self.duplicates = if flag()? { Duplicates::KeepLast } else { Duplicates::Refuse },
            "encoding" => {
                let charset = text.and_then(Charset::named);
                self.charset =
                    charset.ok_or_else(|| must_be("a character set such as 'windows-1252' or 'utf-16le'"))?;
            }
            "strip_outer_array" => self.strip_outer_array = flag()?,
            "all_varchar" => self.all_varchar = flag()?,
            "date_order" => {
                self.conventions.date_order = Some(match text.map(str::to_uppercase).as_deref() {
                    Some("DMY") => DateOrder::Dmy,
                    Some("MDY") => DateOrder::Mdy,
                    Some("YMD") => DateOrder::Ymd,
                    _ => return Err(must_be("'DMY', 'MDY' or 'YMD'")),
                });
            }
            "decimal_separator" => {
                self.conventions.decimal_mark = Some(match text {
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
                self.types =
                    parse_types(list).map_err(|error| error.within(format_args!("the option types of {function}")))?;
            }
            _ => {
                let upper_names = names.iter().map(|name| name.to_uppercase()).collect::<Vec<_>>();
                let hint = suggestion(name, upper_names.iter().map(String::as_str));
                let names = names.join(", ");
                return Err(Error::invalid(format!("{function} has no option {name} (it has {names}){hint}")));
            }
        }
        Ok(())
    }

    pub fn open(&self, path: &Path) -> Result<Input> {
        Input::open(paths::open(path)?.0, None, self.charset, Caller::Function)
            .map_err(|error| error.within(path.display()))
    }

    /// The type that the options give each column of a file, if any.
    pub fn declared_types(&self, names: &[String], path: &Path) -> Result<Vec<Option<ColumnType>>> {
        let names = names.iter().map(String::as_str);
        let mut declared = vec![self.all_varchar.then_some(ColumnType::VARCHAR); names.len()];
        for (name, column_type) in &self.types {
            let position = name.find(names.clone()).ok_or_else(|| {
                let (path, hint) = (path.display(), suggestion(&name.text, names.clone()));
                Error::invalid(format!("types names the column {}, which {path} lacks{hint}", display_name(&name.text)))
            })?;
            declared[position] = Some(*column_type);
        }
        Ok(declared)
    }
}

fn parse_types(list: &str) -> Result<Vec<(Identifier, ColumnType)>> {
    let mut parser = syntax::parser(list)?;
    let columns = parser.parse_comma_separated(|parser| Ok((parser.parse_identifier()?, parser.parse_data_type()?)))?;
    parser.expect_token(&Token::EOF)?;
    columns.iter().map(|(name, written)| Ok((syntax::identifier(name), syntax::column_type(written)?))).collect()
}
