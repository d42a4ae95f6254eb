//! Locks on paths, between the calls of this process.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

/// The id of this machine's disk. Every store has another one.
pub(crate) const LOCAL_DISK_ID: u64 = 0;

/// The locked paths, each with the id of its file system.
static HELD: Mutex<BTreeSet<(u64, PathBuf)>> = Mutex::new(BTreeSet::new());

/// This process's lock on a real path. Unlike the kernel's, it also covers files that do not exist yet and file
/// systems that have no locks.
pub struct PathLock((u64, PathBuf));

impl PathLock {
    pub(super) fn try_acquire(file_system: u64, path: &Path) -> Option<Self> {
        let key = (file_system, path.to_owned());
        let is_free = HELD.lock().insert(key.clone());
        is_free.then(|| Self(key))
    }
}

impl Drop for PathLock {
    fn drop(&mut self) {
        HELD.lock().remove(&self.0);
    }
}
