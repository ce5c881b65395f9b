//! The second schema: cloning it from the first, dropping it and bringing it back.

use super::writing::Lock;
use super::*;

const SCHEMA_RETENTION_DAYS: u32 = 1;

#[derive(Clone, Default)]
pub(super) struct Schemas {
    /// The name and log of each table in `PUBLIC`, at the moments when it held no stream.
    contents: BTreeMap<Moment, Rc<[(Name, usize)]>>,
    copy_exists: bool,
    /// When each copy was dropped, and the tables that went with it.
    dropped_copies: Vec<(Moment, Vec<usize>)>,
}

pub(super) fn is_in_copy(table: Name) -> bool {
    table.contains('.')
}

fn name_in_copy(table: Name) -> Verdict<Name> {
    ["X.T", "X.U", "X.V"].into_iter().find(|name| name[2..] == *table).ok_or(Stop::Skipped)
}

impl Reference {
    fn tables_of_schema(&self, is_copy: bool) -> impl Iterator<Item = (Name, usize)> {
        let tables = self.live_logs().filter(|log| self.logs[*log].fork.is_none());
        tables.map(|log| (self.table_of(log).name, log)).filter(move |(name, _)| is_in_copy(name) == is_copy)
    }

    pub(super) fn note_schema_contents(&mut self) {
        if self.streams.is_empty() {
            self.schemas.contents.insert(self.moment, self.tables_of_schema(false).collect());
        }
    }

    /// Each table is cloned under the name that it had then, even if it has been dropped since.
    pub(super) fn clone_schema(&mut self, at: Point) -> Verdict<()> {
        self.note_schema_contents();
        let moment = match at {
            Point::Now => self.moment,
            Point::Time(moment) if self.time_of(moment).is_some() => moment,
            _ => return Err(Stop::Skipped),
        };
        let tables = self.schemas.contents.get(&moment).ok_or(Stop::Skipped)?.clone();
        let is_retained = |(_, log): &(Name, usize)| moment > self.table_of(*log).expired;
        skip_unless(
            at == Point::Now || moment > self.days_ago(SCHEMA_RETENTION_DAYS) && tables.iter().all(is_retained),
        )?;
        require(!self.schemas.copy_exists, Refusal::NameInUse)?;
        for &(name, log) in tables.iter() {
            let (columns, rows) = (self.columns(log, moment).clone(), self.logs[log].at(moment).rows.clone());
            self.add_table(name_in_copy(name)?, columns, self.table_of(log).days(), rows);
        }
        self.schemas.copy_exists = true;
        Ok(())
    }

    pub(super) fn drop_schema(&mut self) -> Verdict<()> {
        skip_unless(self.schemas.copy_exists)?;
        for log in self.live_logs().filter(|log| is_in_copy(self.table_of(*log).name)) {
            self.require_unlocked(Lock::Log(log))?;
        }
        let tables: Vec<usize> = self.tables_of_schema(true).map(|(_, log)| self.logs[log].table).collect();
        tables.iter().for_each(|table| self.tables[*table].dropped = Some(self.moment));
        self.schemas.dropped_copies.push((self.moment, tables));
        self.schemas.copy_exists = false;
        Ok(())
    }

    pub(super) fn undrop_schema(&mut self) -> Verdict<()> {
        let expired = self.days_ago(SCHEMA_RETENTION_DAYS);
        require(self.schemas.dropped_copies.last().is_some_and(|(at, _)| *at > expired), Refusal::Unavailable)?;
        require(!self.schemas.copy_exists, Refusal::NameInUse)?;
        let (_, tables) = self.schemas.dropped_copies.pop().unwrap();
        tables.iter().for_each(|table| self.tables[*table].dropped = None);
        self.schemas.copy_exists = true;
        Ok(())
    }
}
