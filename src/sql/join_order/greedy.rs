//! Joins a region's tables by always taking the cheapest step that is open.
//!
//! A step costs the rows that it hashes and those that it gives. The side that it probes with comes cheap, since the
//! other side's keys filter its scan. Parts without a key in common are joined only when nothing else is left.

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::conjunction;

use super::region::{Region, Tables};
use super::{Input, Link, arranged};

/// Some of the tables, joined.
struct Part<'a> {
    input: Input,
    tables: Tables,
    /// Its values in each class. Once they have been made equal, one stands for all.
    keys: Vec<Vec<&'a Expr>>,
}

/// A semi or anti join that is yet to be made.
struct Sieve {
    needs: Tables,
    link: Link,
    other: Input,
}

/// By positions among the parts and the sieves.
#[derive(Clone, Copy)]
enum Step {
    Join(usize, usize),
    Sift { part: usize, sieve: usize },
}

pub(super) fn joined(region: Region<'_>) -> Result<Input> {
    let Region { tables, classes, mut conditions, sieves: written } = region;
    let (mut parts, mut sieves) = (Vec::new(), Vec::new());
    for (position, table) in tables.into_iter().enumerate() {
        let tables = 1 << position;
        let own = classes.iter().map(|class| class.iter().filter(|key| key.0 == tables).map(|key| key.1).collect());
        parts.push(Part { input: arranged(table.clone())?, tables, keys: own.collect() });
    }
    for (needs, join) in written {
        sieves.push(Sieve { needs, link: Link::of(join), other: arranged((*join.right).clone())? });
    }
    while let Some(step) = cheapest(&parts, &sieves, &conditions) {
        match step {
            Step::Join(first, second) => {
                let (right, left) = (parts.remove(second), parts.remove(first));
                parts.insert(first, left.join(right, &mut conditions)?);
            }
            Step::Sift { part: position, sieve } => {
                let (part, Sieve { link, other, .. }) = (parts.remove(position), sieves.remove(sieve));
                parts.insert(position, Part { input: link.join(part.input, other)?, ..part });
            }
        }
    }
    parts.pop().map(|whole| whole.input).ok_or_else(|| internal_datafusion_err!("a join has no tables"))
}

/// Of steps that cost the same, the one that was written first.
fn cheapest(parts: &[Part<'_>], sieves: &[Sieve], conditions: &[(Tables, &Expr)]) -> Option<Step> {
    let mut steps = Vec::new();
    for (first, part) in parts.iter().enumerate() {
        let own = &part.input.estimate;
        for (sieve, Sieve { needs, link, other }) in sieves.iter().enumerate() {
            if needs & !part.tables == 0 {
                let cost = own.rows_joined(&other.estimate, link) + own.rows.min(other.estimate.rows);
                steps.push((0, cost, Step::Sift { part: first, sieve }));
            }
        }
        for (second, other) in parts.iter().enumerate().skip(first + 1) {
            let link = Link::inner(part.keys_with(other), None);
            let is_tested = || conditions.iter().any(|(read, _)| read & !(part.tables | other.tables) == 0);
            let looseness = if link.keys.is_empty() { 2 - u8::from(is_tested()) } else { 0 };
            let cost = own.rows_joined(&other.input.estimate, &link) + own.rows.min(other.input.estimate.rows);
            steps.push((looseness, cost, Step::Join(first, second)));
        }
    }
    let best = steps.into_iter().min_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
    best.map(|(.., step)| step)
}

impl Part<'_> {
    /// The equalities that make all values of both parts equal, in each class that they share.
    fn keys_with(&self, other: &Self) -> Vec<(Expr, Expr)> {
        let mut pairs = Vec::new();
        for (ours, theirs) in self.keys.iter().zip(&other.keys) {
            if let ([our_first, ..], [their_first, their_rest @ ..]) = (&ours[..], &theirs[..]) {
                pairs.extend(ours.iter().map(|key| (Expr::clone(key), Expr::clone(their_first))));
                pairs.extend(their_rest.iter().map(|key| (Expr::clone(our_first), Expr::clone(key))));
            }
        }
        pairs
    }

    /// Takes the conditions that can now be tested.
    fn join(self, other: Self, conditions: &mut Vec<(Tables, &Expr)>) -> Result<Self> {
        let tables = self.tables | other.tables;
        let ready = conditions.extract_if(.., |(read, _)| *read & !tables == 0).map(|(_, term)| term.clone());
        let link = Link::inner(self.keys_with(&other), conjunction(ready));
        // A later join's keys then filter the side that is hashed, and through its keys the other side too.
        let is_hashed = self.input.estimate.rows <= other.input.estimate.rows;
        let (hashed, probing) = if is_hashed { (self.keys, other.keys) } else { (other.keys, self.keys) };
        let keys = hashed.into_iter().zip(probing).map(|(hashed, probing)| match (&hashed[..], &probing[..]) {
            ([], _) => probing,
            (_, []) => hashed,
            ([first, ..], _) => vec![*first],
        });
        Ok(Self { input: link.join(self.input, other.input)?, tables, keys: keys.collect() })
    }
}
