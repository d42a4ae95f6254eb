//! Ignore files, with ripgrep's precedence, read through the file-system trait.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::fs::{Entry, FileSystem, Kind, Need};

/// Strongest first. A stronger kind of file wins at any depth; within a kind, the deepest does.
pub const SOURCES: [&str; 4] = [".rgignore", ".ignore", ".gitignore", ".git"];
const GLOBAL_RANK: usize = SOURCES.len();
const MAX_FILE_BYTES: usize = 10_000_000;
/// Globs nest by recursion, so their length bounds the stack that they need.
const MAX_LINE_BYTES: usize = 4096;

/// The rules in force in one folder, in the order in which they are asked.
#[derive(Clone, Default)]
pub struct Ignores(Arc<Vec<(usize, Arc<Gitignore>)>>);

/// The text of an ignore file, and the folder that its rules start from.
#[derive(PartialEq, Eq)]
pub struct Source {
    rank: usize,
    folder: PathBuf,
    text: String,
}

impl Ignores {
    /// The user's global rules and those of the folders above `root`.
    pub fn above(fs: &dyn FileSystem, root: &Path) -> Self {
        Self::default().with(&sources_above(fs, root))
    }

    /// The rules inside `folder`, a child of the folder that these are for.
    pub fn inside(&self, fs: &dyn FileSystem, folder: &Path, entries: &[Entry]) -> Self {
        self.with(&sources_inside(fs, folder, entries))
    }

    /// These rules and those of `sources`, which come outermost first.
    pub fn with(&self, sources: &[Source]) -> Self {
        let mut ignores = self.clone();
        for (rank, rules) in sources.iter().filter_map(|source| Some((source.rank, source.compile()?))) {
            let layers = Arc::make_mut(&mut ignores.0);
            layers.insert(layers.partition_point(|(other, _)| *other < rank), (rank, Arc::new(rules)));
        }
        ignores
    }

    pub fn ignores(&self, path: &Path, kind: Kind) -> bool {
        let mut verdicts = self.0.iter().map(|(_, rules)| rules.matched(path, kind == Kind::Folder));
        matches!(verdicts.find(|verdict| !verdict.is_none()), Some(Match::Ignore(_)))
    }

    /// Whether one is a clone of the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Source {
    fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.trim_start_matches('\u{FEFF}').lines().filter(|line| line.len() <= MAX_LINE_BYTES)
    }

    fn compile(&self) -> Option<Gitignore> {
        let mut builder = GitignoreBuilder::new(&self.folder);
        for line in self.lines() {
            // As in git, a line that is no pattern matches nothing.
            let _ = builder.add_line(None, line);
        }
        builder.build().ok().filter(|rules| !rules.is_empty())
    }
}

/// Whether an entry of this name gives its folder rules.
pub fn is_source(name: &OsStr) -> bool {
    SOURCES.iter().any(|source| name == *source)
}

pub fn sources_above(fs: &dyn FileSystem, root: &Path) -> Vec<Source> {
    let global = fs.is_this_machine().then(gitconfig_excludes_path).flatten().and_then(|file| read(fs, &file));
    let global = global.map(|text| Source { rank: GLOBAL_RANK, folder: global_base(fs, root).to_owned(), text });
    let folders: Vec<_> = root.ancestors().skip(1).collect();
    if fs.is_distant() {
        let files = folders.iter().flat_map(|folder| SOURCES.map(|name| folder.join(name)));
        fs.expect(Need::Metadata, &files.collect::<Vec<_>>());
    }
    global.into_iter().chain(folders.into_iter().rev().flat_map(|folder| sources_at(fs, folder))).collect()
}

pub fn sources_at(fs: &dyn FileSystem, folder: &Path) -> Vec<Source> {
    sources(fs, folder, |name| fs.metadata(&folder.join(name)).is_ok())
}

pub fn sources_inside(fs: &dyn FileSystem, folder: &Path, entries: &[Entry]) -> Vec<Source> {
    sources(fs, folder, |name| entries.iter().any(|entry| entry.name == name))
}

/// Whether the sources above a folder mean the same to a search that starts further down, at `root`. Global rules
/// with a slash in them start from the search's own repository.
pub fn hold_from(fs: &dyn FileSystem, above: &[Source], root: &Path) -> bool {
    let is_anchored = |line: &str| {
        let rule = line.trim_end().trim_end_matches('/');
        !line.starts_with('#') && rule.strip_prefix("**/").unwrap_or(rule).contains('/')
    };
    let mut global = above.iter().filter(|source| source.rank == GLOBAL_RANK);
    global.all(|source| !source.lines().any(is_anchored) || source.folder == global_base(fs, root))
}

fn global_base<'a>(fs: &dyn FileSystem, root: &'a Path) -> &'a Path {
    root.ancestors().find(|folder| fs.metadata(&folder.join(".git")).is_ok()).unwrap_or(root)
}

fn sources(fs: &dyn FileSystem, folder: &Path, exists: impl Fn(&str) -> bool) -> Vec<Source> {
    let source = |(rank, name): (usize, &str)| {
        let file = if name == ".git" { exclude_file(fs, folder) } else { folder.join(name) };
        Some(Source { rank, folder: folder.to_owned(), text: read(fs, &file)? })
    };
    SOURCES.into_iter().enumerate().filter(|(_, name)| exists(name)).filter_map(source).collect()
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

fn read(fs: &dyn FileSystem, file: &Path) -> Option<String> {
    let real = fs.resolve(file).ok()?;
    let metadata = fs.metadata(&real).ok().filter(|metadata| metadata.kind == Kind::File)?;
    let bytes = fs.open(&real).ok()?.read_all(metadata.size, MAX_FILE_BYTES).ok()??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
