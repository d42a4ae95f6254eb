//! Ignore files, with ripgrep's precedence and git's boundaries, read through the file-system trait.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use super::shortage::optional;
use crate::fs::{Entry, FileSystem, Kind, Need};

/// The names that give a folder rules.
pub const SOURCES: [&str; 4] = [".rgignore", ".ignore", ".gitignore", ".git"];
const MAX_FILE_BYTES: usize = 10_000_000;
/// Globs nest by recursion, so their length bounds the stack that they need.
const MAX_LINE_BYTES: usize = 4096;

/// Strongest first. A stronger kind of file wins at any depth; within a kind, the deepest does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    RgIgnore,
    Ignore,
    GitIgnore,
    /// `.git/info/exclude`.
    Exclude,
    /// The user's own file for all repositories.
    Global,
}

/// The rules in force in one folder.
#[derive(Clone, Default)]
pub struct Ignores(Arc<Layers>);

#[derive(Clone, Default)]
struct Layers {
    /// In the order in which they are asked.
    rules: Vec<(Origin, Arc<Gitignore>)>,
    /// The text of the global file, whose rules start anew from each repository's root.
    global: Option<Arc<str>>,
}

/// Something in a folder that bears on what is ignored beneath it.
#[derive(PartialEq, Eq)]
pub struct Source {
    folder: PathBuf,
    content: Content,
}

#[derive(PartialEq, Eq)]
enum Content {
    /// The text of an ignore file.
    Rules(Origin, String),
    /// The folder is a repository's root, at which git's rules from above end.
    Repository,
}

impl Ignores {
    /// The user's global rules and those of the folders above `root`.
    pub fn above(fs: &dyn FileSystem, root: &Path) -> io::Result<Self> {
        Ok(Self::at(root, &sources_above(fs, root)?))
    }

    /// The rules that `root` inherits from its `sources_above`.
    ///
    /// Rules that ignore a folder were not written for what is inside it: a project's `dist` does not mean
    /// `node_modules/left/dist`, and `*` would hide everything. So they end at such a folder, if a search starts in it.
    pub fn at(root: &Path, sources_above: &[Source]) -> Self {
        let (global, mut local) = sources_above.split_at(sources_above.partition_point(Source::is_global));
        let mut ignores = Self::default().with(global);
        for folder in Vec::from_iter(root.ancestors()).into_iter().rev() {
            let local_rules = ignores.0.rules.iter().filter(|(origin, _)| *origin != Origin::Global);
            if is_ignored_by(local_rules, folder, Kind::Folder) {
                Arc::make_mut(&mut ignores.0).rules.retain(|(origin, _)| *origin == Origin::Global);
            }
            let (own, deeper) = local.split_at(local.iter().take_while(|source| source.folder == folder).count());
            ignores = ignores.with(own);
            local = deeper;
        }
        ignores
    }

    /// The rules inside `folder`, a child of the folder that these are for.
    pub fn inside(&self, fs: &dyn FileSystem, folder: &Path, entries: &[Entry]) -> io::Result<Self> {
        Ok(self.with(&sources_inside(fs, folder, entries)?))
    }

    /// These rules and those of `sources`, which come outermost first.
    pub fn with(&self, sources: &[Source]) -> Self {
        let mut ignores = self.clone();
        for Source { folder, content } in sources {
            let layers = Arc::make_mut(&mut ignores.0);
            match content {
                Content::Rules(origin, text) => layers.add(*origin, folder, text),
                Content::Repository => layers.enter_repository(folder),
            }
        }
        ignores
    }

    pub fn ignores(&self, path: &Path, kind: Kind) -> bool {
        is_ignored_by(self.0.rules.iter(), path, kind)
    }

    /// Whether one is a clone of the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

fn is_ignored_by<'a>(rules: impl Iterator<Item = &'a (Origin, Arc<Gitignore>)>, path: &Path, kind: Kind) -> bool {
    let mut verdicts = rules.map(|(_, rules)| rules.matched(path, kind == Kind::Folder));
    matches!(verdicts.find(|verdict| !verdict.is_none()), Some(Match::Ignore(_)))
}

impl Layers {
    fn add(&mut self, origin: Origin, folder: &Path, text: &str) {
        let mut builder = GitignoreBuilder::new(folder);
        for line in lines(text) {
            // As in git, a line that is no pattern matches nothing.
            let _ = builder.add_line(None, line);
        }
        let Some(rules) = builder.build().ok().filter(|rules| !rules.is_empty()) else { return };
        self.rules.insert(self.rules.partition_point(|(other, _)| *other < origin), (origin, Arc::new(rules)));
        if origin == Origin::Global {
            self.global = Some(text.into());
        }
    }

    /// `.ignore` and `.rgignore` are not git's, and go on as they do in ripgrep.
    fn enter_repository(&mut self, root: &Path) {
        self.rules.retain(|(origin, rules)| *origin < Origin::GitIgnore || rules.path() == root);
        let has_global = self.rules.iter().any(|(origin, _)| *origin == Origin::Global);
        if let Some(text) = self.global.clone().filter(|_| !has_global) {
            self.add(Origin::Global, root, &text);
        }
    }
}

