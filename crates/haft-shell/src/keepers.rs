//! Building a command's root takes longer than running a small command. So a keeper whose command has left no process
//! behind waits for the next one, and gets it if that one's plan is the same to the last inode.

use std::fs::File;
use std::io;
use std::sync::Arc;

use haft_supervisor::{Order, View, frame};
use parking_lot::Mutex;

use super::sandbox::{Plan, Tier};
use super::system::{Channel, Supervisor, have_mounts_changed};

const MAX_IDLE: usize = 4;

/// What a keeper was prepared for.
#[derive(Clone, PartialEq, Eq)]
pub struct Fit {
    plan: Option<Arc<Plan>>,
    /// A keeper does not see what the host mounts or unmounts later.
    mount_changes: u64,
}

pub struct Keepers {
    supervisor: Arc<Supervisor>,
    tier: Option<Tier>,
    mount_table: Option<File>,
    idle: Mutex<Idle>,
}

struct Idle {
    /// That of the latest command. All of `channels` have it.
    fit: Fit,
    channels: Vec<Channel>,
    is_closed: bool,
}

impl Keepers {
    pub fn new(supervisor: Arc<Supervisor>, tier: Option<Tier>) -> Self {
        let mount_table = (tier == Some(Tier::Namespaces)).then(|| File::open("/proc/self/mountinfo").ok()).flatten();
        let idle = Idle { fit: Fit { plan: None, mount_changes: 0 }, channels: Vec::new(), is_closed: false };
        Self { supervisor, tier, mount_table, idle: Mutex::new(idle) }
    }

    /// The channel to a keeper that is ready for `plan`.
    pub fn take(&self, plan: &Option<Arc<Plan>>) -> io::Result<(Channel, Fit)> {
        let mut idle = self.idle.lock();
        let mount_changes =
            idle.fit.mount_changes + u64::from(self.mount_table.as_ref().is_some_and(have_mounts_changed));
        let fit = Fit { plan: plan.clone(), mount_changes };
        if idle.fit != fit {
            (idle.fit, idle.channels) = (fit, Vec::new());
        }
        let (waiting, fit) = (idle.channels.pop(), idle.fit.clone());
        drop(idle);
        if let Some(channel) = waiting {
            return Ok((channel, fit));
        }
        let view = plan.as_ref().zip(self.tier).map_or_else(View::default, |(plan, tier)| plan.view(tier));
        let channel = self.supervisor.keeper()?;
        frame::write(&channel, &Order::Prepare(view))?;
        Ok((channel, fit))
    }

    pub fn put_back(&self, channel: Channel, fit: &Fit) {
        let mut idle = self.idle.lock();
        if !idle.is_closed && idle.channels.len() < MAX_IDLE && idle.fit == *fit {
            idle.channels.push(channel);
        }
    }

    /// After one has failed, since the others that wait are no better.
    pub fn dismiss(&self) {
        self.idle.lock().channels.clear();
    }

    pub fn close(&self) {
        self.idle.lock().is_closed = true;
        self.dismiss();
    }
}
