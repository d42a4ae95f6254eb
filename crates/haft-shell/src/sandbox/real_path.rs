//! Paths with their links resolved. Commands can plant links, so a plan holds only real paths.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};

use super::stat_cache::StatCache;
use crate::system;
use haft_fs::beneath;

/// Bounds the names and links that are followed within one another, and with them the stack.
const MAX_DEPTH: usize = 256;

/// A file or folder that exists, at a path with no link in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RealPath {
    /// The absolute path.
    pub path: PathBuf,
    pub(crate) is_folder: bool,
    /// The device, the inode, and for a file its change time. A mount follows a file and not its name, so a file that
    /// was replaced must not compare equal.
    identity: (u64, u64, i128),
}

/// A link and its target as written.
pub(crate) type Link = (PathBuf, PathBuf);

/// Where a path leads, and the links on the way.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Resolved {
    pub real: RealPath,
    pub links: Vec<Link>,
}

impl RealPath {
    fn new(path: PathBuf, metadata: &Metadata) -> Option<Self> {
        if metadata.is_symlink() {
            return None;
        }
        let change_time = if metadata.is_dir() { 0 } else { system::change_time(metadata) };
        let (device, inode, _) = system::identity(metadata);
        Some(Self { path, is_folder: metadata.is_dir(), identity: (device, inode, change_time) })
    }

    /// Returns `None` if `path` is missing or is a link. The folder that holds it must be a real path.
    pub(crate) fn at(path: PathBuf) -> Option<Self> {
        let metadata = fs::symlink_metadata(&path).ok()?;
        Self::new(path, &metadata)
    }

    /// `None` if any part of `path` is a link, which a command may have put there.
    pub(crate) fn without_links(path: &Path) -> Option<Self> {
        Self::at(path.into()).filter(|_| fs::canonicalize(path).is_ok_and(|real| real == path))
    }

    /// What to protect in order to protect `path`: where it leads, or else the nearest folder that cannot be looked
    /// into.
    ///
    /// Otherwise one command could take away a folder's permissions, so that a rule finds nothing in it, and the next
    /// command could give them back.
    pub(crate) fn for_protecting(path: &Path) -> Option<Self> {
        match fs::metadata(path) {
            Ok(metadata) => Self::new(fs::canonicalize(path).ok()?, &metadata),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Self::for_protecting(path.parent()?),
            Err(_) => None,
        }
    }

    /// Whether `path` is this path or lies beneath it.
    pub(crate) fn contains(&self, path: &Path) -> bool {
        beneath(path, &self.path).is_some()
    }
}

/// Resolves many paths that share their folders, and looks up each name only once.
#[derive(Default)]
pub(super) struct PathResolver {
    folders: HashMap<OsString, Option<Resolved>>,
    pub stat_cache: StatCache,
}

impl PathResolver {
    /// Resolves the absolute `path` as the kernel would. Returns `None` if it leads nowhere.
    pub fn resolve(&mut self, path: &Path) -> Option<Resolved> {
        self.resolve_within(path, MAX_DEPTH)
    }

    /// Returns `None` if `path` is missing, or if any part of it is a link.
    pub fn without_links(&mut self, path: &Path) -> Option<RealPath> {
        let Resolved { real, links } = self.resolve(path)?;
        links.is_empty().then_some(real)
    }

    fn resolve_within(&mut self, path: &Path, depth_left: usize) -> Option<Resolved> {
        let depth_left = depth_left.checked_sub(1)?;
        let mut parts = path.components();
        let last = parts.next_back()?;
        if last == Component::RootDir {
            let metadata = self.stat_cache.symlink_metadata(path).ok()?;
            return Some(Resolved { real: RealPath::new(path.into(), &metadata)?, links: Vec::new() });
        }
        let parent = parts.as_path().as_os_str();
        if !self.folders.contains_key(parent) {
            let resolved = self.resolve_within(parent.as_ref(), depth_left);
            self.folders.insert(parent.into(), resolved);
        }
        let Resolved { real: folder, links } = self.folders.get(parent)?.as_ref()?;
        let next = match last {
            Component::ParentDir => folder.path.parent().unwrap_or(&folder.path).to_owned(),
            name => folder.path.join(name),
        };
        let metadata = self.stat_cache.symlink_metadata(&next).ok()?;
        let mut links = links.clone();
        if !metadata.is_symlink() {
            return Some(Resolved { real: RealPath::new(next, &metadata)?, links });
        }
        let target = fs::read_link(&next).ok()?;
        let absolute_target = folder.path.join(&target);
        let beyond = self.resolve_within(&absolute_target, depth_left)?;
        links.push((next, target));
        links.extend(beyond.links);
        if links.len() > MAX_DEPTH {
            return None;
        }
        Some(Resolved { real: beyond.real, links })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use haft_test_support::Tree;

    #[test]
    fn a_path_is_followed_as_the_kernel_would_with_its_links_noted() {
        let tree = Tree::new(&[("real/inner/file", ""), ("real/beside", "")]);
        symlink("real/inner", tree.path("link")).unwrap();
        let Resolved { real, links } = PathResolver::default().resolve(&tree.path("link/../beside")).unwrap();
        assert_eq!((real.path, links), (tree.path("real/beside"), vec![(tree.path("link"), "real/inner".into())]));
        assert_eq!(PathResolver::default().resolve(&tree.path("link/missing")), None);
    }

    #[test]
    fn links_that_loop_or_multiply_lead_nowhere() {
        let tree = Tree::new(&[]);
        symlink(format!("deep{}", "/a".repeat(2_000)), tree.path("deep")).unwrap();
        symlink(".", tree.path("0")).unwrap();
        (1..60).for_each(|n| symlink(format!("{0}/{0}", n - 1), tree.path(&n.to_string())).unwrap());
        assert_eq!(["deep", "59"].map(|name| PathResolver::default().resolve(&tree.path(name))), [None, None]);
    }
}
