//! CREATE [OR REPLACE | OR ALTER] DYNAMIC TABLE and MATERIALIZED VIEW.
//!
//! The tables upstream are refreshed first. The new table and its first rows then commit together.

use super::graph::Round;
use super::refresh::{Moment, advance, not_incremental, record_at_commit, refresh_table};
use super::{columns, custom, on_behalf_of, options, settings_of, tables_read};
use crate::catalog::{
    Definition, Dynamic, Ending, Flavor, Lag, Lineage, Object, ObjectKind, Refresh, RefreshAction, RefreshMode,
    RefreshTrigger, TableDefinition,
};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::command::{CreateDynamic, DynamicBody};
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::sql::refresh::analyze;
use crate::sql::statements::Running;
use crate::sql::statements::alter::set_common;
use crate::table::{At, CloneScope, NewObject};
use crate::types::{ColumnSpec, Name};
use crate::version::ObjectId;

impl Running<'_, '_> {
    /// Also returns whether an existing table was altered.
    pub(in crate::sql::statements) fn create_dynamic(&mut self, create: &CreateDynamic) -> Result<(Lineage, bool)> {
        let name = self.name(&create.name)?;
        let mut properties = self.plan(|planner| Properties::evaluate(planner, &create.properties))?;
        let (container, last) = self.statement.directory(|directory| directory.container(&name, ObjectKind::Table))?;
        let parent = container.as_ref().map_or(ObjectId::ROOT, |schema| schema.object.id);
        let blank = Object::new(ObjectId::ROOT, parent, last.text, Definition::Table(TableDefinition::default()));
        let mut draft = Lineage::within(container.as_ref(), blank);
        set_common(&mut draft.object, &mut properties)?;
        let holder = self.lock_holder(create, &draft)?;
        let label = format!("{} {}", create.flavor.noun(), crate::types::display_name(&draft.object.name));
        let is_altered = create.alters && holder.is_some();
        let created = match &create.body {
            DynamicBody::Clone(..) => self.clone_dynamic(create, &new_object(create, name, &draft), properties),
            DynamicBody::Query(text) | DynamicBody::Custom(text) => {
                self.define_dynamic(create, (name, text), draft, holder.as_ref(), properties)
            }
        };
        Ok((created.map_err(|error| error.within(label))?, is_altered))
    }

    /// The object that has the name, if the statement may replace or alter it.
    fn lock_holder(&mut self, create: &CreateDynamic, draft: &Lineage) -> Result<Option<Lineage>> {
        loop {
            let found = self.statement.directory(|directory| directory.holder_of_name(&draft.object))?;
            let Some(holder) = found.map(|object| Lineage { object, ..draft.clone() }) else { return Ok(None) };
            if !(create.replaces || create.alters) || holder.object.flavor() != Some(create.flavor) {
                let message = format!("{holder} already exists; drop or rename it, or choose another name");
                return Err(Error::new(ErrorKind::AlreadyExists, message));
            }
            self.refuse_on_branch(&holder)?;
            if !self.statement.lock(holder.object.id, &holder.to_string())? {
                return Ok(Some(holder));
            }
        }
    }

    fn clone_dynamic(
        &mut self,
        create: &CreateDynamic,
        new: &NewObject,
        mut properties: Properties,
    ) -> Result<Lineage> {
        let DynamicBody::Clone(source, point) = &create.body else { return Err(Error::internal("not a clone")) };
        let has_elements = !create.elements.columns.is_empty() || !create.elements.constraints.is_empty();
        if has_elements || create.cluster_key.is_some() || create.backfill.is_some() || create.start.is_some() {
            return Err(Error::unsupported("a clone takes its columns, key and rows from its source; leave those out"));
        }
        let source = self.statement.resolve(&self.name(source)?, ObjectKind::Table)?.expect_flavor(create.flavor)?;
        let mut clone = self.statement.clone_object(&source, new, &self.at(point.as_ref())?, CloneScope::default())?;
        if let Some(dynamic) = clone.object.dynamic_mut() {
            options::take_schedule(dynamic, &mut properties, true)?;
        }
        let rescheduled = clone.object.clone();
        self.statement.at_commit(|commit, _| commit.create(rescheduled));
        properties.finish("clone").map(|()| clone)
    }

