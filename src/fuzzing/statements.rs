//! The target for SQL: splits a script, and runs each statement against a small database.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use super::Target;
use crate::{Database, ErrorKind, Options, Result, Session, StatementSplitter};

/// Scripts of SQL.
pub const STATEMENTS: Target = Target { name: "statements", seeds, check };

const SETUP: [&str; 2] = [
    "create table t (id int, n number(9, 2), s varchar, d date)",
    "insert into t values (1, 1.5, 'a', '2026-01-01'), (2, null, 'b', null)",
];
const QUERIES: [&str; 4] = [
    "select id, sum(n) over (order by d), lpad(s, 3, '-') || 'x' from t where s like 'a%' or id in (1, 2) order by 1",
    "with c as (select s, count(*) k from t group by all) select * from c join t using (s) union all select 1, 2, 3, 4, 5",
    "select case when n > 1 then dateadd(day, id, d) end, (select max(id) from t), cast(n as int) from t limit 1",
    "merge into t using (select 1 id) u on t.id = u.id when matched then update set n = n * 2",
];
/// A valid query may run for ever.
const PATIENCE: Duration = Duration::from_secs(2);

/// Some queries, and every paragraph of the scenarios.
fn seeds() -> Vec<Vec<u8>> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/scenarios")).unwrap();
    let mut scripts: Vec<_> = folder.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    scripts.sort();
    let code =
        |paragraph: &str| paragraph.lines().filter(|line| !line.starts_with("--")).collect::<Vec<_>>().join("\n");
    let paragraphs = scripts.iter().flat_map(|script| script.split("\n\n")).map(code).filter(|sql| !sql.is_empty());
    QUERIES.map(str::to_owned).into_iter().chain(paragraphs).map(String::into_bytes).collect()
}

fn check(script: &[u8]) -> bool {
    let statements = split(script, usize::MAX);
    assert_eq!(split(script, 1), statements);
    let statements: Vec<_> = statements.into_iter().flatten().filter(|sql| crate::sql::parses(sql)).collect();
    // A fuzzer must not be free to read or write this machine's files, to start processes or to call an address.
    let reaches_out =
        |sql: &String| ["READ_", "EXPORT", "WAREHOUSE", "URL"].iter().any(|word| sql.to_uppercase().contains(word));
    let statements: Vec<_> = statements.into_iter().filter(|sql| !reaches_out(sql)).collect();
    if statements.is_empty() {
        return false;
    }
    let directory = tempfile::tempdir().unwrap();
    let options = Options::default().memory_limit(256 << 20).lock_timeout(Duration::ZERO);
    let mut session = Session::new(&Database::open_with(directory.path(), &options).unwrap()).unwrap();
    SETUP.iter().for_each(|sql| run(&mut session, sql).unwrap());
    let (monitor, (_running, finished)) = (session.monitor(), channel::<()>());
    std::thread::spawn(move || {
        while finished.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            monitor.cancel();
        }
    });
    for sql in statements {
        if let Err(error) = run(&mut session, &sql) {
            assert!(!matches!(error.kind(), ErrorKind::Internal | ErrorKind::Corrupt), "{sql}: {error}");
        }
    }
    true
}

fn split(script: &[u8], piece_bytes: usize) -> Vec<Option<String>> {
    let mut splitter = StatementSplitter::new();
    script.chunks(piece_bytes).for_each(|piece| splitter.push(piece));
    splitter.finish();
    std::iter::from_fn(|| splitter.next_statement()).map(|each| each.sql().ok().map(str::to_owned)).collect()
}

fn run(session: &mut Session, sql: &str) -> Result<()> {
    session.execute(sql)?.try_for_each(|batch| batch.map(drop))
}
