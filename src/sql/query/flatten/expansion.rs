//! The rows that FLATTEN makes of one batch, a bounded batch at a time.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions, StringBuilder, StructArray, UInt32Array,
};
use arrow::compute::take;
use arrow::datatypes::{DataType, SchemaRef};
use parquet::variant::Variant;

use super::{Options, Part};
use crate::error::Result;
use crate::types::ColumnType;
use crate::types::variant::{Datum, VariantColumn, Variants, is_undefined};

const BATCH_BYTES: usize = 8 << 20;

pub(super) struct Expansion {
    options: Arc<Options>,
    parents: RecordBatch,
    sources: StructArray,
    first_seq: i64,
    row: usize,
    /// If the last batch ended within `row`, the `next` of each container that was open.
    resume: Vec<usize>,
}

/// An array or object whose elements are being emitted.
struct Open<'a> {
    container: Variant<'a, 'a>,
    next: usize,
    /// How much of the current path leads to the container.
    path_length: usize,
    /// Its place among the batch's containers, and its size, once THIS has needed it.
    stored: Option<(u32, usize)>,
}

/// An element, or the row that OUTER gives in place of none.
#[derive(Default)]
struct Element<'a> {
    key: Option<&'a str>,
    index: Option<usize>,
    value: Option<Variant<'a, 'a>>,
}

impl<'a> Open<'a> {
    fn new(container: Variant<'a, 'a>, path: &str) -> Self {
        Self { container, next: 0, path_length: path.len(), stored: None }
    }

    /// Moves to the next element, and makes `path` lead to it if paths are wanted.
    fn advance(&mut self, options: &Options, path: Option<&mut String>) -> Option<Element<'a>> {
        let element = match &self.container {
            Variant::Object(object) if options.expands_objects => {
                Element { key: object.field_name(self.next), index: None, value: Some(object.field(self.next)?) }
            }
            Variant::List(list) if options.expands_arrays => {
                let (index, value) =
                    (self.next..list.len()).find_map(|at| Some((at, list.get(at).filter(|it| !is_undefined(it))?)))?;
                Element { key: None, index: Some(index), value: Some(value) }
            }
            _ => return None,
        };
        self.next = element.index.unwrap_or(self.next) + 1;
        if let Some(path) = path {
            path.truncate(self.path_length);
            let is_word = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_');
            match element.key {
                Some(key) if is_word(key) => path.extend([if path.is_empty() { "" } else { "." }, key]),
                Some(key) => path.extend(["['", key, "']"]),
                None => path.extend(["[", &(self.next - 1).to_string(), "]"]),
            }
        }
        Some(element)
    }
}

impl Expansion {
    pub fn new(options: Arc<Options>, parents: RecordBatch, sources: &ArrayRef, first_seq: i64) -> Self {
        Self { options, parents, sources: sources.as_struct().clone(), first_seq, row: 0, resume: Vec::new() }
    }

    pub fn next_batch(&mut self, schema: &SchemaRef, most_rows: usize) -> Result<Option<RecordBatch>> {
        let Self { options, parents, sources, first_seq, row, resume } = self;
        let parts: Vec<_> = schema.fields().iter().map(|field| options.part(field.name())).collect();
        let mut output = Output { wanted: parts.iter().flatten().copied().collect(), ..Output::default() };
        let (wants_paths, mut path) = (output.wanted.contains(&Part::Path), String::new());
        let is_full = |output: &Output| output.parents.len() >= most_rows || output.bytes >= BATCH_BYTES;
        let mut open = Vec::new();
        while *row < parents.num_rows() && !is_full(&output) {
            let parent = (*row, parents.columns().iter().map(|column| bytes_in(column, *row)).sum());
            let (is_fresh, rows_before) = (resume.is_empty(), output.parents.len());
            options.prefix.clone_into(&mut path);
            let mut root = Variants::in_parts(sources).get(*row).map(|source| Open::new(source, &path));
            open.extend(root.as_ref().map(|root| Open::new(root.container.clone(), &path)));
            for (depth, &next) in resume.iter().enumerate() {
                let Some(innermost) = open.last_mut() else { break };
                let is_entered = depth + 1 < resume.len();
                innermost.next = next - usize::from(is_entered);
                let inner = is_entered.then(|| innermost.advance(options, wants_paths.then_some(&mut path))?.value);
                open.extend(inner.flatten().map(|inner| Open::new(inner, &path)));
            }
            while let Some(innermost) = open.last_mut().filter(|_| !is_full(&output)) {
                let Some(element) = innermost.advance(options, wants_paths.then_some(&mut path)) else {
                    open.pop();
                    continue;
                };
                output.push(parent, &element, &path, Some(innermost))?;
                open.extend(element.value.filter(|_| options.is_recursive).map(|inner| Open::new(inner, &path)));
            }
            if options.is_outer && is_fresh && output.parents.len() == rows_before {
                output.push(parent, &Element::default(), &options.prefix, root.as_mut())?;
            }
            resume.clear();
            resume.extend(open.drain(..).map(|open| open.next));
            *row += usize::from(resume.is_empty());
        }
        if output.parents.is_empty() {
            return Ok(None);
        }
        let rows = UInt32Array::from(std::mem::take(&mut output.parents));
        let columns = parts.into_iter().zip(parents.columns()).map(|(part, parent)| match part {
            Some(part) => output.finish(part, &rows, *first_seq),
            None => Ok(take(parent, &rows, None)?),
        });
        let count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        Ok(Some(RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_>>()?, &count)?))
    }
}

