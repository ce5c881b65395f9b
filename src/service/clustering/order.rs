//! Turns a clustering key into one byte string for each row, whose plain order is the order of the rows.
//!
//! The bytes depend on values, not on types, so ranges that were recorded stay good when a column is widened.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder};
use arrow::buffer::NullBuffer;

use super::hilbert;
use crate::catalog::{Clustering, KeyTerm};
use crate::error::{Error, Result};
use crate::table::{ExpressionContext, RowExpression, Snapshot, Source};
use crate::types::{Column, ColumnId, KeyRef, Keys, RowAddress, arrow_schema, record_batch};
use crate::version::Grid;

/// Strings that agree this far count as equal, which keeps recorded ranges short.
const MAX_STRING_BYTES: usize = 128;
const SAMPLE_ROWS: u64 = 16 << 10;

pub(super) struct Order {
    /// Equal for orders that give the same bytes.
    pub id: u32,
    /// The columns that the key is made from.
    pub inputs: Vec<Column>,
    /// A grid that the table does not have yet.
    pub new_grid: Option<Arc<Grid>>,
    terms: Vec<Term>,
    grid: Option<Arc<Grid>>,
}

struct Term {
    /// Under the names that the expression knows them by.
    columns: Vec<Column>,
    expression: Option<(String, RowExpression)>,
}

struct Values {
    keys: Keys,
    nulls: Option<NullBuffer>,
}

impl Order {
    pub fn new(snapshot: &Snapshot, key: &Clustering) -> Result<Self> {
        let (source, used) = (&snapshot.source, key.column_ids());
        let mut order = Self {
            id: fingerprint(&key.terms)?,
            inputs: source.columns.iter().filter(|column| used.contains(&column.id)).cloned().collect(),
            new_grid: None,
            terms: key.terms.iter().map(|term| Term::compile(source, term)).collect::<Result<_>>()?,
            grid: None,
        };
        if key.is_hilbert && key.terms.len() > 1 {
            // A new grid puts every partition out of order, so it waits until as many rows have come as the last saw.
            let state = &snapshot.state;
            let kept =
                state.grid.clone().filter(|grid| grid.key == order.id && state.rows_since_grid < grid.rows_fitted);
            if kept.is_none() {
                order.new_grid = Some(Arc::new(order.fit_grid(snapshot)?));
            }
            order.grid = kept.or_else(|| order.new_grid.clone());
            order.id = fingerprint(&order.grid)?;
        }
        Ok(order)
    }

    /// The column, if the key is nothing more.
    pub fn only_column(&self) -> Option<&Column> {
        match &self.terms[..] {
            [Term { columns, expression: None }] => columns.first(),
            _ => None,
        }
    }

    /// The sort key of each row. `columns` describes `arrays`, and includes the inputs.
    pub fn keys(&self, columns: &[Column], arrays: &[ArrayRef]) -> Result<BinaryArray> {
        let rows = arrays.first().map_or(0, Array::len);
        let terms: Vec<Values> = self.terms.iter().map(|term| term.evaluate(columns, arrays)).collect::<Result<_>>()?;
        let (mut keys, mut key, mut point) = (BinaryBuilder::with_capacity(rows, rows * 4), Vec::new(), Vec::new());
        for row in 0..rows {
            key.clear();
            if let Some(grid) = &self.grid {
                point.clear();
                for (values, axis) in terms.iter().zip(&grid.axes) {
                    encode(values.get(row), &mut key);
                    point.push(hilbert::coordinate(axis, &key));
                    key.clear();
                }
                key.extend(hilbert::distance(&mut point).to_be_bytes());
            } else {
                terms.iter().for_each(|values| encode(values.get(row), &mut key));
            }
            keys.append_value(&key);
        }
        Ok(keys.finish())
    }

    /// Divides each axis so that its cells hold about equally many rows, whatever the values' scale or skew.
    fn fit_grid(&self, snapshot: &Snapshot) -> Result<Grid> {
        let (stride, jitter) =
            (snapshot.row_count().div_ceil(SAMPLE_ROWS).max(1), ahash::RandomState::with_seeds(1, 2, 3, 4));
        // An even stride could fall in step with values that repeat.
        let mut picks = (0..).map(|step: u64| step * stride + jitter.hash_one(step) % stride).peekable();
        let (mut samples, mut passed) = (vec![Vec::new(); self.terms.len()], 0);
        for partition in snapshot.partitions()? {
            let live = partition.live_positions();
            let addresses: Vec<RowAddress> = std::iter::from_fn(|| picks.next_if(|pick| *pick < passed + live.len()))
                .filter_map(|pick| live.select((pick - passed) as u32))
                .map(|position| RowAddress::new(partition.id, position))
                .collect();
            passed += live.len();
            let arrays = snapshot.source.gather(&self.inputs, &addresses)?;
            for (term, sample) in self.terms.iter().zip(&mut samples).filter(|_| !addresses.is_empty()) {
                let values = term.evaluate(&self.inputs, &arrays)?;
                sample.extend((0..addresses.len()).map(|row| encoded(values.get(row))));
            }
        }
        Ok(Grid { key: self.id, rows_fitted: passed, axes: samples.into_iter().map(hilbert::axis).collect() })
    }
}

