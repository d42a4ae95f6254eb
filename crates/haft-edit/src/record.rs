//! The record of a change to several files, from which another process can take the change back after a kill.
//!
//! A change goes through these steps:
//!
//! 1. It creates the record, which it keeps locked, and then an empty marker folder beside it.
//! 2. It writes each file's new content under a spare name, and then swaps each into place. The spare name now holds
//!    the old content.
//! 3. It removes the marker. From here on the change counts as made.
//! 4. It removes the spare files, and last the record.
//!
//! So a record that can be locked belongs to a process that has died. If the marker is still there the change is taken
//! back, and otherwise only the spare files are removed.
//!
//! The record lies in the project, so that it outlives a container. Commands can write there too, so nothing in it is
//! trusted: each path must pass the policy, and content only ever comes from a spare file of that very path.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{FileChange, Target, Transaction};
use haft_base::{Cancel, Error, ErrorCode, Limits, Result};
use haft_fs::{Change, Content, FileSystem, Kind, OpenFile, SpareName, Staged, is_missing};

const FORMAT_VERSION: u32 = 1;
const PREFIX: &str = ".haft-";
const SUFFIX: &str = "-change.tmp";
const MAX_RECORD_BYTES: usize = 32_000_000;
/// On a file system with no locks, only its age tells that a record was abandoned.
const AGE_WHEN_ABANDONED: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    files: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// Relative to the record's folder if it is in there, since a container may mount the project elsewhere.
    path: PathBuf,
    /// Hashes of the content. `None` stands for no file.
    before: Option<String>,
    after: Option<String>,
    /// How many of the folders above the path the change has to create.
    new_folders: usize,
    /// The path of the entry whose file was moved here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moved_from: Option<PathBuf>,
}

pub fn is_record_name(name: &OsStr) -> bool {
    id_in_name(name).is_some()
}

fn id_in_name(name: &OsStr) -> Option<u64> {
    u64::from_str_radix(name.to_str()?.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?, 16).ok()
}

fn marker_path(folder: &Path, id: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{id:016x}-unfinished.tmp"))
}

fn hash_of(content: Option<&Content>) -> Option<String> {
    content.map(|content| format!("{:032x}", xxh3_128(content.bytes())))
}

/// The record of a change that this process is making. Dropping it removes it.
pub struct Record<'a> {
    fs: &'a dyn FileSystem,
    /// Holds the lock.
    file: Box<dyn Staged>,
    /// `None` once the change counts as made.
    marker: Option<PathBuf>,
}

impl<'a> Record<'a> {
    /// The change at each index must use [`SpareName::numbered`] with `id` and that index.
    pub fn create(fs: &'a dyn FileSystem, folder: &Path, id: u64, changes: &[&FileChange]) -> io::Result<Self> {
        let is_folder = |path: &Path| fs.metadata(path).is_ok_and(|metadata| metadata.kind == Kind::Folder);
        let relative = |real: &Path| real.strip_prefix(folder).unwrap_or(real).to_owned();
        let entry = |FileChange { target, before, after, origin }: &FileChange| Entry {
            path: relative(&target.real),
            moved_from: origin.as_deref().map(relative),
            before: hash_of(before.as_ref()),
            after: hash_of(after.as_ref()),
            new_folders: target.real.ancestors().skip(1).take_while(|path| !is_folder(path)).count(),
        };
        let contents = Contents { version: FORMAT_VERSION, files: changes.iter().copied().map(entry).collect() };
        let content = Content::File { bytes: Arc::new(serde_json::to_vec(&contents)?), mode: None };
        let path = folder.join(format!("{PREFIX}{id:016x}{SUFFIX}"));
        let mut file =
            fs.stage(Change { path: &path, before: None, after: Some(&content), heir_of: None, spare_name: None })?;
        file.commit()?;
        let mut record = Self { fs, file, marker: None };
        let marker = marker_path(folder, id);
        fs.create_folder(&marker)?;
        record.marker = Some(marker);
        Ok(record)
    }

    /// Call it when every file is in place, and before any spare file is removed.
    pub fn mark_as_made(&mut self) {
        if let Some(marker) = self.marker.take() {
            let _ = self.fs.remove_empty_folder(&marker);
        }
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        self.mark_as_made();
        // Taking back the creation of a file removes it.
        let _ = self.file.roll_back();
    }
}

/// Whether the policy lets recovery change a real path.
type MayChange<'a> = &'a dyn Fn(&Path) -> bool;

/// Whether a folder has to be looked at again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recovered {
    /// Nothing more can be done under this policy.
    Done,
    /// A live process is making a change there, or something failed that may work later.
    NotYet,
}

