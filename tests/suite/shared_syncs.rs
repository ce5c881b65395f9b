//! Commits from several threads that share one sync.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use firndb::{ErrorKind, FaultInjector, FileOperation, Options, Result};

use crate::support::*;

const THREADS: i64 = 6;

/// Lets other threads queue up behind each commit, and fails some commits before and some after they take effect.
#[derive(Default)]
struct SlowDisk {
    syncs: AtomicUsize,
}

impl FaultInjector for SlowDisk {
    fn intercept(&self, operation: FileOperation, _: &Path) -> std::io::Result<()> {
        let fails = match operation {
            FileOperation::Commit => {
                (0..20).for_each(|_| std::thread::yield_now());
                self.syncs.fetch_add(1, Ordering::SeqCst) % 5 == 4
            }
            FileOperation::Acknowledge => self.syncs.load(Ordering::SeqCst) % 7 == 6,
            _ => false,
        };
        if fails { Err(std::io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

#[test]
fn commits_that_share_a_sync_each_take_effect_exactly_if_they_say_so() -> Result<()> {
    let disk = Arc::new(SlowDisk::default());
    let db = TestDb::with(Options::default().fault_injector(disk.clone()));
    let (table, mut acknowledged, mut has_shared) = (db.table_of("t", &[]), Vec::new(), false);
    for round in 0..200 {
        let (name, syncs_before) = (format!("made_{round}"), disk.syncs.load(Ordering::SeqCst));
        let work = |id: i64| {
            let made = db.create_table(&name, &spec());
            if made.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
                db.table(&name).expect("what refused the name is visible");
            }
            (made.is_ok(), table.append(rows(&[(id, 0)])).ok().map(|_| (id, 0)))
        };
        let (made, appended): (Vec<bool>, Vec<_>) = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..THREADS).map(|at| scope.spawn(move || work(round * THREADS + at))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).unzip()
        });
        assert_eq!(made.iter().filter(|made| **made).count(), usize::from(db.table(&name).is_ok()));
        has_shared |= disk.syncs.load(Ordering::SeqCst) - syncs_before < appended.iter().flatten().count();
        acknowledged.extend(appended.into_iter().flatten());
        assert_eq!(read(&table), acknowledged);
        if has_shared && round >= 20 {
            break;
        }
    }
    assert!(has_shared);
    assert_eq!(read(&db.reopen().table("t")?), acknowledged);
    assert_eq!(db.check()?.problems.first().map(|problem| &problem.message), None);
    Ok(())
}
