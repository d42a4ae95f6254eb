//! The file system as the tools see it.
//!
//! A caller turns a path into a *real* path with [`FileSystem::resolve`], checks that against the policy, and hands
//! it to the other methods. None of those follows a link in any part of the path, so a folder that was swapped for a
//! link after the check makes the call fail instead of leading elsewhere.

mod links;
mod local;
mod lock_table;
mod rule;
mod spare_name;
pub mod spelling;
pub mod stores;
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
pub use lock_table::PathLock;
pub use rule::Rule;
pub use spare_name::SpareName;
pub use spelling::beneath;

pub trait FileSystem: Send + Sync {
    /// The absolute `path` with every link followed, dangling ones too. A missing tail is kept as it is.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf>;
    fn metadata(&self, real: &Path) -> io::Result<Metadata>;
    /// Never blocks, whatever is at the path.
    fn open(&self, real: &Path) -> io::Result<Box<dyn OpenFile>>;
    fn open_folder(&self, real: &Path) -> io::Result<Box<dyn Folder>>;
    fn read_link(&self, real: &Path) -> io::Result<PathBuf>;
    /// Opens a file and keeps other processes from changing it until the handle is dropped. Fails with
    /// [`io::ErrorKind::WouldBlock`] while one of them holds it.
    fn lock(&self, real: &Path) -> io::Result<Box<dyn OpenFile>>;
    /// Whether this process may change the file's content.
    fn is_writable(&self, real: &Path) -> bool;
    /// Does all of a change that can be done unseen, such as taking up the space.
    fn stage(&self, change: Change<'_>) -> io::Result<Box<dyn Staged>>;
    fn create_folder(&self, real: &Path) -> io::Result<()>;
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
        PathLock::try_acquire(0, real)
    }

    /// What `~` stands for.
    fn home(&self) -> Option<PathBuf> {
        std::env::home_dir()
    }

    /// Whether each request is a round trip, which makes [`Self::expect`] worth calling.
    fn is_distant(&self) -> bool {
        false
    }

    /// Says what is about to be asked, so that it can be fetched in one go.
    fn expect(&self, _need: Need, _real: &[PathBuf]) {}

    /// Drops whatever this call has cached of the path, since something else may have changed it.
    fn forget_cached(&self, _real: &Path) {}

    /// Whether a path means the same here as in every other file system that says so.
    fn is_this_machine(&self) -> bool {
        false
    }

    fn watcher(&self, _on_change: watch::OnChange) -> io::Result<Box<dyn watch::Watcher>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[derive(Clone, Copy)]
pub enum Need {
    Resolving,
    Metadata,
    Entries,
    /// It takes the place of the content that was expected before.
    Content,
}

pub trait OpenFile: ReadAt + Send + Sync {
    fn metadata(&self) -> io::Result<Metadata>;

    /// Whether the handle keeps other processes out. [`FileSystem::lock`] also succeeds where there are no locks.
    fn is_locked(&self) -> bool {
        false
    }
}

pub trait Folder: Send + Sync {
    /// The entries, in no order. Call it once.
    fn entries(&self) -> io::Result<Vec<Entry>>;
    fn open(&self, name: &OsStr) -> io::Result<Box<dyn OpenFile>>;
    fn metadata(&self, name: &OsStr) -> io::Result<Metadata>;
}

/// A change that is ready to be made. Dropping it clears away whatever it kept for committing or rolling back.
pub trait Staged {
    /// Fails with [`io::ErrorKind::AlreadyExists`], and changes nothing, if the path no longer holds what was expected.
    fn commit(&mut self) -> io::Result<Committed>;
    /// Undoes a successful commit.
    fn roll_back(&mut self) -> io::Result<()>;

    /// Gives up its descriptors and locks, so that any number of changes can wait to be committed.
    fn close_handles(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committed {
    Atomically,
    /// The file could not be renamed over, and was rewritten behind a backup.
    InPlace,
}

pub struct Change<'a> {
    pub path: &'a Path,
    /// What is there now, and its metadata when it was read.
    pub before: Option<(&'a Content, &'a Metadata)>,
    pub after: Option<&'a Content>,
    /// The file whose owner and extended attributes the new content takes.
    pub heir_of: Option<&'a Path>,
    /// Given if the change is one of several, so that its temporary files can be found after a kill.
    pub spare_name: Option<&'a SpareName>,
}

/// What a path holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// `mode` is `None` for a new file, which gets the system's default.
    File {
        bytes: Arc<Vec<u8>>,
        mode: Option<u32>,
    },
    Link {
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
pub enum Kind {
    File,
    Folder,
    Link,
    /// A pipe, socket or device.
    Special,
}

impl Kind {
    /// The error for finding this where a file was wanted.
    pub fn is_no_file(self, shown: &str) -> Error {
        let (what, next) = match self {
            Self::Folder => ("a folder", "Name a file; `ls` shows what the folder holds"),
            _ => ("a pipe, socket or device", "Name a regular file"),
        };
        Error::new(ErrorCode::NotAFile, format!("{shown} is {what}"), next)
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: OsString,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata {
    pub kind: Kind,
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: i128,
    /// The same for the last change of any kind, which no program can set.
    pub changed: i128,
    /// Permission bits.
    pub mode: u32,
    pub hard_links: u64,
    /// Device and inode.
    pub identity: (u64, u64),
}

impl Metadata {
    pub fn is_recent(&self) -> bool {
        is_recent(self.changed)
    }
}

/// Whether a file changed so lately that another change could get the same time. Clocks of file systems tick in steps
/// of up to 10 ms, or of up to two whole seconds.
pub fn is_recent(changed: i128) -> bool {
    const SECOND: i128 = 1_000_000_000;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_nanos() as i128);
    now - changed < if changed % SECOND == 0 { 3 * SECOND } else { SECOND / 20 }
}

/// Whether the error says that nothing is at the path.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
