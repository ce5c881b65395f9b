use super::{check, check_in_zone, check_over};

#[test]
fn conditionals_choose_as_snowflake_does() {
    check(
        "COALESCE(NULL, 2, 3) => 2
        COALESCE(NULL, NULL) => NULL
        COALESCE(1, 2.50) => 1.00
        NVL(NULL::DATE, '2026-01-02') => 2026-01-02
        IFNULL('a', 'b') => a
        NVL2(NULL, 1, 2) => 2
        IFF(NULL, 1, 2) => 2
        IFF('yes', 'a', 'b') => a
        IFF(TRUE, 1, 1 / 0) => 1.000000
        DECODE(NULL, 1, 'one', NULL, 'none', 'other') => none
        DECODE(2, 1, 'one') => NULL
        DECODE(2.0, 1, 'one', 2, 'two') => two
        NULLIF(1, 1.0) => NULL
        NULLIF(1, NULL) => 1
        NULLIFZERO(0) => NULL
        ZEROIFNULL(NULL::NUMBER(5,2)) => 0.00
        EQUAL_NULL(NULL, NULL) => true
        EQUAL_NULL(1, NULL) => false
        EQUAL_NULL('2026-01-01 01:00 +01:00'::TIMESTAMP_TZ, '2026-01-01 00:00 +00:00'::TIMESTAMP_TZ) => true
        GREATEST(1, NULL, 3) => NULL
        GREATEST(1, 3.5, 2) => 3.5
        GREATEST('NaN'::FLOAT, 'inf'::FLOAT) => NaN
        LEAST('b', 'a', 'c') => a
        LEAST('2026-01-02'::DATE, '2026-01-01 10:00'::TIMESTAMP) => 2026-01-01 10:00:00.000
        COALESCE(1, '2026-01-01'::DATE) => !COALESCE",
    );
}

#[test]
fn an_argument_that_is_not_chosen_cannot_fail() {
    check_over(
        "(VALUES (1, 0, 'x'), (NULL, 2, '7')) t(a, b, s)",
        "IFF(b = 0, 0, 4 / b) => 0.000000; 2.000000
        COALESCE(a, 4 / b) => 1.000000; 2.000000
        NVL2(a, a, s::INT) => 1; 7
        COALESCE(a, s)::INT => 1; 7
        DECODE(b, 0, NULL, 4 / b) => NULL; 2.000000
        GREATEST(b, 1, 1.5) => 1.5; 2.0",
    );
}

#[test]
fn deeply_nested_conditionals_do_not_double_at_each_level() {
    let nested = (0..30).fold("a".to_owned(), |inner, _| format!("NVL({inner}, b + 1)"));
    check_over("(VALUES (1, 0), (NULL, 2)) t(a, b)", &format!("{nested} => 1; 3"));
}

