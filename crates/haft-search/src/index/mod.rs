//! An index in memory of a folder's files and their content, so that a search opens only the files that may match.
//!
//! The index never answers a search by itself. It only rules files out, and the search reads the rest.
//!
//! Each search starts with a `refresh`, which brings the `tree` of folders and `files` up to date. The pattern becomes
//! a `query` for `ngrams`, and `select` returns the files whose `bloom` filters may satisfy it.
//!
//! The `updater` thread builds the tree with the `dir_scanner`, and then reads the `content` of new and changed files.
//! A file that it has not read yet is never ruled out.

mod bloom;
mod content;
mod dir_scanner;
mod files;
mod ngrams;
mod query;
mod refresh;
mod select;
mod stamp;
mod tree;
mod updater;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use self::dir_scanner::{DirScanner, ScanError};
pub(super) use self::query::NgramQuery;
pub(super) use self::select::{CandidateFilter, IndexHint};
pub(super) use self::stamp::FileStamp;
use self::updater::IndexUpdater;
use super::{Omissions, Walk};
use haft_base::{Cancel, Limits, WeakPool};
use haft_fs::FileSystem;

/// How the index learns of changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum Verify {
    // Trust the kernel's events wherever there are any.
    #[default]
    Events,
    // Also compare every file's metadata before each search.
    Stat,
}

/// The index of one folder, shared by every workspace that searches there. Its thread ends when it is dropped.
pub struct Index(Arc<IndexUpdater>);

impl Index {
    /// The process's index of the folder `real`, which must have no link in its path. The index costs nothing until it
    /// is started. If it exists already, it keeps the limits that it was made with.
    pub fn of(fs: &Arc<dyn FileSystem>, real: &Path, limits: &Limits) -> Arc<Self> {
        static POOL: WeakPool<PathBuf, Index> = WeakPool::new();
        POOL.get_or_insert_with(real.to_owned(), || Self(Arc::new(IndexUpdater::new(fs.clone(), real, limits))))
    }

    /// Restarts the idle timeout, and begins to build in the background unless that is done or under way.
    pub fn start(&self) {
        self.0.start();
    }

    /// Builds the index and waits until it has read all that is on the disk now, or has decided not to index the
    /// folder.
    pub fn warm(&self, cancel: &Cancel) {
        self.0.warm(cancel);
    }

    /// Whether the index is neither built nor being built.
    pub fn is_dormant(&self) -> bool {
        self.0.is_dormant()
    }

    /// Calls `on_file` for each file of the walk that may pass `candidate_filter`. `None` means that the index cannot
    /// serve this walk, and the caller must read the folders itself.
    pub(super) fn select(
        &self,
        walk: &Walk<'_>,
        candidate_filter: Option<&CandidateFilter>,
        on_file: &mut dyn FnMut(&Path, Option<IndexHint>),
    ) -> Option<Omissions> {
        let Self(updater) = self;
        let cancel = walk.scope.cancel;
        let mut guard = loop {
            if let Some(guard) = updater.tree.try_lock_for(Duration::from_millis(2)) {
                break guard;
            }
            if cancel.is_cancelled() {
                return None;
            }
        };
        let tree = guard.as_mut()?;
        if let Err(cause) = refresh::refresh(tree, DirScanner { cancel, ..updater.scanner() }, walk.verify) {
            tracing::debug!(root = ?tree.root, ?cause, "the search does not use the index, which could not be refreshed");
            if cause == ScanError::TooManyFiles {
                // The updater meets the same error, and drops the index.
                updater.wake();
            }
            return None;
        }
        if tree.files.unread().next().is_some() {
            updater.wake();
        }
        select::select(tree, walk, candidate_filter, on_file)
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.0.stop();
    }
}
