//! Creating, changing and dropping tables, branches, tags and streams.

use super::rows::{admit_all, column_id, fits};
use super::writing::Lock;
use super::*;

impl Reference {
    fn require_free(&self, table: Name) -> Verdict<()> {
        require(self.find(table, None).is_err(), Refusal::NameInUse)
    }

    fn add_log(&mut self, table: usize, rows: Rows, fork: Option<Fork>) {
        let first = Version { moment: self.moment, rows, inserted: Vec::new() };
        self.logs.push(Log { table, versions: vec![Rc::new(first)], fork });
    }

    pub(super) fn add_table(&mut self, name: Name, columns: Columns, (retention, extension): (u32, u32), rows: Rows) {
        self.add_log(self.tables.len(), rows, None);
        let columns = vec![(self.moment, Rc::new(columns))];
        self.tables.push(Table { name, columns, retention, extension, dropped: None, expired: 0, constrained: 0 });
    }

    pub(super) fn create(&mut self, name: Name, columns: &[Column], retention: u32, replace: bool) -> Verdict<()> {
        if replace && self.find(name, None).is_ok() {
            self.drop_table(name)?;
        }
        self.require_free(name)?;
        let columns = columns.iter().map(|column| (self.new_id(), *column)).collect();
        self.add_table(name, columns, (retention, STREAM_EXTENSION_DAYS), Rows::new());
        Ok(())
    }

    /// A clone takes the columns of then, and the retention of today.
    pub(super) fn clone_table(&mut self, name: Name, source: Target, at: Point) -> Verdict<()> {
        skip_unless(!matches!(at, Point::Stream(_)))?;
        let (log, moment) = self.locate(self.log_of(source)?, at)?;
        self.need_grace(moment < self.moment && moment <= self.table_of(log).expired)?;
        self.require_free(name)?;
        let (columns, rows) =
            (self.columns(log, self.shaped_at(log, moment)).clone(), self.logs[log].at(moment).rows.clone());
        self.add_table(name, columns, self.table_of(log).days(), rows);
        Ok(())
    }

    pub(super) fn drop_table(&mut self, name: Name) -> Verdict<()> {
        let table = self.logs[self.find(name, None)?].table;
        for log in self.live_logs().filter(|log| self.logs[*log].table == table) {
            self.require_unlocked(Lock::Log(log))?;
        }
        self.tables[table].dropped = Some(self.moment);
        Ok(())
    }

    pub(super) fn undrop(&mut self, name: Name) -> Verdict<()> {
        let can_return = |table: &Table| table.name == name && table.dropped > Some(table.expired);
        let latest = (0..self.tables.len())
            .filter(|table| can_return(&self.tables[*table]))
            .max_by_key(|table| self.tables[*table].dropped)
            .ok_or(Stop::Refused(Refusal::Unavailable))?;
        self.require_free(name)?;
        self.tables[latest].dropped = None;
        Ok(())
    }

    pub(super) fn recluster(&self, target: Target) -> Verdict<()> {
        self.find(target.table, target.branch.map(|branch| (branch, false)))?;
        self.require_unlocked(Lock::Log(self.find(target.table, None)?))
    }

