//! Git's index keeps times in whole seconds, so git rereads each file that is from the same second as the index. A
//! clone or a checkout leaves many such files, and a command that cannot read them takes them for changed.
//!
//! `git status` settles this by comparing them and writing the index again. The same is done here, but only the
//! index's time is changed. The format is described in git's `gitformat-index`.

use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use memchr::memmem;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use crate::base::Cancel;
use crate::fs::{FileSystem, Kind, LocalDisk, OpenFile, is_missing};
use crate::shell::system::{name_from, open_warily};

const MAX_BYTES: usize = 64 << 20;
const HEADER_BYTES: usize = 12;
const FIXED_ENTRY_BYTES: usize = 62;
const MAX_PATH_BYTES: usize = 4096;
/// The clock of a file system lags behind the system's.
const TICK: Duration = Duration::from_millis(20);

struct Entry {
    path: PathBuf,
    second: u32,
    size: u32,
    object: [u8; 20],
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
    let number = |bytes: &[u8], at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
    let version = number(index, 4).filter(|version| index.starts_with(b"DIRC") && (2..=4).contains(version))?;
    let mut rest = index.get(HEADER_BYTES..)?;
    let (mut entries, mut name) = (Vec::new(), Vec::new());
    for _ in 0..number(index, 8)? {
        let (fixed, _) = rest.split_first_chunk::<FIXED_ENTRY_BYTES>()?;
        let flags = u16::from_be_bytes([fixed[60], fixed[61]]);
        let mut at = FIXED_ENTRY_BYTES + if flags & 0x4000 == 0 { 0 } else { 2 };
        let kept = if version == 4 { name.len().checked_sub(dropped_bytes(rest, &mut at)?)? } else { 0 };
        let end = at + memchr::memchr(0, rest.get(at..)?)?;
        name.truncate(kept);
        name.extend(&rest[at..end]);
        // This also tells an index with longer hashes.
        if usize::from(flags & 0xfff) != name.len().min(0xfff) || name.is_empty() || name.len() > MAX_PATH_BYTES {
            return None;
        }
        rest = rest.get(if version == 4 { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
        if number(fixed, 8)? == second {
            let path = PathBuf::from(name_from(name.clone()));
            path.components().all(|part| matches!(part, Component::Normal(_))).then_some(())?;
            let object = *fixed[40..].first_chunk()?;
            entries.push(Entry { path: work_tree.join(path), second, size: number(fixed, 36)?, object });
        }
    }
    // A shared index and the cache of untracked files rely on the index's time too.
    [b"link", b"UNTR"].iter().all(|extension| memmem::find(rest, *extension).is_none()).then_some(entries)
}

/// How much of the last name the next one leaves off.
fn dropped_bytes(entry: &[u8], at: &mut usize) -> Option<usize> {
    let (first, second) = (usize::from(*entry.get(*at)?), usize::from(*entry.get(*at + 1)?));
    *at += if first < 0x80 { 1 } else { 2 };
    if first < 0x80 { Some(first) } else { (second < 0x80).then_some((((first & 0x7f) + 1) << 7) | second) }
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
