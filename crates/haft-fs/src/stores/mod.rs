//! File systems other than this machine's disk.
//!
//! Each is a [`Store`]: whole files by path, with no handles and no locks. For the length of one call, [`Mounted`]
//! makes a [`FileSystem`](super::FileSystem) of it. Those that live in JavaScript are reached over a [`Line`].

mod given;
mod line;
mod memory;
mod mounted;
mod sandbox;
mod staged;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use given::{Given, GivenStore};
pub use line::Line;
pub use memory::Memory;
pub use mounted::Mounted;
pub use sandbox::{Sandbox, shell_word};

use super::Kind;
use haft_base::{Error, ErrorCode};

/// For a file whose store knows no modes.
const PLAIN_MODE: u32 = 0o644;

pub type Bytes = Arc<Vec<u8>>;
pub type Outcome<T> = Result<T, Fault>;

/// Paths are absolute and real. A method that takes several gives an outcome for each, in the same order.
pub trait Store: Send + Sync {
    /// Follows no link.
    fn stat(&self, paths: &[PathBuf]) -> Vec<Outcome<Stat>>;
    fn list(&self, folders: &[PathBuf]) -> Vec<Outcome<Vec<Listed>>>;
    /// Each file comes with the size that it was last seen to have.
    fn read(&self, files: &[(PathBuf, u64)]) -> Vec<Outcome<Bytes>>;
    fn write(&self, path: &Path, bytes: &Bytes, mode: Option<u32>) -> Outcome<()>;
    fn create_folder(&self, path: &Path) -> Outcome<()>;
    /// A folder has been found empty.
    fn remove(&self, path: &Path, kind: Kind) -> Outcome<()>;
    /// Replaces whatever file is at `to`.
    fn rename(&self, from: &Path, to: &Path) -> Outcome<()>;
    fn traits(&self) -> Traits;

    fn create_link(&self, _path: &Path, _target: &Path) -> Outcome<()> {
        Err(Fault::new(io::ErrorKind::Unsupported, ErrorCode::Unsupported, "this file system cannot make links"))
    }

    fn can_remove(&self) -> bool {
        true
    }

    /// Runs a check and the change that rests on it with nothing in between, if the store can see to that.
    fn exclusively(&self, work: &mut dyn FnMut() -> Outcome<()>) -> Outcome<()> {
        work()
    }
}

#[derive(Clone, Default)]
pub struct Traits {
    /// The same for all that reach the same files. This machine's disk has 0.
    pub id: u64,
    /// Whether new content is written beside its file, and then renamed over it.
    pub uses_drafts: bool,
    pub has_links: bool,
    /// Whether each request is a round trip.
    pub is_distant: bool,
    pub home: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Stat {
    pub kind: Kind,
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: i128,
    pub mode: u32,
    /// Differs whenever the content does.
    pub version: Option<String>,
    /// Where a link leads.
    pub target: Option<PathBuf>,
    /// With its group, in any form. Empty if the store does not tell.
    pub owner: String,
    pub hard_links: u64,
}

impl Stat {
    fn plain(kind: Kind) -> Self {
        Self {
            kind,
            size: 0,
            modified: 0,
            mode: PLAIN_MODE,
            version: None,
            target: None,
            owner: String::new(),
            hard_links: 1,
        }
    }
}

/// An entry of a folder, with as much as the listing told of it.
pub struct Listed {
    pub name: OsString,
    pub kind: Option<Kind>,
    pub stat: Option<Stat>,
}

/// An [`io::Error`] that can be remembered.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: io::ErrorKind,
    /// Replaces the usual wording for its kind.
    worded: Option<Box<Error>>,
    message: Option<String>,
}

impl Fault {
    fn new(kind: io::ErrorKind, code: ErrorCode, cause: impl Into<String>) -> Self {
        Self::worded(kind, Error::new(code, cause, "Try another way, and tell the user"))
    }

    fn worded(kind: io::ErrorKind, error: Error) -> Self {
        Self { kind, worded: Some(error.into()), message: None }
    }

    fn saying(kind: io::ErrorKind, message: String) -> Self {
        Self { kind, worded: None, message: Some(message) }
    }

    fn is_missing(&self) -> bool {
        matches!(self.kind, io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
    }
}

impl From<io::ErrorKind> for Fault {
    fn from(kind: io::ErrorKind) -> Self {
        Self { kind, worded: None, message: None }
    }
}

impl From<Fault> for io::Error {
    fn from(Fault { kind, worded, message }: Fault) -> Self {
        match (worded, message) {
            (Some(error), _) => Self::new(kind, *error),
            (_, Some(message)) => Self::new(kind, message),
            _ => kind.into(),
        }
    }
}

fn only<T>(mut outcomes: Vec<T>) -> T {
    outcomes.pop().expect("a store gives an outcome for each path")
}
