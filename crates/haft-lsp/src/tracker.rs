//! Finds what has changed in a project, whoever changed it. Ignore files do not count: generated code is code too.
//!
//! It remembers each folder's entries. A watcher says which folders to list again; without one, all are.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::Project;
use haft_fs::watch::{Watch, Watcher};
use haft_fs::{Kind, Metadata};

const NEVER_CODE: [&str; 9] = [".cache", ".git", ".hg", ".jj", ".svn", ".tmp", ".vite", ".vite-temp", "__pycache__"];
/// Too large to follow inside, and an installation always changes their own entries.
pub const PACKAGE_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];

/// Numbered as in the protocol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Created = 1,
    Changed = 2,
    Deleted = 3,
}

#[derive(Default)]
pub struct Changes {
    pub events: Vec<(PathBuf, Event)>,
    pub has_new_packages: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    is_followed_inside: bool,
    is_link: bool,
    /// Size, inode and time of the last change.
    marks: (u64, u64, i128),
    /// Another write within the same tick of the clock would leave the marks as they are.
    is_doubtful: bool,
}

#[derive(Default)]
struct Listing {
    watch: Option<Watch>,
    entries: HashMap<OsString, Stamp>,
}

impl Listing {
    fn links(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        self.entries.iter().filter(|(_, stamp)| stamp.is_link).map(|(name, _)| folder.join(name))
    }
}

pub struct Tracker {
    watcher: Option<Box<dyn Watcher>>,
    folders: BTreeMap<PathBuf, Listing>,
    watched: HashMap<Watch, PathBuf>,
    unwatched: HashSet<PathBuf>,
    entry_count: usize,
    /// Without those of installed packages, which servers resolve themselves.
    pub links: BTreeSet<PathBuf>,
    /// There were more entries than the limit, and the deepest are not followed.
    pub is_partial: bool,
}

impl Tracker {
    pub fn start(project: &Project<'_>) -> Self {
        Self::with(project.fs.watcher(Box::new(|| ())).ok(), project)
    }

    fn with(watcher: Option<Box<dyn Watcher>>, project: &Project<'_>) -> Self {
        let (folders, watched, links) = Default::default();
        let unwatched = HashSet::from([project.root.to_owned()]);
        let mut tracker = Self { watcher, folders, watched, unwatched, entry_count: 0, links, is_partial: false };
        tracker.changes(project);
        tracker
    }

    /// All that has changed since the last call.
    pub fn changes(&mut self, project: &Project<'_>) -> Changes {
        let reported = self.watcher.as_ref().map(|watcher| watcher.changes()).unwrap_or_default();
        let path_of = |(watch, name): &(Watch, OsString)| Some((self.watched.get(watch)?.clone(), name.clone()));
        let touched: HashSet<_> = reported.touched.iter().chain(&reported.created).filter_map(path_of).collect();
        let mut suspects: Vec<_> = touched.iter().map(|(folder, _)| folder).chain(&self.unwatched).cloned().collect();
        if reported.is_incomplete {
            suspects.extend(self.folders.keys().cloned());
        }
        suspects.sort();
        suspects.dedup();
        let (mut unlisted, mut changes) = (VecDeque::from(suspects), Changes::default());
        while let Some(folder) = unlisted.pop_front() {
            let is_touched = |name: &OsStr| !touched.is_empty() && touched.contains(&(folder.clone(), name.into()));
            unlisted.extend(self.compare(project, &folder, is_touched, &mut changes));
        }
        self.watcher.iter().for_each(|watcher| watcher.confirm());
        changes
    }

    /// Gives the folders in `folder` that are to be listed next.
    fn compare(
        &mut self,
        project: &Project<'_>,
        folder: &Path,
        is_touched: impl Fn(&OsStr) -> bool,
        changes: &mut Changes,
    ) -> Vec<PathBuf> {
        let mut old = self.forget(folder).unwrap_or_default();
        let parent = folder.parent().and_then(|parent| self.folders.get(parent));
        let stamp = parent.zip(folder.file_name()).and_then(|(parent, name)| parent.entries.get(name));
        if folder != project.root && !stamp.is_some_and(|stamp| stamp.is_followed_inside) {
            return Vec::new();
        }
        let new = self.list(project, folder);
        let (mut events, mut fresh, mut gone) = (Vec::new(), Vec::new(), Vec::new());
        for (name, now) in &new.entries {
            let before = old.entries.remove(name);
            let is_written = !now.is_followed_inside && !holds_packages(folder) && is_touched(name);
            if before.is_some_and(|before| before.marks == now.marks && !before.is_doubtful) && !is_written {
                // A folder that was made anew can have the old one's inode, but not its watch.
                fresh.extend((now.is_followed_inside && is_touched(name)).then(|| folder.join(name)));
                continue;
            }
            let path = folder.join(name);
            gone.extend(before.filter(|before| before.is_followed_inside).map(|_| path.clone()));
            fresh.extend(now.is_followed_inside.then(|| path.clone()));
            events.push((path, if before.is_some() { Event::Changed } else { Event::Created }));
        }
        gone.extend(
            old.entries.iter().filter(|(_, stamp)| stamp.is_followed_inside).map(|(name, _)| folder.join(name)),
        );
        events.extend(old.entries.keys().map(|name| (folder.join(name), Event::Deleted)));
        changes.has_new_packages |= holds_packages(folder) && !events.is_empty();
        changes.events.append(&mut events);
        gone.iter().for_each(|folder| self.remove_tree(folder, changes));
        self.entry_count += new.entries.len();
        self.links.extend(new.links(folder));
        match new.watch {
            Some(watch) => drop(self.watched.insert(watch, folder.into())),
            None => drop(self.unwatched.insert(folder.into())),
        }
        self.folders.insert(folder.into(), new);
        fresh
    }

