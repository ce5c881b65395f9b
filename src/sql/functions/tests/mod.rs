//! Each line of a table is `expression => rows`, or `expression => !part of the error`.

mod aggregates;
mod ordering;
mod scalars;

use crate::sql::query::Engine;
use crate::sql::query::tests::{check_with, rows};

#[track_caller]
fn check_in_zone(zone: &str, cases: &str) {
    let mut engine = Engine::new();
    engine.set_time_zone(zone).unwrap();
    check_with(cases, |expression| rows(&engine, &format!("SELECT {expression}")));
}

#[track_caller]
fn check(cases: &str) {
    check_in_zone("UTC", cases);
}

#[track_caller]
fn check_over(source: &str, cases: &str) {
    let engine = Engine::new();
    check_with(cases, |expression| rows(&engine, &format!("SELECT {expression} FROM {source}")));
}
