//! The search index of one column of one partition: a Bloom filter for each block.
//!
//! A filter is a run of 64-byte lines. A term picks one line and sets one bit in each of its eight words, so
//! asking for a term costs one cache miss for each block.

use std::ops::Range;

use arrow::array::ArrayRef;

use super::PartitionFile;
use super::search_terms::for_each_term;
use crate::Monitor;
use crate::error::{Error, Result};
use crate::store::SealedBytes;
use crate::types::{ColumnId, Keys, SearchMethod};

const LINE_BYTES: usize = 64;
type Line = [u8; LINE_BYTES];

/// A key is wrongly found in about one block of 50,000. A piece of text is in one of 250, which is enough, as
/// a pattern usually has several.
fn terms_per_line(method: SearchMethod) -> usize {
    match method {
        SearchMethod::Equality => 16,
        SearchMethod::Substring => 42,
    }
}

fn line_of(term: u64, lines: usize) -> usize {
    (((term >> 32) * lines as u64) >> 32) as usize
}

/// The byte and the mask of each of a term's bits in its line.
fn bits_of(term: u64) -> impl Iterator<Item = (usize, u8)> {
    (0..8).map(move |word| {
        let bit = (term >> (6 * word)) as usize & 63;
        (word * 8 + bit / 8, 1 << (bit % 8))
    })
}

/// The filter of one block.
#[derive(Clone, Copy)]
pub(crate) struct BlockFilter<'a>(&'a [Line]);

impl BlockFilter<'_> {
    pub fn may_hold(self, term: u64) -> bool {
        // With no branch on a line's bits, the processor waits for the lines of many blocks at once.
        let missing = |line: &Line| bits_of(term).fold(0, |missing, (at, mask)| missing | (mask & !line[at]));
        self.0.get(line_of(term, self.0.len())).is_some_and(|line| missing(line) == 0)
    }
}

fn lines_of(terms: &ahash::HashSet<u64>, method: SearchMethod) -> Vec<Line> {
    let count = terms.len().div_ceil(terms_per_line(method));
    let mut lines = vec![[0; LINE_BYTES]; count];
    for term in terms {
        let line = &mut lines[line_of(*term, count)];
        bits_of(*term).for_each(|(at, mask)| line[at] |= mask);
    }
    lines
}

/// The filters of consecutive blocks.
#[derive(Default)]
pub(crate) struct IndexBuilder {
    lines: Vec<u8>,
    /// The rows and the lines of each block.
    blocks: Vec<[u32; 2]>,
}

impl IndexBuilder {
    /// `arrays` are a row group's, and none crosses the end of a block.
    pub(super) fn of_row_group(arrays: &[&ArrayRef], method: SearchMethod, block_rows: usize) -> Result<Self> {
        let (mut index, mut terms, mut rows) = (Self::default(), ahash::HashSet::default(), 0);
        for (position, array) in arrays.iter().enumerate() {
            let keys = Keys::of(array).ok_or_else(|| Error::internal("an indexed column has no keys"))?;
            let nulls = array.nulls();
            for row in (0..array.len()).filter(|row| nulls.is_none_or(|nulls| nulls.is_valid(*row))) {
                for_each_term(method, keys.get(row), |term| _ = terms.insert(term));
            }
            rows += array.len();
            if rows >= block_rows || position + 1 == arrays.len() {
                let lines = lines_of(&terms, method);
                index.lines.extend_from_slice(lines.as_flattened());
                index.blocks.push([std::mem::take(&mut rows) as u32, lines.len() as u32]);
                terms.clear();
            }
        }
        Ok(index)
    }

    /// Decodes past the cache, which one pass over a whole column would only flush.
    pub fn of_file(file: &PartitionFile, column: ColumnId, method: SearchMethod, monitor: &Monitor) -> Result<Self> {
        let (mut index, blocks) = (Self::default(), (0..file.blocks.len()).collect::<Vec<_>>());
        for group in blocks.chunk_by(|a, b| file.blocks[*a].row_group == file.blocks[*b].row_group) {
            monitor.check_cancelled()?;
            monitor.record_read(file.id.0, group.iter().map(|block| file.stored_bytes(column, *block)).sum());
            // Each array is one block already.
            index.extend(Self::of_row_group(&file.decode(column, group)?.iter().collect::<Vec<_>>(), method, 1)?);
        }
        Ok(index)
    }

    pub(super) fn extend(&mut self, later: Self) {
        self.lines.extend(later.lines);
        self.blocks.extend(later.blocks);
    }

    pub fn finish(mut self) -> Vec<u8> {
        let count = self.blocks.len() as u32;
        self.lines.extend(self.blocks.as_flattened().iter().chain([&count]).flat_map(|number| number.to_le_bytes()));
        self.lines
    }
}

pub(crate) struct SearchIndex {
    bytes: SealedBytes,
    /// The positions of each block, and where its filter is.
    blocks: Vec<(Range<u32>, Range<usize>)>,
}

impl SearchIndex {
    pub fn open(bytes: SealedBytes) -> Result<Self> {
        let last_numbers = |count: usize| {
            let start = bytes.len().checked_sub(4 * count).ok_or_else(|| bytes.damaged("the index is too short"))?;
            let tail = bytes.read(start..bytes.len())?;
            Ok::<Vec<u32>, Error>(tail.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect())
        };
        let (mut blocks, mut position, mut offset) = (Vec::new(), 0_u32, 0);
        for [rows, lines] in last_numbers(2 * last_numbers(1)?[0] as usize + 1)?.as_chunks().0 {
            let ends = (position.saturating_add(*rows), offset + *lines as usize * LINE_BYTES);
            blocks.push((position..ends.0, offset..ends.1));
            (position, offset) = ends;
        }
        Ok(Self { bytes, blocks })
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.memory_bytes() + size_of_val(&self.blocks[..])
    }

    /// Whether the filter of any block among these positions passes the test.
    pub fn any_block(&self, positions: &Range<u32>, passes: impl Fn(BlockFilter<'_>) -> bool) -> Result<bool> {
        let first = self.blocks.partition_point(|(rows, _)| rows.end <= positions.start);
        for (_, filter) in self.blocks[first..].iter().take_while(|(rows, _)| rows.start < positions.end) {
            if self.bytes.look_at(filter.clone(), |lines| passes(BlockFilter(lines.as_chunks().0)))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