/// Takes back the changes that killed processes have left unfinished, as far as their records are in `folder`.
pub fn recover(fs: &dyn FileSystem, folder: &Path, limits: &Limits, may_change: MayChange<'_>) -> Recovered {
    let entries = match fs.open_folder(folder).and_then(|folder| folder.entries()) {
        Ok(entries) => entries,
        Err(error) if is_missing(&error) || error.kind() == io::ErrorKind::PermissionDenied => return Recovered::Done,
        Err(_) => return Recovered::NotYet,
    };
    // The killed workspace may have allowed larger files than this one does.
    let limits =
        &Limits { max_edit_bytes: limits.max_edit_bytes.max(Limits::default().max_edit_bytes), ..limits.clone() };
    let mut outcome = Recovered::Done;
    for entry in entries.iter().filter(|entry| entry.kind == Kind::File) {
        if let Some(id) = id_in_name(&entry.name) {
            let recovery = Recovery { fs, folder, id, limits, may_change };
            if recovery.run(&folder.join(&entry.name)).is_err_and(|error| error.code != ErrorCode::Denied) {
                outcome = Recovered::NotYet;
            }
        } else if SpareName::is_swap_file(&entry.name) {
            let path = folder.join(&entry.name);
            if may_change(&path)
                && let Ok(_lock) = lock_if_abandoned(fs, &path)
            {
                let _ = fs.remove_file(&path);
            }
        }
    }
    outcome
}

fn lock_if_abandoned(fs: &dyn FileSystem, real: &Path) -> io::Result<Box<dyn OpenFile>> {
    let file = fs.lock(real)?;
    let modified = UNIX_EPOCH + Duration::from_nanos(file.metadata()?.modified.try_into().unwrap_or_default());
    let is_old = SystemTime::now().duration_since(modified).is_ok_and(|age| age > AGE_WHEN_ABANDONED);
    if file.is_locked() || is_old { Ok(file) } else { Err(io::ErrorKind::WouldBlock.into()) }
}

/// The recovery of one change. It can itself be interrupted at any point, and run again.
struct Recovery<'a> {
    fs: &'a dyn FileSystem,
    folder: &'a Path,
    id: u64,
    limits: &'a Limits,
    may_change: MayChange<'a>,
}

/// An entry whose path has passed the policy.
struct Step {
    real: PathBuf,
    entry: Entry,
    spare_name: SpareName,
}

