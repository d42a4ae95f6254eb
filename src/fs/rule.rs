use std::fmt;
use std::path::{Path, PathBuf};

use super::spelling::{beneath, one_spelling, shown};
use crate::text::PathGlob;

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
