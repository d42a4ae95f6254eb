//! Picks from the tree the files that a walk would visit, less those that cannot match.

use std::path::{Path, PathBuf};

use super::files::{Content, FileId};
use super::need::Need;
use super::stamp::Stamp;
use super::tree::{FolderId, Tree};
use crate::links::Link;
use crate::{Omissions, Walk, ignores};
use haft_fs::Kind;

/// What a file must hold to be worth opening.
pub struct Sieve {
    pub need: Need,
    pub spans_lines: bool,
    /// A larger file may be past the search's own limits, which the search then has to say.
    pub max_size: u64,
}

/// What the index knows of a file as it was when the call began.
pub struct Known {
    pub stamp: Stamp,
    /// The offsets of the only pieces that may match, in order.
    pub pieces: Option<Vec<u32>>,
}

/// `None` if the tree does not hold all that the walk would meet.
pub fn select(
    tree: &Tree,
    walk: &Walk<'_>,
    sieve: Option<&Sieve>,
    take: &mut dyn FnMut(&Path, Option<Known>),
) -> Option<Omissions> {
    let root = tree.folder_at(walk.scope.root)?;
    if walk.scope.root != tree.root && !ignores::hold_from(walk.scope.fs, &tree.sources_above, walk.scope.root) {
        return None;
    }
    // The tree is shared, so it was built under all the rules, whatever a policy says of the files behind links.
    let distant_sources = tree.with_distant_rules.iter().flat_map(|id| &tree.folders[*id].facts.sources);
    if !tree.sources_above.iter().chain(distant_sources).all(|source| source.is_allowed_in(&walk.scope)) {
        return None;
    }
    let mut view =
        View { tree, walk, entered: vec![None; tree.folders.capacity()], path: PathBuf::new(), has_offered: false };
    view.entered[root] = Some(true);
    let has_ignored = view.has_ignored();
    if has_ignored && walk.includes_ignored {
        return None;
    }
    let has_chosen_file = match sieve.filter(|sieve| !sieve.need.is_nothing()) {
        Some(sieve) => {
            view.take_likely(sieve, take);
            view.has_offered || !walk.filter.narrows() || view.has_file()
        }
        None => {
            view.take_all(take);
            view.has_offered
        }
    };
    let fitting_folders = if has_chosen_file { Vec::new() } else { view.fitting_folders() };
    let links = view.links();
    let unreadable = tree.unwatched.iter().filter(|id| tree.folders[**id].facts.is_unreadable && view.enters(**id));
    let unreadable = unreadable.map(|id| tree.folders[*id].path.clone()).collect();
    Some(Omissions { has_ignored, unreadable, has_chosen_file, fitting_folders, links, shortage: None })
}

/// The tree as one walk sees it, through its filter and its policy.
struct View<'a> {
    tree: &'a Tree,
    walk: &'a Walk<'a>,
    /// By folder, once it has been asked.
    entered: Vec<Option<bool>>,
    /// Of the entry that was last admitted.
    path: PathBuf,
    has_offered: bool,
}

impl View<'_> {
    fn enters(&mut self, id: FolderId) -> bool {
        self.entered[id].unwrap_or_else(|| {
            let folder = &self.tree.folders[id];
            let enters =
                folder.parent.is_some_and(|parent| self.enters(parent)) && self.walk.admits(&folder.path, Kind::Folder);
            *self.entered[id].insert(enters)
        })
    }

    fn admits(&mut self, folder: FolderId, name: &std::ffi::OsStr, kind: Kind) -> bool {
        if (kind == Kind::File && !self.walk.filter.may_admit_name(name)) || !self.enters(folder) {
            return false;
        }
        self.path.clear();
        self.path.extend([self.tree.folders[folder].path.as_os_str(), name]);
        self.walk.admits(&self.path, kind)
    }

    fn has_ignored(&mut self) -> bool {
        let folders = self.tree.folders.iter();
        let mut ignored = folders.flat_map(|(id, folder)| folder.facts.ignored.iter().map(move |entry| (id, entry)));
        ignored.any(|(id, entry)| self.admits(id, &entry.name, entry.kind))
    }

    /// Whether the walk admits any file, whatever it holds.
    fn has_file(&mut self) -> bool {
        let tree = self.tree;
        let may_end_in = self.walk.filter.possible_last_bytes();
        for (id, folder) in &tree.folders {
            let files = folder.files.iter().zip(&folder.last_bytes);
            for (file, _) in files.filter(|(_, last)| may_end_in[usize::from(**last)]) {
                if !self.enters(id) {
                    break;
                }
                if self.admits(id, &tree.files[*file].name, Kind::File) {
                    return true;
                }
            }
        }
        false
    }

    fn fitting_folders(&mut self) -> Vec<PathBuf> {
        let Self { tree, walk, .. } = *self;
        let folders = tree.folders.iter().map(|(_, folder)| folder);
        let fitting = folders
            .filter(|folder| walk.fits_folder(&folder.path) && folder.parent.is_some_and(|parent| self.enters(parent)));
        fitting.map(|folder| folder.path.clone()).collect()
    }

    fn links(&mut self) -> Vec<Link> {
        let tree = self.tree;
        let mut links = Vec::new();
        for &id in &tree.with_links {
            for name in &tree.folders[id].facts.links {
                if self.admits(id, name, Kind::Link) {
                    links.push(Link { path: self.path.clone(), location: self.path.clone() });
                }
            }
        }
        links
    }

    fn take_all(&mut self, take: &mut dyn FnMut(&Path, Option<Known>)) {
        let may_end_in = self.walk.filter.possible_last_bytes();
        for (id, folder) in self.tree.folders.iter().take_while(|_| !self.walk.scope.cancel.is_cancelled()) {
            let files = folder.files.iter().zip(&folder.last_bytes);
            for (file, _) in files.filter(|(_, last)| may_end_in[usize::from(**last)]) {
                if !self.enters(id) {
                    break;
                }
                self.offer(*file, None, take);
            }
        }
    }

    fn take_likely(&mut self, sieve: &Sieve, take: &mut dyn FnMut(&Path, Option<Known>)) {
        let Tree { files, open, .. } = self.tree;
        let (mut pieces, mut whole) = files.meeting(&sieve.need, self.walk.scope.cancel);
        whole.extend(open.iter().copied().chain(files.larger_than(sieve.max_size)));
        pieces.sort_unstable_by_key(|piece| (piece.file, piece.start));
        for pieces in pieces.chunk_by(|a, b| a.file == b.file) {
            let id = pieces[0].file as FileId;
            let is_in_parts =
                !sieve.spans_lines && matches!(files[id].content, Content::Signed { is_in_parts: true, .. });
            if !whole.contains(&id) {
                self.offer(id, is_in_parts.then(|| pieces.iter().map(|piece| piece.start).collect()), take);
            }
        }
        whole.into_iter().for_each(|id| self.offer(id, None, take));
    }

    fn offer(&mut self, id: FileId, pieces: Option<Vec<u32>>, take: &mut dyn FnMut(&Path, Option<Known>)) {
        let file = &self.tree.files[id];
        if self.admits(file.folder as FolderId, &file.name, Kind::File) {
            self.has_offered = true;
            let stamp = file.stamp.filter(|_| !self.tree.open.contains(&id));
            take(&self.path, stamp.map(|stamp| Known { stamp, pieces }));
        }
    }
}
