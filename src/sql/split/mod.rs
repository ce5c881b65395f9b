//! Cuts a script into statements while it is still arriving.
//!
//! The tokenizer needs the whole text, so this follows just enough of SQL to know which semicolons end a
//! statement. It looks at each byte once, however the script is divided into pieces.

mod blocks;

use std::collections::VecDeque;
use std::ops::Range;

use self::blocks::Blocks;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MAX_STATEMENT_BYTES;

/// One statement of a script.
#[derive(Clone, Debug)]
pub struct ScriptStatement {
    line: u64,
    sql: Result<String>,
}

impl ScriptStatement {
    /// The line of the script on which the statement starts, counted from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The text, without leading comments or the closing `;`. Fails if it is too long or is not UTF-8.
    pub fn sql(&self) -> Result<&str> {
        self.sql.as_deref().map_err(Error::clone)
    }
}

/// Finds the statements in a script that arrives in pieces. Empty statements and bare comments yield nothing.
/// A block, from `DECLARE` or `BEGIN` to its `END`, is one statement or a part of one.
///
/// ```
/// let mut splitter = firndb::StatementSplitter::new();
/// splitter.push("-- totals\nSELECT ';'; SELECT");
/// let first = splitter.next_statement().unwrap();
/// assert_eq!((first.line(), first.sql()?), (2, "SELECT ';'"));
/// assert!(splitter.next_statement().is_none());
/// splitter.push(" 2");
/// splitter.finish();
/// assert_eq!(splitter.next_statement().unwrap().sql()?, "SELECT 2");
/// # Ok::<(), firndb::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct StatementSplitter {
    state: State,
    blocks: Blocks,
    lines_ended: u64,
    first_line: u64,
    pending: Vec<u8>,
    /// Whether `pending` is known to hold more than a comment.
    has_code: bool,
    complete: VecDeque<ScriptStatement>,
}

impl StatementSplitter {
    /// A splitter at the start of a script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the next piece of the script, which may end anywhere, even inside a character.
    pub fn push(&mut self, piece: impl AsRef<[u8]>) {
        for &byte in piece.as_ref() {
            self.push_byte(byte);
            self.lines_ended += u64::from(byte == b'\n');
        }
    }

    /// Ends the script, so that a last statement without a `;` becomes complete.
    pub fn finish(&mut self) {
        // An unclosed comment may have swallowed statements, so it goes to the parser to be refused.
        self.has_code |= self.state != State::LineComment && !self.pending.is_empty();
        self.end_statement();
    }

    /// Takes the oldest complete statement.
    pub fn next_statement(&mut self) -> Option<ScriptStatement> {
        self.complete.pop_front()
    }

    /// Whether a statement or comment has begun and not ended.
    pub fn is_mid_statement(&self) -> bool {
        !self.pending.is_empty()
    }

    fn push_byte(&mut self, byte: u8) {
        let before = self.state;
        self.state = before.after(byte);
        let lone_operator = matches!(before, State::Dash | State::Slash) && !self.state.is_comment();
        self.has_code |= lone_operator;
        self.follow_blocks(before, lone_operator, byte);
        if byte == b';' && self.state == State::Code && !self.blocks.is_inside() {
            return self.end_statement();
        }
        if !self.has_code {
            if self.state == State::Code && (before.is_comment() || byte.is_ascii_whitespace()) {
                return self.pending.clear();
            }
            self.has_code = !self.state.is_comment() && !matches!(self.state, State::Dash | State::Slash);
        }
        if self.pending.is_empty() {
            self.first_line = self.lines_ended + 1;
        }
        if self.pending.len() <= MAX_STATEMENT_BYTES {
            self.pending.push(byte);
            // Refused at once, since it may never end.
            if self.pending.len() > MAX_STATEMENT_BYTES {
                let (what, limit) = (if self.has_code { "statement" } else { "comment" }, MAX_STATEMENT_BYTES >> 20);
                let message = format!("the {what} is longer than {limit} MiB; divide it, or load the data from a file");
                let sql = Err(Error::new(ErrorKind::LimitExceeded, message));
                self.complete.push_back(ScriptStatement { line: self.first_line, sql });
            }
        }
    }

