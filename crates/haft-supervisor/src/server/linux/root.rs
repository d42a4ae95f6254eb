//! A command's own root folder: a read-only skeleton in memory, with what the policy allows mounted into it.
//! Whatever else the machine holds does not exist there.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use haft_supervisor::{FileSystemView, Mount, MountKind};
use rustix::fs::FileType::{self, Directory, RegularFile};
use rustix::fs::Mode;
use rustix::mount::{MountAttrFlags, MountPropagationFlags, UnmountFlags};
use rustix::thread::UnshareFlags;

use super::inaccessible::InaccessibleFolder;
use super::mounts::{attach, bind, create, make_read_only, open_path, open_path_in};
use super::namespaces::unshare;
use crate::server::sys::Context;

pub const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;
const NO_DEVICES: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NODEV;
const NO_ATTRIBUTES: MountAttrFlags = MountAttrFlags::empty();

/// What keeps commands out of the folders that a view hides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FolderHiding {
    /// Not even root can enter a hidden folder, or the view hides none.
    Complete,
    /// Only the mode of the placeholder does, so root must lose the capability that overrides modes.
    ByModeOnly,
}

/// Makes `view` the root of this process, which must be the first of its process namespace.
pub fn enter(view: &FileSystemView, inaccessible: &InaccessibleFolder) -> io::Result<FolderHiding> {
    unshare(UnshareFlags::NEWNS).context(|| "making a mount namespace")?;
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .context(|| "making mounts private")?;

    let inaccessible = inaccessible.open();
    let source = |mount| mount_source(mount, inaccessible.as_ref());
    let (root, mounts) = match view.mounts.split_first() {
        Some((whole_root, rest)) if whole_root.path == "/" => {
            (Root { tree: source(whole_root)?, is_skeleton: false }, rest)
        }
        _ => (Root { tree: empty_folder("755", NO_ATTRIBUTES)?, is_skeleton: true }, &view.mounts[..]),
    };
    // The new root is mounted on top of the old one. Absolute paths still start in the old one until the pivot.
    attach(&root.tree, open_path("/")?).context(|| "mounting the root")?;
    let devices = root.add_devices().context(|| "making /dev")?;
    for mount in mounts {
        let path = Path::new(&mount.path);
        let kind = if mount.is_folder { Directory } else { RegularFile };
        let attached = source(mount).and_then(|tree| attach(tree, root.mount_point(path, kind)?));
        attached.context(|| format!("mounting {}", path.display()))?;
    }
    for (path, target) in &view.links {
        root.link(Path::new(path), Path::new(target)).context(|| format!("linking {}", path.display()))?;
    }
    for folder in &view.folders {
        // A folder that is hidden or behind a link cannot be made, and need not be.
        let _ = root.mount_point(Path::new(folder), Directory);
    }
    for folder in &view.pinned {
        root.pin(Path::new(folder)).context(|| format!("pinning {}", folder.display()))?;
    }
    // Read-only, because root's id alone opens the kernel's settings for writing.
    let processes = create("proc", &[], READ_ONLY | NO_DEVICES | MountAttrFlags::MOUNT_ATTR_NOEXEC);
    processes
        .and_then(|tree| attach(tree, root.mount_point(Path::new("/proc"), Directory)?))
        .context(|| "mounting /proc")?;
    make_read_only(&devices)?;
    root.pivot().context(|| "changing the root")?;
    let hides_a_folder = mounts.iter().any(|mount| mount.kind == MountKind::Hidden && mount.is_folder);
    Ok(if hides_a_folder && inaccessible.is_none() { FolderHiding::ByModeOnly } else { FolderHiding::Complete })
}

/// What to mount for `mount`, not yet attached.
fn mount_source(mount: &Mount, inaccessible: Option<&OwnedFd>) -> io::Result<OwnedFd> {
    let devices = if Path::new(&mount.path).starts_with("/dev") { NO_ATTRIBUTES } else { NO_DEVICES };
    match mount.kind {
        MountKind::Writable => bind(open_path(&mount.path)?, devices),
        MountKind::ReadOnly => bind(open_path(&mount.path)?, devices | READ_ONLY),
        MountKind::Hidden if mount.is_folder => {
            inaccessible.map_or_else(|| empty_folder("000", READ_ONLY), |inaccessible| bind(inaccessible, READ_ONLY))
        }
        // A device where devices are forbidden cannot be opened even by root, who would read any empty file.
        MountKind::Hidden => bind(open_path("/dev/null")?, NO_DEVICES | READ_ONLY),
    }
}

