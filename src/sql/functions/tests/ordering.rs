use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalSortExpr};

use crate::sql::query::Engine;
use crate::sql::query::tests::{check_with, planner};
use crate::sql::syntax;
use crate::types::ColumnType;

/// Asks whether each expression is in order when every column is.
#[test]
fn only_functions_that_never_fall_claim_to_keep_order() {
    let columns = [
        ("D", ColumnType::Date),
        ("TS", ColumnType::Timestamp { precision: 6 }),
        ("LTZ", ColumnType::TimestampLtz { precision: 6 }),
        ("T", ColumnType::Time { precision: 9 }),
        ("N", ColumnType::Number { precision: 10, scale: 2 }),
        ("S", ColumnType::VARCHAR),
    ];
    let schema = Arc::new(Schema::new(columns.map(|(name, kind)| Field::new(name, kind.to_arrow(), true)).to_vec()));
    let orderings = columns.map(|(name, _)| [PhysicalSortExpr::new_default(col(name, &schema).unwrap())]);
    let properties = EquivalenceProperties::new_with_orderings(schema.clone(), orderings);
    let engine = Engine::new();
    check_with(
        "DATE_TRUNC(month, ts) => true
        YEAR(TO_DATE(DATEADD(hour, -5, ts))) => true
        DATE_PART(epoch, ts) => true
        DATEADD(month, 1, d) => true
        DATEDIFF(day, '2026-01-01', d) => true
        LAST_DAY(d) => true
        FLOOR(ROUND(n, 1)) => true
        TO_TIMESTAMP(n) => true
        DATEADD(month, 1, ts) => false
        DATEADD(day, n, d) => false
        DATEADD(hour, 1, t) => false
        DATEDIFF(day, d, '2026-01-01') => false
        DATE_PART(month, d) => false
        MONTH(d) => false
        TO_DATE(ltz) => false
        TO_DATE(s) => false
        FLOOR(s) => false
        ABS(n) => false",
        |sql| {
            let expr = planner(&engine).row_expression(syntax::parser(sql)?.parse_expr()?, schema.clone())?;
            Ok(properties.ordering_satisfy([PhysicalSortExpr::new_default(expr)])?.to_string())
        },
    );
}
