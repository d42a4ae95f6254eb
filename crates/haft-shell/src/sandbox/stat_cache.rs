//! The files that a sandbox plan was computed from. If one changes, the plan is rebuilt.
//!
//! Checking them costs far less than rebuilding: if a folder's change time is the same, so are all the names in it.

use std::collections::HashMap;
use std::fs::{self, Metadata, ReadDir};
use std::io;
use std::path::{Path, PathBuf};

use haft_fs::is_recent;
use tracing::debug;

use crate::system::{change_time, identity};

/// The metadata of each path that was looked up.
#[derive(Default)]
pub(super) struct StatCache(HashMap<PathBuf, Entry>);

struct Entry {
    metadata: Metadata,
    /// `None` if the time is so recent that another change could get the same one.
    change_time: Option<i128>,
    /// True for a file, and for a folder that was listed. Any change to those counts.
    content_matters: bool,
    /// The paths in this folder that were looked up and not found.
    missing_children: Vec<PathBuf>,
}

impl StatCache {
    /// Like [`fs::symlink_metadata`]. The folder that holds `path` must have been looked up first.
    pub fn symlink_metadata(&mut self, path: &Path) -> io::Result<Metadata> {
        if let Some(entry) = self.0.get(path) {
            return Ok(entry.metadata.clone());
        }
        let outcome = fs::symlink_metadata(path);
        if let Ok(metadata) = &outcome {
            let entry = Entry {
                metadata: metadata.clone(),
                change_time: reliable_change_time(metadata),
                content_matters: !metadata.is_dir(),
                missing_children: Vec::new(),
            };
            self.0.insert(path.into(), entry);
        } else if let Some(folder) = path.parent().and_then(|folder| self.0.get_mut(folder)) {
            folder.missing_children.push(path.into());
        }
        outcome
    }

    /// The paths in `folder`. If it cannot be listed there are none, so nothing in it is granted.
    pub fn children(&mut self, folder: &Path) -> Vec<PathBuf> {
        match self.read_dir(folder) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(error) => {
                debug!(?folder, %error, "could not list a folder of the system");
                Vec::new()
            }
        }
    }

    fn read_dir(&mut self, folder: &Path) -> io::Result<ReadDir> {
        self.symlink_metadata(folder)?;
        if let Some(entry) = self.0.get_mut(folder) {
            entry.content_matters = true;
        }
        fs::read_dir(folder)
    }

    /// Whether every lookup would have the same outcome now. Once this has returned false, drop the cache.
    pub fn revalidate(&mut self) -> bool {
        self.0.iter_mut().all(|(path, entry)| entry.revalidate(path))
    }
}

impl Entry {
    fn revalidate(&mut self, path: &Path) -> bool {
        let Ok(now) = fs::symlink_metadata(path) else { return false };
        let earlier = std::mem::replace(&mut self.change_time, reliable_change_time(&now));
        if identity(&now) != identity(&self.metadata) {
            return false;
        }
        if earlier.is_some() && earlier == self.change_time {
            return true;
        }
        !self.content_matters && self.missing_children.iter().all(|child| fs::symlink_metadata(child).is_err())
    }
}

fn reliable_change_time(metadata: &Metadata) -> Option<i128> {
    let time = change_time(metadata);
    if is_recent(time) { None } else { Some(time) }
}
