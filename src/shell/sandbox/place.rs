use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::fs::beneath;

/// The kernel's own bound on the links in one path.
const MAX_LINKS: usize = 40;

/// A file or folder that exists, at a path with no link in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub path: PathBuf,
    pub is_folder: bool,
    /// A mount follows a file and not its name, so a file that was replaced is another place.
    identity: (u64, u64, i64),
}

/// A link and its target as written.
pub type Link = (PathBuf, PathBuf);

impl Place {
    fn new(path: PathBuf, found: &Metadata) -> Option<Self> {
        let relinked = if found.is_dir() { 0 } else { found.ctime_nsec() };
        let identity = (found.dev(), found.ino(), relinked);
        (!found.is_symlink()).then(|| Self { path, is_folder: found.is_dir(), identity })
    }

    /// `None` for a link. The folder that holds `path` must be real.
    pub fn at(path: PathBuf) -> Option<Self> {
        let found = fs::symlink_metadata(&path).ok()?;
        Self::new(path, &found)
    }

    /// `None` if any part of `path` is a link, which a command may have put there.
    pub fn exactly_at(path: &Path) -> Option<Self> {
        Self::at(path.into()).filter(|_| fs::canonicalize(path).is_ok_and(|real| real == path))
    }

    /// What to guard in order to guard `path`: where it leads, or a folder that cannot be looked into. A command
    /// could otherwise close a folder, and open it again in the next command, when the rule has found nothing.
    pub fn guarding(path: &Path) -> Option<Self> {
        match fs::metadata(path) {
            Ok(found) => Self::new(fs::canonicalize(path).ok()?, &found),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Self::guarding(path.parent()?),
            Err(_) => None,
        }
    }

    /// Where the absolute `path` leads, and the links on the way.
    pub fn behind(path: &Path) -> Option<(Self, Vec<Link>)> {
        let found = fs::metadata(path).ok().filter(|_| path.is_absolute())?;
        let last_first = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        let (mut pending, mut real, mut links) = (last_first(path), PathBuf::new(), Vec::new());
        while let Some(name) = pending.pop().filter(|_| links.len() <= MAX_LINKS) {
            if name == ".." {
                real.pop();
            } else if name == "/" {
                real = name.into();
            } else if name != "." {
                real.push(name);
                if let Ok(target) = fs::read_link(&real) {
                    pending.extend(last_first(&target));
                    links.push((real.clone(), target));
                    real.pop();
                }
            }
        }
        Self::new(real, &found).filter(|_| links.len() <= MAX_LINKS).map(|place| (place, links))
    }

    pub fn holds(&self, path: &Path) -> bool {
        beneath(path, &self.path).is_some()
    }
}