    fn list(&mut self, project: &Project<'_>, folder: &Path) -> Listing {
        if self.entry_count >= project.limits.lsp_followed_files {
            self.is_partial = true;
            return Listing::default();
        }
        let watch = self.watcher.as_ref().and_then(|watcher| watcher.watch(folder).ok());
        let Ok(opened) = project.fs.open_folder(folder) else { return Listing::default() };
        let mut entries = opened.entries().unwrap_or_default();
        let has = |name: &str| entries.iter().any(|entry| entry.name == name);
        // Build tools mark their output so, and uv its virtual environments.
        if has("CACHEDIR.TAG") && !has("pyvenv.cfg") {
            entries.clear();
        }
        entries.retain(|entry| !NEVER_CODE.iter().any(|name| entry.name == *name));
        entries.retain(|entry| (project.shows)(&folder.join(&entry.name), entry.kind));
        let stamp = |metadata: Metadata| {
            let is_followed_inside = metadata.kind == Kind::Folder && !holds_packages(folder);
            // A folder's own time says nothing that its listing will not.
            let (size, changed) =
                if metadata.kind == Kind::Folder { (0, 0) } else { (metadata.size, metadata.changed) };
            let is_doubtful =
                watch.is_none() && metadata.kind == Kind::File && !holds_packages(folder) && metadata.is_recent();
            let is_link = metadata.kind == Kind::Link && !holds_packages(folder);
            Stamp { is_followed_inside, is_link, marks: (size, metadata.identity.1, changed), is_doubtful }
        };
        let entries =
            entries.into_iter().filter_map(|entry| Some((stamp(opened.metadata(&entry.name).ok()?), entry.name)));
        Listing { watch, entries: entries.map(|(stamp, name)| (name, stamp)).collect() }
    }

    fn forget(&mut self, folder: &Path) -> Option<Listing> {
        self.unwatched.remove(folder);
        let listing = self.folders.remove(folder)?;
        self.entry_count -= listing.entries.len();
        for link in listing.links(folder) {
            self.links.remove(&link);
        }
        // A folder that was moved has kept its watch under its new name.
        if let Some(watch) = listing.watch.filter(|watch| self.watched.get(watch).is_some_and(|path| path == folder)) {
            self.watched.remove(&watch);
        }
        Some(listing)
    }

    fn remove_tree(&mut self, root: &Path, changes: &mut Changes) {
        let beneath =
            self.folders.range(root.to_owned()..).map(|(path, _)| path).take_while(|path| path.starts_with(root));
        for folder in beneath.cloned().collect::<Vec<_>>() {
            let names = self.forget(&folder).unwrap_or_default().entries.into_keys();
            changes.events.extend(names.map(|name| (folder.join(name), Event::Deleted)));
            changes.has_new_packages |= holds_packages(&folder);
        }
    }
}

fn holds_packages(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| PACKAGE_FOLDERS.iter().any(|known| name == *known))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use haft_base::Limits;
    use haft_fs::LocalDisk;

    #[test]
    fn changes_are_found_without_a_watcher_too() {
        let folder = tempfile::tempdir().unwrap();
        let (root, limits) = (folder.path().canonicalize().unwrap(), Limits::default());
        let project = Project { fs: &LocalDisk, root: &root, shows: &|_, _| true, load: &|_| None, limits: &limits };
        let mut tracker = Tracker::with(None, &project);
        let mut has = |name: &str, event| tracker.changes(&project).events.contains(&(root.join(name), event));
        fs::create_dir(root.join("a")).unwrap();
        fs::write(root.join("a/b"), "0").unwrap();
        assert!(has("a/b", Event::Created));
        for digit in 1..10 {
            fs::write(root.join("a/b"), digit.to_string()).unwrap();
            assert!(has("a/b", Event::Changed));
        }
        fs::remove_dir_all(root.join("a")).unwrap();
        assert!(has("a/b", Event::Deleted));
        assert!(tracker.changes(&project).events.is_empty());
        fs::create_dir_all(root.join("node_modules/c")).unwrap();
        assert!(tracker.changes(&project).has_new_packages);
    }
}
