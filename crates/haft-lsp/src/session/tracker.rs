//! Finds what has changed in a project, whoever changed it. Ignore files do not count: generated code is code too.
//!
//! The tracker remembers the entries of each folder. A watcher says which folders to list again. A folder that has no
//! watch is listed again on every call.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use gen_lsp_types::FileChangeType;
use haft_fs::watch::{WatchId, Watcher};
use haft_fs::{EntryKind, Metadata};
use tracing::{debug, warn};

use crate::Project;
use crate::project::is_package_folder_name;

/// Folders that never hold source code.
const SKIPPED_NAMES: [&str; 9] = [".cache", ".git", ".hg", ".jj", ".svn", ".tmp", ".vite", ".vite-temp", "__pycache__"];

#[derive(Default)]
pub(super) struct FileChanges {
    pub events: Vec<(PathBuf, FileChangeType)>,
    /// Whether a package was installed, updated or removed.
    pub have_packages_changed: bool,
}

/// The parts of an entry's metadata that change when it is written or replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Fingerprint {
    size: u64,
    inode: u64,
    changed_at: i128,
}

/// What the tracker remembers of one entry of a folder.
#[derive(Clone, Copy)]
struct EntryState {
    /// Whether it is a folder whose own entries are tracked too.
    is_tracked_folder: bool,
    is_link: bool,
    fingerprint: Fingerprint,
    /// The file is so new that another write within the same tick of the clock could leave the same fingerprint.
    is_fingerprint_unreliable: bool,
}

#[derive(Default)]
struct Listing {
    watch: Option<WatchId>,
    entries: HashMap<OsString, EntryState>,
}

impl Listing {
    fn links(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        self.entries.iter().filter(|(_, entry)| entry.is_link).map(|(name, _)| folder.join(name))
    }
}

pub(super) struct ChangeTracker {
    watcher: Option<Box<dyn Watcher>>,
    listings: BTreeMap<PathBuf, Listing>,
    folders_by_watch: HashMap<WatchId, PathBuf>,
    unwatched_folders: HashSet<PathBuf>,
    entry_count: usize,
    links: BTreeSet<PathBuf>,
    /// There were more entries than the limit allows, and the deepest are not tracked.
    has_reached_limit: bool,
}

impl ChangeTracker {
    /// Lists the whole project.
    pub fn start(project: &Project<'_>) -> Self {
        let watcher = match project.fs.watcher(Box::new(|| ())) {
            Ok(watcher) => Some(watcher),
            Err(error) => {
                warn!(%error, "no file watcher for a language server, so each call lists the whole project");
                None
            }
        };
        Self::with_watcher(watcher, project)
    }

    fn with_watcher(watcher: Option<Box<dyn Watcher>>, project: &Project<'_>) -> Self {
        let mut tracker = Self {
            watcher,
            listings: BTreeMap::new(),
            folders_by_watch: HashMap::new(),
            unwatched_folders: HashSet::from([project.root.to_owned()]),
            entry_count: 0,
            links: BTreeSet::new(),
            has_reached_limit: false,
        };
        // The first scan reports every file as new, which the server need not hear.
        tracker.take_changes(project);
        if tracker.watcher.is_some() && !tracker.unwatched_folders.is_empty() {
            warn!(folders = tracker.unwatched_folders.len(), "some folders have no watch, so each call lists them");
        }
        tracker
    }

    /// The project's symbolic links, without those of installed packages, which servers resolve by themselves.
    pub fn links(&self) -> &BTreeSet<PathBuf> {
        &self.links
    }

    pub fn tracks_every_file(&self) -> bool {
        !self.has_reached_limit
    }

    /// All that has changed since the last call.
    pub fn take_changes(&mut self, project: &Project<'_>) -> FileChanges {
        let reported = self.watcher.as_ref().map(|watcher| watcher.changes()).unwrap_or_default();
        // Each entry that the watcher has named, as its folder and its name.
        let mut touched = HashSet::new();
        for (watch, name) in reported.touched.iter().chain(&reported.created) {
            if let Some(folder) = self.folders_by_watch.get(watch) {
                touched.insert((folder.clone(), name.clone()));
            }
        }
        let mut folders: Vec<_> = touched.iter().map(|(folder, _)| folder.clone()).collect();
        folders.extend(self.unwatched_folders.iter().cloned());
        if reported.is_incomplete {
            debug!("the file watcher may have missed changes, so the whole project is listed again");
            folders.extend(self.listings.keys().cloned());
        }
        // A folder must be scanned before the folders inside it.
        folders.sort();
        folders.dedup();

        let mut queue = VecDeque::from(folders);
        let mut changes = FileChanges::default();
        while let Some(folder) = queue.pop_front() {
            let is_touched = |name: &OsStr| !touched.is_empty() && touched.contains(&(folder.clone(), name.into()));
            queue.extend(self.rescan(project, &folder, is_touched, &mut changes));
        }
        if let Some(watcher) = &self.watcher {
            watcher.confirm();
        }
        changes
    }

