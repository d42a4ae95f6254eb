//! How a tool changes the project's files: lock them, check what the model has read, stage, commit, record.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::reads::{EditableBecause, Knowledge, ReadCoverage, fingerprint};
use super::{ToolContext, preview, recovery};
use haft_base::text::page::Position;
use haft_base::text::{Document, Format};
use haft_base::{Error, ErrorCode, Result};
use haft_edit::diff::LineDiff;
use haft_edit::record::is_record_name;
use haft_edit::{ChangeSummary, FileChange, Target, Transaction};
use haft_fs::Content;
use haft_media::notebook::{Notebook, is_notebook_name};

/// What the model is about to do to a file. It decides how much of the file the model must have read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    /// An edit that quotes the file exactly. Having seen the file in a search result is enough.
    ExactEdit,
    /// Any other edit. It needs a read of some part.
    Edit,
    /// It needs a read of some part, except of a binary file, which cannot be read.
    MoveOrDelete,
    /// It needs a read of the whole file.
    Replace,
}

/// Who supplied all of a file's new content.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    /// The model, which therefore knows the content.
    Model,
    /// The program. The model does not know of the change.
    Program,
}

/// One change to one or more files, which is made whole or not at all.
///
/// [`Self::begin`] locks the files. The other methods stage changes in memory, and check that the model has read enough
/// of each file. Nothing is written before [`Self::finish`], so dropping the pipeline cancels the change.
pub struct ChangePipeline<'a> {
    context: &'a ToolContext<'a>,
    transaction: Transaction<'a>,
    /// The files whose content was supplied whole. Any other changed file was edited.
    authors: HashMap<PathBuf, Author>,
}

/// What a finished change did.
pub struct ChangeReport {
    /// The changed files and their diff.
    pub summary: ChangeSummary,
    /// Sentences for the model. Each starts with a line break.
    pub notes: String,
}

impl<'a> ChangePipeline<'a> {
    /// Locks and loads the files. The other methods accept only these targets.
    pub fn begin(context: &'a ToolContext<'a>, targets: &[&Target]) -> Result<Self> {
        let transaction = Transaction::begin(context.fs, targets, context.limits, context.cancel)?;
        Ok(Self { context, transaction, authors: HashMap::new() })
    }

    /// What the path holds, with the changes staged so far. It checks nothing, so the policy may hide this content.
    pub fn content(&self, target: &Target) -> Option<&Content> {
        self.transaction.get(target).after.as_ref()
    }

    /// The bytes of a file that is to be edited.
    ///
    /// Unless the edit then matches them exactly, the caller must also call [`Self::ensure_read`].
    pub fn bytes_to_edit(&self, target: &Target) -> Result<Arc<Vec<u8>>> {
        match self.existing_content(target, Operation::ExactEdit)? {
            Content::File { bytes, .. } => Ok(bytes),
            // The path was resolved a moment ago, so someone has just made the link.
            Content::Link { .. } => Err(target.stale()),
        }
    }

    /// Fails unless `read` has shown the file's current content. For an edit by line number or by a tolerant match.
    pub fn ensure_read(&self, target: &Target) -> Result<()> {
        self.ensure_known(target, Operation::Edit)
    }

    /// The bytes of a file, whether or not the model has read it. For an edit that a language server worked out.
    pub fn bytes_without_read_check(&self, target: &Target) -> Option<Arc<Vec<u8>>> {
        match self.content(target)? {
            Content::File { bytes, .. } => Some(bytes.clone()),
            Content::Link { .. } => None,
        }
    }

    /// Stages all new content for a file, and returns its size. A text file keeps its encoding and line endings.
    pub fn write(&mut self, target: &Target, content: &str) -> Result<usize> {
        self.transaction.reserve_for_content(content.len(), self.context.cancel)?;
        self.ensure_known(target, Operation::Replace)?;
        let bytes = match self.content(target) {
            Some(Content::Link { .. }) => return Err(target.stale()),
            Some(Content::File { bytes, .. }) => match Document::decode(bytes) {
                Some(document) => document.replace_all(content)?,
                None => content.into(),
            },
            None => content.into(),
        };
        let size = bytes.len();
        self.update(target, bytes)?;
        self.authors.insert(target.real.clone(), Author::Model);
        Ok(size)
    }