impl Recovery<'_> {
    fn run(&self, record: &Path) -> Result<()> {
        let file = lock_if_abandoned(self.fs, record).map_err(failed)?;
        let bytes = file.metadata().and_then(|metadata| file.read_all(metadata.size, MAX_RECORD_BYTES));
        let contents = bytes.map_err(failed)?.and_then(|bytes| serde_json::from_slice::<Contents>(&bytes).ok());
        // A later version of Haft may be able to read it.
        let Some(Contents { version: FORMAT_VERSION, files }) = contents else { return Ok(()) };

        let total = files.len();
        let step = |(index, entry): (usize, Entry)| Step {
            real: self.folder.join(&entry.path),
            entry,
            spare_name: SpareName::numbered(self.id, index),
        };
        let steps = files.into_iter().enumerate().map(step);
        let (steps, denied): (Vec<_>, Vec<_>) = steps.partition(|step| (self.may_change)(&step.real));
        // A moved file stays at its new path until a workspace may put it back at the old one.
        let waiting = moved_from_any(&steps, denied.iter().map(|step| &*step.entry.path).collect());
        let steps: Vec<_> = steps.into_iter().filter(|step| !waiting.contains(&step.entry.path)).collect();

        let marker = marker_path(self.folder, self.id);
        match self.fs.metadata(&marker) {
            Ok(_) => self.take_back(&steps)?,
            Err(error) if is_missing(&error) => steps.iter().try_for_each(|step| self.remove_spare_files(step))?,
            Err(error) => return Err(failed(error)),
        }
        // Otherwise the record stays, for a workspace that may change the other files.
        if steps.len() == total {
            unless_missing(self.fs.remove_empty_folder(&marker))?;
            unless_missing(self.fs.remove_file(record))?;
        }
        Ok(())
    }

    fn take_back(&self, steps: &[Step]) -> Result<()> {
        // A moved file that cannot return to its old path stays at its new one, or no copy of it would be left.
        let sources: HashSet<_> = steps.iter().filter_map(|step| step.entry.moved_from.as_deref()).collect();
        let mut blocked = Vec::new();
        for step in steps.iter().filter(|step| sources.contains(&*step.entry.path)) {
            if self.is_gone_for_good(step)? {
                blocked.push(&*step.entry.path);
            }
        }
        let staying = moved_from_any(steps, blocked);
        let (staying, steps): (Vec<_>, Vec<_>) = steps.iter().partition(|step| staying.contains(&step.entry.path));
        staying.iter().try_for_each(|step| self.remove_spare_files(step))?;

        // Deleted files come back last, since a new folder may have taken the name of one.
        let (deletions, writes): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.entry.after.is_none());
        writes.iter().try_for_each(|step| self.take_back_file(step))?;
        for Step { real, entry, .. } in &writes {
            let folders = real.ancestors().skip(1).take(entry.new_folders);
            for folder in folders.take_while(|folder| (self.may_change)(folder)) {
                // A folder that someone has put a file in stays.
                let _ = self.fs.remove_empty_folder(folder);
            }
        }
        deletions.iter().try_for_each(|step| self.take_back_file(step))
    }

    /// Whether the change took a file away from this path, and recovery cannot put it back.
    fn is_gone_for_good(&self, step: &Step) -> Result<bool> {
        let Step { real, entry, spare_name } = step;
        let hash = hash_of(self.content_at(real)?.as_ref());
        if hash == entry.before {
            return Ok(false);
        }
        let mut has_spare = false;
        for spare in [spare_name.file(), spare_name.link()].map(|name| real.with_file_name(name)) {
            has_spare |= self.old_content_at(&spare, entry)?.is_some();
        }
        if hash == entry.after {
            return Ok(!has_spare && !self.has_backup(step));
        }
        // Someone has put another file here. With no spare file, they changed the original before it was moved.
        Ok(has_spare)
    }

    fn has_backup(&self, step: &Step) -> bool {
        self.old_content_at(&self.backup_path(step), &step.entry).is_ok_and(|content| content.is_some())
    }

    /// A file that does not hold the change's new content was never reached, or someone has changed it since.
    fn take_back_file(&self, step: &Step) -> Result<()> {
        let Step { real, entry, spare_name } = step;
        let target = target_at(real);
        let Some(mut transaction) = self.load(&target)? else { return self.remove_siblings(step) };
        let now = transaction.get(&target).before.clone();
        let hash = hash_of(now.as_ref());
        if hash == entry.after && entry.before.is_none() {
            unless_missing(self.fs.remove_file(real))?;
        } else if hash == entry.after {
            for spare in [spare_name.file(), spare_name.link()].map(|name| real.with_file_name(name)) {
                if self.old_content_at(&spare, entry)?.is_some() {
                    self.fs.rename(&spare, real).map_err(failed)?;
                    return self.remove_spare_files(step);
                }
            }
            if let Some(Content::File { bytes, .. }) = self.old_content_at(&self.backup_path(step), entry)? {
                let mode = now.as_ref().and_then(Content::mode);
                transaction.set(&target, Some(Content::File { bytes, mode }), None);
                transaction.commit(&[])?;
            }
        } else if hash != entry.before {
            // The kill may have come while it was written in place. Its backup is then the only whole copy.
            return self.remove_siblings(step);
        }
        self.remove_spare_files(step)
    }

    fn old_content_at(&self, real: &Path, entry: &Entry) -> Result<Option<Content>> {
        Ok(self.content_at(real)?.filter(|content| hash_of(Some(content)) == entry.before))
    }

    fn content_at(&self, real: &Path) -> Result<Option<Content>> {
        let target = target_at(real);
        Ok(self.load(&target)?.and_then(|transaction| transaction.get(&target).before.clone()))
    }

    /// `None` if the path holds something that no change can have put there, such as a folder.
    fn load(&self, target: &Target) -> Result<Option<Transaction<'_>>> {
        match Transaction::begin(self.fs, &[target], self.limits, &Cancel::default()) {
            Err(error) if matches!(error.code, ErrorCode::NotAFile | ErrorCode::TooLarge) => Ok(None),
            transaction => transaction.map(Some),
        }
    }

    fn backup_path(&self, step: &Step) -> PathBuf {
        let backup = step.spare_name.backup();
        match (backup.parent().map(|folder| self.fs.resolve(folder)), backup.file_name()) {
            (Some(Ok(folder)), Some(name)) => folder.join(name),
            _ => backup,
        }
    }

    fn remove_spare_files(&self, step: &Step) -> Result<()> {
        if self.has_backup(step) {
            let _ = self.fs.remove_file(&self.backup_path(step));
        }
        self.remove_siblings(step)
    }

    fn remove_siblings(&self, Step { real, spare_name, .. }: &Step) -> Result<()> {
        for spare in [spare_name.file(), spare_name.link()].map(|name| real.with_file_name(name)) {
            // On a read-only mount, even removing what is not there fails.
            if self.fs.metadata(&spare).is_ok() {
                unless_missing(self.fs.remove_file(&spare))?;
            }
        }
        Ok(())
    }
}

/// The paths that got their content from one of `sources`, by one move or by a chain of them.
fn moved_from_any<'s>(steps: &'s [Step], mut sources: Vec<&'s Path>) -> HashSet<PathBuf> {
    let move_of = |step: &'s Step| Some((step.entry.moved_from.as_deref()?, &*step.entry.path));
    let mut moves: HashMap<_, _> = steps.iter().filter_map(move_of).collect();
    let mut destinations = HashSet::new();
    while let Some(source) = sources.pop() {
        if let Some(destination) = moves.remove(source) {
            destinations.insert(destination.to_owned());
            sources.push(destination);
        }
    }
    destinations
}

fn target_at(real: &Path) -> Target {
    Target { real: real.to_owned(), shown: real.display().to_string() }
}

fn failed(error: io::Error) -> Error {
    Error::io(&error, "the record of an interrupted change")
}

fn unless_missing(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if !is_missing(&error) => Err(failed(error)),
        _ => Ok(()),
    }
}
