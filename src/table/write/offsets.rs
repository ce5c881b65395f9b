//! Producers' positions. They are entries of the table's log, so they commit, clone and travel in time with its rows.

use std::collections::BTreeSet;

use super::writer::refuse_tag;
use crate::catalog::Lineage;
use crate::error::{Error, ErrorKind, Result};
use crate::table::{At, Snapshot, Statement};
use crate::version::{Entry, State};

/// Every checkpoint repeats all of a table's offsets.
const MAX_CHANNELS: usize = 10_000;
const MAX_BYTES: usize = 1024;

fn quoted(position: Option<&str>) -> String {
    position.map_or_else(|| "NULL".to_owned(), |position| format!("'{position}'"))
}

impl Statement<'_> {
    /// `table` must be locked. A position of `None` is a channel that has none.
    pub fn set_offset(
        &mut self,
        table: &Lineage,
        channel: &str,
        position: Option<&str>,
        expected: Option<Option<&str>>,
    ) -> Result<()> {
        let present = self.snapshot(table, &At::Now)?;
        refuse_tag(&present)?;
        self.refuse_dynamic(table)?;
        let (current, key) = (present.offset(channel), (table.object.id, channel.to_owned()));
        if channel.len().max(position.map_or(0, str::len)) > MAX_BYTES {
            let message = format!("{table}: a channel's name and offset can each have {MAX_BYTES} bytes; shorten them");
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        if current.is_none() && position.is_some() && present.state.offsets.len() >= MAX_CHANNELS {
            let message = format!("{table} has {MAX_CHANNELS} channels, which is the limit; set unused ones to NULL");
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        if let Some(expected) = expected.filter(|expected| *expected != current) {
            let (current, expected) = (quoted(current), quoted(expected));
            let refusal = Error::new(
                ErrorKind::Conflict,
                format!(
                    "the offset of channel '{channel}' in {table} is {current}, not {expected}, so this batch may \
                     have been committed already; roll back, and resume from {current}"
                ),
            );
            self.transaction.refused_offsets.insert(key, refusal.clone());
            return Err(refusal);
        }
        self.transaction.refused_offsets.remove(&key);
        self.log_offset(&present, channel, position);
        Ok(())
    }

    /// Moves the table's channels as they moved from one state to another, when rows are restored or published.
    pub(super) fn carry_offsets(&mut self, table: &Snapshot, from: &State, to: &State) -> Result<()> {
        for channel in from.offsets.keys().chain(to.offsets.keys()).collect::<BTreeSet<_>>() {
            let [old, new] = [from, to].map(|state| state.offsets.get(channel).map(String::as_str));
            if old != new && table.offset(channel) != old {
                let (table, source) = (&table.source.table, "both it and the branch moved the offset of channel");
                let message = format!("{table} cannot take these rows: {source} '{channel}'; branch again");
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            if old != new {
                self.log_offset(table, channel, new);
            }
        }
        Ok(())
    }

    fn log_offset(&mut self, table: &Snapshot, channel: &str, position: Option<&str>) {
        let entry = Entry::Offset { channel: channel.to_owned(), position: position.map(str::to_owned) };
        self.log(table.source.table.clone(), entry, table.taken_at);
    }
}
