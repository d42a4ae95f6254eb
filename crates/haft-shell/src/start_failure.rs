//! Why a command could not be started: for good, or only just now.

use super::system::SHORTAGE_ERRORS;
use haft_base::{Error, ErrorCode};

/// Whether a failure came from a lack of descriptors, processes or memory. The supervisor reports its errors as text.
pub fn is_shortage(why: &str) -> bool {
    SHORTAGE_ERRORS.iter().any(|code| why.contains(&format!("(os error {code})")))
}

/// `unavailable`, unless `cause` names a shortage, which passes.
pub fn cannot_start(cause: String, next: &str) -> Error {
    if is_shortage(&cause) {
        return Error::new(ErrorCode::Io, cause, "Try again, and tell the user if it keeps failing");
    }
    Error::new(ErrorCode::Unavailable, cause, next)
}