fn fingerprint(value: &impl serde::Serialize) -> Result<u32> {
    postcard::to_stdvec(value).map(|bytes| crc32fast::hash(&bytes)).map_err(Error::internal)
}

fn position(columns: &[Column], id: ColumnId) -> Result<usize> {
    columns.iter().position(|column| column.id == id).ok_or_else(|| Error::internal("a key's column is missing"))
}

impl Term {
    fn compile(source: &Source, term: &KeyTerm) -> Result<Self> {
        let column = |id| position(&source.columns, id).map(|at| source.columns[at].clone());
        match term {
            KeyTerm::Column(id) => Ok(Self { columns: vec![column(*id)?], expression: None }),
            KeyTerm::Expression { sql, columns, time_zone, .. } => {
                let renamed = |(name, id): &(String, ColumnId)| Ok(Column { name: name.clone(), ..column(*id)? });
                let columns: Vec<Column> = columns.iter().map(renamed).collect::<Result<_>>()?;
                let context = ExpressionContext { now_micros: 0, time_zone: time_zone.clone() };
                let expression = (source.engine.compile_expression)(sql, &columns, None, &context)?;
                Ok(Self { columns, expression: Some((sql.clone(), expression)) })
            }
        }
    }

    fn evaluate(&self, columns: &[Column], arrays: &[ArrayRef]) -> Result<Values> {
        let input = |column: &Column| position(columns, column.id).map(|at| arrays[at].clone());
        let inputs: Vec<ArrayRef> = self.columns.iter().map(input).collect::<Result<_>>()?;
        let mut array = inputs.first().cloned().ok_or_else(|| Error::internal("a key uses no column"))?;
        if let Some((sql, expression)) = &self.expression {
            array = (expression.evaluate)(&record_batch(&arrow_schema(&self.columns), inputs, array.len())?)
                .map_err(|error| error.within(format_args!("the clustering key {sql}")))?;
        }
        // A timestamp with an offset sorts by its instant.
        let ordered = array.as_struct_opt().map_or(&array, |zoned| zoned.column(0));
        let keys = Keys::of(ordered).ok_or_else(|| Error::internal("a key's values have no order"))?;
        Ok(Values { keys, nulls: array.logical_nulls() })
    }
}

impl Values {
    fn get(&self, row: usize) -> Option<KeyRef<'_>> {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| self.keys.get(row))
    }
}

pub(super) fn encoded(value: Option<KeyRef<'_>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes);
    bytes
}

/// No encoding begins with another, so terms can follow each other. NULL comes last.
fn encode(value: Option<KeyRef<'_>>, into: &mut Vec<u8>) {
    match value {
        None => into.push(0xff),
        Some(KeyRef::Int(value)) => {
            let length = 16 - (if value < 0 { !value } else { value }).leading_zeros() as u8 / 8;
            into.push(if value < 0 { 0x7f - length } else { 0x80 + length });
            into.extend_from_slice(&value.to_be_bytes()[usize::from(16 - length)..]);
        }
        Some(KeyRef::Bytes(bytes)) => {
            into.push(1);
            for byte in bytes.iter().take(MAX_STRING_BYTES) {
                if *byte <= 1 { into.extend([1, *byte]) } else { into.push(*byte) }
            }
            into.push(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sort_keys_keep_the_order_of_values_whatever_follows_them() {
        let ints = [i128::MIN, -65_537, -257, -256, -2, -1, 0, 1, 255, 256, 1 << 70, i128::MAX].map(KeyRef::Int);
        let strings =
            [&b""[..], b"\0", b"\0\0", b"\0\xff", b"\x01", b"\x02", b"a", b"a\0", b"ab", b"\xff"].map(KeyRef::Bytes);
        for ascending in [&ints[..], &strings] {
            let keys: Vec<Vec<u8>> = ascending.iter().copied().map(Some).chain([None]).map(encoded).collect();
            assert!(keys.is_sorted_by(|a, b| [&a[..], &[0xff]].concat() < *b), "{keys:?}");
        }
    }
}
