//! The kernel knows paths and not globs, so rules are turned into the places that they match right now.

use std::fs;
use std::path::{Path, PathBuf};

use super::Monorepo;
use super::place::Place;
use haft_base::{Cancel, Error, ErrorCode, Result};
use haft_fs::{Rule, beneath};

/// Each match costs every command a mount or a kernel rule.
const MAX_MATCHES: usize = 5_000;
/// These hold the kernel's own files, and walking them is slow or endless.
const NEVER_WALKED: [&str; 3] = ["/dev", "/proc", "/sys"];

#[derive(Clone, Copy, Debug, Default)]
pub struct PathRules<'a> {
    pub allow_read: &'a [Rule],
    pub allow_write: &'a [Rule],
    pub deny_read: &'a [Rule],
    pub deny_write: &'a [Rule],
    /// `None` where the options rule out that the working folder is a package of a monorepo.
    pub monorepo: Option<&'a Monorepo>,
}

/// The places that an allow rule gives.
pub fn allowed_by(rule: &Rule, cancel: &Cancel) -> Result<Vec<Place>> {
    let Some(base) = Place::exactly_at(&rule.base) else { return Ok(Vec::new()) };
    if rule.glob.is_none() {
        return Ok(vec![base]);
    }
    Ok(walk(rule, &rule.base, cancel)?.matches.into_iter().filter_map(Place::at).collect())
}

/// The places that a deny rule takes from the folders `reached`, none of which holds another.
pub fn denied_by(rule: &Rule, reached: &[&Place], cancel: &Cancel) -> Result<Vec<Place>> {
    if rule.glob.is_none() {
        return Ok(Place::guarding(&rule.base).into_iter().collect());
    }
    let mut places = Vec::new();
    for place in reached {
        let start = if place.holds(&rule.base) && !rule.is_anywhere { &rule.base } else { &place.path };
        let found = walk(rule, start, cancel)?;
        places.extend(found.matches.iter().chain(&found.closed).filter_map(|path| Place::guarding(path)));
    }
    Ok(places)
}

fn walk(rule: &Rule, start: &Path, cancel: &Cancel) -> Result<Found> {
    let mut found = Found::default();
    let mut pending = vec![start.to_owned()];
    while let Some(folder) = pending.pop() {
        cancel.check()?;
        if NEVER_WALKED.iter().any(|never| folder == Path::new(never)) {
            continue;
        }
        let entries = match fs::read_dir(&folder) {
            Ok(entries) => entries.flatten(),
            Err(_) => {
                found.closed.push(folder);
                continue;
            }
        };
        for entry in entries {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            let relative = beneath(&path, &rule.base).unwrap_or(&path);
            // A rule speaks of where a file really is, as it does for the file tools.
            if !kind.is_symlink() && rule.glob.as_ref().is_some_and(|glob| glob.is_match(relative)) {
                found.matches.push(path);
            } else if kind.is_dir() && (rule.is_anywhere || rule.reaches_into(&path)) {
                pending.push(path);
            }
        }
        if found.matches.len() + found.closed.len() > MAX_MATCHES {
            let cause = format!("Commands cannot run, because the rule {rule} matches over {MAX_MATCHES} paths");
            return Err(Error::new(ErrorCode::TooLarge, cause, "Tell the user, who can name their folders instead"));
        }
    }
    Ok(found)
}

#[derive(Default)]
struct Found {
    matches: Vec<PathBuf>,
    /// Folders that could not be listed.
    closed: Vec<PathBuf>,
}