#[test]
fn text_functions_count_characters() {
    check(
        "CONCAT('a', 1, 2.50, TRUE) => a12.50true
        CONCAT('a', NULL) => NULL
        CONCAT_WS('-', 'a', '', 'b') => a--b
        CONCAT_WS('-', 'a', NULL) => NULL
        UPPER('åb') || LOWER('ÅB') || REVERSE('åb') => ÅBåbbå
        TRIM('  a b ') || '|' => a b|
        TRIM('xyaxy', 'yx') => a
        TRIM(LEADING '0' FROM '0010') => 10
        LTRIM('  a ') || RTRIM(' b  ') || '|' => a  b|
        LENGTH('héé') + LEN(1234) => 7
        LENGTH(TO_BINARY('ABCD')) => 2
        SUBSTR('héllo', 2, 3) => éll
        SUBSTR('hello', 0, 2) => he
        SUBSTRING('héllo', -4) => éllo
        SUBSTR('hello', -9, 6) || SUBSTR('hello', 9) || SUBSTR('hello', 2, -1) || '|' => |
        SUBSTRING('hello' FROM 2 FOR 2) => el
        SUBSTR(12345, '2', 1.5) => 23
        SUBSTR(TO_BINARY('ABCD'), 1) => !BINARY
        LEFT('héllo', 2) || RIGHT('héllö', 2) || RIGHT('a', 5) || LEFT('a', -1) => hélöa
        REPLACE('abab', 'b', 'xy') || REPLACE('abc', 'b') || REPLACE('q', '', 'z') => axyaxyacq
        SPLIT_PART('a.b.c', '.', 0) || SPLIT_PART('a.b.c', '.', 2) || SPLIT_PART('a.b.c', '.', -1) => abc
        SPLIT_PART('a.b', '.', 3) || SPLIT_PART('a.b', '.', -3) || SPLIT_PART('a.b', '', 1) => a.b
        LPAD(42, 5, '0') => 00042
        LPAD('abc', 2) || RPAD('é', 4, 'xÿ') || LPAD('z', 3, '') => abéxÿxz
        REPEAT('ab', 2) || REPEAT('c', -1) || REPEAT('', 9223372036854775807) => abab
        REPEAT('ab', 9223372036854775807) => !REPEAT: the result is too long
        LPAD('a', 2000000000, 'x') => !LPAD: the result is too long
        CONTAINS('abc', 'b') AND STARTSWITH('abc', 'ab') AND NOT ENDSWITH('abc', 'b') => true
        POSITION('l' IN 'héllo') => 3
        CHARINDEX('l', 'héllo', 4) => 4
        POSITION('z', 'abc') + POSITION('a', 'abc', 9) => 0
        MD5('abc') => 900150983cd24fb0d6963f7d28e17f72
        MD5(12) = MD5('12') AND MD5(TO_BINARY('61')) = MD5('a') => true
        SHA2('abc') => ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
        LENGTH(SHA2('abc', 512)) => 128
        SHA2('abc', 100) => !SHA2: there is no digest of 100 bits",
    );
}

#[test]
fn patterns_match_whole_text_and_replace_every_match() {
    check(
        r"REGEXP_LIKE('abc', 'b') => false
        REGEXP_LIKE('abc', 'a|abc') => true
        RLIKE('ABC', 'a.*', 'ci') AND 'abc' NOT RLIKE 'A.*' AND 'abc' REGEXP '[[:alpha:]]+' => true
        REGEXP_LIKE('a', 'a)|(b') => !'a)|(b' is not a valid regular expression
        REGEXP_LIKE('a', 'a', 'x') => !'x' is not a parameter
        REGEXP_REPLACE('a1b22', '\\d+', '$0') => a$0b$0
        REGEXP_REPLACE('a1b22', '[0-9]') => ab
        REGEXP_REPLACE('Ada Byron', '(.*) (.*)', '\\2, \\1') => Byron, Ada
        REGEXP_REPLACE('aaaa', 'a', 'x', 2, 2) => aaxa
        REGEXP_REPLACE('a', 'a', '\\3') => !has no group 3
        REGEXP_SUBSTR('é1 b22', '[0-9]+', 1, 2) => 22
        REGEXP_SUBSTR('k=v', '(.)=(.)', 1, 1, 'e') || REGEXP_SUBSTR('k=v', '(.)=(.)', 1, 1, 'c', 2) => kv
        REGEXP_SUBSTR('abc', 'z') => NULL
        REGEXP_SUBSTR('abc', 'a', 0) => !position 0
        REGEXP_COUNT('banana', 'an', 3) => 1",
    );
}

#[test]
fn arguments_may_differ_from_row_to_row() {
    check_over(
        "(VALUES ('abc', 'a.', 1, 'YYYY'), (NULL, '(', 2, 'MM'), ('xyz', 'z', NULL, 'DD'), ('xyz', 'q', 0, NULL)) t(s, p, n, f)",
        "REGEXP_SUBSTR(s, p) => ab; NULL; z; NULL
        LEFT('hello', n + 1) => he; hel; NULL; h
        ROUND(1.256, n) => 1.300; 1.260; NULL; 1.000
        TO_CHAR('2026-03-09'::DATE, f) => 2026; 03; 09; NULL
        DATEADD(day, n, '2026-03-09'::DATE) => 2026-03-10; 2026-03-11; NULL; 2026-03-09
        TRY_TO_DATE('05', f) => 0005-01-01; 1970-05-01; 1970-01-05; NULL
        DIV0(3, n) => 3.000000; 1.500000; NULL; 0.000000
        HASH(s, n) = HASH('abc', 1) => true; false; false; false",
    );
}

