//! VALIDATION_MODE: reads files as a load would, and loads nothing.

use arrow::array::RecordBatch;

use super::decode::describe_rejection;
use super::load::LoadPlan;
use super::read_ahead::Ending;
use crate::catalog::{LoadedFile, RejectedRow};
use crate::error::Result;
use crate::table::Statement;

/// Passes on the first so many rows of the files that are not loaded, and fails if a bad one comes before the last.
pub(crate) fn first_rows(
    statement: &Statement<'_>,
    plan: &LoadPlan,
    mut wanted: usize,
    emit: &mut dyn FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let (candidates, stage) = (plan.candidates(statement, plan.selection.files()?, |_| true)?, &plan.selection.stage);
    plan.reading(statement, true)?.each_file(&candidates, |_, mut parts| {
        for part in parts.by_ref() {
            if let Some(row) = part.rejected.first().filter(|_| part.rows_before_rejection < wanted) {
                return Err(describe_rejection(stage, row));
            }
            let taken = wanted.min(part.rows.num_rows());
            emit(part.rows.slice(0, taken))?;
            wanted -= taken;
            if wanted == 0 {
                return Ok(false);
            }
        }
        match parts.ending()? {
            Ending::Faulty(fault) => Err(describe_rejection(stage, &fault)),
            _ => Ok(true),
        }
    })
}

/// Passes on the bad rows of the files that are not loaded, and with `has_partial` of those that loaded in part.
pub(crate) fn visit_errors(
    statement: &Statement<'_>,
    plan: &LoadPlan,
    has_partial: bool,
    emit: &mut dyn FnMut(&[RejectedRow]) -> Result<()>,
) -> Result<()> {
    let counts: fn(&LoadedFile) -> bool = if has_partial { |content| !content.is_partial } else { |_| true };
    let (candidates, mut bytes_read) = (plan.candidates(statement, plan.selection.files()?, counts)?, 0);
    plan.reading(statement, false)?.each_file(&candidates, |_, mut parts| {
        parts.by_ref().filter(|part| !part.rejected.is_empty()).try_for_each(|part| emit(&part.rejected))?;
        match parts.ending()? {
            Ending::Faulty(fault) => emit(&[fault])?,
            Ending::Read(_, bytes) => bytes_read += bytes,
            Ending::Gone | Ending::AlreadyLoaded(_) => {}
        }
        Ok(plan.has_room_after(bytes_read))
    })
}
