//! A workspace's hold on the search indexes of its working folders.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Call;
use haft_fs::LocalDisk;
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

pub struct Indexes {
    pub options: SearchOptions,
    held: Mutex<HashMap<PathBuf, Arc<Index>>>,
}

impl Indexes {
    pub fn new(options: SearchOptions) -> Self {
        Self { options, held: Mutex::default() }
    }

    pub fn release(&self) {
        self.held.lock().clear();
    }
}

impl Call<'_> {
    /// Builds the index of the working folder, if it is to have one, and waits for that.
    pub fn warm_index(&self) {
        if let Some(index) = self.index().filter(|_| self.policy.can_explore(self.cwd())) {
            index.warm(self.cancel);
        }
    }

    pub(super) fn index(&self) -> Option<Arc<Index>> {
        let Indexes { options, held } = &self.workspace.indexes;
        let mut held = held.lock();
        if !options.index || !self.fs.is_this_machine() || self.workspace.closing.is_cancelled() {
            return None;
        }
        if !held.contains_key(self.cwd()) {
            // A `cwd` that is a function may name any number of folders.
            held.retain(|_, index| Arc::strong_count(index) > 1 || !index.is_dormant());
            held.insert(self.cwd().to_owned(), Index::of(&(Arc::new(LocalDisk) as _), self.cwd(), self.limits));
        }
        held.get(self.cwd()).cloned()
    }
}
