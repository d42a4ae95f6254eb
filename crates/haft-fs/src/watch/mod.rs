//! Reports changes in folders with no delay. Once the system call that made a change has returned, the next
//! [`Watcher::changes`] has it.
//!
//! Only Linux promises that. Elsewhere there is no watcher, and its users compare metadata instead.

#[cfg(target_os = "linux")]
mod inotify;
#[cfg(target_os = "linux")]
mod tracker;

use std::ffi::OsString;
use std::io;
use std::path::Path;

#[cfg(target_os = "linux")]
pub(super) use self::inotify::start;

/// Stands for a watched folder, wherever that is moved to. Watching a folder twice gives the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(i32);

/// An entry of a watched folder. An empty name stands for the folder itself.
pub type WatchedEntry = (WatchId, OsString);

/// Called on the watcher's own thread when there are changes to take.
pub type OnChange = Box<dyn Fn() + Send>;

/// Collects the changes in some folders. Dropping it ends its thread and all its watches.
pub trait Watcher: Send + Sync {
    /// Watches the entries of one folder. List it only afterwards, or a change can fall between the two. Fails when
    /// no watch is left, and on a file system that can change without this kernel's knowledge.
    fn watch(&self, real: &Path) -> io::Result<WatchId>;
    /// Stops watching a folder. Events from it may still arrive.
    fn unwatch(&self, watch: WatchId);
    /// All that happened since the last call.
    fn changes(&self) -> Changes;
    /// Says that the caller has examined the entries in [`Changes::created`]. Until then they are reported again.
    fn confirm(&self);
}

/// What happened in the watched folders.
#[derive(Default)]
pub struct Changes {
    /// Entries that were written, made, removed, renamed or given other attributes.
    pub touched: Vec<WatchedEntry>,
    /// New files, under their latest names. Any of them may be a hard link to a file that is then written through it.
    pub created: Vec<WatchedEntry>,
    /// Files that some process has open. It may have mapped them, and writing to a mapping raises no event.
    pub open: Vec<WatchedEntry>,
    /// A hard link may have come and gone, so that a file changed with no event under its own name.
    pub may_hide_links: bool,
    /// Events were lost, or something was mounted: anything may have changed.
    pub is_incomplete: bool,
}

#[cfg(not(target_os = "linux"))]
pub(super) fn start(_: OnChange) -> io::Result<Box<dyn Watcher>> {
    Err(io::ErrorKind::Unsupported.into())
}
