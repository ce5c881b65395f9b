use super::*;

#[test]
fn arithmetic_has_snowflakes_scales_and_rounds() {
    check(
        "
        select 7 / 2, 2 / 7, -2 / 3, 2.5::int, 0.1 + 0.2, 1e3, 1.5e-2 => 3.500000|0.285714|-0.666667|3|0.3|1000|0.015
        select d / 7, d * d, 1 - d, d % 1, -d, +d from typed => 0.21428571|2.2500|-0.50|0.50|-1.50|1.50
        select 0.0000015 * 0.0000015, 0.1234567890123 * 0.5 => 0.000000000002|0.0617283945062
        select n / id, n % -4 from t order by id => 10.000000|2; NULL|NULL; 10.000000|2
        select 1::number(38,30) / 3::number(38,30), 2::number(38,20) * 3::number(38,20) = 6 => 0.333333333333333333333333333333|true
        select '1.5' + 1, s || 1.50, f / 4, null + 1, null / 0 from typed => 2.5|a1.50|0.25|NULL|NULL
        select s + 1 from typed => !Numeric value 'a' is not recognized
        select true + 1 => !BOOLEAN + INT is not defined
        ",
    );
}

#[test]
fn overflow_and_division_by_zero_are_errors() {
    check(
        "
        select 9223372036854775807 + i from typed => !9223372036854775807 + 1 is out of range
        select -(-9223372036854775807 - i) from typed => !overflow
        select -9223372036854775808 % -i from typed => !overflow
        select 4294967296 * 4294967296 => !overflow
        select 9223372036854775808 + 1 => 9223372036854775809
        select 99999999999999999999999999999999999999 + i from typed => !overflow
        select 1e37 * 10 => !overflow
        select 100000000000000000000000000000000000000 => !at most 38 digits
        select i / 0 from typed => !Division by zero
        select f % 0 from typed => !Division by zero
        select f / (f - 1) from typed => !Division by zero
        select 10 / n from t order by id => 1.000000; NULL; 0.333333
        select case when id = 2 then 0 else 1 / (id - 2) end from t order by id => -1.000000; 0.000000; 1.000000
        select id from t where case when id = 2 then false else 1 / (id - 2) > 0 end => 3
        select id from t where iff(id <> 2, 1 / (id - 2) > 0, false) => 3
        select id from t where case when id = 2 then 'a' when 1 / (id - 2) > 0 then 'b' end = 'b' => 3
        select case when i = 1 then 1 else 'x'::int end from typed => 1
        ",
    );
}

#[test]
fn sums_are_exact_and_wide() {
    check(
        "
        select sum(n), avg(n), avg(id), sum(n / 4), sum(n::float), avg(n::varchar) from t => 40|20.000000|2.000000|10.000000|40|20
        select sum(id), avg(id), sum(null) from empty => NULL|NULL|NULL
        select g, sum(n), avg(n), sum(id) from t group by g order by g => a|40|20.000000|4; b|NULL|NULL|2
        select sum(9223372036854775807) from t => 27670116110564327421
        select sum(6e37) from t where id < 3 => !overflow
        select sum(9e37) from t group by g => !overflow
        select sum(distinct id % 2), avg(distinct id % 2 + 1), count(distinct g) from t => 1|1.500000|2
        select g, count(distinct n), sum(id) from t group by g order by g => a|2|4; b|0|2
        select sum(n) over (order by id), avg(id) over (partition by g) from t order by id => 10|2.000000; 10|2.000000; 40|2.000000
        select sum(n) over (order by id rows between 1 preceding and 1 preceding) from t order by id => NULL; 10; NULL
        select sum(id) over (order by id range between 1 preceding and current row) from t order by id => 1; 3; 5
        select sum(distinct id % 2) over () from t => 1; 1; 1
        select sum($2::float) over (order by $1 rows 1 preceding) from values (1, 'nan'), (2, '1'), (3, '2') => NaN; NaN; 3
        select sum(day) from typed => !SUM takes one number
        ",
    );
}

#[test]
fn numbers_compare_exactly() {
    check(
        "
        select $1 = $2, $1 > $2 from values (9007199254740993, 9007199254740992.5) => false|true
        select $1 > $2, $2 < $1, $1 = $2 from values (1e37, 0.5::number(38,37)) => true|true|false
        select i = 1.0, i = 1.4, i <> 1.4, i < 1.4, i >= 1.4, i < 1e30, i > 1e30 from typed => true|false|true|true|false|true|false
        select -i < -0.5, -i <= -1.5, -i > -1.5::float, i = '1.4', d = '1.5' from typed => true|false|true|false|true
        select n = 1.5, n <> 1.5, n in (1.5), n not in (1.5, 2) from t where id = 2 => NULL|NULL|NULL|NULL
        select id in (1, 2.5, null), id not in (2.0, '3') from t order by id => true|true; NULL|false; NULL|false
        select n in (10, 1) and n in (30, 4), n not in (10, 1) or n not in (30, 4) from t where id = 2 => NULL|NULL
        select id from t where id not in (1, null) and id in (2, 3) => none
        select id from t join (select 2.00 k union all select 2.5 union all select 1e30) on id = k => 2
        select id from t where id::number(2,0) in (select * from values (3), (1000)) => 3
        select id from t where id is distinct from 2.5 and n is not distinct from null => 2
        select id from t where id = 1 and n is distinct from 10 or not id is distinct from 1 + 2 and true => 3
        select count(*) from typed where d::int = 2 and d::number(2,0) > 1.5 => 1
        select * from values (1), (2.5), ('3'), (null) => 1.0; 2.5; 3.0; NULL
        select 1 union all select 'a'::date => !cannot be compared or combined
        ",
    );
}

