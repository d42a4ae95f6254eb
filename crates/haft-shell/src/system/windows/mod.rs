//! Windows, which has no sandbox. Its workers are threads of the host, and a job object holds each command's processes.

mod job;
mod supervisor;
mod worker;

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

pub(crate) use supervisor::Supervisor;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OPEN_REPARSE_POINT;

use crate::Environment;
use haft_fs::beneath;
use haft_fs::spelling::case_folded;

/// A stream to a worker.
pub(crate) type Channel = std::net::TcpStream;
pub(crate) type AsyncChannel = tokio::net::TcpStream;

/// Every script goes into a file. Git's bash splits its command line by rules of its own, which lose backslashes.
pub(crate) const MAX_SCRIPT_ARGUMENT_BYTES: usize = 0;
/// The error codes for having run out of handles or memory: too many open files, not enough memory, out of memory, no
/// system resources, and the commitment limit.
pub(crate) const SHORTAGE_ERRORS: &[i32] = &[4, 8, 14, 1450, 1455];
pub(crate) const HAS_TERMINALS: bool = false;
/// What programs here cannot do without, beyond the variables that every system has.
pub(crate) const NEEDED_VARIABLES: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "NUMBER_OF_PROCESSORS",
    "OS",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
    "WINDIR",
];

/// Windows has no pairs of sockets, so this is a connection over loopback.
pub(crate) fn channel_pair() -> io::Result<(Channel, Channel)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let ours = Channel::connect(listener.local_addr()?)?;
    loop {
        // Another process may have connected first, and must not get to send requests.
        let (theirs, peer) = listener.accept()?;
        if peer == ours.local_addr()? {
            ours.set_nodelay(true)?;
            theirs.set_nodelay(true)?;
            return Ok((ours, theirs));
        }
    }
}

/// The program that a shell would run for `path`. npm puts a file with no extension beside each `.cmd`, for bash alone.
pub fn executable_at(path: PathBuf) -> Option<PathBuf> {
    const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];
    let has_extension =
        path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)));
    let completed = EXTENSIONS.map(|extension| path.with_added_extension(extension));
    if has_extension && path.is_file() {
        return Some(path);
    }
    completed.into_iter().find(|path| path.is_file())
}

/// Git's bash comes first. The `bash` in Windows' own folders starts a Linux machine, whose paths are others.
pub(crate) fn shell_folders(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let inside = |name: &str, folder: &str| environment.path(name).map(|path| path.join(folder));
    let usual = [inside("PROGRAMFILES", "Git"), inside("LOCALAPPDATA", r"Programs\Git")].into_iter().flatten();
    // `git` is in the installation's `cmd`, `bin` or `mingw64\bin`.
    let with_git = environment.search_path().filter(|folder| folder.join("git.exe").is_file());
    let on_path = with_git.flat_map(|folder| folder.ancestors().skip(1).take(2).map(PathBuf::from).collect::<Vec<_>>());
    let installations = usual.chain(on_path).filter(|folder| folder.join(r"usr\bin\bash.exe").is_file());

    let launchers = [environment.path("SYSTEMROOT"), inside("LOCALAPPDATA", r"Microsoft\WindowsApps")];
    let others = environment.search_path().filter(move |folder| {
        !launchers.iter().flatten().any(|launcher| beneath(&case_folded(folder), &case_folded(launcher)).is_some())
    });
    installations.map(|folder| folder.join("bin")).chain(others)
}

/// The host's folder for temporary files.
pub fn temporary_folder(_: &Environment) -> PathBuf {
    std::env::temp_dir()
}

/// Windows has no second choice: the system's temporary folder is open to other users.
pub(crate) fn usual_temporary_folders() -> Vec<PathBuf> {
    Vec::new()
}

/// The folder is private because it lies in the user's own temporary folder.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

// The rest serves the sandbox's plans, which compile here but are never made.

pub(crate) fn create_link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_dir(target, path)
}

pub(crate) fn open_untrusted(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path)
}

pub(crate) fn identity(metadata: &Metadata) -> (u64, u64, u32) {
    (0, metadata.creation_time(), metadata.file_attributes())
}

pub(crate) fn change_time(metadata: &Metadata) -> i128 {
    metadata
        .modified()
        .ok()
        .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
        .map_or(0, |age| age.as_nanos() as i128)
}

pub(crate) fn is_socket(_: &Metadata) -> bool {
    false
}

pub(crate) fn is_root() -> bool {
    false
}

/// A read that follows waits just as well here.
pub(crate) fn wait_until_readable(_: &Channel) {}

pub(crate) fn have_mounts_changed(_: &File) -> bool {
    false
}

pub(crate) fn os_string_from_bytes(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}
