use std::fmt;
use std::path::{Path, PathBuf};

use super::beneath;
use crate::text::PathGlob;

/// Covers `base` and all beneath it; or, with a glob, what that matches relative to `base` and all beneath those.
#[derive(Clone, Debug)]
pub struct Rule {
    pub base: PathBuf,
    pub glob: Option<PathGlob>,
    /// The glob also covers paths outside `base`. Deny rules such as `*.pem` and `**/.env` mean "anywhere".
    pub is_anywhere: bool,
}

impl Rule {
    pub fn covers(&self, path: &Path) -> bool {
        let relative = beneath(path, &self.base);
        let Some(glob) = &self.glob else { return relative.is_some() };
        let relative = relative.or(self.is_anywhere.then_some(path));
        relative.is_some_and(|path| path.ancestors().any(|part| part.file_name().is_some() && glob.is_match(part)))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.glob.as_ref().map_or(self.base.clone(), |glob| self.base.join(glob.as_str())).display().fmt(formatter)
    }
}
