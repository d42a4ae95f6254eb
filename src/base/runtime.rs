use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// The process's one runtime, started on first use. Tools run on its blocking pool, so that neither the JavaScript
/// thread nor libuv's pool ever waits for them.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread()
            .worker_threads(2)
            // A running command holds a thread, and must not keep a read from getting one.
            .max_blocking_threads(4096)
            .thread_stack_size(8 << 20)
            .thread_name("haft")
            .enable_all()
            .build()
            .expect("the system refused to start a thread")
    });
    &RUNTIME
}
