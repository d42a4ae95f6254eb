//! The index's copy of the folders and files below its root. It follows ignore files, but no workspace's policy.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};

use slab::Slab;

use super::files::{ContentState, FileId, FileTable};
use super::stamp::FileStamp;
use crate::ignores::{self, IgnoreRules, IgnoreSource};
use haft_fs::watch::{WatchId, WatchedEntry, Watcher};
use haft_fs::{Entry, FileSystem, Metadata};

pub type FolderId = usize;
/// A device and an inode.
type InodeId = (u64, u64);

pub struct Tree {
    pub root: PathBuf,
    /// The root's inode, which changes if another folder takes its place.
    pub identity: InodeId,
    /// The ignore files that apply from outside the root.
    pub sources_above: Vec<IgnoreSource>,
    pub ignores_above: IgnoreRules,
    pub folders: Slab<FolderRecord>,
    pub files: FileTable,
    pub watcher: Option<Box<dyn Watcher>>,
    /// The folders that raise no events, or could not be read. Each refresh lists them again.
    pub unwatched: BTreeSet<FolderId>,
    /// The folders with an ignore file that can change with no event.
    pub with_unwatched_rules: BTreeSet<FolderId>,
    /// The folders that hold symbolic links.
    pub with_links: BTreeSet<FolderId>,
    /// The files that some process has open.
    pub open_files: BTreeSet<FileId>,
    /// Set at first, and after a refresh that took events from the watcher but did not finish.
    pub needs_full_scan: bool,
    /// Files that were ever seen with several hard links. A process may still write to one through a deleted name.
    pub hard_linked: HashSet<InodeId>,
    by_path: HashMap<OsString, FolderId>,
    /// One watch can stand for several folders: briefly if a folder is moved, and for good if it is mounted twice.
    by_watch: HashMap<WatchId, Vec<FolderId>>,
    /// Watches whose last folder was removed during the current refresh.
    abandoned_watches: Vec<WatchId>,
}

#[derive(Default)]
pub struct FolderRecord {
    pub path: PathBuf,
    pub parent: Option<FolderId>,
    /// Sorted by name.
    pub files: Vec<FileId>,
    /// The last byte of each file's name. It lets a glob like `*.rs` skip most files without loading their records.
    pub last_bytes: Vec<u8>,
    pub folders: Vec<FolderId>,
    pub info: FolderInfo,
}

/// What a scan learns about a folder, apart from its files and subfolders.
#[derive(Default)]
pub struct FolderInfo {
    pub watch: Option<WatchId>,
    pub sources: Vec<IgnoreSource>,
    /// Whether one of its ignore files can change with no event, because it is a link or lies in `.git`.
    pub has_unwatched_rules: bool,
    /// The ignore rules that the folder inherits.
    pub above: IgnoreRules,
    /// The inherited rules together with the folder's own.
    pub ignores: IgnoreRules,
    /// The entries that the rules ignore, sorted by name.
    pub ignored: Vec<Entry>,
    /// The names of the symbolic links, sorted. Their targets are not stored: each search looks those up if it needs
    /// them.
    pub links: Vec<OsString>,
    pub is_unreadable: bool,
}

/// One folder as a scan found it on the disk. Names are sorted.
#[derive(Default)]
pub struct FolderListing {
    pub path: PathBuf,
    pub files: Vec<(OsString, Option<FileStamp>)>,
    pub folders: Vec<OsString>,
    /// The files that have several hard links.
    pub hard_linked: Vec<InodeId>,
    pub info: FolderInfo,
}

impl Tree {
    /// An empty tree. The first refresh fills it.
    pub fn new(root: &Path, watcher: Option<Box<dyn Watcher>>) -> Self {
        Self {
            root: root.to_owned(),
            identity: (0, 0),
            sources_above: Vec::new(),
            ignores_above: IgnoreRules::default(),
            folders: Slab::new(),
            files: FileTable::default(),
            watcher,
            unwatched: BTreeSet::new(),
            with_unwatched_rules: BTreeSet::new(),
            with_links: BTreeSet::new(),
            open_files: BTreeSet::new(),
            needs_full_scan: true,
            hard_linked: HashSet::new(),
            by_path: HashMap::new(),
            by_watch: HashMap::new(),
            abandoned_watches: Vec::new(),
        }
    }

    /// Reads the ignore files above the root again, and returns whether they have changed.
    pub fn check_rules_above(&mut self, fs: &dyn FileSystem) -> io::Result<bool> {
        let sources = ignores::sources_above(fs, &self.root)?;
        let has_changed = sources != self.sources_above;
        if has_changed {
            self.ignores_above = IgnoreRules::inherited_by(&self.root, &sources);
            self.sources_above = sources;
        }
        Ok(has_changed)
    }

    /// Whether some readable folder has no watch. Every file must then be checked, because a hard link to any of them
    /// could be made and removed there with no event.
    pub fn has_unwatched_folder(&self) -> bool {
        self.unwatched.iter().any(|id| !self.folders[*id].info.is_unreadable)
    }

    /// `None` for a file that every search must open.
    pub fn stamp(&self, file: &Metadata) -> Option<FileStamp> {
        FileStamp::of(file).filter(|_| !self.hard_linked.contains(&file.identity))
    }

