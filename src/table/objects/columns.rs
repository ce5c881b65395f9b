//! Changes to a table's columns, and the commit of an altered definition. None rewrites a partition.

use super::alter::update_object;
use super::create::check_step;
use crate::catalog::{Check, Definition, Lineage, Object, ObjectKind, TableDefinition};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MAX_COLUMNS;
use crate::table::write::RowRules;
use crate::table::{At, Statement};
use crate::types::{
    Column, ColumnDefault, ColumnId, ColumnSpec, ColumnType, DefaultSpec, Identifier, MAX_PARTITION_ROWS, Name,
    SearchMethod, check_identifier, display_name, find_column,
};

/// A table's definition while it is being made or changed.
pub(crate) struct Alteration {
    pub(super) definition: TableDefinition,
    is_existing_table: bool,
    pub(super) adds_constraint: bool,
    /// A column whose default cannot be given to rows that exist already.
    needs_empty_table: Option<String>,
}

impl Alteration {
    pub fn new(definition: TableDefinition, is_existing_table: bool) -> Self {
        Self { definition, is_existing_table, adds_constraint: false, needs_empty_table: None }
    }

    pub fn columns(&self) -> &[Column] {
        &self.definition.columns
    }

    pub fn finish(self) -> Result<TableDefinition> {
        if self.columns().is_empty() {
            return Err(Error::invalid("a table needs at least one column; add one, or drop the table"));
        }
        Ok(self.definition)
    }

    pub(super) fn column_mut(&mut self, name: &Identifier) -> Result<&mut Column> {
        find_column(self.columns(), name).map(|position| &mut self.definition.columns[position])
    }

    fn check_new_name(&self, name: &str) -> Result<()> {
        check_identifier(name)?;
        if name == Column::row_address().name {
            return Err(Error::invalid(format!("the column name {} is reserved; choose another", display_name(name))));
        }
        if self.columns().iter().any(|column| column.name == name) {
            return Err(Error::invalid(format!(
                "column {} already exists; give each column its own name",
                display_name(name)
            )));
        }
        Ok(())
    }

    pub fn add_column(&mut self, statement: &Statement<'_>, spec: &ColumnSpec) -> Result<()> {
        self.check_new_name(&spec.name)?;
        if self.columns().len() == MAX_COLUMNS {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                format!("a table can have at most {MAX_COLUMNS} columns; split it"),
            ));
        }
        self.definition.last_column_id += 1;
        let mut column =
            Column::new(ColumnId(self.definition.last_column_id), &spec.name, spec.column_type.validate()?);
        column.default = bind_default(statement, &column, spec.default.as_ref())?;
        match &column.default {
            Some(ColumnDefault::Constant(key)) if self.is_existing_table => column.initial = Some(key.clone()),
            Some(_) if self.is_existing_table => self.needs_empty_table = Some(column.to_string()),
            _ => {}
        }
        self.adds_constraint |= spec.not_null && column.initial.is_none();
        if self.definition.search.covers_new_columns {
            self.definition.search.add(&column, SearchMethod::Equality);
        }
        self.definition.columns.push(Column { not_null: spec.not_null, comment: spec.comment.clone(), ..column });
        Ok(())
    }

    pub fn drop_column(&mut self, name: &Identifier) -> Result<()> {
        let dropped = self.definition.columns.remove(find_column(self.columns(), name)?);
        if self.definition.clustering.as_ref().is_some_and(|key| key.column_ids().contains(&dropped.id)) {
            return Err(Error::invalid(format!(
                "column {dropped} belongs to the clustering key; change the key, or DROP CLUSTERING KEY, first"
            )));
        }
        let uses_it = |check: &Check| check.columns.iter().any(|(_, id)| *id == dropped.id);
        if let Some(check) = self.definition.checks.iter().find(|check| uses_it(check) && check.columns.len() > 1) {
            return Err(Error::invalid(format!(
                "column {dropped} is used by CHECK constraint {}; drop that first",
                display_name(&check.name)
            )));
        }
        self.definition.checks.retain(|check| !uses_it(check));
        self.definition.keys.retain(|key| !key.columns.contains(&dropped.id));
        self.definition.search.targets.retain(|target| target.column != dropped.id);
        Ok(())
    }

    /// Gives a dynamic table these columns, in this order. Those whose name and type stay keep their values.
    pub fn reshape(&mut self, statement: &Statement<'_>, wanted: &[ColumnSpec]) -> Result<()> {
        for column in self.columns().to_vec() {
            let name = Identifier::exact(&column.name);
            match wanted.iter().find(|spec| spec.name == column.name).map(|spec| spec.column_type) {
                Some(same) if same == column.column_type => {}
                Some(wider) if wider.widens(column.column_type) => self.widen_column(&name, wider)?,
                _ => self.drop_column(&name)?,
            }
        }
        let kept: Vec<String> = self.columns().iter().map(|column| column.name.clone()).collect();
        let mut added = wanted.iter().filter(|spec| !kept.contains(&spec.name));
        added.try_for_each(|spec| self.add_column(statement, spec))?;
        self.definition.columns.sort_by_key(|column| wanted.iter().position(|spec| spec.name == column.name));
        Ok(())
    }

    pub fn rename_column(&mut self, name: &Identifier, new_name: &str) -> Result<()> {
        self.check_new_name(new_name)?;
        self.column_mut(name).map(|column| new_name.clone_into(&mut column.name))
    }

    pub fn widen_column(&mut self, name: &Identifier, wider: ColumnType) -> Result<()> {
        let column = self.column_mut(name)?;
        if !wider.validate()?.widens(column.column_type) {
            let cause = format!(
                "cannot change column {column} from {} to {wider}: a type can only be widened, keeping its scale or unit, and never narrowed or converted",
                column.column_type
            );
            return Err(Error::invalid(format!("{cause}; add a column of the new type and copy the values")));
        }
        column.column_type = wider;
        Ok(())
    }

    pub fn set_not_null(&mut self, name: &Identifier, not_null: bool) -> Result<()> {
        let was_not_null = std::mem::replace(&mut self.column_mut(name)?.not_null, not_null);
        self.adds_constraint |= not_null && !was_not_null;
        Ok(())
    }

    pub fn set_default(
        &mut self,
        statement: &Statement<'_>,
        name: &Identifier,
        default: Option<&DefaultSpec>,
    ) -> Result<()> {
        let column = self.column_mut(name)?;
        column.default = bind_default(statement, column, default)?;
        Ok(())
    }

    pub fn set_comment(&mut self, name: &Identifier, comment: Option<String>) -> Result<()> {
        self.column_mut(name).map(|column| column.comment = comment)
    }

    pub fn set_max_partition_rows(&mut self, rows: Option<u32>) -> Result<()> {
        if rows.is_some_and(|rows| !(1..=MAX_PARTITION_ROWS).contains(&rows)) {
            return Err(Error::invalid(format!("MAX_PARTITION_ROWS must be from 1 to {MAX_PARTITION_ROWS}")));
        }
        self.definition.max_partition_rows = rows;
        Ok(())
    }
}

