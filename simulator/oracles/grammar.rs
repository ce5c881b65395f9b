//! Random expressions over the table's columns.
//!
//! In a pattern, `{n}` is a number, `{s}` a string, `{t}` a date or timestamp, `{x}` any other value and `{p}` a
//! condition. `{N}`, `{S}` and `{T}` are constants of those kinds, `{#}` is a small whole number and `{1}` a digit.

use fastrand::Rng;

use super::pick;
use super::table::{COLUMNS, Shape};

struct Kind {
    letter: char,
    columns: &'static [&'static str],
    /// Casts of paths, which stand where columns do.
    paths: &'static [&'static str],
    patterns: &'static [&'static str],
}

#[rustfmt::skip]
const KINDS: [Kind; 5] = [
    Kind { letter: 'n', columns: &["i", "d", "wide", "f"], paths: &[
        "v:n::INT", "v:n::FLOAT", "v:o.n::NUMBER(9, 1)", "v:n::NUMBER(38, 15)", "TRY_CAST(v:n AS NUMBER(2, 1))",
        "TO_NUMBER(v:n)", "TRY_CAST(v:s AS INT)", "TRY_CAST(v:t AS INT)", "v:k30::INT", "v:b::BOOLEAN::INT",
    ], patterns: &[
        "{n} * {#} + 1", "{#} - {n}", "{n} + {n}", "{n} * {n}", "id - {n}", "{n} / {#}", "100 / {n}", "{n} / {n}",
        "{n} % 7", "-{n}", "{n} * {N}", "{n} + {N}", "{n}::INT", "{n}::FLOAT", "{n}::NUMBER(9, 1)", "{n}::NUMBER(20, 0)",
        "ABS({n})", "SIGN({n})", "ROUND({n})", "ROUND({n}, {#})", "FLOOR({n})", "CEIL({n}, {#})", "TRUNC({n})",
        "DIV0({n}, {n})", "SQRT(ABS({n}))", "POWER({n}, 2)", "EXP({n} / 100)", "GREATEST({n}, {n})", "LEAST({n}, {N})",
        "COALESCE({n}, {#})", "COALESCE({n}, {n}, {N})", "NVL2({s}, {n}, {n})", "NULLIF({n}, {#})", "ZEROIFNULL({n})",
        "IFF({p}, {n}, {n})", "CASE WHEN {p} THEN {n} WHEN {p} THEN {#} END", "CASE {n} WHEN {#} THEN 1 ELSE id END",
        "DECODE({n}, {N}, 1, NULL, 2, {n})", "LENGTH({s})", "POSITION('1', {s})", "TRY_TO_NUMBER(RIGHT({s}, 1))",
        "{p}::INT", "YEAR({t})", "QUARTER({t})", "MONTH({t})", "WEEK({t})", "DAY({t})", "DAYOFYEAR({t})",
        "DAYOFWEEK({t})", "YEAROFWEEK({t})", "HOUR({t}::TIMESTAMP)", "HOUR(ltz)", "HOUR(clock)", "MINUTE(ts)",
        "DATEDIFF(day, {t}, {T})", "DATEDIFF(hour, {t}, {t})", "DATEDIFF(month, {T}, {t})", "DATEDIFF(week, {t}, {t})",
        "DATE_PART(epoch_second, {t})", "day - {t}::DATE",
    ] },
    Kind { letter: 's', columns: &["s"], paths: &[
        "v:s::STRING", "v:s::STRING", "v:t::STRING", "v:n::STRING", "v:o::STRING", "TRY_CAST(v:s AS VARCHAR(10))",
    ], patterns: &[
        "LEFT({s}, {#})", "LEFT({s}, 17)", "SUBSTR({s}, 1, {#})", "SUBSTR({s}, {#}, 4)", "RIGHT({s}, 2)", "UPPER({s})",
        "LOWER({s})", "TRIM({s}, 'k')", "{s} || 'x'", "'x' || {s}", "REPLACE({s}, 'é')", "COALESCE({s}, {S})",
        "IFF({p}, {s}, {S})", "GREATEST({s}, {S})", "{s}::VARCHAR", "TRY_CAST({s} AS VARCHAR(12))", "{n}::VARCHAR",
        "{t}::VARCHAR", "TO_CHAR({t}, 'YYYY-MM')", "MONTHNAME({t})",
    ] },
    Kind { letter: 't', columns: &["day", "ts", "nanos", "ltz", "ltz", "tz"], paths: &[
        "v:t::DATE", "TO_DATE(v:t)", "TRY_TO_DATE(v:t)", "v:t::TIMESTAMP", "TRY_CAST(v:t AS TIMESTAMP(9))",
        "v:t::TIMESTAMP_LTZ", "TO_TIMESTAMP_LTZ(v:t)", "v:t::TIMESTAMP_TZ", "v:t::STRING::DATE", "v:t::STRING::TIMESTAMP",
        "v:epoch::TIMESTAMP", "TRY_CAST(v:epoch AS TIMESTAMP_LTZ)", "TRY_CAST(v:epoch AS DATE)",
    ], patterns: &[
        "{t}::DATE", "TO_DATE({t})", "{t}::TIMESTAMP", "{t}::TIMESTAMP(0)", "{t}::TIMESTAMP(9)", "{t}::TIMESTAMP_LTZ",
        "{t}::TIMESTAMP_TZ", "DATE_TRUNC('year', {t})", "DATE_TRUNC('month', {t})", "DATE_TRUNC('week', {t})",
        "DATE_TRUNC('day', {t})", "DATE_TRUNC('hour', {t})", "DATEADD(day, {#}, {t})", "DATEADD(month, {#}, {t})",
        "DATEADD(hour, {#}, {t})", "DATEADD(day, id, {t})", "DATEADD(minute, -id, {T})", "{t} + INTERVAL '1 month'",
        "{t} - INTERVAL '1 day, 2 hours'", "day + {#}", "LAST_DAY({t})", "COALESCE({t}, {T})", "IFF({p}, {t}, {t})",
        "LEAST({t}, {t})", "CONVERT_TIMEZONE('America/New_York', 'UTC', ts)", "CONVERT_TIMEZONE('Asia/Tokyo', ltz)",
        "TO_TIMESTAMP({n}::INT)", "DATE_FROM_PARTS(2026, {#}, id)",
    ] },
    Kind { letter: 'x', columns: &["bytes", "clock", "b"], paths: &["v:b::BOOLEAN", "TRY_CAST(v:t AS TIME)"], patterns: &[
        "ts::TIME", "ltz::TIME", "clock::TIME(0)", "DATEADD(hour, {#}, clock)", "DATE_TRUNC('hour', clock)",
        "clock + INTERVAL '9 hours'", "{n}::BOOLEAN",
    ] },
    Kind { letter: 'p', columns: &["b"], paths: &[
        "v:b::BOOLEAN", "(v:n IS NULL)", "IS_NULL_VALUE(v:t)", "(v:k30 IS NOT NULL)", "(v:n = v:o.n)", "(v:n < v:s)",
    ], patterns: &[
        "v:n > {N}", "v:n = {#}", "v:o.n <= {1}.5", "v:n NOT IN ({N}, {#})", "v:n <> {n}", "v:s = {S}", "v:s < {S}",
        "v:t >= {T}", "v:t < {T}", "v:b = {p}", "v:n >= {N}::VARIANT", "v:s > {S}::VARIANT",
        "{n} < {n}", "{n} >= {N}", "{n} = {N}", "{n} <= {1}.5", "{n} > '{1}'", "{n} BETWEEN {N} AND {N}",
        "{n} IN ({N}, {N}, {#}, {#})", "{n} NOT IN ({#}, {N}, NULL)", "{n} IS NOT DISTINCT FROM {n}", "{n} IS NULL",
        "{n} < 1e30", "{n} <> 0.001", "{t} < {t}", "{t} >= {T}", "{t} = {T}", "{t} BETWEEN {T} AND {T}",
        "{t} IN ({T}, {T}, {T}, {T})", "{t} <= '2026-01-01'", "{t} > '2025-12-31 23:59:59.999999'", "{s} < {S}",
        "{s} = {S}", "{s} IN ({S}, {S}, '', {S})", "{s} LIKE {S}", "{s} LIKE LEFT({S}, {1}) || '%'",
        "{s} LIKE SPLIT_PART({S}, '-', 1) || '%'", "{s} NOT LIKE LEFT({S}, {1}) || '_%1'", "{s} LIKE '%item{1}%'",
        "{s} ILIKE '%ITEM-{1}'", "{s} ILIKE 'k{1}%'", "{s} LIKE 'K1!%%' ESCAPE '!'", "{s} LIKE '%'",
        "{s} LIKE ANY ('k{1}%', '%-item{1}')", "STARTSWITH({s}, LEFT({S}, {1}))", "CONTAINS({s}, RIGHT({S}, 6))",
        "ENDSWITH({s}, 'item{1}')", "{s} RLIKE 'k.*{1}'", "EQUAL_NULL({s}, {S})", "{x} IS NOT NULL", "NOT {p}",
        "{p} AND {p}", "{p} OR {p}", "{p} = {p}", "COALESCE({p}, {p})", "IFF({p}, {p}, NULL)",
    ] },
];

