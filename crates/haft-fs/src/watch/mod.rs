//! Learns of changes in folders, with no delay: a change is in the next [`Watcher::changes`] once the call that made
//! it has returned.
//!
//! Only Linux promises that. Elsewhere there is no watcher, and its users compare metadata instead.

#[cfg(target_os = "linux")]
mod inotify;
#[cfg(target_os = "linux")]
mod ledger;

use std::ffi::OsString;
use std::io;
use std::path::Path;

#[cfg(target_os = "linux")]
pub(super) use self::inotify::start;

/// Stands for a watched folder, wherever that is moved to. Watching a folder twice gives the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Watch(i32);

/// An entry of a watched folder. An empty name stands for the folder itself.
pub type Watched = (Watch, OsString);

/// Called on the watcher's own thread when there are changes to take.
pub type OnChange = Box<dyn Fn() + Send>;

pub trait Watcher: Send + Sync {
    /// Watches the entries of one folder. List it only afterwards, or a change can fall between the two. Fails when
    /// no watch is left, and on a file system that can change without this kernel's knowledge.
    fn watch(&self, real: &Path) -> io::Result<Watch>;
    fn unwatch(&self, watch: Watch);
    /// All that happened since the last call.
    fn changes(&self) -> Changes;
    /// Says that the entries which `changes` gave as `created` have been looked at.
    fn confirm(&self);
}

#[derive(Default)]
pub struct Changes {
    /// Entries that were written, made, removed, renamed or given other attributes.
    pub touched: Vec<Watched>,
    /// New files, under their latest names. Any of them may be a hard link to a file that is then written through it.
    pub created: Vec<Watched>,
    /// Files that some process has open. It may have mapped them, and writing to a mapping raises no event.
    pub open: Vec<Watched>,
    /// A hard link may have come and gone, so that a file changed with no event under its own name.
    pub may_hide_links: bool,
    /// Events were lost, or something was mounted: anything may have changed.
    pub is_incomplete: bool,
}

#[cfg(not(target_os = "linux"))]
pub(super) fn start(_: OnChange) -> io::Result<Box<dyn Watcher>> {
    Err(io::ErrorKind::Unsupported.into())
}
