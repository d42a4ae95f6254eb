//! Rolls back the changes that a killed process left unfinished. [`crate::record`] describes what such a process
//! leaves on disk.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use haft_base::{Cancel, Error, ErrorCode, Limits, Result};
use haft_fs::{Content, EntryKind, FileSystem, OpenFile, TempName, is_missing};

use crate::record::{FORMAT_VERSION, RecordContents, RecordEntry, change_id_in_name, hash_of, marker_path};
use crate::{Target, Transaction};

const MAX_RECORD_BYTES: usize = 32_000_000;

/// On a file system with no locks, only its age tells that a record was abandoned.
const AGE_WHEN_ABANDONED: Duration = Duration::from_secs(600);

/// Whether the policy lets recovery change a real path.
type MayChange<'a> = &'a dyn Fn(&Path) -> bool;

/// Whether [`recover`] must be called for a folder again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecoveryStatus {
    /// Nothing more can be done under this policy.
    Done,
    /// A live process is making a change there, or something failed that may work later.
    NotYet,
}

/// Rolls back the changes that killed processes left unfinished, if their records are in `folder`. Only paths that pass
/// `may_change` are touched.
pub fn recover(fs: &dyn FileSystem, folder: &Path, limits: &Limits, may_change: MayChange<'_>) -> RecoveryStatus {
    let entries = match fs.open_folder(folder).and_then(|folder| folder.entries()) {
        Ok(entries) => entries,
        Err(error) if is_missing(&error) || error.kind() == io::ErrorKind::PermissionDenied => {
            return RecoveryStatus::Done;
        }
        Err(error) => {
            tracing::debug!(?folder, %error, "the folder cannot be checked for unfinished changes now");
            return RecoveryStatus::NotYet;
        }
    };
    // The killed workspace may have allowed larger files than this one does.
    let limits =
        &Limits { max_edit_bytes: limits.max_edit_bytes.max(Limits::default().max_edit_bytes), ..limits.clone() };
    let mut outcome = RecoveryStatus::Done;
    for entry in entries.iter().filter(|entry| entry.kind == EntryKind::File) {
        if let Some(id) = change_id_in_name(&entry.name) {
            let recovery = Recovery { fs, folder, id, limits, may_change };
            if let Err(error) = recovery.run(&folder.join(&entry.name)) {
                tracing::debug!(?folder, id, code = %error.code, cause = error.cause, "a change was not recovered");
                if error.code != ErrorCode::Denied {
                    outcome = RecoveryStatus::NotYet;
                }
            }
        } else if TempName::is_swap_file(&entry.name) {
            let path = folder.join(&entry.name);
            if may_change(&path)
                && let Ok(_lock) = lock_if_abandoned(fs, &path)
                && let Err(error) = fs.remove_file(&path)
            {
                tracing::debug!(?path, %error, "an abandoned temporary file could not be removed");
            }
        }
    }
    outcome
}

/// Locks a file whose process has died. Fails with [`io::ErrorKind::WouldBlock`] if that process may be alive.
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
struct RecoveryStep {
    real: PathBuf,
    entry: RecordEntry,
    temp_name: TempName,
}

impl RecoveryStep {
    /// The files beside this one that may hold its old content.
    fn temp_paths(&self) -> [PathBuf; 2] {
        [self.temp_name.file(), self.temp_name.link()].map(|name| self.real.with_file_name(name))
    }
}

