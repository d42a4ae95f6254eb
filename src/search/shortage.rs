//! Tells a file that cannot be read from a process that has run out of descriptors or memory.
//!
//! A search goes on past the first. The second must fail it, or the answer would lack files that are fine.

use std::io;

/// `ENFILE` and `EMFILE`, or `ERROR_TOO_MANY_OPEN_FILES` and `ERROR_NO_SYSTEM_RESOURCES`.
const OUT_OF_DESCRIPTORS: [i32; 2] = if cfg!(windows) { [4, 1450] } else { [23, 24] };

pub fn is_shortage(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::OutOfMemory
        || error.raw_os_error().is_some_and(|code| OUT_OF_DESCRIPTORS.contains(&code))
}

/// `None` for any failure but a shortage.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_shortage(&error) => Err(error),
        Err(_) => Ok(None),
    }
}
