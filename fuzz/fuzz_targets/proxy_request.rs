//! Sends bytes to the commands' proxy, in memory. Its rules allow only `example.com`, and it passes nothing on.

#![no_main]

use libfuzzer_sys::fuzz_target;

fuzz_target!(|data: &[u8]| {
    let reply = haft_shell::fuzzing::proxy_request(data);
    assert!(reply.is_empty() || reply.starts_with(b"HTTP/1."), "the reply is not HTTP");
    if !may_name_allowed_host(data) {
        assert!(!reply.starts_with(b"HTTP/1.1 2") && !reply.starts_with(b"HTTP/1.0 2"), "another host was let in");
    }
});

/// A host can also be spelled with percent escapes, or with Unicode that folds to ASCII.
fn may_name_allowed_host(request: &[u8]) -> bool {
    let text = String::from_utf8_lossy(request).to_ascii_lowercase();
    text.contains("example.com") || text.contains('%') || !text.is_ascii()
}
