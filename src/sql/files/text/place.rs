//! Turns offsets in text into lines and characters.

use super::line_end;

/// How much text comes before a point.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub lines: u64,
    /// Since the last line ended.
    pub characters: u64,
    pub bytes: u64,
}

impl Place {
    /// The place that lies `further` on.
    pub fn then(self, further: Self) -> Self {
        let characters = further.characters + if further.lines == 0 { self.characters } else { 0 };
        Self { lines: self.lines + further.lines, characters, bytes: self.bytes + further.bytes }
    }
}

/// Moves only forward, so that any number of questions costs one pass.
pub(super) struct Cursor<'a> {
    text: &'a [u8],
    lines: u64,
    next_line_end: usize,
    /// The characters of the current line, as far as `counted_to`.
    characters: u64,
    counted_to: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, lines: 0, next_line_end: line_end(text, 0), characters: 0, counted_to: 0 }
    }

    pub fn lines_before(&mut self, at: usize) -> u64 {
        while self.next_line_end < at {
            self.lines += u64::from(!self.text[self.next_line_end..].starts_with(b"\r\n"));
            (self.characters, self.counted_to) = (0, self.next_line_end + 1);
            self.next_line_end = line_end(self.text, self.counted_to);
        }
        self.lines
    }

    pub fn place(&mut self, at: usize) -> Place {
        let lines = self.lines_before(at);
        let passed = self.text.get(self.counted_to..at).unwrap_or_default();
        self.characters += passed.iter().filter(|&&byte| byte & 0xc0 != 0x80).count() as u64;
        self.counted_to += passed.len();
        Place { lines, characters: self.characters, bytes: at as u64 }
    }
}
