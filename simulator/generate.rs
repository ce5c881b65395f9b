//! Turns any bytes into a history. It consults the reference only to prefer steps that succeed.

use std::cmp::Ordering;

use super::history::*;
use super::reference::{Grace, Reference};

/// Most faults show within a few steps, and some only after many. Zero bytes, which a fuzzer starts from, mean long.
const LENGTHS: &[usize] = &[60, 12, 12, 12, 16, 16, 16, 20, 20, 24, 24, 32];
const ATTEMPTS_PER_STEP: usize = 6;

const TABLES: &[Name] = &["T", "U", "V"];
const BRANCHES: &[Name] = &["B1", "B2"];
const TAGS: &[Name] = &["G1", "G2"];
const STREAMS: &[Name] = &["S1", "S2"];
const COLUMNS: &[Name] = &["K", "A", "B", "C"];
const RETENTIONS: &[u32] = &[1, 0, 1, 3, 30];

type Make = fn(&mut Generator<'_>) -> Op;

/// Kinds of step that belong together, each with how often it is tried.
type Theme = &'static [(usize, Make)];

const ROWS: Theme = &[
    (5, |g| g.write(|g, table| Write::Insert(g.batch(table)))),
    (1, |g| g.write(|g, table| Write::Overwrite(g.batch(table)))),
    (5, |g| g.write(|g, table| g.update(table))),
    (3, |g| g.write(|g, table| Write::Delete(g.condition(&g.column_names(table), 2)))),
    (6, |g| g.write(|g, table| Write::Merge(g.merge(table)))),
    (2, |g| g.write(|g, _| if g.one_in(8) { Write::Truncate } else { Write::Restore(g.point()) })),
];

const OTHER_THEMES: &[Theme] = &[
    &[
        (1, |g| g.create()),
        (4, |g| Op::Clone { table: g.pick(TABLES), source: g.target(), at: g.point() }),
        (2, |g| Op::Drop(g.table())),
        (2, |g| Op::Undrop(g.pick(TABLES))),
        (1, |g| Op::Alter(g.table(), Alter::Swap(g.table()))),
        (1, |g| Op::CloneSchema(if g.one_in(2) { Point::Now } else { Point::Time(g.moment()) })),
        (1, |g| if g.one_in(2) { Op::DropSchema } else { Op::UndropSchema }),
    ],
    &[(7, |g| g.alter())],
    &[(5, |g| Op::Recluster(g.target())), (1, |g| Op::RunService(g.table()))],
    &[
        (4, |g| g.fork(BRANCHES, false)),
        (5, |g| Op::Publish { session: g.session(), table: g.table(), branch: g.pick(BRANCHES), rebase: !g.one_in(4) }),
        (1, |g| g.fork(TAGS, true)),
        (1, |g| g.drop_fork()),
    ],
    &[
        (4, |g| g.create_stream()),
        (6, |g| Op::Consume(g.session(), g.pick(STREAMS))),
        (1, |g| Op::DropStream(g.pick(STREAMS))),
        (1, |g| Op::CloneStream { stream: g.pick(STREAMS), source: g.pick(STREAMS) }),
        (1, |g| Op::Alter(g.table(), Alter::Extension(g.pick(RETENTIONS)))),
    ],
    &[
        (5, |g| Op::Begin(g.below(SESSIONS))),
        (4, |g| Op::Commit(g.below(SESSIONS))),
        (1, |g| Op::Rollback(g.below(SESSIONS))),
    ],
    &[
        (5, |g| Op::MoveClock { hours: g.pick(&[25, 13, 25, 49, 24 * 4, 24 * 9, 24 * 15, -30]) }),
        (5, |_| Op::Vacuum),
        (1, |g| Op::Alter(g.table(), Alter::Retention(g.pick(RETENTIONS)))),
        (1, |g| Op::Hold(g.query())),
        (1, |_| Op::Release),
        (1, |_| Op::Reopen),
    ],
    &[(4, |g| Op::Query(g.query()))],
];

/// The history ends with the bytes, or at one of [`LENGTHS`]. `with_sql` admits steps that the Rust API lacks.
pub fn generate(bytes: &[u8], with_sql: bool) -> History {
    let mut generator = Generator { bytes: bytes.iter(), with_sql, reference: Reference::default(), steps: Vec::new() };
    let length = generator.pick(LENGTHS);
    // Each history leaves some themes out and dwells on others, so that rare combinations meet.
    let mut themes = vec![ROWS; 3];
    for theme in OTHER_THEMES {
        themes.extend(std::iter::repeat_n(*theme, generator.pick(&[1, 0, 0, 2, 3])));
    }
    let kinds: Vec<Make> =
        themes.concat().into_iter().flat_map(|(weight, make)| std::iter::repeat_n(make, weight)).collect();
    while generator.bytes.len() > 0 && generator.steps.len() < length {
        let make: Make = if generator.reference.heads().is_empty() {
            |g| if g.one_in(2) { Op::Undrop(g.pick(TABLES)) } else { g.create() }
        } else {
            generator.pick(&kinds)
        };
        generator.attempt(make);
    }
    History(generator.steps)
}

struct Generator<'a> {
    bytes: std::slice::Iter<'a, u8>,
    with_sql: bool,
    reference: Reference,
    steps: Vec<Step>,
}

