//! How long a call waits for a language server.

use std::time::{Duration, Instant};

use haft_base::{Cancel, Error, ErrorCode, Result};

/// How often a wait checks whether the call was aborted, or the server has gone quiet.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(10);
const DEFAULT_SILENCE_TIMEOUT: Duration = Duration::from_secs(5);

/// The time that one call may spend on language servers, with the call's abort signal.
#[derive(Clone, Copy)]
pub(crate) struct Deadline<'a> {
    started_at: Instant,
    duration: Duration,
    silence_timeout: Duration,
    cancel: &'a Cancel,
}

impl<'a> Deadline<'a> {
    /// The time starts to run now.
    pub fn new(milliseconds: u64, cancel: &'a Cancel) -> Self {
        Self {
            started_at: Instant::now(),
            duration: Duration::from_millis(milliseconds),
            silence_timeout: DEFAULT_SILENCE_TIMEOUT,
            cancel,
        }
    }

    /// For a caller that prefers asking at once to waiting for diagnostics that may never come.
    pub fn with_short_silence_timeout(self) -> Self {
        Self { silence_timeout: (DEFAULT_SILENCE_TIMEOUT / 10).min(self.duration / 4), ..self }
    }

    /// The whole time that was allowed.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// If a server does nothing for this long, the client assumes that it has nothing to report.
    pub fn silence_timeout(&self) -> Duration {
        self.silence_timeout
    }

    pub fn is_half_over(&self) -> bool {
        self.started_at.elapsed() > self.duration / 2
    }

    /// Whether two thirds of the time are used. The caller should begin no further step, so that it ends in time.
    pub fn is_running_out(&self) -> bool {
        self.started_at.elapsed() > self.duration / 3 * 2
    }

    pub fn is_over(&self) -> bool {
        self.started_at.elapsed() > self.duration
    }

    /// Fails if the call was aborted or the time is over.
    pub fn check(&self) -> Result<()> {
        self.cancel.check()?;
        if self.is_over() {
            let cause = format!("The language server did not answer within {} ms", self.duration.as_millis());
            let next = "It may still be loading the project: ask again, or use `grep`";
            return Err(Error::new(ErrorCode::Timeout, cause, next));
        }
        Ok(())
    }
}
