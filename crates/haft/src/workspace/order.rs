//! Makes calls that arrive together act as if in the order of their arrival.
//!
//! A model sends several calls in one step and expects each to see the changes of those before it. Which file a call
//! names is only known after following links, so the queue is for the whole folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tokio::sync::RwLock;

/// How a tool's calls line up with the calls around them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Runs alone among the changes and reads.
    Changes,
    /// Waits for earlier changes, and later changes wait for it.
    Reads,
    /// Waits for earlier changes, and holds nothing up. For work that may take long.
    Follows,
    /// Has nothing to do with files.
    Free,
}

/// Keeps later calls waiting until it is dropped.
pub type Hold = Option<Box<dyn Send>>;

pub enum Turn {
    Now(Hold),
    Later(Pin<Box<dyn Future<Output = Hold> + Send>>),
}

impl Turn {
    /// Takes a place in the queue at once, without blocking.
    pub fn take(workspace: u64, cwd: &Path, order: Order) -> Self {
        let queue = queue(workspace, cwd);
        let mut turn = Box::pin(async move {
            match order {
                Order::Changes => Some(Box::new(queue.write_owned().await) as Box<dyn Send>),
                Order::Reads => Some(Box::new(queue.read_owned().await) as Box<dyn Send>),
                Order::Follows => {
                    drop(queue.read().await);
                    None
                }
                Order::Free => None,
            }
        });
        // Tokio's lock is fair, and the first poll is what joins its queue.
        match turn.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(hold) => Self::Now(hold),
            Poll::Pending => Self::Later(turn),
        }
    }
}

fn queue(workspace: u64, cwd: &Path) -> Arc<RwLock<()>> {
    type Queues = BTreeMap<(u64, PathBuf), Weak<RwLock<()>>>;
    static QUEUES: Mutex<Queues> = Mutex::new(BTreeMap::new());
    let mut queues = QUEUES.lock();
    let key = (workspace, cwd.to_owned());
    queues.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = Arc::default();
        queues.insert(key, Arc::downgrade(&queue));
        queue
    })
}
