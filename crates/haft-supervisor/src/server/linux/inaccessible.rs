//! The folder that is mounted over a hidden one. Root must not get into it either: it would find nothing there, and
//! git would record that every file had been deleted.
//!
//! Root's capabilities apply only to files whose owner is mapped in its user namespace. So this folder gets an owner
//! who is left out of the map.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, lchown};
use std::path::{Path, PathBuf};

use haft_supervisor::Setup;

use super::mounts::{open_path, open_path_in};

pub struct InaccessibleFolder(PathBuf);

impl InaccessibleFolder {
    pub fn of(setup: &Setup) -> Self {
        Self(Path::new(&setup.folder).join("closed"))
    }

    /// Creates the folder with no permissions. Only root, with the capability to change owners, can do that.
    pub fn create(&self, owner: u32) -> io::Result<()> {
        self.remove();
        DirBuilder::new().mode(0o0).create(&self.0)?;
        lchown(&self.0, Some(owner), None).inspect_err(|_| self.remove())
    }

    /// Opens the folder as a mount source. Returns `None` if this process can enter it, since a command then could too.
    pub fn open(&self) -> Option<OwnedFd> {
        let folder = open_path(&self.0).ok()?;
        match open_path_in(&folder, ".") {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Some(folder),
            _ => None,
        }
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir(&self.0);
    }
}
