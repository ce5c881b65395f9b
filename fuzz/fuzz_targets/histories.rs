//! Lets coverage guide the histories that are compared with the reference.

#![no_main]

#[path = "../../simulator/mod.rs"]
pub mod simulator;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(report) = simulator::check(simulator::generate(bytes, false), &simulator::Setup::default()) {
        panic!("the history fails, and shrinks to\n{report}");
    }
});
