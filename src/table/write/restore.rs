//! Restoring old rows, as a new commit that points at the old partitions.

use super::RowRules;
use super::writer::refuse_tag;
use crate::catalog::Lineage;
use crate::error::Result;
use crate::table::{At, Outcome, Statement};
use crate::types::display_name;
use crate::version::{Edit, Summary};

impl Statement<'_> {
    /// `table` must be locked.
    pub fn restore(&mut self, table: &Lineage, at: &At) -> Result<Outcome> {
        self.lock_load_history(table)?;
        let (present, past) = (self.snapshot(table, &At::Now)?, self.snapshot(table, at)?);
        refuse_tag(&present)?;
        self.refuse_dynamic(table)?;
        let written_by = past
            .source
            .table
            .object
            .reference()
            .map_or(past.taken_at, |reference| reference.forked_at.min(past.taken_at));
        if table.table_definition()?.constrained_at > written_by {
            RowRules::new(self, &present)?.admit_all(&past)?;
        }
        let edit = Edit::between(&present.partitions()?, &past.partitions()?);
        let (lost, gained) = edit.row_changes();
        let operation = match at {
            At::Tag(_) => format!("RESTORE TAG {}", display_name(&past.source.table.object.name)),
            At::Branch(_) if past.source.table.object.reference().is_some() => {
                format!("RESTORE BRANCH {}", display_name(&past.source.table.object.name))
            }
            _ => format!("RESTORE VERSION {}", past.version()),
        };
        let summary = Summary { inserted: gained.len(), deleted: lost.len(), ..Summary::new(self.id, operation) };
        self.carry_offsets(&present, &present.state, &past.state)?;
        let loaded = self.load_history_at(past.source.table.object.id, past.taken_at)?;
        self.replace_load_history(table.object.id, &loaded)?;
        self.hold(past.source.pin.clone());
        Ok(self.record(&present, edit, summary))
    }
}
