//! Seeded random histories, compared with the reference in `simulator`.

use crate::simulator;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn random_histories_agree_with_the_reference() {
    let (first, count) = (setting("FIRNDB_SEED", 0), setting("FIRNDB_HISTORIES", 12));
    let mut steps = 0;
    for seed in (0..count).map(|offset| first.wrapping_add(offset)) {
        let mut bytes = [0; 8192];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        steps += simulator::check(&bytes)
            .unwrap_or_else(|report| panic!("FIRNDB_SEED={seed} FIRNDB_HISTORIES=1 fails, and shrinks to\n{report}"));
    }
    println!("{count} histories, {steps} steps");
    assert!(steps as u64 >= 20 * count, "the generator makes only {steps} steps for {count} histories");
}
