//! Brings the tree up to date with every change that was made before the call.
//!
//! The watcher's events say where to look. Where events cannot be trusted, metadata is compared instead, either in one
//! folder or in the whole tree.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::mem::replace;
use std::path::PathBuf;

use super::Verify;
use super::dir_scanner::{DirScanner, ScanDepth, ScanError};
use super::tree::{FolderId, FolderInfo, Tree};
use crate::ignores;
use crate::shortage::ok_unless_shortage;
use haft_fs::EntryKind;
use haft_fs::watch::Changes;

/// With more folders than this to list one after another, a parallel scan of the whole tree is quicker.
const MAX_SINGLE_FOLDERS: usize = 256;

/// After an error the tree must not be used until a later refresh succeeds.
pub fn refresh(tree: &mut Tree, scanner: DirScanner<'_>, verify: Verify) -> Result<(), ScanError> {
    // The flag stays set if this refresh fails, because the events that it takes are lost then.
    let needs_full_scan = replace(&mut tree.needs_full_scan, true);
    let had_unwatched_folder = tree.has_unwatched_folder();
    let changes = tree.watcher.as_ref().map(|watcher| watcher.changes()).unwrap_or_default();
    let mut update = Refresh { tree, scanner, pending: BTreeMap::new() };
    update.apply_events(&changes).map_err(|_| ScanError::Shortage)?;
    update.check_unwatched_inputs().map_err(|_| ScanError::Shortage)?;
    let may_have_new_hard_links = update.record_new_hard_links(&changes) || changes.may_hide_links;
    if !changes.created.is_empty()
        && let Some(watcher) = &update.tree.watcher
    {
        watcher.confirm();
    }

    if needs_full_scan {
        update.relist_all(ScanDepth::SubtreeWithNewWatches, "the index is new, or its last refresh failed");
    } else if changes.is_incomplete {
        update.relist_all(ScanDepth::SubtreeWithNewWatches, "events were lost, or something was mounted");
    } else if update.pending.len() + update.tree.unwatched.len() > MAX_SINGLE_FOLDERS {
        update.relist_all(ScanDepth::SubtreeWithNewWatches, "many folders have changed or are not watched");
    } else {
        for folder in update.tree.unwatched.clone() {
            update.relist(folder, ScanDepth::Folder);
        }
        if had_unwatched_folder {
            update.relist_all(ScanDepth::Subtree, "some folders are not watched");
        } else if may_have_new_hard_links {
            update.relist_all(ScanDepth::Subtree, "a hard link may have been made");
        } else if verify == Verify::Stat {
            update.relist_all(ScanDepth::Subtree, "`verify` is `stat`");
        }
    }
    update.list_pending()?;

    if tree.watcher.is_some() && !had_unwatched_folder && tree.has_unwatched_folder() {
        let folders = tree.unwatched.len();
        tracing::warn!(root = ?tree.root, folders, "some folders cannot be watched, so each search checks every file");
    }
    tree.open_files =
        tree.resolve_entries(&changes.open).filter_map(|(folder, name)| tree.file_in(folder, name)).collect();
    tree.end_abandoned_watches();
    if tree.hard_linked.len() > scanner.max_files {
        tree.hard_linked.clear();
    }
    tree.needs_full_scan = false;
    if tree.files.len() + tree.folders.len() > scanner.max_files {
        return Err(ScanError::TooManyFiles);
    }
    Ok(())
}

struct Refresh<'a> {
    tree: &'a mut Tree,
    scanner: DirScanner<'a>,
    /// The folders to list again. Parents sort first.
    pending: BTreeMap<PathBuf, ScanDepth>,
}

