//! The Node addon over the `haft` library, and the only code that knows napi.
//!
//! Each `Native…` class wraps one type of the library, and `js/binding/native.ts` declares it. Values cross as JSON text, which
//! is parsed and written here. Work that may block runs on Haft's own threads, and resolves a promise.

mod call;
mod command;
mod compaction;
mod events;
mod long_strings;
mod memory_fs;
mod promise;
mod rules;
mod workspace;

use napi::{Error, Result};
use napi_derive::napi;
use serde::Serialize;
use serde::de::DeserializeOwned;

use haft::Toolbox;

/// Sends logs to stderr. `filter` is the value of `HAFT_LOG`, which JavaScript passes because under Bun and in workers
/// native code does not see `process.env`.
#[napi(catch_unwind)]
pub fn init_logging(filter: String) {
    haft::init_logging(Some(&filter));
}

/// The schemas from which the build generates the typings, as JSON.
#[napi(catch_unwind)]
pub fn catalogue() -> String {
    to_json(&haft::tools::catalogue())
}

/// The names of the options that a tool takes. Throws if there is no such tool.
#[napi(catch_unwind)]
pub fn tool_option_names(tool: String) -> Result<Vec<String>> {
    Toolbox::option_names(&tool).map_err(Error::from_reason)
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::from_reason(error.to_string()))
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a message for JavaScript holds only plain values")
}
