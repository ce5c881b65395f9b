use datafusion::physical_plan::displayable;

use super::*;

/// What follows `label` in the optimised plan, up to the end of that attribute.
fn attribute(sql: &str, label: &str) -> Result<String> {
    let engine = Engine::new();
    let planner = planner(&engine);
    let plan = displayable(planner.physical(plan(&planner, sql)?)?.as_ref()).indent(false).to_string();
    let line = plan.split_once(label).map_or(plan.as_str(), |(_, rest)| rest.lines().next().unwrap_or_default());
    let positions = regex::Regex::new(r"[@#]\d+|, projection=.*").unwrap();
    Ok(positions.replace_all(line, "").into_owned())
}

#[test]
fn filters_compare_a_bare_column_with_a_literal_of_its_type() {
    check_with(
        "
        d < 24 => D < 24.00
        d between 0.06 - 0.01 and 0.075 => D >= 0.05 AND D <= 0.07
        2.5 < i => I > 2
        i >= 2.5::float => I > 2
        i = '7' => I = 7
        i in (1, 2.0, 2.5, '3', 4) => I IN (SET) ([1, 2, 3, 4])
        f > 100 => F > 100
        day = '2026-01-10' => DAY = 2026-01-10
        day <= date '1998-12-01' - interval '90 days' => DAY <= 1998-09-02
        day < current_timestamp => DAY <= 2026-01-10
        ts >= dateadd(day, -9, current_date) => TS >= 1767225600000000
        ltz >= '2026-01-01'::date => LTZ >= 1767225600000000
        s like 'a!_%' escape '!' => S LIKE a\\_%
        s > repeat('m', 2) || 'b' => S > mmb
        s is null => S IS NULL
        d::int = 2 => cast<INT>(D) = 2
        ts::date = '2026-01-10' => cast<DATE>(TS) = 2026-01-10
        ",
        |condition| attribute(&format!("select * from typed where {condition}"), "FilterExec: "),
    );
}

#[test]
fn a_join_converts_the_key_that_is_not_stored() {
    check_with(
        "
        select 1 from (select * from values (1), (2)) v join typed on v.column1 = d => [(D, try_cast<NUMBER(15,2)>(V.COLUMN1))]
        select 1 from typed join (select * from values (1::number), (2)) v on i = column1 => [(I, try_cast<INT>(V.COLUMN1))]
        ",
        |sql| attribute(sql, ", on="),
    );
}
