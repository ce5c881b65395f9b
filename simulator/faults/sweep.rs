//! Strikes each operation of a history in turn, and compares what is left with the reference.
//!
//! A pass over the history gives each step one error, at the operation after that of the last pass, and runs the step
//! again if it was undone. Crashes need a single pass: an image is taken at each operation, and opened as a copy.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use firndb::ErrorKind;

use super::device::{Call, Device, Strike};
use super::image::Image;
use super::{Fault, Plan, check_integrity};
use crate::simulator::Setup;
use crate::simulator::compare::{Expectations, Failure, Run};
use crate::simulator::history::*;

/// Below the device's root, so that making the directory is part of the test.
const DATABASE: &str = "database";
const CREATION: Moment = 0;
/// How many steps follow a recovery, before a vacuum.
const STEPS_AFTER: usize = 2;

pub struct Sweep<'a> {
    plan: Plan<'a>,
    only: Option<(Moment, usize)>,
    /// For each step with operations left to strike, the next.
    pending: BTreeMap<Moment, usize>,
    /// The step and operation that were struck last.
    pub latest: (Moment, usize),
    description: String,
    pub injected: u64,
}

/// What the database may hold after a recovery, and the steps that then remain.
type Outcome<'a> = (&'a Expectations, &'a [Step]);

impl<'a> Sweep<'a> {
    pub fn new(plan: Plan<'a>, only: Option<(Moment, usize)>) -> Self {
        Self { plan, only, pending: BTreeMap::new(), latest: (CREATION, 0), description: String::new(), injected: 0 }
    }

    pub fn run(&mut self, history: &History) -> Result<(), Failure> {
        let mut random = fastrand::Rng::with_seed(self.plan.seed);
        let is_wanted = |step: &&Step| self.plan.kind.is_none_or(|kind| kind.eq_ignore_ascii_case(&step.op.kind()));
        let creation = self.plan.kind.is_none().then_some(CREATION);
        let moments = history.0.iter().filter(is_wanted).map(|step| step.number).chain(creation);
        self.pending = match self.only {
            Some(only) => moments.filter(|moment| *moment == only.0).map(|_| only).collect(),
            None => moments.map(|moment| (moment, random.usize(..self.plan.stride))).collect(),
        };
        while !self.pending.is_empty() {
            let outcome = catch_unwind(AssertUnwindSafe(|| self.pass(&history.0))).unwrap_or(Err("it panicked".into()));
            outcome.map_err(|failure| format!("after {}:\n{failure}", self.description))?;
        }
        Ok(())
    }

    fn pass(&mut self, steps: &[Step]) -> Result<(), Failure> {
        let device = Device::new(self.plan.seed).map_err(|error| error.to_string())?;
        let mut run = self.create(&device, steps)?;
        let mut rest = steps;
        while let [step, later @ ..] = rest
            && self.pending.range(step.number..).next().is_some()
        {
            if !self
                .strike_step(&device, &mut run, rest)
                .map_err(|failure| format!("at step {}: {failure}", step.number))?
            {
                return Ok(());
            }
            rest = later;
        }
        let (expected, reached) = (run.expectations(), steps.len() - rest.len());
        let moment = steps[..reached].last().map_or(CREATION, |step| step.number);
        recover(&run, &device.image(Fault::PowerLoss), moment, &[(&expected, &[])])
            .map_err(|failure| format!("with the power lost after step {moment}: {failure}"))?;
        go_on(&mut run, moment, rest)
    }

    /// Runs `work` with the moment's next fault, if it has one left.
    fn strike<T>(&mut self, device: &Device, moment: Moment, work: impl FnOnce() -> T) -> (T, Vec<Strike>) {
        let Some(first) = self.pending.remove(&moment) else { return (work(), Vec::new()) };
        let stride = if self.only.is_some() { usize::MAX } else { self.plan.stride };
        let (outcome, strikes) = device.strike(self.plan.fault, first, stride, work);
        if let Some(strike) = strikes.first().filter(|_| !self.plan.fault.ends_the_process()) {
            self.note(moment, strike);
            self.pending.extend(self.only.is_none().then(|| (moment, first + stride)));
        }
        (outcome, strikes)
    }

    fn note(&mut self, moment: Moment, strike: &Strike) {
        self.injected += 1;
        self.latest = (moment, strike.number);
        self.description = format!("{} at {strike} of step {moment}", self.plan.fault);
    }

    fn create(&mut self, device: &Arc<Device>, steps: &[Step]) -> Result<Run, Failure> {
        let setup = Setup::with_faults(device.clone());
        let open = || Run::new(&device.root().join(DATABASE), &setup);
        let (opened, strikes) = self.strike(device, CREATION, open);
        let run = opened.or_else(|failure| if strikes.is_empty() { Err(failure) } else { open() })?;
        for strike in &strikes {
            let Some(image) = &strike.image else { continue };
            self.note(CREATION, strike);
            recover(&run, image, CREATION, &[(&run.expectations(), steps)])?;
        }
        Ok(run)
    }

