//! Remembers a folder's files and what they hold, so that a search opens only those that may match.
//!
//! The index never answers by itself: it only rules files out, and the search reads the rest as a scan would. Each use
//! starts with `catch_up`, which brings the `tree` to the present. `select` then gives the files whose `signatures`
//! meet the pattern's `need`. A `keeper` thread builds the tree, and has the `signer` read new and changed files;
//! until then, those are simply not ruled out.

mod catch_up;
mod files;
mod grams;
mod keeper;
mod need;
mod select;
mod signatures;
mod signer;
mod stamp;
mod survey;
mod tree;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use self::keeper::Keeper;
pub(super) use self::need::Need;
pub(super) use self::select::{Known, Sieve};
pub(super) use self::stamp::Stamp;
use self::survey::{Stop, Surveyor};
use super::{Omissions, Walk};
use haft_base::{Cancel, Limits};
use haft_fs::FileSystem;

/// How the index learns of changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Verify {
    #[default]
    Events,
    Stat,
}

/// The index of one folder, shared by all who search there. It ends with its last holder.
pub struct Index(Arc<Keeper>);

impl Index {
    /// Costs nothing until it is started. The limits of the first to ask apply.
    pub fn of(fs: &Arc<dyn FileSystem>, real: &Path, limits: &Limits) -> Arc<Self> {
        static POOL: LazyLock<Mutex<HashMap<PathBuf, Weak<Index>>>> = LazyLock::new(Mutex::default);
        let mut pool = POOL.lock();
        pool.get(real).and_then(Weak::upgrade).unwrap_or_else(|| {
            pool.retain(|_, index| index.strong_count() > 0);
            let index = Arc::new(Self(Arc::new(Keeper::new(fs.clone(), real, limits))));
            pool.insert(real.to_owned(), Arc::downgrade(&index));
            index
        })
    }

    /// Notes a use, and begins to build in the background unless that is done or under way.
    pub fn start(&self) {
        self.0.start();
    }

    /// Waits until all that is on the disk now has been read, or the folder has proved not worth it.
    pub fn warm(&self, cancel: &Cancel) {
        self.0.warm(cancel);
    }

    /// Whether it holds nothing, and is not about to.
    pub fn is_dormant(&self) -> bool {
        self.0.is_dormant()
    }

    /// Gives `take` each file of the walk that may pass the sieve. `None` means that the caller has to scan.
    pub(super) fn select(
        &self,
        walk: &Walk<'_>,
        sieve: Option<&Sieve>,
        take: &mut dyn FnMut(&Path, Option<Known>),
    ) -> Option<Omissions> {
        let Self(keeper) = self;
        let cancel = walk.scope.cancel;
        let mut guard = loop {
            match keeper.tree.try_lock_for(Duration::from_millis(2)) {
                Some(guard) => break guard,
                None => cancel.check().ok()?,
            }
        };
        let tree = guard.as_mut()?;
        match catch_up::catch_up(tree, Surveyor { cancel, ..keeper.surveyor() }, walk.verify) {
            Ok(()) => {}
            Err(Stop::Aborted | Stop::Shortage) => return None,
            Err(Stop::TooManyFiles) => {
                keeper.wake();
                return None;
            }
        }
        if tree.files.unread().next().is_some() {
            keeper.wake();
        }
        select::select(tree, walk, sieve, take)
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.0.end();
    }
}