/// Whether they have the same columns and constraints, comments apart.
fn has_same_shape(a: &TableDefinition, b: &TableDefinition) -> bool {
    let bare = |column: &Column| Column { comment: None, ..column.clone() };
    a.columns.iter().map(bare).eq(b.columns.iter().map(bare)) && a.checks == b.checks && a.keys == b.keys
}

fn bind_default(
    statement: &Statement<'_>,
    column: &Column,
    spec: Option<&DefaultSpec>,
) -> Result<Option<ColumnDefault>> {
    let default = match spec {
        None => None,
        Some(DefaultSpec::Value(value)) => value.stored_key(column)?.map(ColumnDefault::Constant),
        Some(DefaultSpec::Sequence(name)) => {
            Some(ColumnDefault::Sequence(statement.resolve(&Name::parse(name)?, ObjectKind::Sequence)?.object.id.0))
        }
        Some(DefaultSpec::Ready(default)) => Some(default.clone()),
    };
    match &default {
        Some(ColumnDefault::Identity { .. } | ColumnDefault::Sequence(_))
            if !matches!(column.column_type, ColumnType::Int | ColumnType::Number { .. } | ColumnType::Float) =>
        {
            return Err(Error::invalid(format!(
                "column {column} is {}, and only numbers can count; make it INT",
                column.column_type
            )));
        }
        Some(ColumnDefault::Identity { step, .. }) => check_step(*step)?,
        Some(ColumnDefault::Expression(sql)) => drop((statement.engine().compile_expression)(
            sql,
            &[],
            Some(column.column_type),
            &statement.expression_context(),
        )?),
        _ => {}
    }
    Ok(default)
}

impl Statement<'_> {
    /// Changes the definition of a locked table. New constraints must hold of its rows, on every branch.
    pub fn alter_table(
        &mut self,
        table: &Lineage,
        change: impl FnOnce(&Self, &mut Alteration, &mut Object) -> Result<()>,
    ) -> Result<()> {
        let (mut alteration, mut after) = (Alteration::new(table.table_definition()?.clone(), true), table.clone());
        change(self, &mut alteration, &mut after.object).map_err(|error| error.within(table))?;
        let (adds_constraint, needs_empty_table) = (alteration.adds_constraint, alteration.needs_empty_table.clone());
        let mut definition = alteration.finish().map_err(|error| error.within(table))?;
        if !has_same_shape(table.table_definition()?, &definition) {
            self.refuse_dynamic(table)?;
        }
        after.object.definition = Definition::Table(definition.clone());
        super::alter::check_settings(&after)?;
        let mut inspected = Vec::new();
        if adds_constraint || needs_empty_table.is_some() {
            let branches = self
                .directory(|directory| directory.descendants(&after))?
                .into_iter()
                .filter(|inner| inner.object.kind() == ObjectKind::Branch);
            for rows in branches.chain([after.clone()]) {
                let snapshot = self.snapshot(&rows, &At::Now)?;
                if let Some(column) = needs_empty_table.as_ref().filter(|_| snapshot.row_count() > 0) {
                    return Err(Error::unsupported(format!(
                        "{rows} has rows, so the default of the new column {column} must be a constant that calls no function and is not a TIMESTAMP_TZ, VARIANT, OBJECT or ARRAY; add the column, then set its default"
                    )));
                }
                let checked = RowRules::new(self, &snapshot)?.admit_all(&snapshot);
                checked.map_err(|error| match error.kind() {
                    ErrorKind::Invalid => error.within("existing rows break the new constraint, so update them first"),
                    _ => error,
                })?;
                inspected.push(rows.object.id);
            }
        }
        let (before, seen) = (table.clone(), self.version());
        self.at_commit(move |commit, directory| {
            for log in &inspected {
                if !directory.reader.changes(*log, seen, directory.version)?.is_empty() {
                    return Err(Error::new(
                        ErrorKind::Conflict,
                        format!("rows were written to {before} while it was being checked; run the statement again"),
                    ));
                }
                definition.constrained_at = commit.stamp.version;
            }
            update_object(
                commit,
                directory,
                &before,
                Object { definition: Definition::Table(definition), ..after.object },
            )
        });
        Ok(())
    }
}
