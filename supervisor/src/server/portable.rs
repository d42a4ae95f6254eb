//! Unix systems other than Linux. The supervisor confines nothing there, and follows a command by its process group.

use std::collections::HashSet;
use std::io;
use std::os::fd::BorrowedFd;

use haft_supervisor::{Confinement, Ready, Setup, Stream, View};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

pub struct Sandbox;

impl Sandbox {
    pub fn enter(setup: &Setup) -> io::Result<Self> {
        if setup.confinement == Confinement::None { Ok(Self) } else { Err(io::Error::other("this tier needs Linux")) }
    }

    pub fn ready(&self) -> Ready {
        Ready { landlock_abi: 0, unix_sockets: true }
    }

    pub fn fork_keeper(&self) -> io::Result<Option<Pid>> {
        super::sys::fork()
    }

    pub fn prepare(&self, _: &View) -> io::Result<Cell> {
        Ok(Cell)
    }
}

pub struct Cell;

impl Cell {
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn allow_terminal(&mut self, _: BorrowedFd) -> io::Result<()> {
        Ok(())
    }

    pub fn tree(&self) -> fn(Pid) -> Tree {
        Tree
    }

    pub fn lock(&mut self) -> io::Result<()> {
        Ok(())
    }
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

pub fn remove_overlays(_: &Setup) {}
