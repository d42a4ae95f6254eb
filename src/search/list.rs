//! Lists folders.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

use super::Scope;
use super::ignores::Ignores;
use crate::fs::{Kind, Need};

pub struct Listed {
    pub path: PathBuf,
    pub kind: Kind,
    /// Of a file.
    pub size: Option<u64>,
    /// A folder that is within the depth, and was not opened because it is ignored.
    pub is_skipped: bool,
}

pub struct Listing {
    /// In the order of a tree.
    pub entries: Vec<Listed>,
    pub is_truncated: bool,
}

/// Up to `limit` entries after the first `skip`. Levels are taken from the top, so a limit cuts the deepest.
pub fn list(scope: &Scope<'_>, depth: usize, skip: usize, limit: usize) -> io::Result<Listing> {
    let mut listing = Listing { entries: Vec::new(), is_truncated: false };
    let ignores = if depth > 1 { Ignores::above(scope.fs, scope.root) } else { Ignores::default() };
    let mut pending = VecDeque::from([(scope.root.to_owned(), 1, ignores)]);
    let (mut to_skip, mut expected_level) = (skip, 1);
    while let Some((path, level, ignores)) =
        pending.pop_front().filter(|_| !listing.is_truncated && !scope.cancel.is_cancelled())
    {
        if scope.fs.is_distant() && level > std::mem::replace(&mut expected_level, level) {
            let folders = pending.iter().map(|(folder, ..)| folder).chain([&path]);
            scope.fs.expect(Need::Entries, &folders.cloned().collect::<Vec<_>>());
        }
        let (mut entries, folder) = match scope.fs.open_folder(&path).and_then(|folder| Ok((folder.entries()?, folder)))
        {
            Err(_) if level > 1 => continue,
            opened => opened?,
        };
        let ignores = if level < depth { ignores.inside(scope.fs, &path, &entries) } else { ignores };
        entries.retain(|entry| (scope.shows)(&path.join(&entry.name), entry.kind));
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let skipped = to_skip.min(entries.len());
        to_skip -= skipped;
        let room = limit - listing.entries.len();
        listing.is_truncated = entries.len() - skipped > room;
        if scope.fs.is_distant() {
            let files = entries.iter().skip(skipped).take(room).filter(|entry| entry.kind == Kind::File);
            scope.fs.expect(Need::Metadata, &files.map(|entry| path.join(&entry.name)).collect::<Vec<_>>());
        }
        for entry in entries.into_iter().skip(skipped).take(room) {
            let (path, kind) = (path.join(&entry.name), entry.kind);
            let is_within_depth = kind == Kind::Folder && level < depth;
            let is_skipped = is_within_depth && (entry.name == ".git" || ignores.ignores(&path, kind));
            if is_within_depth && !is_skipped {
                pending.push_back((path.clone(), level + 1, ignores.clone()));
            }
            let size = (kind == Kind::File).then(|| folder.metadata(&entry.name).ok()).flatten().map(|file| file.size);
            listing.entries.push(Listed { path, kind, size, is_skipped });
        }
    }
    listing.entries.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(listing)
}
