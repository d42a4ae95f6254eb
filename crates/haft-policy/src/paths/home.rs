//! Expands the `~` at the start of a path.

use std::borrow::Cow;
use std::path::Path;

use haft_fs::spelling::{shown, with_slashes};

/// Replaces a leading `~` by this machine's home folder, and puts `/` between the parts of the path or glob.
pub fn expand_home(path: &str) -> Cow<'_, str> {
    expand_home_with(path, std::env::home_dir().as_deref())
}

/// Like [`expand_home`], with a given home folder. `~name` is never expanded, and neither is `~` if `home` is `None`.
pub fn expand_home_with<'p>(path: &'p str, home: Option<&Path>) -> Cow<'p, str> {
    let path = with_slashes(path.into());
    match (path.strip_prefix('~'), home) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => format!("{}{rest}", shown(home)).into(),
        _ => path,
    }
}
