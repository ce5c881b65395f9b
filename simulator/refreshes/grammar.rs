//! Random queries of every kind that can be refreshed incrementally.
//!
//! Each gives the integers `k` and `v`, and the VARIANT `x`. Where a query may rightly give more than one result, as with
//! ties, only `x` can differ.

use crate::simulator::views::grammar::{Grammar, TABLES};

pub struct Queries {
    /// The source of randomness, and of changes to the tables.
    pub base: Grammar,
    /// The statements that create what queries have named so far, in order.
    pub definitions: Vec<String>,
    pub dynamic_tables: Vec<String>,
    /// Whether anything so far has left `x` open.
    pub is_loose: bool,
}

impl Queries {
    pub fn new(seed: u64) -> Self {
        Self { base: Grammar::new(seed), definitions: Vec::new(), dynamic_tables: Vec::new(), is_loose: false }
    }

    /// Defines a dynamic table, and returns its name.
    pub fn dynamic_table(&mut self, query: &str) -> String {
        let name = format!("d{}", self.dynamic_tables.len());
        self.definitions.extend([
            format!("CREATE DYNAMIC TABLE {name} TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS {query}"),
            format!("CREATE VIEW {name}_direct AS {query}"),
        ]);
        self.dynamic_tables.push(name.clone());
        name
    }

    /// A query of so many operators above its tables.
    pub fn query(&mut self, operators: usize) -> String {
        let Some(below) = operators.checked_sub(1) else { return self.leaf() };
        match self.base.random.usize(..16) {
            0..5 => {
                let [left, right] = self.two_sources(below);
                self.join(&left, &right)
            }
            5 => format!("WITH twice AS ({}) {}", self.query(below / 2), self.join("twice", "twice")),
            6 | 7 => {
                let [left, right] = self.two_sources(below);
                let all = if self.is_loose || self.base.random.bool() { "ALL" } else { "" };
                format!("SELECT k, v, x FROM {left} UNION {all} SELECT v, k, x FROM {right}")
            }
            _ => {
                let source = self.source(below);
                self.over_one().replace("SOURCE", &source)
            }
        }
    }

    fn leaf(&mut self) -> String {
        let table = self.base.pick(&TABLES);
        self.base.tables_read.push(table);
        let extras = ["NULL", "id", "v", "IFF(v = 0, 'NaN'::FLOAT, v / 3e0)", "OBJECT_CONSTRUCT('k', k)", "'v' || v"];
        let (value, extra, filter) = (self.base.value("t", "t"), self.base.pick(&extras), self.base.filter("t"));
        format!("SELECT t.k, {value} AS v, TO_VARIANT({extra}) AS x FROM {table} t WHERE {filter}")
    }

    fn source(&mut self, operators: usize) -> String {
        if operators == 0 && !self.dynamic_tables.is_empty() && self.base.random.bool() {
            return self.dynamic_tables[self.base.random.usize(..self.dynamic_tables.len())].clone();
        }
        let query = self.query(operators);
        match self.base.random.usize(..6) {
            0 => self.dynamic_table(&query),
            1 => {
                let name = format!("view{}", self.definitions.len());
                self.definitions.push(format!("CREATE VIEW {name} AS {query} ORDER BY 2"));
                name
            }
            _ => format!("({query})"),
        }
    }

    fn two_sources(&mut self, operators: usize) -> [String; 2] {
        let on_left = self.base.random.usize(..=operators);
        [self.source(on_left), self.source(operators - on_left)]
    }

    fn join(&mut self, left: &str, right: &str) -> String {
        let conditions = [
            "ON l.k = r.k",
            "USING (k)",
            "ON r.k = l.v",
            "ON l.k = r.k AND l.v <= r.v",
            "ON l.k = r.k AND l.v = r.v",
            "ON l.k + 1 = r.v",
            "ON COALESCE(l.k, 0) = COALESCE(r.k, 1)",
            "ON l.k IS NOT DISTINCT FROM r.k",
        ];
        let (join, also) = match self.base.pick(&["", "", "LEFT", "LEFT", "RIGHT", "FULL", "FULL", "CROSS", ","]) {
            "CROSS" => (format!("CROSS JOIN {right} r"), "TRUE"),
            "," => (format!(", {right} r"), "l.k = r.k"),
            kind => (format!("{kind} JOIN {right} r {}", self.base.pick(&conditions)), "TRUE"),
        };
        let [side, other] = [(); 2].map(|()| self.base.pick(&["l", "r"]));
        let (value, filter) = (self.base.value("l", "r"), self.base.filter(side));
        format!("SELECT {side}.k, {value} AS v, {other}.x FROM {left} l {join} WHERE {also} AND ({filter})")
    }

