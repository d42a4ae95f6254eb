//! The one way in which a tool changes files: lock, check what the model knows, stage, commit, record.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Call;
use super::journal::{Entry, Was};
use super::policy::any_covers;
use super::reads::{EditableBecause, Knowledge, Seen, fingerprint};
use haft_base::text::page::Position;
use haft_base::text::{Document, Format};
use haft_base::{Error, ErrorCode, Result};
use haft_edit::diff::LineDiff;
use haft_edit::record::is_record_name;
use haft_edit::{FileChange, Summary, Target, Transaction};
use haft_fs::Content;
use haft_media::notebook::{Notebook, is_notebook_name};

/// How much of a file the model must have read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Required {
    /// Enough for an edit that quotes the file exactly. A search result will do.
    Quote,
    /// Enough to move or delete it. A binary file cannot be read, so it needs none.
    IfText,
    /// Enough to edit it.
    Some,
    /// Enough to replace it.
    All,
}

/// What the model knows of a file's new content.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Authorship {
    Whole,
    /// The program changed it, and the model has not heard.
    None,
}

pub struct Pipeline<'a> {
    call: &'a Call<'a>,
    transaction: Transaction<'a>,
    /// A changed file that is not here was edited.
    authorship: HashMap<PathBuf, Authorship>,
}

pub struct Report {
    pub summary: Summary,
    /// Sentences for the model, each on a new line.
    pub notes: String,
}

impl<'a> Pipeline<'a> {
    /// Every other method takes only these targets.
    pub fn begin(call: &'a Call<'a>, targets: &[&Target]) -> Result<Self> {
        let transaction = Transaction::begin(call.fs, targets, call.limits, call.cancel)?;
        Ok(Self { call, transaction, authorship: HashMap::new() })
    }

    /// What the path holds at this point of the change.
    pub fn content(&self, target: &Target) -> Option<&Content> {
        self.transaction.get(target).after.as_ref()
    }

    /// The bytes of a file that is to be edited. Unless the edit then matches them exactly, the caller must also call
    /// [`Self::ensure_read`].
    pub fn existing(&self, target: &Target) -> Result<Arc<Vec<u8>>> {
        match self.readable(target, Required::Quote)? {
            Content::File { bytes, .. } => Ok(bytes),
            // The path was resolved a moment ago, so the link is new.
            Content::Link { .. } => Err(target.stale()),
        }
    }

    /// For an edit that relies on line numbers or on a tolerant match: `read` must have shown this very content.
    pub fn ensure_read(&self, target: &Target) -> Result<()> {
        self.known(target, Required::Some).map(drop)
    }

    /// The bytes of a file for an edit that a language server worked out, which needs no read.
    pub fn existing_unread(&self, target: &Target) -> Option<Arc<Vec<u8>>> {
        let Content::File { bytes, .. } = self.content(target)? else { return None };
        Some(bytes.clone())
    }

    /// Gives a file all new content, in its own encoding and line endings if it has any. Returns the size.
    pub fn write(&mut self, target: &Target, content: &str) -> Result<usize> {
        self.transaction.reserve_for_content(content.len(), self.call.cancel)?;
        let bytes = match self.known(target, Required::All)? {
            Some(Content::Link { .. }) => return Err(target.stale()),
            Some(Content::File { bytes, .. }) => Document::decode(bytes).map(|document| document.replace_all(content)),
            None => None,
        };
        let bytes = bytes.unwrap_or_else(|| Ok(content.into()))?;
        let size = bytes.len();
        self.update(target, bytes)?;
        self.authorship.insert(target.real.clone(), Authorship::Whole);
        Ok(size)
    }

    pub fn update(&mut self, target: &Target, bytes: Vec<u8>) -> Result<()> {
        if bytes.len() > self.call.limits.max_edit_bytes {
            return Err(target.too_large_to_change(self.call.limits.max_edit_bytes));
        }
        let FileChange { before, after, origin, .. } = self.transaction.get(target);
        if let Some(current) = after {
            ensure_still_json(target, current.bytes(), &bytes)?;
        }
        let mode = after.as_ref().or(before.as_ref()).and_then(Content::mode);
        self.transaction.set(target, Some(Content::File { bytes: Arc::new(bytes), mode }), origin.clone());
        Ok(())
    }

    pub fn remove(&mut self, target: &Target) -> Result<()> {
        self.readable(target, Required::IfText)?;
        self.transaction.set(target, None, None);
        Ok(())
    }

    pub fn rename(&mut self, source: &Target, destination: &Target) -> Result<()> {
        let content = self.readable(source, Required::IfText)?;
        self.known(destination, Required::All)?;
        let FileChange { before, origin, .. } = self.transaction.get(source);
        let origin = origin
            .clone()
            .or(before.as_ref().map(|_| source.real.clone()))
            .filter(|origin| *origin != destination.real);
        self.transaction.set(destination, Some(content), origin);
        self.transaction.set(source, None, None);
        match self.authorship.remove(&source.real) {
            Some(authorship) => self.authorship.insert(destination.real.clone(), authorship),
            None => self.authorship.remove(&destination.real),
        };
        Ok(())
    }

