//! What must hold between the catalog's own rows.

use super::row::damaged;
use super::{Catalog, Reader};
use crate::error::{Error, Result};

/// Each query lists the rows that break the rule beside it.
const INVARIANTS: [(&str, &str); 8] = [
    (
        "the times of commits do not rise with their versions, at version",
        "SELECT version FROM (SELECT version, lag(version) OVER (ORDER BY committed_at) AS before FROM commits)
         AS pairs WHERE version <> before + 1",
    ),
    (
        "the counter is behind version",
        "SELECT * FROM (SELECT max(version) AS used FROM commits UNION SELECT max(version) FROM entries
         UNION SELECT max(valid_from) FROM objects) AS used WHERE used > (SELECT version FROM counter)",
    ),
    (
        "the counter would give out again the id",
        "SELECT * FROM (SELECT max(id) AS used FROM blobs UNION SELECT max(id) FROM objects)
         AS used WHERE used >= (SELECT next_id FROM counter)",
    ),
    (
        "two records hold at once for object",
        "SELECT id FROM (SELECT id, valid_from, lag(valid_to) OVER (PARTITION BY id ORDER BY valid_to) AS before
         FROM objects) AS pairs WHERE valid_from < before",
    ),
    (
        "the container is missing of object",
        "SELECT id FROM objects WHERE valid_to = 9223372036854775807
         AND parent <> 0 AND parent NOT IN (SELECT id FROM objects)",
    ),
    ("entries remain of the deleted log", "SELECT DISTINCT log FROM entries WHERE log NOT IN (SELECT id FROM logs)"),
    ("queries may read further back than is kept of log", "SELECT id FROM logs WHERE readable_from < kept_from"),
    (
        "a search index names the missing blob",
        "SELECT blob FROM search_indexes WHERE NOT EXISTS (SELECT 1 FROM blobs WHERE id = blob)",
    ),
];

impl Catalog {
    /// Says what is wrong, if anything is.
    pub fn audit(&self) -> Vec<Error> {
        let mut faults = self.connections.backend.verify_pages();
        match self.read(Reader::broken_invariants) {
            Ok(broken) => faults.extend(broken.into_iter().map(damaged)),
            Err(error) => faults.push(error),
        }
        faults
    }
}

impl Reader {
    fn broken_invariants(&self) -> Result<Vec<String>> {
        let first_breach = |(rule, sql): (&str, &str)| {
            let found = self.optional(sql, [], |row| row.get::<_, i64>(0));
            found.map(|found| found.map(|number| format!("{rule} {number}"))).transpose()
        };
        INVARIANTS.into_iter().filter_map(first_breach).collect()
    }
}
