//! Random dynamic tables, on tables and on each other, compared after each refresh with their queries run directly.

mod grammar;

use grammar::Queries;

use super::Tally;
use super::scripted::Scripted;
use super::views::grammar::TABLES;

const ROUNDS: usize = 4;

struct Trial {
    queries: Queries,
    session: Scripted,
}

/// Tests the dynamic tables that the seed stands for. A failure is a SQL script that shows it.
pub fn check(seed: u64) -> Result<Tally, String> {
    let mut trial = Trial { queries: Queries::new(seed), session: Scripted::new(seed)? };
    let outcome = trial.run();
    trial.session.finish(outcome)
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
                self.session.execute(&format!("CREATE OR REPLACE STREAM {table}_changes ON DYNAMIC TABLE {table}"))?;
                before.push(self.contents(table)?);
            }
            self.change_tables()?;
            self.session.execute(&format!("ALTER DYNAMIC TABLE {} REFRESH", tables[tables.len() - 1]))?;
            for (table, before) in tables.iter().zip(before) {
                self.expect_result(table)?;
                self.expect_only_real_changes(table, &before)?;
            }
        }
        let history = "TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY()) WHERE refresh_trigger = 'MANUAL'";
        for action in self.session.execute(&format!("SELECT refresh_action, reinit_reason FROM {history}"))? {
            match action.strip_suffix("|NULL") {
                Some(action @ ("INCREMENTAL" | "NO_DATA")) => self.session.tally.count(action, true),
                _ => return Err(format!("shows a refresh that was not incremental: {action}")),
            }
        }
        Ok(())
    }

    fn create(&mut self) -> Result<(), String> {
        for table in TABLES {
            let columns = "(id INT, k INT, v INT, unseen INT) CLUSTER BY (k) MAX_PARTITION_ROWS = 3";
            self.session.execute(&format!("CREATE TABLE {table} {columns}"))?;
            let rows = self.queries.base.pick(&[1, 5, 5, 8]);
            let insert = self.queries.base.insert(table, rows);
            self.session.execute(&insert)?;
        }
        let operators = self.queries.base.random.usize(1..5);
        let query = self.queries.query(operators);
        self.queries.dynamic_table(&query);
        std::mem::take(&mut self.queries.definitions).iter().try_for_each(|sql| self.session.execute(sql).map(drop))
    }

    fn change_tables(&mut self) -> Result<(), String> {
        let read = self.queries.base.tables_read.clone();
        for _ in 0..self.queries.base.random.usize(1..6) {
            let base = &mut self.queries.base;
            let table = base.pick(&read);
            let sql = if base.random.usize(..5) < 2 { base.insert(table, 2) } else { base.change(table) };
            self.session.execute(&sql)?;
        }
        Ok(())
    }

    fn expect_result(&mut self, table: &str) -> Result<(), String> {
        let columns = if self.queries.is_loose { "k, v" } else { "k, v, TO_JSON(x)" };
        let expected = self.session.execute(&format!("SELECT {columns} FROM {table}_direct"))?;
        self.session.expect(&format!("SELECT {columns} FROM {table}"), &expected)
    }

    fn expect_only_real_changes(&mut self, table: &str, before: &[String]) -> Result<(), String> {
        let after = self.contents(table)?;
        for (action, expected) in [("DELETE", beyond(before, &after)), ("INSERT", beyond(&after, before))] {
            expected.iter().for_each(|_| self.session.tally.count(action, true));
            let changes = format!("{table}_changes WHERE METADATA$ACTION = '{action}'");
            self.session.expect(&format!("SELECT k, v, TO_JSON(x) FROM {changes}"), &expected)?;
        }
        Ok(())
    }

    fn contents(&mut self, table: &str) -> Result<Vec<String>, String> {
        self.session.execute(&format!("SELECT k, v, TO_JSON(x) FROM {table}"))
    }
}