    /// Lists `folder` again, and adds the differences to `changes`. Returns the folders inside it that need a scan too.
    fn rescan(
        &mut self,
        project: &Project<'_>,
        folder: &Path,
        is_touched: impl Fn(&OsStr) -> bool,
        changes: &mut FileChanges,
    ) -> Vec<PathBuf> {
        let mut old = self.remove_listing(folder).unwrap_or_default();
        if folder != project.root && !self.is_tracked_by_parent(folder) {
            return Vec::new();
        }
        let new = self.list(project, folder);
        let holds_packages = is_package_folder(folder);
        let earlier_event_count = changes.events.len();
        let mut folders_to_scan = Vec::new();
        let mut removed_folders = Vec::new();

        for (name, entry) in &new.entries {
            let before = old.entries.remove(name);
            let looks_unchanged = before
                .is_some_and(|before| before.fingerprint == entry.fingerprint && !before.is_fingerprint_unreliable);
            let was_written = !entry.is_tracked_folder && !holds_packages && is_touched(name);
            if looks_unchanged && !was_written {
                // A folder that was made anew can have the inode of the old one, but not its watch.
                if entry.is_tracked_folder && is_touched(name) {
                    folders_to_scan.push(folder.join(name));
                }
                continue;
            }
            let path = folder.join(name);
            if before.is_some_and(|before| before.is_tracked_folder) {
                removed_folders.push(path.clone());
            }
            if entry.is_tracked_folder {
                folders_to_scan.push(path.clone());
            }
            let kind = if before.is_some() { FileChangeType::Changed } else { FileChangeType::Created };
            changes.events.push((path, kind));
        }
        // What is left of the old listing is gone.
        for (name, entry) in &old.entries {
            if entry.is_tracked_folder {
                removed_folders.push(folder.join(name));
            }
            changes.events.push((folder.join(name), FileChangeType::Deleted));
        }
        if holds_packages && changes.events.len() > earlier_event_count {
            changes.have_packages_changed = true;
        }
        for removed in &removed_folders {
            self.remove_tree(removed, changes);
        }
        self.insert_listing(folder, new);
        folders_to_scan
    }

    fn is_tracked_by_parent(&self, folder: &Path) -> bool {
        let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else { return false };
        let entry = self.listings.get(parent).and_then(|listing| listing.entries.get(name));
        entry.is_some_and(|entry| entry.is_tracked_folder)
    }

    /// The listing is empty if the folder cannot be read, or the limit is reached.
    fn list(&mut self, project: &Project<'_>, folder: &Path) -> Listing {
        let limit = project.limits.lsp_followed_files;
        if self.entry_count >= limit {
            if !self.has_reached_limit {
                warn!(limit, "the project has more files than are tracked, so a language server may miss changes");
            }
            self.has_reached_limit = true;
            return Listing::default();
        }
        // The watch comes first, so that no change falls between it and the listing.
        let watch = self.watcher.as_ref().and_then(|watcher| watcher.watch(folder).ok());
        let opened = match project.fs.open_folder(folder) {
            Ok(opened) => opened,
            Err(error) => {
                debug!(folder = %folder.display(), %error, "a folder cannot be opened, so it is not tracked");
                return Listing::default();
            }
        };
        let mut listing = Listing { watch, entries: HashMap::new() };
        let entries = opened.entries().unwrap_or_else(|error| {
            debug!(folder = %folder.display(), %error, "a folder cannot be listed, so it counts as empty");
            Vec::new()
        });
        let has_entry = |name: &str| entries.iter().any(|entry| entry.name == name);
        // Build tools put this tag into their output folders. uv also puts it into virtual environments.
        if has_entry("CACHEDIR.TAG") && !has_entry("pyvenv.cfg") {
            return listing;
        }
        let holds_packages = is_package_folder(folder);
        for entry in entries {
            if SKIPPED_NAMES.iter().any(|name| entry.name == *name)
                || !project.files.is_listed(&folder.join(&entry.name), entry.kind)
            {
                continue;
            }
            // This fails for an entry that was removed a moment ago.
            let Ok(metadata) = opened.metadata(&entry.name) else { continue };
            let is_file = metadata.kind == EntryKind::File;
            let state = EntryState {
                is_tracked_folder: metadata.kind == EntryKind::Folder && !holds_packages,
                is_link: metadata.kind == EntryKind::Link && !holds_packages,
                fingerprint: fingerprint(&metadata),
                is_fingerprint_unreliable: watch.is_none() && is_file && !holds_packages && metadata.is_recent(),
            };
            listing.entries.insert(entry.name, state);
        }
        listing
    }

