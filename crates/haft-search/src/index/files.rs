//! The table of indexed files, with the Bloom filters of each one's content.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::mem::replace;

use slab::Slab;

use super::bloom::{BloomFilters, FilterId};
use super::ngrams::Key;
use super::query::NgramQuery;
use super::stamp::FileStamp;
use haft_base::Cancel;

pub type FileId = usize;

/// Roughly the memory that a file takes, apart from its filters.
pub const BYTES_PER_FILE: usize = size_of::<FileRecord>() + 48;

pub struct FileRecord {
    pub folder: u32,
    /// Gets a new value at each change, so that keys which were read before that change can be discarded.
    pub version: u32,
    pub name: Box<OsStr>,
    /// `None` if the file can change unnoticed, so that its content must not be indexed.
    pub stamp: Option<FileStamp>,
    pub content: ContentState,
}

#[derive(Clone, Copy)]
pub enum ContentState {
    Unread,
    /// The file could not be read, is too large, or its filters did not fit in the memory limit.
    Skipped,
    Indexed {
        /// The filter of the last chunk, which starts a chain through all chunks. `None` for an empty or a binary file.
        last_filter: Option<FilterId>,
        /// The file has several chunks, and each can be read on its own.
        has_seekable_chunks: bool,
        /// The file was read so soon after a change that a second change might have left the same stamp.
        is_recent: bool,
    },
}

/// The chunk that a Bloom filter belongs to.
#[derive(Clone, Copy, Default)]
pub struct IndexedChunk {
    pub file: u32,
    /// The chunk's offset in the file.
    pub start: u32,
    /// The filter of the chunk before it.
    previous: Option<FilterId>,
}

/// The keys that were read from one file.
pub struct FileKeys {
    /// Each chunk's offset and keys.
    pub chunks: Vec<(u32, Vec<Key>)>,
    pub is_verbatim: bool,
    pub is_recent: bool,
}

#[derive(Default)]
pub struct FileTable {
    all: Slab<FileRecord>,
    filters: BloomFilters<IndexedChunk>,
    /// The files with no filters, which every search must open.
    unindexed: BTreeSet<FileId>,
    last_version: u32,
    /// No indexed file is larger than this.
    largest_indexed_size: u64,
}

impl std::ops::Index<FileId> for FileTable {
    type Output = FileRecord;

    fn index(&self, id: FileId) -> &FileRecord {
        &self.all[id]
    }
}

impl FileTable {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn add(&mut self, folder: usize, name: Box<OsStr>, stamp: Option<FileStamp>) -> FileId {
        let id = self.all.insert(FileRecord {
            folder: folder as u32,
            version: 0,
            name,
            stamp,
            content: ContentState::Unread,
        });
        self.reset(id, stamp);
        id
    }

    pub fn remove(&mut self, id: FileId) {
        self.clear_content(id, ContentState::Unread);
        self.unindexed.remove(&id);
        self.all.remove(id);
    }

    /// Forgets the file's content, and gives it a new stamp.
    pub fn reset(&mut self, id: FileId, stamp: Option<FileStamp>) {
        self.clear_content(id, if stamp.is_some() { ContentState::Unread } else { ContentState::Skipped });
        self.all[id].stamp = stamp;
    }

    /// Stores the keys that were read from the file at `version`, unless it has changed since. `None` marks it as
    /// skipped.
    pub fn store_keys(&mut self, id: FileId, version: u32, keys: Option<FileKeys>, max_bytes: usize) {
        let Some(file) = self.all.get_mut(id).filter(|file| file.version == version) else { return };
        let (Some(FileKeys { chunks, is_verbatim, is_recent }), Some(stamp)) = (keys, file.stamp) else {
            file.content = ContentState::Skipped;
            return;
        };
        let room = max_bytes.saturating_sub(self.all.len() * BYTES_PER_FILE);
        let mut last_filter = None;
        let mut fits = true;
        for (start, keys) in &chunks {
            let chunk = IndexedChunk { file: id as u32, start: *start, previous: last_filter };
            let Some(filter) = self.filters.insert(keys, chunk, room) else {
                fits = false;
                break;
            };
            last_filter = Some(filter);
        }
        // This is stored even if the file does not fit, so that `clear_content` finds the filters to remove.
        self.all[id].content =
            ContentState::Indexed { last_filter, has_seekable_chunks: is_verbatim && chunks.len() > 1, is_recent };
        if fits {
            self.unindexed.remove(&id);
            self.largest_indexed_size = self.largest_indexed_size.max(stamp.size);
        } else {
            tracing::debug!(name = ?self.all[id].name, max_bytes, "a file is not indexed, because the index is full");
            self.clear_content(id, ContentState::Skipped);
        }
    }

    pub fn get_unread(&self, id: FileId) -> Option<&FileRecord> {
        self.all.get(id).filter(|file| matches!(file.content, ContentState::Unread))
    }

    pub fn unread(&self) -> impl Iterator<Item = FileId> {
        self.unindexed.iter().copied().filter(|id| matches!(self.all[*id].content, ContentState::Unread))
    }

    /// The chunks that may satisfy the query, and the files that have no filters.
    pub fn matching(&self, query: &NgramQuery, cancel: &Cancel) -> (Vec<IndexedChunk>, HashSet<FileId>) {
        (self.filters.matching(query, cancel), self.unindexed.iter().copied().collect())
    }

    /// The files above `size`. It finds none unless an indexed file is that large, since the others are opened anyway.
    pub fn larger_than(&self, size: u64) -> impl Iterator<Item = FileId> {
        let files_to_check = if self.largest_indexed_size > size { self.all.len() } else { 0 };
        let files = self.all.iter().take(files_to_check);
        files.filter(move |(_, file)| file.stamp.is_some_and(|stamp| stamp.size > size)).map(|(id, _)| id)
    }

    fn clear_content(&mut self, id: FileId, content: ContentState) {
        self.last_version = self.last_version.wrapping_add(1);
        self.all[id].version = self.last_version;
        if let ContentState::Indexed { mut last_filter, .. } = replace(&mut self.all[id].content, content) {
            while let Some(filter) = last_filter {
                last_filter = self.filters.remove(filter).previous;
            }
        }
        self.unindexed.insert(id);
    }
}