    /// Runs the first of the steps. Returns whether the pass can go on.
    fn strike_step(&mut self, device: &Device, run: &mut Run, steps: &[Step]) -> Result<bool, Failure> {
        let (step, later) = (&steps[0], &steps[1..]);
        if !run.prepare(step)? {
            self.pending.remove(&step.number);
            return Ok(true);
        }
        let (before, is_due) = (run.expectations(), self.pending.contains_key(&step.number));
        let (actual, strikes) = self.strike(device, step.number, || run.execute(step));
        let is_error = !strikes.is_empty() && !self.plan.fault.ends_the_process();
        // What a failed sync leaves in the files differs from what the open database shows.
        let is_failed_sync = is_error && strikes[0].call == Call::Sync;
        if let Some(error) = actual.as_ref().err().filter(|error| is_error && error.kind() == ErrorKind::Io) {
            let reported = |failure| format!("it reported `{error}`, and then {failure}");
            if error.to_string().contains("may or may not") {
                let outcomes = [(&before, steps), (&before.after(step), &[])];
                return recover(run, &device.image(Fault::Crash), step.number, &outcomes)
                    .map(|_| false)
                    .map_err(reported);
            }
            if is_failed_sync {
                recover(run, &device.image(Fault::Crash), step.number, &[(&before, steps)])
                    .map_err(|failure| reported(format!("after a crash {failure}")))?;
            }
            return try_again(run, step).map(|()| true).map_err(reported);
        }
        run.judge(step, actual, false)?;
        let after = run.expectations();
        let mut outcomes = [(&before, steps), (&after, later)];
        for strike in &strikes {
            let Some(image) = &strike.image else { continue };
            self.note(step.number, strike);
            // The next image most likely shows the same.
            let found = recover(run, image, step.number, &outcomes)?;
            outcomes.swap(0, found);
        }
        if is_failed_sync || (is_due && self.plan.fault.ends_the_process()) {
            let fault = if is_failed_sync { Fault::PowerLoss } else { self.plan.fault };
            if !is_failed_sync {
                self.injected += 1;
                (self.latest, self.description) = ((step.number, usize::MAX), format!("{fault} between steps"));
            }
            recover(run, &device.image(fault), step.number, &[(&after, later)])
                .map_err(|failure| format!("it was acknowledged, and after {fault} {failure}"))?;
        }
        Ok(true)
    }
}

/// Checks that a step which failed is undone, and that the same handles can do it now.
fn try_again(run: &mut Run, step: &Step) -> Result<(), Failure> {
    match step.op {
        Op::Commit(session) => {
            return run.judge(&Step { number: step.number, op: Op::Rollback(session) }, Ok(Answer::Done), false);
        }
        Op::Reopen => return run.reopen().and_then(|()| run.judge(step, Ok(Answer::Done), false)),
        _ => run.inspect(step.number, false)?,
    }
    let actual = run.execute(step);
    run.judge(step, actual, false)
}

/// Opens an image taken during a step, and returns which of the outcomes it shows and can go on from.
fn recover(run: &Run, image: &Image, moment: Moment, outcomes: &[Outcome<'_>]) -> Result<usize, Failure> {
    let mut failures = Vec::new();
    for (index, (expected, steps)) in outcomes.iter().enumerate() {
        let directory = tempfile::tempdir().map_err(|error| error.to_string())?;
        image.write_to(directory.path()).map_err(|error| error.to_string())?;
        let copy = directory.path().join(DATABASE);
        let mut recovered = run.resume(&copy, moment, expected).map_err(|failure| format!("opening: {failure}"))?;
        check_integrity(recovered.database())?;
        match recovered.inspect(moment, true).and_then(|()| go_on(&mut recovered, moment, steps)) {
            Ok(()) => return Ok(index),
            Err(failure) => failures.push(failure),
        }
    }
    Err(failures.join("\nnor does the step's other outcome fit: "))
}

fn go_on(run: &mut Run, moment: Moment, steps: &[Step]) -> Result<(), Failure> {
    let steps = &steps[..steps.len().min(STEPS_AFTER)];
    let vacuum = Step { number: steps.last().map_or(moment, |step| step.number) + 1, op: Op::Vacuum };
    steps.iter().chain([&vacuum]).try_for_each(|step| {
        let outcome = run.step(step, step.number == vacuum.number);
        outcome.map(drop).map_err(|failure| format!("going on to step {} ({:?}): {failure}", step.number, step.op))
    })
}
