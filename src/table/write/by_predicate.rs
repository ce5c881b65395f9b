//! Updates and deletes of the rows that a predicate keeps.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;

use super::TableWriter;
use crate::error::{Error, Result};
use crate::prune::Predicate;
use crate::table::{Batches, Rows, Snapshot};
use crate::types::Column;

/// Calls `visit` with the addresses of matching rows, and their values in `columns`.
fn for_each_match(
    snapshot: &Snapshot,
    predicate: &Predicate,
    columns: &[Column],
    mut visit: impl FnMut(&[i64], RecordBatch) -> Result<()>,
) -> Result<()> {
    let filter = predicate.bind(snapshot.columns()).map_err(|error| error.within(&snapshot.source.table))?;
    let columns = columns.iter().cloned().chain([Column::row_address()]).collect();
    for batch in Batches::new(Rows::Snapshot(snapshot.clone()).plan(columns, filter, true)?) {
        let mut batch = batch?;
        let addresses = batch.remove_column(batch.num_columns() - 1);
        visit(addresses.as_primitive::<Int64Type>().values(), batch)?;
    }
    Ok(())
}

impl TableWriter {
    pub fn delete_where(&mut self, snapshot: &Snapshot, predicate: &Predicate) -> Result<()> {
        for_each_match(snapshot, predicate, &[], |addresses, _| self.delete(addresses))
    }

    /// `assign` is given the matching rows' values in `inputs`, and returns the columns that change.
    pub fn update_where(
        &mut self,
        snapshot: &Snapshot,
        predicate: &Predicate,
        inputs: &[Column],
        mut assign: impl FnMut(&RecordBatch) -> Result<RecordBatch>,
    ) -> Result<()> {
        for_each_match(snapshot, predicate, inputs, |addresses, old| {
            let new = assign(&old)?;
            if new.num_rows() != old.num_rows() {
                return Err(Error::invalid(format!(
                    "an update was given {} rows and returned {}; return one for each",
                    old.num_rows(),
                    new.num_rows()
                )));
            }
            self.update(addresses, &self.positions_in(new.schema_ref())?, new.columns())
        })
    }
}
