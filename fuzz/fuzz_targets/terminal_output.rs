//! Cleans bytes as a command's output. The first byte chooses how they are split into chunks.

#![no_main]

use libfuzzer_sys::fuzz_target;

fuzz_target!(|data: &[u8]| {
    // The entry point itself asserts that the text is within its budget and holds no control character.
    haft_shell::fuzzing::terminal_output(data);
});
