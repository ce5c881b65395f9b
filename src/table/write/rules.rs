//! What a table's definition says of each row: types, defaults, NOT NULL and CHECK.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Schema;

use crate::catalog::{Catalog, Check, Definition, Lineage, SequenceDefinition};
use crate::error::{Error, ErrorKind, Result};
use crate::prune::Filter;
use crate::table::engine::CompileExpression;
use crate::table::{Batches, ExpressionContext, RowExpression, Rows, Snapshot, Statement};
use crate::types::{
    Column, ColumnDefault, ColumnId, ColumnType, arrow_schema, conform, display_name, json_texts, record_batch,
};
use crate::version::{ObjectId, Version};

struct CompiledCheck {
    check: Check,
    /// The table's columns that it uses, by position, under the names that it knows them by.
    inputs: Vec<(usize, Column)>,
    expression: RowExpression,
}

pub(crate) struct RowRules {
    /// A worker has none, and is given no rows that need it.
    catalog: Option<Arc<Catalog>>,
    compile: CompileExpression,
    table: Arc<Lineage>,
    columns: Arc<[Column]>,
    checks: Vec<CompiledCheck>,
    pub(super) context: ExpressionContext,
}

impl RowRules {
    pub fn new(statement: &Statement<'_>, snapshot: &Snapshot) -> Result<Self> {
        let (source, context) = (&snapshot.source, statement.expression_context());
        let rules = Self::detached(&source.table, &source.columns, context, source.engine.compile_expression)?;
        Ok(Self { catalog: Some(source.engine.catalog.clone()), ..rules })
    }

    /// For rows that take no value from a sequence.
    pub fn detached(
        table: &Arc<Lineage>,
        all_columns: &Arc<[Column]>,
        context: ExpressionContext,
        compile: CompileExpression,
    ) -> Result<Self> {
        let compile_check = |check: &Check| {
            let input = |(name, id): &(String, ColumnId)| {
                let position = all_columns.iter().position(|column| column.id == *id)?;
                Some((position, Column { name: name.clone(), ..all_columns[position].clone() }))
            };
            let inputs: Vec<(usize, Column)> = check.columns.iter().filter_map(input).collect();
            let columns: Vec<Column> = inputs.iter().map(|(_, column)| column.clone()).collect();
            let expression = compile(&check.sql, &columns, Some(ColumnType::Boolean), &context)?;
            Ok(CompiledCheck { check: check.clone(), inputs, expression })
        };
        let checks = table
            .table_definition()?
            .checks
            .iter()
            .map(compile_check)
            .collect::<Result<_>>()
            .map_err(|error| error.within(table))?;
        Ok(Self { catalog: None, compile, table: table.clone(), columns: all_columns.clone(), checks, context })
    }

    /// Puts the arrays at these positions among the table's columns.
    pub fn spread(&self, positions: &[usize], arrays: Vec<ArrayRef>) -> Vec<Option<ArrayRef>> {
        let mut all = vec![None; self.columns.len()];
        positions.iter().zip(arrays).for_each(|(position, array)| all[*position] = Some(array));
        all
    }

    /// One column's values, as the table stores them.
    pub fn conform(&self, values: &ArrayRef, column: &Column) -> Result<ArrayRef> {
        conform(values, column).map_err(|error| error.within(&self.table))
    }

    /// Whole rows, from the columns that are given and the defaults of the others, as the table stores them.
    pub fn admit(&self, given: Vec<Option<ArrayRef>>, rows: usize) -> Result<Vec<ArrayRef>> {
        let complete = |(array, column): (Option<ArrayRef>, &Column)| {
            conform(&array.map_or_else(|| self.default(column, rows), Ok)?, column)
        };
        let arrays = given.into_iter().zip(self.columns.iter()).map(complete).collect::<Result<Vec<_>>>();
        let checked = arrays
            .and_then(|arrays| self.checks.iter().try_for_each(|check| check.enforce(&arrays, rows)).map(|()| arrays));
        checked.map_err(|error| error.within(&self.table))
    }

