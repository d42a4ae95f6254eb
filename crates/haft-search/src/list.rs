//! Lists folders.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Scope;
use super::ignores::Ignores;
use haft_base::{Error, Result, is_shortage, quoted};
use haft_fs::{Kind, Need};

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

/// Why a folder within the depth was not opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unopened {
    Ignored,
    Generated,
    Unreadable,
}

pub struct Listed {
    pub path: PathBuf,
    pub kind: Kind,
    /// Of a file.
    pub size: Option<u64>,
    pub unopened: Option<Unopened>,
}

pub struct Listing {
    /// In the order of a tree.
    pub entries: Vec<Listed>,
    pub is_truncated: bool,
}

/// Entries to leave out of a listing, given as the lines of an ignore file would give them.
pub struct Exclusions(Gitignore);

impl Exclusions {
    pub fn new(folder: &Path, globs: &[String]) -> Result<Self> {
        let invalid = |cause: String| Error::invalid_input(cause, "Give a few globs like `dist` or `*.log`");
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

    pub fn cover(&self, path: &Path, kind: Kind) -> bool {
        self.0.matched(path, kind == Kind::Folder).is_ignore()
    }
}

/// Up to `limit` entries after the first `skip`. Levels are taken from the top, so a limit cuts the deepest.
pub fn list(scope: &Scope<'_>, depth: usize, skip: usize, limit: usize) -> io::Result<Listing> {
    let mut listing = Listing { entries: Vec::new(), is_truncated: false };
    let ignores = if depth > 1 { Ignores::above(scope)? } else { Ignores::default() };
    let mut pending = VecDeque::from([(scope.root.to_owned(), 1, ignores)]);
    let (mut to_skip, mut expected_level) = (skip, 1);
    while let Some((path, level, ignores)) =
        pending.pop_front().filter(|_| !listing.is_truncated && !scope.cancel.is_cancelled())
    {
        if scope.fs.is_distant() && level > std::mem::replace(&mut expected_level, level) {
            let folders = pending.iter().map(|(folder, ..)| folder).chain([&path]);
            scope.fs.expect(Need::Entries, &folders.cloned().collect::<Vec<_>>());
        }
        let (mut entries, folder) = match scope.fs.open_folder(&path).and_then(|folder| Ok((folder.entries()?, folder)))
        {
            Err(error) if level > 1 && !is_shortage(&error) => {
                if let Some(folder) = listing.entries.iter_mut().rfind(|entry| entry.path == path) {
                    folder.unopened = Some(Unopened::Unreadable);
                }
                continue;
            }
            opened => opened?,
        };
        let ignores = if level < depth { ignores.inside(scope, &path, &entries)? } else { ignores };
        entries.retain(|entry| (scope.shows)(&path.join(&entry.name), entry.kind));
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let skipped = to_skip.min(entries.len());
        to_skip -= skipped;
        let room = limit - listing.entries.len();
        listing.is_truncated = entries.len() - skipped > room;
        if scope.fs.is_distant() {
            let files = entries.iter().skip(skipped).take(room).filter(|entry| entry.kind == Kind::File);
            scope.fs.expect(Need::Metadata, &files.map(|entry| path.join(&entry.name)).collect::<Vec<_>>());
        }
        for entry in entries.into_iter().skip(skipped).take(room) {
            let (path, kind) = (path.join(&entry.name), entry.kind);
            let mut unopened = None;
            if kind == Kind::Folder && level < depth {
                if entry.name == ".git" || ignores.ignores(&path, kind) {
                    unopened = Some(Unopened::Ignored);
                } else if GENERATED_FOLDERS.iter().any(|name| entry.name == *name) {
                    unopened = Some(Unopened::Generated);
                } else {
                    pending.push_back((path.clone(), level + 1, ignores.clone()));
                }
            }
            let size = (kind == Kind::File).then(|| folder.metadata(&entry.name).ok()).flatten().map(|file| file.size);
            listing.entries.push(Listed { path, kind, size, unopened });
        }
    }
    listing.entries.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(listing)
}
