//! Runs each target on its seeds and on seeded mutations of them, and compiles the programs under `fuzz/`.

use super::*;

/// Stands in for libFuzzer's macro.
#[macro_export]
macro_rules! fuzz_target {
    (init: $init:expr, $run:expr) => {
        const _: (fn(), fn(&[u8])) = (|| $init, $run);
    };
}

#[path = "../../fuzz/fuzz_targets"]
#[allow(unused_attributes, reason = "each is a program with no `main`")]
mod programs {
    mod deletion_vectors;
    mod edits;
    mod manifests;
    mod objects;
    #[cfg(feature = "sql")]
    mod statements;
}

fn mutate(seeds: &[Vec<u8>], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = random.choice(seeds).unwrap().clone();
    for _ in 0..random.usize(1..=2) {
        let (at, other) = (random.usize(..bytes.len()), random.choice(seeds).unwrap());
        match random.u8(..5) {
            0 => bytes[at] ^= 1 << random.u8(..8),
            1 => bytes[at] = random.u8(..),
            // The greatest number, in postcard's spelling and at a fixed width.
            2 => drop(bytes.splice(at..=at, [0xff; 9].into_iter().chain([1]))),
            3 => bytes.iter_mut().skip(at).take(8).for_each(|byte| *byte = 0xff),
            _ => drop(bytes.splice(at..=at, other.iter().copied().skip(random.usize(..other.len())).take(12))),
        }
    }
    bytes
}

fn accepted_mutations(target: &Target, count: usize) -> usize {
    let (seeds, mut random) = ((target.seeds)(), fastrand::Rng::with_seed(0));
    (0..count).filter(|_| (target.check)(&mutate(&seeds, &mut random))).count()
}

#[test]
fn damaged_metadata_is_refused_or_usable() {
    for (target, count) in [(DELETION_VECTORS, 1000), (EDITS, 1000), (MANIFESTS, 500), (OBJECTS, 2000)] {
        assert!((target.seeds)().iter().all(|seed| (target.check)(seed)), "{}", target.name);
        let accepted = accepted_mutations(&target, count);
        assert!(0 < accepted && accepted < count, "{} accepted {accepted} of {count}", target.name);
    }
}

#[cfg(feature = "sql")]
#[test]
fn garbled_scripts_give_no_internal_error() {
    // A script counts if any of its statements parses, so all thirty may.
    assert!(accepted_mutations(&STATEMENTS, 30) > 0);
    assert!(!(STATEMENTS.check)(b"SELEC 1"));
}
