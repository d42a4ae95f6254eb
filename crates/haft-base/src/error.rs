//! The error type that every crate returns.

use std::borrow::Cow;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The result of anything whose failure the model reads.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Codes are stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
pub enum ErrorCode {
    InvalidInput,
    NotFound,
    NotAFile,
    Denied,
    TooLarge,
    Binary,
    NotRead,
    Stale,
    NoMatch,
    Ambiguous,
    Overlap,
    Encoding,
    Conflict,
    Corrupt,
    Timeout,
    Aborted,
    Unavailable,
    Unsupported,
    Io,
    Internal,
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A failure as the model reads it.
///
/// `cause` and `next` are sentences without their full stop. The names of tools and fields stand in backticks there,
/// so that a tool with other names can rewrite them.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Error {
    /// The kind of failure.
    pub code: ErrorCode,
    /// A stable kebab-case word that is finer than `code`, such as the rule that refused. Programs match on it, and
    /// never on the sentences.
    #[serde(default)]
    pub reason: Option<Cow<'static, str>>,
    /// What went wrong.
    pub cause: String,
    /// What the model can do about it.
    pub next: String,
    /// Lines to show below the sentences.
    #[serde(default)]
    pub detail: String,
}

impl Error {
    /// An error with no reason and no detail.
    pub fn new(code: ErrorCode, cause: impl Into<String>, next: impl Into<String>) -> Self {
        Self { code, reason: None, cause: cause.into(), next: next.into(), detail: String::new() }
    }

    /// An error with the code [`ErrorCode::InvalidInput`].
    pub fn invalid_input(cause: impl Into<String>, next: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidInput, cause, next)
    }

    /// Describes a failed system call on the path that the model knows as `shown`.
    ///
    /// If `error` wraps an [`Error`], that one's code, reason and next step are kept.
    pub fn io(error: &io::Error, shown: &str) -> Self {
        use io::ErrorKind as Kind;
        if let Some(wrapped) = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            return wrapped.clone().within(format_args!("Cannot use {shown}"));
        }
        let (code, next) = match error.kind() {
            Kind::NotFound => (ErrorCode::NotFound, "Check the path with `ls` or `glob`"),
            Kind::NotADirectory => (ErrorCode::NotFound, "A part of the path is a file; check it with `ls`"),
            Kind::IsADirectory => (ErrorCode::NotAFile, "Name a file inside the folder"),
            Kind::PermissionDenied | Kind::ReadOnlyFilesystem => {
                (ErrorCode::Denied, "Use another path, or ask the user for access")
            }
            Kind::InvalidFilename => (ErrorCode::InvalidInput, "Use a shorter or plainer name"),
            Kind::StorageFull | Kind::QuotaExceeded => (ErrorCode::Io, "Free some space, then try again"),
            _ => (ErrorCode::Io, "Try again, and tell the user if it keeps failing"),
        };
        let reason = system_reason(error).map(Cow::Borrowed);
        Self { reason, ..Self::new(code, format!("Cannot use {shown}: {error}"), next) }
    }

    /// Sets the reason, which must be in kebab case, such as `outside-allow-read`. A released reason never changes.
    pub fn with_reason(self, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Sets the lines to show below the sentences.
    pub fn with_detail(self, detail: String) -> Self {
        Self { detail, ..self }
    }

    /// Says which part of a larger input failed, by putting `part` before the cause.
    pub fn within(self, part: impl fmt::Display) -> Self {
        Self { cause: format!("{part}: {}", self.cause), ..self }
    }
}

/// The reason for a failed system call, if its kind is worth telling apart.
fn system_reason(error: &io::Error) -> Option<&'static str> {
    use io::ErrorKind as Kind;
    let reason = match error.kind() {
        Kind::NotFound => "no-such-path",
        Kind::NotADirectory => "not-a-directory",
        Kind::IsADirectory => "is-a-directory",
        Kind::AlreadyExists => "already-exists",
        Kind::DirectoryNotEmpty => "directory-not-empty",
        Kind::PermissionDenied => "permission-denied",
        Kind::ReadOnlyFilesystem => "read-only-file-system",
        Kind::InvalidFilename => "invalid-file-name",
        Kind::StorageFull => "storage-full",
        Kind::QuotaExceeded => "quota-exceeded",
        Kind::ResourceBusy => "resource-busy",
        _ if is_shortage(error) => "out-of-resources",
        _ => return None,
    };
    Some(reason)
}

/// Whether the process has run out of descriptors or memory. That passes, and says nothing about the file at hand.
pub fn is_shortage(error: &io::Error) -> bool {
    /// `ENFILE` and `EMFILE`, or `ERROR_TOO_MANY_OPEN_FILES` and `ERROR_NO_SYSTEM_RESOURCES`.
    const OUT_OF_DESCRIPTORS: [i32; 2] = if cfg!(windows) { [4, 1450] } else { [23, 24] };
    error.kind() == io::ErrorKind::OutOfMemory
        || error.raw_os_error().is_some_and(|code| OUT_OF_DESCRIPTORS.contains(&code))
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}. {}.", self.cause, self.next)
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_survives_being_wrapped() {
        let refusal = Error::new(ErrorCode::Denied, "It is closed", "Ask").with_reason("deny-read");
        let wrapped = Error::io(&io::Error::other(refusal), "a.txt").within("Edit 2");
        let expected = Error::new(ErrorCode::Denied, "Edit 2: Cannot use a.txt: It is closed", "Ask");
        assert_eq!(wrapped, expected.with_reason("deny-read"));
    }

    #[test]
    fn system_errors_of_one_code_have_different_reasons() {
        let missing = Error::io(&io::ErrorKind::NotFound.into(), "a");
        let below_a_file = Error::io(&io::ErrorKind::NotADirectory.into(), "a/b");
        assert_eq!((missing.code, missing.reason.as_deref()), (ErrorCode::NotFound, Some("no-such-path")));
        assert_eq!((below_a_file.code, below_a_file.reason.as_deref()), (ErrorCode::NotFound, Some("not-a-directory")));
        assert_eq!(Error::io(&io::Error::other("odd"), "a").reason, None);
    }

    #[test]
    fn the_reason_is_optional_in_json() {
        let parse = |json| serde_json::from_str::<Error>(json).unwrap();
        let plain = Error::new(ErrorCode::Io, "a", "b");
        assert_eq!(parse(r#"{"code":"io","cause":"a","next":"b"}"#), plain);
        assert_eq!(parse(r#"{"code":"io","reason":"c","cause":"a","next":"b"}"#), plain.with_reason("c"));
    }
}
