//! Random views over three small tables, and random changes to those.
//!
//! Every query gives `k`, `v` and `origin`, which spells out the rows that a row was made from. A table's `id` is never
//! changed or used again, so `origin` is an identity that owes nothing to the engine's row ids.

use fastrand::Rng;

pub const TABLES: [&str; 3] = ["a", "b", "c"];

pub struct Grammar {
    pub random: Rng,
    /// The statements that create the views which queries have named so far.
    pub views: Vec<String>,
    pub tables_read: Vec<&'static str>,
    last_id: u32,
}

impl Grammar {
    pub fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), views: Vec::new(), tables_read: Vec::new(), last_id: 0 }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// A query that reads tables so many times.
    pub fn query(&mut self, tables: usize) -> String {
        if tables == 1 {
            let (table, value, filter) = (self.pick(&TABLES), self.value("t", "t"), self.filter("t"));
            self.tables_read.push(table);
            return format!("SELECT t.k, {value} AS v, '{table}' || t.id AS origin FROM {table} t WHERE {filter}");
        }
        let on_left = self.random.usize(1..tables);
        match self.random.usize(..8) {
            0 | 1 => {
                let (left, right) = (self.source(on_left), self.source(tables - on_left));
                let constant = self.pick(&["", "", " UNION ALL SELECT 1, NULL, 'constant'"]);
                format!(
                    "SELECT k, v, 'L' || origin AS origin FROM {left} UNION ALL SELECT k, v, 'R' || origin FROM {right}{constant}"
                )
            }
            2 if tables.is_multiple_of(2) => {
                format!("WITH twice AS ({}) {}", self.query(tables / 2), self.join("twice", "twice"))
            }
            3 | 4 if tables >= 3 => {
                let (x, y, z) = (self.source(tables - 2), self.source(1), self.source(1));
                let from = match self.random.bool() {
                    true => format!("{x} x JOIN {y} y ON x.k = y.k JOIN {z} z ON y.v = z.k"),
                    false => format!("{x} x, {y} y, {z} z WHERE x.k = z.k AND y.k = z.v"),
                };
                let (value, origin) = (self.value("x", "z"), "'(' || x.origin || y.origin || z.origin || ')'");
                format!("SELECT y.k, {value} AS v, {origin} AS origin FROM {from}")
            }
            _ => {
                let (left, right) = (self.source(on_left), self.source(tables - on_left));
                self.join(&left, &right)
            }
        }
    }

    fn source(&mut self, tables: usize) -> String {
        let mut query = self.query(tables);
        if self.random.usize(..10) == 0 {
            let list = "(SELECT $1 AS k, $2 AS v, $3 AS origin FROM VALUES (0, 1, 'p'), (1, 1, 'q'), (1, 1, 'r'))";
            query = self.join(&format!("({query})"), list);
        }
        if self.random.bool() {
            return format!("({query})");
        }
        let name = format!("nested{}", self.views.len());
        self.views.push(format!("CREATE VIEW {name} AS {query}"));
        name
    }

    fn join(&mut self, left: &str, right: &str) -> String {
        let on = ["ON x.k = y.k", "ON x.k = y.k", "USING (k)", "ON x.v = y.k", "ON x.k = y.k AND x.v <= y.v"];
        let join = match self.random.usize(..8) {
            0 => format!("CROSS JOIN {right} y"),
            1 => format!("JOIN {right} y ON {}", self.pick(&["x.k < y.k", "x.k IS NOT DISTINCT FROM y.k"])),
            _ => format!("JOIN {right} y {}", self.pick(&on)),
        };
        let (side, value) = (self.pick(&["x", "y"]), self.value("x", "y"));
        let (origin, filter) = ("'(' || x.origin || y.origin || ')'", self.filter(side));
        format!("SELECT {side}.k, {value} AS v, {origin} AS origin FROM {left} x {join} WHERE {filter}")
    }

    pub fn value(&mut self, x: &str, y: &str) -> String {
        let values = ["X.v", "Y.v", "(X.v + Y.v) % 3", "COALESCE(X.v, Y.k)", "IFF(Y.v > 1, X.k, NULL)", "X.k", "1"];
        self.pick(&values).replace('X', x).replace('Y', y)
    }

    pub fn filter(&mut self, x: &str) -> String {
        self.pick(&["TRUE", "TRUE", "TRUE", "X.v > 0", "X.v IS NULL OR X.k < 2", "X.k <> 1"]).replace('X', x)
    }

    fn cell(&mut self) -> &'static str {
        self.pick(&["0", "0", "1", "1", "2", "2", "NULL"])
    }

    pub fn insert(&mut self, table: &str, rows: usize) -> String {
        let row = |_| {
            self.last_id += 1;
            let id = self.last_id;
            format!("({id}, {}, {}, 0)", self.cell(), self.cell())
        };
        format!("INSERT INTO {table} VALUES {}", (0..rows).map(row).collect::<Vec<_>>().join(", "))
    }

    /// A statement that adds no rows.
    pub fn change(&mut self, table: &str) -> String {
        let rows = match self.random.bool() {
            true => format!("id % 3 = {}", self.random.usize(..3)),
            false => format!("k IS NOT DISTINCT FROM {}", self.cell()),
        };
        match self.random.usize(..16) {
            0 => format!("TRUNCATE TABLE {table}"),
            1 | 2 => format!("ALTER TABLE {table} RECLUSTER"),
            3..6 => format!("DELETE FROM {table} WHERE {rows}"),
            6 | 7 => format!("UPDATE {table} SET unseen = unseen + 1 WHERE {rows}"),
            8..11 => format!("UPDATE {table} SET k = {} WHERE {rows}", self.cell()),
            _ => format!("UPDATE {table} SET v = {} WHERE {rows}", self.cell()),
        }
    }
}
