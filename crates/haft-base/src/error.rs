use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Codes are stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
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

/// A failure as the model reads it. `cause` and `next` are sentences without their full stop, in which the names of
/// tools and fields stand in backticks.
#[derive(Clone, Debug, Deserialize)]
pub struct Error {
    pub code: ErrorCode,
    pub cause: String,
    pub next: String,
    /// Lines to show below the sentences.
    #[serde(default)]
    pub detail: String,
}

impl Error {
    pub fn new(code: ErrorCode, cause: impl Into<String>, next: impl Into<String>) -> Self {
        Self { code, cause: cause.into(), next: next.into(), detail: String::new() }
    }

    pub fn invalid_input(cause: impl Into<String>, next: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidInput, cause, next)
    }

    /// Words a failed system call on the path that the model knows as `shown`.
    pub fn io(error: &io::Error, shown: &str) -> Self {
        use io::ErrorKind as Kind;
        if let Some(worded) = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            return worded.clone().within(format_args!("Cannot use {shown}"));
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
        Self::new(code, format!("Cannot use {shown}: {error}"), next)
    }

    pub fn with_detail(self, detail: String) -> Self {
        Self { detail, ..self }
    }

    /// Says which part of a larger input failed.
    pub fn within(self, part: impl fmt::Display) -> Self {
        Self { cause: format!("{part}: {}", self.cause), ..self }
    }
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
