//! The other names that symbolic links give to files. A server takes each name for a file of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use haft_fs::FileSystem;

pub struct Links {
    by_target: BTreeMap<PathBuf, Vec<PathBuf>>,
}

impl Links {
    pub(super) fn resolve<'a>(fs: &dyn FileSystem, links: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let mut by_target = BTreeMap::<_, Vec<_>>::new();
        for link in links {
            // One that leads to a folder above itself only gives the same files longer names.
            if let Some(target) = fs.resolve(link).ok().filter(|target| !link.starts_with(target)) {
                by_target.entry(target).or_default().push(link.clone());
            }
        }
        Self { by_target }
    }

    pub fn is_empty(&self) -> bool {
        self.by_target.is_empty()
    }

    /// Each link, with where it leads.
    pub fn all(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.by_target.iter().flat_map(|(target, links)| links.iter().map(move |link| (&**link, &**target)))
    }

    pub fn other_names(&self, real: &Path) -> Vec<PathBuf> {
        let through = |target: &Path| {
            let (links, rest) = (self.by_target.get(target)?, real.strip_prefix(target).ok()?);
            Some(links.iter().map(move |link| link.iter().chain(rest).collect()))
        };
        real.ancestors().filter_map(through).flatten().collect()
    }
}
