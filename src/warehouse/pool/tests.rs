use super::*;
use crate::catalog::{WarehouseDefinition, WarehouseSize};
use crate::store::MICROS_PER_DAY;

fn pool(change: impl FnOnce(&mut WarehouseDefinition)) -> Pool {
    let mut warehouse = Warehouse { name: "W".into(), ..Warehouse::default() };
    warehouse.definition.concurrency = Some(1);
    change(&mut warehouse.definition);
    Pool::new(warehouse, 0)
}

impl Pool {
    fn at(&mut self, seconds: i64) -> &mut Self {
        self.advance(seconds * SECOND);
        self
    }

    fn ask(&mut self, tickets: impl IntoIterator<Item = Ticket>) {
        tickets.into_iter().for_each(|ticket| self.enqueue(ticket, Service::Query));
    }

    fn alter(&mut self, change: impl FnOnce(&mut Warehouse)) {
        let mut next = Warehouse { revision: self.warehouse.revision + 1, ..self.warehouse.clone() };
        change(&mut next);
        self.follow(&next);
    }

    /// Each one's cluster, `q` if it is queued, or `-`.
    fn places(&self, tickets: impl IntoIterator<Item = Ticket>) -> String {
        let place = |ticket| match self.standing(ticket) {
            Standing::Queued => "q".to_owned(),
            Standing::Running { cluster, .. } => cluster.to_string(),
            Standing::TurnedAway => "-".to_owned(),
        };
        tickets.into_iter().map(place).collect()
    }

    /// Day, service, busy and idle seconds, bytes and statements.
    fn readings(&self) -> Vec<String> {
        let line = |(key, usage): (&crate::catalog::UsageKey, &crate::catalog::Usage)| {
            let (busy, idle) = (usage.busy_micros as f64 / 1e6, usage.idle_micros as f64 / 1e6);
            format!("{} {} {busy} {idle} {} {}", key.day, key.service, usage.bytes_scanned, usage.statements)
        };
        self.meter.entries.iter().map(line).collect()
    }
}

#[test]
fn statements_run_in_the_order_of_asking_and_may_give_up() {
    let mut pool = pool(|it| it.concurrency = Some(2));
    pool.ask(1..=5);
    assert_eq!(pool.places(1..=5), "11qqq");
    pool.leave(3, 0);
    pool.leave(2, 0);
    assert_eq!(pool.places(1..=5), "1--1q");
    pool.alter(|it| it.definition.concurrency = Some(3));
    assert_eq!(pool.places(1..=5), "1--11");
}

#[test]
fn standard_adds_a_cluster_at_once_and_stops_it_after_two_idle_minutes() {
    let mut pool = pool(|it| it.max_clusters = Some(3));
    pool.ask(1..=4);
    assert_eq!(pool.places(1..=4), "123q");
    (1..=4).for_each(|ticket| pool.at(10).leave(ticket, 0));
    pool.at(100).ask(5..=6);
    assert_eq!(pool.places(5..=6), "12");
    (5..=6).for_each(|ticket| pool.leave(ticket, 0));
    let clusters = [129, 130, 219, 220, 699, 700].map(|seconds| pool.at(seconds).crews().len());
    assert_eq!(clusters, [3, 2, 2, 1, 1, 0]);
    assert_eq!(pool.dismissed.len(), 3);
}

#[test]
fn economy_waits_for_six_minutes_of_queueing_and_lingers_as_long() {
    let mut pool = pool(|it| (it.max_clusters, it.scaling) = (Some(3), Some(Scaling::Economy)));
    pool.ask(1..=3);
    assert_eq!(pool.at(179).places(1..=3), "1qq");
    assert_eq!(pool.at(180).places(1..=3), "12q");
    assert_eq!(pool.at(359).places(1..=3), "12q");
    assert_eq!(pool.at(400).places(1..=3), "123");
    pool.leave(3, 0);
    assert_eq!([759, 760].map(|seconds| pool.at(seconds).crews().len()), [3, 2]);
    assert_eq!(pool.readings(), [format!("0 QUERY {} 360 0 1", 760 + 580 + 40)]);
}

