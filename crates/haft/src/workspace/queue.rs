//! Makes calls that arrive together act as if they ran in the order of their arrival.
//!
//! A model sends several calls in one step, and expects each to see the changes of those before it. Which file a call
//! names is known only after following links, so there is one queue for the whole folder.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use tokio::sync::RwLock;

use haft_base::WeakPool;

/// The queue of each folder, by the workspace's queue id and the folder.
static QUEUES: WeakPool<(u64, PathBuf), RwLock<()>> = WeakPool::new();

/// How a tool's calls are ordered against the other calls in their folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallOrder {
    /// Waits for earlier changes and reads, and later ones wait for it.
    Changes,
    /// Waits for earlier changes, and later changes wait for it.
    Reads,
    /// Waits for earlier changes, but no call waits for it. For work that may take long.
    Follows,
    /// Uses no files, and never waits.
    Free,
}

/// Keeps later calls waiting until it is dropped. It is `None` for a call that no other waits for.
pub type QueueGuard = Option<Box<dyn Send>>;

/// A call's position in its folder's queue.
pub enum QueueTurn {
    /// The call may run at once.
    Ready(QueueGuard),
    /// The call may run when the future is ready. Dropping the future leaves the queue.
    Waiting(Pin<Box<dyn Future<Output = QueueGuard> + Send>>),
}

impl QueueTurn {
    /// Joins the queue at once, without blocking.
    pub(super) fn take(queue_id: u64, cwd: &Path, order: CallOrder) -> Self {
        let queue = QUEUES.get_or_insert_with((queue_id, cwd.to_owned()), RwLock::default);
        let mut turn = Box::pin(wait_for_turn(queue, order));
        // Tokio's lock is fair, and a future joins its queue when it is first polled.
        match turn.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(guard) => Self::Ready(guard),
            Poll::Pending => Self::Waiting(turn),
        }
    }
}

async fn wait_for_turn(queue: Arc<RwLock<()>>, order: CallOrder) -> QueueGuard {
    match order {
        CallOrder::Changes => Some(Box::new(queue.write_owned().await)),
        CallOrder::Reads => Some(Box::new(queue.read_owned().await)),
        CallOrder::Follows => {
            let _released_at_once = queue.read().await;
            None
        }
        CallOrder::Free => None,
    }
}

#[cfg(test)]
mod tests {
    use super::CallOrder::{Changes, Follows, Free, Reads};
    use super::*;

    /// Which of these calls may run at once, if they arrive in this order and none has ended.
    fn runs_at_once<const N: usize>(orders: [CallOrder; N]) -> [bool; N] {
        let queue_id = crate::workspace::unique_id();
        let turns = orders.map(|order| QueueTurn::take(queue_id, Path::new("/project"), order));
        turns.each_ref().map(|turn| matches!(turn, QueueTurn::Ready(_)))
    }

    #[test]
    fn reads_run_together_but_never_pass_a_waiting_change() {
        assert_eq!(runs_at_once([Reads, Reads, Changes, Reads, Free]), [true, true, false, false, true]);
    }

    #[test]
    fn long_work_waits_for_changes_and_holds_none_up() {
        assert_eq!(runs_at_once([Follows, Changes, Follows]), [true, true, false]);
    }
}