    /// A change that the program makes, so nothing is asked of what the model knows. `None` removes the file.
    pub fn impose(&mut self, target: &Target, content: Option<Content>) {
        self.transaction.set(target, content, None);
        self.authorship.insert(target.real.clone(), Authorship::None);
    }

    /// Makes the change, or in a preview only reports it.
    pub fn finish(self) -> Result<Report> {
        let Self { call, transaction, .. } = &self;
        transaction.ensure_writable()?;
        let changes = transaction.changes();
        changes.iter().try_for_each(ensure_no_record)?;
        call.hold_to_basis(&changes)?;
        let summary = Summary::of(&changes, |real| call.policy.can_read(real));
        let note = |target: &Target| format!("\n{} had other hard links, which keep the old content.", target.shown);
        let mut notes: String = transaction.hard_linked().map(note).collect();
        let known_before = self.knowledge_before(&changes);
        for (change, known) in changes.iter().zip(&known_before) {
            if matches!(known, Knowledge::Editable(EditableBecause::Command)) {
                let note = "had changed since it was read, during one of your commands. That change is kept.";
                notes += &format!("\n{} {note}", change.target.shown);
            }
        }
        // The last moment at which an abort counts: from here on the result must say what happened.
        call.cancel.check()?;
        if !call.is_preview {
            let record_folders = if changes.len() > 1 { call.record_folders() } else { Vec::new() };
            let landed = transaction.commit(&record_folders)?;
            notes.extend(
                landed
                    .in_place
                    .iter()
                    .map(|shown| format!("\n{shown} could not be renamed over, so it was written in place.")),
            );
            self.record_knowledge(&changes, known_before);
            self.record_in_journal(changes.clone(), landed.created_folders);
            let (call, is_imposed) = (self.call, self.authorship.values().any(|by| *by == Authorship::None));
            // The files need not stay locked while a language server thinks.
            drop(self);
            notes.extend((!is_imposed).then(|| call.check_changes(&changes)));
        }
        Ok(Report { summary, notes })
    }

    /// The content of a file that must exist. A move or a diff would show it, so it must be readable too.
    fn readable(&self, target: &Target, needed: Required) -> Result<Content> {
        if !self.call.policy.can_read(&target.real) {
            return Err(self.call.unreadable(&target.shown, &target.real));
        }
        self.known(target, needed)?.cloned().ok_or_else(|| self.call.not_found(target))
    }

    /// [`Self::content`], once the model is found to know enough of it.
    fn known(&self, target: &Target, needed: Required) -> Result<Option<&Content>> {
        let FileChange { before, after, origin, .. } = self.transaction.get(target);
        if let (Some(Content::File { bytes, .. }), Some(_), None) = (before, after, origin)
            && !self.authorship.contains_key(&target.real)
        {
            self.ensure_known(target, bytes, needed)?;
        }
        Ok(after.as_ref())
    }

    fn ensure_known(&self, target: &Target, bytes: &[u8], needed: Required) -> Result<()> {
        // Even "it already has this content" would tell what a hidden file holds.
        if any_covers(&self.call.policy.deny_read, &target.real) {
            return Err(self.call.unreadable(&target.shown, &target.real));
        }
        let Some(reads) = self.call.reads else { return Ok(()) };
        let fingerprint = fingerprint(bytes);
        let knowledge = reads.lock().knowledge(&target.real, fingerprint);
        let shown = &target.shown;
        let not_read = |cause: String| Err(Error::new(ErrorCode::NotRead, cause, "Call `read` on it first"));
        match knowledge {
            Knowledge::Read(seen) => match seen.first_unseen() {
                Some(unseen) if needed == Required::All => Err(partly_read(shown, unseen)),
                _ => Ok(()),
            },
            Knowledge::Editable(_) if needed == Required::Quote => Ok(()),
            _ if !self.call.policy.can_read(&target.real) => Err(self.call.unreadable(shown, &target.real)),
            // `read` cannot show a binary file, so it could never bring one up to date.
            _ if reads.lock().get(&target.real).is_none() && Format::detect(bytes).is_none() => match needed {
                Required::IfText => Ok(()),
                _ => Err(target.binary()),
            },
            Knowledge::Editable(EditableBecause::Shown) => {
                not_read(format!("{shown} has not been read, so only an exact edit can change it"))
            }
            Knowledge::Editable(_) | Knowledge::Stale => Err(target.stale()),
            Knowledge::Unread => not_read(format!("{shown} has not been read")),
        }
    }

