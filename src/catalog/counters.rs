//! Numbers that are handed out once: ids, and the values of sequences and identity columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use rusqlite::params;

use super::{Catalog, Durability, Reader, SequenceDefinition, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::types::ColumnId;
use crate::version::ObjectId;

/// A partition's id must leave room for a position in a row's 63-bit id.
const MAX_ID: i64 = i64::MAX / crate::types::MAX_PARTITION_ROWS as i64;
const MAX_VALUES_AT_ONCE: usize = 1 << 27;

impl Catalog {
    /// The next values of a sequence or identity column. They are never given again, even after a rollback.
    pub fn take_values(
        &self,
        object: ObjectId,
        column: ColumnId,
        SequenceDefinition { start, step }: SequenceDefinition,
        count: usize,
    ) -> Result<ArrayRef> {
        if count > MAX_VALUES_AT_ONCE {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                format!("a sequence gives at most {MAX_VALUES_AT_ONCE} values at once; take them in smaller batches"),
            ));
        }
        let taken = self.write(Durability::Synced, |writer| writer.take_values(object, column, start, step, count))?;
        let first = taken.ok_or_else(|| {
            Error::new(
                ErrorKind::LimitExceeded,
                "the sequence's next value is out of range for 64 bits; use a new sequence",
            )
        })?;
        Ok(Arc::new(Int64Array::from_iter_values(
            (0..count as i64).map(|index| first.wrapping_add(step.wrapping_mul(index))),
        )))
    }
}

impl Reader {
    /// `None` once the values have run out.
    pub fn next_value(&self, object: ObjectId, column: ColumnId, start: i64) -> Result<Option<i64>> {
        let stored = self.optional(
            "SELECT value FROM next_values WHERE object = ? AND column_id = ?",
            params![object, column.0],
            |row| row.get(0),
        )?;
        Ok(stored.unwrap_or(Some(start)))
    }
}

impl Writer<'_> {
    pub fn reserve_ids(&self, count: u64) -> Result<Range<u64>> {
        let first: i64 = self.value("SELECT next_id FROM counter", [])?;
        if first > MAX_ID - count as i64 {
            return Err(Error::new(
                ErrorKind::LimitExceeded,
                "the database has used all of its ids; copy its tables to a new one",
            ));
        }
        self.execute("UPDATE counter SET next_id = next_id + ?", [count as i64])?;
        Ok(first as u64..first as u64 + count)
    }

    /// Takes `count` values, `step` apart, and returns the first. `None` if they do not all fit in 64 bits.
    fn take_values(
        &self,
        object: ObjectId,
        column: ColumnId,
        start: i64,
        step: i64,
        count: usize,
    ) -> Result<Option<i64>> {
        let Some(first) = self.next_value(object, column, start)? else { return Ok(None) };
        let after = |taken: usize| i64::try_from(i128::from(first) + i128::from(step) * taken as i128).ok();
        if after(count.saturating_sub(1)).is_none() {
            return Ok(None);
        }
        let sql =
            "INSERT INTO next_values VALUES (?1, ?2, ?3) ON CONFLICT (object, column_id) DO UPDATE SET value = ?3";
        self.execute(sql, params![object, column.0, after(count)])?;
        Ok(Some(first))
    }

    /// Lets a clone count on from where its source is.
    pub fn copy_next_values(&self, source: ObjectId, clone: ObjectId) -> Result<()> {
        self.execute(
            "INSERT INTO next_values SELECT ?, column_id, value FROM next_values WHERE object = ?",
            [clone, source],
        )
        .map(drop)
    }
}
