//! The tables that a refresh writes: the dynamic table, and hidden ones that hold the rows of its operators.

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::{filter_record_batch, is_not_null};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{DFSchemaRef, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan, ScalarUDF, cast, lit};

use super::groups::Groups;
use super::held::Fetched;
use super::keys::{ChangedKeys, KeyGatherer};
use super::plans::{columns_of, in_order, named_as, weighted};
use super::reconcile::{ADDRESS, Reconciler, Wanted, in_sequence};
use super::rules::{Delta, Rules};
use crate::catalog::Lineage;
use crate::error::{Error, ErrorKind, Result};
use crate::prune::Filter;
use crate::sql::context::Context;
use crate::sql::convert::OnError;
use crate::sql::delta::project;
use crate::sql::query::Cast;
use crate::sql::scan::{self, Among};
use crate::sql::spool::Filling;
use crate::table::{Batches, OnRepeat, Outcome, Rows, Snapshot, Statement, TableSpec, TableWriter};
use crate::types::{Column, ColumnType};

/// Converts a query's values to the columns' types, so that they compare with the stored ones.
pub(super) fn fitted(plan: LogicalPlan, columns: &[Column]) -> Result<LogicalPlan> {
    let (given, wanted) = (plan.schema().fields().len(), columns.len());
    if given != wanted {
        return Err(Error::invalid(format!("the query has {given} columns and the table {wanted}; give it as many")));
    }
    let fit = |(position, (value, column)): (usize, (Expr, &Column))| {
        let (from, to) = (plan.schema().field(position).data_type(), column.column_type);
        let keeps_digits = ColumnType::from_arrow(from).and_then(ColumnType::fraction_digits) == to.fraction_digits();
        let value = match *from == to.to_arrow() && keeps_digits {
            true => value,
            false => ScalarUDF::from(Cast::new(to, OnError::Fail)).call(vec![value]),
        };
        value.alias(format!("RESULT{position}##"))
    };
    let values: Vec<Expr> = columns_of(plan.schema()).into_iter().zip(columns).enumerate().map(fit).collect();
    project(values, plan)
}

/// A table that holds the rows of a plan.
pub(super) struct Store {
    snapshot: Snapshot,
    writer: TableWriter,
    /// That of the plan.
    pub schema: DFSchemaRef,
    /// The positions of the columns that tell a group from the others, if the rows show them.
    pub key: Option<Vec<usize>>,
    /// Where the edits are copied to, if other operators are to follow them.
    edits: Option<Filling>,
    has_edits: bool,
}

impl Store {
    fn new(statement: &Statement<'_>, table: &Lineage, schema: &DFSchemaRef, key: Option<&[Expr]>) -> Result<Self> {
        let snapshot = statement.present(table)?;
        let position = |part: &Expr| schema.maybe_index_of_column(part.try_as_col()?);
        let (key, writer) =
            (key.and_then(|key| key.iter().map(position).collect()), statement.writer(&snapshot, OnRepeat::Fail)?);
        Ok(Self { snapshot, writer, schema: schema.clone(), key, edits: None, has_edits: false })
    }

    /// As they were before this refresh.
    pub fn rows(&self) -> Result<LogicalPlan> {
        read(&self.snapshot, &self.schema, false)
    }

    /// At least the rows that have one of `values` in each column of `key`, with their addresses. It takes no plan.
    pub fn rows_among(
        &self,
        key: &[usize],
        values: &[ArrayRef],
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let columns = [self.snapshot.columns(), &[Column::row_address()]].concat();
        let test = |(at, values): (&usize, &ArrayRef)| {
            let is_as_stored = *values.data_type() == columns[*at].column_type.to_arrow();
            Some(Among::values(values).filter(|_| is_as_stored)?.test(&columns[*at]))
        };
        let filter = Filter::and(key.iter().zip(values).filter_map(test).collect());
        let scan = Batches::new(Rows::Snapshot(self.snapshot.clone()).plan(columns, filter, true)?);
        let types: Vec<DataType> = self.schema.fields().iter().map(|field| field.data_type().clone()).collect();
        Ok(scan.map(move |stored| {
            let restored = |(at, array): (usize, &ArrayRef)| match types.get(at) {
                Some(DataType::Null) => Ok(new_null_array(&DataType::Null, array.len())),
                Some(own) => arrow::compute::cast(array, own),
                None => Ok(array.clone()),
            };
            let arrays = stored?.columns().iter().enumerate().map(restored).collect::<Result<Vec<_>, _>>()?;
            Ok(RecordBatch::try_from_iter(arrays.into_iter().map(|array| ("", array)))?)
        }))
    }

