//! The private folder that holds temporary files, saved output and caches.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use super::sys::Context;

/// A folder left by a supervisor that was killed is taken over, but never one that someone else put there.
pub fn create(folder: &Path) -> io::Result<()> {
    let is_ours = |found: fs::Metadata| found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(_) if fs::symlink_metadata(folder).is_ok_and(is_ours) => Ok(()),
        made => made.context(|| format!("making {}", folder.display())),
    }
}

pub fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_ok() {
        return;
    }
    // Some tools, Go's among them, leave folders that even their owner may not write.
    let mut pending = vec![folder.to_owned()];
    while let Some(next) = pending.pop() {
        let _ = fs::set_permissions(&next, Permissions::from_mode(0o700));
        let entries = fs::read_dir(&next).into_iter().flatten().flatten();
        pending.extend(entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|e| e.path()));
    }
    let _ = fs::remove_dir_all(folder);
}
