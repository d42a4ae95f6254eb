use std::sync::Arc;

use napi::Status;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};

use haft_shell::Listener;

/// Weak, so that it never keeps the process alive. The JavaScript function must not throw.
pub type EventCallback = ThreadsafeFunction<String, (), String, Status, false, true>;

pub fn listener(callback: EventCallback) -> Listener {
    Arc::new(move |event| {
        _ = callback.call(serde_json::json!(event).to_string(), ThreadsafeFunctionCallMode::NonBlocking)
    })
}