    /// Stages the edited bytes of a file. The read check was made when the caller got the old bytes.
    pub fn update(&mut self, target: &Target, bytes: Vec<u8>) -> Result<()> {
        if bytes.len() > self.context.limits.max_edit_bytes {
            return Err(target.too_large_to_change(self.context.limits.max_edit_bytes));
        }
        let FileChange { before, after, origin, .. } = self.transaction.get(target);
        if let Some(current) = after {
            ensure_notebook_stays_json(target, current.bytes(), &bytes)?;
        }
        let mode = after.as_ref().or(before.as_ref()).and_then(Content::mode);
        self.transaction.set(target, Some(Content::File { bytes: Arc::new(bytes), mode }), origin.clone());
        Ok(())
    }

    /// Stages the removal of a file or link.
    pub fn remove(&mut self, target: &Target) -> Result<()> {
        self.existing_content(target, Operation::MoveOrDelete)?;
        self.transaction.set(target, None, None);
        Ok(())
    }

    /// Stages a move. If `destination` exists, the model must have read all of it.
    pub fn rename(&mut self, source: &Target, destination: &Target) -> Result<()> {
        let content = self.existing_content(source, Operation::MoveOrDelete)?;
        self.ensure_known(destination, Operation::Replace)?;
        let FileChange { before, origin, .. } = self.transaction.get(source);
        let first_path = match origin {
            Some(origin) => Some(origin.clone()),
            None if before.is_some() => Some(source.real.clone()),
            None => None,
        };
        let origin = first_path.filter(|path| *path != destination.real);
        self.transaction.set(destination, Some(content), origin);
        self.transaction.set(source, None, None);
        match self.authors.remove(&source.real) {
            Some(author) => self.authors.insert(destination.real.clone(), author),
            None => self.authors.remove(&destination.real),
        };
        Ok(())
    }

    /// Stages a change that the program makes, which needs no read by the model. `None` removes the file.
    pub fn set_by_program(&mut self, target: &Target, content: Option<Content>) {
        self.transaction.set(target, content, None);
        self.authors.insert(target.real.clone(), Author::Program);
    }

    /// Writes the staged changes. In a preview, it only reports them.
    pub fn finish(self) -> Result<ChangeReport> {
        let context = self.context;
        self.transaction.ensure_writable()?;
        let changes = self.transaction.changes();
        for change in &changes {
            ensure_not_a_recovery_record(change)?;
        }
        if context.call.is_preview {
            *context.call.previewed_hashes.lock() = Some(preview::hashes_before(&changes));
        }
        if let Some(approved) = &context.call.approved_hashes {
            approved.ensure_unchanged(&changes)?;
        }
        let summary = ChangeSummary::of(&changes, |real| context.policy.can_read(real));
        let knowledge_before = self.knowledge_before(&changes);
        let mut notes = self.notes_before_commit(&changes, &knowledge_before);

        // This is the last moment at which an abort counts. From here on, the result must say what happened.
        context.cancel.check()?;
        if context.call.is_preview {
            return Ok(ChangeReport { summary, notes });
        }
        let record_folders = if changes.len() > 1 { recovery::record_folders(context) } else { Vec::new() };
        let committed = self.transaction.commit(&record_folders)?;
        tracing::debug!(files = changes.len(), "committed a change");
        for path in &committed.in_place {
            notes += &format!("\n{path} could not be renamed over, so it was written in place.");
        }
        self.update_read_state(&changes, knowledge_before);
        context.checkpoints().record(&changes, committed.created_folders);

        let is_by_program = self.authors.values().any(|author| *author == Author::Program);
        // This unlocks the files, which need not wait for a language server.
        drop(self);
        if !is_by_program {
            notes += &context.language().check_changes(&changes);
        }
        Ok(ChangeReport { summary, notes })
    }

