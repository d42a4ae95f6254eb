//! Brings the tree up to date with all that happened before this moment.
//!
//! Events say where to look. Where they cannot be relied on, metadata is compared instead: in one folder, or in a
//! sweep of the whole tree.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::mem::replace;
use std::path::PathBuf;

use super::Verify;
use super::survey::{Reach, Stop, Surveyor};
use super::tree::{Facts, FolderId, Tree};
use crate::ignores;
use crate::shortage::optional;
use haft_fs::Kind;
use haft_fs::watch::Changes;

/// Past this many folders to list one after another, a parallel sweep is quicker.
const MAX_SINGLE_FOLDERS: usize = 256;

pub fn catch_up(tree: &mut Tree, surveyor: Surveyor<'_>, verify: Verify) -> Result<(), Stop> {
    let was_behind = replace(&mut tree.is_behind, true);
    let changes = tree.watcher.as_ref().map(|watcher| watcher.changes()).unwrap_or_default();
    let mut update = Update { tree, surveyor, pending: BTreeMap::new() };
    update.note_events(&changes).and_then(|()| update.check_outside()).map_err(|_| Stop::Shortage)?;
    let suspects_links = update.note_new_links(&changes) || changes.may_hide_links;
    if let Some(watcher) = update.tree.watcher.as_ref().filter(|_| !changes.created.is_empty()) {
        watcher.confirm();
    }
    let root = update.tree.root.clone();
    if was_behind || changes.is_incomplete || update.pending.len() + update.tree.unwatched.len() > MAX_SINGLE_FOLDERS {
        update.pending = BTreeMap::from([(root.clone(), Reach::SubtreeAnew)]);
    } else {
        update.tree.unwatched.clone().into_iter().for_each(|folder| update.relist(folder, Reach::Folder));
    }
    // In a folder with no watch, a link to any file can come and go unseen.
    let has_blind_spot = update.tree.unwatched.iter().any(|id| !update.tree.folders[*id].facts.is_unreadable);
    if suspects_links || has_blind_spot || verify == Verify::Stat {
        update.relist_path(root, Reach::Subtree);
    }
    update.list_pending()?;
    tree.open = tree.locate(&changes.open).filter_map(|(folder, name)| tree.file_in(folder, name)).collect();
    tree.end_abandoned_watches();
    if tree.once_linked.len() > surveyor.max_files {
        tree.once_linked.clear();
    }
    tree.is_behind = false;
    if tree.files.len() + tree.folders.len() > surveyor.max_files { Err(Stop::TooManyFiles) } else { Ok(()) }
}

struct Update<'a> {
    tree: &'a mut Tree,
    surveyor: Surveyor<'a>,
    /// The folders to list again. Parents sort first.
    pending: BTreeMap<PathBuf, Reach>,
}

impl Update<'_> {
    fn note_events(&mut self, changes: &Changes) -> io::Result<()> {
        // An open ignore file may be written through a mapping, like any other.
        let open_rules = self.tree.locate(&changes.open).filter(|(_, name)| ignores::is_source(name));
        let entries = self.tree.locate(&changes.touched).chain(open_rules);
        for (folder, name) in entries.map(|(folder, name)| (folder, name.to_owned())).collect::<Vec<_>>() {
            self.note_event(folder, &name)?;
        }
        Ok(())
    }

    fn note_event(&mut self, folder: FolderId, name: &OsStr) -> io::Result<()> {
        if name.is_empty() {
            self.relist(folder, Reach::SubtreeAnew);
            return Ok(());
        }
        let path = self.tree.folders[folder].path.join(name);
        if let Some(child) = self.tree.folder_at(&path) {
            self.relist(child, Reach::SubtreeAnew);
        }
        let metadata = optional(self.surveyor.fs.metadata(&path))?;
        let kind = metadata.as_ref().map(|metadata| metadata.kind);
        let is_settled = match self.tree.file_in(folder, name) {
            Some(file) => {
                self.tree.files.reset(file, metadata.as_ref().and_then(|file| self.tree.stamp(file)));
                metadata.is_some_and(|file| {
                    file.kind == Kind::File && (file.hard_links == 1 || self.tree.once_linked.contains(&file.identity))
                })
            }
            // An ignored log that grows, or a temporary file that has come and gone, changes no answer.
            None => {
                let Facts { ignored, links, .. } = &self.tree.folders[folder].facts;
                let was = match ignored.binary_search_by(|entry| (*entry.name).cmp(name)) {
                    Ok(at) => Some(ignored[at].kind),
                    Err(_) => links.binary_search_by(|link| (**link).cmp(name)).ok().map(|_| Kind::Link),
                };
                was == kind && self.tree.folder_at(&path).is_none()
            }
        };
        if !is_settled || ignores::is_source(name) {
            self.relist(folder, Reach::Folder);
        }
        Ok(())
    }

    /// What no watch covers: the path to the root, and ignore files above it, in `.git` or behind links.
    fn check_outside(&mut self) -> io::Result<()> {
        let Self { tree, surveyor: Surveyor { fs, .. }, pending, .. } = self;
        let identity = optional(fs.metadata(&tree.root))?.map_or((0, 0), |root| root.identity);
        if tree.check_rules_above(*fs)? | (replace(&mut tree.identity, identity) != identity) {
            pending.insert(tree.root.clone(), Reach::SubtreeAnew);
        }
        for folder in tree.with_distant_rules.iter().map(|id| &tree.folders[*id]) {
            if ignores::sources_at(*fs, &folder.path)? != folder.facts.sources {
                pending.entry(folder.path.clone()).or_insert(Reach::Folder);
            }
        }
        Ok(())
    }

    /// Gives whether there may be any. Making a hard link raises no event for the file's older name.
    fn note_new_links(&mut self, changes: &Changes) -> bool {
        let look = |(folder, name): (FolderId, &OsStr)| {
            self.surveyor.fs.metadata(&self.tree.folders[folder].path.join(name)).ok()
        };
        let suspects: Vec<_> = self
            .tree
            .locate(&changes.created)
            .map(look)
            .filter(|file| file.as_ref().is_none_or(|file| file.hard_links > 1))
            .collect();
        self.tree.once_linked.extend(suspects.iter().flatten().map(|file| file.identity));
        !suspects.is_empty()
    }

    fn relist(&mut self, folder: FolderId, reach: Reach) {
        self.relist_path(self.tree.folders[folder].path.clone(), reach);
    }

    fn relist_path(&mut self, path: PathBuf, reach: Reach) {
        let wanted = self.pending.entry(path).or_insert(reach);
        *wanted = reach.max(*wanted);
    }

    fn list_pending(&mut self) -> Result<(), Stop> {
        while let Some((path, reach)) = self.pending.pop_first() {
            if path != self.tree.root && self.tree.folder_at(&path).is_none() {
                continue;
            }
            for listing in self.surveyor.survey(self.tree, &path, reach)? {
                if self.pending.get(&listing.path).is_some_and(|wanted| *wanted <= reach) {
                    self.pending.remove(&listing.path);
                }
                self.tree.apply(listing);
            }
        }
        Ok(())
    }
}