    fn define_dynamic(
        &mut self,
        create: &CreateDynamic,
        (name, text): (Name, &str),
        mut draft: Lineage,
        holder: Option<&Lineage>,
        mut properties: Properties,
    ) -> Result<Lineage> {
        let (is_custom, altered) = (matches!(create.body, DynamicBody::Custom(_)), holder.filter(|_| create.alters));
        if (create.backfill.is_some() && !is_custom) || (create.start.is_some() && create.backfill.is_none()) {
            return Err(Error::invalid(
                "START AT requires BACKFILL FROM, which requires REFRESH USING; leave them out",
            ));
        }
        let is_view = create.flavor == Flavor::MaterializedView;
        let mode = if is_view { None } else { options::take_mode(&mut properties, is_custom)? };
        let starts = ["ON_CREATE", "ON_SCHEDULE"];
        let is_deferred = !is_view && options::word(&mut properties, "INITIALIZE", &starts)? == Some("ON_SCHEDULE");
        let max_partition_rows = properties.take("MAX_PARTITION_ROWS", Constant::whole)?;
        let mut dynamic = self.blank_dynamic(create, text, mode);
        options::take_schedule(&mut dynamic, &mut properties, false)?;
        properties.finish(create.flavor.noun())?;
        if let Some(old) = altered {
            carry_over(create, old, &mut dynamic)?;
        }
        let with = |dynamic: &Dynamic, table| {
            Definition::Table(TableDefinition { dynamic: Some(Box::new(dynamic.clone())), ..table })
        };
        draft.object.definition = with(&dynamic, TableDefinition::default());
        let queried = (!is_custom).then(|| self.examine_query(&draft, &mut dynamic, mode)).transpose()?;

        let backfill = create.backfill.as_ref().filter(|_| altered.is_none());
        let backfill = backfill.map(|it| self.statement.resolve(&self.name(it)?, ObjectKind::Table)).transpose()?;
        let existing = altered.or(backfill.as_ref()).map(Lineage::table_definition).transpose()?;
        let context = Context::new(self.statement, self.settings);
        let columns = columns::wanted(&context, create, &dynamic, queried)?;
        if let Some(old) = existing.filter(|_| is_custom) {
            columns::ensure_values_survive(old, &columns, backfill.is_some())?;
        }
        let mut table = columns::define(&context, create, &name, &columns, existing)?;
        table.set_max_partition_rows(max_partition_rows)?;
        let table = table.finish()?;
        draft.object.definition = with(&dynamic, table.clone());
        dynamic.sources = tables_read(self.statement, &draft)?;
        draft.object.definition = with(&dynamic, table);

        let upstream = Round::upstream_of(self.statement, &draft, holder)?;
        let new = new_object(create, name, &draft);
        if let Some(source) = &backfill {
            self.statement.directory(|directory| options::check_lags(directory, &draft))?;
            let moment = upstream.run_for_creation(self.statement)?;
            return self.backfill(create, &new, &draft, source, &moment);
        }
        // An altered table's rows stand if they do not depend on its text, or if that is the same.
        let rows_stand = dynamic.refreshed.as_ref().is_some_and(|last| is_custom || !last.fingerprint.is_empty());
        let refreshes = !rows_stand && (!is_deferred || dynamic.refreshed.is_some());
        let table = match altered {
            Some(old) => self.alter_into(old, draft)?,
            None => self.statement.create_table(&new, draft.table_definition()?.clone())?,
        };
        self.statement.directory(|directory| options::check_lags(directory, &table))?;
        if refreshes {
            let moment = upstream.run_for_creation(self.statement)?;
            refresh_table(self.statement, &table, &moment, false)?;
        }
        Ok(table)
    }

    fn blank_dynamic(&self, create: &CreateDynamic, text: &str, mode: Option<RefreshMode>) -> Dynamic {
        Dynamic {
            flavor: create.flavor,
            text: text.to_owned(),
            declared: create.elements.columns.iter().map(|it| (it.name.text.clone(), it.column_type)).collect(),
            mode: mode.unwrap_or(RefreshMode::Adaptive),
            why_full: None,
            lag: Lag::Unscheduled,
            warehouse: None,
            time_zone: self.settings.engine.time_zone().to_owned(),
            suspension: None,
            sources: Vec::new(),
            refreshed: None,
        }
    }

