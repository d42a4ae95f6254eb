//! Holds an approved change to the files that its preview showed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Call;
use super::reads::fingerprint;
use haft_base::{Error, ErrorCode, Result};
use haft_edit::FileChange;

/// A hash of what each real path held, empty for nothing.
pub type Hashes = BTreeMap<String, String>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Basis {
    /// `None` if the preview failed.
    files: Option<Hashes>,
    /// The input has changed since the preview, so it may name other files.
    is_rewritten: bool,
}

impl Call<'_> {
    /// In a preview, notes what the files hold. Later, refuses to go on if they hold something else.
    pub(super) fn hold_to_basis(&self, changes: &[FileChange]) -> Result<()> {
        let entry = |FileChange { target, before, .. }: &FileChange| {
            let hash = before.as_ref().map(|content| format!("{:032x}", fingerprint(content.bytes())));
            (target.real.to_string_lossy().into_owned(), hash.unwrap_or_default())
        };
        if self.is_preview {
            *self.admission.found.lock() = Some(changes.iter().map(entry).collect());
        }
        let Some(Basis { files, is_rewritten }) = &self.admission.basis else { return Ok(()) };
        let differs = |change: &&FileChange| {
            let (path, hash) = entry(change);
            files.as_ref().and_then(|files| files.get(&path)).map_or(!is_rewritten, |shown| *shown != hash)
        };
        changes.iter().find(differs).map_or(Ok(()), |change| {
            let cause = format!("{} has changed since the preview that was approved", change.target.shown);
            Err(Error::new(ErrorCode::Stale, cause, "Call `read` on it, then ask for the change again"))
        })
    }
}
