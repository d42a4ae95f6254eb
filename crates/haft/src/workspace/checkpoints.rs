//! Makes checkpoints, and restores the files to them.

use std::io;
use std::path::{Path, PathBuf};

use parking_lot::MutexGuard;

use super::journal::{ChangeSet, FolderBefore, Journal, JournalEntry};
use super::{ChangePipeline, ToolContext};
use haft_base::Result;
use haft_edit::{ChangeSummary, FileChange};
use haft_fs::{Content, EntryKind};

/// How an attempt to restore a checkpoint ended.
pub(crate) enum RestoreOutcome {
    Restored(ChangeSummary),
    /// Nothing was restored, because someone else has changed these files.
    Conflicts(Vec<String>),
}

/// The checkpoints of a call's folder.
#[derive(Clone, Copy)]
pub(crate) struct CheckpointService<'a> {
    context: &'a ToolContext<'a>,
}

impl<'a> CheckpointService<'a> {
    pub(super) fn new(context: &'a ToolContext<'a>) -> Self {
        Self { context }
    }

    /// Makes a checkpoint, and returns its mark.
    pub fn create(&self) -> String {
        self.journal().checkpoint()
    }

    /// What the file tools have changed since the checkpoint `mark`.
    pub fn changes_since(&self, mark: &str) -> Result<ChangeSummary> {
        let change_set = self.journal().since(mark)?;
        let changes: Vec<_> = change_set.files.values().map(|entry| entry.change.clone()).collect();
        Ok(ChangeSummary::of(&changes, |real| change_set.files[real].is_readable))
    }

    /// Takes back all changes since the checkpoint `mark`.
    ///
    /// Restoring is recorded like any other change, so later checkpoints stay valid and can be restored in turn.
    pub fn restore(&self, mark: &str) -> Result<RestoreOutcome> {
        let change_set = self.journal().since(mark)?;
        let (replaced_by_folders, files): (Vec<_>, Vec<_>) =
            change_set.files.values().partition(|entry| self.is_folder(&entry.change.target.real));
        let pipeline = self.lock_files(&files)?;

        let mut conflicts = Vec::new();
        for entry in &files {
            if has_conflict(entry, pipeline.content(&entry.change.target)) {
                conflicts.push(entry.change.target.shown.clone());
            }
        }
        for entry in &replaced_by_folders {
            if !self.was_made_by_tools(&change_set, &entry.change.target.real) {
                conflicts.push(entry.change.target.shown.clone());
            }
        }
        if !conflicts.is_empty() {
            return Ok(RestoreOutcome::Conflicts(conflicts));
        }

        let mut summary = revert(pipeline, &files)?;
        self.restore_folders(&change_set);
        // A file that a folder replaced can come back only after that folder is gone.
        let rest = revert(self.lock_files(&replaced_by_folders)?, &replaced_by_folders)?;
        summary.files.extend(rest.files);
        summary.diff.push_str(&rest.diff);
        Ok(RestoreOutcome::Restored(summary))
    }

    /// Adds a committed change to the journal. It does nothing before the first checkpoint.
    pub(super) fn record(&self, changes: &[FileChange], created_folders: Vec<PathBuf>) {
        if !self.journal().is_recording() {
            return;
        }
        let entries = changes.iter().map(|change| self.journal_entry(change.clone())).collect();
        let folders = created_folders.into_iter().map(|folder| (folder, FolderBefore::Absent)).collect();
        self.journal().record(entries, folders, self.context.limits.max_journal_bytes);
    }

    fn journal_entry(&self, mut change: FileChange) -> JournalEntry {
        let real = &change.target.real;
        // The system chose the mode of a new file. A restore compares modes, so it must be recorded.
        if let Some(Content::File { mode: mode @ None, .. }) = &mut change.after {
            match self.context.fs.metadata(real) {
                Ok(metadata) => *mode = Some(metadata.mode),
                Err(error) => {
                    tracing::debug!(path = %real.display(), kind = %error.kind(), "cannot read the mode of a new file")
                }
            }
        }
        JournalEntry { is_readable: self.context.policy.can_read(real), has_external_change: false, change }
    }

    /// Locks the folder's journal. Drop the guard before calling this again.
    fn journal(&self) -> MutexGuard<'a, Journal> {
        self.context.workspace.folders.trim_journals(self.context.limits.max_journal_bytes);
        self.context.folder.journal.lock()
    }

    fn lock_files(&self, entries: &[&JournalEntry]) -> Result<ChangePipeline<'a>> {
        let targets: Vec<_> = entries.iter().map(|entry| &entry.change.target).collect();
        ChangePipeline::begin(self.context, &targets)
    }

    /// Removes the folders that were created, and creates those that were removed. A folder that someone else has put
    /// a file in stays.
    fn restore_folders(&self, change_set: &ChangeSet) {
        let fs = self.context.fs;
        let mut changed = Vec::new();
        let mut record = |folder: &Path, before: FolderBefore, result: io::Result<()>| match result {
            Ok(()) => changed.push((folder.to_owned(), before)),
            Err(error) => {
                tracing::debug!(folder = %folder.display(), kind = %error.kind(), "a restore leaves a folder as it is")
            }
        };
        // In reverse order, a folder is removed before its parent.
        for (folder, before) in change_set.folders.iter().rev() {
            if *before == FolderBefore::Absent {
                record(folder, FolderBefore::Present, fs.remove_empty_folder(folder));
            }
        }
        for (folder, before) in &change_set.folders {
            if *before == FolderBefore::Present {
                record(folder, FolderBefore::Absent, fs.create_folder(folder));
            }
        }
        self.journal().record(Vec::new(), changed, self.context.limits.max_journal_bytes);
    }

    fn is_folder(&self, real: &Path) -> bool {
        self.context.fs.metadata(real).is_ok_and(|metadata| metadata.kind == EntryKind::Folder)
    }

    /// Whether the tools made the folder and all that it holds.
    fn was_made_by_tools(&self, change_set: &ChangeSet, folder: &Path) -> bool {
        if change_set.folders.get(folder) != Some(&FolderBefore::Absent) {
            return false;
        }
        let entries = match self.context.fs.open_folder(folder).and_then(|folder| folder.entries()) {
            Ok(entries) => entries,
            Err(error) => {
                tracing::debug!(folder = %folder.display(), kind = %error.kind(), "cannot list a folder, so it counts as a conflict");
                return false;
            }
        };
        entries.iter().all(|entry| {
            let path = folder.join(&entry.name);
            match entry.kind {
                EntryKind::Folder => self.was_made_by_tools(change_set, &path),
                _ => change_set.files.contains_key(&path),
            }
        })
    }
}

/// Whether restoring a file that now holds `current` would lose someone else's change.
fn has_conflict(entry: &JournalEntry, current: Option<&Content>) -> bool {
    let FileChange { before, after, .. } = &entry.change;
    current != before.as_ref() && (entry.has_external_change || current != after.as_ref())
}

/// Gives each file the content that it had before its change.
fn revert(mut pipeline: ChangePipeline<'_>, entries: &[&JournalEntry]) -> Result<ChangeSummary> {
    for JournalEntry { change, .. } in entries {
        pipeline.set_by_program(&change.target, change.before.clone());
    }
    Ok(pipeline.finish()?.summary)
}
