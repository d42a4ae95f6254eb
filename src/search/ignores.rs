//! Ignore files, with ripgrep's precedence, read through the file-system trait.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::fs::{Entry, FileSystem, Kind};

/// Strongest first. A stronger kind of file wins at any depth; within a kind, the deepest does.
const SOURCES: [&str; 4] = [".rgignore", ".ignore", ".gitignore", ".git"];
const GLOBAL_RANK: usize = SOURCES.len();
const MAX_FILE_BYTES: usize = 10_000_000;
/// Globs nest by recursion, so their length bounds the stack that they need.
const MAX_LINE_BYTES: usize = 4096;

/// The rules in force in one folder, in the order in which they are asked.
#[derive(Clone, Default)]
pub struct Ignores(Arc<Vec<(usize, Arc<Gitignore>)>>);

impl Ignores {
    /// The user's global rules and those of the folders above `root`.
    pub fn above(fs: &dyn FileSystem, root: &Path) -> Self {
        let folders: Vec<_> = root.ancestors().skip(1).collect();
        let global = gitconfig_excludes_path().and_then(|file| {
            let repository = root.ancestors().find(|folder| fs.metadata(&folder.join(".git")).is_ok());
            load(fs, repository.unwrap_or(root), &file)
        });
        let ignores = Self(Arc::new(global.map(|rules| (GLOBAL_RANK, Arc::new(rules))).into_iter().collect()));
        folders.into_iter().rev().fold(ignores, |ignores, folder| {
            ignores.with_sources(fs, folder, |name| fs.metadata(&folder.join(name)).is_ok())
        })
    }

    /// The rules inside `folder`, a child of the folder that these are for.
    pub fn inside(&self, fs: &dyn FileSystem, folder: &Path, entries: &[Entry]) -> Self {
        self.with_sources(fs, folder, |name| entries.iter().any(|entry| entry.name == name))
    }

    pub fn ignores(&self, path: &Path, kind: Kind) -> bool {
        let mut verdicts = self.0.iter().map(|(_, rules)| rules.matched(path, kind == Kind::Folder));
        matches!(verdicts.find(|verdict| !verdict.is_none()), Some(Match::Ignore(_)))
    }

    fn with_sources(&self, fs: &dyn FileSystem, folder: &Path, exists: impl Fn(&str) -> bool) -> Self {
        let mut ignores = self.clone();
        for (rank, name) in SOURCES.into_iter().enumerate().filter(|(_, name)| exists(name)) {
            let file = if name == ".git" { exclude_file(fs, folder) } else { folder.join(name) };
            if let Some(rules) = load(fs, folder, &file) {
                let layers = Arc::make_mut(&mut ignores.0);
                layers.insert(layers.partition_point(|(other, _)| *other < rank), (rank, Arc::new(rules)));
            }
        }
        ignores
    }
}

/// In a worktree `.git` is a file, which leads to the folder that all worktrees share.
fn exclude_file(fs: &dyn FileSystem, folder: &Path) -> PathBuf {
    let git = folder.join(".git");
    let shared = read(fs, &git).and_then(|pointer| {
        let own = folder.join(pointer.strip_prefix("gitdir: ")?.trim_end());
        Some(own.join(read(fs, &own.join("commondir"))?.trim_end()))
    });
    shared.unwrap_or(git).join("info/exclude")
}

fn load(fs: &dyn FileSystem, folder: &Path, file: &Path) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in read(fs, file)?.trim_start_matches('\u{FEFF}').lines().filter(|line| line.len() <= MAX_LINE_BYTES) {
        // As in git, a line that is no pattern matches nothing.
        let _ = builder.add_line(None, line);
    }
    builder.build().ok().filter(|rules| !rules.is_empty())
}

fn read(fs: &dyn FileSystem, file: &Path) -> Option<String> {
    let real = fs.resolve(file).ok()?;
    let metadata = fs.metadata(&real).ok().filter(|metadata| metadata.kind == Kind::File)?;
    let bytes = fs.open(&real).ok()?.read_all(metadata.size, MAX_FILE_BYTES).ok()??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
