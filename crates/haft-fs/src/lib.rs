//! The file system as the tools see it.
//!
//! A caller turns a path into a *real* path with [`FileSystem::resolve`], checks that against the policy's
//! [`PathRule`]s, and hands it to the other methods. None of those follows a link in any part of the path. So if a
//! folder is swapped for a link after the check, the call fails and does not reach another file.
//!
//! A write has two steps. [`FileSystem::stage`] prepares it where nobody sees it, and [`StagedChange::commit`] makes it
//! in one step that can be rolled back. `haft-edit` builds its transactions from these.
//!
//! [`LocalDisk`] is this machine's disk, and can also [`watch`] folders. [`stores`] has the other back ends.
//! [`spelling`] deals with how systems write paths.

mod links;
mod local;
mod path_lock;
mod rule;
pub mod spelling;
pub mod stores;
mod temp_name;
pub mod watch;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use haft_base::{Error, ErrorCode};

pub use haft_base::ReadAt;
pub use local::{ExitGuard, LocalDisk};
pub use path_lock::PathLock;
pub use rule::PathRule;
pub use spelling::beneath;
pub use temp_name::TempName;

/// Files and folders by path. Every method blocks. A parameter named `real` must come from [`Self::resolve`].
pub trait FileSystem: Send + Sync {
    /// The absolute `path` with every link followed, dangling ones too. A missing tail is kept as it is.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf>;
    /// The metadata of what is at the path. For a link, that of the link itself.
    fn metadata(&self, real: &Path) -> io::Result<Metadata>;
    /// Opens a file for reading. It does not wait, even if a pipe is at the path.
    fn open(&self, real: &Path) -> io::Result<Box<dyn OpenFile>>;
    /// Opens a folder, to list it and to reach its entries by name.
    fn open_folder(&self, real: &Path) -> io::Result<Box<dyn Folder>>;
    /// The target of a link, as it is stored.
    fn read_link(&self, real: &Path) -> io::Result<PathBuf>;
    /// Opens a file and keeps other processes from changing it until the handle is dropped. Fails with
    /// [`io::ErrorKind::WouldBlock`] while one of them holds it.
    fn lock(&self, real: &Path) -> io::Result<Box<dyn OpenFile>>;
    /// Whether this process may change the file's content.
    fn is_writable(&self, real: &Path) -> bool;
    /// Prepares a change without making it visible. The new content is written now, so a full disk fails here.
    fn stage(&self, change: Change<'_>) -> io::Result<Box<dyn StagedChange>>;
    /// Creates one folder. Its parent must exist.
    fn create_folder(&self, real: &Path) -> io::Result<()>;
    /// Removes a folder, and fails if it holds anything.
    fn remove_empty_folder(&self, real: &Path) -> io::Result<()>;

    /// Puts a file or link in the place of another. Only recovery needs it: all else goes through [`Self::stage`].
    fn rename(&self, _from: &Path, _to: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Removes a file or link. Only recovery needs it.
    fn remove_file(&self, _real: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Makes the folder's entries survive a power cut.
    fn sync_folder(&self, _real: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Keeps the other calls of this process from changing the path. `None` while one of them holds it.
    fn lock_path(&self, real: &Path) -> Option<PathLock> {
        PathLock::try_acquire(path_lock::LOCAL_DISK_ID, real)
    }

    /// What `~` stands for.
    fn home(&self) -> Option<PathBuf> {
        std::env::home_dir()
    }

    /// Whether each request is a round trip to the host program, which makes [`Self::prefetch`] worth calling.
    fn is_remote(&self) -> bool {
        false
    }

    /// Fetches facts about many paths in one round trip, for the requests that follow. It never changes an answer.
    fn prefetch(&self, _what: Prefetch, _real: &[PathBuf]) {}

    /// Drops whatever this call has cached of the path, since something else may have changed it.
    fn forget_cached(&self, _real: &Path) {}

    /// Whether this is the machine's own disk, so that a path names the same file for a child process.
    fn is_local_disk(&self) -> bool {
        false
    }

    /// Starts a watcher. Only the local disk on Linux has one; elsewhere this fails with
    /// [`io::ErrorKind::Unsupported`].
    fn watcher(&self, _on_change: watch::OnChange) -> io::Result<Box<dyn watch::Watcher>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// What [`FileSystem::prefetch`] fetches.
#[derive(Clone, Copy)]
pub enum Prefetch {
    /// All that [`FileSystem::resolve`] needs for these paths.
    Resolving,
    /// The metadata of these paths.
    Metadata,
    /// The entries of these folders.
    Entries,
    /// The content of these files. Content from an earlier prefetch is dropped.
    Content,
}

/// A file that is open for reading.
pub trait OpenFile: ReadAt + Send + Sync {
    /// The metadata of this file, even if another one now has its path.
    fn metadata(&self) -> io::Result<Metadata>;

    /// Whether the handle keeps other processes out. [`FileSystem::lock`] also succeeds where there are no locks.
    fn is_locked(&self) -> bool {
        false
    }
}

/// An open folder.
pub trait Folder: Send + Sync {
    /// The entries, in no order. Call it once.
    fn entries(&self) -> io::Result<Vec<Entry>>;
    /// Opens the entry `name` for reading, unless it is a link.
    fn open(&self, name: &OsStr) -> io::Result<Box<dyn OpenFile>>;
    /// The metadata of the entry `name`. For a link, that of the link itself.
    fn metadata(&self, name: &OsStr) -> io::Result<Metadata>;
}

/// A change that is ready to be made. Dropping it removes its temporary files, and it can then no longer be rolled
/// back.
pub trait StagedChange {
    /// Makes the change. If the path no longer holds what was expected, it changes nothing and fails with
    /// [`io::ErrorKind::AlreadyExists`].
    fn commit(&mut self) -> io::Result<CommitMethod>;
    /// Undoes a successful commit.
    fn roll_back(&mut self) -> io::Result<()>;

    /// Gives up its descriptors and locks, so that any number of changes can wait to be committed.
    fn close_handles(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// How a change was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitMethod {
    /// In one step, so that no reader saw a part of it.
    Atomically,
    /// The file could not be renamed over, and was rewritten behind a backup.
    InPlace,
}

/// A change to one path, for [`FileSystem::stage`].
pub struct Change<'a> {
    /// The real path.
    pub path: &'a Path,
    /// What is there now, and its metadata when it was read. `None` creates the path.
    pub before: Option<(&'a Content, &'a Metadata)>,
    /// What is to be there. `None` deletes the path.
    pub after: Option<&'a Content>,
    /// The file whose owner and extended attributes the new content takes.
    pub attributes_from: Option<&'a Path>,
    /// Given if the change is one of several, so that its temporary files can be found after a kill.
    pub temp_name: Option<&'a TempName>,
}

/// What a path holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// A regular file.
    File {
        /// Its content.
        bytes: Arc<Vec<u8>>,
        /// Its permission bits. `None` for a new file, which gets the system's default.
        mode: Option<u32>,
    },
    /// A symbolic link.
    Link {
        /// Where it leads, as it is stored.
        target: PathBuf,
    },
}

impl Content {
    /// A file's bytes, or a link's target, as git counts them.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::File { bytes, .. } => bytes,
            Self::Link { target } => target.as_os_str().as_encoded_bytes(),
        }
    }

    /// A file's permission bits, if they are set.
    pub fn mode(&self) -> Option<u32> {
        match self {
            Self::File { mode, .. } => *mode,
            Self::Link { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "EntryKind")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum EntryKind {
    File,
    Folder,
    Link,
    /// A pipe, socket or device.
    Special,
}

impl EntryKind {
    /// The error for finding this kind of entry where a file was wanted.
    pub fn not_a_file_error(self, shown: &str) -> Error {
        if self == Self::Folder {
            let next = "Name a file; `ls` shows what the folder holds";
            return Error::new(ErrorCode::NotAFile, format!("{shown} is a folder"), next).with_reason("is-a-directory");
        }
        Error::new(ErrorCode::NotAFile, format!("{shown} is a pipe, socket or device"), "Name a regular file")
    }
}

/// An entry of a folder.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The name within the folder.
    pub name: OsString,
    /// What the entry is. A link is not followed.
    pub kind: EntryKind,
}

/// What a file system knows about a file, folder or link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    /// What it is.
    pub kind: EntryKind,
    /// Its size in bytes.
    pub size: u64,
    /// When the content was last written, in nanoseconds since 1970.
    pub modified: i128,
    /// When anything about it last changed, in the same unit. No program can set this time.
    pub changed: i128,
    /// Permission bits.
    pub mode: u32,
    /// How many names the file has.
    pub hard_links: u64,
    /// Device and inode. In a store: a hash of the file's version (0 if unknown), and a hash of its path.
    pub identity: (u64, u64),
}

impl Metadata {
    /// Whether the file may change again without its times changing. See [`is_recent`].
    pub fn is_recent(&self) -> bool {
        is_recent(self.changed)
    }
}

/// Whether a file changed so lately that another change could get the same time. Clocks of file systems tick in steps
/// of up to 10 ms, or of up to two whole seconds.
pub fn is_recent(changed: i128) -> bool {
    const SECOND: i128 = 1_000_000_000;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_nanos() as i128);
    let has_coarse_clock = changed % SECOND == 0;
    let margin = if has_coarse_clock { 3 * SECOND } else { SECOND / 20 };
    now - changed < margin
}

/// Whether the error says that nothing is at the path.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
