//! Resolves paths on Linux and macOS.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::is_missing;
use crate::links::follow_links;
use crate::spelling::NAMES_IGNORE_CASE;

pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    match fs::canonicalize(path) {
        Err(error) if is_missing(&error) => {}
        result => return result,
    }
    let real = follow_links(path, |part, _| Ok(fs::read_link(part).ok()))?;
    Ok(if NAMES_IGNORE_CASE { spelled_as_on_disk(&real).unwrap_or(real) } else { real })
}

/// The path with its existing part in the case that it has on disk. Allow rules are compared with that spelling.
fn spelled_as_on_disk(real: &Path) -> Option<PathBuf> {
    real.ancestors()
        .find_map(|part| Some(fs::canonicalize(part).ok()?.iter().chain(real.strip_prefix(part).ok()?).collect()))
}
