//! Lists folders for the tree, in parallel. Each folder is watched before it is listed, so that no change is missed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::tree::{FolderId, FolderInfo, FolderListing, Tree};
use crate::ignores::{self, IgnoreRules};
use crate::{walk, work_queue};
use haft_base::{Cancel, is_shortage};
use haft_fs::watch::WatchId;
use haft_fs::{EntryKind, FileSystem};

/// How far a scan goes into folders that the tree already has. It always enters new folders, and those whose ignore
/// rules have changed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScanDepth {
    Folder,
    Subtree,
    /// Also watches each folder again, because another folder may be at its path now.
    SubtreeWithNewWatches,
}

/// Why a scan did not finish.
#[derive(Debug, PartialEq, Eq)]
pub enum ScanError {
    Aborted,
    /// The records of the files alone would take more memory than the index may use.
    TooManyFiles,
    /// The process has run out of descriptors or memory.
    Shortage,
}

#[derive(Clone, Copy)]
pub struct DirScanner<'a> {
    pub fs: &'a dyn FileSystem,
    pub max_files: usize,
    pub cancel: &'a Cancel,
}

enum RulesState {
    Unchanged,
    Changed,
}

struct Job {
    path: PathBuf,
    inherited_rules: IgnoreRules,
    depth: ScanDepth,
}

impl DirScanner<'_> {
    /// Lists `path` and the folders below it, parents first. `path` must be the root, or a folder that the tree has.
    pub fn scan(&self, tree: &Tree, path: &Path, depth: ScanDepth) -> Result<Vec<FolderListing>, ScanError> {
        let parent = tree.folder_at(path).and_then(|id| tree.folders[id].parent);
        let inherited_rules = parent.map_or(&tree.ignores_above, |parent| &tree.folders[parent].info.ignores).clone();
        let entries = AtomicUsize::new(0);
        let had_shortage = AtomicBool::new(false);
        let is_too_many = || entries.load(Ordering::Relaxed) > self.max_files;
        let work = |listings: &mut Vec<FolderListing>, job: Job| {
            if self.cancel.is_cancelled() || is_too_many() {
                return Vec::new();
            }
            let Ok((listing, jobs)) = self.scan_folder(tree, job) else {
                had_shortage.store(true, Ordering::Relaxed);
                return Vec::new();
            };
            entries.fetch_add(listing.files.len() + listing.folders.len(), Ordering::Relaxed);
            listings.push(listing);
            jobs
        };
        let parts = work_queue::run(vec![Job { path: path.to_owned(), inherited_rules, depth }], &Vec::new, &work);
        self.cancel.check().map_err(|_| ScanError::Aborted)?;
        if is_too_many() {
            return Err(ScanError::TooManyFiles);
        }
        if had_shortage.into_inner() {
            return Err(ScanError::Shortage);
        }
        let mut listings: Vec<_> = parts.into_iter().flatten().collect();
        listings.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        Ok(listings)
    }

    /// Watches and lists one folder, and returns jobs for its subfolders. Fails only on a shortage.
    fn scan_folder(
        &self,
        tree: &Tree,
        Job { path, inherited_rules, mut depth }: Job,
    ) -> io::Result<(FolderListing, Vec<Job>)> {
        let known = tree.folder_at(&path);
        let old_watch = known.and_then(|id| tree.folders[id].info.watch);
        let watch = match old_watch {
            Some(watch) if depth != ScanDepth::SubtreeWithNewWatches => Some(watch),
            _ => watch_folder(tree, &path, known),
        };
        let mut listing =
            FolderListing { path, info: FolderInfo { watch, ..FolderInfo::default() }, ..FolderListing::default() };
        match self.read_folder(tree, known, &inherited_rules, &mut listing) {
            Ok(RulesState::Unchanged) => {}
            Ok(RulesState::Changed) => depth = depth.max(ScanDepth::Subtree),
            Err(error) if is_shortage(&error) => return Err(error),
            // The folder has just been removed.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                tracing::debug!(path = ?listing.path, %error, "the index cannot list a folder");
                listing.info.is_unreadable = true;
            }
        }
        let children = listing.folders.iter().map(|name| listing.path.join(name));
        let children = children.filter(|child| depth != ScanDepth::Folder || tree.folder_at(child).is_none());
        let jobs = children.map(|path| Job { path, inherited_rules: listing.info.ignores.clone(), depth }).collect();
        Ok((listing, jobs))
    }

    /// Fills `listing` from the disk, and says whether the folder's ignore rules differ from those in the tree.
    fn read_folder(
        &self,
        tree: &Tree,
        known: Option<FolderId>,
        inherited_rules: &IgnoreRules,
        listing: &mut FolderListing,
    ) -> io::Result<RulesState> {
        let FolderListing { path, files, folders, hard_linked, info } = listing;
        let folder = self.fs.open_folder(path)?;
        let mut entries = folder.entries()?;
        info.sources = ignores::sources_inside(self.fs, path, &entries)?;
        info.has_unwatched_rules = entries.iter().filter(|entry| ignores::is_source(&entry.name)).any(|entry| {
            let is_plain =
                || folder.metadata(&entry.name).is_ok_and(|file| file.kind == EntryKind::File && file.hard_links == 1);
            entry.name == ".git" || !is_plain()
        });
        let is_unchanged = |old: &FolderInfo| old.sources == info.sources && old.above.is_same(inherited_rules);
        let unchanged = known.filter(|id| is_unchanged(&tree.folders[*id].info));
        info.above = inherited_rules.clone();
        info.ignores = unchanged
            .map_or_else(|| inherited_rules.with_sources(&info.sources), |id| tree.folders[id].info.ignores.clone());
        walk::keep_searchable(&mut entries);
        for entry in entries {
            let was_admitted =
                entry.kind == EntryKind::File && unchanged.is_some_and(|id| tree.file_in(id, &entry.name).is_some());
            if !was_admitted && info.ignores.ignores(&path.join(&entry.name), entry.kind) {
                info.ignored.push(entry);
            } else if entry.kind == EntryKind::Folder {
                folders.push(entry.name);
            } else if entry.kind == EntryKind::Link {
                info.links.push(entry.name);
            } else {
                // A file with no metadata gets no stamp, so each search opens it and reports its own failure.
                let metadata = folder.metadata(&entry.name).ok();
                hard_linked.extend(metadata.iter().filter(|file| file.hard_links > 1).map(|file| file.identity));
                files.push((entry.name, metadata.and_then(|file| tree.stamp(&file))));
            }
        }
        Ok(if unchanged.is_some() { RulesState::Unchanged } else { RulesState::Changed })
    }
}

/// Starts a watch, if the tree has a watcher. `known` is the folder's id, if the tree has the folder already.
fn watch_folder(tree: &Tree, path: &Path, known: Option<FolderId>) -> Option<WatchId> {
    match tree.watcher.as_ref()?.watch(path) {
        Ok(watch) => Some(watch),
        Err(error) => {
            // Each refresh tries again, so only the first failure is logged.
            if known.is_none_or(|id| tree.folders[id].info.watch.is_some()) {
                tracing::debug!(?path, %error, "the index cannot watch a folder");
            }
            None
        }
    }
}
