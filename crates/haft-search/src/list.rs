//! Lists folders.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Scope;
use super::ignores::IgnoreRules;
use haft_base::{Error, Result, is_shortage, quoted};
use haft_fs::{EntryKind, Prefetch};

/// Folders of dependencies and caches, which would crowd a project's own files out of a listing.
const GENERATED_FOLDERS: [&str; 16] = [
    "node_modules",
    "bower_components",
    ".pnpm-store",
    ".next",
    ".nuxt",
    ".turbo",
    ".cache",
    "__pycache__",
    ".venv",
    "venv",
    ".tox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".gradle",
    ".terraform",
];
const MAX_GLOBS: usize = 100;
/// Globs nest by recursion, so their length bounds the stack that they need.
const MAX_GLOB_BYTES: usize = 4096;

/// Why a listing does not show the entries of a folder, although it is within the depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// It is `.git`, or an ignore file names it.
    Ignored,
    /// It holds dependencies or a cache, as `node_modules` does.
    Generated,
    /// Opening it failed.
    Unreadable,
}

/// One entry of a [`Listing`].
pub struct ListEntry {
    /// The scope's root, joined with the names below it.
    pub path: PathBuf,
    /// A link is listed as a link, and never followed.
    pub kind: EntryKind,
    /// The size in bytes, if this is a file and its size could be read.
    pub size: Option<u64>,
    /// Set for a folder whose own entries were skipped.
    pub skip_reason: Option<SkipReason>,
}

/// The result of [`list`].
pub struct Listing {
    /// Sorted by path, so that each folder is followed by its own entries.
    pub entries: Vec<ListEntry>,
    /// Whether the limit left entries out.
    pub is_truncated: bool,
}

/// Entries to leave out of a listing, in the syntax of `.gitignore`.
pub struct Exclusions(Gitignore);

impl Exclusions {
    /// Compiles `globs`, which are relative to `folder`. Fails if one is invalid, or if they are too many or too long.
    pub fn new(folder: &Path, globs: &[String]) -> Result<Self> {
        let invalid = |cause: String| {
            Error::invalid_input(cause, "Give a few globs like `dist` or `*.log`").with_reason("invalid-glob")
        };
        if globs.len() > MAX_GLOBS || globs.iter().any(|glob| glob.len() > MAX_GLOB_BYTES) {
            return Err(invalid(format!("`ignore` has over {MAX_GLOBS} globs, or one of over {MAX_GLOB_BYTES} bytes")));
        }
        let mut builder = GitignoreBuilder::new(folder);
        for glob in globs {
            let line = glob.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(glob);
            builder.add_line(None, line).map_err(|_| invalid(format!("The glob {} is not valid", quoted(glob))))?;
        }
        builder.build().map(Self).map_err(|_| invalid("`ignore` is too complex".to_owned()))
    }

    /// Whether the entry is to be left out.
    pub fn excludes(&self, path: &Path, kind: EntryKind) -> bool {
        self.0.matched(path, kind == EntryKind::Folder).is_ignore()
    }
}

/// A folder that waits to be listed.
struct PendingFolder {
    path: PathBuf,
    /// The level of its entries, which is 1 for the root's.
    level: usize,
    /// The ignore rules of its parent.
    ignores: IgnoreRules,
}

/// Lists `depth` levels of the scope's root: up to `limit` entries, after the first `skip`.
///
/// Levels are listed from the top, so the limit cuts the deepest. After an abort, the listing is incomplete.
pub fn list(scope: &Scope<'_>, depth: usize, skip: usize, limit: usize) -> io::Result<Listing> {
    let mut listing = Listing { entries: Vec::new(), is_truncated: false };
    let ignores = if depth > 1 { IgnoreRules::above(scope)? } else { IgnoreRules::default() };
    let mut pending = VecDeque::from([PendingFolder { path: scope.root.to_owned(), level: 1, ignores }]);
    let mut to_skip = skip;
    let mut prefetched_level = 1;
    while !listing.is_truncated && !scope.cancel.is_cancelled() {
        let Some(PendingFolder { path, level, ignores }) = pending.pop_front() else { break };
        if scope.fs.is_remote() && level > prefetched_level {
            prefetched_level = level;
            let folders = pending.iter().map(|folder| &folder.path).chain([&path]);
            scope.fs.prefetch(Prefetch::Entries, &folders.cloned().collect::<Vec<_>>());
        }
        let opened = scope.fs.open_folder(&path).and_then(|folder| Ok((folder.entries()?, folder)));
        let (mut entries, folder) = match opened {
            Ok(opened) => opened,
            Err(error) if level == 1 || is_shortage(&error) => return Err(error),
            Err(error) => {
                tracing::debug!(?path, kind = %error.kind(), "the listing skips a folder that it cannot read");
                if let Some(folder) = listing.entries.iter_mut().rfind(|entry| entry.path == path) {
                    folder.skip_reason = Some(SkipReason::Unreadable);
                }
                continue;
            }
        };
        let ignores = if level < depth { ignores.inside(scope, &path, &entries)? } else { ignores };
        entries.retain(|entry| (scope.is_visible)(&path.join(&entry.name), entry.kind));
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let skipped = to_skip.min(entries.len());
        to_skip -= skipped;
        let room = limit - listing.entries.len();
        listing.is_truncated = entries.len() - skipped > room;
        if scope.fs.is_remote() {
            let files = entries.iter().skip(skipped).take(room).filter(|entry| entry.kind == EntryKind::File);
            scope.fs.prefetch(Prefetch::Metadata, &files.map(|entry| path.join(&entry.name)).collect::<Vec<_>>());
        }
        for entry in entries.into_iter().skip(skipped).take(room) {
            let mut listed =
                ListEntry { path: path.join(&entry.name), kind: entry.kind, size: None, skip_reason: None };
            if entry.kind == EntryKind::File {
                match folder.metadata(&entry.name) {
                    Ok(metadata) => listed.size = Some(metadata.size),
                    Err(error) => {
                        tracing::debug!(path = ?listed.path, kind = %error.kind(), "a file is listed without its size")
                    }
                }
            } else if entry.kind == EntryKind::Folder && level < depth {
                if entry.name == ".git" || ignores.ignores(&listed.path, entry.kind) {
                    listed.skip_reason = Some(SkipReason::Ignored);
                } else if GENERATED_FOLDERS.iter().any(|name| entry.name == *name) {
                    listed.skip_reason = Some(SkipReason::Generated);
                } else {
                    pending.push_back(PendingFolder {
                        path: listed.path.clone(),
                        level: level + 1,
                        ignores: ignores.clone(),
                    });
                }
            }
            listing.entries.push(listed);
        }
    }
    listing.entries.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(listing)
}
