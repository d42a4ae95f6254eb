//! Sends `tracing` events to stderr.

use std::io;
use std::sync::Once;

use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;

/// Starts to write logs to stderr. `filter` is the value of `HAFT_LOG`, such as `debug` or `haft_search=debug`.
///
/// With no filter, or a blank one, nothing is installed, and each log statement costs one atomic load. Only the first
/// call with a filter counts. A part of the filter that cannot be parsed is reported on stderr and skipped. A Rust
/// program that has already installed a subscriber of its own keeps it.
pub fn init_logging(filter: Option<&str>) {
    static INSTALL: Once = Once::new();
    let Some(filter) = filter.map(str::trim).filter(|filter| !filter.is_empty()) else { return };
    INSTALL.call_once(|| {
        let subscriber = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::new(filter))
            .with_writer(io::stderr)
            // A failed write would be reported with `eprintln!`, which panics if stderr is closed.
            .log_internal_errors(false)
            .finish()
            // Other crates log whole requests and results, with file content in them, so no filter lets them through.
            .with(filter_fn(|metadata| metadata.target().starts_with("haft")));
        if tracing::subscriber::set_global_default(subscriber).is_err() {
            tracing::debug!("the program already has a log subscriber, so Haft's filter is not used");
        }
    });
}
