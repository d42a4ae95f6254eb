//! A command's own root folder: a read-only skeleton in memory, with what the policy allows mounted into it.
//! Whatever else the machine holds does not exist there.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use haft_supervisor::{Mount, MountKind, View};
use rustix::fs::FileType::{self, Directory, RegularFile};
use rustix::fs::Mode;
use rustix::mount::{MountAttrFlags, MountPropagationFlags, UnmountFlags};
use rustix::thread::UnshareFlags;

use super::closed::ClosedFolder;
use super::mounts::{attach, create, duplicate, freeze, locate, locate_in};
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
const PLAIN: MountAttrFlags = MountAttrFlags::empty();

/// Makes `view` the root of this process, which must be the first of its process namespace.
/// Tells whether a hidden folder would be open to root.
pub fn enter(view: &View, closed: &ClosedFolder) -> io::Result<bool> {
    unshare(UnshareFlags::NEWNS).context(|| "making a mount namespace")?;
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .context(|| "making mounts private")?;

    let closed = closed.locate();
    let source = |mount| source(mount, closed.as_ref());
    let (root, mounts) = match view.mounts.split_first() {
        Some((everything, rest)) if everything.path == "/" => {
            (Root { tree: source(everything)?, is_skeleton: false }, rest)
        }
        _ => (Root { tree: empty_folder("755", PLAIN)?, is_skeleton: true }, &view.mounts[..]),
    };
    // Mounted on top of the old root, the new one hides nothing: absolute paths still start beneath it.
    attach(&root.tree, locate("/")?).context(|| "mounting the root")?;
    let devices = root.add_devices().context(|| "making /dev")?;
    for mount in mounts {
        let path = Path::new(&mount.path);
        let kind = if mount.is_folder { Directory } else { RegularFile };
        let attached = source(mount).and_then(|tree| attach(tree, root.place(path, kind)?));
        attached.context(|| format!("mounting {}", path.display()))?;
    }
    for (path, target) in &view.links {
        root.link(Path::new(path), Path::new(target)).context(|| format!("linking {}", path.display()))?;
    }
    for folder in &view.folders {
        // A folder that is hidden or behind a link cannot be made, and need not be.
        let _ = root.place(Path::new(folder), Directory);
    }
    for folder in &view.pinned {
        root.pin(Path::new(folder)).context(|| format!("pinning {}", folder.display()))?;
    }
    // Read-only, because root's id alone opens the kernel's settings for writing.
    let processes = create("proc", &[], READ_ONLY | NO_DEVICES | MountAttrFlags::MOUNT_ATTR_NOEXEC);
    processes.and_then(|tree| attach(tree, root.place(Path::new("/proc"), Directory)?)).context(|| "mounting /proc")?;
    freeze(&devices)?;
    root.switch().context(|| "changing the root")?;
    Ok(closed.is_none() && mounts.iter().any(|mount| mount.kind == MountKind::Hidden && mount.is_folder))
}

fn source(mount: &Mount, closed: Option<&OwnedFd>) -> io::Result<OwnedFd> {
    let devices = if Path::new(&mount.path).starts_with("/dev") { PLAIN } else { NO_DEVICES };
    match mount.kind {
        MountKind::Writable => duplicate(locate(&mount.path)?, devices),
        MountKind::ReadOnly => duplicate(locate(&mount.path)?, devices | READ_ONLY),
        MountKind::Hidden if mount.is_folder => {
            closed.map_or_else(|| empty_folder("000", READ_ONLY), |closed| duplicate(closed, READ_ONLY))
        }
        // A device where devices are forbidden cannot be opened even by root, who would read any empty file.
        MountKind::Hidden => duplicate(locate("/dev/null")?, NO_DEVICES | READ_ONLY),
    }
}

fn empty_folder(mode: &str, attributes: MountAttrFlags) -> io::Result<OwnedFd> {
    create("tmpfs", &[("mode", mode)], attributes | NO_DEVICES).context(|| "making a folder in memory")
}

struct Root {
    tree: OwnedFd,
    is_skeleton: bool,
}

impl Root {
    /// Finds `path` in the new root, and makes it if it is missing from a folder that is only in memory.
    fn place(&self, path: &Path, kind: FileType) -> io::Result<OwnedFd> {
        let inside: PathBuf = Path::new(".").join(path.strip_prefix("/").unwrap_or(path));
        match (locate_in(&self.tree, &inside), path.parent().zip(path.file_name())) {
            (Err(error), Some((parent, name))) if error.kind() == io::ErrorKind::NotFound => {
                let parent = self.skeleton_folder(parent)?;
                if kind == Directory {
                    rustix::fs::mkdirat(&parent, name, Mode::from(0o755))?;
                } else {
                    rustix::fs::mknodat(&parent, name, kind, Mode::from(0o444), 0)?;
                }
                locate_in(&parent, name)
            }
            (found, _) => found,
        }
    }

    /// Fails for a folder of the host's, where a placeholder would be left behind.
    fn skeleton_folder(&self, path: &Path) -> io::Result<OwnedFd> {
        let folder = self.place(path, Directory)?;
        let device = |folder: &OwnedFd| rustix::fs::fstat(folder).map(|status| status.st_dev);
        let is_ours = (self.is_skeleton && device(&folder)? == device(&self.tree)?)
            || (path.starts_with("/dev") && device(&folder)? == device(&locate_in(&self.tree, "dev")?)?);
        if is_ours { Ok(folder) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(rustix::fs::symlinkat(target, self.skeleton_folder(parent)?, name)?)
    }

    fn add_devices(&self) -> io::Result<OwnedFd> {
        let folder = empty_folder("755", PLAIN)?;
        attach(&folder, self.place(Path::new("/dev"), Directory)?)?;
        for device in DEVICES {
            // Reading and writing a device works on a read-only mount. Changing its mode does not.
            if let Ok(found) = locate(device) {
                attach(duplicate(found, READ_ONLY)?, self.place(Path::new(device), RegularFile)?)?;
            }
        }
        for (path, target) in DEVICE_LINKS {
            self.link(Path::new(path), Path::new(target))?;
        }
        attach(empty_folder("1777", PLAIN)?, self.place(Path::new("/dev/shm"), Directory)?)?;
        let terminals = create("devpts", &[("ptmxmode", "666"), ("mode", "620")], PLAIN)?;
        attach(terminals, self.place(Path::new("/dev/pts"), Directory)?)?;
        Ok(folder)
    }

    /// A mount point cannot be renamed, through whichever view it was mounted on. This one is made in a view that
    /// `/proc` then covers, because a mount that commands crossed would make moving files in and out of it fail.
    fn pin(&self, folder: &Path) -> io::Result<()> {
        let (parent, name) = folder.parent().zip(folder.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let unseen = duplicate(locate(parent)?, READ_ONLY)?;
        attach(&unseen, self.place(Path::new("/proc"), Directory)?)?;
        attach(duplicate(locate(folder)?, READ_ONLY)?, locate_in(&unseen, name)?)
    }

    fn switch(self) -> io::Result<()> {
        if self.is_skeleton {
            freeze(&self.tree)?;
        }
        rustix::process::fchdir(&self.tree)?;
        rustix::process::pivot_root(".", ".")?;
        Ok(rustix::mount::unmount(".", UnmountFlags::DETACH)?)
    }
}
