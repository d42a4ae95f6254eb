//! Checkpoints, and the way back to them.

use std::path::Path;

use parking_lot::MutexGuard;

use super::journal::{Entry, Journal, Span, Was};
use super::{Call, Pipeline};
use haft_base::Result;
use haft_edit::{FileChange, Summary};
use haft_fs::Kind;

pub enum Restored {
    Done(Summary),
    /// The files that someone else has changed. Nothing was touched.
    Refused(Vec<String>),
}

impl Call<'_> {
    /// The journal that this call's changes go into. Drop it before asking for it again.
    pub(super) fn journal(&self) -> MutexGuard<'_, Journal> {
        self.workspace.folders.limit_journals(self.limits.max_journal_bytes);
        self.folder.journal.lock()
    }

    pub fn checkpoint(&self) -> String {
        self.journal().checkpoint()
    }

    pub fn changes_since(&self, mark: &str) -> Result<Summary> {
        let span = self.journal().since(mark)?;
        let changes: Vec<_> = span.files.values().map(|entry| entry.change.clone()).collect();
        Ok(Summary::of(&changes, |real| span.files[real].is_readable))
    }

    /// Restoring is a change like any other, so later checkpoints stay valid and lead forward again.
    pub fn restore(&self, mark: &str) -> Result<Restored> {
        let span = self.journal().since(mark)?;
        let (covered, entries): (Vec<_>, Vec<_>) =
            span.files.values().partition(|entry| self.is_folder(&entry.change.target.real));
        let mut pipeline =
            Pipeline::begin(self, &entries.iter().map(|entry| &entry.change.target).collect::<Vec<_>>())?;

        let is_foreign = |entry: &&&Entry| {
            let FileChange { target, before, after, .. } = &entry.change;
            let now = pipeline.content(target);
            now != before.as_ref() && (entry.is_interrupted || now != after.as_ref())
        };
        let is_foreign_folder = |entry: &&&Entry| !self.is_own_folder(&span, &entry.change.target.real);
        let foreign = entries.iter().filter(is_foreign).chain(covered.iter().filter(is_foreign_folder));
        let foreign: Vec<_> = foreign.map(|entry| entry.change.target.shown.clone()).collect();
        if !foreign.is_empty() {
            return Ok(Restored::Refused(foreign));
        }

        entries.iter().for_each(|entry| pipeline.impose(&entry.change.target, entry.change.before.clone()));
        let mut summary = pipeline.finish()?.summary;
        self.restore_folders(&span);
        // A file that a folder replaced can come back only now.
        let mut pipeline =
            Pipeline::begin(self, &covered.iter().map(|entry| &entry.change.target).collect::<Vec<_>>())?;
        covered.iter().for_each(|entry| pipeline.impose(&entry.change.target, entry.change.before.clone()));
        let rest = pipeline.finish()?.summary;
        summary.files.extend(rest.files);
        summary.diff.push_str(&rest.diff);
        Ok(Restored::Done(summary))
    }

    /// A folder that someone else has put a file in stays.
    fn restore_folders(&self, span: &Span) {
        let that = |wanted: Was| span.folders.iter().filter(move |(_, was)| **was == wanted).map(|(folder, _)| folder);
        let removed = that(Was::Absent).rev().filter(|folder| self.fs.remove_empty_folder(folder).is_ok());
        let mut changed: Vec<_> = removed.map(|folder| (folder.clone(), Was::Present)).collect();
        let made = that(Was::Present).filter(|folder| self.fs.create_folder(folder).is_ok());
        changed.extend(made.map(|folder| (folder.clone(), Was::Absent)));
        self.journal().record(Vec::new(), changed, self.limits.max_journal_bytes);
    }

    fn is_folder(&self, real: &Path) -> bool {
        self.fs.metadata(real).is_ok_and(|metadata| metadata.kind == Kind::Folder)
    }

    /// Whether the tools made the folder and all that it holds.
    fn is_own_folder(&self, span: &Span, folder: &Path) -> bool {
        let is_own = |entry: &haft_fs::Entry| match (folder.join(&entry.name), entry.kind) {
            (path, Kind::Folder) => self.is_own_folder(span, &path),
            (path, _) => span.files.contains_key(&path),
        };
        let entries = self.fs.open_folder(folder).and_then(|folder| folder.entries());
        span.folders.get(folder) == Some(&Was::Absent) && entries.is_ok_and(|entries| entries.iter().all(is_own))
    }
}