    /// A query that reads `SOURCE`.
    fn over_one(&mut self) -> String {
        let totals =
            ["COUNT(*)", "COUNT(v)", "SUM(v)", "SUM(v) + COUNT(k)", "AVG(v) * 2", "COUNT_IF(v > 0)", "COUNT(k, v)"];
        let others = ["MAX(v)", "MIN(v) + COUNT(*)", "COUNT(DISTINCT v)", "SUM(DISTINCT v)", "SUM(v::FLOAT)"];
        let (calls, extras) = match self.base.random.bool() {
            true => (&totals[..], &["NULL", "AVG(v / 7)", "SUM(k * 0.25)"][..]),
            false => (&others[..], &["NULL", "ANY_VALUE(x)", "MIN_BY(x, v)", "LISTAGG(v)", "SUM(k / 7e0)"][..]),
        };
        let value = format!("(({})::INT % 4)::INT", self.base.pick(calls));
        let extra = self.base.pick(extras);
        let key = self.base.pick(&["k", "k", "k", "k % 2", "COALESCE(k, v)"]);
        let having = self.base.pick(&["", "", "HAVING COUNT(*) > 1", "HAVING SUM(v) IS NULL OR SUM(v) < 3"]);
        let partition =
            self.base.pick(&["PARTITION BY k", "PARTITION BY k", "PARTITION BY k % 2", "PARTITION BY v, k", ""]);
        let query = match self.base.random.usize(..14) {
            0..3 => {
                format!("SELECT {key} AS k, {value} AS v, TO_VARIANT({extra}) AS x FROM SOURCE GROUP BY 1 {having}")
            }
            3 => format!("SELECT k, {value} AS v, TO_VARIANT({extra}) AS x FROM SOURCE s GROUP BY k, s.v {having}"),
            4 => format!("SELECT 1 AS k, {value} AS v, TO_VARIANT({extra}) AS x FROM SOURCE {having}"),
            5 if !self.is_loose => format!("SELECT COUNT(*) % 3 AS k, {value} AS v, x FROM SOURCE GROUP BY x"),
            6 if !self.is_loose => "SELECT DISTINCT k, v, x FROM SOURCE".to_owned(),
            5 | 6 => "SELECT DISTINCT k, v, NULL::VARIANT AS x FROM SOURCE".to_owned(),
            7 | 8 => format!("SELECT k, v, x FROM SOURCE QUALIFY ROW_NUMBER() OVER ({partition} ORDER BY v, k) = 1"),
            9 => format!("SELECT k, (SUM(v) OVER ({partition} ORDER BY v) % 4)::INT AS v, x FROM SOURCE"),
            10 => format!(
                "SELECT k, RANK() OVER ({partition} ORDER BY s.v DESC) % 3 AS v, x FROM SOURCE s \
                 QUALIFY COUNT(*) OVER (PARTITION BY s.v) < 4"
            ),
            11 => {
                format!("SELECT v AS k, k AS v, TO_VARIANT(LAG(x) OVER ({partition} ORDER BY s.v)) AS x FROM SOURCE s")
            }
            12 => "SELECT s.k, f.value::INT AS v, s.x FROM SOURCE s, \
                   LATERAL FLATTEN(INPUT => IFF(s.v = 1, NULL, ARRAY_CONSTRUCT(s.k, s.v, 1)), OUTER => TRUE) f"
                .to_owned(),
            _ => "SELECT f.index AS k, s.v, f.value AS x FROM SOURCE s, LATERAL FLATTEN(ARRAY_CONSTRUCT(s.k, s.v)) f"
                .to_owned(),
        };
        self.is_loose |=
            ["ANY_VALUE", "MIN_BY", "LISTAGG", "7e0", "ROW_NUMBER", "LAG"].iter().any(|it| query.contains(it));
        query
    }
}