    /// Settles the mode, where `asked` is `None` for AUTO, and returns the query's columns.
    fn examine_query(
        &self,
        draft: &Lineage,
        dynamic: &mut Dynamic,
        asked: Option<RefreshMode>,
    ) -> Result<Vec<ColumnSpec>> {
        let analysis = analyze(self.statement, &settings_of(self.statement, draft)?, draft, &dynamic.text)?;
        if dynamic.flavor == Flavor::MaterializedView {
            if !analysis.is_repeatable {
                return Err(Error::unsupported("its query depends on the time or on chance; use a dynamic table"));
            }
            if dynamic.declared.iter().any(|(_, column_type)| column_type.is_some()) {
                return Err(Error::unsupported("its columns have the query's types; list only their names"));
            }
        }
        match (analysis.why_full, asked) {
            (None, _) | (_, Some(RefreshMode::Full)) => {}
            (Some(why), Some(_)) => return Err(not_incremental(&why)),
            (why, None) => (dynamic.mode, dynamic.why_full) = (RefreshMode::Full, why),
        }
        Ok(analysis.columns)
    }

    fn alter_into(&mut self, old: &Lineage, draft: Lineage) -> Result<Lineage> {
        let Object { id, created, altered, lifetime, .. } = old.object;
        let object = Object { id, created, altered, lifetime, ..draft.object };
        self.statement.alter(old, |record| *record = object.clone())?;
        Ok(Lineage { object, containers: draft.containers })
    }

    /// Starts a custom table as a clone of `source`, without running its statement.
    fn backfill(
        &mut self,
        create: &CreateDynamic,
        new: &NewObject,
        draft: &Lineage,
        source: &Lineage,
        moment: &Moment,
    ) -> Result<Lineage> {
        self.statement.live(source.object.id, "the table to backfill from")?.ensure_readable()?;
        let read = on_behalf_of(self.statement, draft, |statement| custom::bind(statement, draft))?;
        let mut reached = moment.reached(&read.tables, Vec::new(), String::new());
        let start = self.at(create.start.as_ref())?;
        for offset in &mut reached.offsets {
            let input = moment.input(self.statement, draft, offset.table)?;
            if start != At::Now && read.followed.contains(&offset.table) {
                let point = self.statement.locate_in_log(&input, &start)?;
                offset.version = offset.version.min(point.version);
                self.statement.hold(point.pin);
            }
        }
        let rows = self.statement.locate(source, &At::Version(moment.version_of(source.object.id)))?;
        let table = self.statement.create(new, ObjectKind::Table, |_| Ok(draft.object.definition.clone()))?;
        self.statement.fork(table.object.id, rows, "BACKFILL");
        self.statement.copy_next_values(source.object.id, table.object.id);
        let begun = Refresh::begun(&table, RefreshTrigger::Creation, moment.data, self.statement.now_micros);
        let action = RefreshAction::Reinitialize(format!("it was backfilled from {source}"));
        record_at_commit(
            self.statement,
            Refresh { ending: Ending::Succeeded { action, inserted: 0, deleted: 0 }, ..begun },
        );
        Ok(advance(self.statement, &table, table.table_definition()?.clone(), reached))
    }
}

fn new_object(create: &CreateDynamic, name: Name, draft: &Lineage) -> NewObject {
    let Object { retention_days, failsafe_days, extension_days, .. } = draft.object;
    NewObject {
        replaces: create.replaces,
        is_transient: create.is_transient,
        flavor: Some(create.flavor),
        retention_days,
        failsafe_days,
        extension_days,
        comment: draft.object.comment.clone(),
        ..NewObject::named(name)
    }
}

/// What CREATE OR ALTER keeps of the table that it finds.
fn carry_over(create: &CreateDynamic, old: &Lineage, dynamic: &mut Dynamic) -> Result<()> {
    if create.is_transient && old.is_permanent() {
        return Err(Error::unsupported("it cannot become transient; use CREATE OR REPLACE"));
    }
    let old = old.dynamic()?;
    (dynamic.suspension, dynamic.refreshed) = (old.suspension, old.refreshed.clone());
    dynamic.time_zone.clone_from(&old.time_zone);
    let is_same = old.text == dynamic.text && old.declared == dynamic.declared;
    // A full refresh leaves nothing for an incremental one to build on.
    let stays_alike = (old.mode == RefreshMode::Full && old.why_full.is_none()) == (dynamic.mode == RefreshMode::Full);
    if let Some(last) = dynamic.refreshed.as_mut().filter(|_| !(is_same && stays_alike)) {
        last.fingerprint.clear();
    }
    Ok(())
}
