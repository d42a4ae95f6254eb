//! The other paths that symbolic links give to files. A server treats each path as a separate file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use haft_fs::FileSystem;
use tracing::debug;

/// The links of a project, with their targets at one moment.
pub(crate) struct Symlinks {
    by_target: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl Symlinks {
    pub(super) fn resolve<'a>(fs: &dyn FileSystem, links: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let mut by_target = BTreeMap::<_, Vec<_>>::new();
        for link in links {
            match fs.resolve(link) {
                // A link to a folder above itself only gives the same files longer paths.
                Ok(target) if link.starts_with(&target) => {}
                Ok(target) => by_target.entry(target).or_default().push(link.clone()),
                Err(error) => debug!(link = %link.display(), %error, "skipped a link that cannot be resolved"),
            }
        }
        Self { by_target }
    }

    pub fn is_empty(&self) -> bool {
        self.by_target.is_empty()
    }

    /// Each link, with the real path of its target.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.by_target.iter().flat_map(|(target, links)| links.iter().map(|link| (link.as_path(), target.as_path())))
    }

    /// The paths that reach the file `real` through a link to it, or to a folder above it.
    pub fn other_paths(&self, real: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for target in real.ancestors() {
            let Some(links) = self.by_target.get(target) else { continue };
            let Ok(rest) = real.strip_prefix(target) else { continue };
            // `join` would add a slash for an empty rest.
            paths.extend(links.iter().map(|link| link.iter().chain(rest).collect::<PathBuf>()));
        }
        paths
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use haft_fs::LocalDisk;

    use super::*;
    use crate::test_project::TestProject;

    #[test]
    fn a_file_has_a_path_through_each_link_but_not_through_a_loop() {
        let folder = TestProject::new(&[("lib/a.x", "")]);
        let links = [("file.x", "lib/a.x"), ("shared", "lib"), ("lib/up", "..")].map(|(link, target)| {
            symlink(target, folder.path(link)).unwrap();
            folder.path(link)
        });
        let paths = Symlinks::resolve(&LocalDisk, &links).other_paths(&folder.path("lib/a.x"));
        assert_eq!(paths, [folder.path("file.x"), folder.path("shared/a.x")]);
    }
}
