//! Runs the SQL scripts in `scenarios/`. A statement ends at a line that ends in `;`, outside `$$`, and the lines
//! after it say what must hold. With none, it must merely succeed.
//!
//! ```text
//! --> a|1|NULL       one expected row, or (no rows); order matters only if the statement has ORDER BY
//! --= A|B            the names of the columns
//! --! regex          it fails with a message that matches, ignoring case
//! --? name <= 2      one of its `Stats`, with ==, <= or >=; `per worker` multiplies the bound on a cluster
//! --@ session NAME   continue in another session, which shares nothing but the directory
//! --@ restart        end the session and start it again
//! --@ sleep SECONDS  move the clock; likewise `days`
//! --@ serve          start a service, let it do all that is due, and stop it
//! --@ file PATH TEXT write TEXT, a JSON string, to PATH in the directory that `$DIR` stands for in statements
//! --@ settle         move the clock to just after the system's, by which files have their times
//! --@ fresh          continue on a new, empty database
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use firndb::arrow::array::ArrayRef;
use firndb::arrow::util::display::{ArrayFormatter, FormatOptions};
use firndb::{Result, ServiceOptions, Session, Stats};

use crate::simulator::venue;
use crate::support::{TestDb, write_file};

macro_rules! scenarios {
    ($($name:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            run(include_str!(concat!("scenarios/", stringify!($name), ".sql")));
        }
    )*};
}

scenarios! {
    branches_and_tags,
    changing_rows,
    clones,
    clustering,
    columns_and_constraints,
    dynamic_custom,
    dynamic_schedules,
    dynamic_tables,
    exports,
    flatten,
    incremental_refresh,
    copy_errors,
    copy_history,
    copy_into_stage,
    copy_into_table,
    materialized_views,
    mistakes,
    objects,
    offsets,
    pipes,
    procedures,
    pruning,
    pruning_paths,
    pruning_techniques,
    query_history,
    result_cache,
    result_scan,
    retention,
    scripting,
    search_optimization,
    semi_structured,
    sessions,
    shortcuts,
    sql_functions,
    stages,
    streams,
    streams_on_views,
    task_graphs,
    task_schedules,
    tasks,
    time_travel,
    transactions,
    warehouses,
    window_frames,
}

#[test]
fn the_manuals_recipes_hold() {
    let blocks = include_str!("../../docs/recipes.md").split("```sql\n").skip(1);
    run(&blocks.filter_map(|block| block.split("```").next()).collect::<String>());
}

pub struct Reply {
    columns: Vec<String>,
    pub rows: Vec<String>,
    stats: Stats,
}

