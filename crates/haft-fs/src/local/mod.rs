//! This machine's disk. Each system has its own calls, and its own `StagedFile`; the steps of a change are shared.

mod in_place;
mod staged;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use system::ExitGuard;

#[cfg(unix)]
use unix as system;
#[cfg(target_os = "linux")]
pub(super) use unix::folder_handle;
#[cfg(windows)]
use windows as system;

/// This machine's disk.
pub struct LocalDisk;

/// Systems refuse an owner, mode or attribute with many codes. This maps all of them, but a full disk, to one.
fn as_permission_error(error: std::io::Error) -> std::io::Error {
    use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, StorageFull};
    match error.kind() {
        StorageFull | QuotaExceeded => error,
        _ => std::io::Error::new(PermissionDenied, error),
    }
}

/// Logs a failure to remove a temporary file. The change itself is unaffected, and the file may already be gone.
fn log_failed_cleanup(name: &std::ffi::OsStr, result: std::io::Result<()>) {
    if let Err(error) = result
        && error.kind() != std::io::ErrorKind::NotFound
    {
        tracing::warn!(?name, %error, "a temporary file could not be removed");
    }
}
