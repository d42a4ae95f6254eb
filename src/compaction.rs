use std::panic::{AssertUnwindSafe, catch_unwind};

use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;

use super::transport::unbundle;
use super::{deferred, from_json};
use haft_base::run_blocking;
use haft_compaction::{Message, Question, answer};

/// The outline of a conversation. It arrives in batches, so that JavaScript can do other work between them.
#[napi]
#[derive(Default)]
pub struct NativeHistory {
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

    /// Resolves to `null` if it fails. It lets go of the outline, whose size the garbage collector cannot see.
    #[napi(catch_unwind)]
    pub fn ask<'env>(&mut self, env: &'env Env, question: String) -> Result<Object<'env>> {
        let question: Question = from_json(&question)?;
        let batches = std::mem::take(&mut self.batches);
        let (promise, resolve) = deferred(env)?;
        run_blocking(move |thread| {
            let work = || {
                thread.ok()?;
                let mut messages = Vec::new();
                for batch in batches {
                    messages.extend(serde_json::from_str::<Vec<Message>>(&batch).ok()?);
                }
                Some(answer(&question, &messages).to_string())
            };
            let json = catch_unwind(AssertUnwindSafe(work)).ok().flatten();
            resolve(unbundle(json.unwrap_or_else(|| "null".to_owned())));
        });
        Ok(promise)
    }
}