impl Recovery<'_> {
    fn run(&self, record: &Path) -> Result<()> {
        let file = lock_if_abandoned(self.fs, record).map_err(record_error)?;
        let bytes = file.metadata().and_then(|metadata| file.read_all(metadata.size, MAX_RECORD_BYTES));
        let contents =
            bytes.map_err(record_error)?.and_then(|bytes| serde_json::from_slice::<RecordContents>(&bytes).ok());
        // A later version of Haft may be able to read it.
        let Some(RecordContents { version: FORMAT_VERSION, files }) = contents else {
            tracing::warn!(?record, "a change's record is not in a known format, and is left alone");
            return Ok(());
        };
        tracing::debug!(?record, files = files.len(), "recovering an interrupted change");

        let total = files.len();
        let step = |(index, entry): (usize, RecordEntry)| RecoveryStep {
            real: self.folder.join(&entry.path),
            entry,
            temp_name: TempName::numbered(self.id, index),
        };
        let steps = files.into_iter().enumerate().map(step);
        let (steps, denied): (Vec<_>, Vec<_>) = steps.partition(|step| (self.may_change)(&step.real));
        // A moved file stays at its new path until a workspace may put it back at the old one.
        let waiting = move_destinations(&steps, denied.iter().map(|step| &*step.entry.path).collect());
        let steps: Vec<_> = steps.into_iter().filter(|step| !waiting.contains(&step.entry.path)).collect();

        let marker = marker_path(self.folder, self.id);
        match self.fs.metadata(&marker) {
            Ok(_) => self.roll_back_files(&steps)?,
            Err(error) if is_missing(&error) => steps.iter().try_for_each(|step| self.remove_temp_files(step))?,
            Err(error) => return Err(record_error(error)),
        }
        // Otherwise the record stays, for a workspace that may change the other files.
        if steps.len() == total {
            ignore_missing(self.fs.remove_empty_folder(&marker))?;
            ignore_missing(self.fs.remove_file(record))?;
        }
        Ok(())
    }

    fn roll_back_files(&self, steps: &[RecoveryStep]) -> Result<()> {
        // A moved file that cannot return to its old path stays at its new one, or no copy of it would be left.
        let sources: HashSet<_> = steps.iter().filter_map(|step| step.entry.moved_from.as_deref()).collect();
        let mut blocked = Vec::new();
        for step in steps.iter().filter(|step| sources.contains(&*step.entry.path)) {
            if self.cannot_be_restored(step)? {
                blocked.push(&*step.entry.path);
            }
        }
        let staying = move_destinations(steps, blocked);
        let (staying, steps): (Vec<_>, Vec<_>) = steps.iter().partition(|step| staying.contains(&step.entry.path));
        staying.iter().try_for_each(|step| self.remove_temp_files(step))?;

        // Deleted files come back last, since a new folder may have taken the name of one.
        let (deletions, writes): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.entry.after.is_none());
        writes.iter().try_for_each(|step| self.roll_back_file(step))?;
        for RecoveryStep { real, entry, .. } in &writes {
            let folders = real.ancestors().skip(1).take(entry.new_folders);
            for folder in folders.take_while(|folder| (self.may_change)(folder)) {
                // A folder that someone has put a file in stays.
                let _ = self.fs.remove_empty_folder(folder);
            }
        }
        deletions.iter().try_for_each(|step| self.roll_back_file(step))
    }

    /// Whether the change took a file away from this path, and recovery cannot put it back.
    fn cannot_be_restored(&self, step: &RecoveryStep) -> Result<bool> {
        let RecoveryStep { real, entry, .. } = step;
        let hash = hash_of(self.content_at(real)?.as_ref());
        if hash == entry.before {
            return Ok(false);
        }
        let mut has_temp_file = false;
        for temp_path in step.temp_paths() {
            has_temp_file |= self.old_content_at(&temp_path, entry)?.is_some();
        }
        if hash == entry.after {
            return Ok(!has_temp_file && !self.has_backup(step));
        }
        // Someone has put another file here. With no temporary file, they changed the original before it was moved.
        Ok(has_temp_file)
    }

    fn has_backup(&self, step: &RecoveryStep) -> bool {
        self.old_content_at(&self.backup_path(step), &step.entry).is_ok_and(|content| content.is_some())
    }

    /// Restores one file, if it holds the change's new content. Otherwise the change never reached it, or someone has
    /// changed it since.
    fn roll_back_file(&self, step: &RecoveryStep) -> Result<()> {
        let RecoveryStep { real, entry, .. } = step;
        let target = target_at(real);
        let Some(mut transaction) = self.load(&target)? else { return self.remove_temp_files_beside(step) };
        let now = transaction.get(&target).before.clone();
        let hash = hash_of(now.as_ref());
        if hash == entry.after && entry.before.is_none() {
            ignore_missing(self.fs.remove_file(real))?;
        } else if hash == entry.after {
            for temp_path in step.temp_paths() {
                if self.old_content_at(&temp_path, entry)?.is_some() {
                    self.fs.rename(&temp_path, real).map_err(record_error)?;
                    return self.remove_temp_files(step);
                }
            }
            if let Some(Content::File { bytes, .. }) = self.old_content_at(&self.backup_path(step), entry)? {
                let mode = now.as_ref().and_then(Content::mode);
                transaction.set(&target, Some(Content::File { bytes, mode }), None);
                transaction.commit(&[])?;
            }
        } else if hash != entry.before {
            // The kill may have come while it was written in place. Its backup is then the only whole copy.
            return self.remove_temp_files_beside(step);
        }
        self.remove_temp_files(step)
    }

    fn old_content_at(&self, real: &Path, entry: &RecordEntry) -> Result<Option<Content>> {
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

    fn backup_path(&self, step: &RecoveryStep) -> PathBuf {
        let backup = step.temp_name.backup();
        match (backup.parent().map(|folder| self.fs.resolve(folder)), backup.file_name()) {
            (Some(Ok(folder)), Some(name)) => folder.join(name),
            _ => backup,
        }
    }

    fn remove_temp_files(&self, step: &RecoveryStep) -> Result<()> {
        if self.has_backup(step)
            && let Err(error) = self.fs.remove_file(&self.backup_path(step))
        {
            tracing::debug!(path = ?step.real, %error, "the file's backup could not be removed");
        }
        self.remove_temp_files_beside(step)
    }

    fn remove_temp_files_beside(&self, step: &RecoveryStep) -> Result<()> {
        for temp_path in step.temp_paths() {
            // On a read-only mount, even removing what is not there fails.
            if self.fs.metadata(&temp_path).is_ok() {
                ignore_missing(self.fs.remove_file(&temp_path))?;
            }
        }
        Ok(())
    }
}

/// The paths that got their content from one of `sources`, by one move or by a chain of them.
fn move_destinations<'s>(steps: &'s [RecoveryStep], mut sources: Vec<&'s Path>) -> HashSet<PathBuf> {
    let move_of = |step: &'s RecoveryStep| Some((step.entry.moved_from.as_deref()?, &*step.entry.path));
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

fn record_error(error: io::Error) -> Error {
    Error::io(&error, "the record of an interrupted change")
}

fn ignore_missing(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if !is_missing(&error) => Err(record_error(error)),
        _ => Ok(()),
    }
}
