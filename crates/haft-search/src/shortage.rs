//! Tells a file that cannot be read from a process that has run out of descriptors or memory.
//!
//! A search goes on past the first. The second must fail it, or the answer would lack files that are fine.

use std::io;

use haft_base::is_shortage;

/// `None` for any failure but a shortage.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_shortage(&error) => Err(error),
        Err(_) => Ok(None),
    }
}
