use super::check_over;

const ROWS: &str = "(VALUES (1, 'a', 10, 'x'), (2, 'a', NULL, 'y'), (3, 'b', 9, NULL), (4, 'b', 2, 'x'), (5, 'b', 10, 'z')) t(id, g, n, s)";

#[test]
fn aggregates_skip_nulls() {
    check_over(
        ROWS,
        "COUNT_IF(n > 5) => 3
        COUNT(DISTINCT g, n > 5) || COUNT(n, s) => 33
        LISTAGG(s, ',') WITHIN GROUP (ORDER BY n DESC, id DESC) => y,z,x,x
        LISTAGG(DISTINCT n, '|') WITHIN GROUP (ORDER BY n) => 2|9|10
        LISTAGG(s) WITHIN GROUP (ORDER BY n NULLS FIRST, id) => yxxz
        LENGTH(LISTAGG(DISTINCT g)) => 2
        MAX_BY(s, id) || MIN_BY(id, n) => z4
        MIN_BY(s, ABS(id - 3)) => NULL
        MEDIAN(n) => 9.500
        MEDIAN(id::FLOAT) => 3
        ROUND(STDDEV(id), 4) => 1.5811
        VARIANCE(id) + VAR_POP(id) => 4.5
        BOOLAND_AGG(n) AND BOOLOR_AGG(n = 2) AND NOT BOOLAND_AGG(n > 2) => true
        ANY_VALUE(g) IN ('a', 'b') => true
        HASH_AGG(id) = HASH_AGG(6 - id) AND HASH_AGG(g) <> HASH_AGG(DISTINCT g) => true",
    );
}

#[test]
fn aggregates_of_no_rows_give_their_empty_values() {
    check_over(
        &format!("{ROWS} WHERE id > 9"),
        "LISTAGG(s, ',') || '|' => |
        COUNT_IF(n > 5) => 0
        MAX_BY(s, id) => NULL
        MEDIAN(n) => NULL
        HASH_AGG(id) IS NULL => false",
    );
}

#[test]
fn groups_are_kept_apart_across_batches() {
    check_over(
        "(SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 30000))) GROUP BY n % 2 ORDER BY n % 2",
        "MAX_BY(n, -ABS(n - 20000.2)) => 20000; 20001
        LISTAGG(IFF(n % 10000 < 2, n, NULL), ' ') WITHIN GROUP (ORDER BY n DESC) => 20000 10000 0; 20001 10001 1",
    );
}

#[test]
fn grouped_extremes_of_floats_keep_nan_and_infinity() {
    check_over(
        "(VALUES (1, 'NaN'), (1, '1'), (2, '1'), (2, 'NaN'), (3, '-inf'), (4, 'inf'), (5, NULL)) t(g, f) GROUP BY g ORDER BY g",
        "MAX(f::FLOAT) => NaN; NaN; -inf; inf; NULL
        MIN(f::FLOAT) => 1; 1; -inf; inf; NULL",
    );
}

#[test]
fn a_moving_spread_forgets_the_values_that_have_left_its_frame() {
    check_over(
        "(VALUES (1, '19.99', '1'), (2, '5.49', '1e9'), (3, '0.1', 'NaN'), (4, '0.1', '4'), (5, '0.1', NULL), (6, '0.1', '6'), (7, '0.1', '8')) t(id, a, b) ORDER BY id",
        "ROUND(STDDEV(a::FLOAT) OVER (ORDER BY id ROWS 1 PRECEDING), 2) => NULL; 10.25; 3.81; 0; 0; 0; 0
        VAR_SAMP(NULLIF(b, '1e9')::FLOAT) OVER (ORDER BY id ROWS 2 PRECEDING) => NULL; NULL; NaN; NaN; NaN; 2; 2
        VAR_POP(IFF(id = 2, 1e9, id)) OVER (ORDER BY id ROWS 1 PRECEDING) = 0.25 => false; false; false; true; true; true; true
        STDDEV_POP(id) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING) => 0.5; 0.5; 0.5; 0.5; 0.5; 0; NULL",
    );
}

#[test]
fn window_functions_see_the_rows_that_snowflake_shows_them() {
    check_over(
        &format!("{ROWS} ORDER BY id"),
        "ROW_NUMBER() OVER (PARTITION BY g ORDER BY id DESC) - 2 => 0; -1; 1; 0; -1
        RANK() OVER (ORDER BY n) => 3; 5; 2; 1; 3
        DENSE_RANK() OVER (ORDER BY n DESC) => 2; 1; 3; 4; 2
        NTILE(2) OVER (ORDER BY id) => 1; 1; 1; 2; 2
        LAG(n) OVER (ORDER BY id) => NULL; 10; NULL; 9; 2
        LAG(id, -1) OVER (ORDER BY id) => 2; 3; 4; 5; NULL
        LAG(n, 1, id + 0.5) OVER (ORDER BY id) => 1.5; 10.0; NULL; 9.0; 2.0
        LEAD(n, 1, 0) IGNORE NULLS OVER (ORDER BY id) => 9; 9; 2; 10; 0
        FIRST_VALUE(s) IGNORE NULLS OVER (PARTITION BY g ORDER BY id) => x; x; x; x; x
        LAST_VALUE(s) OVER (PARTITION BY g ORDER BY id) => y; y; z; z; z
        LAST_VALUE(n IGNORE NULLS) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) => 10; 10; 9; 2; 10
        NTH_VALUE(id, 2) OVER (PARTITION BY g ORDER BY id) => 2; 2; 4; 4; 4
        LISTAGG(id) WITHIN GROUP (ORDER BY id DESC) OVER (PARTITION BY g) => 21; 21; 543; 543; 543
        COUNT_IF(n = 10) OVER (ORDER BY id) => 1; 1; 1; 1; 2
        BOOLOR_AGG(n = 2) OVER (ORDER BY id ROWS 1 PRECEDING) => false; false; false; true; true
        MAX_BY(id, n) OVER (ORDER BY id ROWS 1 PRECEDING) => 1; 1; 3; 3; 5",
    );
}
