//! Streams on a random view, compared with the difference between the view's own rows then and now.
//!
//! The view `traced` shows each row's origin, and `plain` hides it, so its rows repeat. The schema `grown` has the same
//! views over tables that get only the inserts, which tells what an append-only stream must hold.

pub mod grammar;

use std::collections::{BTreeMap, HashMap};

use grammar::{Grammar, TABLES};

use super::Tally;
use super::scripted::{Scripted, same_rows};

const ROUNDS: usize = 5;
const LABELS: &str = "METADATA$ACTION, METADATA$ISUPDATE";

/// The values of each row, by its origin.
type Contents = BTreeMap<String, String>;
/// A row's origin, then its values and labels.
type Change = (String, String);

struct Trial {
    grammar: Grammar,
    session: Scripted,
    /// The origin of every row id that has been seen.
    origins: HashMap<String, String>,
}

/// Tests the view that the seed stands for. A failure is a SQL script that shows it.
pub fn check(seed: u64) -> Result<Tally, String> {
    let mut trial = Trial { grammar: Grammar::new(seed), session: Scripted::new(seed)?, origins: HashMap::new() };
    let outcome = trial.run();
    trial.session.finish(outcome)
}

/// The fewest changes that lead from one to the other.
fn difference(old: &Contents, new: &Contents) -> Vec<Change> {
    let only_in = |this: &Contents, other: &Contents, action: &str| -> Vec<Change> {
        let differing = this.iter().filter(|(origin, values)| other.get(*origin) != Some(values));
        let label = |(origin, values): (&String, _)| {
            (origin.clone(), format!("{values}|{action}|{}", other.contains_key(origin)))
        };
        differing.map(label).collect()
    };
    [only_in(old, new, "DELETE"), only_in(new, old, "INSERT")].concat()
}

fn split(row: &str) -> (String, String) {
    row.split_once('|').map(|(first, rest)| (first.into(), rest.into())).unwrap()
}

impl Trial {
    fn run(&mut self) -> Result<(), String> {
        self.create()?;
        let mut at_offset = self.contents("traced")?;
        let initial = difference(&Contents::new(), &at_offset);
        self.change_tables()?;
        self.expect_traced("net", &initial)?;
        self.count("Initial", initial.len());
        self.session.execute("INSERT INTO sink SELECT k FROM net")?;
        for _ in 0..ROUNDS {
            let now = self.contents("traced")?;
            let (net, appended) =
                (difference(&at_offset, &now), difference(&at_offset, &self.contents("grown.traced")?));
            self.expect_traced("net", &net)?;
            self.expect_plain("plain CHANGES(INFORMATION => DEFAULT) AT(STREAM => 'net')", &net)?;
            self.expect_traced("appended", &appended)?;
            net.iter().for_each(|(_, change)| self.count(change.splitn(3, '|').last().unwrap(), 1));
            self.count("Appended", appended.len());
            if self.grammar.random.usize(..3) > 0 {
                self.consume(net.len() + appended.len())?;
                at_offset = now;
            }
            self.change_tables()?;
        }
        Ok(())
    }

    fn create(&mut self) -> Result<(), String> {
        let tables = self.grammar.pick(&[1, 2, 2, 2, 3, 3, 3, 4]);
        let query = self.grammar.query(tables);
        let mut definitions = Vec::from(TABLES.map(|table| {
            format!("CREATE TABLE {table} (id INT, k INT, v INT, unseen INT) CLUSTER BY (k) MAX_PARTITION_ROWS = 3")
        }));
        definitions.append(&mut self.grammar.views);
        definitions.push(format!("CREATE VIEW traced AS {query}"));
        definitions.iter().try_for_each(|sql| self.session.execute(sql).map(drop))?;
        TABLES.iter().try_for_each(|table| {
            let insert = self.grammar.insert(table, 5);
            self.session.execute(&insert).map(drop)
        })?;
        let rest = [
            "CREATE SCHEMA grown CLONE public",
            "USE SCHEMA public",
            "CREATE VIEW plain AS SELECT k, v FROM traced",
            "CREATE TABLE sink (k INT)",
            "CREATE STREAM net ON VIEW traced SHOW_INITIAL_ROWS = TRUE",
            "CREATE STREAM appended ON VIEW traced APPEND_ONLY = TRUE",
        ];
        rest.iter().try_for_each(|sql| self.session.execute(sql).map(drop))
    }

    fn change_tables(&mut self) -> Result<(), String> {
        let read = self.grammar.tables_read.clone();
        for _ in 0..self.grammar.random.usize(2..9) {
            let table = self.grammar.pick(&read);
            let sql = if self.grammar.random.usize(..5) < 2 {
                let insert = self.grammar.insert(table, 2);
                self.session.execute(&insert.replace("INTO ", "INTO grown."))?;
                insert
            } else {
                self.grammar.change(table)
            };
            self.session.execute(&sql)?;
        }
        Ok(())
    }

    fn consume(&mut self, rows: usize) -> Result<(), String> {
        let inserted = self.session.execute("INSERT INTO sink SELECT k FROM net UNION ALL SELECT k FROM appended")?;
        if inserted != [rows.to_string()] {
            return Err(format!("inserted {inserted:?} rows, not {rows}"));
        }
        TABLES.iter().try_for_each(|table| {
            self.session.execute(&format!("INSERT OVERWRITE INTO grown.{table} SELECT * FROM {table}")).map(drop)
        })
    }

    fn contents(&mut self, view: &str) -> Result<Contents, String> {
        Ok(self.session.execute(&format!("SELECT origin, k, v FROM {view}"))?.iter().map(|row| split(row)).collect())
    }

    /// Also checks that ids and origins go together one to one, for good.
    fn expect_traced(&mut self, changes: &str, expected: &[Change]) -> Result<(), String> {
        let mut found = Vec::new();
        for row in self.session.execute(&format!("SELECT METADATA$ROW_ID, origin, k, v, {LABELS} FROM {changes}"))? {
            let (id, rest) = split(&row);
            let (origin, change) = split(&rest);
            let clash = self.origins.iter().find(|(seen, of)| (**seen == id) != (**of == origin));
            if clash.is_some() || id.len() != 40 || !id.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                return Err(format!("gave {origin} the id {id}, which is malformed or clashes with {clash:?}"));
            }
            self.origins.insert(id, origin.clone());
            found.push((origin, change));
        }
        same_rows(found, expected)
    }

    /// Leaving out a column leaves the ids as they are, so they tell the origins.
    fn expect_plain(&mut self, changes: &str, expected: &[Change]) -> Result<(), String> {
        let rows = self.session.execute(&format!("SELECT METADATA$ROW_ID, k, v, {LABELS} FROM {changes}"))?;
        let traced = |(id, change)| (self.origins.get(&id).cloned().unwrap_or(id), change);
        same_rows(rows.iter().map(|row| split(row)).map(traced).collect(), expected)
    }

    fn count(&mut self, kind: &str, rows: usize) {
        (0..rows).for_each(|_| self.session.tally.count(kind, true));
    }
}
