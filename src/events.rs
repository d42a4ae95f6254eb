//! Passes the events of jobs to JavaScript.

use std::sync::Arc;

use napi::Status;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};

use crate::to_json;
use haft_shell::JobListener;

/// A JavaScript function that takes an event as JSON, and must not throw. It is held weakly, so it never keeps the
/// process alive.
pub type EventCallback = ThreadsafeFunction<String, (), String, Status, false, true>;

pub fn listener(callback: EventCallback) -> JobListener {
    Arc::new(move |event| {
        let status = callback.call(to_json(&event), ThreadsafeFunctionCallMode::NonBlocking);
        if status != Status::Ok {
            tracing::debug!(%status, "an event of a job did not reach JavaScript");
        }
    })
}
