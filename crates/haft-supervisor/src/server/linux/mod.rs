//! Confinement on Linux, in three steps.
//!
//! 1. [`Sandbox::enter`], once: the namespaces and the system-call filter that all commands share.
//! 2. [`Sandbox::prepare`], in each keeper: its own root folder and Landlock rules.
//! 3. [`Cell::lock`], in the command's process just before it starts: the rules take hold, and privileges go.

mod closed;
mod mounts;
mod namespaces;
mod root;
mod rules;
mod seccomp;
mod spawn;
mod tree;
mod write_log;

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;

use haft_supervisor::{ABI_NAMED_SOCKETS, ABI_REFER, ABI_SCOPES, ABI_TRUNCATE, Confinement, Ready, Setup, View, frame};
use rustix::process::{DumpableBehavior, Pid, WaitOptions};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::sys::{self, Context};
use closed::ClosedFolder;
pub use namespaces::clear_folder;
use rules::Rules;
pub use spawn::spawn;
pub use tree::{Tree, adopt_orphans, kill_descendants_except};
pub use write_log::WriteLog;

/// Without these, root could not work in a project that another user owns.
const OVER_FILES: CapabilitySet = CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);

pub struct Sandbox {
    confinement: Confinement,
    ready: Ready,
    closed: ClosedFolder,
}

impl Sandbox {
    pub fn enter(setup: &Setup) -> io::Result<Self> {
        let (confinement, closed) = (setup.confinement, ClosedFolder::of(setup));
        let abi = rules::kernel_abi().min(setup.max_landlock_abi).min(ABI_NAMED_SOCKETS);
        let ready = match confinement {
            Confinement::None => {
                return Ok(Self { confinement, closed, ready: Ready { landlock_abi: 0, unix_sockets: true } });
            }
            Confinement::Landlock if abi == 0 => return Err(io::Error::other("the kernel has no Landlock")),
            Confinement::Landlock => Ready { landlock_abi: abi, unix_sockets: abi >= ABI_NAMED_SOCKETS },
            Confinement::Namespaces => {
                namespaces::enter(setup)?;
                Ready {
                    // The first ABI forbids every move between folders, and mounts alone confine better than that.
                    landlock_abi: if abi >= ABI_REFER { abi } else { 0 },
                    // Abstract sockets belong to the network, so no mount hides the host's.
                    unix_sockets: !setup.host_network || abi >= ABI_SCOPES,
                }
            }
        };
        seccomp::apply_shared(setup, ready).context(|| "filtering system calls")?;
        let sandbox = Self { confinement, ready, closed };
        sandbox.rehearse()?;
        Ok(sandbox)
    }

    /// Some systems grant namespaces and then refuse what is done in them, so only a trial shows that a tier works.
    fn rehearse(&self) -> io::Result<()> {
        let (ours, theirs) = UnixStream::pair()?;
        let Some(keeper) = self.fork_keeper().context(|| "making a process namespace")? else {
            sys::exit_with(|| {
                let outcome = self.prepare(&View::default()).and_then(|cell| cell.lock());
                frame::write(&theirs, &outcome.map_err(|error| error.to_string()))
            })
        };
        drop(theirs);
        let outcome = frame::read::<Result<(), String>>(&ours);
        rustix::process::waitpid(Some(keeper), WaitOptions::empty())?;
        outcome?.map_err(io::Error::other)
    }

    pub fn ready(&self) -> Ready {
        self.ready
    }

    pub fn fork_keeper(&self) -> io::Result<Option<Pid>> {
        if self.confinement == Confinement::Namespaces { namespaces::fork_as_init() } else { sys::fork() }
    }

    pub fn prepare(&self, view: &View) -> io::Result<Cell> {
        let mut roots_rights = OVER_FILES;
        match self.confinement {
            Confinement::Namespaces => {
                let hides_by_mode_alone = root::enter(view, &self.closed)?;
                roots_rights.set(CapabilitySet::DAC_OVERRIDE, !hides_by_mode_alone);
            }
            Confinement::Landlock | Confinement::None => adopt_orphans()?,
        }
        let abi = self.ready.landlock_abi;
        let rules = (abi > 0).then(|| Rules::new(abi, self.confinement, &view.grants)).transpose()?;
        // The keeper has privileges that its command lacks, so the command must not be able to take it over.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        Ok(Cell { confinement: self.confinement, abi, rules, roots_rights })
    }
}

/// What remains to be done to confine a command.
pub struct Cell {
    confinement: Confinement,
    abi: u8,
    rules: Option<Rules>,
    roots_rights: CapabilitySet,
}

impl Cell {
    /// It stays allowed for the keeper's later commands, so there must be none.
    pub fn allow_terminal(&self, terminal: BorrowedFd) -> io::Result<()> {
        self.rules.as_ref().map_or(Ok(()), |rules| rules.allow_terminal(terminal))
    }

    pub fn tree(&self, _first: Pid) -> Tree {
        if self.confinement == Confinement::Namespaces { Tree::Namespace } else { Tree::Descendants }
    }

    pub fn lock(&self) -> io::Result<()> {
        if self.confinement == Confinement::None {
            return Ok(());
        }
        if let Some(rules) = &self.rules {
            rules.enforce()?;
        }
        if self.confinement == Confinement::Landlock && self.abi < ABI_TRUNCATE {
            seccomp::forbid_truncation_by_name()?;
        }
        drop_capabilities(self.roots_rights)
    }
}

/// The filter has set `no_new_privs`, so no program that is started can win any back.
fn drop_capabilities(roots_rights: CapabilitySet) -> io::Result<()> {
    let kept = if rustix::process::geteuid().is_root() {
        rustix::thread::capabilities(None)?.permitted & roots_rights
    } else {
        CapabilitySet::empty()
    };
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
