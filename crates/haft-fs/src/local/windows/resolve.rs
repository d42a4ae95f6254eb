//! Resolves paths on Windows.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::open::verbatim;
use crate::is_missing;
use crate::spelling::{strip_verbatim, why_name_is_invalid};

/// The kernel's own bound on the links in one path.
const MAX_LINKS: usize = 63;

/// What exists of the path gets the spelling that is on disk: its case, and long names for short ones.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    let mut path = verbatim(path)?;
    for _ in 0..MAX_LINKS {
        let Some(existing) = path.ancestors().find(|part| fs::symlink_metadata(part).is_ok()) else {
            return Ok(strip_verbatim(path));
        };
        let missing: Vec<_> = path.iter().skip(existing.iter().count()).collect();
        // Such a file could be made, but few programs could then open or delete it.
        if let Some(why) = missing.iter().find_map(|name| why_name_is_invalid(&name.to_string_lossy())) {
            return Err(io::Error::new(io::ErrorKind::InvalidFilename, why));
        }
        let with_missing = |start: PathBuf| missing.iter().fold(start, |path, name| path.join(name));
        let dangling = match fs::canonicalize(existing) {
            Ok(real) => return Ok(strip_verbatim(with_missing(real))),
            Err(error) if is_missing(&error) => fs::read_link(existing),
            Err(error) => return Err(error),
        };
        // If it is not a link, it has just been removed, and the next round looks again.
        if let Ok(target) = dangling {
            let folder = fs::canonicalize(existing.parent().unwrap_or(existing))?;
            path = verbatim(&with_missing(folder.join(target)))?;
        }
    }
    Err(io::Error::other("the path has too many links"))
}
