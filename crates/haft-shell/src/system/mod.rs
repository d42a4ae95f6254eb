//! All that differs between Unix and Windows. Both sides export the same names.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// What came of starting a supervisor whose program does run.
pub(crate) enum SupervisorStart {
    Ready(Supervisor, haft_supervisor::SandboxFeatures),
    /// It could not set itself up, for this reason. Usually the machine lacks the tier.
    SetupFailed(String),
}