    fn rows_to_edit(&self, within: Option<(&ChangedKeys, &Vec<Expr>)>) -> Result<LogicalPlan> {
        let all = read(&self.snapshot, &self.schema, true)?;
        within.into_iter().try_fold(all, |rows, (changed, keys)| changed.select(rows, keys))
    }

    pub fn insert(&mut self, rows: &RecordBatch) -> Result<()> {
        let positions: Vec<usize> = (0..self.schema.fields().len()).collect();
        self.writer.insert(&positions, &rows.project(&positions)?)
    }

    /// `edits` are as a [`Reconciler`] gives them.
    pub fn edit(&mut self, edits: &RecordBatch) -> Result<()> {
        let width = self.schema.fields().len();
        let (weights, is_stored) =
            (edits.column(width).as_primitive::<Int64Type>(), is_not_null(edits.column(width + 1))?);
        let those = |is_added: bool, has_address: bool| {
            let is_one = |row| (weights.value(row) > 0) == is_added && is_stored.value(row) == has_address;
            filter_record_batch(edits, &BooleanArray::from((0..weights.len()).map(is_one).collect::<Vec<_>>()))
        };
        let addresses = |rows: &RecordBatch| rows.column(width + 1).as_primitive::<Int64Type>().values().clone();
        let (updated, positions) = (those(true, true)?, Vec::from_iter(0..width));
        self.writer.delete(&addresses(&those(false, true)?))?;
        self.writer.update(&addresses(&updated), &positions, &updated.columns()[..width])?;
        self.insert(&those(true, false)?)?;
        self.has_edits = true;
        self.edits.as_mut().map_or(Ok(()), |copy| copy.write(edits))
    }

    pub fn finish(self, statement: &mut Statement<'_>) -> Result<Outcome> {
        statement.finish(self.writer, "REFRESH")
    }
}

/// A table's rows under the names and types of a plan's columns, which may be types that no column has.
fn read(snapshot: &Snapshot, schema: &DFSchemaRef, with_address: bool) -> Result<LogicalPlan> {
    let renamed = |(at, column): (usize, &Column)| Column { name: format!("STORED{at}##"), ..column.clone() };
    let columns: Vec<Column> = snapshot.columns().iter().enumerate().map(renamed).collect();
    let address = with_address.then(|| Column { name: "STORED_AT##".to_owned(), ..Column::row_address() });
    let rows = scan::plan_columns(Rows::Snapshot(snapshot.clone()), columns.into_iter().chain(address).collect())?;
    let value = |(at, value): (usize, Expr)| match schema.fields().get(at).map(|field| field.data_type()) {
        None => value.alias(ADDRESS),
        Some(DataType::Null) => lit(ScalarValue::Null),
        Some(own) if own != rows.schema().field(at).data_type() => cast(value, own.clone()),
        Some(_) => value,
    };
    let values = columns_of(rows.schema()).into_iter().enumerate().map(value).collect();
    project(named_as(values, schema), rows)
}

impl Rules<'_, '_> {
    pub(super) fn table_store(&self, plan: &LogicalPlan) -> Result<Store> {
        let groups = Groups::of(plan);
        Store::new(self.statement, self.table, plan.schema(), groups.as_ref().map(|groups| &groups.own_keys[..]))
    }

    /// Lets `update` edit the next hidden table, whose rows have this schema, and tells what became of them.
    pub(super) fn stored(
        &mut self,
        schema: &DFSchemaRef,
        key: &[Expr],
        update: impl FnOnce(&mut Self, &mut Store) -> Result<()>,
    ) -> Result<Delta> {
        let table = self.next_hidden_table(schema)?;
        let mut store = Store::new(self.statement, &table, schema, Some(key))?;
        if !self.is_rebuild() {
            store.edits = Some(Filling::new(Reconciler::schema_of_edits(schema)));
        }
        update(self, &mut store)?;
        let (before, edits) = (store.rows()?, store.edits.take().filter(|_| store.has_edits));
        store.finish(self.statement)?;
        let change = |edits: Filling| {
            let rows = edits.finish()?.plan()?;
            in_order(project(named_as(columns_of(rows.schema()), schema), rows)?, schema)
        };
        let after = read(&self.statement.present(&table)?, schema, false)?;
        Ok(Delta { before, after, changes: Vec::from_iter(edits.map(change).transpose()?) })
    }

