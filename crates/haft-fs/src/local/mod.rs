//! This machine's disk. Each system has its own calls, and its own `Draft`; the steps of a change are shared.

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

pub struct LocalDisk;

/// Systems refuse an owner, mode or attribute with many codes. Only a full disk is another matter.
fn as_refusal(error: std::io::Error) -> std::io::Error {
    use std::io::ErrorKind::{PermissionDenied, QuotaExceeded, StorageFull};
    match error.kind() {
        StorageFull | QuotaExceeded => error,
        _ => std::io::Error::new(PermissionDenied, error),
    }
}