#[test]
fn exact_numbers_stay_exact() {
    check(
        "ROUND(2.5) => 3
        ROUND(-2.5) => -3
        ROUND(9.995, 2) => 10.00
        ROUND(1.5, 3) => 1.5
        ROUND(1250, -2) => 1300
        ROUND(1.25, 2 - 1) => 1.30
        ROUND(2.5, 0, 'HALF_TO_EVEN') + ROUND(-3.5, 0, 'half_to_even') => -2
        ROUND(2.5::FLOAT) => 3
        ROUND('1.26', 1) => 1.3
        ROUND(99999999999999999999999999999999999999, -39) => 0
        ROUND(99999999999999999999999999999999999999, -1) => !out of range
        ROUND(9223372036854775807, -1) => !out of range
        FLOOR(-1.5) => -2
        FLOOR(9007199254740993.7) => 9007199254740993
        FLOOR(1.29, 1) => 1.2
        CEIL(0.5, -3) => 1000
        CEIL(-0.5::FLOAT) => 0
        TRUNC(-1.99, 1) => -1.9
        ABS(-1.50) => 1.50
        ABS(-9223372036854775807 - 1) => !ABS: the result is out of range
        ABS('2026-01-01'::DATE) => !DATE is not a number
        SIGN(-0.01) => -1
        MOD(-7, 3) => -1
        MOD(5.5, 1 + 1) * 2 => 3.0
        MOD(1, 0) => !by zero
        DIV0(2, 7) => 0.285714
        DIV0(1.25, 0) => 0.00000000
        DIV0(1::FLOAT, 0) => 0
        DIV0(NULL, 0) => NULL
        DIV0(1, NULL) => NULL
        DIV0NULL(1, NULL::INT) => 0.000000
        POWER(2, 10) + SQRT(9) + LN(EXP(0)) => 1027
        SQRT(-1) => !SQRT: there is no result for -1",
    );
}

#[test]
fn hashes_follow_values_and_random_values_differ() {
    check(
        "HASH(10) = HASH(10.00) AND HASH(10) = HASH(10::FLOAT) AND HASH(10) <> HASH('10') => true
        HASH(NULL) IS NOT NULL AND HASH(NULL) <> HASH('') AND HASH(NULL) <> HASH(NULL, NULL) => true
        HASH('a', 'b') <> HASH('b', 'a') AND HASH('ab', '') <> HASH('a', 'b') => true
        HASH('2026-01-01'::TIMESTAMP) = HASH('2026-01-01'::TIMESTAMP(9)) => true
        HASH('') => -1205034819632174695
        RANDOM(7) = RANDOM(7) AND RANDOM(7) <> RANDOM(8) AND RANDOM() <> RANDOM() => true
        UUID_STRING() RLIKE '[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}' => true
        UNIFORM(2, 1, 0) => !swap",
    );
    check_over(
        "TABLE(GENERATOR(ROWCOUNT => 20000))",
        "COUNT(DISTINCT RANDOM()) + COUNT(DISTINCT RANDOM(1)) + COUNT(DISTINCT UUID_STRING()) => 60000
        MIN(UNIFORM(-1, 3, RANDOM(1))) || MAX(UNIFORM(-1, 3, RANDOM(1))) => -13
        COUNT(COALESCE(NULLIF(UNIFORM(0, 1, RANDOM()), 0), SEQ4() + 1)) => 20000",
    );
}

