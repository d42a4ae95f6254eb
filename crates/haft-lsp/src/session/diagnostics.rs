//! Gets a file's current diagnostics from a server, in whichever way that server gives them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use haft_base::{Error, ErrorCode, Result};

use super::documents::OpenDocument;
use super::{QUIET_TIME, Session};
use crate::deadline::Deadline;
use crate::protocol::handshake::ServerTraits;
use crate::protocol::inbox::Inbox;
use crate::protocol::requests;
use crate::{Diagnostic, ServerKind};

/// Like [`QUIET_TIME`], for a server that does not say which version of a file its diagnostics are for.
const QUIET_TIME_WITHOUT_VERSION: Duration = Duration::from_millis(300);

/// How a server gives diagnostics.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DiagnosticsMode {
    /// It publishes them when it sees fit.
    Push,
    /// It answers `textDocument/diagnostic`.
    Pull,
    /// typescript-language-server publishes late, in parts and with no version. So its tsserver is asked directly.
    Tsserver,
}

impl DiagnosticsMode {
    pub fn of(traits: &ServerTraits) -> Self {
        if traits.kind == ServerKind::Tsserver {
            Self::Tsserver
        } else if traits.has_pull_diagnostics {
            Self::Pull
        } else {
            Self::Push
        }
    }
}

/// What a server has published for a set of files.
pub(super) enum Publication {
    /// One list for each file.
    Complete(Vec<Vec<Diagnostic>>),
    /// The server has said nothing about the current text of one of the files.
    Silent,
}

/// What a server has published for the current text of one file.
enum FileState<'a> {
    /// More may come.
    Pending,
    /// Nothing has come, and nothing more is expected.
    Silent,
    Current(&'a [Diagnostic]),
}

impl Session {
    /// Whether the server publishes diagnostics when it sees fit, and cannot be asked for them.
    pub(crate) fn pushes_diagnostics(&self) -> bool {
        self.diagnostics_mode == DiagnosticsMode::Push
    }

    /// One list of diagnostics for each of these open files. They may be incomplete if the server is still busy.
    pub(crate) fn diagnostics(&mut self, paths: &[PathBuf], deadline: Deadline<'_>) -> Result<Vec<Vec<Diagnostic>>> {
        if !self.pushes_diagnostics() {
            return paths.iter().map(|path| self.pull_diagnostics(path, deadline)).collect();
        }
        match self.wait_for_final_publication(paths, deadline)? {
            Publication::Complete(lists) => Ok(lists),
            Publication::Silent => {
                let next = "Run the project's own checker through `bash`";
                Err(Error::new(ErrorCode::Unsupported, "The language server reports nothing on the file", next))
            }
        }
    }

    /// Like [`Self::diagnostics`], but fails with `timeout` if the server is still busy.
    pub(crate) fn complete_diagnostics(
        &mut self,
        paths: &[PathBuf],
        deadline: Deadline<'_>,
    ) -> Result<Vec<Vec<Diagnostic>>> {
        let lists = self.diagnostics(paths, deadline)?;
        self.ensure_answer_complete()?;
        Ok(lists)
    }

    fn pull_diagnostics(&mut self, path: &Path, deadline: Deadline<'_>) -> Result<Vec<Diagnostic>> {
        self.wait_for_project(path, deadline)?;
        if self.diagnostics_mode == DiagnosticsMode::Tsserver {
            return self.tsserver_diagnostics(path, deadline);
        }
        let answer = self.request_when_idle(&requests::diagnostics(path), deadline)?;
        Ok(Diagnostic::from_report(&answer))
    }

    /// pyright publishes what it has so far for files that it has yet to check, and says only afterwards that it is at
    /// work. A pause does not show that nothing follows, but the response to a later request does.
    fn wait_for_final_publication(&mut self, paths: &[PathBuf], deadline: Deadline<'_>) -> Result<Publication> {
        loop {
            let publication = self.wait_for_published(paths, deadline)?;
            if self.unfinished_task.is_some() {
                return Ok(publication);
            }
            let asked_at = Instant::now();
            self.connection.round_trip(deadline)?;
            if self.connection.inbox().is_quiet_for(asked_at.elapsed() + QUIET_TIME) {
                return Ok(publication);
            }
        }
    }

    /// Waits until the server has published for the current text of each open file, or has stayed silent for long.
    pub(super) fn wait_for_published(&mut self, paths: &[PathBuf], deadline: Deadline<'_>) -> Result<Publication> {
        for path in paths {
            self.documents.resend_if_project_changed(&self.connection, path);
        }
        self.connection.wait_for(deadline, |inbox| {
            let mut lists = Vec::new();
            let mut is_any_silent = false;
            for path in paths {
                match file_state(inbox, path, self.documents.get(path)?, deadline) {
                    FileState::Pending => return None,
                    FileState::Silent => is_any_silent = true,
                    FileState::Current(diagnostics) => lists.push(diagnostics),
                }
            }
            self.unfinished_task = inbox.running_task().map(str::to_owned);
            if is_any_silent {
                return Some(Publication::Silent);
            }
            Some(Publication::Complete(lists.into_iter().map(<[Diagnostic]>::to_vec).collect()))
        })
    }
}

fn file_state<'a>(inbox: &'a Inbox, path: &Path, document: &OpenDocument, deadline: Deadline<'_>) -> FileState<'a> {
    let silence_timeout = deadline.silence_timeout();
    let is_silent = document.sent_at.elapsed() > silence_timeout && inbox.is_quiet_for(silence_timeout);
    // A server that is still busy after half of the deadline is not waited for any longer.
    let has_given_up = inbox.running_task().is_some() && deadline.is_half_over();
    let is_settled = |quiet_time| has_given_up || inbox.is_quiet_for(quiet_time);
    if let Some(published) = inbox.published(path) {
        let is_current = match published.version {
            Some(version) => version == i64::from(document.version) && is_settled(QUIET_TIME),
            // A server that gives no versions may publish nothing if the diagnostics are still the same.
            None => is_silent || (published.received_at > document.sent_at && is_settled(QUIET_TIME_WITHOUT_VERSION)),
        };
        if is_current {
            return FileState::Current(&published.diagnostics);
        }
    }
    if is_silent { FileState::Silent } else { FileState::Pending }
}
