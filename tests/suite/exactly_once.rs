//! A pipeline of real processes, which are killed and restarted: a producer, two competing consumers of one stream,
//! a reclusterer and a vacuum.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use firndb::{ClusterKey, ColumnSpec, ColumnType, Database, ErrorKind, Result, StreamSpec, TableSpec, col};

use crate::processes::{Peer, await_release, open, role};
use crate::support::*;

const CHANNEL: &str = "queue";
const ROLES: i64 = 5;
const KILLS: usize = 60;
const LEAST_BATCHES: i64 = 30;

/// What one batch does. Every row that it writes has its number as the value, so no change is like another.
struct Batch {
    inserts: Vec<(i64, i64)>,
    updates: Vec<i64>,
    deletes: Vec<i64>,
}

impl Batch {
    fn number(number: i64) -> Self {
        // Ids from all batches interleave, which keeps the reclusterer busy.
        let id = |lane: i64, batch: i64| lane * 1_000_000 + batch;
        let lanes = if number % 3 == 0 { 30 } else { 4 };
        Self {
            inserts: (0..lanes).map(|lane| (id(lane, number), number)).collect(),
            updates: vec![id(0, number / 2), id(1, number - 1), id(2, number - 7)],
            deletes: vec![id(1, number - 9), id(3, number / 2)],
        }
    }

    fn apply_to(&self, table: &mut BTreeMap<i64, i64>, number: i64) {
        self.updates.iter().for_each(|id| _ = table.entry(*id).and_modify(|v| *v = number));
        self.deletes.iter().for_each(|id| _ = table.remove(id));
        table.extend(self.inserts.iter().copied());
    }
}

fn batches_sent(db: &Database) -> Result<i64> {
    Ok(db.table("source")?.snapshot()?.offset(CHANNEL).map_or(0, |position| position.parse().unwrap()))
}

fn send(db: &Database, number: i64) -> Result<()> {
    let (source, batch, mut transaction) = (db.table("source")?, Batch::number(number), db.begin()?);
    transaction.update(&source, &col("id").is_in(batch.updates), &[("v", number.into())])?;
    transaction.delete(&source, &col("id").is_in(batch.deletes))?;
    transaction.append(&source, rows(&batch.inserts))?;
    let previous = (number > 1).then(|| (number - 1).to_string());
    transaction.set_offset(&source, CHANNEL, previous.as_deref(), &number.to_string())?;
    transaction.commit().map(drop)
}

fn produce(db: &Database) -> Result<()> {
    let last = batches_sent(db)?;
    if last > 0 {
        // As a producer would that had not heard that its last batch arrived.
        fails(send(db, last), ErrorKind::Conflict, &[CHANNEL]);
    }
    (last + 1..).try_for_each(|number| send(db, number))
}

/// Copies the stream's changes to DELIVERED, with the kind of each and who took it.
fn consume(db: &Database, consumer: i64) -> Result<()> {
    let mut transaction = db.begin()?;
    let changes = change_lines(transaction.consume(&db.stream("changes")?)?.scan());
    let field =
        |at: usize, value: fn(&str) -> i64| ints(changes.iter().map(|line| value(line.split(' ').nth(at).unwrap())));
    let delivered = batch([
        ("id", field(0, |id| id.parse().unwrap())),
        ("v", field(1, |v| v.parse().unwrap())),
        ("sign", field(2, |action| if action == "INSERT" { 1 } else { -1 })),
        ("is_update", field(3, |is_update| (is_update == "true").into())),
        ("consumer", ints(vec![consumer; changes.len()])),
    ]);
    transaction.append(&db.table("delivered")?, delivered)?;
    transaction.commit().map(drop)
}

fn play(db: &Database, role: i64) -> Result<()> {
    loop {
        match role {
            0 => produce(db)?,
            1 | 2 if db.stream("changes")?.wait(Duration::from_secs(1))? => consume(db, role)?,
            3 => _ = db.table("source")?.recluster()?,
            4 => _ = db.vacuum()?,
            _ => {}
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn every_change_is_delivered_once_though_every_process_is_killed() -> Result<()> {
    if let Some((directory, role)) = role() {
        let db = open(directory)?;
        await_release();
        // Standard input closes with the parent.
        std::thread::spawn(|| std::process::exit(std::io::stdin().lines().count().min(1) as i32));
        return play(&db, role);
    }
    let seed = std::env::var("FIRNDB_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
    let db = open(&directory)?;
    let brief = |spec: TableSpec| spec.max_partition_rows(40).retention_days(0).failsafe_days(0);
    let source = db.create_table("source", &brief(spec().cluster_by(ClusterKey::linear(["id"]))))?;
    source.create_stream("changes", &StreamSpec::default())?;
    let columns = ["id", "v", "sign", "is_update", "consumer"];
    let delivered = db.create_table(
        "delivered",
        &brief(TableSpec::new(columns.map(|name| ColumnSpec::new(name, ColumnType::Int)))),
    )?;

    let start = |role| {
        let mut peer = Peer::start(directory.path(), role);
        peer.release();
        peer
    };
    let count = |filter| delivered.snapshot()?.scan().filter(filter).count();
    let (mut peers, mut kills): (Vec<Peer>, _) = ((0..ROLES).map(start).collect(), 0);
    while kills < KILLS
        || batches_sent(&db)? < LEAST_BATCHES
        || count(col("consumer").eq(1))?.min(count(col("consumer").eq(2))?) == 0
    {
        std::thread::sleep(Duration::from_micros(random.u64(..80_000)));
        let role = if kills < ROLES as usize { kills } else { random.usize(..peers.len()) };
        assert!(!peers.remove(role).has_ended(), "process {role} ended by itself");
        peers.insert(role, start(role as i64));
        kills += 1;
        assert!(kills < 50 * KILLS, "the pipeline makes no progress");
    }
    assert!(peers.into_iter().all(|mut peer| !peer.has_ended()));
    consume(&db, 0)?;

    let mut expected = BTreeMap::new();
    (1..=batches_sent(&db)?).for_each(|number| Batch::number(number).apply_to(&mut expected, number));
    let expected: Vec<_> = expected.into_iter().collect();
    assert_eq!(read(&source), expected, "a batch was lost or doubled");

    let with_sign = |sign: i64| {
        Ok::<_, firndb::Error>(lines(delivered.snapshot()?.scan().filter(col("sign").eq(sign)).columns(["id", "v"])))
    };
    let mut alive = HashSet::new();
    with_sign(1)?.into_iter().for_each(|row| assert!(alive.insert(row.clone()), "{row} was inserted twice"));
    with_sign(-1)?.iter().for_each(|row| assert!(alive.remove(row), "{row} was deleted twice, or never inserted"));
    assert_eq!(alive, expected.iter().map(|(id, v)| format!("{id} {v}")).collect());
    for is_update in [0, 1] {
        assert!(count(col("sign").eq(-1).and(col("is_update").eq(is_update)))? > 0);
    }
    assert_eq!(db.check()?.problems.len(), 0);
    Ok(())
}
