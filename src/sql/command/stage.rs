//! The grammar of stages, file formats and pipes, of their options, and of PUT, GET, LIST and REMOVE.

use datafusion::sql::sqlparser::tokenizer::Token;

use super::{Command, Cursor};
use crate::catalog::{FormatOptions, ObjectKind, OptionValue};
use crate::error::{Error, Result};
use crate::sql::secrets;
use crate::types::Identifier;

/// Any number of `NAME = value`.
#[derive(Clone, Default)]
pub(crate) struct FileClauses {
    pub format: Option<FormatOptions>,
    pub files: Option<Vec<String>>,
    /// Each column, with the METADATA$ column that fills it.
    pub metadata: Vec<(Identifier, String)>,
    /// Those of `COPY_OPTIONS = (…)` among them.
    pub others: Vec<(String, String)>,
    pub has_copy_options: bool,
}

/// What CREATE or ALTER … SET says of an object.
pub(crate) enum FileObject {
    Stage(FileClauses),
    Format(FormatOptions),
    /// With the text of its COPY, when it is created.
    Pipe(Vec<(String, String)>, Option<String>),
}

pub(crate) struct FileCommand {
    pub action: FileAction,
    pub location: String,
    pub options: Vec<(String, String)>,
}

pub(crate) enum FileAction {
    Put { from_url: String },
    Get { to_url: String },
    List,
    Remove,
}

fn twice<T>(name: &str) -> Result<T> {
    Err(Error::invalid(format!("{name} is given twice; give it once")))
}

impl Cursor<'_> {
    /// What follows PUT, GET, LIST, LS, REMOVE or RM.
    pub(super) fn file_command(&mut self, verb: &str) -> Result<Command> {
        let (action, location) = match verb {
            "PUT" => (FileAction::Put { from_url: self.url()? }, self.location()?),
            "GET" => self.location().and_then(|location| Ok((FileAction::Get { to_url: self.url()? }, location)))?,
            "LIST" | "LS" => (FileAction::List, self.location()?),
            _ => (FileAction::Remove, self.location()?),
        };
        Ok(Command::Files(FileCommand { action, location, options: self.simple_options()? }))
    }

    fn url(&mut self) -> Result<String> {
        if self.at_string() { self.string() } else { self.expected("a local path, such as file:///data/") }
    }

    /// A URL in its place is refused where the location is resolved.
    pub(super) fn location(&mut self) -> Result<String> {
        if self.at_string() { self.string() } else { self.expected("a stage, such as @name/path, @%table or @~") }
    }

    pub(super) fn file_object(&mut self, kind: ObjectKind, is_new: bool) -> Result<FileObject> {
        Ok(match kind {
            ObjectKind::Stage => FileObject::Stage(self.file_clauses()?),
            ObjectKind::FileFormat => FileObject::Format(self.format_options()?),
            _ if is_new => {
                let options = self.simple_options()?;
                self.expect("AS")?;
                FileObject::Pipe(options, Some(self.with_text(Self::copy_into_table)?.1))
            }
            _ => FileObject::Pipe(self.simple_options()?, None),
        })
    }

    fn option_name(&mut self) -> Result<Option<String>> {
        self.eat(",");
        if !matches!((self.token_ahead(0), self.token_ahead(1)), (Token::Word(_), Token::Eq)) {
            return Ok(None);
        }
        let name = self.identifier()?.text;
        self.expect("=").map(|()| Some(name))
    }

    fn word_or_string(&mut self) -> Result<String> {
        match self.token_ahead(0) {
            Token::SingleQuotedString(_) => self.string(),
            Token::Word(_) => Ok(self.name()?.to_string()),
            Token::Number(..) => Ok(self.parser.next_token().token.to_string()),
            _ => self.expected("a string, a word or a whole number"),
        }
    }

    pub(super) fn simple_options(&mut self) -> Result<Vec<(String, String)>> {
        let mut options = Vec::new();
        while let Some(name) = self.option_name()? {
            options.push((name, self.word_or_string()?));
        }
        Ok(options)
    }

    fn format_options(&mut self) -> Result<FormatOptions> {
        let mut options = FormatOptions::new();
        while let Some(name) = self.option_name()? {
            if options.iter().any(|(known, _)| *known == name) {
                return twice(&name);
            }
            let value = match self.token_ahead(0) {
                Token::LParen => OptionValue::List(self.bracketed_or_empty(Self::string)?),
                Token::SingleQuotedString(_) => OptionValue::Text(self.string()?),
                _ => OptionValue::Word(self.word_or_string()?),
            };
            options.push((name, value));
        }
        Ok(options)
    }

    fn in_brackets<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inner = inner(self)?;
        self.expect(")").map(|()| inner)
    }

    /// A format's name stands for the option FORMAT_NAME.
    pub(super) fn file_format(&mut self) -> Result<FormatOptions> {
        if self.at("(") {
            return self.in_brackets(Self::format_options);
        }
        Ok(vec![("FORMAT_NAME".to_owned(), OptionValue::Text(self.word_or_string()?))])
    }

    pub(super) fn file_clauses(&mut self) -> Result<FileClauses> {
        let mut clauses = FileClauses::default();
        while let Some(name) = self.option_name()? {
            let is_repeated = match name.as_str() {
                "FILE_FORMAT" => clauses.format.replace(self.file_format()?).is_some(),
                "FILES" => clauses.files.replace(self.one_or_several(Self::string)?).is_some(),
                "INCLUDE_METADATA" => {
                    !std::mem::replace(&mut clauses.metadata, self.bracketed(Self::metadata_column)?).is_empty()
                }
                "COPY_OPTIONS" => {
                    clauses.others.extend(self.in_brackets(Self::simple_options)?);
                    std::mem::replace(&mut clauses.has_copy_options, true)
                }
                "CREDENTIALS" | "ENCRYPTION" => return Err(secrets::refusal()),
                "STORAGE_INTEGRATION" => {
                    let remedy = "leave it out, and give the process credentials in its environment";
                    return Err(Error::unsupported(format!("{name} is not supported; {remedy}")));
                }
                "DIRECTORY" => {
                    return Err(Error::unsupported("DIRECTORY is not supported; leave it out, and use LIST"));
                }
                _ => {
                    clauses.others.push((name.clone(), self.word_or_string()?));
                    false
                }
            };
            if is_repeated {
                return twice(&name);
            }
        }
        Ok(clauses)
    }

    fn metadata_column(&mut self) -> Result<(Identifier, String)> {
        let column = self.identifier()?;
        self.expect("=")?;
        Ok((column, self.identifier()?.text))
    }
}
