//! Chooses which partitions to rewrite together, from their ranges and sizes alone.
//!
//! Partitions that merely share an end are in order. Every group that is chosen lessens overlap, the number of small
//! partitions or the number of flawed ones, so that choosing again and again comes to an end.

/// The background keeps any key in at most this many sorted runs.
const MAX_DEPTH: usize = 4;
/// Found by simulation: it gives the fewest rewrites of a row for batches that span the whole key.
const RELUCTANCE: f64 = 1.6;
/// While a table is being written, fewer small partitions than this wait for more.
const MIN_SMALL_WHEN_BUSY: usize = 8;

/// What the choice needs to know of a partition.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Piece {
    /// The ranks of its least and greatest key. In a table with no key they are all zero.
    pub span: (usize, usize),
    pub rows: u64,
    pub bytes: u64,
    /// Its level: the rows of the sorted run that it is part of, or else its own.
    pub run_rows: u64,
    pub is_small: bool,
    /// Many of its rows are deleted, or it has more than the table now allows.
    pub is_flawed: bool,
    pub is_unsorted: bool,
}

impl Piece {
    fn is_constant(&self) -> bool {
        self.span.0 == self.span.1
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effort {
    /// Whatever puts the whole table in order, however much that is.
    Complete,
    /// What is worth its cost, up to about `budget_bytes`. A quiet table is worth more, as nothing will soon undo it.
    Step { budget_bytes: u64, is_quiet: bool },
}

/// Positions in the list of pieces.
type Group = Vec<usize>;

pub(super) fn choose(pieces: &[Piece], effort: Effort) -> Vec<Group> {
    let clumps = clumps(pieces);
    let Effort::Step { budget_bytes, is_quiet } = effort else { return complete(pieces, &clumps) };
    let mut groups: Vec<Group> = Vec::new();
    let is_lone_and_small = |clump: &Group| clump.len() == 1 && pieces[clump[0]].is_small;
    for stretch in clumps.chunk_by(|a, b| is_lone_and_small(a) && is_lone_and_small(b)) {
        let mut members = stretch.concat();
        if let [clump] = stretch {
            if let Some(group) = deepest_runs(pieces, clump, is_quiet, budget_bytes) {
                groups.push(group);
                continue;
            }
            members.retain(|at| pieces[*at].is_small && pieces[*at].is_constant());
        }
        if let Some(group) = small_of_a_size(pieces, members, is_quiet, budget_bytes) {
            groups.push(group);
            continue;
        }
        let is_due =
            |clump: &Group, piece: &Piece| piece.is_flawed || (piece.is_unsorted && is_quiet && clump.len() == 1);
        for clump in stretch {
            groups.extend(clump.iter().filter(|at| is_due(clump, &pieces[**at])).map(|at| vec![*at]));
        }
    }
    let bytes = |group: &Group| group.iter().map(|at| pieces[*at].bytes).sum();
    groups.truncate(affordable(groups.iter().map(bytes), budget_bytes).max(1));
    groups
}

/// How many of the costs, from the first on, fit in the budget.
fn affordable(costs: impl Iterator<Item = u64>, budget: u64) -> usize {
    costs.scan(budget, |left, cost| left.checked_sub(cost).map(|rest| *left = rest)).count()
}

/// The sets of partitions that are linked by overlap, in the order of the key. Sound constant ones are left out.
fn clumps(pieces: &[Piece]) -> Vec<Group> {
    let can_improve = |piece: &Piece| !piece.is_constant() || piece.is_small || piece.is_flawed;
    let mut ordered: Group = (0..pieces.len()).filter(|at| can_improve(&pieces[*at])).collect();
    ordered.sort_by_key(|at| pieces[*at].span);
    let (mut clumps, mut reach): (Vec<Group>, usize) = (Vec::new(), 0);
    for at in ordered {
        let (start, end) = pieces[at].span;
        match clumps.last_mut().filter(|_| start < reach) {
            Some(clump) => clump.push(at),
            None => clumps.push(vec![at]),
        }
        reach = reach.max(end);
    }
    clumps
}

/// Neighbouring clumps go together, so that the one small partition that a group leaves has no small neighbour.
fn complete(pieces: &[Piece], clumps: &[Group]) -> Vec<Group> {
    let needs_work = |group: &Group| group.len() > 1 || pieces[group[0]].is_flawed || pieces[group[0]].is_unsorted;
    let may_join = |clump: &Group| needs_work(clump) || pieces[clump[0]].is_small;
    clumps.chunk_by(|a, b| may_join(a) && may_join(b)).map(<[Group]>::concat).filter(needs_work).collect()
}

/// The partitions of the lowest levels around the point that the most partitions cover.
fn deepest_runs(pieces: &[Piece], clump: &[usize], is_quiet: bool, budget_bytes: u64) -> Option<Group> {
    let mut edges: Vec<(usize, i64)> =
        clump.iter().flat_map(|at| [(pieces[*at].span.0, 1), (pieces[*at].span.1, -1)]).collect();
    edges.sort_unstable();
    let depths = edges.iter().scan(0, |depth, (point, change)| {
        *depth += change;
        Some((*depth, *point))
    });
    let (_, point) = depths.max()?;
    // Zero for a partition that covers the stretch just after the point.
    let distance = |piece: &Piece| piece.span.0.saturating_sub(point).max((point + 1).saturating_sub(piece.span.1));
    let covering = clump.iter().map(|at| &pieces[*at]).filter(|piece| distance(piece) == 0);
    let mut levels: Vec<u64> = covering.map(|piece| piece.run_rows).collect();
    levels.sort_unstable();
    let highest = levels[runs_to_merge(&levels, is_quiet).checked_sub(1)?];
    let mut group: Group = clump.iter().copied().filter(|at| pieces[*at].run_rows <= highest).collect();
    group.sort_by_key(|at| (distance(&pieces[*at]), pieces[*at].run_rows));
    // What is not linked to the point stays out, or the new partitions would span the gap.
    let mut hull = (point, point + 1);
    group.retain(|at| {
        let (start, end) = pieces[*at].span;
        let is_linked = start < hull.1 && hull.0 < end;
        if is_linked {
            hull = (hull.0.min(start), hull.1.max(end));
        }
        is_linked
    });
    group.truncate(affordable(group.iter().map(|at| pieces[*at].bytes), budget_bytes).max(2));
    Some(group)
}

/// How many of the runs, whose sizes ascend, to merge into one: none, or at least two.
///
/// With at most k runs, rows are rewritten least when the j-th smallest run grows as the j-th power of the number
/// of merges into it. So a run joins a merge once the smaller ones have grown to the next lower power.
fn runs_to_merge(sizes: &[u64], is_quiet: bool) -> usize {
    let smallest = |count: usize| sizes[..count].iter().sum::<u64>() as f64;
    let Some(excess @ 1..) = sizes.len().checked_sub(MAX_DEPTH) else {
        let is_matched = |count: &usize| is_quiet && sizes[count - 1] as f64 <= 2.0 * smallest(count - 1);
        return (2..=sizes.len()).rev().find(is_matched).unwrap_or(0);
    };
    let arrived = smallest(excess);
    let joins = |count: &usize| {
        let power = (count - excess + 1) as f64;
        smallest(*count) / arrived >= RELUCTANCE * (sizes[*count] as f64 / arrived).powf(1.0 - 1.0 / power)
    };
    excess + 1 + (excess + 1..sizes.len()).take_while(joins).count()
}

/// Leaves out any that dwarf the rest, or a growing partition would be rewritten for each new row.
fn small_of_a_size(pieces: &[Piece], mut small: Group, is_quiet: bool, budget_bytes: u64) -> Option<Group> {
    small.truncate(affordable(small.iter().map(|at| pieces[*at].bytes), budget_bytes).max(MIN_SMALL_WHEN_BUSY));
    let mut sizes: Vec<u64> = small.iter().map(|at| pieces[*at].rows).collect();
    sizes.sort_unstable();
    let mut total: u64 = sizes.iter().sum();
    while let Some(largest) = sizes.pop_if(|largest| 3 * *largest > 2 * total) {
        total -= largest;
    }
    small.retain(|at| Some(&pieces[*at].rows) <= sizes.last());
    Some(small).filter(|small| small.len() >= if is_quiet { 2 } else { MIN_SMALL_WHEN_BUSY })
}
