//! Tells a file that cannot be read from a process that has run out of descriptors or memory, which is a shortage.
//!
//! A search skips an unreadable file. A shortage must fail the search, or the result would lack files that are fine.

use std::io;

use haft_base::is_shortage;

/// Turns every error but a shortage into `None`.
pub fn ok_unless_shortage<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_shortage(&error) => Err(error),
        Err(error) => {
            // Most callers ask whether a file exists, so that its absence is no failure.
            if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) {
                tracing::debug!(kind = %error.kind(), "the search treats a file that it cannot use as missing");
            }
            Ok(None)
        }
    }
}
