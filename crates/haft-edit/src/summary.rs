use std::collections::HashMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::FileChange;
use super::diff::{Side, write_file_diff};

/// What a change did to the files.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "Changes")]
pub struct Summary {
    pub files: Vec<ChangedFile>,
    /// One diff of all the files, in git's format.
    pub diff: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ChangedFile {
    /// For a move, the new path.
    pub path: String,
    pub action: Action,
    /// For a move, the old path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "FileAction")]
pub enum Action {
    Add,
    Update,
    Move,
    Delete,
}

impl Summary {
    /// The diff leaves out a file whose old content is not readable.
    pub fn of(changes: &[FileChange], can_read: impl Fn(&Path) -> bool) -> Self {
        let removed = changes.iter().filter(|change| change.after.is_none());
        let mut removed: HashMap<_, _> = removed.map(|change| (&change.target.real, change)).collect();
        let sources: Vec<_> = changes.iter().map(|change| removed.remove(change.origin.as_ref()?)).collect();

        let mut summary = Self::default();
        for (change, source) in changes.iter().zip(sources) {
            let action = match (&change.before, &change.after) {
                _ if source.is_some() => Action::Move,
                (_, None) if !removed.contains_key(&change.target.real) => continue,
                (_, None) => Action::Delete,
                (None, _) => Action::Add,
                _ => Action::Update,
            };
            let from = source.map(|source| source.target.shown.clone());
            summary.files.push(ChangedFile { path: change.target.shown.clone(), action, from });

            // Git cannot rename onto a file that exists: there a move is a deletion and an update.
            let pairs = match source {
                Some(source) if change.before.is_some() => vec![(source, source), (change, change)],
                _ => vec![(source.unwrap_or(change), change)],
            };
            for (old, new) in pairs.into_iter().filter(|(old, _)| old.before.is_none() || can_read(&old.target.real)) {
                let old = Side { name: old.target.diff_name(), content: old.before.as_ref() };
                write_file_diff(
                    &mut summary.diff,
                    old,
                    Side { name: new.target.diff_name(), content: new.after.as_ref() },
                );
            }
        }
        summary
    }
}
