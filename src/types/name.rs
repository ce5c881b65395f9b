//! Identifiers: how they are written, matched and suggested.

use std::fmt;

use crate::error::{Error, Result};
use crate::limits::MAX_IDENTIFIER_CHARS;

/// One part of a name, as the user wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Identifier {
    /// From SQL, already in upper case unless it was quoted.
    pub text: String,
    pub quoted: bool,
}

impl Identifier {
    pub fn unquoted(text: &str) -> Self {
        Self { text: text.to_uppercase(), quoted: false }
    }

    pub fn exact(text: impl Into<String>) -> Self {
        Self { text: text.into(), quoted: true }
    }

    /// A one-part name inside a string: folded as SQL would, or exact if it could only have been quoted.
    pub fn from_text(text: &str) -> Self {
        split_identifier(text)
            .filter(|(_, rest)| rest.is_empty())
            .map_or_else(|| Self::exact(text), |(identifier, _)| identifier)
    }

    /// A column's name as a program gives it: not folded, but still matching in another case.
    pub fn lenient(text: impl Into<String>) -> Self {
        Self { text: text.into(), quoted: false }
    }

    /// The position of the name meant: the exact one or, unquoted, the only one that differs in case alone.
    pub fn find<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
        let exact = names.clone().position(|name| name == self.text);
        if exact.is_some() || self.quoted {
            return exact;
        }
        let mut similar = names.enumerate().filter(|(_, name)| name.to_uppercase() == self.text.to_uppercase());
        similar.next().filter(|_| similar.next().is_none()).map(|(position, _)| position)
    }
}

/// Refuses a name that no object or column can have.
pub(crate) fn check_identifier(text: &str) -> Result<()> {
    if text.is_empty() || text.chars().count() > MAX_IDENTIFIER_CHARS {
        let start: String = text.chars().take(40).collect();
        return Err(Error::invalid(format!(
            "the name \"{start}\" must have from 1 to {MAX_IDENTIFIER_CHARS} characters"
        )));
    }
    Ok(())
}

fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '$')
}

/// A stored name as it would be typed: quoted only where it must be.
pub(crate) fn display_name(text: &str) -> String {
    if is_plain(text) && text.to_uppercase() == text {
        text.to_owned()
    } else {
        format!("\"{}\"", text.replace('"', "\"\""))
    }
}

/// `; did you mean X?` for the nearest of `names`, or nothing if none is near.
pub(crate) fn suggestion<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let wanted = wanted.to_uppercase();
    let tolerance = wanted.chars().count().div_ceil(3);
    let distances = names.into_iter().map(|name| (strsim::osa_distance(&wanted, &name.to_uppercase()), name));
    let nearest = distances.filter(|(distance, _)| *distance <= tolerance).min();
    nearest.map(|(_, name)| format!("; did you mean {}?", display_name(name))).unwrap_or_default()
}

/// A name of up to three parts, as in `database.schema.table`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name(pub Vec<Identifier>);

impl Name {
    /// Reads a name spelled as in SQL.
    pub fn parse(text: &str) -> Result<Self> {
        let malformed =
            || Error::invalid(format!("'{text}' is not a valid name; write it as table, schema.table or \"Any Name\""));
        let mut parts = Vec::new();
        let mut rest = text.trim();
        loop {
            let (part, after) = match rest.strip_prefix('.') {
                Some(_) if parts.len() == 1 => (Identifier::exact("PUBLIC"), rest),
                _ => split_identifier(rest).ok_or_else(malformed)?,
            };
            check_identifier(&part.text)?;
            parts.push(part);
            if after.is_empty() && parts.len() <= 3 {
                return Ok(Self(parts));
            }
            rest = after.strip_prefix('.').ok_or_else(malformed)?;
        }
    }
}

fn split_identifier(text: &str) -> Option<(Identifier, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (word, after) = text.split_at(text.find('.').unwrap_or(text.len()));
        return is_plain(word).then(|| (Identifier::unquoted(word), after));
    };
    let mut name = String::new();
    loop {
        let (piece, after) = rest.split_once('"')?;
        name.push_str(piece);
        let Some(after_doubled_quote) = after.strip_prefix('"') else {
            return Some((Identifier::exact(name), after));
        };
        name.push('"');
        rest = after_doubled_quote;
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = self.0.iter().map(|part| display_name(&part.text)).collect();
        f.write_str(&parts.join("."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fold_unless_quoted_and_print_as_typed() {
        for (written, printed) in
            [("t", "T"), ("db..t", "DB.PUBLIC.T"), ("s.\"a.\"\"b\"", "S.\"a.\"\"b\""), ("\"T\"", "T")]
        {
            assert_eq!(Name::parse(written).unwrap().to_string(), printed);
        }
        for malformed in ["", "a b", "a.", ".a", "a.b.c.d", "\"a", "\"\"", "1a"] {
            assert!(Name::parse(malformed).is_err(), "{malformed}");
        }
    }

    #[test]
    fn an_unquoted_name_matches_another_case_only_if_that_is_unambiguous() {
        let find = |identifier: Identifier, names: &[&str]| identifier.find(names.iter().copied());
        assert_eq!(find(Identifier::unquoted("id"), &["id", "ID"]), Some(1));
        assert_eq!(find(Identifier::unquoted("id"), &["x", "Id"]), Some(1));
        assert_eq!(find(Identifier::unquoted("id"), &["id", "Id"]), None);
        assert_eq!(find(Identifier::exact("ID"), &["id"]), None);
    }
}
