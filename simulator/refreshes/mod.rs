//! Random dynamic tables, on tables and on each other, compared after each refresh with their queries run directly.

mod grammar;

use firndb::{Database, Options, Session};
use grammar::Queries;

use super::Tally;
use super::oracles::trial::rows;
use super::views::grammar::TABLES;

const ROUNDS: usize = 4;

struct Trial {
    queries: Queries,
    session: Session,
    script: Vec<String>,
    tally: Tally,
}

/// Tests the dynamic tables that the seed stands for. A failure is a SQL script that shows it.
pub fn check(seed: u64) -> Result<Tally, String> {
    let directory = tempfile::tempdir().map_err(|error| error.to_string())?;
    let session = Database::open_with(directory.path(), &Options::default().tiny_thresholds())
        .and_then(|database| Session::new(&database))
        .map_err(|error| error.to_string())?;
    let mut trial = Trial { queries: Queries::new(seed), session, script: Vec::new(), tally: Tally::default() };
    trial.run().map_err(|what| format!("{};\n-- The last statement {what}", trial.script.join(";\n")))?;
    Ok(trial.tally)
}

/// The rows of `these` that are left when each of `those` has taken an equal one away.
fn beyond(these: &[String], those: &[String]) -> Vec<String> {
    let mut unused = those.to_vec();
    let is_left = |row: &&String| unused.iter().position(|other| other == *row).map(|at| unused.remove(at)).is_none();
    these.iter().filter(is_left).cloned().collect()
}

impl Trial {
    fn run(&mut self) -> Result<(), String> {
        self.create()?;
        let tables = self.queries.dynamic_tables.clone();
        tables.iter().try_for_each(|table| self.expect_result(table))?;
        for _ in 0..ROUNDS {
            let mut before = Vec::new();
            for table in &tables {
                self.execute(&format!("CREATE OR REPLACE STREAM {table}_changes ON DYNAMIC TABLE {table}"))?;
                before.push(self.contents(table)?);
            }
            self.change_tables()?;
            self.execute(&format!("ALTER DYNAMIC TABLE {} REFRESH", tables[tables.len() - 1]))?;
            for (table, before) in tables.iter().zip(before) {
                self.expect_result(table)?;
                self.expect_only_real_changes(table, &before)?;
            }
        }
        let history = "TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY()) WHERE refresh_trigger = 'MANUAL'";
        for action in self.execute(&format!("SELECT refresh_action, reinit_reason FROM {history}"))? {
            match action.strip_suffix("|NULL") {
                Some(action @ ("INCREMENTAL" | "NO_DATA")) => self.tally.count(action, true),
                _ => return Err(format!("shows a refresh that was not incremental: {action}")),
            }
        }
        Ok(())
    }

    fn create(&mut self) -> Result<(), String> {
        for table in TABLES {
            let columns = "(id INT, k INT, v INT, unseen INT) CLUSTER BY (k) MAX_PARTITION_ROWS = 3";
            self.execute(&format!("CREATE TABLE {table} {columns}"))?;
            let rows = self.queries.base.pick(&[1, 5, 5, 8]);
            let insert = self.queries.base.insert(table, rows);
            self.execute(&insert)?;
        }
        let operators = self.queries.base.random.usize(1..5);
        let query = self.queries.query(operators);
        self.queries.dynamic_table(&query);
        std::mem::take(&mut self.queries.definitions).iter().try_for_each(|sql| self.execute(sql).map(drop))
    }

    fn change_tables(&mut self) -> Result<(), String> {
        let read = self.queries.base.tables_read.clone();
        for _ in 0..self.queries.base.random.usize(1..6) {
            let base = &mut self.queries.base;
            let table = base.pick(&read);
            let sql = if base.random.usize(..5) < 2 { base.insert(table, 2) } else { base.change(table) };
            self.execute(&sql)?;
        }
        Ok(())
    }

    fn expect_result(&mut self, table: &str) -> Result<(), String> {
        let columns = if self.queries.is_loose { "k, v" } else { "k, v, TO_JSON(x)" };
        let expected = self.execute(&format!("SELECT {columns} FROM {table}_direct"))?;
        self.expect(&format!("SELECT {columns} FROM {table}"), expected)
    }

    fn expect_only_real_changes(&mut self, table: &str, before: &[String]) -> Result<(), String> {
        let after = self.contents(table)?;
        for (action, expected) in [("DELETE", beyond(before, &after)), ("INSERT", beyond(&after, before))] {
            expected.iter().for_each(|_| self.tally.count(action, true));
            let changes = format!("{table}_changes WHERE METADATA$ACTION = '{action}'");
            self.expect(&format!("SELECT k, v, TO_JSON(x) FROM {changes}"), expected)?;
        }
        Ok(())
    }

    fn contents(&mut self, table: &str) -> Result<Vec<String>, String> {
        self.execute(&format!("SELECT k, v, TO_JSON(x) FROM {table}"))
    }

    fn expect(&mut self, query: &str, mut expected: Vec<String>) -> Result<(), String> {
        let mut found = self.execute(query)?;
        found.sort();
        expected.sort();
        if found == expected { Ok(()) } else { Err(format!("gave {found:?}\n-- and should give {expected:?}")) }
    }

    fn execute(&mut self, sql: &str) -> Result<Vec<String>, String> {
        self.script.push(sql.into());
        rows(&mut self.session, sql).map_err(|error| format!("failed: {error}"))
    }
}
