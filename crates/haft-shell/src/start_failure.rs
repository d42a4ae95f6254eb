//! Why a command could not be started: for good, or only just now.

use crate::system::SHORTAGE_ERRORS;
use haft_base::{Error, ErrorCode};

/// The next step after a failure that may pass by itself.
pub(crate) const TRY_AGAIN: &str = "Try again, and tell the user if it keeps failing";

/// Whether a failure came from a lack of descriptors, processes or memory. The supervisor reports its errors as text.
pub(crate) fn is_shortage(cause: &str) -> bool {
    SHORTAGE_ERRORS.iter().any(|code| cause.contains(&format!("(os error {code})")))
}

/// An `unavailable` error. If `cause` names a shortage, which may soon be over, it is an `io` error that says to try
/// again.
pub(crate) fn cannot_start(cause: String, next: &str) -> Error {
    if is_shortage(&cause) {
        return Error::new(ErrorCode::Io, cause, TRY_AGAIN).with_reason("out-of-resources");
    }
    Error::new(ErrorCode::Unavailable, cause, next)
}
