//! Picks from the tree the files that a walk would visit, apart from those that cannot match.

use std::path::{Path, PathBuf};

use super::files::{ContentState, FileId};
use super::query::NgramQuery;
use super::stamp::FileStamp;
use super::tree::{FolderId, Tree};
use crate::links::Link;
use crate::{Omissions, Walk, ignores};
use haft_fs::EntryKind;

/// Says which files a text search must open.
pub struct CandidateFilter {
    pub query: NgramQuery,
    pub spans_lines: bool,
    /// A larger file is always opened. It may be past the search's own limits, and the search must then report it.
    pub max_size: u64,
}

/// What the index knew about a file when the search began.
pub struct IndexHint {
    pub stamp: FileStamp,
    /// The offsets of the only chunks that may match, in order.
    pub chunks: Option<Vec<u32>>,
}

/// Calls `on_file` for each selected file. `None` if the tree lacks some of what the walk would visit.
pub fn select(
    tree: &Tree,
    walk: &Walk<'_>,
    candidate_filter: Option<&CandidateFilter>,
    on_file: &mut dyn FnMut(&Path, Option<IndexHint>),
) -> Option<Omissions> {
    let decline = |cause: &'static str| -> Option<Omissions> {
        tracing::debug!(root = ?walk.scope.root, cause, "the search does not use the index");
        None
    };
    let Some(root) = tree.folder_at(walk.scope.root) else { return decline("the folder is not indexed") };
    if walk.scope.root != tree.root
        && !ignores::apply_unchanged_from(walk.scope.fs, &tree.sources_above, walk.scope.root)
    {
        return decline("the global ignore rules differ in this folder");
    }
    // The tree is shared, so it follows even those ignore files that this walk's policy hides.
    let unwatched_sources = tree.with_unwatched_rules.iter().flat_map(|id| &tree.folders[*id].info.sources);
    if !tree.sources_above.iter().chain(unwatched_sources).all(|source| source.is_allowed_in(&walk.scope)) {
        return decline("an ignore file is a link to a file that the policy hides");
    }
    let mut selector =
        Selector { tree, walk, entered: vec![None; tree.folders.capacity()], path: PathBuf::new(), has_offered: false };
    selector.entered[root] = Some(true);
    let has_ignored = selector.has_ignored();
    if has_ignored && walk.includes_ignored {
        return decline("the search includes ignored files");
    }
    let has_admitted_file = match candidate_filter {
        Some(filter) if !filter.query.is_unrestricted() => {
            selector.offer_candidates(filter, on_file);
            selector.has_offered || !walk.filter.narrows() || selector.admits_any_file()
        }
        _ => {
            selector.offer_all(on_file);
            selector.has_offered
        }
    };
    let matching_folders = if has_admitted_file { Vec::new() } else { selector.matching_folders() };
    let links = selector.links();
    let unreadable = tree.unwatched.iter().filter(|id| tree.folders[**id].info.is_unreadable && selector.enters(**id));
    let unreadable = unreadable.map(|id| tree.folders[*id].path.clone()).collect();
    Some(Omissions { has_ignored, unreadable, has_admitted_file, matching_folders, links, shortage: None })
}

/// The tree as one walk sees it, through its filter and its policy.
struct Selector<'a> {
    tree: &'a Tree,
    walk: &'a Walk<'a>,
    /// For each folder, whether the walk enters it. `None` until that is first needed.
    entered: Vec<Option<bool>>,
    /// The path of the entry that `admits` last checked. The buffer is reused.
    path: PathBuf,
    /// Whether any file was passed on to the caller.
    has_offered: bool,
}

