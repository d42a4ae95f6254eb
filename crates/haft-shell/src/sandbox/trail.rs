//! What a look at the file system rested on. To check that costs far less than to look again, since one folder's
//! time vouches for every name that it had or lacked.

use std::collections::HashMap;
use std::fs::{self, Metadata, ReadDir};
use std::io;
use std::path::{Path, PathBuf};

use crate::system::{changed, identity};
use haft_fs::is_recent;

#[derive(Default)]
pub struct Trail(HashMap<PathBuf, Seen>);

struct Seen {
    found: Metadata,
    /// `None` if it could have changed again with no change of time.
    time: Option<i128>,
    /// All of it counts, as for a file or a folder that was listed.
    was_read: bool,
    lacked: Vec<PathBuf>,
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
                Seen { found: found.clone(), time: telling_time(found), was_read: !found.is_dir(), lacked: Vec::new() };
            self.0.insert(path.into(), seen);
        } else if let Some(folder) = path.parent().and_then(|folder| self.0.get_mut(folder)) {
            folder.lacked.push(path.into());
        }
        outcome
    }

    pub fn list(&mut self, folder: &Path) -> io::Result<ReadDir> {
        self.look_at(folder)?;
        self.0.entry(folder.into()).and_modify(|seen| seen.was_read = true);
        fs::read_dir(folder)
    }

    /// Whether every look would have the same outcome now. Once it has failed, the trail is of no more use.
    pub fn still_holds(&mut self) -> bool {
        self.0.iter_mut().all(|(path, seen)| {
            let Ok(now) = fs::symlink_metadata(path) else { return false };
            let earlier = std::mem::replace(&mut seen.time, telling_time(&now));
            let is_untouched = earlier.is_some() && earlier == seen.time;
            let lacks_the_same = || seen.lacked.iter().all(|path| fs::symlink_metadata(path).is_err());
            identity(&now) == identity(&seen.found) && (is_untouched || (!seen.was_read && lacks_the_same()))
        })
    }
}

fn telling_time(found: &Metadata) -> Option<i128> {
    Some(changed(found)).filter(|&time| !is_recent(time))
}
