//! Confinement on Linux, in three steps.
//!
//! 1. [`Sandbox::enter`], once: the namespaces and the system-call filter that all commands share.
//! 2. [`Sandbox::prepare`], in each worker: its own root folder and Landlock rules.
//! 3. [`PreparedSandbox::confine`], in the command's process just before it starts: the rules take hold, and privileges
//!    go.

mod inaccessible;
mod landlock_rules;
mod mounts;
mod namespaces;
mod process_tree;
mod root;
mod seccomp;
mod spawn;
mod write_log;

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;

use haft_supervisor::{
    ABI_NAMED_SOCKETS, ABI_REFER, ABI_SCOPES, ABI_TRUNCATE, Confinement, FileSystemView, SandboxFeatures, Setup, frame,
};
use rustix::process::{DumpableBehavior, Pid, WaitOptions};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::sys::{self, Context};
use inaccessible::InaccessibleFolder;
use landlock_rules::LandlockRules;
pub use namespaces::release_folder;
pub use process_tree::{ProcessTree, adopt_orphans, kill_descendants_except};
use root::FolderHiding;
pub use spawn::spawn;
pub use write_log::WriteLog;

/// Without these, root could not work in a project that another user owns.
const FILE_CAPABILITIES: CapabilitySet =
    CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);

/// The confinement that all commands of this supervisor share.
pub struct Sandbox {
    confinement: Confinement,
    features: SandboxFeatures,
    inaccessible: InaccessibleFolder,
}

impl Sandbox {
    /// Confines the supervisor itself, and checks that a command could be confined too.
    pub fn enter(setup: &Setup) -> io::Result<Self> {
        let confinement = setup.confinement;
        let inaccessible = InaccessibleFolder::of(setup);
        let abi = landlock_rules::kernel_abi().min(setup.max_landlock_abi).min(ABI_NAMED_SOCKETS);
        let features = match confinement {
            Confinement::None => {
                return Ok(Self {
                    confinement,
                    inaccessible,
                    features: SandboxFeatures { landlock_abi: 0, unix_sockets: true },
                });
            }
            Confinement::Landlock if abi == 0 => return Err(io::Error::other("the kernel has no Landlock")),
            Confinement::Landlock => SandboxFeatures { landlock_abi: abi, unix_sockets: abi >= ABI_NAMED_SOCKETS },
            Confinement::Namespaces => {
                namespaces::enter(setup)?;
                SandboxFeatures {
                    // The first ABI forbids every move between folders, and mounts alone confine better than that.
                    landlock_abi: if abi >= ABI_REFER { abi } else { 0 },
                    // Abstract sockets belong to the network, so no mount hides the host's.
                    unix_sockets: !setup.host_network || abi >= ABI_SCOPES,
                }
            }
        };
        seccomp::apply_shared(setup, features).context(|| "filtering system calls")?;
        let sandbox = Self { confinement, features, inaccessible };
        sandbox.self_test()?;
        Ok(sandbox)
    }

    /// Some systems grant namespaces and then refuse what is done in them, so only a trial shows that a tier works.
    fn self_test(&self) -> io::Result<()> {
        let (ours, theirs) = UnixStream::pair()?;
        let Some(worker) = self.fork_worker().context(|| "making a process namespace")? else {
            sys::exit_with(|| {
                let outcome = self.prepare(&FileSystemView::default()).and_then(|prepared| prepared.confine());
                frame::write(&theirs, &outcome.map_err(|error| error.to_string()))
            })
        };
        drop(theirs);
        let outcome = frame::read::<Result<(), String>>(&ours);
        rustix::process::waitpid(Some(worker), WaitOptions::empty())?;
        outcome?.map_err(io::Error::other)
    }

    pub fn features(&self) -> SandboxFeatures {
        self.features
    }

    /// Returns the worker's id in the supervisor, and `None` in the worker.
    pub fn fork_worker(&self) -> io::Result<Option<Pid>> {
        if self.confinement == Confinement::Namespaces { namespaces::fork_as_init() } else { sys::fork() }
    }

    /// Builds the root folder and the Landlock rules for the commands of the worker that calls it.
    pub fn prepare(&self, view: &FileSystemView) -> io::Result<PreparedSandbox> {
        let mut root_capabilities = FILE_CAPABILITIES;
        match self.confinement {
            Confinement::Namespaces => {
                let hiding = root::enter(view, &self.inaccessible)?;
                if hiding == FolderHiding::ByModeOnly {
                    root_capabilities.remove(CapabilitySet::DAC_OVERRIDE);
                }
            }
            Confinement::Landlock | Confinement::None => adopt_orphans()?,
        }
        let abi = self.features.landlock_abi;
        let rules = if abi > 0 { Some(LandlockRules::new(abi, self.confinement, &view.grants)?) } else { None };
        // The worker has privileges that its command lacks, so the command must not be able to take it over.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        Ok(PreparedSandbox { confinement: self.confinement, abi, rules, root_capabilities })
    }
}

/// What remains to be done to confine a command.
pub struct PreparedSandbox {
    confinement: Confinement,
    abi: u8,
    rules: Option<LandlockRules>,
    root_capabilities: CapabilitySet,
}

impl PreparedSandbox {
    /// Lets the command use `terminal`. The rule cannot be taken back, so the worker must run no later command.
    pub fn allow_terminal(&self, terminal: BorrowedFd) -> io::Result<()> {
        self.rules.as_ref().map_or(Ok(()), |rules| rules.allow_terminal(terminal))
    }

    pub fn process_tree(&self, _first: Pid) -> ProcessTree {
        if self.confinement == Confinement::Namespaces { ProcessTree::Namespace } else { ProcessTree::Descendants }
    }

    /// Confines the process that calls it, for good.
    pub fn confine(&self) -> io::Result<()> {
        if self.confinement == Confinement::None {
            return Ok(());
        }
        if let Some(rules) = &self.rules {
            rules.enforce()?;
        }
        if self.confinement == Confinement::Landlock && self.abi < ABI_TRUNCATE {
            seccomp::forbid_truncation_by_name()?;
        }
        drop_capabilities(self.root_capabilities)
    }
}

/// Drops all capabilities, except that root keeps `root_capabilities`.
///
/// The seccomp filter has set `no_new_privs`, so no program that is started can win any back.
fn drop_capabilities(root_capabilities: CapabilitySet) -> io::Result<()> {
    let kept = if rustix::process::geteuid().is_root() {
        rustix::thread::capabilities(None)?.permitted & root_capabilities
    } else {
        CapabilitySet::empty()
    };
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
