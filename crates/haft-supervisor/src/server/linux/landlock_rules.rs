//! A command's Landlock rules.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use haft_supervisor::{ABI_SCOPES, Access, Confinement, Grant};
use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetStatus, Scope, make_bitflags,
};

use super::mounts::open_path;
use super::root::DEVICES;
use crate::server::sys::Context;

const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{Execute | ReadFile | ReadDir});
const WRITE: BitFlags<AccessFs> = make_bitflags!(AccessFs::{
    WriteFile | Truncate | IoctlDev | Refer | RemoveDir | RemoveFile | MakeDir | MakeReg | MakeSock | MakeFifo | MakeSym
});
const DEVICE: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | WriteFile | Truncate | IoctlDev});

/// The newest ABI of this kernel, or 0.
pub fn kernel_abi() -> u8 {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: asking for the version takes a null pointer and reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    version.clamp(0, u8::MAX.into()) as u8
}

pub struct LandlockRules {
    ruleset: RulesetCreated,
    /// The rights that this ABI knows. Each is denied unless a rule allows it.
    handled: BitFlags<AccessFs>,
}

impl LandlockRules {
    pub fn new(abi: u8, confinement: Confinement, grants: &[Grant]) -> io::Result<Self> {
        let handled = AccessFs::from_all(ABI::from(i32::from(abi)));
        let mut ruleset = Ruleset::default().handle_access(handled).map_err(io::Error::other)?;
        if abi >= ABI_SCOPES {
            ruleset = ruleset.scope(Scope::AbstractUnixSocket | Scope::Signal).map_err(io::Error::other)?;
        }
        let mut rules = Self { ruleset: ruleset.create().map_err(io::Error::other)?, handled };

        for grant in grants {
            let rights = match grant.access {
                Access::List => AccessFs::ReadDir.into(),
                Access::Read => READ,
                Access::Write => WRITE,
                Access::Scratch => READ | WRITE | AccessFs::ResolveUnix,
            };
            let path = Path::new(&grant.path);
            open_path(path)
                .and_then(|found| rules.allow(found, rights))
                .context(|| format!("allowing {}", path.display()))?;
        }
        let system = match confinement {
            // These are the command's own.
            Confinement::Namespaces => vec![("/proc", READ), ("/dev/shm", READ | WRITE), ("/dev/pts", DEVICE)],
            // These are the host's. Runtimes need both, but not the lists of processes and of shared memory.
            _ => vec![("/proc", AccessFs::ReadFile.into()), ("/dev/shm", WRITE | AccessFs::ReadFile)],
        };
        for (path, rights) in DEVICES.map(|device| (device, DEVICE)).into_iter().chain(system) {
            if let Ok(found) = open_path(path) {
                rules.allow(found, rights)?;
            }
        }
        Ok(rules)
    }

    /// Another handle on the same rules in the kernel.
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { ruleset: self.ruleset.try_clone()?, ..*self })
    }

    pub fn allow_terminal(&self, terminal: BorrowedFd) -> io::Result<()> {
        self.try_clone()?.allow(terminal, DEVICE)
    }

    /// Adds a rule. The `landlock` crate drops the rights that only a folder can have from the rule for a file.
    fn allow(&mut self, target: impl AsFd, rights: BitFlags<AccessFs>) -> io::Result<()> {
        (&mut self.ruleset).add_rule(PathBeneath::new(target, rights & self.handled)).map_err(io::Error::other)?;
        Ok(())
    }

    /// Binds the process that calls it, and all of its descendants.
    pub fn enforce(&self) -> io::Result<()> {
        match self.ruleset.try_clone()?.restrict_self().map_err(io::Error::other)?.ruleset {
            RulesetStatus::NotEnforced => Err(io::Error::other("Landlock did not take hold")),
            _ => Ok(()),
        }
    }
}
