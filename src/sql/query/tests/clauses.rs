use super::*;

#[test]
fn rows_are_ordered_with_null_as_the_largest() {
    check(
        "
        select n from t order by n => 10; 30; NULL
        select id from t order by n desc => 2; 3; 1
        select id from t order by n desc nulls last limit 1 offset 1 => 1
        select top 1 id from t order by 1 desc => 3
        select id from t order by id offset 1 rows fetch first 1 row only => 2
        select id from t order by id limit null offset 2 => 3
        select id from t order by id limit 9223372036854775807 offset 2 => 3
        select distinct g from t order by upper(g) desc => b; a
        select distinct g from t order by id => !only the selected values
        select id from t order by 2 => !not in the select list
        select id from t order by id limit -1 => !from 0 up
        ",
    );
}

#[test]
fn a_union_is_ordered_by_either_of_two_equal_columns() {
    check(
        "
        select n, n from t union all select id, id from t where id < 3 order by 2 => 1|1; 2|2; 10|10; 30|30; NULL|NULL
        select t.id, o.id from t join t o on t.id = o.id union all select n, n from t where n > 10 order by 2 => 1|1; 2|2; 3|3; 30|30
        select a, row_number() over (order by b) from (select n a, n b from t union all select id, id from t) qualify a > 3 order by 2 => 10|4; 30|5
        ",
    );
}

#[test]
fn rows_are_grouped_and_qualified() {
    check(
        "
        select g, id > 0, count(*) from t group by all order by 1 => a|true|2; b|true|1
        select id % 2, max(id) from t group by id % 2 order by 1 => 0|2; 1|3
        select id::varchar, id::float from t group by 1, 2, 1 order by 2 limit 1 => 1|1
        select 'x', count(*) from empty group by 1 => none
        select g, grouping(g), count(*) from t group by rollup (g) order by 1 => a|0|2; b|0|1; NULL|1|3
        select id from t qualify row_number() over (partition by g order by id desc) = 1 order by 1 => 2; 3
        select g, rank() over (order by sum(id) desc) r from t group by all qualify r = 1 => a|1
        select lag(n, 1, -1) over (order by id), last_value(id) over (order by id) from t order by id => -1|3; 10|3; NULL|3
        select listagg(id, ',') within group (order by id desc), count_if(n > 10), median(id) = 2 from t => 3,2,1|1|true
        select count(distinct g, id > 0), count(distinct id, n) from t => 2|2
        select g, count(*) from t where g = 'a' group by rollup (g) order by g => a|2; NULL|2
        select g, count(*) from t where g = 'a' group by cube (g) having grouping(g) >= 0 order by g desc => NULL|2; a|2
        select id from t qualify id = 1 => !needs a window function
        select sum(max(id)) from t => !not allowed in an aggregate function
        select id from t where rank() over (order by id) = 1 => !use QUALIFY
        ",
    );
}

#[test]
fn joins_and_set_operations_keep_the_right_rows() {
    check(
        "
        select id, t.id, l.id from t full join lower l using (id) order by 1 => 1|1|NULL; 2|2|2; 3|3|NULL; 4|NULL|4; NULL|NULL|NULL
        select id from t right join lower using (id) order by 1 => 2; 4; NULL
        select t.id, k from t left join (select 2 k) on id = k order by 1 => 1|NULL; 2|2; 3|NULL
        select t.id, k is null from t left join (select 2 k) on id = k order by 1 => 1|true; 2|false; 3|true
        select count(*) from t a, t b, lower c where a.id = b.id and b.id < c.id => 4
        select t.id from t left join lower l using (id) where l.id / 2 + 1 is null and (g like l.tag) is null order by 1 => 1; 3
        select k from t left join (select 2 k) on id = k order by k => 2; NULL; NULL
        select x.g from t left join (select * from t where g = 'b') x using (id) order by 1 desc => NULL; NULL; b
        select x.g, count(*) from t left join t x on x.id = t.id and x.g = 'a' group by 1 order by 1 desc => NULL|1; a|2
        select count(*) over (partition by x.g) from t left join t x on x.id > t.id + 1 and x.g = 'a' order by 1 => 1; 2; 2
        select max(x.id), min(k), count(k) from t left join (select id, 7 k from t where id = 9) x using (id) => NULL|NULL|0
        select count(*) from t left join empty => 3
        select a.* replace (a.id * 2 as id) from t a join (t b join lower c using (id)) using (g) order by 1 limit 1 => 4|b|NULL
        select * ilike '%d' from t order by 1 limit 1 => 1
        select id from t union select id from lower union select 2.5 order by id => 1.0; 2.0; 2.5; 3.0; 4.0; NULL
        select n from t intersect select id from lower => NULL
        select g from t minus select 'b' => a
        select null union all select null => NULL; NULL
        select 1, 2 union select 1 => !has 1 columns and the first has 2
        with c as (select id from t) select count(*) from c a join c b on a.id < b.id => 3
        with recursive r (i, s) as (select 1, 0.5 union all select i + 1, s + i from r where i < 5) select max(s) from r => 10.5
        with r as (select 1 n union all select n + 1 from r where n < 3) select sum(n) from r => 6
        with t as (select id from t union all select id from t) select count(*) from t => 6
        with recursive r (i) as (select 4 union all select i / 2 from r where i > 1) select * from r => !cast it
        ",
    );
}

