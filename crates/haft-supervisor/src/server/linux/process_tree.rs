//! Finding every process that a command started, also those that left its session.

use std::collections::{HashMap, HashSet};
use std::{fs, io};

use rustix::process::{Pid, Signal, getpid, kill_process};

/// How a worker reaches all processes of its command.
pub enum ProcessTree {
    /// The worker is the first process of a namespace that holds nothing else.
    Namespace,
    /// The worker adopts orphans, so all of them stay its descendants.
    Descendants,
}

impl ProcessTree {
    pub const NEEDS_POLLING: bool = false;

    pub fn signal(&self, signal: Signal) {
        match self {
            Self::Namespace => {
                assert!(getpid().is_init(), "outside a namespace this would signal the whole machine");
                // SAFETY: the call reads no memory.
                unsafe { libc::kill(-1, signal.as_raw()) };
            }
            Self::Descendants => signal_descendants(signal, &HashSet::new()),
        }
    }

    /// Whether no process is left once the worker has no children. That always holds here, since it adopts orphans.
    pub fn is_empty_without_children(&self) -> bool {
        true
    }
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(getpid()))?)
}

/// Kills every descendant of this process, except those in `spared` and their descendants.
pub fn kill_descendants_except(spared: &HashSet<Pid>) {
    signal_descendants(Signal::KILL, spared);
}

fn signal_descendants(signal: Signal, spared: &HashSet<Pid>) {
    let mut children = children_by_parent();
    let mut pending = children.remove(&getpid()).unwrap_or_default();
    while let Some(pid) = pending.pop() {
        if !spared.contains(&pid) {
            let _ = kill_process(pid, signal);
            pending.extend(children.remove(&pid).unwrap_or_default());
        }
    }
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let pid_and_parent = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read(entry.path().join("stat")).ok()?;
        // The name in brackets may hold anything. The state and the parent follow it.
        let fields = str::from_utf8(&status[memchr::memrchr(b')', &status)? + 1..]).ok()?;
        Some((pid, Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)?))
    };
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for (pid, parent) in fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(pid_and_parent) {
        children.entry(parent).or_default().push(pid);
    }
    children
}