#[test]
fn calendar_arithmetic_counts_boundaries_and_clamps() {
    check(
        "DATEADD(month, 1, '2024-01-31'::DATE) => 2024-02-29
        DATEADD(yy, -1, '2024-02-29'::DATE) => 2023-02-28
        DATEADD('hour', 1, '2026-01-01'::DATE) => 2026-01-01 01:00:00.000
        DATEADD(day, FLOOR(250 / 100), '2026-01-01') => 2026-01-03 00:00:00.000
        TIMEADD(m, -90, '01:00'::TIME) => 23:30:00
        TIMESTAMPADD(ns, 1, '2026-01-01'::TIMESTAMP) => 2026-01-01 00:00:00.000000001
        DATEADD(day, 3652058, '0001-01-01'::DATE) => 9999-12-31
        DATEADD(day, 1, '9999-12-31'::DATE) => !DATEADD: the date is out of range
        DATEADD(hour, 9223372036854775807, '2026-01-01'::DATE) => !out of range
        DATEADD(year, -9223372036854775807, '2026-01-01'::DATE) => !out of range
        DATEADD(ns, 1, '2300-01-01'::DATE) => !1678 to 2261
        DATEADD(fortnight, 1, '2026-01-01') => !'FORTNIGHT' is not a date or time part
        DATEADD(day, 1, '01:00'::TIME) => !DAY is not part of a TIME
        DATEADD(day, 1, 20260101) => !not a date
        DATEADD(day, 1, 'soon') => !'soon'
        DATEADD(day, NULL, '2026-01-01') => NULL
        DATEDIFF(year, '2025-12-31', '2026-01-01') => 1
        DATEDIFF(quarter, '2026-04-01', '2026-03-31') => -1
        DATEDIFF(week, '2026-03-08', '2026-03-09') || DATEDIFF(week, '2026-03-09', '2026-03-15') => 10
        DATEDIFF(hour, '1969-12-31 23:59', '1970-01-01'::DATE) => 1
        DATEDIFF(day, '0001-01-01'::DATE, '9999-12-31'::DATE) => 3652058
        DATEDIFF(ns, '0001-01-01', '9999-12-31') => 315537811200000000000
        TIMEDIFF(minute, '10:00'::TIME, '11:30') => 90
        DATE_TRUNC(week, '2026-03-15'::DATE) => 2026-03-09
        DATE_TRUNC('QUARTER', '2026-06-30 10:00'::TIMESTAMP) => 2026-04-01 00:00:00.000
        DATE_TRUNC(minute, '1969-12-31 23:59:59.5') => 1969-12-31 23:59:00.000
        DATE_TRUNC(hour, '2026-03-15'::DATE) => 2026-03-15
        TRUNC('2026-03-15'::DATE, 'month') => 2026-03-01
        LAST_DAY('2024-02-03') => 2024-02-29
        LAST_DAY('9999-02-03'::DATE, year) => 9999-12-31
        LAST_DAY('2026-03-09'::DATE, 'week') => 2026-03-15
        DATE_FROM_PARTS(2026, 14, 0) => 2027-01-31
        DATE_FROM_PARTS(2026, 9223372036854775807, 1) => !out of range",
    );
}

#[test]
fn a_group_key_is_recognised_however_its_part_is_spelt() {
    check_over("typed GROUP BY DATE_TRUNC('MONTH', day)", "DATE_TRUNC(mm, day) => 2026-01-01");
}

#[test]
fn parts_are_read_off_the_calendar() {
    check(
        "CONCAT_WS(' ', YEAR('2027-01-03'), QUARTER('2027-01-03'), WEEK('2027-01-03'), YEAROFWEEK('2027-01-03')) => 2027 1 53 2026
        CONCAT_WS(' ', MONTH('2026-03-15'), DAY('2026-03-15'), DAYOFYEAR('2026-03-15'), MONTHNAME('2026-03-15')) => 3 15 74 Mar
        CONCAT_WS(' ', DAYOFWEEK('2026-03-15'), DAYOFWEEKISO('2026-03-15'), DAYNAME('2026-03-15')) => 0 7 Sun
        CONCAT_WS(' ', HOUR('13:14:15.9'::TIME), MINUTE('13:14:15.9'::TIME), SECOND('13:14:15.9'::TIME)) => 13 14 15
        EXTRACT(year FROM '2026-03-15'::DATE) + EXTRACT(doy FROM '2026-01-02'::DATE) => 2028
        EXTRACT(epoch_millisecond FROM '1970-01-01 00:00:01.5'::TIMESTAMP) => 1500
        DATE_PART(epoch_second, '1969-12-31 23:59:59.5') => -1
        DATE_PART(tzm, '2026-01-01 00:00 -03:30'::TIMESTAMP_TZ) => -30
        YEAR('10:00'::TIME) => !YEAR is not part of a TIME",
    );
}

