//! Ignore files, with ripgrep's precedence and git's boundaries, read through the file-system trait.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use super::Scope;
use super::shortage::ok_unless_shortage;
use haft_fs::{Entry, EntryKind, FileSystem, Prefetch};

/// The names of the entries that affect a folder's ignore rules.
pub const SOURCE_NAMES: [&str; 4] = [".rgignore", ".ignore", ".gitignore", ".git"];
const MAX_FILE_BYTES: usize = 10_000_000;
/// Globs nest by recursion, so their length bounds the stack that they need.
const MAX_LINE_BYTES: usize = 4096;

/// In order of precedence. An earlier kind wins at any depth; within one kind, the deepest file wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum IgnoreFileKind {
    RgIgnore,
    Ignore,
    GitIgnore,
    /// `.git/info/exclude`.
    Exclude,
    /// The user's own file for all repositories.
    Global,
}

/// The ignore rules in force in one folder. Cloning is cheap.
#[derive(Clone, Default)]
pub struct IgnoreRules(Arc<RuleStack>);

#[derive(Clone, Default)]
struct RuleStack {
    /// In order of precedence.
    rules: Vec<(IgnoreFileKind, Arc<Gitignore>)>,
    /// The text of the global file, whose rules start anew from each repository's root.
    global: Option<Arc<str>>,
}

/// An ignore file or a repository's root: something in a folder that affects what is ignored below it.
#[derive(PartialEq, Eq)]
pub struct IgnoreSource {
    folder: PathBuf,
    content: SourceContent,
    /// Where the text came from, if that was through a link.
    link_target: Option<PathBuf>,
}

#[derive(PartialEq, Eq)]
enum SourceContent {
    /// The text of an ignore file.
    Rules(IgnoreFileKind, String),
    /// The folder is a repository's root, at which git's rules from above end.
    Repository,
}

impl IgnoreRules {
    /// The user's global rules and those of the folders above the scope's root.
    pub fn above(scope: &Scope<'_>) -> io::Result<Self> {
        let mut sources = sources_above(scope.fs, scope.root)?;
        sources.retain(|source| source.is_allowed_in(scope));
        Ok(Self::inherited_by(scope.root, &sources))
    }

    /// The rules that `root` inherits from its `sources_above`.
    ///
    /// If a search starts inside an ignored folder, the rules from above that folder are dropped, because they were not
    /// written for its content. A project's `dist` does not mean `node_modules/pkg/dist`, and `*` would hide
    /// everything.
    pub fn inherited_by(root: &Path, sources_above: &[IgnoreSource]) -> Self {
        let (global, mut local) = sources_above.split_at(sources_above.partition_point(IgnoreSource::is_global));
        let mut ignores = Self::default().with_sources(global);
        for folder in Vec::from_iter(root.ancestors()).into_iter().rev() {
            let local_rules = ignores.0.rules.iter().filter(|(file_kind, _)| *file_kind != IgnoreFileKind::Global);
            if is_ignored_by(local_rules, folder, EntryKind::Folder) {
                Arc::make_mut(&mut ignores.0).rules.retain(|(file_kind, _)| *file_kind == IgnoreFileKind::Global);
            }
            let (own, deeper) = local.split_at(local.iter().take_while(|source| source.folder == folder).count());
            ignores = ignores.with_sources(own);
            local = deeper;
        }
        ignores
    }

    /// The rules inside `folder`, a child of the folder that these are for.
    pub fn inside(&self, scope: &Scope<'_>, folder: &Path, entries: &[Entry]) -> io::Result<Self> {
        let mut sources = sources_inside(scope.fs, folder, entries)?;
        sources.retain(|source| source.is_allowed_in(scope));
        Ok(self.with_sources(&sources))
    }

    /// These rules and those of `sources`, which come outermost first.
    pub fn with_sources(&self, sources: &[IgnoreSource]) -> Self {
        let mut ignores = self.clone();
        for IgnoreSource { folder, content, .. } in sources {
            let stack = Arc::make_mut(&mut ignores.0);
            match content {
                SourceContent::Rules(file_kind, text) => stack.add(*file_kind, folder, text),
                SourceContent::Repository => stack.enter_repository(folder),
            }
        }
        ignores
    }

    pub fn ignores(&self, path: &Path, kind: EntryKind) -> bool {
        is_ignored_by(self.0.rules.iter(), path, kind)
    }

