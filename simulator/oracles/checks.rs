//! What must hold of a condition: as a filter, and in each form of statement that has a fast path.

use std::collections::BTreeSet;

use super::pick;
use super::table::{COLUMNS, ROWS};
use super::trial::{Rows, Stop, Trial};

/// No filter passes a limit, and no bound comes of one that is never reached. The union makes the whole optimiser run,
/// of which a query on one table takes only a part.
const UNPRUNED: &str = "((SELECT * FROM t ORDER BY id LIMIT 100000) UNION ALL SELECT * FROM t WHERE FALSE)";

#[rustfmt::skip]
const TESTS: [&str; 14] = [
    "= ?", "= ?", "<> ?", "< ?", "<= ?", "> ?", ">= ?", "IS NULL", "IS DISTINCT FROM ?", "IS NOT DISTINCT FROM ?",
    "BETWEEN ? AND ?", "NOT BETWEEN ? AND ?", "IN (?, ?)", "NOT IN (?, ?)",
];

/// `@` is the table and `?` its key. `w` has a few of the keys, as `k`.
const JOINS: [&str; 10] = [
    "@ JOIN w ON ? = k",
    "w LEFT JOIN @ ON ? = k AND b = c",
    "@ LEFT JOIN w ON ? = k",
    "@ FULL JOIN w ON ? = k",
    "@ JOIN w ON ? IS NOT DISTINCT FROM k",
    "@ JOIN w ON ? = k AND b = c",
    "@ WHERE ? IN (SELECT k FROM w)",
    "@ WHERE ? NOT IN (SELECT k FROM w)",
    "@ WHERE EXISTS (SELECT 1 FROM w WHERE k = ?)",
    "@ WHERE ? >= (SELECT MAX(k) FROM w)",
];

type Ids = BTreeSet<String>;

impl Trial {
    pub fn round(&mut self) -> Result<(), Stop> {
        self.begin_round();
        let p = self.condition(2)?;
        // As a column, the condition is evaluated on every row and prunes nothing.
        let verdicts = self.evaluate(&unshredded(&format!("SELECT id, {p} FROM t")))?;
        let ids = |verdict| Ids::from_iter(verdicts.iter().filter_map(|row| row.strip_suffix(verdict).map(Into::into)));
        let (passing, failing, unknown) = (ids("|true"), ids("|false"), ids("|NULL"));
        self.has_ids(&format!("SELECT id FROM t WHERE {p}"), &passing)?;
        self.has_ids(&format!("SELECT id FROM t WHERE NOT {p}"), &failing)?;
        self.has_ids(&format!("SELECT id FROM t WHERE {p} IS NULL"), &unknown)?;

        let filter = if self.random.usize(..3) == 0 { String::new() } else { format!(" WHERE {p}") };
        match self.random.usize(..6) {
            0 => self.aggregates(&filter),
            1 => self.limit(&p, &passing),
            2 => self.top_k(&filter),
            3 | 4 => self.join(),
            _ => self.change(&p, &passing, &(&failing | &unknown)),
        }
    }

    fn condition(&mut self, depth: usize) -> Result<String, Stop> {
        Ok(match self.random.usize(..if depth == 0 { 6 } else { 8 }) {
            0 | 1 => self.grammar().condition(),
            2..6 => self.test_of_a_value()?,
            _ => {
                let connective = pick(&mut self.random, &["AND", "OR", "AND NOT", "OR NOT"]);
                format!("({} {connective} {})", self.condition(depth - 1)?, self.condition(depth - 1)?)
            }
        })
    }

    /// Compares an expression with values that it takes, since those lie on the bounds. A variable keeps their type.
    fn test_of_a_value(&mut self) -> Result<String, Stop> {
        let (value, mut test) = (self.grammar().value(), pick(&mut self.random, &TESTS).to_owned());
        while test.contains('?') {
            let (name, id) = (self.random.u32(..), self.random.i64(0..ROWS));
            self.evaluate(&format!("SET v{name} = (SELECT {value} FROM t WHERE id = {id})"))?;
            test = test.replacen('?', &format!("$v{name}"), 1);
        }
        Ok(format!("({value} {test})"))
    }

    fn has_ids(&mut self, sql: &str, ids: &Ids) -> Result<(), Stop> {
        self.verify(sql, format!("{ids:?}"), |rows| rows.len() == ids.len() && Ids::from_iter(rows.clone()) == *ids)
    }

