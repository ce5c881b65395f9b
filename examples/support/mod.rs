//! What the examples in SQL share.

use firndb::Session;
use firndb::arrow::util::display::array_value_to_string;

/// Runs a statement, and returns each row as its values with spaces between.
pub fn lines(session: &mut Session, sql: &str) -> firndb::Result<Vec<String>> {
    let mut lines = Vec::new();
    for batch in session.execute(sql)? {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            let values = batch.columns().iter().map(|column| array_value_to_string(column, row));
            lines.push(values.collect::<Result<Vec<_>, _>>()?.join(" "));
        }
    }
    Ok(lines)
}
