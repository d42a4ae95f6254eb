use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

static HELD: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// This process's lock on a real path. Unlike the kernel's, it also covers files that do not exist yet and file
/// systems that have no locks.
pub struct PathLock(PathBuf);

impl PathLock {
    pub fn try_acquire(path: &Path) -> Option<Self> {
        HELD.lock().insert(path.to_owned()).then(|| Self(path.to_owned()))
    }
}

impl Drop for PathLock {
    fn drop(&mut self) {
        HELD.lock().remove(&self.0);
    }
}
