//! The private folder that holds temporary files, saved output and caches.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use super::sys::Context;

/// Creates the folder. It takes over one that a killed supervisor left, but never one that another user made.
pub fn create(folder: &Path) -> io::Result<()> {
    let is_ours = |metadata: fs::Metadata| metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw();
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(_) if fs::symlink_metadata(folder).is_ok_and(is_ours) => Ok(()),
        made => made.context(|| format!("making {}", folder.display())),
    }
}

/// Removes as much of the folder as it can. The host tries again afterwards, and logs a failure.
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