#[test]
fn the_minimum_stays_and_shares_the_load_before_others_are_filled() {
    let mut pool = pool(|it| (it.min_clusters, it.max_clusters, it.concurrency) = (Some(2), Some(4), Some(2)));
    pool.ask(1..=7);
    assert_eq!(pool.places(1..=7), "1212334");
    pool.alter(|it| it.definition.max_clusters = Some(3));
    pool.ask([8]);
    assert_eq!(pool.places(7..=8), "4q");
    (1..=8).for_each(|ticket| pool.leave(ticket, 0));
    assert_eq!([0, 599].map(|seconds| pool.at(seconds).crews().len()), [3, 2]);
}

#[test]
fn it_suspends_itself_only_when_idle_and_resumes_only_if_allowed() {
    let mut pool = pool(|it| it.auto_suspend_seconds = Some(60));
    pool.ask([1]);
    assert!(!pool.at(1000).is_suspended());
    pool.leave(1, 0);
    assert_eq!([1059, 1060].map(|seconds| pool.at(seconds).is_suspended()), [false, true]);
    assert!(!pool.awaits_resume());
    pool.alter(|it| it.definition.auto_resume = Some(false));
    assert!(pool.awaits_resume());
    pool.alter(Warehouse::resume);
    assert_eq!((pool.is_suspended(), pool.crews().len()), (false, 0));
    pool.alter(|it| it.definition.auto_suspend_seconds = Some(0));
    pool.start();
    assert!(!pool.at(1_000_000).is_suspended());
}

#[test]
fn suspending_lets_statements_finish_and_turns_the_queue_away() {
    let mut pool = pool(|_| {});
    pool.ask(1..=2);
    let before = pool.warehouse.clone();
    pool.alter(|it| it.is_suspended = true);
    pool.follow(&before);
    pool.ask([3]);
    assert_eq!(pool.places(1..=3), "1--");
    pool.at(5).leave(1, 7);
    assert_eq!(pool.at(50).crews().len(), 0);
    assert_eq!(pool.readings(), ["0 QUERY 5 0 7 1"]);
}

#[test]
fn resizing_gives_new_statements_new_workers_while_old_ones_finish() {
    let mut pool = pool(|_| {});
    pool.ask(1..=2);
    pool.alter(|it| it.definition.size = WarehouseSize::parse("xsmall"));
    assert_eq!(pool.places(1..=2), "1q");
    pool.alter(|it| it.definition.size = WarehouseSize::parse("small"));
    assert_eq!((pool.running(), pool.crews().len()), (2, 2));
    let old = pool.crews().next().cloned().unwrap();
    pool.leave(1, 0);
    assert!(pool.crews().len() == 1 && Arc::ptr_eq(&pool.dismissed[0], &old));
}

#[test]
fn time_is_shared_between_services_and_split_at_midnight() {
    let (mut pool, midnight) = (pool(|it| it.concurrency = Some(2)), MICROS_PER_DAY / SECOND);
    pool.at(midnight - 30).enqueue(1, Service::Query);
    pool.at(midnight - 10).enqueue(2, Service::Task);
    pool.at(midnight + 4).leave(1, 100);
    pool.at(midnight - 500).at(midnight + 9).leave(2, 11);
    pool.at(3 * midnight);
    assert_eq!(pool.readings(), ["0 QUERY 25 0 0 0", "0 TASK 5 0 0 0", "1 QUERY 2 0 100 1", "1 TASK 7 600 11 1"]);
}

#[test]
fn the_meter_does_not_depend_on_how_often_the_time_is_told() {
    for seed in 0..50 {
        let run = |is_told_often: bool| {
            let mut random = fastrand::Rng::with_seed(seed);
            let scaling = if random.bool() { Scaling::Standard } else { Scaling::Economy };
            let mut pool = pool(|it| (it.max_clusters, it.scaling) = (Some(3), Some(scaling)));
            let (mut now, mut present) = (MICROS_PER_DAY / SECOND - 3000, Vec::new());
            for ticket in 0..40 {
                let next = now + random.i64(0..700);
                (now..next).step_by(7).filter(|_| is_told_often).for_each(|second| _ = pool.at(second));
                now = next;
                if present.is_empty() || random.bool() {
                    present.push(ticket);
                    pool.at(now).enqueue(ticket, [Service::Query, Service::Task][random.usize(0..2)]);
                } else {
                    pool.at(now).leave(present.remove(random.usize(..present.len())), 1);
                }
                assert_eq!(pool.running() + pool.queued(), present.len());
                assert!(pool.running() <= pool.crews().len() && pool.crews().len() <= 3);
            }
            pool.readings()
        };
        assert_eq!(run(true), run(false), "seed {seed}");
    }
}
