//! The parts of compaction that run in Rust.

use std::panic::{AssertUnwindSafe, catch_unwind};

use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;
use tracing::warn;

use crate::long_strings::split_long_strings;
use crate::promise::deferred;
use crate::{from_json, to_json};
use haft_base::run_blocking;
use haft_compaction::{Message, Request, Response, respond};

/// The outline of a conversation. It arrives in batches, so that JavaScript can do other work between them.
#[napi]
#[derive(Default)]
pub struct NativeHistory {
    /// Each is a JSON array of messages.
    batches: Vec<String>,
}

#[napi]
impl NativeHistory {
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi(catch_unwind)]
    pub fn add(&mut self, messages: String) {
        self.batches.push(messages);
    }

    /// Resolves to the response, or to `null` if it fails. This frees the outline, because the garbage collector cannot
    /// see its size.
    #[napi(catch_unwind)]
    pub fn ask<'env>(&mut self, env: &'env Env, request: String) -> Result<Object<'env>> {
        let request: Request = from_json(&request)?;
        let batches = std::mem::take(&mut self.batches);
        let (promise, resolve) = deferred(env)?;
        run_blocking(move |thread| {
            let response = match thread {
                // The panic hook has already reported a panic.
                Ok(()) => catch_unwind(AssertUnwindSafe(|| parse_and_respond(&request, batches))).unwrap_or(None),
                Err(error) => {
                    warn!(cause = error.cause, "compaction has no thread to run on");
                    None
                }
            };
            resolve(split_long_strings(to_json(&response)));
        });
        Ok(promise)
    }
}

fn parse_and_respond(request: &Request, batches: Vec<String>) -> Option<Response> {
    let mut messages = Vec::new();
    for batch in batches {
        match serde_json::from_str::<Vec<Message>>(&batch) {
            Ok(parsed) => messages.extend(parsed),
            Err(error) => {
                // The message of the error may quote the conversation.
                warn!(category = ?error.classify(), "the outline of a conversation cannot be read");
                return None;
            }
        }
    }
    Some(respond(request, &messages))
}
