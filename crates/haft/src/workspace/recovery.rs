//! Where a change to several files keeps its record, and what the recovery of an interrupted one may touch.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::Call;
use super::policy::any_covers;
use haft_edit::record::{Recovered, recover};
use haft_fs::beneath;

/// Whether a workspace has looked for interrupted changes in a working folder.
#[derive(Default)]
pub struct Recovery {
    is_done: Mutex<bool>,
}

impl Call<'_> {
    /// Takes back what a killed process left half made. Calls that arrive together all wait for it.
    pub(super) fn recover_interrupted_changes(&self, recovery: &Recovery) {
        let mut is_done = recovery.is_done.lock();
        if *is_done {
            return;
        }
        *is_done = true;
        for folder in &self.record_folders() {
            if recover(self.fs, folder, self.limits, &|real| self.may_recover(folder, real)) == Recovered::NotYet {
                *is_done = false;
            }
        }
    }

    /// The folders that may hold the record of a change, the best first. Only this machine's disk has the locks that
    /// tell a live change from an interrupted one.
    pub(super) fn record_folders(&self) -> Vec<PathBuf> {
        if !self.fs.is_this_machine() {
            return Vec::new();
        }
        let is_in_project = |folder: &Path| beneath(folder, self.cwd()).is_some();
        let [_, allow_write] = &self.policy.given_allow;
        let mut folders = Vec::new();
        for rule in allow_write.iter() {
            if rule.base.parent().is_none() || beneath(self.cwd(), &rule.base).is_some() {
                folders.push(self.cwd());
            } else {
                folders.push(&rule.base);
                // The rule may name a file, or a folder that the change will create.
                folders.extend(rule.base.parent().filter(|parent| is_in_project(parent)));
            }
        }
        folders.retain(|folder| !any_covers(&self.policy.deny_write, folder));
        folders.sort_by_key(|folder| (!is_in_project(folder), !any_covers(allow_write, folder), *folder));
        folders.dedup();
        folders.into_iter().map(Path::to_owned).collect()
    }

    /// Whether a record in `folder` may have recovery change the path.
    fn may_recover(&self, folder: &Path, real: &Path) -> bool {
        // A folder outside the project may be shared with other users, so a record there speaks only for that folder.
        if beneath(folder, self.cwd()).is_none() && beneath(real, folder).is_none() {
            return false;
        }
        // Whether a hash fits would tell what a hidden file holds.
        if any_covers(&self.policy.deny_read, real) {
            return false;
        }
        let Some(typed) = real.to_str() else { return false };
        // A path that resolves to another has `..` or a link in it. The second way allows a link at its very end.
        self.locate_writable_as_typed(typed).is_ok_and(|target| target.real == real)
            || self.locate_removable(typed).is_ok_and(|target| target.real == real)
    }
}
