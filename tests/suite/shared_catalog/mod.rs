//! What only a catalog in PostgreSQL does. All that it has in common with SQLite is tested by running the suite on it.

mod losses;
mod moving;
mod opening;
mod relay;

use firndb::{Database, Merge, Options, Result};
use tempfile::TempDir;

use self::relay::Relay;
use crate::simulator::venue;
use crate::support::*;

/// Two coordinators, which share no directory. The first reaches the catalog through a relay.
struct Pair {
    far: TestDb,
    near: TestDb,
    relay: Relay,
    _name: TempDir,
}

impl Pair {
    fn new(url_parameters: &str) -> Self {
        let name = tempfile::tempdir().unwrap();
        let catalog = venue::catalog_for(name.path());
        let relay = Relay::before(&catalog);
        let options = Options::default().tiny_thresholds().storage(venue::bucket());
        let far = TestDb::exactly(options.clone().catalog(format!("{}{url_parameters}", relay.url)));
        Self { far, near: TestDb::exactly(options.catalog(catalog)), relay, _name: name }
    }
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn two_coordinators_upserting_one_table_lose_nothing_beside_a_vacuum() -> Result<()> {
    const ROUNDS: i64 = 20;
    let Pair { far, near, .. } = &Pair::new("");
    let t = near.create_table("t", &spec().retention_days(0).failsafe_days(0))?;
    let upsert = |db: &Database, own_ids: i64| -> Result<()> {
        let t = db.table("t")?;
        for round in 0..ROUNDS {
            t.merge(rows(&[(own_ids + round, 0), (99, 0)]), &Merge::upsert(["id"]))?;
            let mut transaction = db.begin()?;
            transaction.lock_table(&t)?;
            let count = pairs(&transaction.snapshot(&t)?).first().filter(|row| row.0 == 0).map_or(0, |row| row.1);
            transaction.merge(&t, rows(&run_of(0..20, count + 1)), &Merge::upsert(["id"]))?;
            transaction.commit()?;
        }
        Ok(())
    };
    let mut files_deleted = 0;
    std::thread::scope(|scope| {
        let writers = [scope.spawn(|| upsert(far, 100)), scope.spawn(|| upsert(near, 100 + ROUNDS))];
        while !writers.iter().all(|writer| writer.is_finished()) {
            near.clock.advance(HOUR / 3600);
            files_deleted += near.vacuum()?.files_deleted;
        }
        writers.into_iter().try_for_each(|writer| writer.join().unwrap())
    })?;
    assert_eq!(read(&t), [run_of(0..20, 2 * ROUNDS), run_of(99..100 + 2 * ROUNDS, 0)].concat());
    assert!(files_deleted > 0 && far.check()?.is_sound());
    Ok(())
}
