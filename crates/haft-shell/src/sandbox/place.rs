use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};

use super::trail::Trail;
use crate::system;
use haft_fs::beneath;

/// Bounds the names and links that are followed within one another, and with them the stack.
const MAX_DEPTH: usize = 256;

/// A file or folder that exists, at a path with no link in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub path: PathBuf,
    pub is_folder: bool,
    /// A mount follows a file and not its name, so a file that was replaced is another place.
    identity: (u64, u64, i128),
}

/// A link and its target as written.
pub type Link = (PathBuf, PathBuf);

impl Place {
    fn new(path: PathBuf, found: &Metadata) -> Option<Self> {
        let relinked = if found.is_dir() { 0 } else { system::changed(found) };
        let (device, inode, _) = system::identity(found);
        let identity = (device, inode, relinked);
        (!found.is_symlink()).then(|| Self { path, is_folder: found.is_dir(), identity })
    }

    /// `None` for a link. The folder that holds `path` must be real.
    pub fn at(path: PathBuf) -> Option<Self> {
        let found = fs::symlink_metadata(&path).ok()?;
        Self::new(path, &found)
    }

    /// `None` if any part of `path` is a link, which a command may have put there.
    pub fn exactly_at(path: &Path) -> Option<Self> {
        Self::at(path.into()).filter(|_| fs::canonicalize(path).is_ok_and(|real| real == path))
    }

    /// What to guard in order to guard `path`: where it leads, or a folder that cannot be looked into. A command
    /// could otherwise close a folder, and open it again in the next command, when the rule has found nothing.
    pub fn guarding(path: &Path) -> Option<Self> {
        match fs::metadata(path) {
            Ok(found) => Self::new(fs::canonicalize(path).ok()?, &found),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Self::guarding(path.parent()?),
            Err(_) => None,
        }
    }

    pub fn holds(&self, path: &Path) -> bool {
        beneath(path, &self.path).is_some()
    }
}

/// Follows many paths that share their folders, and looks at each name once.
#[derive(Default)]
pub struct Tracer {
    folders: HashMap<OsString, Option<(Place, Vec<Link>)>>,
    pub trail: Trail,
}

impl Tracer {
    /// Where the absolute `path` leads, and the links on the way.
    pub fn follow(&mut self, path: &Path) -> Option<(Place, Vec<Link>)> {
        self.follow_within(path, MAX_DEPTH)
    }

    /// `None` if any part of `path` is a link.
    pub fn exactly_at(&mut self, path: &Path) -> Option<Place> {
        self.follow(path).filter(|(_, links)| links.is_empty()).map(|(place, _)| place)
    }

    fn follow_within(&mut self, path: &Path, depth_left: usize) -> Option<(Place, Vec<Link>)> {
        let depth_left = depth_left.checked_sub(1)?;
        let mut parts = path.components();
        let last = parts.next_back()?;
        if last == Component::RootDir {
            return Some((Place::new(path.into(), &self.trail.look_at(path).ok()?)?, Vec::new()));
        }
        let parent = parts.as_path().as_os_str();
        if !self.folders.contains_key(parent) {
            let found = self.follow_within(parent.as_ref(), depth_left);
            self.folders.insert(parent.into(), found);
        }
        let (folder, links) = self.folders.get(parent)?.as_ref()?;
        let next = match last {
            Component::ParentDir => folder.path.parent().unwrap_or(&folder.path).to_owned(),
            name => folder.path.join(name),
        };
        let found = self.trail.look_at(&next).ok()?;
        if !found.is_symlink() {
            return Some((Place::new(next, &found)?, links.clone()));
        }
        let target = fs::read_link(&next).ok()?;
        let (onward, mut links) = (folder.path.join(&target), links.clone());
        let (place, further) = self.follow_within(&onward, depth_left)?;
        links.push((next, target));
        links.extend(further);
        (links.len() <= MAX_DEPTH).then_some((place, links))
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
        let (place, links) = Tracer::default().follow(&tree.path("link/../beside")).unwrap();
        assert_eq!((place.path, links), (tree.path("real/beside"), vec![(tree.path("link"), "real/inner".into())]));
        assert_eq!(Tracer::default().follow(&tree.path("link/missing")), None);
    }

    #[test]
    fn links_that_loop_or_multiply_lead_nowhere() {
        let tree = Tree::new(&[]);
        symlink(format!("deep{}", "/a".repeat(2_000)), tree.path("deep")).unwrap();
        symlink(".", tree.path("0")).unwrap();
        (1..60).for_each(|n| symlink(format!("{0}/{0}", n - 1), tree.path(&n.to_string())).unwrap());
        assert_eq!(["deep", "59"].map(|name| Tracer::default().follow(&tree.path(name))), [None, None]);
    }
}
