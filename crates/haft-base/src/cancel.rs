//! The signal that aborts a call.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Error, ErrorCode, Result, runtime};

/// A request to stop, shared by all its clones. Work checks it between steps, and never in the middle of changing a
/// file.
#[derive(Clone, Debug, Default)]
pub struct Cancel(CancellationToken);

impl Cancel {
    /// A signal that fires with this one, and can also fire alone.
    pub fn child(&self) -> Self {
        Self(self.0.child_token())
    }

    /// Fires this signal and all its children. That cannot be undone.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether the signal has fired.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Completes when the signal fires.
    pub async fn cancelled(&self) {
        self.0.cancelled().await;
    }

    /// Blocks until `work` is done. Returns `None` if the signal fires first, or `time` is up. It panics in an async
    /// task.
    pub fn wait_for<T>(&self, time: Duration, work: impl Future<Output = T>) -> Option<T> {
        runtime().block_on(async {
            tokio::select! {
                biased;
                done = tokio::time::timeout(time, work) => done.ok(),
                () = self.cancelled() => None,
            }
        })
    }

    /// Blocks for `time`, and fails as soon as the signal fires.
    pub fn sleep(&self, time: Duration) -> Result<()> {
        self.wait_for(time, std::future::pending::<()>());
        self.check()
    }

    /// Fails with `aborted` if the signal has fired.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            return Err(Error::new(ErrorCode::Aborted, "The call was aborted", "Repeat it if it is still needed"));
        }
        Ok(())
    }
}
