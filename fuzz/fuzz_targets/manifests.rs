#![no_main]

use firndb::fuzzing::MANIFESTS as TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.prepare(env!("CARGO_MANIFEST_DIR")), |bytes: &[u8]| TARGET.run(bytes));
