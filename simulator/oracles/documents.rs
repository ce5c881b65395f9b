//! Makes the documents of the column `v`. Their values drift as the other columns do, and the way in which each key's
//! value is written changes from one run of rows to another.

use fastrand::Rng;

use super::pick;
use super::table::{ROWS, Shape};

/// `#` is the row's step, and `@` its time, in seconds since 1970.
struct Key {
    name: &'static str,
    spellings: &'static [&'static str],
    awkward: &'static [&'static str],
    /// Values that only some tables have, since most casts fail on them.
    extreme: &'static [&'static str],
}

#[rustfmt::skip]
const KEYS: [Key; 5] = [
    Key {
        name: "n",
        spellings: &["#", "#", "#.5", "#.4999999999999999", "#.25", "'#.5'::FLOAT", "'#e-13'::FLOAT", "'#'", "(#)::VARCHAR"],
        awkward: &["0.0000000000001", "-0.5", "'0.1'::FLOAT", "'9'", "TRUE"],
        extreme: &["9007199254740993", "99999999999999999999999999999999999999", "'NaN'::FLOAT", "'1e300'::FLOAT", "'x'"],
    },
    Key {
        name: "t",
        spellings: &[
            "TO_CHAR((@)::TIMESTAMP, 'YYYY-MM-DD')", "TO_CHAR((@)::TIMESTAMP, 'YYYY-MM-DD HH24:MI:SS')",
            "TO_CHAR((@)::TIMESTAMP, 'YYYY-MM-DD\"T\"HH24:MI:SS') || 'Z'", "TO_CHAR((@)::TIMESTAMP, 'MM/DD/YYYY')",
            "TO_CHAR((@)::TIMESTAMP, 'YYYY-MM-DD\"T\"HH24:MI:SS') || IFF(# % 2 = 0, '+14:00', '-11:30')",
            "TO_CHAR((@)::TIMESTAMP, 'YYYY-MM-DD HH24:MI:SS') || '.9999999'", "(@)::TIMESTAMP", "(@)::TIMESTAMP_LTZ",
            "(@)::TIMESTAMP::DATE", "(@)::VARCHAR",
        ],
        awkward: &["' 2026-1-5 '", "'1969-12-31T23:59:59.999999999Z'", "'2026-01-01 00:00:00 +14:00'"],
        extreme: &["'9999-12-31 23:59:59.9999999'", "'0001-01-01'", "'2026-02-30'", "''", "1767225600"],
    },
    Key { name: "epoch", spellings: &["@", "@", "@ + 0.5", "(@)::VARCHAR"], awkward: &["-1"], extreme: &["'1e9'::FLOAT"] },
    Key {
        name: "s",
        spellings: &["?", "?", "?", "#"],
        awkward: &["''", "'K1%_'", "FALSE"],
        extreme: &["REPEAT('\u{10ffff}', 70)", "REPEAT('\u{d7ff}', 70)", "ARRAY_CONSTRUCT(1)", "OBJECT_CONSTRUCT('n', 1)"],
    },
    Key { name: "b", spellings: &["# > 0", "# > 0", "IFF(# > 0, 'yes', 'no')"], awkward: &["0"], extreme: &["'maybe'"] },
];

const NULLS: [&str; 2] = ["NULL", "PARSE_JSON('null')"];

impl Shape {
    /// An expression for each row.
    pub fn documents(&self, random: &mut Rng) -> Vec<String> {
        let cells = KEYS.each_ref().map(|key| self.values_of_key(random, key));
        let document = |id: usize| {
            let pairs =
                Vec::from_iter(KEYS.iter().zip(&cells).map(|(key, cells)| format!("'{}', {}", key.name, cells[id])));
            let inner = format!("OBJECT_CONSTRUCT('n', {})", cells[0][id]);
            let object = format!("OBJECT_CONSTRUCT({}, 'o', {inner}, 'k{id}', 1)", pairs.join(", "));
            format!("{}::VARIANT", [NULLS[0], NULLS[1], "7"].get(random.usize(..60)).unwrap_or(&object.as_str()))
        };
        (0..ROWS as usize).map(document).collect()
    }

    fn values_of_key(&self, random: &mut Rng, key: &Key) -> Vec<String> {
        let (usual, run) = (pick(random, key.spellings), pick(random, &[1, 9, 20, ROWS]));
        let odd = [&NULLS[..], key.awkward, if random.usize(..4) == 0 { key.extreme } else { &[] }].concat();
        let mut spelling = usual;
        let value = |id: i64| {
            if id % run == 0 {
                let choices = [usual, usual, usual, pick(random, key.spellings), pick(random, &NULLS)];
                spelling = if run == ROWS { usual } else { pick(random, &choices) };
            }
            let step = id - ROWS / 2;
            let spelling = odd.get(random.usize(..100)).unwrap_or(&spelling);
            let spelling = spelling.replace('#', &step.to_string()).replace('@', &self.seconds(step).to_string());
            spelling.replace('?', &self.text(step))
        };
        (0..ROWS).map(value).collect()
    }
}
