//! The order of joins: what it spares, and that it changes no answer.
//!
//! The queries of TPC-H, a benchmark of the Transaction Processing Performance Council, come from the `tpchgen` crate.

use std::sync::LazyLock;

use firndb::arrow::array::RecordBatch;
use firndb::{Database, Result, Session, TableSpec};
use tpchgen::distribution::Distributions;
use tpchgen::generators::*;
use tpchgen::q_and_a::queries;
use tpchgen::text::TextPool;
use tpchgen_arrow::*;

use crate::simulator::Tally;
use crate::simulator::oracles::trial::rows;
use crate::support::TestDb;

const SCALE: f64 = 0.005;
/// Each query's parameters. Most are the standard's for validation; the others find rows at this scale.
const PARAMETERS: [&str; 22] = [
    "90",
    "15|S|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "PERU|CANADA",
    "PERU|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "PERU|0.0001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#13|JUMBO PKG",
    "250",
    "Brand#13|Brand#24|Brand#34|1|10|20",
    "f|1994-01-01|PERU",
    "PERU",
    "13|31|23|29|30|18|17",
];

pub fn load_tpch(db: &Database) -> Result<()> {
    static TEXT: LazyLock<TextPool> = LazyLock::new(|| TextPool::new(1 << 16, Distributions::static_default()));
    let spread = Distributions::static_default();
    macro_rules! table {
        ($name:literal, $batches:ident, $rows:ident $(, $size:expr)*) => {
            let rows = $rows::new_with_distributions_and_text_pool($($size,)* spread, &TEXT);
            let batches: Vec<RecordBatch> = $batches::new(rows).collect();
            db.create_table($name, &TableSpec::from_arrow(batches[0].schema_ref())?)?.append(batches)?;
        };
    }
    table!("region", RegionArrow, RegionGenerator);
    table!("nation", NationArrow, NationGenerator);
    table!("supplier", SupplierArrow, SupplierGenerator, SCALE, 1, 1);
    table!("customer", CustomerArrow, CustomerGenerator, SCALE, 1, 1);
    table!("part", PartArrow, PartGenerator, SCALE, 1, 1);
    table!("orders", OrderArrow, OrderGenerator, SCALE, 1, 1);
    table!("lineitem", LineItemArrow, LineItemGenerator, SCALE, 1, 1);
    let batches: Vec<_> = PartSuppArrow::new(PartSuppGenerator::new_with_text_pool(SCALE, 1, 1, &TEXT)).collect();
    db.create_table("partsupp", &TableSpec::from_arrow(batches[0].schema_ref())?)?.append(batches).map(drop)
}

/// Query 15 is three statements, of which the second gives the answer.
pub fn answer(session: &mut Session, number: usize) -> Result<Vec<String>> {
    let mut text = queries::query(number as i32).unwrap().replace(":s", "0");
    for (position, value) in Vec::from_iter(PARAMETERS[number - 1].split('|').enumerate()).into_iter().rev() {
        text = text.replace(&format!(":{}", position + 1), value);
    }
    let statements = text.split(';').filter(|statement| !statement.trim().is_empty());
    let mut answers: Vec<_> = statements.map(|statement| rows(session, statement)).collect::<Result<_>>()?;
    let mut answer = answers.swap_remove(answers.len() / 2);
    answer.sort();
    Ok(answer)
}

#[test]
fn the_tpch_queries_run_as_the_standard_writes_them_and_in_any_order() -> Result<()> {
    let db = TestDb::new();
    load_tpch(&db)?;
    let (mut ordered, mut written) = (Session::new(&db)?, Session::new(&db)?);
    rows(&mut written, "ALTER SESSION SET REORDER_JOINS = FALSE, USE_CACHED_RESULT = FALSE")?;
    let mut without_rows = Vec::new();
    for number in 1..=22 {
        let found = answer(&mut ordered, number)?;
        assert_eq!(found, answer(&mut written, number)?, "query {number}");
        without_rows.extend(found.iter().all(|row| row == "NULL").then_some(number));
    }
    assert_eq!(without_rows, [0; 0], "these queries test nothing");
    Ok(())
}

#[test]
fn random_joins_give_the_same_rows_in_the_planners_order() {
    let mut tally = Tally::default();
    for seed in 0..4 {
        tally.add(
            crate::simulator::joins::check(seed, 10).unwrap_or_else(|script| panic!("seed {seed} fails:\n{script}")),
        );
    }
    assert!(tally.0["Rows"][0] >= 20, "too few joins have rows: {tally:?}");
}

#[test]
fn the_most_selective_table_prunes_the_others_wherever_it_is_written() -> Result<()> {
    let db = TestDb::new();
    let mut session = Session::new(&db)?;
    rows(&mut session, "ALTER SESSION SET USE_CACHED_RESULT = FALSE")?;
    for (table, count) in [("lines", 4000), ("orders", 1000), ("customers", 100)] {
        rows(&mut session, &format!("CREATE TABLE {table} (id INT, parent INT) MAX_PARTITION_ROWS = 100"))?;
        let values = format!("SELECT SEQ4(), FLOOR(SEQ4() / 10) FROM TABLE(GENERATOR(ROWCOUNT => {count}))");
        rows(&mut session, &format!("INSERT INTO {table} {values}"))?;
    }
    let joins = "SELECT COUNT(*) FROM lines l, orders o";
    for query in [
        format!("{joins}, customers c WHERE l.parent = o.id AND o.parent = c.id AND c.id + c.parent = 7"),
        format!("{joins} WHERE l.parent = o.id AND o.parent IN (SELECT id FROM customers WHERE id + parent = 7)"),
    ] {
        for (reorders, partitions) in [(true, 3), (false, 45)] {
            rows(&mut session, &format!("ALTER SESSION SET REORDER_JOINS = {reorders}"))?;
            assert_eq!(rows(&mut session, &query)?, ["100"]);
            assert_eq!(session.monitor().stats().partitions_scanned, partitions, "{query}");
        }
    }
    Ok(())
}
