//! The options of file formats: which exist, their defaults, and what they mean.

use std::fmt;

use super::compression::Compression;
use super::csv::{Blanks, CsvFormat, Dialect, MAX_DELIMITER_BYTES};
use super::json::JsonFormat;
use super::text::Charset;
use super::values::Formats;
use crate::catalog::OptionValue;
use crate::error::{Error, Result};
use crate::types::suggestion;
use crate::types::variant::Duplicates;

/// As SQL.
impl fmt::Display for OptionValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let literal = |text: &String| {
            let escapes = [("\\", "\\\\"), ("'", "''"), ("\n", "\\n"), ("\r", "\\r"), ("\t", "\\t")];
            format!("'{}'", escapes.iter().fold(text.clone(), |text, (from, to)| text.replace(from, to)))
        };
        match self {
            Self::Text(text) => f.write_str(&literal(text)),
            Self::Word(word) => f.write_str(word),
            Self::List(texts) => write!(f, "({})", texts.iter().map(literal).collect::<Vec<_>>().join(", ")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileType {
    Csv,
    Json,
    Parquet,
    Avro,
    Orc,
}

impl fmt::Display for FileType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

pub(crate) struct FormatOption {
    pub name: &'static str,
    pub value: OptionValue,
    pub default: OptionValue,
}

/// What an option takes, and its default.
#[derive(Clone, Copy)]
enum Takes {
    /// One of these words; the first is the default.
    Word(&'static [&'static str]),
    Count,
    /// A string, or this word for none. The word is the default if there is no other.
    Text(&'static str, Option<&'static str>),
    List(&'static [&'static str]),
}

const OFF: Takes = Takes::Word(&["FALSE", "TRUE"]);
const ON: Takes = Takes::Word(&["TRUE", "FALSE"]);
const AUTO: Takes = Takes::Text("AUTO", None);
const NONE: Takes = Takes::Text("NONE", None);

const OPTIONS: &[(&str, &[FileType], Takes)] = {
    use FileType::*;
    const TEXT: &[FileType] = &[Csv, Json];
    const PACKINGS: &[&str] = &["AUTO", "GZIP", "BZ2", "ZSTD", "DEFLATE", "RAW_DEFLATE", "SNAPPY", "NONE"];
    &[
        ("TYPE", &[Csv, Json, Parquet, Avro, Orc], Takes::Word(&["CSV", "JSON", "PARQUET", "AVRO", "ORC"])),
        ("COMPRESSION", TEXT, Takes::Word(PACKINGS)),
        ("COMPRESSION", &[Parquet], Takes::Word(&["AUTO", "SNAPPY", "ZSTD", "GZIP", "NONE"])),
        ("COMPRESSION", &[Avro], Takes::Word(&["AUTO", "GZIP", "BZ2", "ZSTD", "DEFLATE", "SNAPPY", "NONE"])),
        ("RECORD_DELIMITER", &[Csv], Takes::Text("NONE", Some("\n"))),
        ("FIELD_DELIMITER", &[Csv], Takes::Text("NONE", Some(","))),
        ("FIELD_OPTIONALLY_ENCLOSED_BY", &[Csv], Takes::Text("NONE", Some("\""))),
        ("ESCAPE", &[Csv], NONE),
        ("ESCAPE_UNENCLOSED_FIELD", &[Csv], NONE),
        ("SKIP_HEADER", &[Csv], Takes::Count),
        ("PARSE_HEADER", &[Csv], OFF),
        ("SKIP_BLANK_LINES", &[Csv], ON),
        ("ERROR_ON_COLUMN_COUNT_MISMATCH", &[Csv], ON),
        ("EMPTY_FIELD_AS_NULL", &[Csv], ON),
        ("NULL_IF", &[Csv], Takes::List(&["\\N"])),
        ("NULL_IF", &[Json, Parquet, Avro, Orc], Takes::List(&[])),
        ("TRIM_SPACE", &[Csv, Json, Parquet, Avro, Orc], OFF),
        ("MULTI_LINE", TEXT, ON),
        ("DATE_FORMAT", TEXT, AUTO),
        ("TIME_FORMAT", TEXT, AUTO),
        ("TIMESTAMP_FORMAT", TEXT, AUTO),
        ("BINARY_FORMAT", TEXT, Takes::Word(&["HEX", "UTF8"])),
        ("ENCODING", TEXT, Takes::Text("UTF8", None)),
        ("SKIP_BYTE_ORDER_MARK", TEXT, Takes::Word(&["TRUE"])),
        ("REPLACE_INVALID_CHARACTERS", TEXT, OFF),
        ("REPLACE_INVALID_CHARACTERS", &[Parquet, Avro, Orc], Takes::Word(&["FALSE"])),
        ("FILE_EXTENSION", TEXT, NONE),
        ("STRIP_OUTER_ARRAY", &[Json], OFF),
        ("STRIP_NULL_VALUES", &[Json], OFF),
        ("ALLOW_DUPLICATE", &[Json], OFF),
        ("IGNORE_UTF8_ERRORS", &[Json], OFF),
        ("ENABLE_OCTAL", &[Json], Takes::Word(&["FALSE"])),
        ("BINARY_AS_TEXT", &[Parquet], ON),
        ("SNAPPY_COMPRESSION", &[Parquet], ON),
        ("USE_LOGICAL_TYPE", &[Parquet], Takes::Word(&["TRUE"])),
        ("USE_VECTORIZED_SCANNER", &[Parquet], Takes::Word(&["TRUE"])),
    ]
};

