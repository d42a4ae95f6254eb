//! The one way in which a tool changes files: lock, check what the model knows, stage, commit, record.

use std::sync::Arc;

use super::Call;
use super::reads::{Seen, fingerprint};
use crate::base::{Error, ErrorCode, Result};
use crate::edit::diff::LineDiff;
use crate::edit::{FileChange, Summary, Target, Transaction};
use crate::fs::Content;
use crate::text::Document;

/// How much of a file the model must have read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Knowledge {
    /// Enough to edit it.
    Some,
    /// Enough to replace it.
    All,
}

pub struct Pipeline<'a> {
    call: &'a Call<'a>,
    transaction: Transaction<'a>,
    /// The files whose whole new content the model wrote.
    authored: Vec<Target>,
}

pub struct Report {
    pub summary: Summary,
    /// Sentences for the model, each on a new line.
    pub notes: String,
}

impl<'a> Pipeline<'a> {
    pub fn begin(call: &'a Call<'a>, targets: &[&Target]) -> Result<Self> {
        let transaction = Transaction::begin(call.fs, targets, call.limits, call.cancel)?;
        Ok(Self { call, transaction, authored: Vec::new() })
    }

    /// What the path holds at this point of the change, once the model is found to know enough of it.
    pub fn known(&self, target: &Target, needed: Knowledge) -> Result<Option<Content>> {
        let FileChange { before, after, .. } = self.transaction.get(target);
        if let (Some(Content::File { bytes, .. }), Some(_)) = (before, after) {
            self.ensure_known(target, bytes, needed)?;
        }
        Ok(after.clone())
    }

    /// The bytes of a file that is to be edited.
    pub fn existing(&self, target: &Target) -> Result<Arc<Vec<u8>>> {
        if !self.call.policy.can_read(&target.real) {
            return Err(self.call.unreadable(&target.shown, &target.real));
        }
        match self.known(target, Knowledge::Some)? {
            Some(Content::File { bytes, .. }) => Ok(bytes),
            // The path was resolved a moment ago, so the link is new.
            Some(Content::Link { .. }) => Err(target.stale()),
            None => Err(self.call.not_found(target)),
        }
    }

    /// Gives a file all new content, in its own encoding and line endings if it has any. Returns the size.
    pub fn write(&mut self, target: &Target, content: &str) -> Result<usize> {
        let before = self.known(target, Knowledge::All)?;
        let bytes = match &before {
            Some(Content::Link { .. }) => return Err(target.stale()),
            Some(Content::File { bytes, .. }) => Document::decode(bytes).map(|document| document.replace_all(content)),
            None => None,
        };
        let bytes = bytes.unwrap_or_else(|| Ok(content.into()))?;
        let size = bytes.len();
        self.update(target, bytes)?;
        self.authored.push(target.clone());
        Ok(size)
    }

    pub fn update(&mut self, target: &Target, bytes: Vec<u8>) -> Result<()> {
        if bytes.len() > self.call.limits.max_edit_bytes {
            return Err(target.too_large_to_change(self.call.limits.max_edit_bytes));
        }
        let FileChange { before, after, origin, .. } = self.transaction.get(target);
        let mode = after.as_ref().or(before.as_ref()).and_then(Content::mode);
        self.transaction.set(target, Some(Content::File { bytes: Arc::new(bytes), mode }), origin.clone());
        Ok(())
    }

    pub fn finish(self) -> Result<Report> {
        self.transaction.ensure_writable()?;
        let changes = self.transaction.changes();
        let summary = Summary::of(&changes, |real| self.call.policy.can_read(real));
        let linked = self.transaction.hard_linked();
        let mut notes: String = linked
            .map(|target| format!("\n{} had other hard links, which keep the old content.", target.shown))
            .collect();
        // The last moment at which an abort counts: from here on the result must say what happened.
        self.call.cancel.check()?;
        let landed = self.transaction.commit()?;
        self.record_knowledge(&changes);
        notes.extend(
            landed
                .in_place
                .iter()
                .map(|shown| format!("\n{shown} could not be renamed over, so it was written in place.")),
        );
        Ok(Report { summary, notes })
    }

    fn ensure_known(&self, target: &Target, bytes: &[u8], needed: Knowledge) -> Result<()> {
        let Some(reads) = &self.call.workspace.reads else { return Ok(()) };
        let seen = reads.lock().get(&target.real).cloned();
        let shown = &target.shown;
        match seen {
            None if !self.call.policy.can_read(&target.real) => Err(self.call.unreadable(shown, &target.real)),
            None if Document::decode(bytes).is_none() => Err(target.binary()),
            None => {
                Err(Error::new(ErrorCode::NotRead, format!("{shown} has not been read"), "Call `read` on it first"))
            }
            Some(seen) if seen.fingerprint != fingerprint(bytes) => Err(target.stale()),
            Some(seen) => match seen.first_unseen().filter(|_| needed == Knowledge::All) {
                None => Ok(()),
                Some(unseen) => {
                    let column =
                        if unseen.column > 1 { format!(" and `column` {}", unseen.column) } else { String::new() };
                    let next = format!("Call `read` with `offset` {}{column} for the rest, or use `edit`", unseen.line);
                    Err(Error::new(ErrorCode::NotRead, format!("Only a part of {shown} has been read"), next))
                }
            },
        }
    }

    /// The model's own changes never make a file stale.
    fn record_knowledge(&self, changes: &[FileChange]) {
        let Some(reads) = &self.call.workspace.reads else { return };
        let knowledge = |change: &FileChange| {
            let Some(Content::File { bytes, .. }) = &change.after else { return None };
            if self.authored.contains(&change.target) {
                return Some(Seen::whole(fingerprint(bytes)));
            }
            let source =
                changes.iter().find(|other| Some(&other.target.real) == change.origin.as_ref()).unwrap_or(change);
            let seen = reads.lock().get(&source.target.real).cloned()?;
            if seen.first_unseen().is_none() {
                return Some(Seen::whole(fingerprint(bytes)));
            }
            let (old, new) = (Document::decode(source.before.as_ref()?.bytes())?, Document::decode(bytes)?);
            Some(seen.after(&LineDiff::new(old.text(), new.text()), fingerprint(bytes)))
        };
        let known: Vec<_> = changes.iter().map(|change| (&change.target.real, knowledge(change))).collect();
        let mut reads = reads.lock();
        known.into_iter().for_each(|(real, seen)| reads.set(real, seen));
    }
}
