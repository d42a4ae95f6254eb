//! Turns a panic into an `internal` error, so that a call never ends the process and never hangs.

use std::panic::{AssertUnwindSafe, catch_unwind};

use haft_base::{Error, ErrorCode, Result};

pub(super) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(internal_error(message.unwrap_or("no message")))
    })
}

pub(super) fn internal_error(message: &str) -> Error {
    let cause = format!("The tool failed through a fault of its own: {message}");
    Error::new(ErrorCode::Internal, cause, "Try another way, and tell the user")
}