#[test]
fn instants_follow_the_session_zone_through_its_changes() {
    check_in_zone(
        "America/Los_Angeles",
        "DATEADD(day, 1, '2026-03-07 12:00'::TIMESTAMP_LTZ) => 2026-03-08 12:00:00.000 -0700
        DATEADD(hour, 24, '2026-03-07 12:00'::TIMESTAMP_LTZ) => 2026-03-08 13:00:00.000 -0700
        DATEADD(day, 1, '2026-03-07 02:30'::TIMESTAMP_LTZ) => 2026-03-08 03:30:00.000 -0700
        DATEADD(day, 1, '2026-03-07 12:00'::TIMESTAMP_TZ) => 2026-03-08 12:00:00.000 -0800
        DATEDIFF(hour, '2026-03-08'::TIMESTAMP_LTZ, '2026-03-09'::DATE) => 23
        DATE_TRUNC(day, '2026-03-08 20:00'::TIMESTAMP_LTZ) => 2026-03-08 00:00:00.000 -0800
        DATE_TRUNC(hour, '2026-11-01 01:30 -08:00'::TIMESTAMP_LTZ) => 2026-11-01 01:00:00.000 -0800
        DAY('2026-01-02 03:00 +00:00'::TIMESTAMP_LTZ) || DAY('2026-01-02 03:00 +00:00'::TIMESTAMP_TZ) => 12
        CONVERT_TIMEZONE('Asia/Kolkata', '2026-01-01 00:00'::TIMESTAMP) => 2026-01-01 13:30:00.000 +0530
        CONVERT_TIMEZONE('Europe/Oslo', 'UTC', '2026-07-01 12:00') => 2026-07-01 10:00:00.000
        CONVERT_TIMEZONE('Mars', '2026-01-01') => !'Mars' is not a time zone
        TO_TIMESTAMP_LTZ(0) => 1969-12-31 16:00:00.000 -0800
        TO_TIMESTAMP_TZ(1000, 3) => 1969-12-31 16:00:01.000 -0800
        TO_TIMESTAMP_LTZ('01.07.2026', 'DD.MM.YYYY') => 2026-07-01 00:00:00.000 -0700
        CURRENT_TIMESTAMP => 2026-01-10 04:00:00.000 -0800
        CURRENT_TIMESTAMP(10) => !precision 10
        CURRENT_DATE() => 2026-01-10
        HOUR(CURRENT_TIME(0)) => 4
        SYSDATE() => 2026-01-10 12:00:00.000",
    );
}