    fn insert_listing(&mut self, folder: &Path, listing: Listing) {
        self.entry_count += listing.entries.len();
        self.links.extend(listing.links(folder));
        if let Some(watch) = listing.watch {
            self.folders_by_watch.insert(watch, folder.into());
        } else {
            self.unwatched_folders.insert(folder.into());
        }
        self.listings.insert(folder.into(), listing);
    }

    fn remove_listing(&mut self, folder: &Path) -> Option<Listing> {
        self.unwatched_folders.remove(folder);
        let listing = self.listings.remove(folder)?;
        self.entry_count -= listing.entries.len();
        for link in listing.links(folder) {
            self.links.remove(&link);
        }
        // A folder that was moved keeps its watch, which may already be recorded under the new path.
        if let Some(watch) = listing.watch
            && self.folders_by_watch.get(&watch).is_some_and(|path| path == folder)
        {
            self.folders_by_watch.remove(&watch);
        }
        Some(listing)
    }

    /// Reports all that was beneath `root` as deleted, and forgets it.
    fn remove_tree(&mut self, root: &Path, changes: &mut FileChanges) {
        let from_root_on = self.listings.range(root.to_owned()..).map(|(path, _)| path);
        let folders: Vec<_> = from_root_on.take_while(|path| path.starts_with(root)).cloned().collect();
        for folder in folders {
            let names = self.remove_listing(&folder).unwrap_or_default().entries.into_keys();
            changes.events.extend(names.map(|name| (folder.join(name), FileChangeType::Deleted)));
            changes.have_packages_changed |= is_package_folder(&folder);
        }
    }
}

fn fingerprint(metadata: &Metadata) -> Fingerprint {
    let (_device, inode) = metadata.identity;
    // A folder's own size and time say nothing that its listing does not.
    if metadata.kind == EntryKind::Folder {
        return Fingerprint { size: 0, inode, changed_at: 0 };
    }
    Fingerprint { size: metadata.size, inode, changed_at: metadata.changed }
}

/// Installed packages are too large to track. Only the entries of their folder are, which every installation changes.
fn is_package_folder(folder: &Path) -> bool {
    folder.file_name().is_some_and(is_package_folder_name)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::test_project::TestProject;

    #[test]
    fn changes_are_found_without_a_watcher_too() {
        let folder = TestProject::new(&[]);
        let project = folder.project();
        let mut tracker = ChangeTracker::with_watcher(None, &project);
        let mut reports = |name: &str, kind| tracker.take_changes(&project).events.contains(&(folder.path(name), kind));
        folder.write("a/b", "0");
        assert!(reports("a/b", FileChangeType::Created));
        for digit in 1..10 {
            folder.write("a/b", &digit.to_string());
            assert!(reports("a/b", FileChangeType::Changed));
        }
        fs::remove_dir_all(folder.path("a")).unwrap();
        assert!(reports("a/b", FileChangeType::Deleted));
        assert!(tracker.take_changes(&project).events.is_empty());
        fs::create_dir_all(folder.path("node_modules/c")).unwrap();
        assert!(tracker.take_changes(&project).have_packages_changed);
    }

    #[test]
    fn caches_and_denied_files_are_not_reported() {
        let folder = TestProject::new(&[("target/CACHEDIR.TAG", "")]);
        let mut tracker = ChangeTracker::start(&folder.project());
        for name in ["target/out.x", ".git/HEAD", "a.secret", "a.x"] {
            folder.write(name, "");
        }
        assert_eq!(tracker.take_changes(&folder.project()).events, [(folder.path("a.x"), FileChangeType::Created)]);
    }

    #[test]
    fn a_project_over_the_limit_is_known_to_be_tracked_in_part() {
        let mut folder = TestProject::new(&[("a/b/c.x", "")]);
        assert!(ChangeTracker::start(&folder.project()).tracks_every_file());
        folder.limits.lsp_followed_files = 2;
        assert!(!ChangeTracker::start(&folder.project()).tracks_every_file());
    }
}
