//! File systems other than this machine's disk.
//!
//! Each is a [`Store`]: whole files by path, with no handles and no locks. For the length of one call, a
//! [`StoreFileSystem`] makes a [`FileSystem`](super::FileSystem) of it. [`MemoryStore`] lives in this process.
//! [`HostStore`] (the `fs` option) and [`SdkSandbox`] live in the host program, and are reached through a
//! [`HostClient`].

mod file_system;
mod host_client;
mod host_store;
mod memory;
mod sandbox;
mod staged;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use file_system::StoreFileSystem;
pub use host_client::HostClient;
pub use host_store::{HostFsCapabilities, HostStore};
pub use memory::MemoryStore;
pub use sandbox::{SdkSandbox, shell_word};

use super::EntryKind;
use haft_base::{Error, ErrorCode};

/// The mode of a file whose store has no modes.
const DEFAULT_MODE: u32 = 0o644;

/// A file's whole content, which is shared and not copied.
pub type SharedBytes = Arc<Vec<u8>>;
/// The result of a request to a store.
pub type StoreResult<T> = Result<T, StoreError>;

/// A back end that holds whole files by path.
///
/// Paths are absolute and real. A method that takes several returns a result for each, in the same order.
pub trait Store: Send + Sync {
    /// Describes each path. A link is not followed.
    fn stat(&self, paths: &[PathBuf]) -> Vec<StoreResult<Stat>>;
    /// Lists each folder, in no order.
    fn list(&self, folders: &[PathBuf]) -> Vec<StoreResult<Vec<ListedEntry>>>;
    /// Reads each file whole. A path comes with the size that it last had, so that small files can be fetched together.
    fn read(&self, files: &[(PathBuf, u64)]) -> Vec<StoreResult<SharedBytes>>;
    /// Creates or overwrites a file. With no `mode`, a file keeps its own or gets the default.
    fn write(&self, path: &Path, bytes: &SharedBytes, mode: Option<u32>) -> StoreResult<()>;
    /// Creates one folder. Its parent must exist.
    fn create_folder(&self, path: &Path) -> StoreResult<()>;
    /// Removes a file, a link, or a folder that the caller has found empty.
    fn remove(&self, path: &Path, kind: EntryKind) -> StoreResult<()>;
    /// Moves a file, and replaces any file at `to`.
    fn rename(&self, from: &Path, to: &Path) -> StoreResult<()>;
    /// What this store can do.
    fn properties(&self) -> StoreProperties;

    /// Creates a symbolic link.
    fn create_link(&self, _path: &Path, _target: &Path) -> StoreResult<()> {
        Err(StoreError::new(io::ErrorKind::Unsupported, ErrorCode::Unsupported, "this file system cannot make links"))
    }

    /// Whether [`Self::remove`] works. If not, a deletion or a move is refused before anything changes.
    fn can_remove(&self) -> bool {
        true
    }

    /// Runs `work`, which is a check and a change. A store that has a lock keeps all other changes out meanwhile.
    fn exclusively(&self, work: &mut dyn FnMut() -> StoreResult<()>) -> StoreResult<()> {
        work()
    }
}

/// What a store can do, and how it is best used.
#[derive(Clone, Default)]
pub struct StoreProperties {
    /// Equal for all stores that reach the same files. It is never 0, which stands for this machine's disk.
    pub id: u64,
    /// Whether new content is written beside its file, and then renamed over it.
    pub writes_by_rename: bool,
    /// Whether the store can hold symbolic links.
    pub has_links: bool,
    /// Whether each request is a round trip.
    pub is_remote: bool,
    /// What `~` stands for.
    pub home: Option<PathBuf>,
}

/// What a store knows about one path.
#[derive(Clone, Debug)]
pub struct Stat {
    /// What is at the path.
    pub kind: EntryKind,
    /// Its size in bytes.
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: i128,
    /// Permission bits.
    pub mode: u32,
    /// A tag that changes whenever the content does, if the store has one.
    pub version: Option<String>,
    /// Where a link leads.
    pub target: Option<PathBuf>,
    /// The owner and the group, in any form that can be compared. Empty if the store does not tell.
    pub owner: String,
    /// How many names the file has.
    pub hard_links: u64,
}

impl Stat {
    fn of_kind(kind: EntryKind) -> Self {
        Self {
            kind,
            size: 0,
            modified: 0,
            mode: DEFAULT_MODE,
            version: None,
            target: None,
            owner: String::new(),
            hard_links: 1,
        }
    }
}

/// An entry of a folder, with as much as the listing told of it.
pub struct ListedEntry {
    /// The name within the folder.
    pub name: OsString,
    /// What the entry is, if the listing said.
    pub kind: Option<EntryKind>,
    /// Its metadata, if the listing had it.
    pub stat: Option<Stat>,
}

/// Like an [`io::Error`], but it can be cloned, and so cached.
#[derive(Clone, Debug)]
pub struct StoreError {
    /// The kind of the [`io::Error`] that it becomes.
    pub kind: io::ErrorKind,
    /// Replaces the usual wording for its kind.
    error: Option<Box<Error>>,
    message: Option<String>,
}

impl StoreError {
    fn new(kind: io::ErrorKind, code: ErrorCode, cause: impl Into<String>) -> Self {
        Self::from_error(kind, Error::new(code, cause, "Try another way, and tell the user"))
    }

    fn from_error(kind: io::ErrorKind, error: Error) -> Self {
        Self { kind, error: Some(error.into()), message: None }
    }

    fn with_message(kind: io::ErrorKind, message: String) -> Self {
        Self { kind, error: None, message: Some(message) }
    }

    fn is_missing(&self) -> bool {
        matches!(self.kind, io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
    }
}

impl From<io::ErrorKind> for StoreError {
    fn from(kind: io::ErrorKind) -> Self {
        Self { kind, error: None, message: None }
    }
}

impl From<StoreError> for io::Error {
    fn from(StoreError { kind, error, message }: StoreError) -> Self {
        match (error, message) {
            (Some(error), _) => Self::new(kind, *error),
            (_, Some(message)) => Self::new(kind, message),
            _ => kind.into(),
        }
    }
}

fn single_result<T>(mut outcomes: Vec<T>) -> T {
    outcomes.pop().expect("a store gives an outcome for each path")
}
