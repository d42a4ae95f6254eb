//! The folder that is mounted over a hidden one. Root must not get into it either: it would find nothing there, and
//! git would record that every file had been deleted.
//!
//! Root's rights reach only the files whose owner its user namespace knows, so this one's owner is left out of it.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, lchown};
use std::path::{Path, PathBuf};

use haft_supervisor::Setup;

use super::mounts::{locate, locate_in};

pub struct ClosedFolder(PathBuf);

impl ClosedFolder {
    pub fn of(setup: &Setup) -> Self {
        Self(Path::new(&setup.folder).join("closed"))
    }

    /// Fails for all but a root that may give files away.
    pub fn create(&self, owner: u32) -> io::Result<()> {
        self.remove();
        DirBuilder::new().mode(0o0).create(&self.0)?;
        lchown(&self.0, Some(owner), None).inspect_err(|_| self.remove())
    }

    /// `None` unless it keeps out this process, which has every right that a command can have.
    pub fn locate(&self) -> Option<OwnedFd> {
        let folder = locate(&self.0).ok()?;
        locate_in(&folder, ".").is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied).then_some(folder)
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir(&self.0);
    }
}