#[test]
fn subqueries_follow_three_valued_logic_wherever_they_stand() {
    check(
        "
        select id from t where id not in (select id from lower) => none
        select id from t where id not in (select id from lower where id > 0) order by 1 => 1; 3
        select id from t where n not in (select id from empty) order by 1 => 1; 2; 3
        select id from t where not (id in (select id from lower) or id = 9) => none
        select id from t where id not in (select id from t x where x.g = t.g and x.id > 1) => 1
        select id in (select id from lower), n in (select id from empty) from t order by id => NULL|false; true|false; NULL|false
        select 2 in (select id from t), 9 not in (select n from t) => true|NULL
        select id from t where (id, g) in (select 1, 'a' union all select 2, 'a') => 1
        select id from t where (id, n) not in (select 1, 10 union all select 2, 5) => 3
        select id from t where (id, g) in ((1, 'b'), (2, 'b')) => 2
        select id from t where id >= all (select id from t) => 3
        select id from t where id > any (select id from lower) => 3
        select id from t where id < all (select id from lower) => none
        select exists (select 1 from lower where id = t.id), not exists (select * from empty) from t order by id => false|true; true|true; false|true
        select (select count(*) from lower where id = t.id) from t order by id => 0; 1; 0
        select (select 1 from empty), (select 1 from empty) is null, (select 1 where false) + 1 => NULL|true|NULL
        select g from t group by g having sum(id) in (select max(id) from lower) => a
        select id from t where id > (select avg(id) from t) => 3
        select (select id from t) => !more than one row
        ",
    );
}

#[test]
fn correlated_subqueries_are_right_or_refused() {
    check(
        "
        select id from t where exists (select count(*) from lower where id = t.id) order by 1 => 1; 2; 3
        select id from t where exists (select 1 from lower where id = t.id limit 1) => 2
        select id from t where id - 1 in (select count(*) from lower where id = t.id) order by 1 => 1; 2
        select id from t where id not in (select max(id) from t x where x.g = t.g) => 1
        select id from t where not exists (select 1 from lower where id > t.id + 1) => 3
        select id from t where exists (select g from t x where x.g = t.g group by g having count(*) > 1) order by 1 => 1; 3
        select (select coalesce(max(id), 0) + count(*) from lower where id = t.id) from t order by id => 0; 3; 0
        select (select count(*) from lower where id = t.id having count(*) = 0) from t order by id => 0; NULL; 0
        select g from t group by g having sum(id) not in (select id from lower where id > 2) => b
        select 1 from t where exists (select max(id) from lower where id = t.id having count(*) = 0) => !Unsupported subquery
        select 1 from t where exists (select 1 from lower where id = t.id limit 1 offset 1) => !beneath LIMIT
        select 1 from t where exists (select 1 from lower where id > t.id qualify rank() over (order by id) = 2) => !beneath a window
        select 1 from t where exists (select 1 from empty right join (select 1) on true left join (select 1 from lower where id = t.id) on true) => !outer join
        select 1 from t where exists (select 1 from lower where exists (select 1 from empty where id = t.n)) => !more than one query away
        select (select count(*) from lower where id = x.k) from (select id::number k from t) x order by k => 0; 1; 0
        select (select max(id) from lower where id > t.id) from t => !Unsupported subquery
        ",
    );
}

#[test]
fn sequences_count_from_zero_without_gaps() {
    check(
        "
        select seq4(), seq8() n, n * 2 from table(generator(rowcount => 3)) => 0|0|0; 1|1|2; 2|2|4
        select count(*), count(distinct n), max(n) from (select seq4() n from table(generator(rowcount => 20000))) => 20000|20000|19999
        select max(seq1()), max(seq2()) from table(generator(rowcount => 40000)) => 127|32767
        select seq4() n from table(generator(rowcount => 5)) where n > 2 => 3; 4
        select row_number() over (order by seq4() desc) r from table(generator(rowcount => 2)) order by r => 1; 2
        select seq4() from t where id > 1 order by 1 => 0; 1
        select count(*) from table(generator(rowcount => 0)) => 0
        select seq8() from table(generator(rowcount => 1e18)) limit 2 => 0; 1
        select 1 from table(generator(timelimit => 1)) => !ROWCOUNT
        ",
    );
}

#[test]
fn files_are_tables() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.csv");
    std::fs::write(&path, "id,name\n1,a\n2,b\n").unwrap();
    let cases = "
        select name from read_csv(PATH) where id = 2 => b
        select f.id from table(read_csv(PATH)) f join t using (id) where g = 'a' => 1
        ";
    check(&cases.replace("PATH", &format!("$${}$$", path.display())));
}

#[test]
fn what_is_parsed_but_not_honoured_is_refused() {
    check(
        "
        select * from t sample (10) => !SAMPLE is not supported
        select * from (select * from t) tablesample (1 rows) => !SAMPLE is not supported
        select * from t with (nolock) => !hint is not supported
        select * from t for update => !FOR UPDATE is not supported
        select top 10 percent * from t => !not supported
        select * from t fetch first 1 rows with ties => !not supported
        select * into u from t => !not supported
        select id from t start with id = 1 connect by id = prior n => !CONNECT BY is not supported
        select * from t pivot (sum(n) for g in ('a')) => !PIVOT is not supported
        select * from t a, t b where a.id = b.id(+) => !not supported
        select id from t except all select 1 => !EXCEPT ALL is not supported
        select g collate 'en-ci' from t => !not supported
        select upper(distinct g) from t => !DISTINCT
        select g:a.b from t => !PARSE_JSON
        select g::geography from t => !GEOGRAPHY is not supported
        select * from t, lateral flatten(input => g) => !PARSE_JSON
        select random() between 1 and 2 => !has no alias
        select ? => !is not set
        ",
    );
}
