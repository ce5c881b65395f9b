//! Follows the words of a statement just far enough to know whether a semicolon is inside a block.
//!
//! BEGIN and DECLARE count only where a statement can start, since a column may have such a name. An END closes a block
//! unless it ends a CASE expression, or IF, FOR or the like follows it.

/// After BEGIN, these mean a transaction, in our dialect or in another.
const TRANSACTION_WORDS: [&str; 9] =
    ["TRANSACTION", "WORK", "NAME", "TRAN", "ISOLATION", "READ", "DEFERRED", "IMMEDIATE", "EXCLUSIVE"];
/// After BEGIN, these mean that it is a column.
const WORDS_AFTER_A_COLUMN: [&str; 10] = ["FROM", "WHEN", "ELSE", "AND", "OR", "IS", "IN", "NOT", "BETWEEN", "LIKE"];
const LONGEST_KEYWORD: usize = "TRANSACTION".len();

#[derive(Debug, Default)]
pub(super) struct Blocks {
    depth: usize,
    /// Between DECLARE and its BEGIN, which together open one block.
    is_declaring: bool,
    /// Whether an AS in this statement may be followed by a body.
    may_have_body: bool,
    /// Since the last semicolon. One that is still open at the next is a statement, which ends as a block does.
    open_cases: usize,
    last: Last,
    /// The start of the word being read, in upper case.
    word: String,
}

/// What the last word or sign was.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Last {
    #[default]
    BeforeStatement,
    Begin,
    /// As in `BEGIN WORK`, which opens a block only if `:=` follows.
    BeginAndWord,
    End,
    /// An END after a value, where the semicolon before it was forgotten.
    EarlyEnd,
    BeforeKindOfObject,
    Value,
    Other,
}

impl Blocks {
    pub fn is_inside(&self) -> bool {
        self.depth > 0
    }

    pub fn letter(&mut self, byte: u8) {
        if self.word.len() <= LONGEST_KEYWORD {
            self.word.push(byte.to_ascii_uppercase().into());
        }
    }

    pub fn end_word(&mut self) {
        let mut word = std::mem::take(&mut self.word);
        self.last = self.after_word(&word);
        word.clear();
        self.word = word;
    }

    fn after_word(&mut self, word: &str) -> Last {
        let last = match self.last {
            Last::Begin if TRANSACTION_WORDS.contains(&word) => return Last::BeginAndWord,
            Last::Begin if WORDS_AFTER_A_COLUMN.contains(&word) => Last::Value,
            Last::Begin => {
                self.open();
                Last::BeforeStatement
            }
            Last::End | Last::EarlyEnd if matches!(word, "IF" | "FOR" | "WHILE" | "LOOP" | "REPEAT") => {
                return Last::Value;
            }
            Last::End | Last::EarlyEnd if word == "CASE" => {
                self.close();
                return Last::Value;
            }
            Last::End => {
                self.close();
                Last::Value
            }
            other => other,
        };
        match (word, last) {
            ("BEGIN", Last::BeforeStatement) => Last::Begin,
            ("DECLARE", Last::BeforeStatement) => {
                self.open();
                self.is_declaring = true;
                Last::Other
            }
            ("CASE", _) => {
                self.open_cases += 1;
                Last::Other
            }
            ("END", _) if self.open_cases > 0 => {
                self.open_cases -= 1;
                Last::Value
            }
            ("END", Last::BeforeStatement) => Last::End,
            ("END", Last::Value) => Last::EarlyEnd,
            ("THEN" | "ELSE" | "DO" | "LOOP" | "REPEAT", _) if self.is_inside() => Last::BeforeStatement,
            ("CREATE" | "REPLACE" | "ALTER" | "TEMP" | "TEMPORARY" | "SECURE", _) => Last::BeforeKindOfObject,
            ("PROCEDURE" | "FUNCTION" | "TASK", Last::BeforeKindOfObject) => {
                self.may_have_body = true;
                Last::Other
            }
            ("AS", _) if self.may_have_body => Last::BeforeStatement,
            ("AS" | "BY" | "AND" | "OR" | "COLUMN" | "TO", _) => Last::Other,
            _ => Last::Value,
        }
    }

    /// Any sign outside quotes and comments, or a closing quote.
    pub fn sign(&mut self, sign: u8) {
        match (self.last, sign) {
            (Last::Begin, b'(' | b'"') | (Last::BeginAndWord, b':') => self.open(),
            (Last::End | Last::EarlyEnd, b';') => self.close(),
            _ => {}
        }
        self.last = match sign {
            b';' => {
                self.depth += if self.is_inside() { self.open_cases } else { 0 };
                (self.may_have_body, self.open_cases) = (false, 0);
                Last::BeforeStatement
            }
            b')' | b'\'' | b'"' | b'$' => Last::Value,
            _ => Last::Other,
        };
    }

    fn open(&mut self) {
        self.depth += usize::from(!std::mem::take(&mut self.is_declaring));
        self.may_have_body = false;
    }

    fn close(&mut self) {
        self.depth = self.depth.saturating_sub(1);
    }
}