    /// Whether one is a clone of the other.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

fn is_ignored_by<'a>(
    rules: impl Iterator<Item = &'a (IgnoreFileKind, Arc<Gitignore>)>,
    path: &Path,
    kind: EntryKind,
) -> bool {
    let mut verdicts = rules.map(|(_, rules)| rules.matched(path, kind == EntryKind::Folder));
    matches!(verdicts.find(|verdict| !verdict.is_none()), Some(Match::Ignore(_)))
}

impl RuleStack {
    fn add(&mut self, file_kind: IgnoreFileKind, folder: &Path, text: &str) {
        let mut builder = GitignoreBuilder::new(folder);
        // As in git, a line that is not a valid pattern matches nothing.
        let mut invalid_lines = 0;
        for line in lines(text) {
            if builder.add_line(None, line).is_err() {
                invalid_lines += 1;
            }
        }
        if invalid_lines > 0 {
            tracing::debug!(?folder, invalid_lines, "an ignore file has lines that are not valid patterns");
        }
        // The error is not logged, since it can quote the file.
        let Ok(rules) = builder.build() else {
            tracing::warn!(?folder, "an ignore file is skipped, because its patterns cannot be compiled");
            return;
        };
        if rules.is_empty() {
            return;
        }
        self.rules.insert(self.rules.partition_point(|(other, _)| *other < file_kind), (file_kind, Arc::new(rules)));
        if file_kind == IgnoreFileKind::Global {
            self.global = Some(text.into());
        }
    }

    /// Drops git's rules from above `root`. `.ignore` and `.rgignore` are not git's, so they stay, as they do in
    /// ripgrep.
    fn enter_repository(&mut self, root: &Path) {
        self.rules.retain(|(file_kind, rules)| *file_kind < IgnoreFileKind::GitIgnore || rules.path() == root);
        let has_global = self.rules.iter().any(|(file_kind, _)| *file_kind == IgnoreFileKind::Global);
        if !has_global && let Some(text) = self.global.clone() {
            self.add(IgnoreFileKind::Global, root, &text);
        }
    }
}

impl IgnoreSource {
    /// False if the ignore file is a link to a file that the policy hides. A model could otherwise make such a link,
    /// and learn the file's lines from the names that they ignore.
    pub fn is_allowed_in(&self, scope: &Scope<'_>) -> bool {
        self.link_target.as_ref().is_none_or(|target| (scope.is_visible)(target, EntryKind::File))
    }

