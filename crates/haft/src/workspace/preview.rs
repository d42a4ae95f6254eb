//! Makes sure that an approved change applies to the same file contents that its preview showed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::reads::fingerprint;
use haft_base::{Error, ErrorCode, Result};
use haft_edit::FileChange;

/// The hash of each file's content, by real path. The hash of a missing file is the empty string.
pub type FileHashes = BTreeMap<String, String>;

/// What the files held when a change was previewed. The program passes it back with the approved call.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewHashes {
    /// `None` if the preview failed.
    files: Option<FileHashes>,
    /// Whether the input was changed after the preview, so that the call may name other files.
    is_rewritten: bool,
}

impl PreviewHashes {
    /// Fails if a change starts from other content than the preview did.
    pub(super) fn ensure_unchanged(&self, changes: &[FileChange]) -> Result<()> {
        for change in changes {
            let (path, hash) = path_and_hash(change);
            let is_approved = match self.files.as_ref().and_then(|files| files.get(&path)) {
                Some(previewed) => *previewed == hash,
                None => self.is_rewritten,
            };
            if !is_approved {
                let cause = format!("{} has changed since the preview that was approved", change.target.shown);
                let next = "Call `read` on it, then ask for the change again";
                return Err(Error::new(ErrorCode::Stale, cause, next).with_reason("changed-since-preview"));
            }
        }
        Ok(())
    }
}

/// Hashes the content that each change starts from.
pub(super) fn hashes_before(changes: &[FileChange]) -> FileHashes {
    changes.iter().map(path_and_hash).collect()
}

fn path_and_hash(change: &FileChange) -> (String, String) {
    let hash = change.before.as_ref().map(|content| format!("{:032x}", fingerprint(content.bytes())));
    (change.target.real.to_string_lossy().into_owned(), hash.unwrap_or_default())
}
