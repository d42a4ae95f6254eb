//! The list of changed files and the diff that a result carries.

use std::collections::HashMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::FileChange;
use super::diff::{DiffSide, write_file_diff};

/// What a change did to the files.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Changes")]
pub struct ChangeSummary {
    #[expect(missing_docs, reason = "a doc comment would enter the schema")]
    pub files: Vec<ChangedFile>,
    /// One diff of all the files, in git's format.
    pub diff: String,
}

#[derive(Debug, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub struct ChangedFile {
    /// For a move, the new path.
    pub path: String,
    pub action: FileAction,
    /// For a move, the old path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum FileAction {
    Add,
    Update,
    Move,
    Delete,
}

impl ChangeSummary {
    /// Summarises `changes`, and pairs the two halves of each move. The diff leaves out a file whose old content fails
    /// `can_read`.
    pub fn of(changes: &[FileChange], can_read: impl Fn(&Path) -> bool) -> Self {
        let removed = changes.iter().filter(|change| change.after.is_none());
        let mut removed: HashMap<_, _> = removed.map(|change| (&change.target.real, change)).collect();
        let sources: Vec<_> = changes.iter().map(|change| removed.remove(change.origin.as_ref()?)).collect();

        let mut summary = Self::default();
        for (change, source) in changes.iter().zip(sources) {
            let action = match (&change.before, &change.after) {
                _ if source.is_some() => FileAction::Move,
                (_, None) if !removed.contains_key(&change.target.real) => continue,
                (_, None) => FileAction::Delete,
                (None, _) => FileAction::Add,
                _ => FileAction::Update,
            };
            let from = source.map(|source| source.target.shown.clone());
            summary.files.push(ChangedFile { path: change.target.shown.clone(), action, from });

            // Git cannot rename onto a file that exists: there a move is a deletion and an update.
            let pairs = match source {
                Some(source) if change.before.is_some() => vec![(source, source), (change, change)],
                _ => vec![(source.unwrap_or(change), change)],
            };
            for (old, new) in pairs.into_iter().filter(|(old, _)| old.before.is_none() || can_read(&old.target.real)) {
                let old = DiffSide { name: old.target.diff_name(), content: old.before.as_ref() };
                let new = DiffSide { name: new.target.diff_name(), content: new.after.as_ref() };
                write_file_diff(&mut summary.diff, old, new);
            }
        }
        summary
    }
}