impl Selector<'_> {
    fn enters(&mut self, id: FolderId) -> bool {
        if let Some(enters) = self.entered[id] {
            return enters;
        }
        let folder = &self.tree.folders[id];
        let enters = folder.parent.is_some_and(|parent| self.enters(parent))
            && self.walk.admits(&folder.path, EntryKind::Folder);
        self.entered[id] = Some(enters);
        enters
    }

    fn admits(&mut self, folder: FolderId, name: &std::ffi::OsStr, kind: EntryKind) -> bool {
        if (kind == EntryKind::File && !self.walk.filter.may_admit_name(name)) || !self.enters(folder) {
            return false;
        }
        self.path.clear();
        self.path.extend([self.tree.folders[folder].path.as_os_str(), name]);
        self.walk.admits(&self.path, kind)
    }

    /// Whether the walk would admit an entry that is ignored.
    fn has_ignored(&mut self) -> bool {
        let folders = self.tree.folders.iter();
        let mut ignored = folders.flat_map(|(id, folder)| folder.info.ignored.iter().map(move |entry| (id, entry)));
        ignored.any(|(id, entry)| self.admits(id, &entry.name, entry.kind))
    }

    /// Whether the walk admits any file, whatever it holds.
    fn admits_any_file(&mut self) -> bool {
        let tree = self.tree;
        let may_end_in = self.walk.filter.possible_last_bytes();
        for (id, folder) in &tree.folders {
            let files = folder.files.iter().zip(&folder.last_bytes);
            for (file, _) in files.filter(|(_, last)| may_end_in[usize::from(**last)]) {
                if !self.enters(id) {
                    break;
                }
                if self.admits(id, &tree.files[*file].name, EntryKind::File) {
                    return true;
                }
            }
        }
        false
    }

    fn matching_folders(&mut self) -> Vec<PathBuf> {
        let Self { tree, walk, .. } = *self;
        let folders = tree.folders.iter().map(|(_, folder)| folder);
        let matching = folders.filter(|folder| {
            walk.matches_folder(&folder.path) && folder.parent.is_some_and(|parent| self.enters(parent))
        });
        matching.map(|folder| folder.path.clone()).collect()
    }

    fn links(&mut self) -> Vec<Link> {
        let tree = self.tree;
        let mut links = Vec::new();
        for &id in &tree.with_links {
            for name in &tree.folders[id].info.links {
                if self.admits(id, name, EntryKind::Link) {
                    links.push(Link { path: self.path.clone(), location: self.path.clone() });
                }
            }
        }
        links
    }

    fn offer_all(&mut self, on_file: &mut dyn FnMut(&Path, Option<IndexHint>)) {
        let may_end_in = self.walk.filter.possible_last_bytes();
        let tree = self.tree;
        for (id, folder) in &tree.folders {
            if self.walk.scope.cancel.is_cancelled() {
                break;
            }
            let files = folder.files.iter().zip(&folder.last_bytes);
            for (file, _) in files.filter(|(_, last)| may_end_in[usize::from(**last)]) {
                if !self.enters(id) {
                    break;
                }
                self.offer(*file, None, on_file);
            }
        }
    }

    fn offer_candidates(
        &mut self,
        candidate_filter: &CandidateFilter,
        on_file: &mut dyn FnMut(&Path, Option<IndexHint>),
    ) {
        let Tree { files, open_files, .. } = self.tree;
        let (mut chunks, mut whole_files) = files.matching(&candidate_filter.query, self.walk.scope.cancel);
        whole_files.extend(open_files.iter().copied().chain(files.larger_than(candidate_filter.max_size)));
        chunks.sort_unstable_by_key(|chunk| (chunk.file, chunk.start));
        for chunks in chunks.chunk_by(|a, b| a.file == b.file) {
            let id = chunks[0].file as FileId;
            let has_seekable_chunks = !candidate_filter.spans_lines
                && matches!(files[id].content, ContentState::Indexed { has_seekable_chunks: true, .. });
            if !whole_files.contains(&id) {
                self.offer(id, has_seekable_chunks.then(|| chunks.iter().map(|chunk| chunk.start).collect()), on_file);
            }
        }
        for id in whole_files {
            self.offer(id, None, on_file);
        }
    }

    /// Passes a file on to the caller, if the walk admits it.
    fn offer(&mut self, id: FileId, chunks: Option<Vec<u32>>, on_file: &mut dyn FnMut(&Path, Option<IndexHint>)) {
        let file = &self.tree.files[id];
        if self.admits(file.folder as FolderId, &file.name, EntryKind::File) {
            self.has_offered = true;
            // An open file may be written through a memory mapping, which raises no event.
            let stamp = if self.tree.open_files.contains(&id) { None } else { file.stamp };
            on_file(&self.path, stamp.map(|stamp| IndexHint { stamp, chunks }));
        }
    }
}
