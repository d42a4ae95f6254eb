//! Promises that are resolved from Haft's own threads.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use napi::bindgen_prelude::{Object, ToNapiValue};
use napi::{Env, Result};

use haft_base::start_runtime;

/// A promise, and the function that resolves it from any thread. Until then it keeps the process alive.
pub fn deferred<T: ToNapiValue + Send + 'static>(env: &Env) -> Result<(Object<'_>, impl FnOnce(T) + Send + use<T>)> {
    let (deferred, promise) = env.create_deferred()?;
    Ok((promise, move |value: T| deferred.resolve(move |_| Ok(value))))
}

/// A promise for what `work` gives. `None` becomes `null`.
pub fn promise_of(env: &Env, work: impl Future<Output = Option<String>> + Send + 'static) -> Result<Object<'_>> {
    let (promise, resolve) = deferred(env)?;
    match start_runtime() {
        Ok(runtime) => {
            runtime.spawn(async move { resolve(work.await) });
        }
        // With no runtime no call has run yet, so `work` has nothing to wait for.
        Err(error) => {
            tracing::warn!(cause = error.cause, "the runtime cannot start, so a promise is resolved at once");
            match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(value) => resolve(value),
                Poll::Pending => resolve(None),
            }
        }
    }
    Ok(promise)
}

/// A promise that resolves to `null` when `work` ends.
pub fn promise_of_end(env: &Env, work: impl Future<Output = ()> + Send + 'static) -> Result<Object<'_>> {
    promise_of(env, async move {
        work.await;
        None
    })
}