pub struct Grammar<'a> {
    pub random: &'a mut Rng,
    pub shape: &'a Shape,
}

impl Grammar<'_> {
    pub fn value(&mut self) -> String {
        let (letter, depth) = (pick(self.random, &['n', 'n', 'n', 't', 't', 's', 'x']), self.random.usize(..3));
        self.expression(letter, depth)
    }

    pub fn condition(&mut self) -> String {
        let depth = self.random.usize(1..3);
        self.expression('p', depth)
    }

    fn expression(&mut self, letter: char, depth: usize) -> String {
        match letter {
            '#' => return pick(self.random, &["(-3)", "(-1)", "1", "2", "5"]).into(),
            '1' => return self.random.usize(1..10).to_string(),
            _ => {}
        }
        let kind = KINDS.iter().find(|kind| kind.letter == letter.to_ascii_lowercase()).unwrap();
        let name = pick(self.random, kind.columns);
        if letter.is_uppercase() {
            return self.shape.constant(self.random, COLUMNS.iter().find(|column| column.name == name).unwrap());
        } else if depth == 0 {
            return if self.random.usize(..3) == 0 { pick(self.random, kind.paths) } else { name }.into();
        }
        let mut pieces = pick(self.random, kind.patterns).split('{');
        let mut text = format!("({}", pieces.next().unwrap());
        for piece in pieces {
            let depth = if self.random.usize(..4) == 0 { 0 } else { depth - 1 };
            text += &self.expression(piece.chars().next().unwrap(), depth);
            text += &piece[2..];
        }
        text + ")"
    }
}
