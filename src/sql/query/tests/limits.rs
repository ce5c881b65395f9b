use super::*;

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (1..=count).map(piece).collect()
}

#[test]
fn large_ordinary_statements_run() {
    let engine = Engine::new();
    for (sql, expected) in [
        (format!("select sum($1) from values (0, ''){}", repeated(5000, |n| format!(", ({n}, 'x')"))), "12502500"),
        (format!("select count(*) from t where n in (0{})", repeated(5000, |n| format!(", {n}"))), "2"),
        (format!("select count(*) from t where id = 0{}", repeated(300, |n| format!(" or n > {n}"))), "2"),
        (format!("select count(*) from (select 0{})", repeated(300, |n| format!(" union all select {n}"))), "301"),
        (
            format!("select * from {}t{} where id > 3e9", "(select id + id id from ".repeat(30), ")".repeat(30)),
            "3221225472",
        ),
        (format!("select i{} from typed", " + i".repeat(60)), "61"),
        (format!("select i{} from typed", " + 3 * i - i".repeat(500)), "1001"),
        (format!("select (i{} + 0.5) * 2 from typed", " - i".repeat(20)), "-37.0"),
        (format!("select i{} + null from typed", " + i".repeat(20)), "NULL"),
        (format!("select length(i{}) from typed", " || i".repeat(999)), "1000"),
        (format!("select {}1{}", "(select ".repeat(6), ")".repeat(6)), "1"),
    ] {
        assert_eq!(rows(&engine, &sql).unwrap(), expected);
    }
}

#[test]
fn statements_that_expand_beyond_reason_are_refused() {
    let engine = Engine::new();
    for sql in [
        format!("select i{} from typed", " + i".repeat(5000)),
        format!("select i a0{} from typed", repeated(60, |n| format!(", a{0} + a{0} a{n}", n - 1))),
        format!(
            "with c0 as (select 1){} select 1",
            repeated(60, |n| format!(", c{n} as (select 1 from c{0}, c{0})", n - 1))
        ),
        format!("select {}i{} from typed", "(".repeat(60), " between 1 and 2)".repeat(60)),
        format!("select {}1{}", "(select ".repeat(30), ")".repeat(30)),
        format!("with c as (select 1) select 1 from c{}", ", c".repeat(5000)),
    ] {
        assert_eq!(rows(&engine, &sql).unwrap_err().kind(), ErrorKind::LimitExceeded, "{}", &sql[..60]);
    }
}

#[test]
fn a_cancelled_query_stops() {
    let engine = Engine::new();
    for endless in [
        "select sum(seq8()) from table(generator(rowcount => 1e18))",
        "with recursive r (n) as (select 1 union all select n from r) select count(*) from r",
    ] {
        let planner = planner(&engine);
        let mut batches = planner.execute(plan(&planner, endless).unwrap()).unwrap();
        planner.monitor.cancel();
        assert_eq!(batches.next().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
        assert!(batches.next().is_none());
    }
}

#[test]
fn sorts_and_joins_by_equality_spill_within_the_memory_limit() {
    let mut engine = Engine::new();
    engine.set_memory_limit(2 << 20);
    let numbers = "(select seq8() n from table(generator(rowcount => 400000)))";
    let sorted = rows(&engine, &format!("select n from {numbers} order by -n offset 399999"));
    assert_eq!(sorted.unwrap(), "0");
    let joined = rows(&engine, &format!("select count(*) from {numbers} a join {numbers} b using (n)"));
    assert_eq!(joined.unwrap(), "400000");
    let joined =
        rows(&engine, &format!("select count(*) from {numbers} a join {numbers} b on sign(a.n + 1) = sign(b.n + 1)"));
    assert_eq!(joined.unwrap_err().kind(), ErrorKind::LimitExceeded);
}
