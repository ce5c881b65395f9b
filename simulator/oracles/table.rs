//! Makes the script of a random table `t`. Its columns drift with its rows, so that ranges are narrow enough to prune,
//! and have awkward values strewn in.

use fastrand::Rng;

use super::pick;

pub const ROWS: i64 = 60;

/// Time zones, each with an instant at which its clocks change.
const CLOCK_CHANGES: [(&str, i64); 7] = [
    ("UTC", 0),
    ("America/New_York", 1_772_953_200),
    ("America/New_York", 1_793_512_800),
    ("Australia/Lord_Howe", 1_775_314_800),
    ("America/Sao_Paulo", 1_541_300_400),
    ("Pacific/Apia", 1_325_239_200),
    ("Asia/Kathmandu", 504_901_800),
];

pub struct Column {
    pub name: &'static str,
    of_type: &'static str,
    /// Values that are strewn in.
    awkward: &'static [&'static str],
    /// Values that only some tables have, since most arithmetic fails on them.
    extreme: &'static [&'static str],
}

const fn column(
    name: &'static str,
    of_type: &'static str,
    awkward: &'static [&'static str],
    extreme: &'static [&'static str],
) -> Column {
    Column { name, of_type, awkward, extreme }
}

pub const COLUMNS: [Column; 13] = [
    column("i", "INT", &["0", "-1"], &["9223372036854775807", "-9223372036854775808", "9007199254740993"]),
    column("d", "NUMBER(9, 2)", &["-999.99", "0", "0.5"], &["9999999.99"]),
    column("wide", "NUMBER(38, 10)", &["-0.0000000001"], &["-9999999999999999999999999999.9999999999"]),
    column("f", "FLOAT", &["'-0'", "'5e-324'", "'0.5'"], &["'NaN'", "'-inf'", "'inf'", "'1e308'", "'-NaN'"]),
    column("s", "VARCHAR(300)", &["''", "'K1%_'", "'İß'"], &["REPEAT('\u{10ffff}', 70)", "'k\u{d7ff}'"]),
    column("bytes", "BINARY", &["''", "'00'"], &["REPEAT('FF', 90)"]),
    column("b", "BOOLEAN", &[], &[]),
    column("day", "DATE", &["'2024-02-29'", "'1969-12-31'"], &["'0001-01-01'", "'9999-12-31'"]),
    column("clock", "TIME", &["'00:00:00'", "'23:59:59.999999'"], &[]),
    column("ts", "TIMESTAMP", &["'1969-12-31 23:59:59.999999'"], &["'0001-01-01'", "'9999-12-31 23:59:59'"]),
    column("nanos", "TIMESTAMP(9)", &["'1969-12-31 23:59:59.999999999'"], &["'1678-01-01'", "'2261-12-31'"]),
    column("ltz", "TIMESTAMP_LTZ", &["'1970-01-01 00:00:00 +00:00'"], &["'1600-02-29'", "'9999-12-30'"]),
    column("tz", "TIMESTAMP_TZ", &["'2026-01-01 00:00:00 +14:00'", "'2025-12-31 10:00:00 +00:00'"], &[]),
];

/// What the values of one table have in common.
pub struct Shape {
    zone: &'static str,
    change_of_clocks: i64,
    seconds_per_step: i64,
    prefix: String,
}

impl Shape {
    pub fn new(random: &mut Rng) -> Self {
        let (zone, change_of_clocks) = pick(random, &CLOCK_CHANGES);
        // The longer ones end near and past the length at which statistics are cut.
        let prefix = "é".repeat(pick(random, &[0, 0, 7, 15, 31, 90]));
        Self { zone, change_of_clocks, seconds_per_step: pick(random, &[300, 1000, 20_000, 500_000]), prefix }
    }

    /// A value that the column has, or nearly has, as a constant of its type.
    pub fn constant(&self, random: &mut Rng, column: &Column) -> String {
        let odd = column.awkward.iter().chain(column.extreme).nth(random.usize(..24));
        let value = odd.map_or_else(|| self.usual(column, random.i64(-ROWS / 2..ROWS / 2)), ToString::to_string);
        format!("({value})::{}", column.of_type)
    }

    pub fn seconds(&self, step: i64) -> i64 {
        self.change_of_clocks + step * self.seconds_per_step
    }

    pub fn text(&self, step: i64) -> String {
        format!("'k{}{}-item{step}'", self.prefix, (step + ROWS) / 10)
    }