    pub(super) fn alter(&mut self, name: Name, change: &Alter) -> Verdict<()> {
        let log = self.find(name, None)?;
        if let Alter::Swap(other) = *change {
            self.find(other, None)?;
        }
        self.require_unlocked(Lock::Log(log))?;
        let (table, mut columns) = (self.logs[log].table, self.columns(log, self.moment).clone());
        let mut adds_constraint = false;
        match *change {
            Alter::AddColumn(column) => {
                require(column_id(&columns, column.name).is_err() && fits(&column, column.default), Refusal::Invalid)?;
                columns.insert(self.new_id(), column);
                adds_constraint = column.not_null && column.default.is_none();
            }
            Alter::DropColumn(name) => {
                columns.remove(&column_id(&columns, name)?);
                require(!columns.is_empty(), Refusal::Invalid)?;
            }
            Alter::RenameColumn(name, new_name) => {
                let id = column_id(&columns, name)?;
                require(column_id(&columns, new_name).is_err(), Refusal::Invalid)?;
                columns.insert(id, Column { name: new_name, ..columns[&id] });
            }
            Alter::Retype(name, of_type) => {
                let id = column_id(&columns, name)?;
                let widens = match (columns[&id].of_type, of_type) {
                    (Type::Number(old), Type::Number(new)) | (Type::Text(old), Type::Text(new)) => old <= new,
                    _ => return Err(Stop::Skipped),
                };
                require(widens, Refusal::Invalid)?;
                columns.insert(id, Column { of_type, ..columns[&id] });
            }
            Alter::NotNull(name, not_null) => {
                let id = column_id(&columns, name)?;
                adds_constraint = not_null && !columns[&id].not_null;
                columns.insert(id, Column { not_null, ..columns[&id] });
            }
            Alter::Index(name) => _ = column_id(&columns, name)?,
            Alter::Extension(days) => self.tables[table].extension = days,
            Alter::Retention(days) => self.tables[table].retention = days,
            Alter::Rename(new_name) => {
                skip_unless(new_name != name && !schemas::is_in_copy(name))?;
                self.require_free(new_name)?;
                self.tables[table].name = new_name;
            }
            Alter::Swap(other_name) => {
                let other = self.find(other_name, None)?;
                self.require_unlocked(Lock::Log(other))?;
                require(other != log, Refusal::Invalid)?;
                self.tables[table].name = other_name;
                self.tables[self.logs[other].table].name = name;
            }
        }
        if adds_constraint {
            for log in self.live_logs().map(|log| &self.logs[log]).filter(|log| log.table == table) {
                if !log.fork.as_ref().is_some_and(|fork| fork.is_tag) {
                    admit_all(&columns, &log.head().rows)?;
                }
            }
            self.tables[table].constrained = self.moment;
        }
        self.tables[table].columns.push((self.moment, Rc::new(columns)));
        Ok(())
    }

    pub(super) fn fork(&mut self, name: Name, is_tag: bool, of: Target, at: Point, days: Option<u32>) -> Verdict<()> {
        let (log, moment) = self.locate(self.log_of(of)?, at)?;
        let rows = self.logs[log].at(moment).rows.clone();
        if !is_tag {
            admit_all(self.columns(log, self.moment), &rows)?;
        }
        // A fork of a fork publishes what that one had changed too.
        let (base, builds_on) = match &self.logs[log].fork {
            Some(parent) => {
                skip_unless(parent.published <= moment).map(|()| (parent.base.clone(), parent.builds_on))?
            }
            None => (Rc::new(rows.clone()), moment),
        };
        self.need_grace(is_tag && moment < self.moment && moment <= self.table_of(log).expired)?;
        require(self.find(of.table, Some((name, is_tag))).is_err(), Refusal::NameInUse)?;
        let shaped_at = is_tag.then(|| self.shaped_at(log, moment));
        let ends_at = days.map_or(i64::MAX, |days| self.now() + i64::from(days) * DAY_SECONDS);
        self.add_log(
            self.logs[log].table,
            rows,
            Some(Fork { name, is_tag, shaped_at, ends_at, base, builds_on, published: 0 }),
        );
        Ok(())
    }

    fn shaped_at(&self, log: usize, moment: Moment) -> Moment {
        self.logs[log].fork.as_ref().and_then(|fork| fork.shaped_at).unwrap_or(moment)
    }

    pub(super) fn drop_fork(&mut self, table: Name, name: Name, is_tag: bool) -> Verdict<()> {
        let log = self.find(table, Some((name, is_tag)))?;
        self.require_unlocked(Lock::Log(log))?;
        self.logs[log].fork.as_mut().unwrap().ends_at = i64::MIN;
        Ok(())
    }

    pub(super) fn create_stream(
        &mut self,
        name: Name,
        on: Target,
        at: Point,
        append_only: bool,
        initial_rows: bool,
    ) -> Verdict<()> {
        skip_unless(!matches!(at, Point::Tag(_) | Point::Branch(_)))?;
        let (log, offset) = self.locate(self.log_of(on)?, at)?;
        require(!self.streams.contains_key(name), Refusal::NameInUse)?;
        self.streams.insert(name, Stream { log, offset, append_only, initial_rows, has_been_stale: false });
        Ok(())
    }

    pub(super) fn clone_stream(&mut self, name: Name, source: Name) -> Verdict<()> {
        let copy = self.streams.get(source).ok_or(Stop::Skipped)?.clone();
        require(!self.streams.contains_key(name), Refusal::NameInUse)?;
        self.streams.insert(name, copy);
        Ok(())
    }

    pub(super) fn drop_stream(&mut self, name: Name) -> Verdict<()> {
        self.require_unlocked(Lock::Stream(name))?;
        skip_unless(self.streams.remove(name).is_some())
    }
}
