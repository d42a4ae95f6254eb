//! A path that may be used, and the errors that name it.

use std::path::PathBuf;

use haft_base::{Error, ErrorCode, Result, byte_size};

/// A path that has passed the policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The absolute path, with every link resolved.
    pub real: PathBuf,
    /// How results name it.
    pub shown: String,
}

impl Target {
    /// The name after `a/` and `b/` in a diff.
    pub fn diff_name(&self) -> &str {
        self.shown.trim_start_matches("./").trim_start_matches('/')
    }

    /// The error for a file that is, or would become, larger than `limit` bytes.
    pub fn too_large_to_change(&self, limit: usize) -> Error {
        let cause = format!("{} is, or would be, over the limit of {}", self.shown, byte_size(limit as u64));
        Error::new(ErrorCode::TooLarge, cause, "Use a streaming command such as sed, through `bash`")
            .with_reason("max-edit-bytes")
    }

    /// Applies a tool's `maxFileBytes` option to the size of the new content.
    pub fn ensure_size(&self, size: usize, limit: Option<u64>) -> Result<()> {
        let Some(limit) = limit.filter(|limit| size as u64 > *limit) else { return Ok(()) };
        let cause =
            format!("{} would be {}, over the limit of {}", self.shown, byte_size(size as u64), byte_size(limit));
        Err(Error::new(ErrorCode::TooLarge, cause, "Split it over several files").with_reason("max-file-bytes"))
    }

    /// The error for a file that has changed since the model read it.
    pub fn stale(&self) -> Error {
        Error::new(
            ErrorCode::Stale,
            format!("{} has changed since it was read", self.shown),
            "Call `read` on it again first",
        )
    }

    /// The error for a binary file where text was to be changed.
    pub fn binary(&self) -> Error {
        let cause = format!("{} is a binary file, and text would damage it", self.shown);
        Error::new(ErrorCode::Binary, cause, "Use a program that knows its format, or delete it first")
    }
}
