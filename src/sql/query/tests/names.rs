use arrow::array::{Int64Array, RecordBatch};

use super::*;

#[test]
fn an_unquoted_name_finds_a_column_of_any_case() {
    check(
        r#"
        select id, tag from lower where id > 2 => 4|y
        select "ID" from lower => !did you mean "id"
        select id, l.id, "id" from t join lower l on t.id = l.id - 1 order by 1 => 1|2|2; 3|4|4
        select * from t join lower using (id) => 2|b|NULL|x
        select * from lower natural join t => 2|x|b|NULL
        select * exclude tag from lower order by id => 2; 4; NULL
        select tag, count(*) from lower group by tag order by tag desc limit 1 => z|1
        select id from t where id in (select id from lower) => 2
        select id from t where exists (select 1 from lower where id = t.id + 1) order by id => 1; 3
        select tag from lower l where exists (select 1 from t where t.id = l.id and tag = 'x') => x
        select id from (select 1 "id", 2 "Id") => !ambiguous column name ID
        select s.a from (select 1 a) "s" => 1
        "#,
    );
}

#[test]
fn unknown_and_ambiguous_names_say_what_to_do() {
    check(
        "
        select tagg from lower => !did you mean \"Tag\"
        select id from t a, t b => !ambiguous column name ID
        select tt.id from t => !did you mean T?
        select t.id from t x => !no table or alias T
        select lenght(g) from t => !did you mean LENGTH?
        select * exclude nope from t => !invalid identifier NOPE
        select * from t join lower using (g) => !USING: invalid identifier G
        select * from table(generater(rowcount => 1)) => !did you mean GENERATOR?
        select g, n from t group by g => !N is not a valid group by expression
        select g, (select max(id) from lower where id = t.n) from t group by g => !N is not a valid group by
        select * => !no columns
        ",
    );
}

#[test]
fn aliases_are_visible_later_but_columns_come_first() {
    check(
        "
        select 2 a, a * 3 => 2|6
        select id * 2 as twice from t where twice > 4 => 6
        select id + 10 as id, id from t where id = 1 => 11|1
        select -id as id from t order by id + 0 => -3; -2; -1
        select g, sum(n) as n, n + 1 from t group by g => !N is not a valid group by
        select g, sum(n) as n from t group by g order by sum(n) => a|40; b|NULL
        select upper(g) k, sum(n) s, s + 1 from t group by k having s > 0 => A|40|41
        select count(*) from (select random() r, r as again from table(generator(rowcount => 50))) where r = again => 50
        select min(r) > 0 from (select random() r from table(generator(rowcount => 99)) where r > 0) => true
        select sum(n) s from t where s > 1 => !not allowed in WHERE
        select b, 1 b => !invalid identifier B
        ",
    );
}

#[test]
fn values_variables_and_the_environment_are_reached_by_name() {
    check(
        "
        select column1, $2, v.$1 from (values (1, 'a')) v => 1|a|1
        select $3 from values (1, 2) => !invalid identifier
        select $two + 1, system$echo($two * 2), current_schema, current_schema() => 3|4|CURRENT_SCHEMA|CURRENT_SCHEMA
        select max(identifier($n)) from identifier($t) => 30
        select count(*) from table('main.public.t') limit $two => 3
        select public.t.id, t.id from db..t where db..t.id = 1 => 1|1
        select s.q.nextval => !asked for sequence S.Q
        select * from t at(offset => -1) x => !asked for T AT(OFFSET
        with t as (select 1) select * from t at(offset => -1) => !is a CTE
        with t as (select 1 a) select * from (with t as (select a + 1 a from t) select a from t) => 2
        select * from (select id, id from t) where $1 = 1 => 1|1
        ",
    );
}

#[test]
fn output_columns_are_named_as_in_snowflake() {
    let engine = Engine::new();
    let names = |sql: &str| {
        let planner = planner(&engine);
        let schema = planner.execute(plan(&planner, sql)?)?.schema();
        Ok(schema.fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>().join("|"))
    };
    check_with(
        r#"
        select id, id, id + 1, 'a', n as "x y", count(*) over () from t => ID|ID|ID + 1|'A'|x y|COUNT(*) OVER ()
        select id, l.tag from lower l => id|Tag
        select * from t a join t b on a.id = b.id => ID|G|N|ID|G|N
        select * rename g as h from t union all select * from t => ID|H|N
        select * from (select mod(id, 2) from t) => MOD(ID, 2)
        select * from values (1, 2) => COLUMN1|COLUMN2
        "#,
        names,
    );
}

#[test]
fn expressions_are_evaluated_alone_and_over_rows() {
    let engine = Engine::new();
    let planner = planner(&engine);
    let parse = |sql: &str| syntax::parser(sql).unwrap().parse_expr().unwrap();
    check_with(
        "
        -9223372036854775808 => -9223372036854775808
        (select max(id) from t) + $two => 5
        current_date - 1 => 2026-01-09
        1 / 0 => !Division by zero
        max(1) => !not allowed
        ",
        |sql| Ok(planner.constant(parse(sql))?.to_string()),
    );
    let batch = RecordBatch::try_from_iter([("qty", Arc::new(Int64Array::from(vec![1, 3])) as _)]).unwrap();
    let check = planner.row_expression(parse("qty / 2 > 1 and year(current_date) = 2026"), batch.schema()).unwrap();
    let outcome = check.evaluate(&batch).unwrap().into_array(2).unwrap();
    assert_eq!(outcome.as_boolean(), &vec![false, true].into());
    assert!(planner.row_expression(parse("qty in (select 1)"), batch.schema()).is_err());
}