impl Refresh<'_> {
    fn apply_events(&mut self, changes: &Changes) -> io::Result<()> {
        // An open ignore file may be written through a memory mapping, which raises no event.
        let open_rules = self.tree.resolve_entries(&changes.open).filter(|(_, name)| ignores::is_source(name));
        let entries = self.tree.resolve_entries(&changes.touched).chain(open_rules);
        for (folder, name) in entries.map(|(folder, name)| (folder, name.to_owned())).collect::<Vec<_>>() {
            self.apply_event(folder, &name)?;
        }
        Ok(())
    }

    /// Handles an event for the entry `name`. An empty name stands for the folder itself.
    fn apply_event(&mut self, folder: FolderId, name: &OsStr) -> io::Result<()> {
        if name.is_empty() {
            self.relist(folder, ScanDepth::SubtreeWithNewWatches);
            return Ok(());
        }
        let path = self.tree.folders[folder].path.join(name);
        if let Some(child) = self.tree.folder_at(&path) {
            self.relist(child, ScanDepth::SubtreeWithNewWatches);
        }
        let metadata = ok_unless_shortage(self.scanner.fs.metadata(&path))?;
        let kind = metadata.as_ref().map(|metadata| metadata.kind);
        let is_up_to_date = match self.tree.file_in(folder, name) {
            Some(file) => {
                self.tree.files.reset(file, metadata.as_ref().and_then(|file| self.tree.stamp(file)));
                metadata.is_some_and(|file| {
                    file.kind == EntryKind::File
                        && (file.hard_links == 1 || self.tree.hard_linked.contains(&file.identity))
                })
            }
            // An ignored log that grows, or a temporary file that has come and gone, changes no answer.
            None => {
                let FolderInfo { ignored, links, .. } = &self.tree.folders[folder].info;
                let known_kind = match ignored.binary_search_by(|entry| (*entry.name).cmp(name)) {
                    Ok(at) => Some(ignored[at].kind),
                    Err(_) => links.binary_search_by(|link| (**link).cmp(name)).ok().map(|_| EntryKind::Link),
                };
                known_kind == kind && self.tree.folder_at(&path).is_none()
            }
        };
        if !is_up_to_date || ignores::is_source(name) {
            self.relist(folder, ScanDepth::Folder);
        }
        Ok(())
    }

    /// Checks what no watch covers: the path to the root, and the ignore files above it, in `.git` or behind links.
    fn check_unwatched_inputs(&mut self) -> io::Result<()> {
        let Self { tree, scanner: DirScanner { fs, .. }, pending, .. } = self;
        let identity = ok_unless_shortage(fs.metadata(&tree.root))?.map_or((0, 0), |root| root.identity);
        let have_rules_changed = tree.check_rules_above(*fs)?;
        let is_root_replaced = tree.identity != identity;
        tree.identity = identity;
        if have_rules_changed || is_root_replaced {
            tracing::debug!(root = ?tree.root, have_rules_changed, is_root_replaced, "the index checks every file");
            pending.insert(tree.root.clone(), ScanDepth::SubtreeWithNewWatches);
        }
        for folder in tree.with_unwatched_rules.iter().map(|id| &tree.folders[*id]) {
            if ignores::sources_at(*fs, &folder.path)? != folder.info.sources {
                pending.entry(folder.path.clone()).or_insert(ScanDepth::Folder);
            }
        }
        Ok(())
    }

    /// Returns whether any new file may be a hard link. Making one raises no event for the file's older name.
    fn record_new_hard_links(&mut self, changes: &Changes) -> bool {
        let mut hard_linked = Vec::new();
        let mut has_vanished_file = false;
        for (folder, name) in self.tree.resolve_entries(&changes.created) {
            match self.scanner.fs.metadata(&self.tree.folders[folder].path.join(name)) {
                Ok(file) if file.hard_links > 1 => hard_linked.push(file.identity),
                Ok(_) => {}
                // A file that is gone again may have been a hard link.
                Err(_) => has_vanished_file = true,
            }
        }
        let may_have_new_links = has_vanished_file || !hard_linked.is_empty();
        self.tree.hard_linked.extend(hard_linked);
        may_have_new_links
    }

    /// Has the whole tree listed again, which compares the metadata of every file.
    fn relist_all(&mut self, depth: ScanDepth, cause: &'static str) {
        tracing::debug!(root = ?self.tree.root, cause, "the index checks every file");
        if depth == ScanDepth::SubtreeWithNewWatches {
            // The deepest kind of scan does all that the pending ones would.
            self.pending.clear();
        }
        self.relist_path(self.tree.root.clone(), depth);
    }

    fn relist(&mut self, folder: FolderId, depth: ScanDepth) {
        self.relist_path(self.tree.folders[folder].path.clone(), depth);
    }

    fn relist_path(&mut self, path: PathBuf, depth: ScanDepth) {
        let wanted = self.pending.entry(path).or_insert(depth);
        *wanted = depth.max(*wanted);
    }

    fn list_pending(&mut self) -> Result<(), ScanError> {
        while let Some((path, depth)) = self.pending.pop_first() {
            if path != self.tree.root && self.tree.folder_at(&path).is_none() {
                continue;
            }
            for listing in self.scanner.scan(self.tree, &path, depth)? {
                if self.pending.get(&listing.path).is_some_and(|wanted| *wanted <= depth) {
                    self.pending.remove(&listing.path);
                }
                self.tree.apply(listing);
            }
        }
        Ok(())
    }
}