    fn follow_blocks(&mut self, before: State, after_operator: bool, byte: u8) {
        if before == State::Word && self.state != State::Word {
            self.blocks.end_word();
        }
        if after_operator {
            self.blocks.sign(b'-');
        }
        match self.state {
            State::Word => {
                if before != State::Word && self.expects_key() {
                    // With its sign in front, it is no keyword.
                    self.blocks.letter(b'.');
                }
                self.blocks.letter(byte);
            }
            State::Code | State::Colon if !before.is_comment() && !byte.is_ascii_whitespace() => self.blocks.sign(byte),
            _ => {}
        }
    }

    /// Whether a word that starts here is a key or a field, as in `v:case.end` but not `{'a':CASE`.
    fn expects_key(&self) -> bool {
        match &self.pending[..] {
            [before @ .., b':'] => !before.trim_ascii_end().ends_with(b"'"),
            before => before.ends_with(b"."),
        }
    }

    fn end_statement(&mut self) {
        let bytes = std::mem::take(&mut self.pending);
        (self.state, self.blocks) = Default::default();
        if !std::mem::take(&mut self.has_code) || bytes.len() > MAX_STATEMENT_BYTES {
            return;
        }
        let sql =
            String::from_utf8(bytes).map_err(|_| Error::invalid("the statement is not UTF-8 text; save it as UTF-8"));
        self.complete.push_back(ScriptStatement { line: self.first_line, sql });
    }
}

/// About how many tokens a statement has, spaces included, without the memory that making them takes.
pub(super) fn estimate_tokens(sql: &str) -> usize {
    let mut state = State::Code;
    let counts = |byte: &u8| {
        let before = state;
        state = before.after(*byte);
        match state {
            State::Word => before != State::Word || *byte >= 0xc0,
            State::Code
            | State::Dash
            | State::Slash
            | State::Dollar
            | State::Colon
            | State::ColonSlash
            | State::Url => true,
            _ => false,
        }
    };
    sql.bytes().filter(counts).count()
}

/// Where a statement has `@stage/path` or `file:///path` without quotes around it.
pub(super) fn bare_locations(sql: &str) -> Vec<Range<usize>> {
    let (mut state, mut word_start, mut found) = (State::Code, 0, Vec::<Range<usize>>::new());
    for (at, byte) in sql.bytes().enumerate() {
        let before = state;
        state = before.after(byte);
        match (before, state) {
            (State::Url, State::Url) | (State::Stage | State::QuotedStage, State::Stage | State::QuotedStage) => {
                found.last_mut().into_iter().for_each(|location| location.end = at + 1);
            }
            (_, State::Stage) => found.push(at..at + 1),
            (_, State::Url) => found.push(word_start..at + 1),
            (State::Word, State::Word | State::Colon) | (_, State::ColonSlash) => {}
            _ => word_start = at,
        }
    }
    found
}

/// What the last byte was part of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Code,
    /// A name, in which `$$` opens nothing.
    Word,
    Dash,
    Slash,
    Dollar,
    Colon,
    ColonSlash,
    /// An unquoted location such as `file:///data/*.csv`, in which `//` and `/*` open nothing.
    Url,
    /// Likewise `@stage/path`, which also ends at a bracket or comma.
    Stage,
    QuotedStage,
    LineComment,
    BlockComment,
    BlockCommentStar,
    String,
    StringBackslash,
    QuotedName,
    DollarString,
    DollarStringDollar,
}

impl State {
    fn is_comment(self) -> bool {
        matches!(self, Self::LineComment | Self::BlockComment | Self::BlockCommentStar)
    }

