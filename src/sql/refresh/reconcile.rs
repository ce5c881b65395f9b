//! Finds the fewest edits that make stored rows what they should be.
//!
//! Given and stored rows are sorted together, which can spill, and read once. Rows are equal if their encodings are,
//! so NULL equals NULL and NaN equals NaN.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Int64Array, RecordBatch, new_empty_array};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use arrow::row::{OwnedRow, Row, RowConverter, Rows};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::keys::converter_for;
use super::plans::{WEIGHT, columns_of};
use crate::error::{Error, Result};
use crate::sql::delta::{project, union_of};
use crate::sql::query::{Batches, Planner};

pub(super) const ADDRESS: &str = "ADDRESS##";
const EDITS_PER_BATCH: usize = 8192;
const BYTES_PER_BATCH: usize = 8 << 20;

/// What the given rows are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    /// All that should be stored.
    Rows,
    /// Rows to add and to remove. Other stored rows stay.
    Change,
}

pub(super) fn not_stored() -> Error {
    Error::internal("a row that should be removed is not stored")
}

fn value_name(position: usize) -> String {
    format!("FIELD{position}##")
}

/// The values, weight and address of each row, sorted by key and by values. Of equal rows, the given ones come first.
/// `given` ends with a weight, and `stored` with an address.
pub(super) fn in_sequence(
    planner: &Planner<'_>,
    given: LogicalPlan,
    stored: LogicalPlan,
    key: &[usize],
) -> Result<Batches> {
    let width = given.schema().fields().len() - 1;
    let arranged = |rows: LogicalPlan, labels: fn(Expr) -> [Expr; 2]| {
        let mut values = columns_of(rows.schema());
        let [weight, address] = labels(values.pop().ok_or_else(|| Error::internal("rows have lost their label"))?);
        let values = values.into_iter().enumerate().map(|(at, value)| value.alias(value_name(at)));
        project(values.chain([weight.alias(WEIGHT), address.alias(ADDRESS)]), rows)
    };
    let given = arranged(given, |weight| [weight, lit(ScalarValue::Int64(None))])?;
    let both = union_of(vec![given, arranged(stored, |address| [lit(0_i64), address])?])?;
    let (both, schema) = planner.physical(both).map(|plan| (plan.clone(), plan.schema()))?;
    let order = key.iter().copied().chain((0..width).filter(|at| !key.contains(at))).chain([width + 1]);
    let ascending = |at| PhysicalSortExpr::new_default(Arc::new(Column::new(schema.field(at).name(), at)));
    let order = LexOrdering::new(order.filter(|at| !schema.field(*at).data_type().is_null()).map(ascending));
    let order = order.ok_or_else(|| Error::internal("rows have nothing to be sorted by"))?;
    // One sort of everything. The optimiser would start several, which can leave no memory to merge them.
    planner.run(Arc::new(SortExec::new(order, Arc::new(CoalescePartitionsExec::new(both)))))
}

/// Takes batches of edits: a row's values, its weight and an address.
///
/// | Weight | With an address | Without |
/// |---|---|---|
/// | 1 | updates the row there | inserts |
/// | -1 | deletes the row there | shows what an update replaces |
type Sink<'a> = &'a mut dyn FnMut(&RecordBatch) -> Result<()>;

pub(super) struct Reconciler {
    wanted: Wanted,
    key: Option<(Vec<usize>, RowConverter)>,
    current_key: Option<OwnedRow>,
    current: Option<OwnedRow>,
    /// How many more of the current row there should be than have been found.
    lacking: i64,
    /// The current key's deletion and insertion, which become an update if it turns out to have no other rows.
    lone: Option<Lone>,
    edits: Edits,
}

#[derive(Default)]
struct Lone {
    deleted: Option<(OwnedRow, i64)>,
    inserted: Option<OwnedRow>,
}

impl Reconciler {
    pub fn schema_of_edits(values: &DFSchema) -> SchemaRef {
        let values = values.fields().iter().enumerate().map(|(at, field)| (value_name(at), field.data_type().clone()));
        let all = values.chain([WEIGHT, ADDRESS].map(|name| (name.to_owned(), DataType::Int64)));
        Arc::new(Schema::new(all.map(|(name, data_type)| Field::new(name, data_type, true)).collect::<Vec<_>>()))
    }

    pub fn new(values: &DFSchema, key: Option<Vec<usize>>, wanted: Wanted) -> Result<Self> {
        let converter = |positions: &[usize]| {
            converter_for(
                &positions.iter().map(|at| new_empty_array(values.field(*at).data_type())).collect::<Vec<_>>(),
            )
        };
        let key = key.map(|key| converter(&key).map(|converter| (key, converter))).transpose()?;
        let converter = converter(&Vec::from_iter(0..values.fields().len()))?;
        let (schema, rows) = (Self::schema_of_edits(values), converter.empty_rows(0, 0));
        let edits = Edits { schema, converter, rows, bytes: 0, weights: Vec::new(), addresses: Vec::new() };
        let lone = key.as_ref().map(|_| Lone::default());
        Ok(Self { wanted, key, current_key: None, current: None, lacking: 0, lone, edits })
    }

