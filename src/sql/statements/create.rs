//! CREATE.

use arrow::datatypes::Schema;
use datafusion::sql::sqlparser::ast::{ObjectName, Query};

use super::Running;
use super::elements::{add_constraint, column_spec, counting};
use super::insert::{check_count, write_query};
use crate::catalog::{Definition, Flavor, Lineage, ObjectKind, TableDefinition, ViewDefinition};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::command::{Body, Create, Point, TableElements};
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::sql::delta::BoundView;
use crate::sql::loading::template_columns;
use crate::table::{At, NewObject, OnRepeat, StreamSpec, TableSpec};
use crate::types::ColumnSpec;

/// The properties that objects of several kinds have.
pub(super) struct Common<'a> {
    pub comment: &'a mut Option<String>,
    pub retention_days: &'a mut Option<u32>,
    pub failsafe_days: &'a mut Option<u32>,
    pub extension_days: &'a mut Option<u32>,
}

impl Common<'_> {
    pub fn take_from(self, properties: &mut Properties, kind: ObjectKind) -> Result<()> {
        properties.apply("COMMENT", Constant::text, self.comment)?;
        if kind.can_be_undropped() {
            properties.apply("DATA_RETENTION_TIME_IN_DAYS", Constant::whole, self.retention_days)?;
            properties.apply("FAILSAFE_DAYS", Constant::whole, self.failsafe_days)?;
            properties.apply("MAX_DATA_EXTENSION_TIME_IN_DAYS", Constant::whole, self.extension_days)?;
        }
        if matches!(kind, ObjectKind::Table | ObjectKind::View)
            && properties.take("CHANGE_TRACKING", Constant::boolean)? == Some(false)
        {
            return Err(Error::unsupported("CHANGE_TRACKING is always on, at no cost; leave the property out"));
        }
        Ok(())
    }
}

