//! Write, audit, publish: load onto a branch that readers do not see, check it, publish it, and roll it back.
//!
//! ```text
//! cargo run --no-default-features --example write_audit_publish
//! ```

use std::error::Error;

use firndb::arrow::array::{AsArray, record_batch};
use firndb::arrow::datatypes::{self as arrow_schema, Int64Type};
use firndb::{At, Database, ErrorKind, Merge, Publish, Snapshot, TableSpec, col};

fn main() -> Result<(), Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    let db = Database::open(directory.path())?;
    let rows = record_batch!(("id", Int64, [1, 2]), ("price", Int64, [10, 20]))?;
    let prices = db.create_table("prices", &TableSpec::from_arrow(&rows.schema())?)?;
    prices.append([rows])?;
    let upsert = Merge::upsert(["id"]);

    // Write. A branch copies no data, and readers of the table see nothing of it.
    let staging = prices.create_branch("staging", At::Now, None)?;
    staging.merge([record_batch!(("id", Int64, [2, 3]), ("price", Int64, [25, -30]))], &upsert)?;
    assert_eq!(contents(&prices.snapshot()?)?, [(1, 10), (2, 20)]);

    // Audit. The first attempt finds a negative price, which is mended on the branch.
    let first_attempt = staging.snapshot()?;
    assert_eq!(bad_prices(&first_attempt)?, 1);
    staging.update(&col("id").eq(3), &[("price", 30.into())])?;
    let audited = staging.snapshot()?;
    assert_eq!(bad_prices(&audited)?, 0);

    // Publish. Naming the audited version keeps out anything that was written after the audit.
    let stale = prices.publish("staging", &Publish::default().if_version(first_attempt.version()));
    let refusal = stale.expect_err("the branch has changed since the first audit");
    assert_eq!(refusal.kind(), ErrorKind::Conflict);
    println!("refused: {refusal}\n");

    let published = prices.publish("staging", &Publish::default().if_version(audited.version()))?;
    assert_eq!((published.inserted, published.updated, published.stats.partitions_written), (1, 1, 0));
    assert_eq!(contents(&prices.snapshot()?)?, [(1, 10), (2, 25), (3, 30)]);
    prices.drop_branch("staging")?;

    // Roll back. Restoring is a new commit, so what was published stays in the history.
    prices.restore(At::BeforeStatement(published.statement_id.clone()))?;
    assert_eq!(contents(&prices.snapshot()?)?, [(1, 10), (2, 20)]);
    assert_eq!(contents(&prices.at(At::Statement(published.statement_id))?)?, [(1, 10), (2, 25), (3, 30)]);

    for change in prices.versions()? {
        println!(
            "version {}: {} ({} inserted, {} updated, {} deleted)",
            change.version, change.operation, change.inserted, change.updated, change.deleted
        );
    }
    Ok(())
}

fn bad_prices(snapshot: &Snapshot) -> firndb::Result<u64> {
    snapshot.scan().filter(col("price").le(0).or(col("price").is_null())).count()
}

/// Each id with its price, in order of id.
fn contents(snapshot: &Snapshot) -> firndb::Result<Vec<(i64, i64)>> {
    let mut rows = Vec::new();
    for batch in snapshot.scan().columns(["id", "price"]).run()? {
        let batch = batch?;
        let values = |column| batch.column(column).as_primitive::<Int64Type>().values().iter().copied();
        rows.extend(values(0).zip(values(1)));
    }
    rows.sort_unstable();
    Ok(rows)
}
