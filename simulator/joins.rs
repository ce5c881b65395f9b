//! Random joins of small tables, run in the planner's order and compared with the same joins run as written.

use super::Tally;
use super::scripted::Scripted;
use super::views::grammar::{Grammar, TABLES};

/// In these, `X` stands for the table that is being added, `Y` and `Z` for earlier ones, and `T` for a table's name.
const SOURCES: [&str; 8] = [
    "T",
    "T",
    "T",
    "T",
    "T",
    "(SELECT * FROM T WHERE v > 0)",
    "(SELECT COUNT(*) AS id, k, MAX(v) AS v FROM T GROUP BY k)",
    "(SELECT $1 AS id, $2 AS k, $3 AS v FROM VALUES (1, 0, 1), (2, 1, 1), (3, NULL, 2))",
];
const JOINS: [&str; 10] = [",", ",", ",", "JOIN", "JOIN", "JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"];
const CONDITIONS: [&str; 12] = [
    "X.k = Y.k",
    "X.k = Y.k",
    "Y.v = X.k",
    "X.k = Y.k AND X.v = Z.v",
    "X.k = Y.k AND X.v = Z.k",
    "X.k = Y.k AND X.k = Z.v",
    "X.k = Y.k AND X.v <> Z.v",
    "X.k + 1 = Y.v",
    "X.k = Y.k + Z.v",
    "X.k IS NOT DISTINCT FROM Y.k",
    "X.k < Y.k",
    "(X.k = Y.k OR X.v = Z.v)",
];
const FILTERS: [&str; 10] = [
    "Y.v > 0",
    "Y.k IS NULL",
    "Y.k IN (SELECT v FROM T)",
    "Y.k NOT IN (SELECT v FROM T WHERE k = 1)",
    "EXISTS (SELECT * FROM T s WHERE s.k = Y.k AND s.v <> Z.v)",
    "NOT EXISTS (SELECT * FROM T s WHERE s.k = Y.k AND s.v = Z.v)",
    "NOT EXISTS (SELECT * FROM T s WHERE s.k > Y.k)",
    "(Z.v = 1 OR EXISTS (SELECT * FROM T s WHERE s.v = Y.k))",
    "Y.v <= (SELECT AVG(s.v) FROM T s WHERE s.k = Z.k)",
    "Y.id + Z.id > (SELECT COUNT(*) FROM T s JOIN a ON a.k = s.v AND a.v = s.k)",
];

/// Tests so many queries on the tables that the seed stands for. A failure is a SQL script that shows it.
pub fn check(seed: u64, queries: usize) -> Result<Tally, String> {
    let mut session = Scripted::new(seed)?;
    let outcome = run(&mut session, &mut Grammar::new(seed), queries);
    session.finish(outcome)
}

fn run(session: &mut Scripted, grammar: &mut Grammar, queries: usize) -> Result<(), String> {
    session.execute("ALTER SESSION SET USE_CACHED_RESULT = FALSE")?;
    for table in TABLES {
        session.execute(&format!("CREATE TABLE {table} (id INT, k INT, v INT, unseen INT) MAX_PARTITION_ROWS = 4"))?;
        let rows = grammar.random.usize(2..12);
        session.execute(&grammar.insert(table, rows))?;
    }
    for _ in 0..queries {
        let query = query(grammar);
        session.execute("ALTER SESSION SET REORDER_JOINS = FALSE")?;
        let expected = session.execute(&query)?;
        session.execute("ALTER SESSION SET REORDER_JOINS = TRUE")?;
        session.expect(&query, &expected)?;
        session.tally.count(if expected.is_empty() { "No rows" } else { "Rows" }, true);
    }
    Ok(())
}

pub fn query(grammar: &mut Grammar) -> String {
    let tables = grammar.random.usize(2..6);
    let (mut from, mut filters) = (format!("{} t0", grammar.pick(&TABLES)), vec!["TRUE".to_owned()]);
    // ON sees only the tables since the last comma.
    let mut since_comma = 0;
    for table in 1..tables {
        let (join, source) = (grammar.pick(&JOINS), filled(grammar, &SOURCES, 0..table));
        from += &format!(" {join} {source} t{table}");
        if join == "," {
            filters.push(filled(grammar, &CONDITIONS, 0..table));
            since_comma = table;
        } else {
            from += &format!(" ON {}", filled(grammar, &CONDITIONS, since_comma..table));
        }
    }
    filters.extend((0..grammar.random.usize(..3)).map(|_| filled(grammar, &FILTERS, 0..tables)));
    let columns = filled(grammar, &["COUNT(*)", "t0.id, Y.id, Z.v", "Z.id, Y.k, t1.id", "*"], 0..tables);
    format!("SELECT {columns} FROM {from} WHERE {}", filters.join(" AND "))
}

/// One of the patterns, for the table that follows the `earlier` ones.
fn filled(grammar: &mut Grammar, patterns: &[&str], earlier: std::ops::Range<usize>) -> String {
    let [y, z] = [(); 2].map(|()| grammar.random.usize(earlier.clone()));
    let word = |word: &str| match word.trim_end_matches(')') {
        "T" => word.replace('T', TABLES[(y + z + earlier.end) % TABLES.len()]),
        _ => word
            .replace("X.", &format!("t{}.", earlier.end))
            .replace("Y.", &format!("t{y}."))
            .replace("Z.", &format!("t{z}.")),
    };
    grammar.pick(patterns).split(' ').map(word).collect::<Vec<_>>().join(" ")
}
