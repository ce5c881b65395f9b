//! Queries over a few tables in memory. A case is a line: `query => rows`, or `query => !part of the error`.

mod clauses;
mod limits;
mod names;
mod pruning;
mod values;

use arrow::array::AsArray;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::logical_expr::LogicalPlanBuilder;

use super::*;
use crate::error::{Error, ErrorKind};
use crate::monitor::Monitor;
use crate::sql::convert::{OnError, convert};
use crate::sql::syntax;
use crate::types::ColumnType;

/// 2026-01-10 12:00:00 UTC.
const NOW_MICROS: i64 = 1_768_046_400_000_000;

const TABLES: [(&str, &str); 4] = [
    ("T", "select * from (values (1, 'a', 10), (2, 'b', null), (3, 'a', 30)) v (id, g, n)"),
    ("LOWER", r#"select * from (values (2, 'x'), (4, 'y'), (null, 'z')) v ("id", "Tag")"#),
    ("EMPTY", "select 1 as id where false"),
    (
        "TYPED",
        "select 1 i, 1.5::number(15,2) d, 1::float f, 'a' s, '2026-01-10'::date day, '2026-01-10'::timestamp ts,
                '2026-01-10'::timestamp_ltz ltz",
    ),
];

struct Tables;

impl Environment for Tables {
    fn relation(&self, planner: &Planner, name: &Name, version: Option<&ast::TableVersion>) -> Result<LogicalPlan> {
        if let Some(version) = version {
            return Err(Error::invalid(format!("asked for {name} {version}")));
        }
        let (_, sql) = TABLES
            .iter()
            .find(|(table, _)| *table == name.0.last().unwrap().text)
            .ok_or(Error::new(ErrorKind::NotFound, "no table"))?;
        let batches = planner.execute(plan(planner, sql)?)?;
        let table = MemTable::try_new(batches.schema(), vec![batches.collect::<Result<_>>()?, Vec::new()])?;
        Ok(LogicalPlanBuilder::scan("stored", provider_as_source(Arc::new(table)), None)?.build()?)
    }

    fn variable(&self, name: &Identifier) -> Result<ScalarValue> {
        Ok(if name.text == "TWO" { 2_i64.into() } else { name.text.to_lowercase().into() })
    }

    fn is_session_function(&self, name: &str) -> bool {
        matches!(name, "SYSTEM$ECHO" | "CURRENT_SCHEMA")
    }

    fn session_function(&self, name: &str, arguments: &[ScalarValue]) -> Result<ScalarValue> {
        Ok(arguments.first().cloned().unwrap_or(name.into()))
    }

    fn sequence(&self, name: &Name) -> Result<Arc<ScalarUDF>> {
        Err(Error::invalid(format!("asked for sequence {name}")))
    }
}

pub(crate) fn planner(engine: &Engine) -> Planner<'_> {
    Planner::new(engine, &Tables, NOW_MICROS, Monitor::default())
}

fn plan(planner: &Planner, sql: &str) -> Result<LogicalPlan> {
    let mut parser = syntax::parser(sql)?;
    let query = parser.parse_query()?;
    parser.expect_token(&datafusion::sql::sqlparser::tokenizer::Token::EOF)?;
    planner.query(*query)
}

/// Values are separated by `|` and rows by `; `.
pub(crate) fn rows(engine: &Engine, sql: &str) -> Result<String> {
    let planner = planner(engine);
    let mut lines = Vec::new();
    for batch in planner.execute(plan(&planner, sql)?)? {
        let batch = batch?;
        let spell = |column| convert(column, ColumnType::VARCHAR, planner.zone()?, OnError::Fail);
        let columns: Vec<_> = batch.columns().iter().map(spell).collect::<Result<_>>()?;
        lines.extend((0..batch.num_rows()).map(|row| {
            let cells =
                columns.iter().map(|column| column.as_string::<i32>().iter().nth(row).flatten().unwrap_or("NULL"));
            cells.collect::<Vec<_>>().join("|")
        }));
    }
    Ok(if lines.is_empty() { "none".to_owned() } else { lines.join("; ") })
}

#[track_caller]
pub(crate) fn check_with(cases: &str, answer: impl Fn(&str) -> Result<String>) {
    let failure = |line: &str| {
        let (sql, expected) = line.rsplit_once(" => ").unwrap();
        let actual = answer(sql).unwrap_or_else(|error| format!("!{error}"));
        let holds = expected
            .strip_prefix('!')
            .map_or(actual == expected, |part| actual.starts_with('!') && actual.contains(part));
        (!holds).then(|| format!("{line}\n    got {actual}"))
    };
    let failures: Vec<_> = cases.trim().lines().map(str::trim).filter_map(failure).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[track_caller]
fn check_in(zone: &str, cases: &str) {
    let mut engine = Engine::new();
    engine.set_time_zone(zone).unwrap();
    check_with(cases, |sql| rows(&engine, sql));
}

#[track_caller]
fn check(cases: &str) {
    check_in("UTC", cases);
}
