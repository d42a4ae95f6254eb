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
pub use supervisor::Supervisor;

use crate::Environment;

/// A stream to a keeper.
pub type Channel = std::os::unix::net::UnixStream;
pub type AsyncChannel = tokio::net::UnixStream;

/// A longer script goes into a file. Linux takes at most 128 KiB in one argument.
pub const MAX_SCRIPT_ARGUMENT_BYTES: usize = 100_000;
pub const HAS_TERMINALS: bool = true;
/// What programs here cannot do without, beyond the variables that every system has.
pub const NEEDED_VARIABLES: &[&str] = &[];

/// The error codes for having run out of descriptors, processes or memory.
pub const SHORTAGE_ERRORS: &[i32] = &[
    Errno::MFILE.raw_os_error(),
    Errno::NFILE.raw_os_error(),
    Errno::AGAIN.raw_os_error(),
    Errno::NOMEM.raw_os_error(),
];

pub fn channel_pair() -> io::Result<(Channel, Channel)> {
    Channel::pair()
}

/// The program that a shell would run for `path`.
pub fn program_at(path: PathBuf) -> Option<PathBuf> {
    fs::metadata(&path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0).then_some(path)
}

/// The system's folders come first: `PATH` often starts inside the project, where a command can put a `bash`.
pub fn shell_folders(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    ["/bin", "/usr/bin"].map(PathBuf::from).into_iter().chain(environment.search_path())
}

pub fn temporary_folder(environment: &Environment) -> PathBuf {
    environment.path("TMPDIR").unwrap_or_else(|| "/tmp".into())
}

/// The system's folders for temporary files that this process may write, as real paths.
pub fn usual_temporary_folders() -> Vec<PathBuf> {
    let is_writable = |folder: &PathBuf| rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok();
    ["/tmp", "/var/tmp"].into_iter().filter_map(|folder| fs::canonicalize(folder).ok()).filter(is_writable).collect()
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn create_link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// Never waits and follows no link, whatever a command has put at `path`.
pub fn open_warily(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// Differs for another file, and for other permissions.
pub fn identity(found: &Metadata) -> (u64, u64, u32) {
    (found.dev(), found.ino(), found.mode())
}

/// The time of the last change of any kind, in nanoseconds since 1970.
pub fn changed(found: &Metadata) -> i128 {
    i128::from(found.ctime()) * 1_000_000_000 + i128::from(found.ctime_nsec())
}

pub fn is_socket(found: &Metadata) -> bool {
    found.file_type().is_socket()
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// A blocked read would also be woken, for nothing, when the other end takes what was sent to it.
pub fn wait_until_readable(channel: &Channel) {
    let _ = rustix::event::poll(&mut [PollFd::new(channel, PollFlags::IN)], None);
}

/// The kernel tells of a change to its table of mounts once.
pub fn have_mounts_changed(table: &File) -> bool {
    rustix::event::poll(&mut [PollFd::new(table, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0)
}

/// A name as git stores it.
pub fn name_from(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}
