//! A sample of the faults that `simulate` injects, and the cases that it has found.

#[path = "../../simulator/faults/mod.rs"]
mod injection;

use std::num::NonZeroUsize;

use firndb::{Database, Options, Result};
use injection::device::{Call, Device};
use injection::{Fault, Sweeps, kill};

use crate::support::*;

fn survives(fault: Fault, seed: u64, stride: usize) {
    let sweeps = Sweeps { faults: vec![fault], steps: 12, stride: NonZeroUsize::new(stride).unwrap(), only: None };
    let tally = sweeps.check(seed).unwrap_or_else(|report| panic!("{report}"));
    assert!(tally.total() >= 10, "too few faults were injected: {tally:?}");
}

#[test]
fn a_step_that_meets_an_error_is_wholly_done_or_undone() {
    survives(Fault::Error, 1, 23);
}

#[test]
fn a_full_disk_loses_nothing_and_work_goes_on_once_there_is_room() {
    survives(Fault::FullDisk, 2, 3);
}

#[test]
fn a_short_write_leaves_no_half_commit() {
    survives(Fault::ShortWrite, 3, 3);
}

#[test]
fn a_crash_keeps_every_acknowledged_commit() {
    survives(Fault::Crash, 4, 23);
}

#[test]
fn losing_all_that_was_not_synced_keeps_every_acknowledged_commit() {
    survives(Fault::PowerLoss, 5, 11);
}

#[test]
fn torn_writes_keep_every_acknowledged_commit() {
    survives(Fault::TornPowerLoss, 6, 23);
}

#[test]
fn killed_writers_keep_every_acknowledged_commit() {
    kill::serve_if_writer();
    kill::check(0, &[std::thread::current().name().unwrap(), "--exact", "--nocapture"]).unwrap();
}

/// The rows of table T, as a crash or a loss of power would leave them now.
fn rows_after(device: &Device, fault: Fault) -> Result<Vec<(i64, i64)>> {
    let copy = tempfile::tempdir().unwrap();
    device.image(fault).write_to(copy.path()).unwrap();
    Ok(read(&Database::open(copy.path().join("db"))?.table("t")?))
}

#[test]
fn a_commit_that_failed_at_its_sync_does_not_come_back_after_a_crash() -> Result<()> {
    let device = Device::new(0).unwrap();
    let db = Database::open(device.root().join("db"))?;
    let (t, mut failed_syncs) = (db.create_table("t", &spec())?, 0);
    for operation in 0.. {
        let before = read(&t);
        let (outcome, strikes) = device.strike(Fault::Error, operation, 1, || t.append(rows(&[(1, 1)])));
        let Some(strike) = strikes.first() else { break };
        if outcome.is_err() && strike.call == Call::Sync {
            failed_syncs += 1;
            assert_eq!(rows_after(&device, Fault::Crash)?, before);
        }
    }
    assert!(failed_syncs > 0);
    Ok(())
}

#[test]
fn a_commit_to_a_new_log_survives_a_loss_of_power_whichever_operation_failed() -> Result<()> {
    for operation in 0.. {
        let device = Device::new(0).unwrap();
        let open = || Database::open(device.root().join("db"));
        open()?.create_table("t", &spec())?;
        assert!(!device.root().join("db/firndb.catalog-wal").exists());
        let commit = || open().and_then(|db| db.table("t")?.append(rows(&[(1, 1)])).map(|_| db));
        let (committed, strikes) = device.strike(Fault::Error, operation, 1, commit);
        let Some(strike) = strikes.first() else { break };
        if committed.is_ok() {
            assert_eq!(rows_after(&device, Fault::PowerLoss)?, [(1, 1)], "{strike}");
        }
    }
    Ok(())
}

#[test]
fn a_database_made_in_a_new_empty_directory_survives_a_loss_of_power() -> Result<()> {
    let device = Device::new(0).unwrap();
    std::fs::create_dir(device.root().join("db")).unwrap();
    Database::open(device.root().join("db"))?.create_table("t", &spec())?.append(rows(&[(1, 1)]))?;
    assert_eq!(rows_after(&device, Fault::PowerLoss)?, [(1, 1)]);
    Ok(())
}

#[test]
fn a_vacuum_cut_off_by_a_loss_of_power_leaves_no_name_without_its_file() -> Result<()> {
    let (device, options) = (Device::new(0).unwrap(), Options::default().tiny_thresholds());
    let db = Database::open_with(device.root().join("db"), &options.clone().fault_injector(device.clone()))?;
    let t = db.create_table("t", &spec().max_partition_rows(40).retention_days(0).failsafe_days(0))?;
    t.append(rows(&run_of(0..300, 0)))?;
    t.overwrite(rows(&run_of(0..40, 1)))?;
    let (report, strikes) = device.strike(Fault::TornPowerLoss, 0, 1, || db.vacuum());
    assert!(report?.files_deleted > 5 && strikes.len() > 5);
    for strike in &strikes {
        let copy = tempfile::tempdir().unwrap();
        strike.image.as_ref().unwrap().write_to(copy.path()).unwrap();
        let db = Database::open_with(copy.path().join("db"), &options)?;
        assert_eq!(db.check()?.problems.first().map(|problem| &problem.message), None, "{strike}");
        db.vacuum()?;
        assert_eq!(read(&db.table("t")?), run_of(0..40, 1), "{strike}");
    }
    Ok(())
}

#[test]
fn an_error_while_creating_a_database_never_leaves_it_without_its_write_ahead_log() -> Result<()> {
    for operation in 0.. {
        let device = Device::new(0).unwrap();
        let open = || Database::open(device.root().join("db"));
        let (opened, strikes) = device.strike(Fault::Error, operation, 1, open);
        let _db = opened.or_else(|_| open())?;
        assert!(device.root().join("db/firndb.catalog-wal").exists(), "{}", strikes[0]);
        if strikes[0].to_string().contains("-wal") {
            break;
        }
    }
    Ok(())
}
