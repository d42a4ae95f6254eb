use std::fmt;
use std::path::{Path, PathBuf};

use super::spelling::{beneath, one_spelling, shown};
use haft_base::text::PathGlob;

/// Covers `base` and all beneath it; or, with a glob, what that matches relative to `base` and all beneath those.
#[derive(Clone, Debug)]
pub struct Rule {
    pub base: PathBuf,
    pub glob: Option<PathGlob>,
    /// The glob also covers paths outside `base`. Deny rules such as `*.pem` and `**/.env` mean "anywhere".
    pub is_anywhere: bool,
    /// For a deny rule where names may ignore case: a file that is yet to be made has no spelling on disk to go by.
    pub ignores_case: bool,
}

impl Rule {
    pub fn tree(base: PathBuf) -> Self {
        Self { base, glob: None, is_anywhere: false, ignores_case: false }
    }

    /// On Windows, `/` then stands for every drive, and not for that of the working folder.
    pub fn starts_at_the_top(&self) -> bool {
        self.base == Path::new("/")
    }

    pub fn with_base(&self, base: PathBuf) -> Self {
        Self { base, ..self.clone() }
    }

    /// Whether the rule can match anything in `folder`, now or later, leaving aside that it may mean "anywhere".
    pub fn reaches_into(&self, folder: &Path) -> bool {
        let depth = match self.glob.as_ref().map(PathGlob::as_str) {
            Some(glob) if !glob.contains("**") => glob.split('/').count(),
            _ => usize::MAX,
        };
        beneath(&self.base, folder).is_some() || beneath(folder, &self.base).is_some_and(|p| p.iter().count() < depth)
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.covers_from(&self.base, path)
            || self.ignores_case && self.covers_from(&one_spelling(&self.base), &one_spelling(path))
    }

    fn covers_from(&self, base: &Path, path: &Path) -> bool {
        let relative = beneath(path, base);
        let Some(glob) = &self.glob else { return relative.is_some() };
        let relative = relative.or(self.is_anywhere.then_some(path));
        relative.is_some_and(|path| path.ancestors().any(|part| part.file_name().is_some() && glob.is_match(part)))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        shown(&self.glob.as_ref().map_or(self.base.clone(), |glob| self.base.join(glob.as_str()))).fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_that_ignores_case_covers_every_spelling() {
        let rule = |base: &str, glob: Option<&str>| {
            let glob = glob.map(|glob| PathGlob::ignoring_case(glob).unwrap());
            Rule { base: base.into(), glob, is_anywhere: false, ignores_case: true }
        };
        assert!(rule("/Work/.env", None).covers("/Work/.ENV".as_ref()));
        assert!(rule("/Work", Some("Été/*.pem")).covers("/work/e\u{301}TÉ/KEY.PEM".as_ref()));
        assert!(rule("/Users/me/.ssh", None).covers("/System/Volumes/Data/Users/me/.ssh/key".as_ref()));
        assert!(!rule("/Work", Some("*.pem")).covers("/Work/key.pub".as_ref()));
    }
}
