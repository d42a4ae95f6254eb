//! The kernel knows paths and not globs, so rules are turned into the paths that they match right now.

use std::fs;
use std::path::{Path, PathBuf};

use super::Monorepo;
use super::real_path::RealPath;
use haft_base::{Cancel, Error, ErrorCode, Result};
use haft_fs::{PathRule, beneath};

/// Each match costs every command a mount or a kernel rule.
const MAX_MATCHES: usize = 5_000;
/// These hold the kernel's own files, and walking them is slow or endless.
const NEVER_WALKED: [&str; 3] = ["/dev", "/proc", "/sys"];

/// The user's rules for paths. A deny rule wins over an allow rule.
#[derive(Clone, Copy, Debug, Default)]
pub struct PathRules<'a> {
    /// The rules of `allowRead`.
    pub allow_read: &'a [PathRule],
    /// The rules of `allowWrite`.
    pub allow_write: &'a [PathRule],
    /// The rules of `denyRead`.
    pub deny_read: &'a [PathRule],
    /// The rules of `denyWrite`.
    pub deny_write: &'a [PathRule],
    /// `None` where the options rule out that the working folder is a package of a monorepo.
    pub monorepo: Option<&'a Monorepo>,
}

/// The paths that an allow rule gives.
pub(super) fn allowed_by(rule: &PathRule, cancel: &Cancel) -> Result<Vec<RealPath>> {
    let Some(base) = RealPath::without_links(&rule.base) else { return Ok(Vec::new()) };
    if rule.glob.is_none() {
        return Ok(vec![base]);
    }
    Ok(walk(rule, &rule.base, cancel)?.matches.into_iter().filter_map(RealPath::at).collect())
}

/// The paths that a deny rule takes from the folders `reached`, none of which holds another.
pub(super) fn denied_by(rule: &PathRule, reached: &[&RealPath], cancel: &Cancel) -> Result<Vec<RealPath>> {
    if rule.glob.is_none() {
        return Ok(RealPath::for_protecting(&rule.base).into_iter().collect());
    }
    let mut paths = Vec::new();
    for granted in reached {
        let start = if granted.contains(&rule.base) && !rule.is_anywhere { &rule.base } else { &granted.path };
        let found = walk(rule, start, cancel)?;
        paths.extend(found.matches.iter().chain(&found.unlistable).filter_map(|path| RealPath::for_protecting(path)));
    }
    Ok(paths)
}

/// Finds what the rule's glob matches beneath `start`. It follows no link, and does not enter a folder that matches.
fn walk(rule: &PathRule, start: &Path, cancel: &Cancel) -> Result<GlobMatches> {
    let mut found = GlobMatches::default();
    let mut pending = vec![start.to_owned()];
    while let Some(folder) = pending.pop() {
        cancel.check()?;
        if NEVER_WALKED.iter().any(|never| folder == Path::new(never)) {
            continue;
        }
        let entries = match fs::read_dir(&folder) {
            Ok(entries) => entries.flatten(),
            Err(error) => {
                tracing::debug!(?folder, %error, "could not list a folder for a path rule");
                found.unlistable.push(folder);
                continue;
            }
        };
        for entry in entries {
            let Ok(kind) = entry.file_type() else { continue };
            let path = entry.path();
            let relative = beneath(&path, &rule.base).unwrap_or(&path);
            // A rule speaks of where a file really is, as it does for the file tools.
            if !kind.is_symlink() && rule.glob.as_ref().is_some_and(|glob| glob.is_match(relative)) {
                found.matches.push(path);
            } else if kind.is_dir() && (rule.is_anywhere || rule.reaches_into(&path)) {
                pending.push(path);
            }
        }
        if found.matches.len() + found.unlistable.len() > MAX_MATCHES {
            let cause = format!("Commands cannot run, because the rule {rule} matches over {MAX_MATCHES} paths");
            return Err(Error::new(ErrorCode::TooLarge, cause, "Tell the user, who can name their folders instead")
                .with_reason("rule-matches-too-many"));
        }
    }
    Ok(found)
}

#[derive(Default)]
struct GlobMatches {
    matches: Vec<PathBuf>,
    /// Folders that could not be listed. A deny rule takes them whole, since they may hold a match.
    unlistable: Vec<PathBuf>,
}
