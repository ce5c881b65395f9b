//! Connections that drop or fall silent.

use firndb::{At, ErrorKind, Predicate, Result, Session};

use super::Pair;
use super::relay::Fault;
use crate::support::*;

#[test]
#[ignore = "needs scripts/test-cluster"]
fn connections_dropped_between_statements_are_replaced_unnoticed() -> Result<()> {
    let Pair { far, near, relay, .. } = &Pair::new("");
    let t = far.table_of("t", &[]);
    for id in 0..5 {
        relay.cut();
        t.append(rows(&[(id, 0)]))?;
    }
    assert_eq!(near.read("t"), run_of(0..5, 0));
    Ok(())
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_holder_that_comes_back_has_lost_its_lock_and_files_and_cannot_commit() -> Result<()> {
    for is_silent in [false, true] {
        let Pair { far, near, relay, .. } = &Pair::new(if is_silent { "&lease_seconds=10" } else { "" });
        let t = far.table_of("t", &[(1, 1)]);
        let mut transaction = far.begin()?;
        transaction.overwrite(&t, rows(&run_of(0..50, 9)))?;
        assert_eq!(near.vacuum()?.files_deleted, 0);
        let theirs = near.table("t")?;
        let waiter = near.clock.spawn_waiter(move || theirs.update(&Predicate::all(), &[("v", 2.into())]));
        if is_silent {
            relay.inject(Fault::Silence)
        } else {
            relay.cut()
        }
        waiter.join().unwrap()?;
        assert_eq!(near.vacuum()?.files_deleted, 1);
        relay.cut();
        fails(transaction.commit(), ErrorKind::Conflict, &["connection to the catalog was lost", "nothing was"]);
        t.append(rows(&[(2, 2)]))?;
        assert_eq!(near.read("t"), [(1, 2), (2, 2)]);
    }
    Ok(())
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn an_insert_whose_files_may_have_been_vacuumed_cannot_commit() -> Result<()> {
    let Pair { far, near, relay, .. } = &Pair::new("");
    let (t, mut transaction) = (far.table_of("t", &[]), far.begin()?);
    transaction.append(&t, rows(&run_of(0..50, 9)))?;
    relay.cut();
    while near.vacuum()?.files_deleted == 0 {}
    fails(transaction.commit(), ErrorKind::Conflict, &["connection to the catalog was lost"]);
    assert!(near.read("t").is_empty() && near.check()?.is_sound());
    Ok(())
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_pin_holds_back_another_coordinators_vacuum_until_its_holder_is_lost() -> Result<()> {
    let Pair { far, near, relay, .. } = &Pair::new("");
    let t = near.create_table("t", &spec().retention_days(0).failsafe_days(0))?;
    t.append(rows(&run_of(0..50, 1)))?;
    let (ours, mut reader) = (far.table("t")?, far.begin()?);
    let unread = ours.at(At::Now)?;
    t.delete(&Predicate::all())?;
    near.pass_days(1);
    assert_eq!(near.vacuum()?.files_deleted, 0);
    relay.cut();
    while near.vacuum()?.files_deleted == 0 {}
    fails(reader.snapshot(&ours), ErrorKind::Conflict, &["connection to the catalog was lost"]);
    let scanned = unread.scan().run().and_then(|batches| batches.collect::<Result<Vec<_>>>());
    fails(scanned, ErrorKind::Conflict, &["connection to the catalog was lost"]);
    assert!(read(&ours).is_empty());
    Ok(())
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_commit_that_is_not_acknowledged_is_found_by_its_token_or_reported_as_failed() -> Result<()> {
    let Pair { far, near, relay, .. } = &Pair::new("");
    let (t, mut expected) = (far.table_of("t", &[]), Vec::new());
    for (id, fault) in (0..).zip([Fault::LateCommit, Fault::LostCommit].repeat(5)) {
        let mut transaction = far.begin()?;
        transaction.append(&t, rows(&[(id, 0)]))?;
        relay.inject(fault);
        match fault {
            Fault::LateCommit => transaction.commit().map(|_| expected.push((id, 0)))?,
            _ => fails(transaction.commit(), ErrorKind::Io, &["lost the connection", "run the statement again"]),
        }
        assert!(relay.has_struck());
        assert_eq!(near.read("t"), expected);
    }
    Ok(())
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_lost_temporary_table_does_not_uncover_the_table_that_it_hid() -> Result<()> {
    let Pair { far, relay, .. } = &Pair::new("");
    far.table_of("t", &[(1, 1)]);
    let mut session = Session::new(far)?;
    session.execute("CREATE TEMPORARY TABLE t (id INT)")?;
    relay.cut();
    fails(session.execute("DELETE FROM t"), ErrorKind::Conflict, &["temporary objects", "new session"]);
    assert_eq!(far.read("t"), [(1, 1)]);
    Ok(())
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_task_run_that_has_lost_its_lease_commits_nothing_more() -> Result<()> {
    let Pair { far, near, relay, .. } = &Pair::new("");
    let (gate, log, mut session) = (near.table_of("gate", &[(1, 1)]), near.table_of("log", &[]), Session::new(far)?);
    session.execute(
        "CREATE TASK carry_on AS BEGIN DELETE FROM gate; EXCEPTION WHEN OTHER THEN INSERT INTO log VALUES (1, 1); END",
    )?;
    let mut blocker = near.begin()?;
    blocker.lock_table(&gate)?;
    let run = far.clock.spawn_waiter(move || session.execute("EXECUTE TASK carry_on").map(drop));
    relay.hold_new_connections(|| relay.cut());
    blocker.rollback();
    run.join().unwrap()?;
    let failed = "SELECT 1 FROM TABLE(INFORMATION_SCHEMA.TASK_HISTORY())
        WHERE state = 'FAILED' AND error_message LIKE '%another process may have taken over%'";
    assert_eq!(Session::new(near)?.execute(failed)?.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 1);
    assert_eq!((read(&gate).len(), read(&log).len()), (1, 0));
    Ok(())
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_task_run_that_was_given_up_for_dead_leaves_the_record_alone_when_it_returns() -> Result<()> {
    let Pair { far, near, relay, .. } = &Pair::new("");
    let (gate, mut session) = (near.table_of("gate", &[(1, 1)]), Session::new(far)?);
    session.execute("CREATE TASK clear AS DELETE FROM gate")?;
    let mut blocker = near.begin()?;
    blocker.lock_table(&gate)?;
    let run = far.clock.spawn_waiter(move || session.execute("EXECUTE TASK clear").map(drop));
    relay.hold_new_connections(|| {
        relay.cut();
        blocker.rollback();
        Session::new(near)?.execute("EXECUTE TASK clear").map(drop)
    })?;
    fails(run.join().unwrap(), ErrorKind::Conflict, &["connection to the catalog was lost"]);
    assert!(read(&gate).is_empty());
    Ok(())
}
