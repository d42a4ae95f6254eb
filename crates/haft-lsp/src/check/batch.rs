//! Asks one server for the diagnostics of many files, as far as the time allows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use haft_base::{Error, ErrorCode, Result};
use tracing::debug;

use crate::deadline::Deadline;
use crate::{Diagnostic, LanguageClient, ServerConfig, Session, SourceText};

/// The most files that a check keeps open on the server.
pub(super) const MAX_OPEN_FILES: usize = 60;
/// A server that pushes diagnostics pauses before each round, so it is given several files at once. The first batch is
/// small, so that the most important files are done early.
const FIRST_BATCH_FILES: usize = 10;
const LATER_BATCH_FILES: usize = 50;

/// A file that was checked.
pub struct FileDiagnostics {
    /// Its real path.
    pub path: PathBuf,
    /// The text that the diagnostics are about.
    pub source: Arc<SourceText>,
    /// Empty if the server found nothing.
    pub diagnostics: Vec<Diagnostic>,
}

/// Files that were not checked, all for the same reason.
pub struct UncheckedFiles {
    /// Their real paths. There is at least one.
    pub files: Vec<PathBuf>,
    /// Why they were not checked.
    pub reason: UncheckedReason,
}

/// Why files were not checked.
pub enum UncheckedReason {
    /// Their language has more than [`crate::MAX_PROJECT_FILES`] files.
    TooManyFiles,
    /// The time ran out before their turn.
    OutOfTime,
    /// They are not text, or are too large, or the server said nothing about them.
    NoAnswer,
    /// Their server is not installed, or failed.
    ServerFailed(Error),
}

/// A check of a list of files, with how far it has come.
pub(super) struct BatchCheck<'a> {
    client: &'a LanguageClient<'a>,
    server: &'a ServerConfig,
    paths: &'a [PathBuf],
    /// The index of the first path that has not had its turn.
    next_index: usize,
    is_out_of_time: bool,
    /// The files that had their turn and got no answer.
    unanswered: Vec<PathBuf>,
    last_failure: Option<Error>,
}

impl<'a> BatchCheck<'a> {
    /// `paths` are real, and the most important come first.
    pub fn new(client: &'a LanguageClient<'a>, server: &'a ServerConfig, paths: &'a [PathBuf]) -> Self {
        Self { client, server, paths, next_index: 0, is_out_of_time: false, unanswered: Vec::new(), last_failure: None }
    }

    /// Calls `on_file` for each file that is checked, and returns the others. If the server answered for no file at
    /// all, this fails with the server's last error.
    pub fn run(
        mut self,
        session: &mut Session,
        deadline: Deadline<'_>,
        mut on_file: impl FnMut(FileDiagnostics),
    ) -> Result<Vec<UncheckedFiles>> {
        while self.next_index < self.paths.len() && !self.is_out_of_time {
            for file in self.check_next_batch(session, deadline)? {
                on_file(file);
            }
            self.is_out_of_time |= deadline.is_running_out();
        }
        let has_checked_nothing = self.unanswered.len() == self.next_index;
        if has_checked_nothing && let Some(failure) = self.last_failure {
            return Err(failure);
        }
        let mut unchecked = Vec::new();
        let unreached = &self.paths[self.next_index..];
        if !unreached.is_empty() {
            debug!(files = unreached.len(), "a check for errors ran out of time, and skips some files");
            unchecked.push(UncheckedFiles { files: unreached.to_vec(), reason: UncheckedReason::OutOfTime });
        }
        if !self.unanswered.is_empty() {
            unchecked.push(UncheckedFiles { files: self.unanswered, reason: UncheckedReason::NoAnswer });
        }
        Ok(unchecked)
    }

    fn check_next_batch(&mut self, session: &mut Session, deadline: Deadline<'_>) -> Result<Vec<FileDiagnostics>> {
        let batch_size = if !session.pushes_diagnostics() {
            1
        } else if self.next_index == 0 {
            FIRST_BATCH_FILES
        } else {
            LATER_BATCH_FILES
        };
        let end = self.paths.len().min(self.next_index + batch_size);
        let mut opened = Vec::new();
        let mut skipped = Vec::new();
        for index in self.next_index..end {
            let path = &self.paths[index];
            match self.open(session, path) {
                Some(source) => opened.push((path.clone(), source)),
                None => skipped.push(path.clone()),
            }
            if index >= MAX_OPEN_FILES {
                session.close_after_check(&self.paths[index - MAX_OPEN_FILES]);
            }
        }
        let opened_paths: Vec<_> = opened.iter().map(|(path, _)| path.clone()).collect();
        let lists = match session.complete_diagnostics(&opened_paths, deadline) {
            Ok(lists) => lists,
            Err(error) if error.code == ErrorCode::Timeout => {
                self.is_out_of_time = true;
                self.last_failure = Some(error);
                return Ok(Vec::new());
            }
            Err(error) if matches!(error.code, ErrorCode::Unsupported | ErrorCode::InvalidInput) => {
                debug!(files = opened_paths.len(), code = %error.code, "a language server gave no diagnostics");
                skipped.extend(opened_paths);
                self.last_failure = Some(error);
                Vec::new()
            }
            Err(error) => return Err(error),
        };
        self.next_index = end;
        self.unanswered.extend(skipped);
        let checked = opened.into_iter().zip(lists);
        Ok(checked.map(|((path, source), diagnostics)| FileDiagnostics { path, source, diagnostics }).collect())
    }

    /// The text that the server now has for the file. `None` if the file cannot be opened.
    fn open(&self, session: &mut Session, path: &Path) -> Option<Arc<SourceText>> {
        if session.open_source(path).is_none() {
            let server = self.client.servers.config_on(self.server, path)?;
            let source = self.client.project.try_read_source(path)?;
            session.open_for_check(server, path, source);
        }
        session.open_source(path)
    }
}
