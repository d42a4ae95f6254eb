//! Turns a path as the model typed it into a real path that the policy allows.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::suggest;
use haft_base::{Error, ErrorCode, Result, listed, quoted};
use haft_edit::Target;
use haft_fs::spelling::{is_named, share_of, shown, with_drive};
use haft_fs::{EntryKind, FileSystem, Metadata, OpenFile, PathRule, beneath, is_missing};
use haft_policy::paths::{PathPolicy, any_covers, expand_home_with};

const MAX_PATH_BYTES: usize = 4096;
/// The entries of a git folder from which git takes commands to run, or the location of the repository.
const GIT_CONTROL_NAMES: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

/// Resolves the paths of one call, and checks them against its policy.
///
/// Each `locate_*` method follows links and returns a [`Target`], which holds the real path and the path to show to the
/// model. A refusal is a `denied` error whose reason names the rule.
#[derive(Clone, Copy)]
pub struct PathResolver<'a> {
    pub(super) fs: &'a dyn FileSystem,
    pub(super) policy: &'a PathPolicy,
    /// The working folder as the program wrote it, with its links not resolved.
    pub(super) given_cwd: &'a Path,
}

/// The two forms of a path. A deny rule applies if it covers either.
struct ResolvedPath {
    /// Absolute and without `..`, but with its links not resolved.
    named: PathBuf,
    real: PathBuf,
}