    fn notes_before_commit(&self, changes: &[FileChange], knowledge_before: &[Knowledge]) -> String {
        let mut notes = String::new();
        for target in self.transaction.hard_linked() {
            notes += &format!("\n{} had other hard links, which keep the old content.", target.shown);
        }
        for (change, knowledge) in changes.iter().zip(knowledge_before) {
            if matches!(knowledge, Knowledge::Editable(EditableBecause::Command)) {
                let note = "had changed since it was read, during one of your commands. That change is kept.";
                notes += &format!("\n{} {note}", change.target.shown);
            }
        }
        notes
    }

    /// The content of a file that must exist. It must be readable too, because a move or a diff would reveal it.
    fn existing_content(&self, target: &Target, operation: Operation) -> Result<Content> {
        if !self.context.policy.can_read(&target.real) {
            return Err(self.read_denied(target));
        }
        self.ensure_known(target, operation)?;
        self.content(target).cloned().ok_or_else(|| self.context.paths().not_found(target))
    }

    /// Fails unless the model knows enough of the file for the operation.
    ///
    /// There is nothing to know of a file that this change has itself created, replaced, moved here or removed.
    fn ensure_known(&self, target: &Target, operation: Operation) -> Result<()> {
        let FileChange { before, after, origin, .. } = self.transaction.get(target);
        let Some(Content::File { bytes, .. }) = before else { return Ok(()) };
        if after.is_none() || origin.is_some() || self.authors.contains_key(&target.real) {
            return Ok(());
        }
        // Even "it already has this content" would reveal what a hidden file holds.
        if self.context.policy.denies_reading(&target.real) {
            return Err(self.read_denied(target));
        }
        let Some(read_state) = self.context.read_state else { return Ok(()) };
        let fingerprint = fingerprint(bytes);
        let knowledge = read_state.lock().knowledge(&target.real, fingerprint);
        let shown = &target.shown;
        let not_read = |cause: String| Error::new(ErrorCode::NotRead, cause, "Call `read` on it first");
        match knowledge {
            Knowledge::Read(coverage) => match coverage.first_unseen() {
                Some(unseen) if operation == Operation::Replace => Err(partly_read(shown, unseen)),
                _ => Ok(()),
            },
            Knowledge::Editable(_) if operation == Operation::ExactEdit => Ok(()),
            _ if !self.context.policy.can_read(&target.real) => Err(self.read_denied(target)),
            // `read` cannot show a binary file, so asking for a read would not help.
            _ if read_state.lock().coverage(&target.real).is_none() && Format::detect(bytes).is_none() => {
                if operation == Operation::MoveOrDelete { Ok(()) } else { Err(target.binary()) }
            }
            Knowledge::Editable(EditableBecause::Shown) => {
                let cause = format!("{shown} has not been read, so only an exact edit can change it");
                Err(not_read(cause).with_reason("only-searched"))
            }
            Knowledge::Editable(_) | Knowledge::Stale => Err(target.stale()),
            Knowledge::Unread => Err(not_read(format!("{shown} has not been read"))),
        }
    }

    fn read_denied(&self, target: &Target) -> Error {
        self.context.paths().read_denied(&target.shown, &target.real)
    }

    /// For each change, what the model knew of the content that it started from. Empty if changes need no read.
    fn knowledge_before(&self, changes: &[FileChange]) -> Vec<Knowledge> {
        let Some(read_state) = self.context.read_state else { return Vec::new() };
        let knowledge = |change: &FileChange| {
            let source = self.transaction.source_of(change);
            match &source.before {
                Some(before) if change.after.is_some() && !self.authors.contains_key(&change.target.real) => {
                    let fingerprint = fingerprint(before.bytes());
                    read_state.lock().knowledge(&source.target.real, fingerprint)
                }
                _ => Knowledge::Unread,
            }
        };
        changes.iter().map(knowledge).collect()
    }