impl Running<'_, '_> {
    pub(super) fn create(&mut self, create: &Create) -> Result<Lineage> {
        let Create { kind, replaces, is_transient, is_temporary, .. } = *create;
        let mut new = NewObject { replaces, is_transient, is_temporary, ..NewObject::named(self.name(&create.name)?) };
        let mut properties = self.plan(|planner| Properties::evaluate(planner, &create.properties))?;
        Common {
            comment: &mut new.comment,
            retention_days: &mut new.retention_days,
            failsafe_days: &mut new.failsafe_days,
            extension_days: &mut new.extension_days,
        }
        .take_from(&mut properties, kind)?;
        let is_new_table = matches!(create.body, Body::Table { .. } | Body::Like(_) | Body::Template(_));
        let max_partition_rows =
            if is_new_table { properties.take("MAX_PARTITION_ROWS", Constant::whole)? } else { None };
        let layout = TableSpec { max_partition_rows, cluster_key: create.cluster_key.clone(), ..TableSpec::default() };
        if replaces && !is_temporary {
            // Locked before anything is read, so that a table rebuilt from itself loses no update.
            self.statement
                .resolve_locked(&new.name, kind)
                .and_then(|replaced| self.refuse_on_branch(&replaced))
                .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        let created = match &create.body {
            Body::Task(clauses) => self.create_task(new, clauses)?,
            Body::Files(given) => self.create_file_object(&new, kind, given)?,
            Body::Template(query) => {
                let columns = self.plan(|planner| template_columns(planner, query))?;
                let elements = TableElements { columns, constraints: Vec::new() };
                self.statement.create_table(&new, self.define(&new, &elements, None, layout)?)?
            }
            Body::Container => self.statement.create_container(&new, kind)?,
            Body::Sequence => self.statement.create_sequence(&new, counting(&mut properties)?)?,
            Body::Clone { source, point, scope } => {
                let source = self.readable(source, kind)?;
                self.statement.clone_object(&source, &new, &self.at(point.as_ref())?, *scope)?
            }
            Body::Like(source) => {
                let mut definition = self.readable(source, kind)?.table_definition()?.clone();
                definition.dynamic = None;
                definition.columns.iter_mut().for_each(|column| column.initial = None);
                let mut table = crate::table::Alteration::new(definition, false);
                max_partition_rows.map_or(Ok(()), |rows| table.set_max_partition_rows(Some(rows)))?;
                layout.cluster_key.iter().try_for_each(|key| table.cluster_by(self.statement, key))?;
                self.statement.create_table(&new, table.finish()?)?
            }
            Body::Table { elements, rows: None } => {
                self.statement.create_table(&new, self.define(&new, elements, None, layout)?)?
            }
            Body::Table { elements, rows: Some(query) } => {
                return properties.finish(kind).and_then(|()| self.create_from_query(&new, elements, query, layout));
            }
            Body::View { column_names, text } => self.create_view(
                &new,
                ViewDefinition {
                    query: text.clone(),
                    column_names: column_names.iter().map(|name| name.text.clone()).collect(),
                },
            )?,
            Body::Stream { on: (on, flavor), source, point } => {
                let source = self.statement.resolve(&self.name(source)?, *on)?;
                if source.object.flavor() == Some(Flavor::DynamicTable) && flavor.is_none() {
                    return Err(Error::invalid(format!("{source} is not a plain table; write ON DYNAMIC TABLE")));
                }
                let source = if let Some(flavor) = flavor { source.expect_flavor(*flavor)? } else { source };
                self.create_stream(&new, &source, point, &mut properties)?
            }
        };
        properties.finish(kind).map(|()| created)
    }

    fn readable(&self, name: &ObjectName, kind: ObjectKind) -> Result<Lineage> {
        let found = self.statement.resolve(&self.name(name)?, kind)?;
        if kind == ObjectKind::Table { Context::new(self.statement, self.settings).on_branch(found) } else { Ok(found) }
    }

    /// `query` gives the names and types that the elements leave out.
    fn define(
        &self,
        new: &NewObject,
        elements: &TableElements,
        query: Option<&Schema>,
        layout: TableSpec,
    ) -> Result<TableDefinition> {
        let context = Context::new(self.statement, self.settings);
        let mut columns: Vec<ColumnSpec> =
            query.map_or(Ok(Vec::new()), |schema| TableSpec::from_arrow(schema).map(|spec| spec.columns))?;
        if !elements.columns.is_empty() {
            query.map_or(Ok(()), |schema| check_count(schema.fields().len(), &vec![0; elements.columns.len()]))?;
            let inferred = |index: usize| columns.get(index).map(|column| column.column_type);
            columns = elements
                .columns
                .iter()
                .enumerate()
                .map(|(index, clause)| column_spec(&context, clause, inferred(index)))
                .collect::<Result<_>>()?;
        }
        let mut table = self.statement.define_table(&TableSpec { columns, ..layout })?;
        elements
            .constraints
            .iter()
            .try_for_each(|constraint| add_constraint(&context, &mut table, &new.name, constraint))?;
        table.finish()
    }

    fn create_from_query(
        &mut self,
        new: &NewObject,
        elements: &TableElements,
        query: &Query,
        layout: TableSpec,
    ) -> Result<Lineage> {
        let plan = self.plan_consuming(|planner| planner.query(query.clone()), |_, plan| Ok(plan))?;
        let definition = self.define(new, elements, Some(plan.schema().as_arrow()), layout)?;
        let table = self.statement.create_table(new, definition)?;
        let mut writer = self.statement.writer(&self.statement.empty_snapshot(table.clone())?, OnRepeat::Fail)?;
        let positions: Vec<usize> = (0..writer.columns().len()).collect();
        self.plan(|planner| write_query(&mut writer, &positions, planner, plan))?;
        self.statement.finish(writer, "INSERT").map(|_| table)
    }

    fn create_view(&mut self, new: &NewObject, definition: ViewDefinition) -> Result<Lineage> {
        let view = self.statement.create(new, ObjectKind::View, |_| Ok(Definition::View(definition.clone())))?;
        let context = Context::new(self.statement, self.settings);
        context.view_plan(&context.planner(), &view, &definition, At::Now).map(|_| view)
    }

    fn create_stream(
        &mut self,
        new: &NewObject,
        source: &Lineage,
        point: &Option<Point>,
        properties: &mut Properties,
    ) -> Result<Lineage> {
        let context = Context::new(self.statement, self.settings);
        let (meanings, tables) = match source.object.kind() {
            ObjectKind::View => {
                let view = BoundView::new(&context, &context.planner(), source)?;
                (view.meanings(&context.planner())?, view.tables)
            }
            _ => (Default::default(), vec![source.clone()]),
        };
        for table in &tables {
            let read = context.on_branch(table.clone())?;
            if read.object.reference().is_some() {
                return Err(Error::unsupported(format!("a stream cannot follow {read}; USE BRANCH main first")));
            }
        }
        let spec = StreamSpec {
            start: self.at(point.as_ref())?,
            append_only: properties.take("APPEND_ONLY", Constant::boolean)?.unwrap_or(false),
            shows_initial_rows: properties.take("SHOW_INITIAL_ROWS", Constant::boolean)?.unwrap_or(false),
        };
        self.statement.create_stream(new, source, &tables, meanings, &spec)
    }
}
