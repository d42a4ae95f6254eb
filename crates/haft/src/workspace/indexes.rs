//! Keeps the search indexes of a workspace's working folders alive.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use haft_base::{Cancel, Limits};
use haft_fs::{FileSystem, LocalDisk};
use haft_search::index::{Index, Verify};

/// How `grep` and `glob` find files. The results are the same either way.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SearchOptions {
    /// Whether to keep an index of the working folder in memory. Default: `true`.
    pub index: bool,
    /// With `'stat'`, each search also compares every file's metadata, which is slower. It finds changes through a new
    /// hard link from outside, or through an old memory mapping. Default: `'events'`.
    pub verify: Verify,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self { index: true, verify: Verify::Events }
    }
}

/// The indexes that a workspace uses. Workspaces in the same folder share one, which lives until the last drops it.
pub(super) struct SearchIndexes {
    pub options: SearchOptions,
    by_folder: Mutex<HashMap<PathBuf, Arc<Index>>>,
}

impl SearchIndexes {
    pub fn new(options: SearchOptions) -> Self {
        Self { options, by_folder: Mutex::default() }
    }

    /// The index of a folder on this machine's disk. `None` if indexing is off or the workspace is `closing`.
    pub fn get_or_create(&self, folder: &Path, limits: &Limits, closing: &Cancel) -> Option<Arc<Index>> {
        // `closing` is checked under the lock, so that no index is added after `release`.
        let mut by_folder = self.by_folder.lock();
        if !self.options.index || closing.is_cancelled() {
            return None;
        }
        if !by_folder.contains_key(folder) {
            // A `cwd` function may name any number of folders, so unused indexes must not pile up.
            by_folder.retain(|_, index| Arc::strong_count(index) > 1 || !index.is_dormant());
            let disk: Arc<dyn FileSystem> = Arc::new(LocalDisk);
            by_folder.insert(folder.to_owned(), Index::of(&disk, folder, limits));
        }
        by_folder.get(folder).cloned()
    }

    pub fn release(&self) {
        self.by_folder.lock().clear();
    }
}
