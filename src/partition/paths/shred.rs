//! Takes the chosen paths out of a row group's documents, in one pass over each, on any thread.

use std::ops::Range;

use arrow::array::ArrayRef;
use zstd::bulk::Compressor;

use super::measure::Measure;
use super::stored::{MAX_COPY_BYTES_PER_ROW, MISSING, PathBlock};
use crate::error::{Error, Result};
use crate::types::variant::{Encoded, Variants};
use crate::types::{ColumnId, ColumnPath};

/// Fewer documents than this are read about as quickly as a copy would be.
const MIN_ROWS_TO_COPY: usize = 128;
const COMPRESSION_LEVEL: i32 = 1;

/// Positions count from the row group's first row, and offsets from the start of `copies`.
#[derive(Default)]
pub(in crate::partition) struct ShreddedRowGroup {
    pub(super) paths: Vec<(ColumnPath, Vec<PathBlock>)>,
    pub(super) copies: Vec<u8>,
}

impl ShreddedRowGroup {
    /// `ids` are those of each batch's columns. No batch crosses the end of a block.
    pub fn new(paths: &[ColumnPath], ids: &[ColumnId], batches: &[Vec<ArrayRef>], block_rows: usize) -> Result<Self> {
        let mut shredded =
            Self { paths: paths.iter().map(|path| (path.clone(), Vec::new())).collect(), copies: vec![] };
        if paths.is_empty() {
            return Ok(shredded);
        }
        let tree_of = |id: &ColumnId| Node::of(paths.iter().enumerate().filter(|(_, path)| path.column == *id));
        let trees: Vec<Node<'_>> = ids.iter().map(tree_of).collect();
        let length = |batch: &Vec<ArrayRef>| batch.first().map_or(0, |array| array.len());
        let copies = batches.iter().map(length).sum::<usize>() >= MIN_ROWS_TO_COPY.min(block_rows);
        let mut compressor = copies.then(|| Compressor::new(COMPRESSION_LEVEL)).transpose().map_err(Error::internal)?;
        let (mut batches, mut start) = (batches.iter().peekable(), 0);
        while batches.peek().is_some() {
            let (mut strands, mut rows) = (Vec::from_iter(paths.iter().map(|_| Strand::default())), 0);
            while let Some(batch) = batches.next_if(|_| rows < block_rows) {
                for (array, tree) in batch.iter().zip(&trees).filter(|(_, tree)| !tree.children.is_empty()) {
                    let documents =
                        Variants::of(array).ok_or_else(|| Error::internal("a path leads into no VARIANT"))?;
                    for (row, document) in (0..array.len()).filter_map(|row| Some((row, documents.encoded(row)?))) {
                        tree.take(document, rows + row, &mut strands);
                    }
                }
                rows += length(batch);
            }
            shredded.add_block(strands, start..start + rows as u32, compressor.as_mut())?;
            start += rows as u32;
        }
        Ok(shredded)
    }

    fn add_block(
        &mut self,
        strands: Vec<Strand<'_>>,
        positions: Range<u32>,
        mut compressor: Option<&mut Compressor<'_>>,
    ) -> Result<()> {
        let rows = positions.len();
        for (mut strand, (_, blocks)) in strands.into_iter().zip(&mut self.paths) {
            let (mut copy, is_empty) = (None, strand.rows == 0);
            strand.skip_to(rows);
            let is_worth_it =
                !is_empty && !strand.has_containers && strand.bytes.len() <= rows * MAX_COPY_BYTES_PER_ROW;
            if let Some(compressor) = compressor.as_mut().filter(|_| is_worth_it) {
                let start = self.copies.len();
                self.copies.extend(compressor.compress(&strand.bytes).map_err(Error::internal)?);
                copy = Some(start..self.copies.len());
            }
            blocks.push(PathBlock { positions: positions.clone(), stats: strand.measure.finish(rows), copy });
        }
        Ok(())
    }
}

/// The values at one path in one block.
#[derive(Default)]
struct Strand<'a> {
    measure: Measure<'a>,
    bytes: Vec<u8>,
    /// How many rows the bytes account for.
    rows: usize,
    has_containers: bool,
}

impl<'a> Strand<'a> {
    #[inline]
    fn add(&mut self, row: usize, value: Encoded<'a>) {
        self.skip_to(row);
        self.rows += 1;
        match self.measure.add(value) {
            Some(scalar) => self.bytes.extend_from_slice(scalar.bytes()),
            None => self.has_containers = true,
        }
    }

    #[inline]
    fn skip_to(&mut self, row: usize) {
        if row > self.rows {
            self.bytes.resize(self.bytes.len() + row - self.rows, MISSING);
            self.rows = row;
        }
    }
}

/// Paths with their common beginnings joined.
#[derive(Default)]
struct Node<'p> {
    /// The path that ends here.
    strand: Option<usize>,
    /// In the order of their keys, as an object's fields are.
    children: Vec<(&'p [u8], Self)>,
}

impl<'p> Node<'p> {
    fn of(paths: impl Iterator<Item = (usize, &'p ColumnPath)>) -> Self {
        let mut root = Self::default();
        for (strand, path) in paths {
            path.keys.iter().fold(&mut root, |node, key| node.child(key.as_bytes())).strand = Some(strand);
        }
        root
    }

    fn child(&mut self, key: &'p [u8]) -> &mut Self {
        let at = self.children.binary_search_by_key(&key, |(key, _)| *key).unwrap_or_else(|at| {
            self.children.insert(at, (key, Self::default()));
            at
        });
        &mut self.children[at].1
    }

    fn take<'a>(&self, object: Encoded<'a>, row: usize, strands: &mut [Strand<'a>]) {
        let (Some(fields), mut wanted) = (object.fields(), &self.children[..]) else { return };
        for (key, value) in fields {
            while let Some(((next, node), later)) = wanted.split_first() {
                let order = next.cmp(&key);
                if order.is_gt() {
                    break;
                }
                wanted = later;
                if order.is_eq() {
                    node.strand.into_iter().for_each(|strand| strands[strand].add(row, value));
                    if !node.children.is_empty() {
                        node.take(value, row, strands);
                    }
                    break;
                }
            }
        }
    }
}
