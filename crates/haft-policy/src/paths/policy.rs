//! The path rules of one call.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use haft_fs::spelling::share_of;
use haft_fs::{EntryKind, PathRule, beneath};

/// Whether one of the rules covers the path.
#[inline]
pub fn any_covers(rules: &[PathRule], path: &Path) -> bool {
    rules.iter().any(|rule| rule.covers(path))
}

/// The resolved path rules of one call.
///
/// Its methods never look at the file system. Give them real paths: absolute, and with every link resolved.
#[derive(Clone, Debug)]
pub struct PathPolicy {
    pub(super) cwd: PathBuf,
    /// What the tools may read, with the folders that [`Self::allow_reading`] has added.
    pub allow_read: Arc<[PathRule]>,
    /// What the tools may change, with the folders that [`Self::allow_writing`] has added.
    pub allow_write: Arc<[PathRule]>,
    /// What the program's options allow to be read.
    pub configured_allow_read: Arc<[PathRule]>,
    /// What the program's options allow to be changed.
    pub configured_allow_write: Arc<[PathRule]>,
    /// What may not be read. A rule that names a link is here twice: for the link and for its target.
    pub deny_read: Vec<PathRule>,
    /// What may not be changed, in the same form.
    pub deny_write: Vec<PathRule>,
}

impl PathPolicy {
    /// A policy that allows nothing.
    pub fn deny_all(cwd: &Path) -> Self {
        Self {
            cwd: cwd.into(),
            allow_read: Arc::default(),
            allow_write: Arc::default(),
            configured_allow_read: Arc::default(),
            configured_allow_write: Arc::default(),
            deny_read: Vec::new(),
            deny_write: Vec::new(),
        }
    }

    /// The real path of the working folder.
    #[inline]
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Also allows reading everything in `folder`. The deny rules still apply there.
    pub fn allow_reading(&mut self, folder: &Path) {
        self.allow_read = self.allow_read.iter().cloned().chain([PathRule::tree(folder.into())]).collect();
    }

    /// Also allows changing everything in `folder`. The deny rules still apply there.
    pub fn allow_writing(&mut self, folder: &Path) {
        self.allow_write = self.allow_write.iter().cloned().chain([PathRule::tree(folder.into())]).collect();
    }

    /// Whether anything on this Windows network share may be read or changed.
    pub fn reaches_share(&self, share: &Path) -> bool {
        let mut rules = self.allow_read.iter().chain(&*self.allow_write);
        rules.any(|rule| rule.starts_at_root() || share_of(&rule.base).is_some_and(|own| own == share))
    }

    /// Whether `denyRead` covers the path.
    #[inline]
    pub fn denies_reading(&self, path: &Path) -> bool {
        any_covers(&self.deny_read, path)
    }

    /// Whether `denyWrite` covers the path.
    pub fn denies_writing(&self, path: &Path) -> bool {
        any_covers(&self.deny_write, path)
    }

    /// Whether the file's content may be read.
    #[inline]
    pub fn can_read(&self, path: &Path) -> bool {
        any_covers(&self.allow_read, path) && !self.denies_reading(path)
    }

    /// Whether a listing or a search may name the path. A folder is named if something readable may lie in it.
    #[inline]
    pub fn shows(&self, path: &Path, kind: EntryKind) -> bool {
        if kind == EntryKind::Folder { self.may_hold_readable(path) } else { self.can_read(path) }
    }

    /// Whether a listing or a search may start at the folder. It then shows only what is readable.
    pub fn can_explore(&self, folder: &Path) -> bool {
        let mut roots = self.allow_read.iter().map(|rule| &rule.base).chain([&self.cwd]);
        self.may_hold_readable(folder) && roots.any(|root| beneath(folder, root).is_some())
    }

    /// Whether an entry of `allowWrite` starts at or above `path`. This ignores the entry's glob and the deny rules.
    pub fn might_write(&self, path: &Path) -> bool {
        self.allow_write.iter().any(|rule| beneath(path, &rule.base).is_some())
    }

    /// Whether `allowWrite` opens `path` on purpose, although it lies in the `protected` part of a git folder.
    ///
    /// The entry must name `protected` or something inside it, or be a glob into `.git`.
    pub fn explicitly_allows_writing(&self, protected: &Path, path: &Path) -> bool {
        let is_explicit = |rule: &PathRule| {
            beneath(&rule.base, protected).is_some()
                || rule.glob.as_ref().is_some_and(|glob| glob.as_str().contains(".git/"))
        };
        self.allow_write.iter().any(|rule| rule.covers(path) && is_explicit(rule))
    }

    fn may_hold_readable(&self, folder: &Path) -> bool {
        let may_match_inside = |rule: &PathRule| {
            beneath(&rule.base, folder).is_some() || (rule.glob.is_some() && beneath(folder, &rule.base).is_some())
        };
        self.allow_read.iter().any(|rule| rule.covers(folder) || may_match_inside(rule)) && !self.denies_reading(folder)
    }
}
