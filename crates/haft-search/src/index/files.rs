//! The indexed files, and what is known of each one's content.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::mem::replace;

use slab::Slab;

use super::grams::Key;
use super::need::Need;
use super::signatures::{Signatures, Slot};
use super::stamp::Stamp;
use haft_base::Cancel;

pub type FileId = usize;

/// Roughly what a file takes besides its filters.
pub const BYTES_PER_FILE: usize = size_of::<File>() + 48;

pub struct File {
    pub folder: u32,
    /// Counts the changes to all files, so that a reading which began before the latest can be told.
    pub version: u32,
    pub name: Box<OsStr>,
    /// `None` if nothing may be remembered of it.
    pub stamp: Option<Stamp>,
    pub content: Content,
}

#[derive(Clone, Copy)]
pub enum Content {
    Unread,
    /// It could not be read, or found no room.
    Skipped,
    Signed {
        /// `None` for an empty or a binary file.
        last: Option<Slot>,
        /// It has several pieces, and each can be read on its own.
        is_in_parts: bool,
        /// It was read so soon after a change that its stamp would not show another.
        is_recent: bool,
    },
}

#[derive(Clone, Copy, Default)]
pub struct Piece {
    pub file: u32,
    /// Its offset in the file.
    pub start: u32,
    previous: Option<Slot>,
}

/// A file's text, ready to be stored.
pub struct Reading {
    /// Each piece's offset and keys.
    pub pieces: Vec<(u32, Vec<Key>)>,
    pub is_verbatim: bool,
    pub is_recent: bool,
}

#[derive(Default)]
pub struct Files {
    all: Slab<File>,
    signatures: Signatures<Piece>,
    /// The files that every search has to open.
    unsigned: BTreeSet<FileId>,
    last_version: u32,
    /// No signed file is larger.
    largest: u64,
}

impl std::ops::Index<FileId> for Files {
    type Output = File;

    fn index(&self, id: FileId) -> &File {
        &self.all[id]
    }
}

impl Files {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn add(&mut self, folder: usize, name: Box<OsStr>, stamp: Option<Stamp>) -> FileId {
        let id = self.all.insert(File { folder: folder as u32, version: 0, name, stamp, content: Content::Unread });
        self.reset(id, stamp);
        id
    }

    pub fn remove(&mut self, id: FileId) {
        self.unsign(id, Content::Unread);
        self.unsigned.remove(&id);
        self.all.remove(id);
    }

    /// Forgets the content.
    pub fn reset(&mut self, id: FileId, stamp: Option<Stamp>) {
        self.unsign(id, if stamp.is_some() { Content::Unread } else { Content::Skipped });
        self.all[id].stamp = stamp;
    }

    /// Stores a reading of the file as it was at `version`. `None` is a failure to read it.
    pub fn sign(&mut self, id: FileId, version: u32, reading: Option<Reading>, max_bytes: usize) {
        let Some(file) = self.all.get_mut(id).filter(|file| file.version == version) else { return };
        let (Some(Reading { pieces, is_verbatim, is_recent }), Some(stamp)) = (reading, file.stamp) else {
            return file.content = Content::Skipped;
        };
        let room = max_bytes.saturating_sub(self.all.len() * BYTES_PER_FILE);
        let mut last = None;
        let fits = pieces.iter().all(|(start, keys)| {
            let slot = self.signatures.insert(keys, Piece { file: id as u32, start: *start, previous: last }, room);
            last = slot.or(last);
            slot.is_some()
        });
        self.all[id].content = Content::Signed { last, is_in_parts: is_verbatim && pieces.len() > 1, is_recent };
        if fits {
            self.unsigned.remove(&id);
            self.largest = self.largest.max(stamp.size);
        } else {
            self.unsign(id, Content::Skipped);
        }
    }

    pub fn get_unread(&self, id: FileId) -> Option<&File> {
        self.all.get(id).filter(|file| matches!(file.content, Content::Unread))
    }

    pub fn unread(&self) -> impl Iterator<Item = FileId> {
        self.unsigned.iter().copied().filter(|id| matches!(self.all[*id].content, Content::Unread))
    }

    /// The pieces that may meet the need, and the files of which that cannot be said.
    pub fn meeting(&self, need: &Need, cancel: &Cancel) -> (Vec<Piece>, HashSet<FileId>) {
        (self.signatures.meeting(need, cancel), self.unsigned.iter().copied().collect())
    }

    pub fn larger_than(&self, size: u64) -> impl Iterator<Item = FileId> {
        let files = self.all.iter().take(if self.largest > size { usize::MAX } else { 0 });
        files.filter(move |(_, file)| file.stamp.is_some_and(|stamp| stamp.size > size)).map(|(id, _)| id)
    }

    fn unsign(&mut self, id: FileId, content: Content) {
        self.last_version = self.last_version.wrapping_add(1);
        self.all[id].version = self.last_version;
        if let Content::Signed { mut last, .. } = replace(&mut self.all[id].content, content) {
            while let Some(slot) = last {
                last = self.signatures.remove(slot).previous;
            }
        }
        self.unsigned.insert(id);
    }
}
