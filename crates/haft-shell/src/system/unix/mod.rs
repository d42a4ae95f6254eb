//! Linux and macOS.

mod supervisor;

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Access, Mode, OFlags};
use rustix::io::Errno;
pub(crate) use supervisor::Supervisor;

use crate::Environment;

/// A stream to a worker.
pub(crate) type Channel = std::os::unix::net::UnixStream;
pub(crate) type AsyncChannel = tokio::net::UnixStream;

/// A longer script goes into a file. Linux takes at most 128 KiB in one argument.
pub(crate) const MAX_SCRIPT_ARGUMENT_BYTES: usize = 100_000;
pub(crate) const HAS_TERMINALS: bool = true;
/// What programs here cannot do without, beyond the variables that every system has.
pub(crate) const NEEDED_VARIABLES: &[&str] = &[];

/// The error codes for having run out of descriptors, processes or memory.
pub(crate) const SHORTAGE_ERRORS: &[i32] = &[
    Errno::MFILE.raw_os_error(),
    Errno::NFILE.raw_os_error(),
    Errno::AGAIN.raw_os_error(),
    Errno::NOMEM.raw_os_error(),
];

pub(crate) fn channel_pair() -> io::Result<(Channel, Channel)> {
    Channel::pair()
}

/// Returns `path` if it is a file that can be executed.
pub fn executable_at(path: PathBuf) -> Option<PathBuf> {
    let metadata = fs::metadata(&path).ok()?;
    let is_executable = metadata.is_file() && metadata.permissions().mode() & 0o111 != 0;
    is_executable.then_some(path)
}

/// Where to look for a shell. The system's folders come first, because `PATH` often starts inside the project, where
/// a command can put a `bash`.
pub(crate) fn shell_folders(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    ["/bin", "/usr/bin"].map(PathBuf::from).into_iter().chain(environment.search_path())
}

/// The host's folder for temporary files.
pub fn temporary_folder(environment: &Environment) -> PathBuf {
    environment.path("TMPDIR").unwrap_or_else(|| "/tmp".into())
}

/// The system's folders for temporary files that this process may write, as real paths.
pub(crate) fn usual_temporary_folders() -> Vec<PathBuf> {
    let is_writable = |folder: &PathBuf| rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok();
    ["/tmp", "/var/tmp"].into_iter().filter_map(|folder| fs::canonicalize(folder).ok()).filter(is_writable).collect()
}

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(crate) fn create_link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// Opens a file that a command may have replaced. It does not wait on a FIFO, and fails if the last name is a link.
pub(crate) fn open_untrusted(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// The device, inode and mode. They differ for another file, and for other permissions.
pub(crate) fn identity(metadata: &Metadata) -> (u64, u64, u32) {
    (metadata.dev(), metadata.ino(), metadata.mode())
}

/// The time of the last change of any kind, in nanoseconds since 1970.
pub(crate) fn change_time(metadata: &Metadata) -> i128 {
    i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec())
}

pub(crate) fn is_socket(metadata: &Metadata) -> bool {
    metadata.file_type().is_socket()
}

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Call it before a read. A blocked read would also be woken, for nothing, when the other end takes what was sent to
/// it.
pub(crate) fn wait_until_readable(channel: &Channel) {
    // If this fails, the read that follows waits or reports the error.
    let _ = rustix::event::poll(&mut [PollFd::new(channel, PollFlags::IN)], None);
}

/// Whether the mounts have changed since the last call. `table` is an open `/proc/self/mountinfo`.
pub(crate) fn have_mounts_changed(table: &File) -> bool {
    rustix::event::poll(&mut [PollFd::new(table, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0)
}

/// Converts a name from the bytes that git stores.
pub(crate) fn os_string_from_bytes(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}