impl Source {
    fn is_global(&self) -> bool {
        matches!(self.content, Content::Rules(Origin::Global, _))
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{FEFF}').lines().filter(|line| line.len() <= MAX_LINE_BYTES)
}

/// Whether an entry of this name gives its folder rules.
pub fn is_source(name: &OsStr) -> bool {
    SOURCES.iter().any(|source| name == *source)
}

/// The global rules, and then what each folder above `root` holds, outermost first.
///
/// An ignore file that cannot be read counts as none. This function and those below fail only on a shortage.
pub fn sources_above(fs: &dyn FileSystem, root: &Path) -> io::Result<Vec<Source>> {
    let mut sources = Vec::new();
    if let Some(file) = fs.is_this_machine().then(gitconfig_excludes_path).flatten()
        && let Some(text) = read(fs, &file)?
    {
        let folder = repository_of(fs, root)?.unwrap_or(root).to_owned();
        sources.push(Source { folder, content: Content::Rules(Origin::Global, text) });
    }
    let folders: Vec<_> = root.ancestors().skip(1).collect();
    if fs.is_distant() {
        let files = folders.iter().flat_map(|folder| SOURCES.map(|name| folder.join(name)));
        fs.expect(Need::Metadata, &files.collect::<Vec<_>>());
    }
    for folder in folders.into_iter().rev() {
        sources.extend(sources_at(fs, folder)?);
    }
    Ok(sources)
}

pub fn sources_at(fs: &dyn FileSystem, folder: &Path) -> io::Result<Vec<Source>> {
    sources(fs, folder, |name| Ok(optional(fs.metadata(&folder.join(name)))?.is_some()))
}

pub fn sources_inside(fs: &dyn FileSystem, folder: &Path, entries: &[Entry]) -> io::Result<Vec<Source>> {
    sources(fs, folder, |name| Ok(entries.iter().any(|entry| entry.name == name)))
}

/// Whether the sources above a folder mean the same to a search that starts further down, at `root`. Outside a
/// repository, global rules with a slash in them start from the search's own folder.
pub fn hold_from(fs: &dyn FileSystem, above: &[Source], root: &Path) -> bool {
    let is_anchored = |line: &str| {
        let rule = line.trim_end().trim_end_matches('/');
        !line.starts_with('#') && rule.strip_prefix("**/").unwrap_or(rule).contains('/')
    };
    match above.first().map(|source| &source.content) {
        Some(Content::Rules(Origin::Global, text)) if lines(text).any(is_anchored) => {
            matches!(repository_of(fs, root), Ok(Some(_)))
        }
        _ => true,
    }
}

fn repository_of<'a>(fs: &dyn FileSystem, folder: &'a Path) -> io::Result<Option<&'a Path>> {
    for folder in folder.ancestors() {
        if is_repository(fs, folder)? {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}

/// As for git, a `.git` folder with no `HEAD` makes none.
fn is_repository(fs: &dyn FileSystem, folder: &Path) -> io::Result<bool> {
    let git = folder.join(".git");
    let Some(entry) = optional(fs.metadata(&git))? else { return Ok(false) };
    Ok(entry.kind != Kind::Folder || optional(fs.metadata(&git.join("HEAD")))?.is_some())
}

fn sources(fs: &dyn FileSystem, folder: &Path, exists: impl Fn(&str) -> io::Result<bool>) -> io::Result<Vec<Source>> {
    let mut contents = Vec::new();
    let mut add_rules = |origin, text: Option<String>| contents.extend(text.map(|text| Content::Rules(origin, text)));
    for (origin, name) in [(Origin::RgIgnore, ".rgignore"), (Origin::Ignore, ".ignore")] {
        if exists(name)? {
            add_rules(origin, read(fs, &folder.join(name))?);
        }
    }
    // Git does not follow a link of this name.
    if exists(".gitignore")? {
        add_rules(Origin::GitIgnore, read_real(fs, &folder.join(".gitignore"))?);
    }
    if exists(".git")? {
        add_rules(Origin::Exclude, read(fs, &exclude_file(fs, folder)?)?);
        if is_repository(fs, folder)? {
            contents.push(Content::Repository);
        }
    }
    Ok(contents.into_iter().map(|content| Source { folder: folder.to_owned(), content }).collect())
}

/// In a submodule or a worktree, `.git` is a file that names the real folder. Worktrees share a further one.
fn exclude_file(fs: &dyn FileSystem, folder: &Path) -> io::Result<PathBuf> {
    let mut git = folder.join(".git");
    if let Some(own) = read(fs, &git)?.as_deref().and_then(|pointer| pointer.strip_prefix("gitdir: ")) {
        git = folder.join(own.trim_end());
        if let Some(shared) = read(fs, &git.join("commondir"))? {
            git.push(shared.trim_end());
        }
    }
    Ok(git.join("info/exclude"))
}

fn read(fs: &dyn FileSystem, file: &Path) -> io::Result<Option<String>> {
    let Some(real) = optional(fs.resolve(file))? else { return Ok(None) };
    read_real(fs, &real)
}

fn read_real(fs: &dyn FileSystem, real: &Path) -> io::Result<Option<String>> {
    let Some(metadata) = optional(fs.metadata(real))?.filter(|metadata| metadata.kind == Kind::File) else {
        return Ok(None);
    };
    let bytes = optional(fs.open(real).and_then(|file| file.read_all(metadata.size, MAX_FILE_BYTES)))?;
    Ok(bytes.flatten().map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}
