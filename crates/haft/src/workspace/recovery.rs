//! Rolls back a change to several files that a killed process left half made.
//!
//! Such a change keeps a record on disk while it is made. This module decides where the record may be, and which files
//! a record that it finds may have changed back.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::ToolContext;
use haft_edit::recovery::{RecoveryStatus, recover};
use haft_fs::beneath;
use haft_policy::paths::any_covers;

/// Whether a workspace has dealt with the interrupted changes in a working folder.
#[derive(Default)]
pub(super) struct RecoveryState {
    is_done: Mutex<bool>,
}

/// Runs the recovery, unless it is done for the call's folder. Calls that arrive together all wait for it.
pub(super) fn recover_interrupted_changes(context: &ToolContext<'_>) {
    let mut is_done = context.folder.recovery.is_done.lock();
    if *is_done {
        return;
    }
    *is_done = true;
    for folder in &record_folders(context) {
        let may_change = |real: &Path| may_recover(context, folder, real);
        if recover(context.fs, folder, context.limits, &may_change) == RecoveryStatus::NotYet {
            tracing::debug!(folder = %folder.display(), "recovery is not finished; the next call tries again");
            *is_done = false;
        }
    }
}

/// The folders that may hold the record of a change, the best first.
///
/// It is empty for other back ends: only this machine's disk has the locks that tell a running change from an
/// interrupted one.
pub(super) fn record_folders(context: &ToolContext<'_>) -> Vec<PathBuf> {
    if !context.fs.is_local_disk() {
        return Vec::new();
    }
    let cwd = context.cwd();
    let is_in_project = |folder: &Path| beneath(folder, cwd).is_some();
    let allow_write = &context.policy.configured_allow_write;
    let mut folders = Vec::new();
    for rule in allow_write.iter() {
        if rule.base.parent().is_none() || beneath(cwd, &rule.base).is_some() {
            folders.push(cwd);
        } else {
            folders.push(&rule.base);
            // The rule may name a file, or a folder that the change will create.
            folders.extend(rule.base.parent().filter(|parent| is_in_project(parent)));
        }
    }
    folders.retain(|folder| !context.policy.denies_writing(folder));
    folders.sort_by_key(|folder| (!is_in_project(folder), !any_covers(allow_write, folder), *folder));
    folders.dedup();
    folders.into_iter().map(Path::to_owned).collect()
}

/// Whether a record that was found in `folder` may have the file `real` changed.
fn may_recover(context: &ToolContext<'_>, folder: &Path, real: &Path) -> bool {
    // Other users may write to a folder outside the project, so a record there is trusted only for that folder's files.
    if beneath(folder, context.cwd()).is_none() && beneath(real, folder).is_none() {
        return false;
    }
    // Whether the record's hash matches would reveal what a hidden file holds.
    if context.policy.denies_reading(real) {
        return false;
    }
    let Some(typed) = real.to_str() else { return false };
    // A path that resolves to another one has `..` or a link in it. Only its last part may be a link.
    let paths = context.paths();
    paths.locate_writable_as_typed(typed).is_ok_and(|target| target.real == real)
        || paths.locate_removable(typed).is_ok_and(|target| target.real == real)
}