#[test]
fn floats_have_one_zero_and_one_nan_above_all() {
    let odd = "(select f * 0 x from typed union all select -f * 0 from typed union all select 'nan'::float
        union all select 'inf'::float * f - 'inf'::float from typed union all select 'inf'::float)";
    let cases = "
        select x, count(*) from odd group by x order by x => 0|2; inf|1; NaN|2
        select count(distinct x), max(x), min(x) from odd => 3|NaN|0
        select count(*) from odd a join odd b on a.x = b.x => 9
        select count(*) from odd where x in (0, 'nan', 5, 6, 7) => 4
        select count(*) from odd where x > 'inf' => 2
        select sum($1::float) > 1 from values ('inf'), ('-inf') => true
        ";
    check(&cases.replace("odd", &odd.replace('\n', " ")));
}

#[test]
fn strings_become_what_they_meet() {
    check(
        "
        select day = '2026-01-10', ts < '2300-01-01', true = 'yes', 1 = '1.0' from typed => true|true|true|true
        select $1 = 1, $1 < 1.5, $1 + 1 from values ('1.4') => false|true|2.4
        select 1 where 'on' and 2 => 1
        select day = 'soon' from typed => !Date 'soon' is not recognized
        select try_cast(s as int), try_cast('abc' as varchar(2)) from typed => NULL|NULL
        select try_cast(1 as int) => !takes only a string
        select (s || 'b')::char from typed => !'ab' is too long
        select day = 1 from typed => !DATE and INT cannot be compared
        select date '2026-01-10', x'0aff' => 2026-01-10|0AFF
        ",
    );
}

#[test]
fn like_escapes_only_on_request() {
    check(
        r"
        select $1 like 'a\\b', $1 like 'a\\_', $1 like '%\\', $1 ilike 'A_B' from values ('a\\b') => true|true|false|true
        select $1 like '5!%' escape '!', $1 like '5é%' escape 'é', $1 like '5\\%' escape '\\' from values ('5%'), ('50') => true|true|true; false|false|false
        select $1 like $2 escape '^' from values ('a^_', 'a^^^_'), ('a^b', 'a^^^_') => true; false
        select g like any ('x%', 'b'), id not like '1' from t order by id => false|false; true|true; false|true
        select 'a' like 'a!' escape '!' => !ends in its escape character
        select 'a' like 'a' escape '!!' => !one character
        ",
    );
}

#[test]
fn dates_take_days_and_intervals() {
    check(
        "
        select day + 30, 1 + day, day - 10, day - '2025-12-31'::date from typed => 2026-02-09|2026-01-11|2025-12-31|10
        select '2026-01-31'::date + interval '1 month', day - interval '90' day from typed => 2026-02-28|2025-10-12
        select day + interval '1 year, 2 hours', interval '-1 s' + ts from typed => 2027-01-10 02:00:00.000|2026-01-09 23:59:59.000
        select day = ts, day < '2026-01-10 00:00:01'::timestamp, ts < '9999-12-31'::date from typed => true|true|true
        select ts::timestamp(9) < '9999-12-31'::timestamp from typed => true
        select ts - ts from typed => !DATEDIFF
        select interval '1 day' => !can only be added
        select day + interval 'soon' from typed => !not recognized
        ",
    );
}

#[test]
fn instants_are_shown_in_the_session_zone_and_compared_as_instants() {
    let zoned = "(select $1::timestamp_tz z from values ('2026-01-01 12:00 +02:00'), ('2026-01-01 10:00Z'), ('2026-01-01 11:00 +03:00'), (null))";
    let cases = "
        select ltz, ltz::date, ltz = ts, ltz = '2026-01-10 08:00Z', ltz >= day from typed => 2026-01-10 00:00:00.000 -0800|2026-01-10|true|true|true
        select ts < current_timestamp, current_timestamp::timestamp from typed => true|2026-01-10 04:00:00.000
        select z from zoned order by z limit 1 => 2026-01-01 11:00:00.000 +0300
        select z::timestamp_ltz::time, count(*) from zoned group by z order by z => 00:00:00|1; 02:00:00|2; NULL|1
        select count(distinct z), count(z) from zoned => 2|3
        select count(*) from (select distinct z from zoned) => 3
        select count(*) from (select z from zoned except select '2026-01-01 09:00 -01:00'::timestamp_tz) => 2
        select count(*) from zoned a join zoned b on a.z = b.z => 5
        select count(*) from zoned where z in ('2026-01-01 02:00', '2000-01-01') => 2
        select count(*) over (partition by z) c from zoned order by c => 1; 1; 2; 2
        ";
    check_in("america/los_angeles", &cases.replace("zoned", zoned));
    assert!(Engine::new().set_time_zone("Mars/Olympus").is_err());
}