impl PathResolver<'_> {
    /// Writes a real path as results give it: relative to the working folder if it lies inside.
    pub fn show(&self, real: &Path) -> String {
        match beneath(real, self.policy.cwd()) {
            Some(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            // Without the `./`, a folder named `~` would be read back as the home folder.
            Some(relative) if relative.starts_with("~") => format!("./{}", shown(relative)),
            Some(relative) => shown(relative),
            None => shown(real),
        }
    }

    /// Locates an existing file or folder to read. A folder may hold entries that are not readable.
    pub fn locate_readable(&self, typed: &str) -> Result<(Target, Metadata)> {
        let ResolvedPath { named, real } = self.resolve(typed)?;
        let metadata = self.fs.metadata(&real);
        let is_folder = metadata.as_ref().is_ok_and(|metadata| metadata.kind == EntryKind::Folder);
        if self.policy.denies_reading(&named) {
            return Err(self.read_denied(typed, &named));
        }
        let is_allowed = self.policy.can_read(&real) || (is_folder && self.policy.can_explore(&real));
        if !is_allowed {
            return Err(self.read_denied(typed, &real));
        }
        let target = self.target(real);
        match metadata {
            Ok(metadata) => Ok((target, metadata)),
            Err(error) if is_missing(&error) => Err(self.not_found(&target)),
            Err(error) => Err(Error::io(&error, &target.shown)),
        }
    }

    /// Locates the folder or regular file at which a search or listing starts. The default is the working folder.
    pub fn locate_root(&self, typed: Option<&str>) -> Result<(Target, EntryKind)> {
        let (root, metadata) = self.locate_readable(typed.filter(|typed| !typed.is_empty()).unwrap_or("."))?;
        match metadata.kind {
            EntryKind::File | EntryKind::Folder => Ok((root, metadata.kind)),
            other => Err(other.not_a_file_error(&root.shown)),
        }
    }

    /// Locates a file to change or create. If the path is a link, the target is the file that it leads to.
    pub fn locate_writable(&self, typed: &str) -> Result<Target> {
        if typed.ends_with(std::path::is_separator) {
            return Err(EntryKind::Folder.not_a_file_error(typed));
        }
        self.ensure_writable(typed, self.resolve(typed)?)
    }

    /// Like [`Self::locate_writable`], but never takes a missing path for an existing one that looks the same.
    pub fn locate_writable_as_typed(&self, typed: &str) -> Result<Target> {
        self.ensure_writable(typed, self.resolve_as_typed(typed)?)
    }

    /// Like [`Self::locate_writable`], but if the path is a link, the target is the link itself.
    pub fn locate_removable(&self, typed: &str) -> Result<Target> {
        let mut resolved = self.resolve(typed)?;
        let path = self.policy.cwd().join(&*self.expand_home(typed));
        if let Some(entry) = self.resolve_parent(&path)
            && self.fs.metadata(&entry).is_ok_and(|metadata| metadata.kind == EntryKind::Link)
        {
            resolved.real = entry;
        }
        self.ensure_writable(typed, resolved)
    }

    /// Opens a located regular file, and returns it with its size.
    ///
    /// `kind` is what was found at the path. It is checked first, because merely opening a device can do harm.
    pub fn open_file(&self, target: &Target, kind: EntryKind) -> Result<(Box<dyn OpenFile>, u64)> {
        if kind != EntryKind::File {
            return Err(kind.not_a_file_error(&target.shown));
        }
        let io_error = |error| Error::io(&error, &target.shown);
        let file = self.fs.open(&target.real).map_err(io_error)?;
        let metadata = file.metadata().map_err(io_error)?;
        if metadata.kind != EntryKind::File {
            return Err(metadata.kind.not_a_file_error(&target.shown));
        }
        Ok((file, metadata.size))
    }

    pub(super) fn ensure_cwd_exists(&self) -> Result<()> {
        match self.fs.metadata(self.policy.cwd()) {
            Ok(metadata) if metadata.kind == EntryKind::Folder => Ok(()),
            Err(error) if !is_missing(&error) => Err(Error::io(&error, "the working folder")),
            _ => {
                let cause = format!("The working folder {} does not exist", self.given_cwd.display());
                let next = "Ask the user to restore it, then try again";
                Err(Error::new(ErrorCode::NotFound, cause, next).with_reason("cwd-missing"))
            }
        }
    }

    /// The error for a missing file. It suggests similar names.
    pub(crate) fn not_found(&self, target: &Target) -> Error {
        if let Err(error) = self.ensure_cwd_exists() {
            return error;
        }
        let similar = suggest::similar_paths(self.fs, self.policy, &target.real);
        let next = if similar.is_empty() {
            "Find it with `glob` or `ls`".to_owned()
        } else {
            format!("Try a near name: {}", listed(similar.iter().map(|path| self.show(path))))
        };
        Error::new(ErrorCode::NotFound, format!("{} does not exist", target.shown), next)
    }

    /// The error for a `path` that may not be read. The message calls it `typed`.
    pub(crate) fn read_denied(&self, typed: &str, path: &Path) -> Error {
        if self.policy.denies_reading(path) {
            return denied(format!("{typed} may not be read (denyRead)")).with_reason("deny-read");
        }
        let allowed = describe_rules(&self.policy.allow_read);
        denied(format!("{typed} is outside what may be read ({allowed})")).with_reason("outside-allow-read")
    }

    /// Replaces a leading `~` by the home folder of the call's file system.
    pub(super) fn expand_home<'p>(&self, path: &'p str) -> Cow<'p, str> {
        let path = expand_home_with(path, self.fs.home().as_deref());
        if self.fs.is_local_disk() { with_drive(path) } else { path }
    }

    /// The rest of `path`, if it starts with the working folder's real path or with the path that the program gave.
    pub(super) fn strip_cwd<'p>(&self, path: &'p str) -> Option<&'p str> {
        [self.policy.cwd(), self.given_cwd].into_iter().find_map(|cwd| beneath(Path::new(path), cwd)?.to_str())
    }

    /// Makes a path absolute. If it starts with the working folder, it gets that folder's real path.
    pub(super) fn absolute(&self, path: &str) -> PathBuf {
        self.policy.cwd().join(self.strip_cwd(path).unwrap_or(path))
    }

    /// Follows the links in all parts of `path` but the last.
    pub(super) fn resolve_parent(&self, path: &Path) -> Option<PathBuf> {
        let name = path.file_name()?;
        Some(self.fs.resolve(path.parent()?).ok()?.join(name))
    }

    pub(super) fn target(&self, real: PathBuf) -> Target {
        Target { shown: self.show(&real), real }
    }

    /// Resolves a path. If it is missing and exactly one existing path looks the same, that one is taken.
    fn resolve(&self, typed: &str) -> Result<ResolvedPath> {
        let as_typed = self.resolve_as_typed(typed)?;
        let Some(look_alike) = suggest::unique_look_alike(self.fs, self.policy, &as_typed.real) else {
            return Ok(as_typed);
        };
        if self.policy.denies_writing(&as_typed.named) || self.policy.denies_reading(&as_typed.named) {
            return Ok(as_typed);
        }
        Ok(ResolvedPath { real: self.follow_links(&look_alike, typed, &as_typed.named)?, named: look_alike })
    }

    fn resolve_as_typed(&self, typed: &str) -> Result<ResolvedPath> {
        if typed.is_empty() || typed.contains('\0') || typed.len() > MAX_PATH_BYTES {
            let cause = format!("The path {} is empty, holds a NUL or is over {MAX_PATH_BYTES} bytes", quoted(typed));
            let next = "Give a path relative to the working folder, or an absolute one";
            return Err(Error::invalid_input(cause, next).with_reason("invalid-path"));
        }
        let path = self.absolute(&self.expand_home(typed));
        let named = without_dots(&path);
        // Resolving a path on a Windows share already connects to its server, so the share is checked first.
        if share_of(&path).is_some_and(|share| !self.policy.reaches_share(&share)) {
            return Err(self.read_denied(typed, &named));
        }
        Ok(ResolvedPath { real: self.follow_links(&path, typed, &named)?, named })
    }

    fn follow_links(&self, path: &Path, typed: &str, named: &Path) -> Result<PathBuf> {
        match self.fs.resolve(path) {
            Ok(real) => Ok(real),
            Err(error) if self.policy.can_read(named) => Err(Error::io(&error, typed)),
            // The system's error would tell the model something about a path that it may not read.
            Err(error) => {
                tracing::debug!(kind = %error.kind(), "cannot resolve a path that may not be read");
                Err(self.read_denied(typed, named))
            }
        }
    }

    fn ensure_writable(&self, typed: &str, ResolvedPath { named, real }: ResolvedPath) -> Result<Target> {
        let policy = self.policy;
        if policy.denies_writing(&named) || policy.denies_writing(&real) {
            return Err(denied(format!("{typed} may not be changed (denyWrite)")).with_reason("deny-write"));
        }
        if !any_covers(&policy.allow_write, &real) {
            let cause = format!("{typed} is outside what may be changed ({})", describe_rules(&policy.allow_write));
            return Err(denied(cause).with_reason("outside-allow-write"));
        }
        if named != real && policy.denies_reading(&named) {
            return Err(self.read_denied(typed, &named));
        }
        if self.is_git_protected(&named) || self.is_git_protected(&real) {
            let cause = format!(
                "{typed} is write-protected: a repository's hooks and config run commands, and allowWrite does not \
                 name it"
            );
            return Err(denied(cause).with_reason("git-protected"));
        }
        // Otherwise creating the file's parents would bring a deleted project back as an empty one.
        if beneath(&real, policy.cwd()).is_some() {
            self.ensure_cwd_exists()?;
        }
        Ok(self.target(real))
    }

    fn is_git_protected(&self, path: &Path) -> bool {
        self.git_control_path(path).is_some_and(|protected| !self.policy.explicitly_allows_writing(protected, path))
    }

    /// The control file or folder of an existing repository that `path` is or lies in. `.git` itself counts as one.
    fn git_control_path<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let git = path.ancestors().find(|part| part.file_name().is_some_and(|name| is_named(name, ".git")))?;
        if self.fs.metadata(git).is_err() {
            return None;
        }
        if path == git {
            return Some(git);
        }
        let inside = beneath(path, git)?;
        // Submodules and worktrees keep the same files deeper down.
        let is_nested = inside.starts_with("modules") || inside.starts_with("worktrees");
        let is_control_name = |name: &OsStr| GIT_CONTROL_NAMES.iter().any(|control| is_named(name, control));
        let is_control =
            |part: &&Path| part.file_name().is_some_and(is_control_name) && (is_nested || part.parent() == Some(git));
        path.ancestors().take_while(|part| *part != git).filter(is_control).last()
    }
}

