//! Idle workers.
//!
//! Building a command's root folder takes longer than running a small command. So a worker whose command has left no
//! process behind waits for the next one. It gets that command only if the plans are equal, down to the inodes.

use std::fs::File;
use std::io;
use std::sync::Arc;

use haft_supervisor::{FileSystemView, WorkerRequest, frame};
use parking_lot::Mutex;
use tracing::{debug, warn};

use crate::sandbox::{Plan, Tier};
use crate::system::{Channel, Supervisor, have_mounts_changed};

const MAX_IDLE_WORKERS: usize = 4;

/// What a worker was prepared for. It can run only commands with an equal key.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct PoolKey {
    plan: Option<Arc<Plan>>,
    /// How often the host's mounts have changed. A worker does not see what the host mounts or unmounts later.
    mount_changes: u64,
}

/// A worker that is out of the pool.
pub(crate) struct Worker {
    pub channel: Channel,
    pub key: PoolKey,
}

/// The idle workers of one supervisor.
pub(crate) struct WorkerPool {
    supervisor: Arc<Supervisor>,
    tier: Option<Tier>,
    /// Only the namespaces tier copies the host's mounts, so only it watches them.
    mount_table: Option<File>,
    idle: Mutex<IdleWorkers>,
}

struct IdleWorkers {
    /// The key of the latest command. All of `channels` were prepared for it.
    key: PoolKey,
    channels: Vec<Channel>,
    is_closed: bool,
}

impl WorkerPool {
    pub fn new(supervisor: Arc<Supervisor>, tier: Option<Tier>) -> Self {
        let mut mount_table = None;
        if tier == Some(Tier::Namespaces) {
            match File::open("/proc/self/mountinfo") {
                Ok(file) => mount_table = Some(file),
                Err(error) => warn!(%error, "cannot watch the host's mounts, so idle workers may miss a new one"),
            }
        }
        let idle =
            IdleWorkers { key: PoolKey { plan: None, mount_changes: 0 }, channels: Vec::new(), is_closed: false };
        Self { supervisor, tier, mount_table, idle: Mutex::new(idle) }
    }

    /// Returns an idle worker that was prepared for `plan`, or else a new one.
    pub fn take(&self, plan: Option<&Arc<Plan>>) -> io::Result<Worker> {
        let mut idle = self.idle.lock();
        let mounts_changed = self.mount_table.as_ref().is_some_and(have_mounts_changed);
        let key = PoolKey { plan: plan.cloned(), mount_changes: idle.key.mount_changes + u64::from(mounts_changed) };
        if idle.key != key {
            debug!(mounts_changed, dropped_workers = idle.channels.len(), "the sandbox plan differs from the last");
            idle.key = key;
            idle.channels.clear();
        }
        // The pool's own copy shares its plan with the pool, so that later comparisons are quick.
        let key = idle.key.clone();
        if let Some(channel) = idle.channels.pop() {
            return Ok(Worker { channel, key });
        }
        drop(idle);

        let view = match (plan, self.tier) {
            (Some(plan), Some(tier)) => plan.view(tier),
            _ => FileSystemView::default(),
        };
        let channel = self.supervisor.start_worker()?;
        debug!(mounts = view.mounts.len(), rules = view.grants.len(), "started a worker");
        frame::write(&channel, &WorkerRequest::Prepare(view))?;
        Ok(Worker { channel, key })
    }

    /// Keeps `worker` for another command, or else drops it, which ends its process.
    pub fn put_back(&self, worker: Worker) {
        let mut idle = self.idle.lock();
        if !idle.is_closed && idle.channels.len() < MAX_IDLE_WORKERS && idle.key == worker.key {
            idle.channels.push(worker.channel);
        }
    }

    /// Ends the idle workers. Call it when one has failed, since the others were prepared in the same way.
    pub fn clear(&self) {
        self.idle.lock().channels.clear();
    }

    /// Ends the idle workers, and keeps none from now on.
    pub fn close(&self) {
        self.idle.lock().is_closed = true;
        self.clear();
    }
}
