//! The folders and files that a walk of the root would meet, whatever the policy.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};

use slab::Slab;

use super::files::{Content, FileId, Files};
use super::stamp::Stamp;
use crate::ignores::{self, Ignores, Source};
use haft_fs::watch::{Watch, Watched, Watcher};
use haft_fs::{Entry, FileSystem, Metadata};

pub type FolderId = usize;
/// A device and an inode.
type Identity = (u64, u64);

pub struct Tree {
    pub root: PathBuf,
    /// Of the root.
    pub identity: Identity,
    /// The ignore files that apply from outside the root.
    pub sources_above: Vec<Source>,
    pub ignores_above: Ignores,
    pub folders: Slab<Folder>,
    pub files: Files,
    pub watcher: Option<Box<dyn Watcher>>,
    /// The folders that events tell nothing of.
    pub unwatched: BTreeSet<FolderId>,
    /// The folders with an ignore file that can change with no event.
    pub with_distant_rules: BTreeSet<FolderId>,
    /// The folders that hold symbolic links.
    pub with_links: BTreeSet<FolderId>,
    /// The files that some process has open.
    pub open: BTreeSet<FileId>,
    /// Changes have been taken from the watcher, and not all dealt with.
    pub is_behind: bool,
    /// Files that were seen with several names. One of those may be gone, and yet open and written to.
    pub once_linked: HashSet<Identity>,
    by_path: HashMap<OsString, FolderId>,
    /// A moved folder has its watch under both names for a moment, and a folder that is mounted twice for good.
    by_watch: HashMap<Watch, Vec<FolderId>>,
    abandoned: Vec<Watch>,
}

#[derive(Default)]
pub struct Folder {
    pub path: PathBuf,
    pub parent: Option<FolderId>,
    /// By name.
    pub files: Vec<FileId>,
    /// The last byte of each one's name, by which a glob like `*.rs` passes over most with no look at them.
    pub last_bytes: Vec<u8>,
    pub folders: Vec<FolderId>,
    pub facts: Facts,
}

/// What a listing tells of a folder, besides what is to be searched in it.
#[derive(Default)]
pub struct Facts {
    pub watch: Option<Watch>,
    pub sources: Vec<Source>,
    pub has_distant_rules: bool,
    /// The rules that it inherits, and those inside it.
    pub above: Ignores,
    pub ignores: Ignores,
    pub ignored: Vec<Entry>,
    /// The names of its symbolic links, in order. Where they lead is looked up by each search that needs to know.
    pub links: Vec<OsString>,
    pub is_unreadable: bool,
}

/// A folder as the disk has it now. Names are in order.
#[derive(Default)]
pub struct Listing {
    pub path: PathBuf,
    pub files: Vec<(OsString, Option<Stamp>)>,
    pub folders: Vec<OsString>,
    /// Its files that have several names.
    pub linked: Vec<Identity>,
    pub facts: Facts,
}

impl Tree {
    /// It has yet to look at the disk.
    pub fn new(root: &Path, watcher: Option<Box<dyn Watcher>>) -> Self {
        Self {
            root: root.to_owned(),
            identity: (0, 0),
            sources_above: Vec::new(),
            ignores_above: Ignores::default(),
            folders: Slab::new(),
            files: Files::default(),
            watcher,
            unwatched: BTreeSet::new(),
            with_distant_rules: BTreeSet::new(),
            with_links: BTreeSet::new(),
            open: BTreeSet::new(),
            is_behind: true,
            once_linked: HashSet::new(),
            by_path: HashMap::new(),
            by_watch: HashMap::new(),
            abandoned: Vec::new(),
        }
    }

    /// Gives whether the ignore files above the root have changed.
    pub fn check_rules_above(&mut self, fs: &dyn FileSystem) -> io::Result<bool> {
        let sources = ignores::sources_above(fs, &self.root)?;
        let has_changed = sources != self.sources_above;
        if has_changed {
            self.ignores_above = Ignores::at(&self.root, &sources);
            self.sources_above = sources;
        }
        Ok(has_changed)
    }

    /// `None` for a file that has to be looked at every time.
    pub fn stamp(&self, file: &Metadata) -> Option<Stamp> {
        Stamp::of(file).filter(|_| !self.once_linked.contains(&file.identity))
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

    /// The entries that the watcher named, by folder.
    pub fn locate<'a>(&'a self, entries: &'a [Watched]) -> impl Iterator<Item = (FolderId, &'a OsStr)> {
        let folders = |watch| self.by_watch.get(watch).into_iter().flatten();
        entries.iter().flat_map(move |(watch, name)| folders(watch).map(move |folder| (*folder, &**name)))
    }

    /// Takes in a listing, after that of its parent.
    pub fn apply(&mut self, listing: Listing) {
        let id = self.folder_at(&listing.path).unwrap_or_else(|| self.add_folder(&listing.path));
        self.set_facts(id, listing.facts);
        self.once_linked.extend(listing.linked);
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
        for watch in take(&mut self.abandoned) {
            if let Some(watcher) = self.watcher.as_ref().filter(|_| !self.by_watch.contains_key(&watch)) {
                watcher.unwatch(watch);
            }
        }
    }

    fn add_folder(&mut self, path: &Path) -> FolderId {
        let parent = path.parent().and_then(|parent| self.folder_at(parent));
        let id = self.folders.insert(Folder { path: path.to_owned(), parent, ..Folder::default() });
        self.by_path.insert(path.into(), id);
        if let Some(parent) = parent {
            self.folders[parent].folders.push(id);
        }
        id
    }

    fn remove_folders(&mut self, mut pending: Vec<FolderId>) {
        while let Some(id) = pending.pop() {
            self.set_facts(id, Facts::default());
            self.unwatched.remove(&id);
            let folder = self.folders.remove(id);
            self.by_path.remove(folder.path.as_os_str());
            folder.files.into_iter().for_each(|file| self.files.remove(file));
            pending.extend(folder.folders);
        }
    }

    fn set_facts(&mut self, id: FolderId, facts: Facts) {
        let old_watch = self.folders[id].facts.watch;
        if let Some(old) = old_watch.filter(|_| old_watch != facts.watch) {
            let users = self.by_watch.entry(old).or_default();
            users.retain(|user| *user != id);
            if users.is_empty() {
                self.by_watch.remove(&old);
                self.abandoned.push(old);
            }
        }
        if let Some(new) = facts.watch.filter(|_| old_watch != facts.watch) {
            self.by_watch.entry(new).or_default().push(id);
        }
        let is_unwatched = facts.watch.is_none() || facts.is_unreadable;
        for (set, is_member) in [
            (&mut self.unwatched, is_unwatched),
            (&mut self.with_distant_rules, facts.has_distant_rules),
            (&mut self.with_links, !facts.links.is_empty()),
        ] {
            let _ = if is_member { set.insert(id) } else { set.remove(&id) };
        }
        self.folders[id].facts = facts;
    }

    fn set_files(&mut self, folder: FolderId, listed: Vec<(OsString, Option<Stamp>)>) {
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
            if file.stamp != stamp || matches!(file.content, Content::Signed { is_recent: true, .. }) {
                self.files.reset(id, stamp);
            }
            files.push(id);
        }
        known.for_each(|gone| self.files.remove(gone));
        self.folders[folder].files = files;
    }
}
