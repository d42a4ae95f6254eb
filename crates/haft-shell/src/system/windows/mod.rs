//! Windows, which has no sandbox. Its keepers are threads of the host, and a job object holds each command's processes.

mod job;
mod keeper;
mod supervisor;

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

pub use supervisor::Supervisor;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OPEN_REPARSE_POINT;

use crate::Environment;
use haft_fs::beneath;
use haft_fs::spelling::folded;

/// A stream to a keeper.
pub type Channel = std::net::TcpStream;
pub type AsyncChannel = tokio::net::TcpStream;

/// Every script goes into a file. Git's bash splits its command line by rules of its own, which lose backslashes.
pub const MAX_SCRIPT_ARGUMENT_BYTES: usize = 0;
/// The error codes for having run out of handles or memory: too many open files, not enough memory, out of memory, no
/// system resources, and the commitment limit.
pub const SHORTAGE_ERRORS: &[i32] = &[4, 8, 14, 1450, 1455];
pub const HAS_TERMINALS: bool = false;
/// What programs here cannot do without, beyond the variables that every system has.
pub const NEEDED_VARIABLES: &[&str] = &[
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
pub fn channel_pair() -> io::Result<(Channel, Channel)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let near = Channel::connect(listener.local_addr()?)?;
    loop {
        // Another process may have connected first, and must not get to give orders.
        let (far, peer) = listener.accept()?;
        if peer == near.local_addr()? {
            near.set_nodelay(true)?;
            far.set_nodelay(true)?;
            return Ok((near, far));
        }
    }
}

/// The program that a shell would run for `path`. npm puts a file with no extension beside each `.cmd`, for bash alone.
pub fn program_at(path: PathBuf) -> Option<PathBuf> {
    const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];
    let is_whole = path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)));
    let completed = EXTENSIONS.map(|extension| path.with_added_extension(extension));
    is_whole.then_some(path).into_iter().chain(completed).find(|path| path.is_file())
}

/// Git's bash comes first. The `bash` in Windows' own folders starts a Linux machine, whose paths are others.
pub fn shell_folders(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let inside = |name: &str, folder: &str| environment.path(name).map(|path| path.join(folder));
    let usual = [inside("PROGRAMFILES", "Git"), inside("LOCALAPPDATA", r"Programs\Git")].into_iter().flatten();
    // `git` is in the installation's `cmd`, `bin` or `mingw64\bin`.
    let with_git = environment.search_path().filter(|folder| folder.join("git.exe").is_file());
    let on_path = with_git.flat_map(|folder| folder.ancestors().skip(1).take(2).map(PathBuf::from).collect::<Vec<_>>());
    let installations = usual.chain(on_path).filter(|folder| folder.join(r"usr\bin\bash.exe").is_file());

    let launchers = [environment.path("SYSTEMROOT"), inside("LOCALAPPDATA", r"Microsoft\WindowsApps")];
    let others = environment.search_path().filter(move |folder| {
        !launchers.iter().flatten().any(|launcher| beneath(&folded(folder), &folded(launcher)).is_some())
    });
    installations.map(|folder| folder.join("bin")).chain(others)
}

pub fn temporary_folder(_: &Environment) -> PathBuf {
    std::env::temp_dir()
}

/// The system's own is open to other users, so there is none besides the user's.
pub fn usual_temporary_folders() -> Vec<PathBuf> {
    Vec::new()
}

/// For a folder in the temporary one, which is the user's own.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

// The rest serves the sandbox's plans, which compile here but are never made.

pub fn create_link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_dir(target, path)
}

pub fn open_warily(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(FILE_FLAG_OPEN_REPARSE_POINT).open(path)
}

pub fn identity(found: &Metadata) -> (u64, u64, u32) {
    (0, found.creation_time(), found.file_attributes())
}

pub fn changed(found: &Metadata) -> i128 {
    found.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0, |age| age.as_nanos() as i128)
}

pub fn is_socket(_: &Metadata) -> bool {
    false
}

pub fn is_root() -> bool {
    false
}

/// A read that follows waits just as well here.
pub fn wait_until_readable(_: &Channel) {}

pub fn have_mounts_changed(_: &File) -> bool {
    false
}

pub fn name_from(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}