fn empty_folder(mode: &str, attributes: MountAttrFlags) -> io::Result<OwnedFd> {
    create("tmpfs", &[("mode", mode)], attributes | NO_DEVICES).context(|| "making a folder in memory")
}

struct Root {
    tree: OwnedFd,
    /// False if the policy opens all of `/`, so that the root is the host's own and not a folder in memory.
    is_skeleton: bool,
}

impl Root {
    /// Finds `path` in the new root, and makes it if it is missing from a folder that is only in memory.
    fn mount_point(&self, path: &Path, kind: FileType) -> io::Result<OwnedFd> {
        let inside: PathBuf = Path::new(".").join(path.strip_prefix("/").unwrap_or(path));
        match (open_path_in(&self.tree, &inside), path.parent().zip(path.file_name())) {
            (Err(error), Some((parent, name))) if error.kind() == io::ErrorKind::NotFound => {
                let parent = self.skeleton_folder(parent)?;
                if kind == Directory {
                    rustix::fs::mkdirat(&parent, name, Mode::from(0o755))?;
                } else {
                    rustix::fs::mknodat(&parent, name, kind, Mode::from(0o444), 0)?;
                }
                open_path_in(&parent, name)
            }
            (found, _) => found,
        }
    }

    /// Finds or makes a folder in memory. Fails for a folder of the host's, where a placeholder would be left behind.
    fn skeleton_folder(&self, path: &Path) -> io::Result<OwnedFd> {
        let folder = self.mount_point(path, Directory)?;
        let device = |folder: &OwnedFd| rustix::fs::fstat(folder).map(|status| status.st_dev);
        let is_ours = (self.is_skeleton && device(&folder)? == device(&self.tree)?)
            || (path.starts_with("/dev") && device(&folder)? == device(&open_path_in(&self.tree, "dev")?)?);
        if is_ours { Ok(folder) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(rustix::fs::symlinkat(target, self.skeleton_folder(parent)?, name)?)
    }

    fn add_devices(&self) -> io::Result<OwnedFd> {
        let folder = empty_folder("755", NO_ATTRIBUTES)?;
        attach(&folder, self.mount_point(Path::new("/dev"), Directory)?)?;
        for device in DEVICES {
            // Reading and writing a device works on a read-only mount. Changing its mode does not.
            if let Ok(found) = open_path(device) {
                attach(bind(found, READ_ONLY)?, self.mount_point(Path::new(device), RegularFile)?)?;
            }
        }
        for (path, target) in DEVICE_LINKS {
            self.link(Path::new(path), Path::new(target))?;
        }
        attach(empty_folder("1777", NO_ATTRIBUTES)?, self.mount_point(Path::new("/dev/shm"), Directory)?)?;
        let terminals = create("devpts", &[("ptmxmode", "666"), ("mode", "620")], NO_ATTRIBUTES)?;
        attach(terminals, self.mount_point(Path::new("/dev/pts"), Directory)?)?;
        Ok(folder)
    }

    /// Keeps commands from renaming `folder`, by making it a mount point.
    ///
    /// That works through any bind mount of its parent. This uses one that `/proc` covers afterwards: if commands
    /// crossed the mount, moving files in and out of the folder would fail.
    fn pin(&self, folder: &Path) -> io::Result<()> {
        let (parent, name) = folder.parent().zip(folder.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let parent_view = bind(open_path(parent)?, READ_ONLY)?;
        attach(&parent_view, self.mount_point(Path::new("/proc"), Directory)?)?;
        attach(bind(open_path(folder)?, READ_ONLY)?, open_path_in(&parent_view, name)?)
    }

    fn pivot(self) -> io::Result<()> {
        if self.is_skeleton {
            make_read_only(&self.tree)?;
        }
        rustix::process::fchdir(&self.tree)?;
        rustix::process::pivot_root(".", ".")?;
        Ok(rustix::mount::unmount(".", UnmountFlags::DETACH)?)
    }
}
