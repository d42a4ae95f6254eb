//! The command's standard streams and exit code.

use std::io::{self, Write};

use tracing::debug;

use haft_base::{Cancel, runtime};

/// How the command ended. The number is its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It worked.
    Done = 0,
    /// The tool gave an error, a check failed, or the connection was lost.
    Failed = 1,
    /// The arguments are wrong.
    Misused = 2,
    /// The tool worked, but its command or its HTTP request failed.
    WorkFailed = 3,
}

/// Writes a message of the command's own to stderr.
pub fn complain(message: &str) {
    print_to_stderr(&format!("haft: {message}"));
}

pub(crate) fn print_to_stderr(text: &str) {
    // There is nowhere left to report a failure, since logs go to stderr too.
    let _ = writeln!(io::stderr(), "{text}");
}

/// Prints `text` with one line break at its end, and gives the exit code: `exit`, unless the write failed. It is no
/// failure if the reader has left, as `head` does.
pub(crate) fn print(text: String, exit: Exit, interrupt: &Cancel) -> Exit {
    let write = move || writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(&text));
    match unless_interrupted(write, interrupt) {
        Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
            complain(&format!("stdout: {error}"));
            Exit::Failed
        }
        _ => exit,
    }
}

/// Runs `work` on another thread, and gives `None` if `interrupt` fires first. A blocked read or write cannot be
/// stopped, so its thread is then left behind.
pub(crate) fn unless_interrupted<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
    interrupt: &Cancel,
) -> Option<T> {
    runtime().block_on(async {
        tokio::select! {
            done = runtime().spawn_blocking(work) => done.inspect_err(|error| debug!(%error, "a thread failed")).ok(),
            () = interrupt.cancelled() => None,
        }
    })
}

/// Another process that shares these pipes may have left them non-blocking.
#[cfg(unix)]
pub(crate) fn make_streams_blocking() {
    if let Err(error) = rustix::io::ioctl_fionbio(io::stdin(), false) {
        debug!(%error, "stdin cannot be made blocking");
    }
    if let Err(error) = rustix::io::ioctl_fionbio(io::stdout(), false) {
        debug!(%error, "stdout cannot be made blocking");
    }
}