    /// `batch` is the next of [`in_sequence`].
    pub fn read(&mut self, batch: &RecordBatch, sink: Sink<'_>) -> Result<()> {
        let width = batch.num_columns() - 2;
        let rows = self.edits.converter.convert_columns(&batch.columns()[..width])?;
        let keys = self.key.as_ref().filter(|(key, _)| !key.is_empty());
        let keys = keys.map(|(key, converter)| converter.convert_columns(batch.project(key)?.columns())).transpose()?;
        let [weights, addresses] = [width, width + 1].map(|at| batch.column(at).as_primitive::<Int64Type>());
        for (at, row) in rows.iter().enumerate() {
            if self.current.as_ref().is_none_or(|current| current.row() != row) {
                self.end_row(sink)?;
                self.current = Some(row.owned());
                let key = keys.as_ref().map(|keys| keys.row(at));
                if key != self.current_key.as_ref().map(OwnedRow::row) {
                    self.end_key(sink)?;
                    self.current_key = key.map(|key| key.owned());
                }
            }
            match self.wanted {
                _ if addresses.is_null(at) => self.lacking += weights.value(at),
                Wanted::Rows if self.lacking == 0 => self.delete(row, addresses.value(at), sink)?,
                Wanted::Rows => {
                    self.lacking -= 1;
                    self.give_up_update(sink)?;
                }
                Wanted::Change if self.lacking < 0 => {
                    self.lacking += 1;
                    self.delete(row, addresses.value(at), sink)?;
                }
                Wanted::Change => self.give_up_update(sink)?,
            }
        }
        Ok(())
    }

    pub fn finish(mut self, sink: Sink<'_>) -> Result<()> {
        self.end_row(sink)?;
        self.end_key(sink)?;
        self.edits.flush(sink)
    }

    fn delete(&mut self, row: Row<'_>, address: i64, sink: Sink<'_>) -> Result<()> {
        if let Some(Lone { deleted: vacant @ None, .. }) = &mut self.lone {
            *vacant = Some((row.owned(), address));
            return Ok(());
        }
        self.give_up_update(sink)?;
        self.edits.push(row, -1, Some(address), sink)
    }

    fn end_row(&mut self, sink: Sink<'_>) -> Result<()> {
        let Some(row) = self.current.take() else { return Ok(()) };
        match (std::mem::take(&mut self.lacking), &mut self.lone) {
            (..0, _) => return Err(not_stored()),
            (0, _) => {}
            (1, Some(Lone { inserted: vacant @ None, .. })) => *vacant = Some(row),
            (lacking, _) => {
                self.give_up_update(sink)?;
                (0..lacking).try_for_each(|_| self.edits.push(row.row(), 1, None, sink))?;
            }
        }
        Ok(())
    }

    fn end_key(&mut self, sink: Sink<'_>) -> Result<()> {
        if let Some(Lone { deleted: Some((old, address)), inserted: Some(new) }) = &self.lone {
            self.edits.push(old.row(), -1, None, sink)?;
            self.edits.push(new.row(), 1, Some(*address), sink)?;
        } else {
            self.give_up_update(sink)?;
        }
        self.lone = Some(Lone::default());
        Ok(())
    }

    fn give_up_update(&mut self, sink: Sink<'_>) -> Result<()> {
        let Some(Lone { deleted, inserted }) = self.lone.take() else { return Ok(()) };
        deleted.map_or(Ok(()), |(row, address)| self.edits.push(row.row(), -1, Some(address), sink))?;
        inserted.map_or(Ok(()), |row| self.edits.push(row.row(), 1, None, sink))
    }
}

/// The edits that have not been handed on yet.
struct Edits {
    schema: SchemaRef,
    converter: RowConverter,
    rows: Rows,
    bytes: usize,
    weights: Vec<i64>,
    addresses: Vec<Option<i64>>,
}

impl Edits {
    fn push(&mut self, row: Row<'_>, weight: i64, address: Option<i64>, sink: Sink<'_>) -> Result<()> {
        self.rows.push(row);
        self.bytes += row.data().len();
        self.weights.push(weight);
        self.addresses.push(address);
        if self.weights.len() >= EDITS_PER_BATCH || self.bytes >= BYTES_PER_BATCH { self.flush(sink) } else { Ok(()) }
    }

    fn flush(&mut self, sink: Sink<'_>) -> Result<()> {
        if self.weights.is_empty() {
            return Ok(());
        }
        let mut arrays = self.converter.convert_rows(&self.rows)?;
        arrays.push(Arc::new(Int64Array::from(std::mem::take(&mut self.weights))));
        arrays.push(Arc::new(Int64Array::from(std::mem::take(&mut self.addresses))));
        self.rows.clear();
        self.bytes = 0;
        sink(&RecordBatch::try_new(self.schema.clone(), arrays)?)
    }
}
