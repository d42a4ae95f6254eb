//! The process's one tokio runtime. Tools run on its blocking pool, so that neither the JavaScript thread nor libuv's
//! pool ever waits for them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

use super::{Error, ErrorCode, Result};

/// Starts the runtime unless it is running. That takes threads and descriptors, and a busy host may have none just
/// now, so a failure is not remembered. Every way into the addon calls this, or [`run_blocking`], before [`runtime`].
pub fn start_runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    static STARTING: Mutex<()> = Mutex::new(());
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let _only_starter = STARTING.lock();
    if let Some(runtime) = RUNTIME.get() {
        return Ok(runtime);
    }
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads(2)
        // A running command holds a thread, and must not keep a read from getting one.
        .max_blocking_threads(4096)
        .thread_stack_size(8 << 20)
        .thread_name("haft")
        .enable_all();
    // tokio panics if it cannot open its pipe for signals.
    match catch_unwind(AssertUnwindSafe(|| builder.build())) {
        Ok(Ok(runtime)) => Ok(RUNTIME.get_or_init(|| runtime)),
        Ok(Err(error)) => Err(out_of_resources(&error.to_string())),
        Err(_) => Err(out_of_resources("no descriptor is free")),
    }
}

/// The runtime, for code that runs inside a call. It panics if the runtime is not running and cannot be started.
pub fn runtime() -> &'static Runtime {
    start_runtime().expect("the runtime was started when the call came in")
}

/// Runs `work(Ok(()))` on the blocking pool. If no thread can be had, it runs `work(Err(_))` on this thread instead,
/// so that whoever waits for the work always gets an answer.
pub fn run_blocking(work: impl FnOnce(Result<()>) + Send + 'static) {
    let runtime = match start_runtime() {
        Ok(runtime) => runtime,
        Err(error) => return work(Err(error)),
    };
    // When tokio cannot start a thread it panics, but keeps the task for a later thread. So the work is shared between
    // that task and this thread, and the first to take it runs it.
    let unclaimed_work = Arc::new(Mutex::new(Some(work)));
    let run = move |thread: Result<()>| {
        let work = unclaimed_work.lock().take();
        if let Some(work) = work {
            work(thread);
        }
    };
    let run_on_pool = run.clone();
    if catch_unwind(AssertUnwindSafe(|| runtime.spawn_blocking(move || run_on_pool(Ok(()))))).is_err() {
        run(Err(out_of_resources("no thread can start")));
    }
}

fn out_of_resources(why: &str) -> Error {
    tracing::warn!(why, "a call cannot run");
    let cause = format!("The call did not run, because the application is out of threads or descriptors: {why}");
    Error::new(ErrorCode::Io, cause, "Try again, and tell the user if it keeps failing").with_reason("out-of-resources")
}