impl Takes {
    fn default(self) -> OptionValue {
        match self {
            Self::Word(words) => OptionValue::Word(words[0].into()),
            Self::Count => OptionValue::Word("0".into()),
            Self::Text(_, Some(text)) => OptionValue::Text(text.into()),
            Self::Text(word, None) => OptionValue::Word(word.into()),
            Self::List(texts) => OptionValue::List(texts.iter().map(|&text| text.into()).collect()),
        }
    }

    /// The value in its one spelling.
    fn check(self, name: &str, value: &OptionValue) -> Result<OptionValue> {
        use OptionValue::{List, Text, Word};
        let checked = match (self, value) {
            (Self::Word(words), Word(text) | Text(text)) => {
                let text = text.to_uppercase().replace("BZIP2", "BZ2").replace("UTF-8", "UTF8");
                words.contains(&text.as_str()).then_some(Word(text))
            }
            (Self::Count, Word(text) | Text(text)) => text.parse::<u32>().ok().map(|count| Word(count.to_string())),
            (Self::Text(word, _), Word(text) | Text(text)) if text.eq_ignore_ascii_case(word) || text.is_empty() => {
                Some(Word(word.into()))
            }
            (Self::Text(..), Text(text)) => Some(Text(text.clone())),
            (Self::Text(..), Word(text)) if name == "ENCODING" => Some(Text(text.clone())),
            (Self::List(_), List(_)) => Some(value.clone()),
            (Self::List(_), Text(text)) => Some(List(vec![text.clone()])),
            _ => None,
        };
        checked.ok_or_else(|| {
            let allowed = match self {
                Self::Word(words) => words.join(" or "),
                Self::Count => "a whole number from 0".into(),
                Self::Text(word, _) => format!("a string or {word}"),
                Self::List(_) => "a list of strings, such as ('', 'n/a')".into(),
            };
            Error::invalid(format!("{name} = {value} is not supported; it must be {allowed}"))
        })
    }
}