/// What repeating one row of a column costs, beyond a fixed width.
fn bytes_in(column: &dyn Array, row: usize) -> usize {
    match column.data_type() {
        DataType::Utf8 => column.as_string::<i32>().value_length(row) as usize,
        DataType::Binary => column.as_binary::<i32>().value_length(row) as usize,
        DataType::Struct(_) => column.as_struct().columns().iter().map(|part| bytes_in(part, row)).sum(),
        _ => 0,
    }
}

/// A batch in the making. Only the wanted parts are built.
#[derive(Default)]
struct Output {
    wanted: Vec<Part>,
    parents: Vec<u32>,
    bytes: usize,
    keys: StringBuilder,
    paths: StringBuilder,
    indexes: Vec<Option<i64>>,
    values: VariantColumn,
    containers: VariantColumn,
    container_of_row: Vec<Option<u32>>,
}

impl Output {
    fn push(
        &mut self,
        (parent, parent_bytes): (usize, usize),
        element: &Element<'_>,
        path: &str,
        mut within: Option<&mut Open<'_>>,
    ) -> Result<()> {
        self.parents.push(parent as u32);
        self.bytes += parent_bytes + path.len() + element.key.map_or(0, str::len);
        for part in &self.wanted {
            match part {
                Part::Seq => {}
                Part::Key => self.keys.append_option(element.key),
                Part::Path => self.paths.append_value(path),
                Part::Index => self.indexes.push(element.index.map(|index| index as i64)),
                Part::Value => self.bytes += store(&mut self.values, element.value.as_ref())?,
                Part::This => {
                    if let Some(open) = within.as_deref_mut().filter(|open| open.stored.is_none()) {
                        let place = self.containers.rows() as u32;
                        open.stored = Some((place, store(&mut self.containers, Some(&open.container))?));
                    }
                    let stored = within.as_ref().and_then(|open| open.stored);
                    self.container_of_row.push(stored.map(|(place, _)| place));
                    self.bytes += stored.map_or(0, |(_, bytes)| bytes);
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, part: Part, parents: &UInt32Array, first_seq: i64) -> Result<ArrayRef> {
        Ok(match part {
            Part::Seq => {
                Arc::new(Int64Array::from_iter_values(parents.values().iter().map(|row| first_seq + i64::from(*row))))
            }
            Part::Key => Arc::new(self.keys.finish()),
            Part::Path => Arc::new(self.paths.finish()),
            Part::Index => Arc::new(Int64Array::from_iter(&self.indexes)),
            Part::Value => self.values.finish(ColumnType::Variant)?,
            Part::This => {
                let null = self.containers.rows() as u32;
                self.containers.push_null();
                let places = self.container_of_row.iter().map(|place| place.unwrap_or(null));
                take(&self.containers.finish(ColumnType::Variant)?, &UInt32Array::from_iter_values(places), None)?
            }
        })
    }
}

/// Returns the bytes that the value took.
fn store(column: &mut VariantColumn, value: Option<&Variant<'_, '_>>) -> Result<usize> {
    let before = column.bytes();
    column.push(&value.cloned().map_or(Ok(Datum::Undefined), Datum::read)?)?;
    Ok(column.bytes() - before)
}
