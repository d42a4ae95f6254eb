//! Ignore files, with ripgrep's precedence and git's boundaries, read through the file-system trait.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use super::Scope;
use super::shortage::optional;
use haft_fs::{Entry, FileSystem, Kind, Need};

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
    /// Where the text came from, if that was through a link.
    link_target: Option<PathBuf>,
}

#[derive(PartialEq, Eq)]
enum Content {
    /// The text of an ignore file.
    Rules(Origin, String),
    /// The folder is a repository's root, at which git's rules from above end.
    Repository,
}

impl Ignores {
    /// The user's global rules and those of the folders above the scope's root.
    pub fn above(scope: &Scope<'_>) -> io::Result<Self> {
        let mut sources = sources_above(scope.fs, scope.root)?;
        sources.retain(|source| source.is_allowed_in(scope));
        Ok(Self::at(scope.root, &sources))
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
    pub fn inside(&self, scope: &Scope<'_>, folder: &Path, entries: &[Entry]) -> io::Result<Self> {
        let mut sources = sources_inside(scope.fs, folder, entries)?;
        sources.retain(|source| source.is_allowed_in(scope));
        Ok(self.with(&sources))
    }

    /// These rules and those of `sources`, which come outermost first.
    pub fn with(&self, sources: &[Source]) -> Self {
        let mut ignores = self.clone();
        for Source { folder, content, .. } in sources {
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
    /// A model could plant a link to a file that it may not read, and test guesses at its lines by what they hide.
    pub fn is_allowed_in(&self, scope: &Scope<'_>) -> bool {
        self.link_target.as_ref().is_none_or(|target| (scope.shows)(target, Kind::File))
    }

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
        sources.push(Source { folder, content: Content::Rules(Origin::Global, text), link_target: None });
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
    let mut sources = Vec::new();
    for (origin, name) in
        [(Origin::RgIgnore, ".rgignore"), (Origin::Ignore, ".ignore"), (Origin::GitIgnore, ".gitignore")]
    {
        if exists(name)? {
            sources.extend(rules_from(fs, folder, origin, &folder.join(name))?);
        }
    }
    if exists(".git")? {
        sources.extend(rules_from(fs, folder, Origin::Exclude, &exclude_file(fs, folder)?)?);
        if is_repository(fs, folder)? {
            sources.push(Source { folder: folder.to_owned(), content: Content::Repository, link_target: None });
        }
    }
    Ok(sources)
}

fn rules_from(fs: &dyn FileSystem, folder: &Path, origin: Origin, file: &Path) -> io::Result<Option<Source>> {
    // Git does not follow a link named `.gitignore`.
    let real = if origin == Origin::GitIgnore { Some(file.to_owned()) } else { optional(fs.resolve(file))? };
    let Some(real) = real else { return Ok(None) };
    let Some(text) = read_real(fs, &real)? else { return Ok(None) };
    // A worktree's `info/exclude` lies outside it by design.
    let is_in_place = if origin == Origin::Exclude { real.ends_with("info/exclude") } else { real == file };
    let link_target = if is_in_place { None } else { Some(real) };
    Ok(Some(Source { folder: folder.to_owned(), content: Content::Rules(origin, text), link_target }))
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
