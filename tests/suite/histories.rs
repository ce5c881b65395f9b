//! Seeded random histories, compared with the reference in `simulator`.

use crate::simulator::{History, Setup, Tally, bytes_of, check, generate};

#[test]
fn random_histories_agree_with_the_reference() {
    let mut tally = Tally::default();
    for seed in 0..40 {
        let outcome = check(generate(&bytes_of(seed), false), &Setup::default());
        tally.add(outcome.unwrap_or_else(|report| panic!("seed {seed} fails, and shrinks to\n{report}")));
    }
    assert!(tally.total() >= 600, "the generator makes too few steps: {tally:?}");
}

#[test]
fn a_saved_script_reads_back_as_the_same_history() {
    for seed in 0..20 {
        let history = generate(&bytes_of(seed), true);
        let read = History::from_script(history.to_script().leak()).unwrap();
        assert_eq!(format!("{read:?}"), format!("{history:?}"));
    }
    assert!(History::from_script("# a comment\n\nnonsense").unwrap_err().starts_with("line 3"));
}

#[cfg(feature = "sql")]
#[test]
fn random_histories_agree_with_the_reference_through_sql() {
    let mut tally = Tally::default();
    for seed in 0..2 {
        let outcome = check(generate(&bytes_of(seed), true), &Setup { through_sql: true, ..Setup::default() });
        tally.add(outcome.unwrap_or_else(|report| panic!("seed {seed} fails, and shrinks to\n{report}")));
    }
    assert!(tally.total() >= 40, "the generator makes too few steps: {tally:?}");
}

#[cfg(feature = "sql")]
#[test]
fn streams_on_random_views_hold_exactly_what_changed() {
    let mut tally = Tally::default();
    for seed in 0..4 {
        tally.add(crate::simulator::views::check(seed).unwrap_or_else(|script| panic!("seed {seed} fails:\n{script}")));
    }
    let kinds = ["INSERT|false", "DELETE|false", "INSERT|true", "Appended", "Initial"];
    assert!(kinds.iter().all(|kind| tally.0.contains_key(*kind)), "some kind of change never occurs: {tally:?}");
}

#[cfg(feature = "sql")]
#[test]
fn random_dynamic_tables_are_refreshed_incrementally_to_their_results() {
    let mut tally = Tally::default();
    for seed in 0..4 {
        let outcome = crate::simulator::refreshes::check(seed);
        tally.add(outcome.unwrap_or_else(|script| panic!("seed {seed} fails:\n{script}")));
    }
    let kinds = ["INCREMENTAL", "INSERT", "DELETE"];
    assert!(kinds.iter().all(|kind| tally.0.contains_key(*kind)), "some kind of change never occurs: {tally:?}");
}

#[test]
fn one_reclustering_leaves_nothing_for_a_second() {
    let history = History::from_script(include_str!("histories/reclustering.history")).unwrap();
    assert_eq!(check(history, &Setup::default()).unwrap_or_else(|report| panic!("{report}")).total(), 9);
}