/// Options that exist for their type of file, with values of the right kinds.
#[derive(Clone, Debug)]
pub(super) struct Options {
    pub file_type: FileType,
    given: Vec<(&'static str, OptionValue)>,
}

impl Options {
    pub fn new(given: &[(String, OptionValue)]) -> Result<Self> {
        let mut options = Self { file_type: FileType::Csv, given: Vec::new() };
        let (types, others): (Vec<_>, Vec<_>) = given.iter().partition(|(name, _)| name.eq_ignore_ascii_case("TYPE"));
        for (name, value) in types.into_iter().chain(others) {
            let Some((name, takes)) = options.known().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
                let (name, file_type) = (name.to_uppercase(), options.file_type);
                let hint = match OPTIONS.iter().find(|(other, ..)| *other == name) {
                    Some((_, types, _)) => format!("; remove it, or set TYPE = {}", types[0]),
                    None => suggestion(&name, options.known().map(|(known, _)| known)),
                };
                return Err(Error::invalid(format!("a {file_type} file format has no option {name}{hint}")));
            };
            if options.is_given(name) {
                return Err(Error::invalid(format!("the file format has {name} twice; remove one")));
            }
            options.given.push((name, takes.check(name, value)?));
            let file_type = OPTIONS[0].1.iter().find(|file_type| options.is("TYPE", &file_type.to_string()));
            options.file_type = file_type.copied().unwrap_or(FileType::Csv);
        }
        if options.text("FILE_EXTENSION").is_some_and(|text| text.contains(['/', '\\', '\0']) || text.ends_with('.')) {
            return Err(Error::invalid("FILE_EXTENSION must be the end of a file's name, such as 'txt'"));
        }
        Ok(options)
    }

    fn known(&self) -> impl Iterator<Item = (&'static str, Takes)> + use<> {
        let file_type = self.file_type;
        OPTIONS.iter().filter(move |(_, types, _)| types.contains(&file_type)).map(|&(name, _, takes)| (name, takes))
    }

    pub fn list(&self) -> Vec<FormatOption> {
        self.known()
            .filter_map(|(name, takes)| Some(FormatOption { name, value: self.get(name)?, default: takes.default() }))
            .collect()
    }

    fn is_given(&self, name: &str) -> bool {
        self.given.iter().any(|(given, _)| *given == name)
    }

    /// `None` if this type of file has no such option.
    fn get(&self, name: &str) -> Option<OptionValue> {
        let given = self.given.iter().find(|(given, _)| *given == name).map(|(_, value)| value.clone());
        given.or_else(|| self.known().find(|(known, _)| *known == name).map(|(_, takes)| takes.default()))
    }

    fn is(&self, name: &str, word: &str) -> bool {
        matches!(self.get(name), Some(OptionValue::Word(value)) if value == word)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.is(name, "TRUE")
    }

    pub fn text(&self, name: &str) -> Option<String> {
        if let Some(OptionValue::Text(text)) = self.get(name) { Some(text) } else { None }
    }

    pub fn null_if(&self) -> Vec<String> {
        if let Some(OptionValue::List(texts)) = self.get("NULL_IF") { texts } else { Vec::new() }
    }

    /// `None` is AUTO.
    pub fn compression(&self) -> Option<Compression> {
        use Compression::*;
        let packings =
            [("GZIP", Gzip), ("BZ2", Bzip2), ("ZSTD", Zstd), ("DEFLATE", Deflate), ("RAW_DEFLATE", RawDeflate)];
        let mut packings = packings.into_iter().chain([("SNAPPY", Snappy), ("NONE", None)]);
        packings.find(|(word, _)| self.is("COMPRESSION", word)).map(|(_, compression)| compression)
    }

    pub fn parquet_codec(&self) -> parquet::basic::Compression {
        use parquet::basic::Compression::{GZIP, SNAPPY, UNCOMPRESSED, ZSTD};
        match self.compression() {
            Some(Compression::Gzip) => GZIP(Default::default()),
            Some(Compression::Zstd) => ZSTD(Default::default()),
            Some(Compression::None) => UNCOMPRESSED,
            None if !self.flag("SNAPPY_COMPRESSION") => UNCOMPRESSED,
            _ => SNAPPY,
        }
    }

    pub fn charset(&self) -> Result<Charset> {
        let label = self.text("ENCODING").unwrap_or_else(|| "UTF8".into());
        let charset = Charset::named(&label).ok_or_else(|| {
            Error::invalid(format!(
                "ENCODING = '{label}' is not supported; name one such as 'WINDOWS-1252' or 'UTF-16LE'"
            ))
        })?;
        Ok(Charset {
            replaces_invalid: self.flag("REPLACE_INVALID_CHARACTERS") || self.flag("IGNORE_UTF8_ERRORS"),
            ..charset
        })
    }

    pub fn formats(&self) -> Formats {
        let [date, time, timestamp] = ["DATE_FORMAT", "TIME_FORMAT", "TIMESTAMP_FORMAT"].map(|name| self.text(name));
        Formats { date, time, timestamp, binary_is_text: self.is("BINARY_FORMAT", "UTF8") }
    }

