//! Unix systems other than Linux. The supervisor confines nothing there, and follows a command by its process group.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;

use haft_supervisor::{Command, Confinement, FileSystemView, SandboxFeatures, Setup, Stream};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::sys;

pub struct Sandbox;

impl Sandbox {
    pub fn enter(setup: &Setup) -> io::Result<Self> {
        if setup.confinement == Confinement::None { Ok(Self) } else { Err(io::Error::other("this tier needs Linux")) }
    }

    pub fn features(&self) -> SandboxFeatures {
        SandboxFeatures { landlock_abi: 0, unix_sockets: true }
    }

    pub fn fork_worker(&self) -> io::Result<Option<Pid>> {
        sys::fork()
    }

    pub fn prepare(&self, _: &FileSystemView) -> io::Result<PreparedSandbox> {
        Ok(PreparedSandbox)
    }
}

pub struct PreparedSandbox;

impl PreparedSandbox {
    pub fn allow_terminal(&self, _: BorrowedFd) -> io::Result<()> {
        Ok(())
    }

    pub fn process_tree(&self, first: Pid) -> ProcessTree {
        ProcessTree(first)
    }

    pub fn confine(&self) -> io::Result<()> {
        Ok(())
    }
}

/// Starts `command`. `before_exec` runs in the new process.
pub fn spawn(command: &Command, before_exec: impl Fn() -> io::Result<()>) -> io::Result<Pid> {
    // A successful exec closes this pipe. If it fails, the child writes the reason there.
    let (mut reader, mut writer) = io::pipe()?;
    let Some(child) = sys::fork()? else {
        sys::exit_with(|| {
            let mut program = std::process::Command::new(&command.program);
            program.args(&command.args).env_clear().envs(&command.env);
            let error = match before_exec() {
                Ok(()) => program.exec(),
                Err(error) => error,
            };
            writer.write_all(error.to_string().as_bytes())
        })
    };
    drop(writer);
    let mut failure = String::new();
    reader.read_to_string(&mut failure)?;
    if failure.is_empty() { Ok(child) } else { Err(io::Error::other(failure)) }
}

/// A command's process group.
pub struct ProcessTree(Pid);

impl ProcessTree {
    /// Orphans go to the system here, so their end causes no signal.
    pub const NEEDS_POLLING: bool = true;

    pub fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.0, signal);
    }

    pub fn is_empty_without_children(&self) -> bool {
        test_kill_process_group(self.0).is_err()
    }
}

/// These systems do not tell the order of writes, so output keeps the order in which it is read.
pub enum WriteLog {}

impl WriteLog {
    pub fn watch(_stdout: BorrowedFd, _stderr: BorrowedFd) -> Option<Self> {
        None
    }

    pub fn drain(&self, _: &mut Vec<Stream>) {}
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn kill_descendants_except(_: &HashSet<Pid>) {}

pub fn release_folder(_: &Setup) {}
