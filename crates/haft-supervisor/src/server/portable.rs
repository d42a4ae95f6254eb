//! Unix systems other than Linux. The supervisor confines nothing there, and follows a command by its process group.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;

use haft_supervisor::{Command, Confinement, Ready, Setup, Stream, View};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::sys;

pub struct Sandbox;

impl Sandbox {
    pub fn enter(setup: &Setup) -> io::Result<Self> {
        if setup.confinement == Confinement::None { Ok(Self) } else { Err(io::Error::other("this tier needs Linux")) }
    }

    pub fn ready(&self) -> Ready {
        Ready { landlock_abi: 0, unix_sockets: true }
    }

    pub fn fork_keeper(&self) -> io::Result<Option<Pid>> {
        sys::fork()
    }

    pub fn prepare(&self, _: &View) -> io::Result<Cell> {
        Ok(Cell)
    }
}

pub struct Cell;

impl Cell {
    pub fn allow_terminal(&self, _: BorrowedFd) -> io::Result<()> {
        Ok(())
    }

    pub fn tree(&self, first: Pid) -> Tree {
        Tree(first)
    }

    pub fn lock(&self) -> io::Result<()> {
        Ok(())
    }
}

/// `before` runs in the new process.
pub fn spawn(command: &Command, before: impl Fn() -> io::Result<()>) -> io::Result<Pid> {
    // Closed by a successful exec, and else given the reason.
    let (mut reader, mut writer) = io::pipe()?;
    let Some(child) = sys::fork()? else {
        sys::exit_with(|| {
            let mut program = std::process::Command::new(&command.program);
            program.args(&command.args).env_clear().envs(&command.env);
            let error = before().err().unwrap_or_else(|| program.exec());
            writer.write_all(error.to_string().as_bytes())
        })
    };
    drop(writer);
    let mut failure = String::new();
    reader.read_to_string(&mut failure)?;
    if failure.is_empty() { Ok(child) } else { Err(io::Error::other(failure)) }
}

pub struct Tree(Pid);

impl Tree {
    /// Orphans go to the system here, so their end causes no signal.
    pub const NEEDS_POLLING: bool = true;

    pub fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.0, signal);
    }

    pub fn is_empty_without_children(&self) -> bool {
        test_kill_process_group(self.0).is_err()
    }
}

/// No record of the order of writes is to be had, so output keeps the order in which it is read.
pub enum WriteLog {}

impl WriteLog {
    pub fn watch(_: [BorrowedFd; 2]) -> Option<Self> {
        None
    }

    pub fn drain(&self, _: &mut Vec<Stream>) {}
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn kill_descendants_except(_: &HashSet<Pid>) {}

pub fn clear_folder(_: &Setup) {}
