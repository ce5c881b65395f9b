//! A type 2 dimension: every version of each customer, kept from a stream by a task that calls a procedure.
//!
//! ```text
//! cargo run --example type_2_dimension
//! ```

mod support;

use std::error::Error;

use firndb::{Database, ServiceOptions, Session};
use support::lines;

const PIPELINE: [&str; 6] = [
    "CREATE TABLE customers (id INT, city VARCHAR)",
    "CREATE TABLE customer_history (
       id INT, city VARCHAR NOT NULL, valid_from TIMESTAMP, valid_to TIMESTAMP, is_current BOOLEAN)",
    "CREATE STREAM customer_changes ON TABLE customers",
    // Both statements see the same changes, and the stream moves past them with the commit. An update arrives as a
    // deletion, which closes the old version, and an insertion, which opens the new one.
    "CREATE PROCEDURE record_versions() RETURNS VARCHAR LANGUAGE SQL AS $$
     BEGIN
       LET changed_at TIMESTAMP := CURRENT_TIMESTAMP();
       BEGIN TRANSACTION;
       UPDATE customer_history h SET valid_to = :changed_at, is_current = FALSE
         FROM customer_changes c WHERE c.METADATA$ACTION = 'DELETE' AND h.id = c.id AND h.is_current;
       INSERT INTO customer_history
         SELECT id, city, :changed_at, NULL, TRUE FROM customer_changes WHERE METADATA$ACTION = 'INSERT';
       COMMIT;
       RETURN 'recorded';
     END;
     $$",
    "CREATE TASK keep_history WHEN SYSTEM$STREAM_HAS_DATA('customer_changes') AS CALL record_versions()",
    "ALTER TASK keep_history RESUME",
];
const HISTORY: &str = "SELECT id, city, is_current FROM customer_history ORDER BY id, valid_from";

fn main() -> Result<(), Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    let db = Database::open(directory.path())?;
    let mut session = Session::new(&db)?;
    let mut run = |sql: &str| lines(&mut session, sql);
    PIPELINE.iter().try_for_each(|statement| run(statement).map(drop))?;

    // The service runs the task once the stream has data. `firndb DB serve` would do the same.
    let service = db.start_service(&ServiceOptions::default())?;
    run("INSERT INTO customers VALUES (1, 'Oslo'), (2, 'Lima')")?;
    service.catch_up()?;
    assert_eq!(run(HISTORY)?, ["1 Oslo true", "2 Lima true"]);
    service.stop();

    // A task can also be run by hand. This run fails after closing Oslo, since a city cannot be NULL, and is undone.
    run("UPDATE customers SET city = NULL WHERE id = 1")?;
    run("DELETE FROM customers WHERE id = 2")?;
    println!("{}\n", run("EXECUTE TASK keep_history AWAIT").expect_err("the city is NULL"));
    assert_eq!(run(HISTORY)?, ["1 Oslo true", "2 Lima true"]);

    // The stream still holds the changes, so nothing is lost. With none left, the next run is skipped.
    run("UPDATE customers SET city = 'Bergen' WHERE id = 1")?;
    run("EXECUTE TASK keep_history RETRY LAST")?;
    run("EXECUTE TASK keep_history")?;
    assert_eq!(run(HISTORY)?, ["1 Oslo false", "1 Bergen true", "2 Lima false"]);
    let successions = "SELECT a.city, b.city FROM customer_history a JOIN customer_history b
                       ON a.id = b.id AND a.valid_to = b.valid_from";
    assert_eq!(run(successions)?, ["Oslo Bergen"]);
    assert_eq!(
        run("SELECT scheduled_from, state FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY()) ORDER BY scheduled_time")?,
        ["TRIGGER SUCCEEDED", "EXECUTE_TASK FAILED", "MANUAL RETRY SUCCEEDED", "EXECUTE_TASK SKIPPED"]
    );

    println!("{}", run("SELECT * FROM customer_history ORDER BY id, valid_from")?.join("\n"));
    Ok(())
}