impl Generator<'_> {
    fn attempt(&mut self, make: Make) {
        let may_fail = self.one_in(5);
        for _ in 0..ATTEMPTS_PER_STEP {
            let step = Step { number: self.steps.len() + 1, op: make(self) };
            if let Some((next, result)) = self.reference.after(&step, Grace::Given)
                && (may_fail || matches!(result, Ok(_) | Err(Refusal::Conflict)))
            {
                self.reference = next;
                return self.steps.push(step);
            }
        }
    }

    fn below(&mut self, limit: usize) -> usize {
        let mut next = || usize::from(self.bytes.next().copied().unwrap_or(0));
        (if limit > 64 { next() << 8 | next() } else { next() }) % limit
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == chances - 1
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    fn rank(&mut self) -> u8 {
        self.below(usize::from(MAX_RANK) + 1) as u8
    }

    fn cell(&mut self, of_type: Type) -> Cell {
        let rank = self.rank();
        match of_type {
            _ if self.one_in(7) => None,
            Type::Number(width) | Type::Text(width) if !self.one_in(40) => Some(rank % (width + 1)),
            _ => Some(rank),
        }
    }

    fn of_type(&mut self) -> Type {
        let width = self.rank().max(2);
        self.pick(&[Type::Int, Type::Number(width), Type::Text(width), Type::Number(width), Type::Float, Type::Date])
    }

    fn column(&mut self, name: Name) -> Column {
        let of_type = self.of_type();
        Column { name, of_type, default: self.one_in(3).then_some(2), not_null: self.one_in(12) }
    }

    fn session(&mut self) -> Session {
        let open = self.reference.open_sessions();
        (!open.is_empty() && !self.one_in(3)).then(|| self.pick(&open))
    }

    fn target(&mut self) -> Target {
        // Mostly one table and its branches, so that steps bear on each other.
        let mut heads = self.reference.heads();
        let first = heads[0].0.table;
        if self.one_in(2) {
            heads.retain(|(target, _)| target.table == first);
        }
        self.pick(&heads).0
    }

    fn table(&mut self) -> Name {
        self.target().table
    }

    fn column_names(&self, table: Name) -> Vec<Name> {
        self.reference.columns_of(table).iter().map(|column| column.name).collect()
    }

    fn moment(&mut self) -> Moment {
        let reach = self.pick(&[4, 12, usize::MAX]).min(self.steps.len());
        self.steps.len() - self.below(reach)
    }

    fn point(&mut self) -> Point {
        let moment = self.moment();
        match self.below(12) {
            0..=2 => Point::Now,
            3..=5 => Point::Version(moment),
            6 => Point::Time(moment),
            7 => Point::Statement(moment),
            8 => Point::BeforeStatement(moment),
            9 => Point::Tag(self.pick(TAGS)),
            10 => Point::Branch(self.pick(BRANCHES)),
            _ => Point::Stream(self.pick(STREAMS)),
        }
    }

    fn condition(&mut self, columns: &[Name], depth: usize) -> Condition {
        let inner = |g: &mut Self| g.condition(columns, depth - 1);
        match self.below(if depth == 0 { 5 } else { 9 }) {
            0..=3 => {
                let ordering = self.pick(&[Ordering::Equal, Ordering::Less, Ordering::Equal, Ordering::Greater]);
                Condition::Compare(self.pick(columns), ordering, self.rank())
            }
            4 => Condition::IsNull(self.pick(columns)),
            5 => Condition::Not(inner(self).into()),
            6 => Condition::And([inner(self), inner(self)].into()),
            7 => Condition::Or([inner(self), inner(self)].into()),
            _ => Condition::True,
        }
    }

    fn batch(&mut self, table: Name) -> Batch {
        let all = self.reference.columns_of(table);
        let mut columns: Vec<Column> = all.iter().copied().filter(|_| !self.one_in(6)).collect();
        if columns.is_empty() {
            columns = all;
        }
        let count = self.pick(&[1, 2, 1, 3, 4, 6, 13, 0]);
        let rows = (0..count).map(|_| columns.iter().map(|column| self.cell(column.of_type)).collect()).collect();
        Batch { columns: columns.iter().map(|column| column.name).collect(), rows }
    }

    fn write(&mut self, make: fn(&mut Self, Name) -> Write) -> Op {
        let target = self.target();
        Op::Write(self.session(), target, make(self, target.table))
    }

    fn update(&mut self, table: Name) -> Write {
        let column = self.pick(&self.reference.columns_of(table));
        Write::Update(column.name, self.cell(column.of_type), self.condition(&self.column_names(table), 2))
    }

    fn merge(&mut self, table: Name) -> Merge {
        let source = self.batch(table);
        let mut keys = vec![self.pick(&source.columns)];
        keys.extend(Some(self.pick(&source.columns)).filter(|second| *second != keys[0] && self.one_in(3)));
        let mut clauses = Vec::new();
        for (when, counts) in
            [(When::Matched, [1, 2, 3, 0]), (When::NotMatched, [1, 1, 2, 0]), (When::NotMatchedBySource, [0, 0, 1, 2])]
        {
            for following in (0..self.pick(&counts)).rev() {
                clauses.extend(self.clause(table, &source.columns, when, following == 0));
            }
        }
        Merge { source, keys, clauses }
    }

    /// Only the last clause of its kind may go without a condition.
    fn clause(&mut self, table: Name, source: &[Name], when: When, is_last: bool) -> Option<Clause> {
        let (mut of_source, mut of_target) = (Condition::True, Condition::True);
        if !is_last || self.one_in(2) {
            let tests_target = when == When::NotMatchedBySource || when == When::Matched && self.sql_one_in(2);
            if tests_target {
                of_target = self.test(&self.column_names(table));
            }
            if !tests_target || when == When::Matched && self.one_in(2) {
                of_source = self.test(source);
            }
        }
        let column = self.pick(&self.reference.columns_of(table));
        let action = match when {
            When::Matched | When::NotMatchedBySource if self.one_in(3) => Action::Delete,
            _ if when == When::NotMatchedBySource || self.sql_one_in(5) => {
                Action::Set(column.name, self.cell(column.of_type))
            }
            _ if self.sql_one_in(3) => Action::Copy(self.pick(source)),
            _ => Action::CopyAll,
        };
        Some(Clause { when, of_source, of_target, action }).filter(|clause| self.with_sql || !clause.needs_sql())
    }

    fn sql_one_in(&mut self, chances: usize) -> bool {
        self.with_sql && self.one_in(chances)
    }

    /// A condition that is more than `true`.
    fn test(&mut self, columns: &[Name]) -> Condition {
        match self.condition(columns, 1) {
            Condition::True => Condition::Not(Condition::IsNull(self.pick(columns)).into()),
            condition => condition,
        }
    }

    fn create(&mut self) -> Op {
        let count = 2 + self.below(2);
        Op::Create {
            table: self.pick(TABLES),
            columns: COLUMNS[..count].iter().map(|name| self.column(name)).collect(),
            partition_rows: self.pick(&[4, 2, 12, 30]),
            retention: self.pick(RETENTIONS),
            failsafe: self.pick(&[0, 0, 0, 7]),
            replace: self.one_in(2),
        }
    }

    fn alter(&mut self) -> Op {
        let table = self.table();
        let (column, new_name) = (self.pick(&self.column_names(table)), self.pick(COLUMNS));
        let change = match self.below(14) {
            0..=1 => Alter::AddColumn(self.column(new_name)),
            2 => Alter::DropColumn(column),
            3 => Alter::RenameColumn(column, new_name),
            4..=6 => Alter::Retype(column, Type::Number(self.rank().max(1))),
            7..=8 => Alter::Retype(column, Type::Text(self.rank().max(1))),
            9..=10 => Alter::NotNull(column, !self.one_in(3)),
            11..=12 => Alter::Index(column),
            _ => Alter::Rename(self.pick(TABLES)),
        };
        Op::Alter(table, change)
    }

    fn fork(&mut self, names: &[Name], is_tag: bool) -> Op {
        let retain_days = self.one_in(5).then_some(2);
        Op::Fork { name: self.pick(names), is_tag, source: self.target(), at: self.point(), retain_days }
    }

    fn drop_fork(&mut self) -> Op {
        let is_tag = self.one_in(2);
        Op::DropFork { table: self.table(), name: self.pick(if is_tag { TAGS } else { BRANCHES }), is_tag }
    }

    fn create_stream(&mut self) -> Op {
        let (append_only, initial_rows) = (self.one_in(3), self.one_in(6));
        Op::CreateStream { stream: self.pick(STREAMS), on: self.target(), at: self.point(), append_only, initial_rows }
    }

    fn query(&mut self) -> Query {
        let of = self.target();
        if self.one_in(2) {
            return Query::Changes { of, from: self.point(), to: self.point(), append_only: self.one_in(3) };
        }
        let filter = self.condition(&self.column_names(of.table), 2);
        Query::Rows { session: self.session(), of, at: self.point(), filter }
    }
}