    pub fn json(&self) -> JsonFormat {
        JsonFormat {
            strip_outer_array: self.flag("STRIP_OUTER_ARRAY"),
            strip_null_values: self.flag("STRIP_NULL_VALUES"),
            multi_line: self.flag("MULTI_LINE"),
            duplicates: if self.flag("ALLOW_DUPLICATE") { Duplicates::KeepLast } else { Duplicates::Refuse },
        }
    }

    /// A character may also be written by its code, as in `'0x1f'`.
    fn mark(&self, name: &str, max_bytes: usize) -> Result<Option<String>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let code = text.strip_prefix("0x").and_then(|hex| u8::from_str_radix(hex, 16).ok()).map(char::from);
        let text =
            code.map_or_else(|| text.replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r"), String::from);
        if text.len() > max_bytes {
            let most = if max_bytes == 1 { "one ASCII character".into() } else { format!("at most {max_bytes} bytes") };
            return Err(Error::invalid(format!("{name} must be {most}")));
        }
        Ok(Some(text))
    }

    pub fn csv(&self) -> Result<CsvFormat> {
        let byte = |name| Ok::<_, Error>(self.mark(name, 1)?.and_then(|text| text.bytes().next()));
        let terminator = self.mark("RECORD_DELIMITER", MAX_DELIMITER_BYTES)?;
        let terminator =
            terminator.ok_or_else(|| Error::unsupported("RECORD_DELIMITER = NONE is not supported; name one"))?;
        let quote = byte("FIELD_OPTIONALLY_ENCLOSED_BY")?;
        let dialect = Dialect {
            delimiter: self.mark("FIELD_DELIMITER", MAX_DELIMITER_BYTES)?.unwrap_or_default().into_bytes(),
            terminator: (!matches!(&*terminator, "\n" | "\r\n" | "\r")).then(|| terminator.clone().into_bytes()),
            quote,
            escape: byte("ESCAPE")?.filter(|&escape| Some(escape) != quote),
            unquoted_escape: byte("ESCAPE_UNENCLOSED_FIELD")?,
            trim_space: self.flag("TRIM_SPACE"),
            multi_line: self.flag("MULTI_LINE"),
        };
        let (delimiter, ends) = (&dialect.delimiter, terminator.as_bytes());
        let mut marks = [quote, dialect.escape, dialect.unquoted_escape].into_iter().flatten();
        if marks.any(|mark| delimiter.contains(&mark) || ends.contains(&mark))
            || (0..delimiter.len()).any(|at| dialect.terminator_at(delimiter, at).is_some())
            || dialect.is_delimiter_at(ends, 0)
        {
            return Err(Error::invalid("FIELD_DELIMITER, RECORD_DELIMITER, the quote and the escapes must all differ"));
        }
        let skip_header = self.get("SKIP_HEADER").and_then(|count| count.to_string().parse().ok()).unwrap_or(0);
        let (parse_header, empty_is_null) = (self.flag("PARSE_HEADER"), self.flag("EMPTY_FIELD_AS_NULL"));
        if parse_header && skip_header > 0 {
            return Err(Error::invalid("PARSE_HEADER finds the header itself; remove SKIP_HEADER"));
        }
        // Where NULL is written as nothing, bare delimiters are the only way to write a row of NULLs.
        let has_word_for_null = self.null_if().first().is_some_and(|first| !first.is_empty());
        let blanks = match self.flag("SKIP_BLANK_LINES") {
            true if has_word_for_null && empty_is_null => Blanks::Rows,
            true => Blanks::Lines,
            false => Blanks::None,
        };
        let (is_delimiter_stated, checks_count) =
            (self.is_given("FIELD_DELIMITER"), self.flag("ERROR_ON_COLUMN_COUNT_MISMATCH"));
        Ok(CsvFormat {
            dialect,
            is_delimiter_stated,
            is_trimming_stated: self.is_given("TRIM_SPACE"),
            terminator,
            skip_header,
            parse_header,
            blanks,
            empty_is_null,
            checks_count,
        })
    }
}