    /// Carries what the model knew over to the new content, so that its own changes never make a file stale.
    fn update_read_state(&self, changes: &[FileChange], knowledge_before: Vec<Knowledge>) {
        let Some(read_state) = self.context.read_state else { return };
        for (change, knowledge) in changes.iter().zip(knowledge_before) {
            let real = &change.target.real;
            let author = self.authors.get(real).copied();
            if author == Some(Author::Program) {
                continue;
            }
            let Some(Content::File { bytes, .. }) = &change.after else {
                read_state.lock().forget(real);
                continue;
            };
            let fingerprint = fingerprint(bytes);
            if author == Some(Author::Model) {
                read_state.lock().replace(real, ReadCoverage::whole(fingerprint));
                continue;
            }
            let allow_only_exact_edits = |reason| {
                let mut read_state = read_state.lock();
                read_state.forget(real);
                read_state.allow_exact_edits(real, fingerprint, reason);
            };
            match knowledge {
                Knowledge::Read(coverage) => match self.coverage_after(change, &coverage, fingerprint) {
                    Some(coverage) => read_state.lock().replace(real, coverage),
                    None => read_state.lock().forget(real),
                },
                // Only a language server's rename changes a stale file. The file stays stale, because the model has
                // still not seen the other change.
                Knowledge::Stale => {}
                Knowledge::Unread | Knowledge::Editable(EditableBecause::Shown) => {
                    allow_only_exact_edits(EditableBecause::Shown);
                }
                Knowledge::Editable(_) => allow_only_exact_edits(EditableBecause::ReportedCommand),
            }
        }
    }

    /// Which lines of the new content the model has seen. `None` if the old or the new content is not text.
    fn coverage_after(&self, change: &FileChange, coverage: &ReadCoverage, fingerprint: u128) -> Option<ReadCoverage> {
        if coverage.first_unseen().is_none() {
            return Some(ReadCoverage::whole(fingerprint));
        }
        let old = Document::decode(self.transaction.source_of(change).before.as_ref()?.bytes())?;
        let new = Document::decode(change.after.as_ref()?.bytes())?;
        let old_text = text_as_read(&change.target.real, &old);
        let new_text = text_as_read(&change.target.real, &new);
        Some(coverage.after_edit(&LineDiff::new(&old_text, &new_text), fingerprint))
    }
}

/// Recovery acts on a record with no gate or approval, so the model must not be able to write one.
fn ensure_not_a_recovery_record(change: &FileChange) -> Result<()> {
    if change.after.is_some() && change.target.real.file_name().is_some_and(is_record_name) {
        let cause = format!("{} has a name that is reserved for temporary files", change.target.shown);
        return Err(Error::new(ErrorCode::Denied, cause, "Use another name").with_reason("reserved-name"));
    }
    Ok(())
}

fn partly_read(shown: &str, unseen: Position) -> Error {
    let column = if unseen.column > 1 { format!(" and `column` {}", unseen.column) } else { String::new() };
    let next = format!("Call `read` with `offset` {}{column} for the rest, or use `edit`", unseen.line);
    Error::new(ErrorCode::NotRead, format!("Only a part of {shown} has been read"), next).with_reason("partly-read")
}

/// The text whose lines `read` numbers. For a notebook that is its cells, not its JSON.
fn text_as_read<'d>(path: &Path, document: &'d Document<'_>) -> Cow<'d, str> {
    match Notebook::parse(path, document.text()) {
        Some(notebook) => notebook.view().text.into(),
        None => document.text().into(),
    }
}

/// The model sees a notebook as cells, so it may try to write those cells, or half of the JSON, over the file.
fn ensure_notebook_stays_json(target: &Target, old: &[u8], new: &[u8]) -> Result<()> {
    let is_json = |bytes| {
        Document::decode(bytes).is_some_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text.text()).is_ok())
    };
    if is_notebook_name(&target.real) && is_json(old) && !is_json(new) {
        let cause = format!("{} is a notebook, and would no longer be valid JSON", target.shown);
        let next = "Use `edit` on the source of a cell, as `read` shows it";
        return Err(Error::invalid_input(cause, next).with_reason("notebook"));
    }
    Ok(())
}