    fn after(self, byte: u8) -> Self {
        use State::*;
        match (self, byte) {
            (LineComment, b'\n') | (BlockCommentStar, b'/') => Code,
            (String, b'\'') | (QuotedName, b'"') | (DollarStringDollar, b'$') => Code,
            (LineComment, _) | (Dash, b'-') | (Slash, b'/') => LineComment,
            (BlockComment | BlockCommentStar, b'*') => BlockCommentStar,
            (BlockComment | BlockCommentStar, _) | (Slash | ColonSlash, b'*') => BlockComment,
            (String, b'\\') => StringBackslash,
            (String | StringBackslash, _) => String,
            (DollarString, b'$') => DollarStringDollar,
            (DollarString | DollarStringDollar, _) | (Dollar, b'$') => DollarString,
            (QuotedStage, b'"') => Stage,
            (QuotedStage, _) | (Stage, b'"') => QuotedStage,
            (Stage, _) if !b";(),".contains(&byte) && !byte.is_ascii_whitespace() => Stage,
            (QuotedName, _) | (_, b'"') => QuotedName,
            (_, b'\'') => String,
            (Colon, b'/') => ColonSlash,
            (ColonSlash, b'/') => Url,
            (Url, _) if byte != b';' && !byte.is_ascii_whitespace() => Url,
            (_, b'@') => Stage,
            (Word, b'$') => Word,
            (_, b'$') => Dollar,
            (_, b'-') => Dash,
            (_, b'/') => Slash,
            (_, b':') => Colon,
            _ if byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii() => Word,
            _ => Code,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(script: &[u8], piece_bytes: usize) -> Vec<ScriptStatement> {
        let mut splitter = StatementSplitter::new();
        script.chunks(piece_bytes).for_each(|piece| splitter.push(piece));
        splitter.finish();
        std::iter::from_fn(|| splitter.next_statement()).collect()
    }

    fn assert_splits(script: &str, expected: &[(u64, &str)]) {
        for piece_bytes in [1, 2, 3, usize::MAX] {
            let statements = split(script.as_bytes(), piece_bytes);
            let found: Vec<_> = statements.iter().map(|each| (each.line(), each.sql().unwrap())).collect();
            assert_eq!(found, expected, "{script}");
        }
    }

    #[test]
    fn only_a_semicolon_outside_quotes_and_comments_ends_a_statement() {
        for statement in [
            r#"a ';' 'it''s;' '\';' '\\' '"' é"#,
            r#"a ";" "'" "\""#,
            "a $$ ; ' $ \" -- $' $$",
            "a /* ; ' **/ b /*/ ; */",
            "a -- ; '\n b // ; \"\n",
            "a$$b $1 - 1 / 2 -",
            "PUT file:///data/*.csv",
            "BEGIN RETURN v:case + v:a.case; RETURN {'a':CASE WHEN b THEN 1 END}; END",
            r#"LIST @"a;b"/x--y//z/*"#,
            "-",
        ] {
            let next_line = 1 + statement.matches('\n').count() as u64;
            assert_splits(&format!("{statement};z"), &[(1, statement), (next_line, "z")]);
        }
    }

    #[test]
    fn a_statement_starts_at_its_first_token_and_comments_alone_yield_nothing() {
        assert_splits(";; -- a;\r\n/* b\n*/ ;\n\n x\ny; /**/ z; -- end", &[(5, "x\ny"), (6, "z")]);
    }

    #[test]
    fn what_is_left_unclosed_is_still_handed_over() {
        assert_splits("a; 'b; c", &[(1, "a"), (1, "'b; c")]);
        assert_splits("a;\n/* b; c;", &[(1, "a"), (2, "/* b; c;")]);
    }

    #[test]
    fn an_unreadable_statement_fails_alone() {
        let overlong = [vec![b'x'; MAX_STATEMENT_BYTES + 1], b";b".to_vec()].concat();
        for (script, kind) in [(&b"'\xff';b"[..], ErrorKind::Invalid), (&overlong, ErrorKind::LimitExceeded)] {
            let statements = split(script, 4096);
            assert_eq!(statements[0].sql().unwrap_err().kind(), kind);
            assert_eq!(statements[1].sql().unwrap(), "b");
        }
    }
}
