//! What a look at the file system rested on. To check that costs far less than to look again, since one folder's
//! time vouches for every name that it lacked.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::fs::is_recent;

#[derive(Default)]
pub struct Trail(HashMap<PathBuf, Seen>);

struct Seen {
    found: Metadata,
    /// Not for a folder in which all names were found, since those are checked themselves.
    time_counts: bool,
    /// It could have changed again with no change of time.
    was_recent: bool,
}

impl Trail {
    /// Like `symlink_metadata`. The folder that holds `path` must have been looked at first.
    pub fn look_at(&mut self, path: &Path) -> io::Result<Metadata> {
        if let Some(seen) = self.0.get(path) {
            return Ok(seen.found.clone());
        }
        let outcome = fs::symlink_metadata(path);
        if let Ok(found) = &outcome {
            let seen =
                Seen { found: found.clone(), time_counts: !found.is_dir(), was_recent: is_recent(changed(found)) };
            self.0.insert(path.into(), seen);
        } else if let Some(folder) = path.parent().and_then(|folder| self.0.get_mut(folder)) {
            folder.time_counts = true;
        }
        outcome
    }

    /// Whether every look would have the same outcome now.
    pub fn still_holds(&self) -> bool {
        let identity = |found: &Metadata| (found.dev(), found.ino(), found.mode());
        self.0.iter().all(|(path, seen)| {
            fs::symlink_metadata(path).is_ok_and(|now| {
                let is_untouched = !seen.was_recent && changed(&now) == changed(&seen.found);
                identity(&now) == identity(&seen.found) && (is_untouched || !seen.time_counts)
            })
        })
    }
}

fn changed(found: &Metadata) -> i128 {
    i128::from(found.ctime()) * 1_000_000_000 + i128::from(found.ctime_nsec())
}
