//! Finds the tables that must be refreshed together, by what their names mean now.

use super::cycles::cycle;
use super::refresh::tables_read;
use crate::catalog::Lineage;
use crate::error::Result;
use crate::limits::{MAX_DYNAMIC_DEPTH, at_most};
use crate::table::Statement;
use crate::version::ObjectId;

/// Some tables and all that are upstream of them, to be refreshed to one moment.
#[derive(Default)]
pub(crate) struct Round {
    /// Upstream first.
    pub(super) steps: Vec<Step>,
}

pub(super) struct Step {
    pub table: Lineage,
    /// The steps whose tables it reads.
    pub upstream: Vec<ObjectId>,
    /// The length of the longest chain of them.
    pub depth: usize,
    pub is_target: bool,
}

impl Round {
    pub fn ending_in(statement: &mut Statement<'_>, targets: Vec<Lineage>) -> Result<Self> {
        let mut round = Self::default();
        for target in targets {
            let position = round.add(statement, target, &mut Vec::new())?;
            round.steps[position].is_target = true;
        }
        Ok(round)
    }

    /// What a table that is being defined reads. `replaced` has its name until then.
    pub fn upstream_of(statement: &mut Statement<'_>, draft: &Lineage, replaced: Option<&Lineage>) -> Result<Self> {
        let (mut round, mut path) = (Self::default(), vec![replaced.unwrap_or(draft).clone()]);
        round.add_sources(statement, draft, &draft.dynamic()?.sources, &mut path).map(|_| round)
    }

    /// `path` holds the tables that lead to this one. Returns its position.
    fn add(&mut self, statement: &mut Statement<'_>, table: Lineage, path: &mut Vec<Lineage>) -> Result<usize> {
        if let Some(known) = self.steps.iter().position(|step| step.table.object.id == table.object.id) {
            return Ok(known);
        }
        path.push(table.clone());
        at_most(MAX_DYNAMIC_DEPTH, path.len(), "dynamic tables in a chain", "merge some of them")?;
        // A table whose names cannot be bound fails in its own refresh, which records why.
        let sources = tables_read(statement, &table).unwrap_or_default();
        let (upstream, depth) = self.add_sources(statement, &table, &sources, path)?;
        path.pop();
        self.steps.push(Step { table, upstream, depth, is_target: false });
        Ok(self.steps.len() - 1)
    }

    fn add_sources(
        &mut self,
        statement: &mut Statement<'_>,
        reader: &Lineage,
        sources: &[ObjectId],
        path: &mut Vec<Lineage>,
    ) -> Result<(Vec<ObjectId>, usize)> {
        let (mut upstream, mut depth) = (Vec::new(), 0);
        for id in sources {
            if let Some(start) = path.iter().position(|step| step.object.id == *id) {
                return Err(cycle(&path[start..]));
            }
            let source = statement.live(*id, "a table that it reads")?;
            if reader.dynamic()?.joins_graphs() && source.object.dynamic().is_some_and(|it| it.joins_graphs()) {
                let position = self.add(statement, source, path)?;
                depth = depth.max(self.steps[position].depth + 1);
                upstream.push(*id);
            }
        }
        Ok((upstream, depth))
    }
}