#[test]
fn times_are_written_and_read_by_format() {
    check(
        r#"TO_CHAR('2026-03-09 15:04:05.678'::TIMESTAMP, 'dy DD mon yyyy"T"HH12:MI:SS.FF2 am') => Mon 09 Mar 2026T03:04:05.67 PM
        TO_VARCHAR('0001-03-09'::DATE, 'YYYY YY MMMM "MM" HH é') => 0001 01 March MM 00 é
        TO_CHAR('2026-01-01 00:00 -03:30'::TIMESTAMP_TZ, 'TZH:TZM FF') => -03:30 000000000
        TO_CHAR('2026-01-01'::DATE, 5) => !write it in quotes
        TO_CHAR(NULL, 'YYYY') => NULL
        TO_CHAR('a', 'YYYY') => !does not apply
        TO_DATE('9/3/69', 'DD/MM/YY') => 2069-03-09
        TO_DATE('20260309', 'YYYYMMDD') => 2026-03-09
        TO_DATE('09-MAR-2026', 'dd-mon-yyyy') => 2026-03-09
        TO_DATE('2026-03-09 10:00', 'AUTO') => 2026-03-09
        TO_DATE('30/02/2026', 'DD/MM/YYYY') => !TO_DATE: '30/02/2026' does not match the format 'DD/MM/YYYY'
        TRY_TO_DATE('2026-03-09x', 'YYYY-MM-DD') => NULL
        TRY_TO_DATE('never') => NULL
        TO_TIME('12:30 am', 'HH12:MI AM') => 00:30:00
        TO_TIMESTAMP('2026-03-09 01:02:03.45 +05:00', 'YYYY-MM-DD HH24:MI:SS.FF TZH:TZM') => 2026-03-09 01:02:03.450
        TO_TIMESTAMP_TZ('2026-03-09 -0030', 'YYYY-MM-DD TZHTZM') => 2026-03-09 00:00:00.000 -0030
        TO_TIMESTAMP(31536000000) => 2969-05-03 00:00:00.000
        TO_TIMESTAMP('31536000000') => 1971-01-01 00:00:00.000
        TO_TIMESTAMP(-1500, 3) => 1969-12-31 23:59:58.500
        TO_TIMESTAMP(1, 10) => !scale 10
        TRY_TO_TIMESTAMP('25:00') => NULL"#,
    );
}

#[test]
fn numbers_are_written_and_read_by_format() {
    check(
        "TO_CHAR(1.50) => 1.50
        TO_CHAR(-1234.5, '$9,990.00') => -$1,234.50
        CONCAT_WS('|', '', TO_CHAR(-7, '99'), TO_CHAR(12, 'S99'), TO_CHAR(-7, 'MI99'), TO_CHAR(-7, '99S'), '') => | -7|+12|- 7| 7-|
        CONCAT_WS('|', '', TO_CHAR(1.2::FLOAT, '9,999.999'), TO_CHAR(0.04, '99.0'), TO_CHAR(100, '99.0'), '') => |     1.2  |  0.0| ##.#|
        TO_CHAR(1.2, 'S000,000.000') => +000,001.200
        TO_CHAR(999.995, 'FM9,999.00') => 1,000.00
        TO_CHAR(1, '9.9EE') => !not supported
        TO_NUMBER('1.7') => 2
        TO_DECIMAL('1.255', 10, 2) => 1.26
        TO_NUMBER('-$12,345.67', '$999,999.99', 8, 2) => -12345.67
        TO_NUMBER('1,5', '9,999') => !does not match
        TO_NUMBER('123', 2) => !out of range
        TO_NUMBER('1', 39) => !precision
        TRY_TO_NUMBER('12', '000') => NULL
        TRY_TO_NUMBER('abc') => NULL
        TO_DOUBLE('1e3') => 1000
        TO_BOOLEAN('on') AND TRY_TO_BOOLEAN('perhaps') IS NULL => true
        TO_VARCHAR(TO_BINARY('C3A9'), 'utf-8') => é",
    );
}

#[test]
fn what_is_not_honoured_is_refused() {
    check(
        "SUBSTR('a') => !SUBSTR cannot take 1 argument; write SUBSTR(text, start [, length])
        UPPER('a', 'b') => !UPPER cannot take 2 arguments
        MOD(1) => !MOD cannot take 1 argument
        UPPER(DISTINCT 'a') => !DISTINCT
        UPPER('a') OVER () => !OVER
        MOD(1, 2) OVER () => !clause
        ZEROIFNULL(DISTINCT 1) => !DISTINCT
        HASH(*) => !finds no columns
        ROW_NUMBER() => !OVER
        FIRST_VALUE() OVER (ORDER BY 1) => !FIRST_VALUE cannot take 0 arguments
        LAG(1, NULL) OVER (ORDER BY 1) => !LAG: the offset must be a whole number
        NTH_VALUE(1, -1) OVER (ORDER BY 1) => !from 1, not -1
        MAX_BY(1, 2, 3) => !MAX_BY cannot take 3 arguments",
    );
}