    fn is_global(&self) -> bool {
        matches!(self.content, SourceContent::Rules(IgnoreFileKind::Global, _))
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{FEFF}').lines().filter(|line| line.len() <= MAX_LINE_BYTES)
}

/// Whether an entry of this name gives its folder rules.
pub fn is_source(name: &OsStr) -> bool {
    SOURCE_NAMES.iter().any(|source| name == *source)
}

/// The global rules, and then what each folder above `root` holds, outermost first.
///
/// An ignore file that cannot be read counts as none. This function and those below fail only on a shortage.
pub fn sources_above(fs: &dyn FileSystem, root: &Path) -> io::Result<Vec<IgnoreSource>> {
    let mut sources = Vec::new();
    if fs.is_local_disk()
        && let Some(file) = gitconfig_excludes_path()
        && let Some(text) = read_through_links(fs, &file)?
    {
        let folder = repository_of(fs, root)?.unwrap_or(root).to_owned();
        sources.push(IgnoreSource {
            folder,
            content: SourceContent::Rules(IgnoreFileKind::Global, text),
            link_target: None,
        });
    }
    let folders: Vec<_> = root.ancestors().skip(1).collect();
    if fs.is_remote() {
        let files = folders.iter().flat_map(|folder| SOURCE_NAMES.map(|name| folder.join(name)));
        fs.prefetch(Prefetch::Metadata, &files.collect::<Vec<_>>());
    }
    for folder in folders.into_iter().rev() {
        sources.extend(sources_at(fs, folder)?);
    }
    Ok(sources)
}

pub fn sources_at(fs: &dyn FileSystem, folder: &Path) -> io::Result<Vec<IgnoreSource>> {
    read_sources(fs, folder, |name| Ok(ok_unless_shortage(fs.metadata(&folder.join(name)))?.is_some()))
}

pub fn sources_inside(fs: &dyn FileSystem, folder: &Path, entries: &[Entry]) -> io::Result<Vec<IgnoreSource>> {
    read_sources(fs, folder, |name| Ok(entries.iter().any(|entry| entry.name == name)))
}

/// Whether the sources above a folder mean the same to a search that starts further down, at `root`. They may not:
/// outside a repository, a global rule with a slash in it is relative to the search's own root.
pub fn apply_unchanged_from(fs: &dyn FileSystem, above: &[IgnoreSource], root: &Path) -> bool {
    let is_anchored = |line: &str| {
        let rule = line.trim_end().trim_end_matches('/');
        !line.starts_with('#') && rule.strip_prefix("**/").unwrap_or(rule).contains('/')
    };
    match above.first().map(|source| &source.content) {
        Some(SourceContent::Rules(IgnoreFileKind::Global, text)) if lines(text).any(is_anchored) => {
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

/// Whether `folder` is the root of a repository. As in git, a `.git` folder counts only if it has a `HEAD`.
fn is_repository(fs: &dyn FileSystem, folder: &Path) -> io::Result<bool> {
    let git = folder.join(".git");
    let Some(entry) = ok_unless_shortage(fs.metadata(&git))? else { return Ok(false) };
    Ok(entry.kind != EntryKind::Folder || ok_unless_shortage(fs.metadata(&git.join("HEAD")))?.is_some())
}

fn read_sources(
    fs: &dyn FileSystem,
    folder: &Path,
    exists: impl Fn(&str) -> io::Result<bool>,
) -> io::Result<Vec<IgnoreSource>> {
    let mut sources = Vec::new();
    for (file_kind, name) in [
        (IgnoreFileKind::RgIgnore, ".rgignore"),
        (IgnoreFileKind::Ignore, ".ignore"),
        (IgnoreFileKind::GitIgnore, ".gitignore"),
    ] {
        if exists(name)? {
            sources.extend(rules_from(fs, folder, file_kind, &folder.join(name))?);
        }
    }
    if exists(".git")? {
        sources.extend(rules_from(fs, folder, IgnoreFileKind::Exclude, &exclude_file(fs, folder)?)?);
        if is_repository(fs, folder)? {
            sources.push(IgnoreSource {
                folder: folder.to_owned(),
                content: SourceContent::Repository,
                link_target: None,
            });
        }
    }
    Ok(sources)
}

fn rules_from(
    fs: &dyn FileSystem,
    folder: &Path,
    file_kind: IgnoreFileKind,
    file: &Path,
) -> io::Result<Option<IgnoreSource>> {
    // Git does not follow a link named `.gitignore`.
    let real = if file_kind == IgnoreFileKind::GitIgnore {
        Some(file.to_owned())
    } else {
        ok_unless_shortage(fs.resolve(file))?
    };
    let Some(real) = real else { return Ok(None) };
    let Some(text) = read_real(fs, &real)? else { return Ok(None) };
    // A worktree's `info/exclude` lies outside it by design.
    let is_in_place = if file_kind == IgnoreFileKind::Exclude { real.ends_with("info/exclude") } else { real == file };
    let link_target = if is_in_place { None } else { Some(real) };
    Ok(Some(IgnoreSource { folder: folder.to_owned(), content: SourceContent::Rules(file_kind, text), link_target }))
}

/// The path of the repository's `info/exclude`. In a submodule or a worktree, `.git` is a file that names the git
/// folder. A worktree's git folder names the shared one in `commondir`.
fn exclude_file(fs: &dyn FileSystem, folder: &Path) -> io::Result<PathBuf> {
    let mut git = folder.join(".git");
    if let Some(own) = read_through_links(fs, &git)?.as_deref().and_then(|pointer| pointer.strip_prefix("gitdir: ")) {
        git = folder.join(own.trim_end());
        if let Some(shared) = read_through_links(fs, &git.join("commondir"))? {
            git.push(shared.trim_end());
        }
    }
    Ok(git.join("info/exclude"))
}

fn read_through_links(fs: &dyn FileSystem, file: &Path) -> io::Result<Option<String>> {
    let Some(real) = ok_unless_shortage(fs.resolve(file))? else { return Ok(None) };
    read_real(fs, &real)
}

/// The text of the file at a path with no links. `None` if it is missing, unreadable or too large.
fn read_real(fs: &dyn FileSystem, real: &Path) -> io::Result<Option<String>> {
    let Some(metadata) = ok_unless_shortage(fs.metadata(real))?.filter(|metadata| metadata.kind == EntryKind::File)
    else {
        return Ok(None);
    };
    let bytes = ok_unless_shortage(fs.open(real).and_then(|file| file.read_all(metadata.size, MAX_FILE_BYTES)))?;
    let Some(bytes) = bytes.flatten() else {
        tracing::debug!(path = ?real, size = metadata.size, "an ignore file is skipped as unreadable or too large");
        return Ok(None);
    };
    Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
}