fn describe_rules(rules: &[PathRule]) -> String {
    if rules.is_empty() { "nothing".to_owned() } else { listed(rules) }
}

fn denied(cause: String) -> Error {
    Error::new(ErrorCode::Denied, cause, "Work within the allowed paths, or ask the user for access")
}

/// Removes each `..` together with the part before it, without looking at the file system.
pub(super) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;
    use haft_fs::LocalDisk;
    use haft_policy::paths::{FileLocation, PathOptions, PathRuleSet};
    use haft_test_support::Tree;

    fn with_resolver(test: impl FnOnce(PathResolver<'_>)) {
        let tree = Tree::new(&[
            ("project/.env", ""),
            ("project/.git/config", ""),
            ("project/locked", ""),
            ("project/readme.md", ""),
            ("project/it\u{2019}s.txt", ""),
            ("outside", ""),
        ]);
        let cwd = tree.path("project");
        let options =
            PathOptions { deny_read: vec![".env".into()], deny_write: vec!["locked".into()], ..Default::default() };
        let policy =
            PathRuleSet::new(options, &cwd, FileLocation::LocalDisk).unwrap().resolve(&LocalDisk, &cwd).unwrap();
        test(PathResolver { fs: &LocalDisk, policy: &policy, given_cwd: &cwd });
    }

    #[test]
    fn a_refusal_has_the_rule_as_its_reason() {
        with_resolver(|paths| {
            let errors = [
                paths.locate_readable(".env").err(),
                paths.locate_readable("../outside").err(),
                paths.locate_writable("locked").err(),
                paths.locate_writable("../outside").err(),
                paths.locate_writable(".git/hooks/pre-commit").err(),
            ];
            let reasons = errors.map(|error| error.unwrap().reason.unwrap().to_string());
            assert_eq!(
                reasons,
                ["deny-read", "outside-allow-read", "deny-write", "outside-allow-write", "git-protected"]
            );
        });
    }

    #[test]
    fn a_missing_path_suggests_only_names_that_may_be_read() {
        with_resolver(|paths| {
            assert_eq!(paths.locate_readable("raedme.md").err().unwrap().next, "Try a near name: readme.md");
            assert_eq!(paths.locate_readable(".envs").err().unwrap().next, "Find it with `glob` or `ls`");
        });
    }

    #[test]
    fn a_plain_quote_finds_the_file_with_a_curly_one() {
        with_resolver(|paths| {
            assert_eq!(paths.locate_writable("it's.txt").unwrap().shown, "it\u{2019}s.txt");
            assert_eq!(paths.locate_writable_as_typed("it's.txt").unwrap().shown, "it's.txt");
        });
    }
}
