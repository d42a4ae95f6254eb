//! One entry of an allow list or a deny list.

use std::fmt;
use std::path::{Path, PathBuf};

use super::spelling::{beneath, canonical_spelling, shown};
use haft_base::text::PathGlob;

/// A set of paths. Without a glob, it is `base` and all beneath it. With one, it is the paths that the glob matches
/// relative to `base`, and all beneath those.
#[derive(Clone, Debug)]
pub struct PathRule {
    /// The absolute path at which the rule starts.
    pub base: PathBuf,
    /// The pattern for paths relative to `base`.
    pub glob: Option<PathGlob>,
    /// The glob also covers paths outside `base`. Deny rules such as `*.pem` and `**/.env` mean "anywhere".
    pub is_anywhere: bool,
    /// Whether every spelling of a name is covered. Deny rules need this on volumes that ignore case, because a file
    /// that does not exist yet has no spelling on disk to compare with.
    pub ignores_case: bool,
}

impl PathRule {
    /// The rule for `base` and all beneath it.
    pub fn tree(base: PathBuf) -> Self {
        Self { base, glob: None, is_anywhere: false, ignores_case: false }
    }

    /// Whether `base` is `/`. On Windows that stands for every drive, and not only for the working folder's.
    pub fn starts_at_root(&self) -> bool {
        self.base == Path::new("/")
    }

    /// The same rule from another base, such as the real path of this one.
    pub fn with_base(&self, base: PathBuf) -> Self {
        Self { base, ..self.clone() }
    }

    /// Whether the rule can match anything in `folder`, now or later. It ignores [`Self::is_anywhere`].
    pub fn reaches_into(&self, folder: &Path) -> bool {
        let depth = match self.glob.as_ref().map(PathGlob::as_str) {
            Some(glob) if !glob.contains("**") => glob.split('/').count(),
            _ => usize::MAX,
        };
        beneath(&self.base, folder).is_some() || beneath(folder, &self.base).is_some_and(|p| p.iter().count() < depth)
    }

    /// Whether `path`, which must be absolute and free of `.` and `..`, is in the set.
    pub fn covers(&self, path: &Path) -> bool {
        self.covers_from(&self.base, path)
            || self.ignores_case && self.covers_from(&canonical_spelling(&self.base), &canonical_spelling(path))
    }

    fn covers_from(&self, base: &Path, path: &Path) -> bool {
        let relative = beneath(path, base);
        let Some(glob) = &self.glob else { return relative.is_some() };
        let candidate = match relative {
            Some(relative) => relative,
            None if self.is_anywhere => path,
            None => return false,
        };
        candidate.ancestors().any(|part| part.file_name().is_some() && glob.is_match(part))
    }
}

impl fmt::Display for PathRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.glob {
            Some(glob) => shown(&self.base.join(glob.as_str())).fmt(formatter),
            None => shown(&self.base).fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_that_ignores_case_covers_every_spelling() {
        let rule = |base: &str, glob: Option<&str>| {
            let glob = glob.map(|glob| PathGlob::ignoring_case(glob).unwrap());
            PathRule { base: base.into(), glob, is_anywhere: false, ignores_case: true }
        };
        assert!(rule("/Work/.env", None).covers("/Work/.ENV".as_ref()));
        assert!(rule("/Work", Some("Été/*.pem")).covers("/work/e\u{301}TÉ/KEY.PEM".as_ref()));
        assert!(rule("/Users/me/.ssh", None).covers("/System/Volumes/Data/Users/me/.ssh/key".as_ref()));
        assert!(!rule("/Work", Some("*.pem")).covers("/Work/key.pub".as_ref()));
    }
}
