//! Mounts as descriptors. No path is followed through a link, so a running command cannot redirect one.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags};

use crate::server::sys;

/// Opens `path` with `O_PATH`. Fails if any part of it is a link.
pub fn open_path(path: impl AsRef<Path>) -> io::Result<OwnedFd> {
    open_path_in(CWD, path)
}

/// Like [`open_path`], starting from `folder`.
pub fn open_path_in(folder: impl AsFd, path: impl AsRef<Path>) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    Ok(rustix::fs::openat2(folder, path.as_ref(), flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// A new file system, not yet attached anywhere.
pub fn create(kind: &str, options: &[(&str, &str)], attributes: MountAttrFlags) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (key, value) in options {
        mount::fsconfig_set_string(&context, *key, *value)?;
    }
    mount::fsconfig_create(&context)?;
    Ok(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes | MountAttrFlags::MOUNT_ATTR_NOSUID)?)
}

/// A bind mount of `source` and the mounts beneath it, not yet attached anywhere.
pub fn bind(source: impl AsFd, attributes: MountAttrFlags) -> io::Result<OwnedFd> {
    let whole = OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_RECURSIVE;
    let tree = mount::open_tree(source, "", whole | OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
    if !attributes.is_empty() {
        set_attributes(&tree, attributes, libc::AT_RECURSIVE)?;
    }
    Ok(tree)
}

/// Mounts `tree` on `target`.
pub fn attach(tree: impl AsFd, target: impl AsFd) -> io::Result<()> {
    let by_descriptor = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(tree, "", target, "", by_descriptor)?)
}

/// Makes one mount read-only, and not those beneath it.
pub fn make_read_only(tree: &OwnedFd) -> io::Result<()> {
    set_attributes(tree, MountAttrFlags::MOUNT_ATTR_RDONLY, 0)
}

fn set_attributes(tree: &OwnedFd, attributes: MountAttrFlags, depth: libc::c_int) -> io::Result<()> {
    // The kernel's `mount_attr`: what to set, what to clear, the propagation, and a user namespace.
    let change: [u64; 4] = [attributes.bits().into(), 0, 0, 0];
    let flags = libc::AT_EMPTY_PATH | depth;
    // SAFETY: the path and the structure outlive the call, and the size is the structure's.
    sys::check(unsafe {
        libc::syscall(libc::SYS_mount_setattr, tree.as_raw_fd(), c"".as_ptr(), flags, &change, size_of_val(&change))
    })?;
    Ok(())
}
