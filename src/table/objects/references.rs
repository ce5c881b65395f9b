//! Branches and tags. Each is a fork of its table's log, like a clone that shares the table's columns.

use crate::catalog::{Definition, Lineage, Object, ObjectKind, Reference};
use crate::error::{Error, Result};
use crate::store::MICROS_PER_DAY;
use crate::table::history::Point;
use crate::table::write::RowRules;
use crate::table::{At, Statement};
use crate::types::Identifier;
use crate::version::{Entry, Summary, Version};

const MAX_RETAIN_DAYS: u32 = 36_500;

impl Statement<'_> {
    /// Makes a branch or tag of the table that `source` is or belongs to. It ends by itself after `retain_days`.
    pub fn create_reference(
        &mut self,
        source: &Lineage,
        kind: ObjectKind,
        name: &Identifier,
        at: &At,
        retain_days: Option<u32>,
    ) -> Result<Lineage> {
        let table = source.table();
        table.ensure_readable()?;
        if kind == ObjectKind::Branch {
            self.refuse_dynamic(&table)?;
        }
        if let Some(days) = retain_days.filter(|days| *days > MAX_RETAIN_DAYS) {
            return Err(Error::invalid(format!(
                "a {kind} cannot be retained for {days} days; give at most {MAX_RETAIN_DAYS}, or no limit"
            )));
        }
        let point = self.locate(source, at)?;
        let forked_at = point
            .of
            .object
            .reference()
            .filter(|_| point.of.object.kind() == ObjectKind::Tag)
            .map_or(point.version, |tag| tag.forked_at);
        if kind == ObjectKind::Branch && table.table_definition()?.constrained_at > forked_at {
            let rows = self.snapshot(source, at)?;
            RowRules::new(self, &rows)?.admit_all(&rows)?;
        }
        let (base, base_entry, builds_on) = (self.new_object_id()?, self.base_of(&point)?, builds_on(&point));
        let expires_at = retain_days.map(|days| self.now_micros + i64::from(days) * MICROS_PER_DAY);
        let columns =
            (kind == ObjectKind::Tag).then(|| self.columns_at(&point, self.asked_version(&point, at)?)).transpose()?;
        let reference = Reference { forked_at, base, builds_on, expires_at, published: None, columns };
        let definition =
            if kind == ObjectKind::Tag { Definition::Tag(reference) } else { Definition::Branch(reference) };
        let object = Object::new(self.new_object_id()?, table.object.id, &name.text, definition);
        let created = self.add_object(Lineage::within(Some(&table), object), false)?;
        if let Entry::Fork { log, version, .. } = base_entry {
            self.replace_load_history(base, &self.load_history_at(log, version)?)?;
        }
        self.replace_load_history(created.object.id, &self.load_history_at(point.of.object.id, point.version)?)?;
        self.at_commit(move |commit, _| commit.start_log(base, &base_entry));
        self.fork(created.object.id, point, &format!("CREATE {}", kind.to_string().to_uppercase()));
        Ok(created)
    }

    pub fn drop_reference(&mut self, table: &Lineage, kind: ObjectKind, name: &Identifier) -> Result<()> {
        let reference = self.locked(|statement| statement.reference(table, kind, name))?;
        if reference.object.reference().is_none() {
            return Err(Error::invalid(format!("main is {reference} itself, and is dropped with DROP TABLE")));
        }
        self.drop_object(reference)
    }

    /// A fork of a branch inherits its base, so that publishing it publishes what the branch had changed too.
    fn base_of(&self, point: &Point) -> Result<Entry> {
        let summary = Summary::new(self.id, "BASE");
        match point.of.object.reference() {
            None => Ok(Entry::Fork { log: point.of.object.id, version: point.version, summary }),
            Some(reference) if reference.published.is_some_and(|published| published.at.version > point.version) => {
                Err(Error::unsupported(format!(
                    "{} has been published since that point; fork it from a later one, or fork the table",
                    point.of
                )))
            }
            Some(reference) => Ok(Entry::Fork { log: reference.base, version: self.version(), summary }),
        }
    }
}

fn builds_on(point: &Point) -> Version {
    point.of.object.reference().map_or(point.version, |reference| reference.builds_on)
}
