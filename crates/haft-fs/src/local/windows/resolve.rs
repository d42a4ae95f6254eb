use std::path::{Path, PathBuf};
use std::{fs, io};

use super::open::verbatim;
use crate::is_missing;
use crate::spelling::{plain, why_unusable};

/// The kernel's own bound on the links in one path.
const MAX_LINKS: usize = 63;

/// What exists of the path gets the spelling that is on disk: its case, and long names for short ones.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let mut path = verbatim(path)?;
    for _ in 0..MAX_LINKS {
        let Some(existing) = path.ancestors().find(|part| fs::symlink_metadata(part).is_ok()) else {
            return Ok(plain(path));
        };
        let missing: Vec<_> = path.iter().skip(existing.iter().count()).collect();
        // Such a file could be made, but few programs could then open or delete it.
        if let Some(why) = missing.iter().find_map(|name| why_unusable(&name.to_string_lossy())) {
            return Err(io::Error::new(io::ErrorKind::InvalidFilename, why));
        }
        let with_missing = |start: PathBuf| missing.iter().fold(start, |path, name| path.join(name));
        let dangling = match fs::canonicalize(existing) {
            Ok(real) => return Ok(plain(with_missing(real))),
            Err(error) if is_missing(&error) => fs::read_link(existing),
            Err(error) => return Err(error),
        };
        // What is no link has just been removed, and is looked for again.
        if let Ok(target) = dangling {
            let folder = fs::canonicalize(existing.parent().unwrap_or(existing))?;
            path = verbatim(&with_missing(folder.join(target)))?;
        }
    }
    Err(io::Error::other("the path has too many links"))
}