    /// Compares the answers with `@` as the table and as its unpruned rows.
    fn same_unpruned(&mut self, sql: &str) -> Result<(), Stop> {
        let expected = self.evaluate(&unshredded(sql).replace('@', UNPRUNED))?;
        self.verify(&sql.replace('@', "t"), format!("{expected:?}"), |rows| *rows == expected)
    }

    /// An expression that no row makes fail, as a plan may evaluate it before or after a filter.
    fn key(&mut self) -> Result<String, Stop> {
        let key = self.grammar().value();
        self.evaluate(&format!("SELECT {key} FROM t")).map(|_| key)
    }

    fn aggregates(&mut self, filter: &str) -> Result<(), Stop> {
        // The last column's equal values differ in their offsets, so its extremes may be either.
        let column = COLUMNS[self.random.usize(..COLUMNS.len() - 1)].name;
        let outputs =
            pick(&mut self.random, &["COUNT(?)", "MIN(?), MAX(?)", "MAX(?), COUNT(*)", "COUNT(v:n), COUNT(v:k30)"]);
        let outputs = outputs.replace('?', column);
        self.same_unpruned(&format!("SELECT COUNT(*) FROM @{filter}"))?;
        self.same_unpruned(&format!("SELECT {outputs} FROM @{filter}"))
    }

    fn limit(&mut self, p: &str, passing: &Ids) -> Result<(), Stop> {
        let (limit, offset) = (self.random.usize(1..15), pick(&mut self.random, &[0, 0, 4]));
        let count = passing.len().saturating_sub(offset).min(limit);
        let holds = |rows: &Rows| rows.len() == count && (&Ids::from_iter(rows.clone()) & passing).len() == count;
        let sql = format!("SELECT id FROM t WHERE {p} LIMIT {limit} OFFSET {offset}");
        self.verify(&sql, format!("{count} of {passing:?}"), holds)
    }

    fn top_k(&mut self, filter: &str) -> Result<(), Stop> {
        let key = match ["v:n", "v:s", "v:b"].get(self.random.usize(..12)) {
            Some(path) => path.to_string(),
            None => self.key()?,
        };
        let order = pick(&mut self.random, &["ASC", "DESC", "NULLS FIRST", "DESC NULLS LAST"]);
        let (limit, offset) = (self.random.usize(1..15), pick(&mut self.random, &[0, 0, 4]));
        self.same_unpruned(&format!(
            "SELECT id FROM @{filter} ORDER BY {key} {order}, id LIMIT {limit} OFFSET {offset}"
        ))
    }

    fn join(&mut self) -> Result<(), Stop> {
        let (key, modulus) = (self.key()?, self.random.i64(12..ROWS));
        let few = format!("SELECT {key} AS k, b AS c FROM t WHERE id % {modulus} = {}", self.random.i64(0..modulus));
        self.evaluate(&format!("CREATE OR REPLACE TABLE w AS {few}"))?;
        for from in self.random.choose_multiple(JOINS, 2) {
            self.same_unpruned(&format!("SELECT COUNT(*), SUM(id * id) FROM {}", from.replace('?', &key)))?;
        }
        Ok(())
    }

    fn change(&mut self, p: &str, passing: &Ids, others: &Ids) -> Result<(), Stop> {
        self.rows("CREATE OR REPLACE TABLE copy CLONE t")?;
        let merge = "MERGE INTO copy USING (SELECT id AS k FROM t) ON id = k WHEN MATCHED AND";
        let (statement, moved) = match self.random.usize(..3) {
            0 => ("DELETE FROM copy WHERE".to_owned(), Ids::new()),
            1 => (format!("{merge} k < 0 THEN DELETE WHEN MATCHED AND"), Ids::new()),
            _ => ("UPDATE copy SET id = id - 1000 WHERE".to_owned(), passing.iter().map(|id| lowered(id)).collect()),
        };
        let sql = format!("{statement} {p}{}", if statement.starts_with(merge) { " THEN DELETE" } else { "" });
        let count = passing.len().to_string();
        self.verify(&sql, &count, |rows| rows[0].split('|').next() == Some(&count))?;
        self.has_ids("SELECT id FROM copy", &(others | &moved))
    }
}

/// A path into anything but a column is taken from the documents.
fn unshredded(sql: &str) -> String {
    sql.replace("v:", "IFF(id = id + 1, NULL, v):")
}

fn lowered(id: &str) -> String {
    (id.parse::<i64>().unwrap() - 1000).to_string()
}
