//! Git's index keeps times in whole seconds, so git rereads each file that is from the same second as the index. Git
//! calls such entries "racily clean". A clone or a checkout leaves many, and a command that cannot read those files
//! takes them for changed.
//!
//! `git status` resolves this by comparing the files and writing the index again. This module compares them too, but
//! changes only the index's time.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};
use tracing::debug;

use super::index_format::{IndexReader, SHA1_BYTES};
use crate::system::{open_untrusted, os_string_from_bytes};
use haft_base::Cancel;
use haft_fs::{EntryKind, FileSystem, LocalDisk, OpenFile, is_missing};

const MAX_BYTES: usize = 64 << 20;
/// The clock of a file system lags behind the system's.
const CLOCK_LAG: Duration = Duration::from_millis(20);

struct RacyEntry {
    path: PathBuf,
    second: u32,
    size: u32,
    object: [u8; SHA1_BYTES],
}

/// Moves the index's time one second on, if a racily clean file is unreadable and none of them hides a change.
///
/// It waits for up to a second if the index has just been written. In any doubt it leaves the index as it is.
pub(super) fn refresh(index: &Path, work_tree: &Path, is_unreadable: impl Fn(&Path) -> bool, cancel: &Cancel) {
    if let Err(error) = try_refresh(index, work_tree, is_unreadable, cancel) {
        debug!(?index, %error, "left git's index as it is");
    }
}

fn try_refresh(
    index: &Path,
    work_tree: &Path,
    is_unreadable: impl Fn(&Path) -> bool,
    cancel: &Cancel,
) -> io::Result<()> {
    let file = open_untrusted(index)?;
    let seconds = |nanoseconds: i128| nanoseconds.div_euclid(1_000_000_000);
    let metadata = OpenFile::metadata(&file)?;
    // With an index whose time was set back, a command could have its guess at any file's content checked.
    if metadata.kind != EntryKind::File || seconds(metadata.changed) - seconds(metadata.modified) > 1 {
        return Err(io::Error::other("it is no file, or its time was set back"));
    }
    // This way of opening follows no link in any part of the path.
    let opened = LocalDisk.open(index)?;
    if opened.metadata()?.identity != metadata.identity {
        return Err(io::Error::other("it was replaced"));
    }
    let written = u32::try_from(seconds(metadata.modified)).map_err(io::Error::other)?;
    let bytes = opened.read_all(metadata.size, MAX_BYTES)?.ok_or(io::ErrorKind::FileTooLarge)?;
    let racy = entries_from(written, &bytes, work_tree)?;
    if !racy.iter().any(|entry| is_unreadable(&entry.path)) {
        return Ok(());
    }
    // From then on, a change to one of these files shows in its time.
    let new_time = UNIX_EPOCH + Duration::from_secs(u64::from(written) + 1);
    let wait = (new_time + CLOCK_LAG).duration_since(SystemTime::now()).unwrap_or_default();
    if wait > Duration::from_secs(1) + CLOCK_LAG {
        return Err(io::Error::other("its time lies in the future"));
    }
    if cancel.sleep(wait).is_err() {
        return Err(io::ErrorKind::Interrupted.into());
    }
    if !racy.iter().all(|entry| !cancel.is_cancelled() && hides_no_change(entry) == Some(true)) {
        return Err(io::Error::other("a file may have changed in the second in which it was written"));
    }
    file.set_modified(new_time)
}

/// The entries for files that were written in that second.
fn entries_from(second: u32, index: &[u8], work_tree: &Path) -> io::Result<Vec<RacyEntry>> {
    let mut reader = IndexReader::new(index, SHA1_BYTES)?;
    let mut entries = Vec::new();
    while let Some(entry) = reader.next_entry()? {
        if entry.modified_seconds == second {
            let path = PathBuf::from(os_string_from_bytes(entry.name.to_vec()));
            if !path.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(io::Error::other("an entry leads out of the work tree"));
            }
            let object = entry.object.try_into().map_err(io::Error::other)?;
            entries.push(RacyEntry { path: work_tree.join(path), second, size: entry.size, object });
        }
    }
    let extensions = reader.into_extensions();
    // A shared index and the cache of untracked files rely on the index's time too.
    if [b"link", b"UNTR"].iter().any(|signature| memmem::find(extensions, *signature).is_some()) {
        return Err(io::Error::other("it is split, or caches untracked files"));
    }
    Ok(entries)
}

/// Whether the file is what the index has, or else differs in a way that git sees without reading it.
/// Returns `None` if it cannot be read.
fn hides_no_change(entry: &RacyEntry) -> Option<bool> {
    let metadata = match LocalDisk.metadata(&entry.path) {
        Ok(metadata) => metadata,
        Err(error) => return Some(is_missing(&error)),
    };
    if metadata.size as u32 != entry.size || metadata.modified / 1_000_000_000 != i128::from(entry.second) {
        return Some(true);
    }
    let content = match metadata.kind {
        EntryKind::File => LocalDisk.open(&entry.path).ok()?.read_all(metadata.size, MAX_BYTES).ok()??,
        EntryKind::Link => LocalDisk.read_link(&entry.path).ok()?.into_os_string().into_encoded_bytes(),
        _ => return Some(true),
    };
    let mut object = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    object.update(format!("blob {}\0", content.len()).as_bytes());
    object.update(&content);
    Some(object.finish().as_ref() == entry.object)
}