    /// They are numbered in the order in which the plan is walked.
    fn next_hidden_table(&mut self, schema: &DFSchemaRef) -> Result<Lineage> {
        let (name, mut spec) = (format!("STATE{}", self.hidden.len()), TableSpec::from_arrow(schema.as_arrow())?);
        spec.columns.iter_mut().enumerate().for_each(|(at, column)| column.name = format!("C{at}"));
        let found = self.statement.hidden_tables(self.table)?.into_iter().find(|table| table.object.name == name);
        let fits = |table: &Lineage| {
            let types = spec.columns.iter().map(|column| column.column_type);
            table.table_definition().is_ok_and(|it| it.columns.iter().map(Column::column_type).eq(types))
        };
        let table = match found {
            Some(table) if fits(&table) => {
                // Folding small partitions takes this lock, and not the dynamic table's.
                self.statement.lock(table.object.id, &self.table.to_string())?;
                table
            }
            _ if !self.is_rebuild() => {
                return Err(Error::new(ErrorKind::NotFound, "it has no intermediate results yet, as in a new clone"));
            }
            unfit => {
                unfit.iter().for_each(|table| self.statement.erase_hidden_table(table));
                self.statement.create_hidden_table(self.table, name, spec)?
            }
        };
        self.hidden.push(table.object.id);
        Ok(table)
    }

    /// Makes the stored rows, or those of them that have the changed keys, equal `wanted`.
    pub(super) fn replace(
        &self,
        store: &mut Store,
        wanted: LogicalPlan,
        within: Option<(&ChangedKeys, &Vec<Expr>)>,
    ) -> Result<()> {
        if store.snapshot.row_count() == 0 && store.edits.is_none() {
            return self.execute(scan::keep_order(wanted)?)?.try_for_each(|rows| store.insert(&rows?));
        }
        let stored = store.rows_to_edit(within)?;
        self.reconcile(store, weighted(wanted, lit(1_i64))?, stored, Wanted::Rows)
    }

    /// Adds and removes the rows of a change, once those that cancel out have done so.
    pub(super) fn apply(&self, store: &mut Store, change: LogicalPlan) -> Result<()> {
        let change = match self.fetch(change)? {
            Fetched::Held(change) => return store.apply_held(&change),
            Fetched::Large(change) => change,
        };
        let width = store.schema.fields().len();
        let (key, mut gatherer) =
            (store.key.clone().unwrap_or_else(|| (0..width).collect()), KeyGatherer::new(self.statement));
        let spool = change.spool(|batch| {
            let is_removed = BooleanArray::from_unary(batch.column(width).as_primitive::<Int64Type>(), |it| it < 0);
            let removed = filter_record_batch(&batch.project(&key)?, &is_removed)?;
            gatherer.add(removed.columns(), is_removed.true_count())
        })?;
        let Some(removed) = gatherer.finish() else {
            return spool.batches().try_for_each(|rows| store.insert(&rows?));
        };
        let keys = key.iter().map(|at| Expr::from(store.schema.qualified_field(*at))).collect();
        let stored = store.rows_to_edit(Some((&removed, &keys)))?;
        self.reconcile(store, spool.plan()?, stored, Wanted::Change)
    }

    fn reconcile(&self, store: &mut Store, given: LogicalPlan, stored: LogicalPlan, wanted: Wanted) -> Result<()> {
        let mut reconciler = Reconciler::new(&store.schema, store.key.clone(), wanted)?;
        let (context, key) = (Context::new(self.statement, self.settings), store.key.clone().unwrap_or_default());
        for batch in in_sequence(&context.planner(), given, stored, &key)? {
            reconciler.read(&batch?, &mut |edits| store.edit(edits))?;
        }
        reconciler.finish(&mut |edits| store.edit(edits))
    }
}