    fn usual(&self, column: &Column, step: i64) -> String {
        let seconds = self.seconds(step);
        match column.name {
            "i" => step.to_string(),
            "d" => format!("{step}.25"),
            "wide" => format!("{step}.9999999995"),
            "f" => format!("'{}'", step as f64 / 4.0),
            "s" => self.text(step),
            "bytes" => format!("'{}{:02X}'", "FF".repeat(self.prefix.len()), step + 128),
            "b" => (step.div_euclid(15) % 2 == 0).to_string(),
            "day" => format!("'2026-01-01'::DATE + {}", step * (1 + self.seconds_per_step / 10_000)),
            "clock" => format!("'{:02}:{:02}:30.5'", (step + ROWS) / 6, (step + ROWS) % 6 * 10),
            "ts" => format!("({seconds} - 4 * 3600)::TIMESTAMP"),
            "nanos" => format!("'2025-12-31 23:59:59.{:09}'", 999_999_000 + step * 20),
            "ltz" => format!("({seconds})::TIMESTAMP_LTZ"),
            _ => format!("'2026-01-01 {:02}:00:00 {:+03}:30'", (step + ROWS) / 6, step % 5 * 3),
        }
    }

    fn values(&self, random: &mut Rng, column: &Column) -> Vec<String> {
        let (direction, jitter, run) = (pick(random, &[1, 1, -1]), pick(random, &[0, 3]), pick(random, &[1, 1, 1, 12]));
        let (has_extremes, all_null) = (random.usize(..3) == 0, random.i64(0..10));
        let odd = [&["NULL"; 2][..], column.awkward, if has_extremes { column.extreme } else { &[] }].concat();
        let value = |id: i64| {
            let step = direction * (id / run * run - ROWS / 2) + random.i64(-jitter..=jitter);
            let odd = if id / 12 == all_null { Some(&"NULL") } else { odd.get(random.usize(..50)) };
            odd.map_or_else(|| self.usual(column, step), ToString::to_string)
        };
        (0..ROWS).map(value).collect()
    }

    pub fn script(&self, random: &mut Rng) -> Vec<String> {
        let cells: Vec<_> = COLUMNS.iter().map(|column| self.values(random, column)).collect();
        let documents = self.documents(random);
        let insert = |columns: &[usize], ids: std::ops::Range<i64>| {
            let row = |id: i64| {
                let values = String::from_iter(columns.iter().map(|c| format!(", {}", cells[*c][id as usize])));
                format!("({id}, {}{values})", documents[id as usize])
            };
            let names = String::from_iter(columns.iter().map(|index| format!(", {}", COLUMNS[*index].name)));
            format!("INSERT INTO t (id, v{names}) VALUES\n  {}", ids.map(row).collect::<Vec<_>>().join(",\n  "))
        };
        let all = Vec::from_iter(0..COLUMNS.len());
        let (late, split) = (pick(random, &all), random.i64(10..ROWS - 10));
        let early = Vec::from_iter(all.iter().copied().filter(|index| *index != late));
        let define = |index: &usize| format!("{} {}", COLUMNS[*index].name, COLUMNS[*index].of_type);
        let can_fill_old_rows = |value: &String| !value.contains("REPEAT") && !value.ends_with("_TZ");
        let default = random.bool().then(|| self.constant(random, &COLUMNS[late])).filter(can_fill_old_rows);
        let default = default.unwrap_or("NULL".into());

        let mut script = vec![
            format!("ALTER SESSION SET TIMEZONE = '{}', USE_CACHED_RESULT = FALSE", self.zone),
            format!(
                "CREATE TABLE t (id INT, v VARIANT, {}) MAX_PARTITION_ROWS = {}",
                early.iter().map(define).collect::<Vec<_>>().join(", "),
                pick(random, &[3, 7, 12, 25])
            ),
            insert(&early, 0..split),
            format!("ALTER TABLE t ADD COLUMN {} DEFAULT {default}", define(&late)),
        ];
        let mut any = || &COLUMNS[random.usize(..COLUMNS.len() - 1)];
        let (updated, clustered) = (any(), any().name);
        let optional = [
            format!("ALTER TABLE t ALTER d SET DATA TYPE NUMBER({}, 2)", pick(random, &[12, 19, 38])),
            "ALTER TABLE t ALTER s SET DATA TYPE VARCHAR".into(),
            "ALTER TABLE t ADD SEARCH OPTIMIZATION".into(),
            "ALTER TABLE t ADD SEARCH OPTIMIZATION ON SUBSTRING(s)".into(),
            format!("DELETE FROM t WHERE id % 11 = {} OR id > {}", random.i64(0..11), ROWS - 4),
            format!("UPDATE t SET {} = {} WHERE id % 17 = 3", updated.name, self.constant(random, updated)),
        ];
        let mut later = Vec::from_iter(optional.into_iter().filter(|_| random.bool()));
        later.push(insert(&all, split..ROWS));
        if random.usize(..3) == 0 {
            let key = pick(random, &["(?)", "HILBERT (?, id)", "(TO_DATE(ts), ?)", "(TRY_CAST(v:t AS DATE))"])
                .replace('?', clustered);
            later.extend([format!("ALTER TABLE t CLUSTER BY {key}"), "ALTER TABLE t RECLUSTER".into()]);
        }
        random.shuffle(&mut later);
        script.extend(later);
        script
    }
}