    /// Holds rows that are already stored to the rules.
    pub fn admit_all(&self, snapshot: &Snapshot) -> Result<()> {
        let is_constrained = |(position, column): &(usize, &Column)| {
            column.not_null || self.checks.iter().any(|check| check.inputs.iter().any(|(input, _)| input == position))
        };
        let (positions, columns): (Vec<usize>, Vec<Column>) =
            self.columns.iter().enumerate().filter(is_constrained).map(|(at, column)| (at, column.clone())).unzip();
        for batch in Batches::new(Rows::Snapshot(snapshot.clone()).plan(columns, Filter::ALL, true)?) {
            let batch = batch?;
            let unread = |column: &Column| column.repeat(None, batch.num_rows()).map(Some);
            let mut given: Vec<Option<ArrayRef>> = self.columns.iter().map(unread).collect::<Result<_>>()?;
            positions.iter().zip(batch.columns()).for_each(|(position, array)| given[*position] = Some(array.clone()));
            self.admit(given, batch.num_rows())?;
        }
        Ok(())
    }

    pub fn default(&self, column: &Column, rows: usize) -> Result<ArrayRef> {
        let catalog = || self.catalog.as_ref().ok_or_else(|| Error::internal("a worker was asked for a sequence"));
        match &column.default {
            None => column.repeat(None, rows),
            Some(ColumnDefault::Constant(key)) => column.repeat(Some(key), rows),
            Some(ColumnDefault::Identity { start, step }) => catalog()?.take_values(
                self.table.table().object.id,
                column.id,
                SequenceDefinition { start: *start, step: *step },
                rows,
            ),
            Some(ColumnDefault::Sequence(id)) => match catalog()?
                .read(|reader| reader.object(ObjectId(*id), Version::END.previous()))?
                .map(|object| object.definition)
            {
                Some(Definition::Sequence(sequence)) => {
                    catalog()?.take_values(ObjectId(*id), ColumnId::SEQUENCE, sequence, rows)
                }
                _ => Err(Error::new(
                    ErrorKind::NotFound,
                    format!(
                        "the sequence behind column {column} has been dropped; give the column a value or another default"
                    ),
                )),
            },
            Some(ColumnDefault::Expression(sql)) => {
                let expression = (self.compile)(sql, &[], Some(column.column_type), &self.context)?;
                (expression.evaluate)(&record_batch(&Arc::new(Schema::empty()), Vec::new(), rows)?)
            }
        }
    }
}

impl CompiledCheck {
    fn enforce(&self, arrays: &[ArrayRef], rows: usize) -> Result<()> {
        let (inputs, columns): (Vec<ArrayRef>, Vec<Column>) =
            self.inputs.iter().map(|(position, column)| (arrays[*position].clone(), column.clone())).unzip();
        let verdicts = (self.expression.evaluate)(&record_batch(&arrow_schema(&columns), inputs.clone(), rows)?)?;
        let Some(row) = verdicts.as_boolean().iter().position(|verdict| verdict == Some(false)) else { return Ok(()) };
        let shown = |(array, column): (&ArrayRef, &Column)| {
            let text = if array.is_null(row) {
                "NULL".to_owned()
            } else if let Ok(json) = json_texts(&array.slice(row, 1)) {
                json.value(0).to_owned()
            } else {
                arrow::util::display::array_value_to_string(array, row).unwrap_or_default()
            };
            format!("{column} = {}", text.chars().take(60).collect::<String>())
        };
        let values = inputs.iter().zip(&columns).map(shown).collect::<Vec<_>>().join(", ");
        let (name, sql) = (display_name(&self.check.name), &self.check.sql);
        Err(Error::violation(format!(
            "CHECK constraint {name} ({sql}) is violated by a row with {values}; change the row or the constraint"
        )))
    }
}
