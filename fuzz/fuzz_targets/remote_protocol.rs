//! Reads bytes as both ends of a remote workspace's connection would.

#![no_main]

use libfuzzer_sys::fuzz_target;

fuzz_target!(|data: &[u8]| {
    haft_remote::parse_for_fuzzing(data);
});