    pub fn folder_at(&self, path: &Path) -> Option<FolderId> {
        self.by_path.get(path.as_os_str()).copied()
    }

    pub fn file_in(&self, folder: FolderId, name: &OsStr) -> Option<FileId> {
        let files = &self.folders[folder].files;
        files.binary_search_by(|id| (*self.files[*id].name).cmp(name)).ok().map(|at| files[at])
    }

    pub fn path_of(&self, file: FileId) -> PathBuf {
        self.folders[self.files[file].folder as usize].path.join(&*self.files[file].name)
    }

    /// The folder and the name of each entry that the watcher reported.
    pub fn resolve_entries<'a>(&'a self, entries: &'a [WatchedEntry]) -> impl Iterator<Item = (FolderId, &'a OsStr)> {
        let folders = |watch| self.by_watch.get(watch).into_iter().flatten();
        entries.iter().flat_map(move |(watch, name)| folders(watch).map(move |folder| (*folder, &**name)))
    }

    /// Replaces a folder's entries by those of `listing`. Its parent's listing must have been applied first.
    pub fn apply(&mut self, listing: FolderListing) {
        let id = self.folder_at(&listing.path).unwrap_or_else(|| self.add_folder(&listing.path));
        self.set_info(id, listing.info);
        self.hard_linked.extend(listing.hard_linked);
        let is_listed = |path: &Path| {
            path.file_name().is_some_and(|name| listing.folders.binary_search_by(|listed| (**listed).cmp(name)).is_ok())
        };
        let (kept, gone) =
            take(&mut self.folders[id].folders).into_iter().partition(|child| is_listed(&self.folders[*child].path));
        self.folders[id].folders = kept;
        self.remove_folders(gone);
        self.set_files(id, listing.files);
    }

    /// Ends the watches of folders that were removed, and have not turned up elsewhere.
    pub fn end_abandoned_watches(&mut self) {
        for watch in take(&mut self.abandoned_watches) {
            if let Some(watcher) = &self.watcher
                && !self.by_watch.contains_key(&watch)
            {
                watcher.unwatch(watch);
            }
        }
    }

    fn add_folder(&mut self, path: &Path) -> FolderId {
        let parent = path.parent().and_then(|parent| self.folder_at(parent));
        let id = self.folders.insert(FolderRecord { path: path.to_owned(), parent, ..FolderRecord::default() });
        self.by_path.insert(path.into(), id);
        if let Some(parent) = parent {
            self.folders[parent].folders.push(id);
        }
        id
    }

    fn remove_folders(&mut self, mut pending: Vec<FolderId>) {
        while let Some(id) = pending.pop() {
            self.set_info(id, FolderInfo::default());
            self.unwatched.remove(&id);
            let folder = self.folders.remove(id);
            self.by_path.remove(folder.path.as_os_str());
            for file in folder.files {
                self.files.remove(file);
            }
            pending.extend(folder.folders);
        }
    }

    fn set_info(&mut self, id: FolderId, info: FolderInfo) {
        let old_watch = self.folders[id].info.watch;
        let has_watch_changed = old_watch != info.watch;
        if has_watch_changed && let Some(old) = old_watch {
            let users = self.by_watch.entry(old).or_default();
            users.retain(|user| *user != id);
            if users.is_empty() {
                self.by_watch.remove(&old);
                self.abandoned_watches.push(old);
            }
        }
        if has_watch_changed && let Some(new) = info.watch {
            self.by_watch.entry(new).or_default().push(id);
        }
        let set_membership = |set: &mut BTreeSet<FolderId>, is_member: bool| {
            if is_member {
                set.insert(id);
            } else {
                set.remove(&id);
            }
        };
        set_membership(&mut self.unwatched, info.watch.is_none() || info.is_unreadable);
        set_membership(&mut self.with_unwatched_rules, info.has_unwatched_rules);
        set_membership(&mut self.with_links, !info.links.is_empty());
        self.folders[id].info = info;
    }

    /// Merges the sorted `listed` files with the folder's known ones. A file keeps its keys if it is unchanged.
    fn set_files(&mut self, folder: FolderId, listed: Vec<(OsString, Option<FileStamp>)>) {
        let mut known = take(&mut self.folders[folder].files).into_iter().peekable();
        let mut files = Vec::with_capacity(listed.len());
        self.folders[folder].last_bytes =
            listed.iter().map(|(name, _)| name.as_encoded_bytes().last().map_or(0, |last| *last)).collect();
        for (name, stamp) in listed {
            while let Some(gone) = known.next_if(|id| *self.files[*id].name < *name) {
                self.files.remove(gone);
            }
            let Some(id) = known.next_if(|id| *self.files[*id].name == *name) else {
                files.push(self.files.add(folder, name.into_boxed_os_str(), stamp));
                continue;
            };
            let file = &self.files[id];
            if file.stamp != stamp || matches!(file.content, ContentState::Indexed { is_recent: true, .. }) {
                self.files.reset(id, stamp);
            }
            files.push(id);
        }
        for gone in known {
            self.files.remove(gone);
        }
        self.folders[folder].files = files;
    }
}
