//! Git's index keeps times in whole seconds, so git rereads each file that is from the same second as the index. A
//! clone or a checkout leaves many such files, and a command that cannot read them takes them for changed.
//!
//! `git status` settles this by comparing them and writing the index again. The same is done here, but only the
//! index's time is changed.

use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use super::index_format::{IndexReader, SHA1_BYTES};
use crate::system::{name_from, open_warily};
use haft_base::Cancel;
use haft_fs::{FileSystem, Kind, LocalDisk, OpenFile, is_missing};

const MAX_BYTES: usize = 64 << 20;
/// The clock of a file system lags behind the system's.
const TICK: Duration = Duration::from_millis(20);

struct Entry {
    path: PathBuf,
    second: u32,
    size: u32,
    object: [u8; SHA1_BYTES],
}

/// Waits for up to a second if the index has just been written. Whatever is in doubt leaves it as it is.
pub fn settle(index: &Path, work_tree: &Path, is_closed: impl Fn(&Path) -> bool, cancel: &Cancel) -> Option<()> {
    let file = open_warily(index).ok()?;
    let seconds = |nanoseconds: i128| nanoseconds.div_euclid(1_000_000_000);
    // With an index whose time was set back, a command could have its guess at any file's content checked.
    let found = OpenFile::metadata(&file).ok()?;
    (found.kind == Kind::File && seconds(found.changed) - seconds(found.modified) <= 1).then_some(())?;
    // This way of opening follows no link in any part of the path.
    let opened = LocalDisk.open(index).ok()?;
    (opened.metadata().ok()?.identity == found.identity).then_some(())?;
    let written = u32::try_from(seconds(found.modified)).ok()?;
    let doubted = entries_from(written, &opened.read_all(found.size, MAX_BYTES).ok()??, work_tree)?;
    if !doubted.iter().any(|entry| is_closed(&entry.path)) {
        return None;
    }
    // From then on, a change to one of these files shows in its time.
    let settled = UNIX_EPOCH + Duration::from_secs(u64::from(written) + 1);
    let wait = (settled + TICK).duration_since(SystemTime::now()).unwrap_or_default();
    if wait > Duration::from_secs(1) + TICK {
        return None;
    }
    cancel.sleep(wait).ok()?;
    let is_safe = |entry: &Entry| !cancel.is_cancelled() && hides_no_change(entry) == Some(true);
    doubted.iter().all(is_safe).then(|| file.set_modified(settled).ok())?
}

/// The entries for files that were written in that second.
fn entries_from(second: u32, index: &[u8], work_tree: &Path) -> Option<Vec<Entry>> {
    let mut reader = IndexReader::new(index, SHA1_BYTES).ok()?;
    let mut entries = Vec::new();
    while let Some(entry) = reader.next_entry().ok()? {
        if entry.second == second {
            let path = PathBuf::from(name_from(entry.name.to_vec()));
            path.components().all(|part| matches!(part, Component::Normal(_))).then_some(())?;
            let object = entry.object.try_into().ok()?;
            entries.push(Entry { path: work_tree.join(path), second, size: entry.size, object });
        }
    }
    let rest = reader.into_extensions();
    // A shared index and the cache of untracked files rely on the index's time too.
    [b"link", b"UNTR"].iter().all(|extension| memmem::find(rest, *extension).is_none()).then_some(entries)
}

/// Whether the file is what the index has, or else differs in a way that git sees without reading it.
fn hides_no_change(entry: &Entry) -> Option<bool> {
    let found = match LocalDisk.metadata(&entry.path) {
        Ok(found) => found,
        Err(error) => return Some(is_missing(&error)),
    };
    if found.size as u32 != entry.size || found.modified / 1_000_000_000 != i128::from(entry.second) {
        return Some(true);
    }
    let content = match found.kind {
        Kind::File => LocalDisk.open(&entry.path).ok()?.read_all(found.size, MAX_BYTES).ok()??,
        Kind::Link => LocalDisk.read_link(&entry.path).ok()?.into_os_string().into_encoded_bytes(),
        _ => return Some(true),
    };
    let mut object = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    object.update(format!("blob {}\0", content.len()).as_bytes());
    object.update(&content);
    Some(object.finish().as_ref() == entry.object)
}