fn run(script: &str) {
    let (mut database, mut sessions, mut current) = (TestDb::new(), HashMap::new(), "main");
    let (mut sql, mut faults) = (String::new(), Vec::new());
    let mut files = tempfile::tempdir().unwrap();
    let mut lines = script.lines().zip(1..).peekable();
    while let Some((line, number)) = lines.next() {
        match line.strip_prefix("--@ ").map(|directive| directive.split_once(' ').unwrap_or((directive, ""))) {
            Some(("fresh", _)) => {
                (sessions, database, current) = (HashMap::new(), TestDb::new(), "main");
                files = tempfile::tempdir().unwrap();
            }
            Some(("file", rest)) => {
                let (path, text) = rest.split_once(' ').unwrap();
                write_file(&files.path().join(path), &serde_json::from_str::<String>(text).unwrap());
            }
            Some(("settle", _)) => database.clock.pass_system_time(10_000_000),
            Some(("session", name)) => current = name,
            Some(("serve", _)) => database.start_service(&ServiceOptions::default()).unwrap().catch_up().unwrap(),
            Some(("restart", _)) => drop(sessions.remove(current)),
            Some(("sleep", seconds)) => database.clock.advance(seconds.parse::<i64>().unwrap() * 1_000_000),
            Some(("days", days)) => database.pass_days(days.parse().unwrap()),
            Some(unknown) => panic!("line {number}: unknown directive {unknown:?}"),
            None if line.starts_with("--") => assert!(line.starts_with("-- "), "line {number} follows no statement"),
            None => sql = format!("{sql}{line}\n"),
        }
        if sql.trim_end().ends_with(';') && sql.matches("$$").count() % 2 == 0 {
            let is_expectation =
                |(line, _): &(&str, _)| ["-->", "--=", "--!", "--?"].iter().any(|mark| line.starts_with(mark));
            let expected: Vec<&str> =
                std::iter::from_fn(|| lines.next_if(is_expectation)).map(|(line, _)| line).collect();
            let session = sessions.entry(current).or_insert_with(|| venue::session(&database.reopen()).unwrap());
            let sql = std::mem::take(&mut sql).replace("$DIR", files.path().to_str().unwrap());
            faults.extend(
                fault(&sql, execute(session, sql.trim()), &expected).map(|fault| format!("line {number}: {fault}")),
            );
        }
    }
    assert!(sql.trim().is_empty(), "the last statement has no closing semicolon");
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

pub fn execute(session: &mut Session, sql: &str) -> Result<Reply> {
    let time = Some("%Y-%m-%d %H:%M:%S%.3f");
    let options = FormatOptions::new().with_null("NULL").with_timestamp_format(time).with_timestamp_tz_format(time);
    let (mut result, mut rows) = (session.execute(sql)?, Vec::new());
    for batch in result.by_ref() {
        let batch = batch?;
        let readable =
            |array: &ArrayRef| firndb::json_texts(array).map_or_else(|_| Arc::clone(array), |json| Arc::new(json));
        let arrays: Vec<ArrayRef> = batch.columns().iter().map(readable).collect();
        let columns: Vec<_> = arrays.iter().map(|array| ArrayFormatter::try_new(array, &options).unwrap()).collect();
        rows.extend(
            (0..batch.num_rows()).map(|row| canonical(columns.iter().map(|column| column.value(row).to_string()))),
        );
    }
    Ok(Reply {
        columns: result.schema().fields().iter().map(|field| field.name().clone()).collect(),
        rows,
        stats: result.stats(),
    })
}

/// Numbers are equal whatever their trailing zeros.
fn canonical(cells: impl Iterator<Item = String>) -> String {
    let trimmed = |cell: String| match cell.parse::<f64>() {
        Ok(_) if cell.contains('.') => cell.trim_end_matches('0').trim_end_matches('.').to_owned(),
        _ => cell,
    };
    cells.map(trimmed).collect::<Vec<_>>().join("|")
}

fn fault(sql: &str, reply: Result<Reply>, expected: &[&str]) -> Option<String> {
    let marked = |mark: &'static str| expected.iter().filter_map(move |line| line.strip_prefix(mark));
    let Reply { columns, mut rows, stats } = match (reply, marked("--! ").next()) {
        (Ok(reply), None) => reply,
        (Ok(reply), Some(pattern)) => return Some(format!("gave {:?}, but should fail with /{pattern}/", reply.rows)),
        (Err(error), pattern) => {
            let matches = |pattern| regex::Regex::new(&format!("(?i){pattern}")).unwrap().is_match(&error.to_string());
            return (!pattern.is_some_and(matches)).then(|| format!("failed: {error}"));
        }
    };
    let mut wanted: Vec<String> = marked("--> ")
        .filter(|row| *row != "(no rows)")
        .map(|row| canonical(row.split('|').map(str::to_owned)))
        .collect();
    if !sql.to_lowercase().contains("order by") {
        wanted.sort();
        rows.sort();
    }
    if marked("--> ").next().is_some() && wanted != rows {
        return Some(format!("wanted {wanted:?}, got {:?}", &rows[..rows.len().min(12)]));
    }
    if marked("--= ").any(|names| names != columns.join("|")) {
        return Some(format!("its columns are {columns:?}"));
    }
    marked("--? ")
        .find(|condition| !holds(condition, &stats))
        .map(|condition| format!("wanted {condition}, got {stats:?}"))
}

fn holds(condition: &str, stats: &Stats) -> bool {
    let (condition, times) = condition.strip_suffix(" per worker").map_or((condition, 1), |it| (it, venue::workers()));
    let [name, comparison, bound] = condition.split(' ').collect::<Vec<_>>()[..] else {
        panic!("malformed: {condition}")
    };
    let figure = match name {
        "partitions_total" => stats.partitions_total,
        "partitions_scanned" => stats.partitions_scanned,
        "partitions_written" => stats.partitions_written,
        "bytes_scanned" => stats.bytes_scanned,
        "result_cached" => stats.result_cached.into(),
        _ => panic!("unknown figure: {condition}"),
    };
    let bound = bound.parse::<u64>().unwrap() * times;
    match comparison {
        "==" => figure == bound,
        "<=" => figure <= bound,
        ">=" => figure >= bound,
        _ => panic!("unknown comparison: {condition}"),
    }
}
