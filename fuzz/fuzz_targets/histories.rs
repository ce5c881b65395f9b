//! Lets coverage guide the histories that are compared with the reference.

#![no_main]

#[path = "../../tests/suite/model/mod.rs"]
mod model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(report) = model::check(bytes) {
        panic!("the history fails, and shrinks to\n{report}");
    }
});
