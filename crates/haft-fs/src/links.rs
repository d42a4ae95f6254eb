//! Resolves a path one name at a time, where the system cannot do it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

/// Linux's own bound on the links in one path.
const MAX_LINKS: usize = 40;

/// Follows the absolute `path` name by name, and keeps a missing tail as it is.
///
/// `target_of` tells where a real path leads, if it is a link. It also gets the names still to come, the last first.
pub(crate) fn follow_links(
    path: &Path,
    target_of: impl Fn(&Path, &[OsString]) -> io::Result<Option<PathBuf>>,
) -> io::Result<PathBuf> {
    let names_reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let mut pending = names_reversed(path);
    let mut real = PathBuf::from("/");
    let mut links = 0;
    while let Some(name) = pending.pop() {
        if name == ".." {
            real.pop();
        } else if name != "." {
            real.push(name);
            let Some(target) = target_of(&real, &pending)? else { continue };
            if links == MAX_LINKS {
                return Err(io::Error::new(io::ErrorKind::InvalidInput, "too many levels of links"));
            }
            links += 1;
            real.pop();
            pending.extend(names_reversed(&target));
        }
    }
    Ok(real)
}
