//! Language servers.
//!
//! [`Servers`] says which program serves a file. A [`Slot`] keeps one running for all who share a folder and policy,
//! and lends out its [`Session`]. That speaks over a `connection`, keeps the server's `documents` equal to the files,
//! passes on the changes that the `tracker` finds, and waits until the server has caught up before it asks anything.
//! A [`Question`] is about the place that an [`Aim`] names, and [`answers`] and [`Diagnostic`] read what comes back.

mod aim;
pub mod answers;
mod connection;
mod dependents;
mod diagnostics;
mod discovery;
mod documents;
mod frame;
mod handshake;
mod inbox;
mod links;
mod product;
mod question;
mod servers;
mod session;
mod slot;
mod source;
mod tracker;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use url::Url;

pub use aim::Aim;
pub use dependents::{module_name, touched_names};
pub use diagnostics::{Diagnostic, Severity, compare};
pub use discovery::Lookup;
pub use links::Links;
pub use product::Product;
pub use question::{Edits, Question, Relation};
pub use servers::{Server, Servers};
pub use session::{Project, Session};
pub use slot::Slot;
pub use source::{LineBreaks, Position, Source};
pub use tracker::PACKAGE_FOLDERS;

use haft_base::{Cancel, Error, ErrorCode, Result};

/// How often a wait looks whether it was aborted, or the server has gone quiet.
const PULSE: Duration = Duration::from_millis(10);
/// A server that does nothing for this long is taken to have nothing to say.
const SILENCE: Duration = Duration::from_secs(5);

/// How long a caller will wait.
#[derive(Clone, Copy)]
pub struct Patience<'a> {
    since: Instant,
    time: Duration,
    silence: Duration,
    cancel: &'a Cancel,
}

impl<'a> Patience<'a> {
    pub fn new(milliseconds: u64, cancel: &'a Cancel) -> Self {
        Self { since: Instant::now(), time: Duration::from_millis(milliseconds), silence: SILENCE, cancel }
    }

    /// For a caller that would rather ask at once than wait for diagnostics that may never come.
    pub fn brisk(self) -> Self {
        Self { silence: (SILENCE / 10).min(self.time / 4), ..self }
    }

    /// Whether no further step should be begun, so that the last one can still end in time.
    pub fn is_running_out(&self) -> bool {
        self.since.elapsed() > self.time / 3 * 2
    }

    fn is_half_over(&self) -> bool {
        self.since.elapsed() > self.time / 2
    }

    fn is_over(&self) -> bool {
        self.since.elapsed() > self.time
    }

    fn check(&self) -> Result<()> {
        self.cancel.check()?;
        if self.is_over() {
            let cause = format!("The language server did not answer within {} ms", self.time.as_millis());
            return Err(Error::new(
                ErrorCode::Timeout,
                cause,
                "It may still be loading the project: ask again, or use `grep`",
            ));
        }
        Ok(())
    }
}

pub fn uri_of(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

/// `None` for what is not a file, such as a class inside an archive.
pub fn path_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}
