//! The addon's exports, and the only code that knows napi. Values cross as JSON text; `js/native.ts` has their types.

mod call;
mod command;
mod compaction;
mod events;
mod memory;
mod remote;
mod rules;
mod transport;
mod workspace;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use napi::bindgen_prelude::{Object, ToNapiValue};
use napi::{Env, Error, Result};
use napi_derive::napi;
use serde::de::DeserializeOwned;

use haft::tools::{self, Toolbox};
use haft_base::start_runtime;

#[napi(catch_unwind)]
pub fn catalogue() -> String {
    tools::catalogue().to_string()
}

#[napi(catch_unwind)]
pub fn tool_option_names(tool: String) -> Result<Vec<String>> {
    Toolbox::option_names(&tool).map_err(Error::from_reason)
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::from_reason(error.to_string()))
}

/// A promise, and the function that resolves it from any thread. Until then it keeps the process alive.
fn deferred<T: ToNapiValue + Send + 'static>(env: &Env) -> Result<(Object<'_>, impl FnOnce(T) + Send + use<T>)> {
    let (deferred, promise) = env.create_deferred()?;
    Ok((promise, move |value: T| deferred.resolve(move |_| Ok(value))))
}

fn promise(env: &Env, work: impl Future<Output = Option<String>> + Send + 'static) -> Result<Object<'_>> {
    let (promise, resolve) = deferred(env)?;
    match start_runtime() {
        Ok(runtime) => drop(runtime.spawn(async move { resolve(work.await) })),
        // No call has run yet, so `work` has nothing to wait for.
        Err(_) => match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(value) => resolve(value),
            Poll::Pending => resolve(None),
        },
    }
    Ok(promise)
}
