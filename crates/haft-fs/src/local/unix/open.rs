//! Opens real paths, with the kernel refusing any link on the way.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Component, Path};

use rustix::fs::{self as sys, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::metadata_of;
use crate::Metadata;

/// `NONBLOCK` and `NOCTTY` make it harmless to meet a pipe or a terminal where a file was.
pub(crate) const SAFE_FLAGS: OFlags =
    OFlags::CLOEXEC.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::NOCTTY);
pub(crate) const READ: OFlags = OFlags::RDONLY.union(SAFE_FLAGS);

#[cfg(target_os = "linux")]
const TRAVERSE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC).union(OFlags::NOFOLLOW);
#[cfg(not(target_os = "linux"))]
const TRAVERSE: OFlags = READ.union(OFlags::DIRECTORY);

pub(crate) fn open_real(real: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    match sys::openat2(sys::CWD, real, flags, Mode::empty(), sys::ResolveFlags::NO_SYMLINKS) {
        // Kernels before 5.6 lack the call, and some containers' filters forbid it.
        Err(Errno::NOSYS | Errno::PERM) => {}
        result => return result.map_err(describe_open_error),
    }
    open_step_by_step(real, flags).map_err(describe_open_error)
}

/// Names a folder without opening it for reading.
pub(crate) fn folder_handle(real: &Path) -> io::Result<OwnedFd> {
    open_real(real, TRAVERSE)
}

/// Opens each part beneath the handle of the one before.
fn open_step_by_step(real: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    let mut names = real.components().filter(|part| *part != Component::RootDir).peekable();
    let mut handle = sys::open("/", if names.peek().is_some() { TRAVERSE } else { flags }, Mode::empty())?;
    while let Some(name) = names.next() {
        let flags = if names.peek().is_some() { TRAVERSE } else { flags };
        handle = sys::openat(&handle, name.as_os_str(), flags, Mode::empty())?;
    }
    Ok(handle)
}

fn describe_open_error(errno: Errno) -> io::Error {
    match errno {
        Errno::LOOP => io::Error::new(io::ErrorKind::PermissionDenied, "a part of the path has become a link"),
        other => other.into(),
    }
}

/// A name in a folder that is held open. Renaming or replacing a part of the path cannot redirect work on it.
pub(crate) struct PinnedPath {
    pub folder: OwnedFd,
    pub name: OsString,
}

impl PinnedPath {
    pub fn of(real: &Path) -> io::Result<Self> {
        let folder = folder_handle(real.parent().unwrap_or(real))?;
        Ok(Self { folder, name: real.file_name().unwrap_or(OsStr::new(".")).to_owned() })
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.metadata_of(&self.name)
    }

    pub fn metadata_of(&self, sibling: &OsStr) -> io::Result<Metadata> {
        Ok(metadata_of(&sys::statat(&self.folder, sibling, AtFlags::SYMLINK_NOFOLLOW)?))
    }

    pub fn remove(&self, sibling: &OsStr) -> rustix::io::Result<()> {
        sys::unlinkat(&self.folder, sibling, AtFlags::empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use haft_test_support::Tree;

    #[test]
    fn both_ways_of_opening_refuse_a_link_in_any_part() {
        let tree = Tree::new(&[("real/file", "text")]);
        std::os::unix::fs::symlink("real", tree.path("folder-link")).unwrap();
        std::os::unix::fs::symlink("file", tree.path("real/file-link")).unwrap();
        for (path, opens) in [("real/file", true), ("folder-link/file", false), ("real/file-link", false)] {
            assert_eq!(open_real(&tree.path(path), READ).is_ok(), opens, "{path}");
            assert_eq!(open_step_by_step(&tree.path(path), READ).is_ok(), opens, "{path}");
        }
    }
}