    /// For each change, what the model knew of the content that it started from. Empty if no read is required.
    fn knowledge_before(&self, changes: &[FileChange]) -> Vec<Knowledge> {
        let Some(reads) = self.call.reads else { return Vec::new() };
        let knowledge = |change: &FileChange| {
            let source = self.transaction.source_of(change);
            match &source.before {
                Some(before) if change.after.is_some() && !self.authorship.contains_key(&change.target.real) => {
                    let fingerprint = fingerprint(before.bytes());
                    reads.lock().knowledge(&source.target.real, fingerprint)
                }
                _ => Knowledge::Unread,
            }
        };
        changes.iter().map(knowledge).collect()
    }

    /// The model's own changes never make a file stale.
    fn record_knowledge(&self, changes: &[FileChange], known_before: Vec<Knowledge>) {
        let Some(reads) = self.call.reads else { return };
        for (change, known) in changes.iter().zip(known_before) {
            let real = &change.target.real;
            let authorship = self.authorship.get(real);
            if authorship == Some(&Authorship::None) {
                continue;
            }
            let Some(Content::File { bytes, .. }) = &change.after else {
                reads.lock().set(real, None);
                continue;
            };
            let fingerprint = fingerprint(bytes);
            let allow_exact_edits = |reason| {
                let mut reads = reads.lock();
                reads.set(real, None);
                reads.allow_exact_edits(real, fingerprint, reason);
            };
            match known {
                _ if authorship == Some(&Authorship::Whole) => reads.lock().set(real, Some(Seen::whole(fingerprint))),
                Knowledge::Read(seen) => {
                    let seen = self.seen_after(change, &seen, fingerprint);
                    reads.lock().set(real, seen);
                }
                // Only a rename changes a file that is unread or stale. It does not hide someone else's change.
                Knowledge::Stale => {}
                Knowledge::Unread | Knowledge::Editable(EditableBecause::Shown) => {
                    allow_exact_edits(EditableBecause::Shown);
                }
                Knowledge::Editable(_) => allow_exact_edits(EditableBecause::ReportedCommand),
            }
        }
    }

    fn seen_after(&self, change: &FileChange, seen: &Seen, fingerprint: u128) -> Option<Seen> {
        if seen.first_unseen().is_none() {
            return Some(Seen::whole(fingerprint));
        }
        let old = Document::decode(self.transaction.source_of(change).before.as_ref()?.bytes())?;
        let new = Document::decode(change.after.as_ref()?.bytes())?;
        let [old, new] = [&old, &new].map(|document| text_as_read(&change.target.real, document));
        Some(seen.after(&LineDiff::new(&old, &new), fingerprint))
    }

    fn record_in_journal(&self, changes: Vec<FileChange>, created_folders: Vec<PathBuf>) {
        let Call { fs, policy, limits, .. } = self.call;
        if !self.call.journal().is_recording() {
            return;
        }
        let entry = |mut change: FileChange| {
            if let Some(Content::File { mode: mode @ None, .. }) = &mut change.after {
                *mode = fs.metadata(&change.target.real).ok().map(|metadata| metadata.mode);
            }
            Entry { is_readable: policy.can_read(&change.target.real), is_interrupted: false, change }
        };
        let entries = changes.into_iter().map(entry).collect();
        let folders = created_folders.into_iter().map(|folder| (folder, Was::Absent)).collect();
        self.call.journal().record(entries, folders, limits.max_journal_bytes);
    }
}

/// Recovery acts on a record with no gate or approval, so the model must not be able to write one.
fn ensure_no_record(FileChange { target, after, .. }: &FileChange) -> Result<()> {
    if after.is_some() && target.real.file_name().is_some_and(is_record_name) {
        let cause = format!("{} has a name that is reserved for temporary files", target.shown);
        return Err(Error::new(ErrorCode::Denied, cause, "Use another name"));
    }
    Ok(())
}

fn partly_read(shown: &str, unseen: Position) -> Error {
    let column = if unseen.column > 1 { format!(" and `column` {}", unseen.column) } else { String::new() };
    let next = format!("Call `read` with `offset` {}{column} for the rest, or use `edit`", unseen.line);
    Error::new(ErrorCode::NotRead, format!("Only a part of {shown} has been read"), next)
}

/// The lines that `read` numbers.
fn text_as_read<'d>(path: &Path, document: &'d Document<'_>) -> Cow<'d, str> {
    match Notebook::parse(path, document.text()) {
        Some(notebook) => notebook.view().text.into(),
        None => document.text().into(),
    }
}

/// The model sees a notebook as cells, and may write those, or half of its JSON, over it.
fn ensure_still_json(target: &Target, old: &[u8], new: &[u8]) -> Result<()> {
    let is_json = |bytes| {
        Document::decode(bytes).is_some_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text.text()).is_ok())
    };
    if is_notebook_name(&target.real) && is_json(old) && !is_json(new) {
        let cause = format!("{} is a notebook, and would no longer be valid JSON", target.shown);
        return Err(Error::invalid_input(cause, "Use `edit` on the source of a cell, as `read` shows it"));
    }
    Ok(())
}
