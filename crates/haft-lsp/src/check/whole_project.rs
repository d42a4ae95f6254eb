//! Checks every file of a project or a folder that has a server.

use std::path::PathBuf;

use haft_base::Result;
use tracing::debug;

use super::batch::BatchCheck;
use super::{FileDiagnostics, UncheckedFiles, UncheckedReason};
use crate::servers::ServerFinder;
use crate::{FileQuery, LanguageClient, ServerConfig};

/// The most files in one language that a check of a project looks at.
pub const MAX_PROJECT_FILES: usize = 2_000;

/// How far a check of a project went.
#[derive(Default)]
pub struct Coverage {
    /// The number of files that were checked.
    pub checked_count: usize,
    /// The files that have a server set up, and were not checked.
    pub unchecked: Vec<UncheckedFiles>,
    /// Whether an ignore file kept something out of the check.
    pub has_ignored: bool,
    /// Folders and files that could not be listed.
    pub unreadable: Vec<PathBuf>,
    /// Sentences for the model on the errors that the servers never report.
    pub missed_errors_notes: Vec<&'static str>,
}

/// What one server gave.
struct ServerOutcome<Summary> {
    summary: Summary,
    checked_count: usize,
    unchecked: Vec<UncheckedFiles>,
    missed_errors_note: Option<&'static str>,
}

impl LanguageClient<'_> {
    /// Checks the files beneath `folder`, in the order of their paths.
    ///
    /// `summarize` is given each checked file, and keeps what it needs in a `Summary`, so that not all texts stay in
    /// memory. There is one summary for each server, and it starts empty again if that server has to be restarted.
    pub fn check_project<Summary: Default>(
        &self,
        folder: Option<&str>,
        summarize: impl Fn(&mut Summary, FileDiagnostics),
    ) -> Result<(Vec<Summary>, Coverage)> {
        let deadline = self.request_deadline();
        let mut coverage = Coverage::default();
        let mut summaries = Vec::new();
        for (server, files) in self.files_by_server(folder, &mut coverage)? {
            if coverage.checked_count > 0 && deadline.is_running_out() {
                coverage.unchecked.push(UncheckedFiles { files, reason: UncheckedReason::OutOfTime });
                continue;
            }
            let outcome = self.with_session(&server, &[&files[0]], deadline, |session| {
                let mut summary = Summary::default();
                let mut checked_count = 0;
                let unchecked = BatchCheck::new(self, &server, &files).run(session, deadline, |file| {
                    checked_count += 1;
                    summarize(&mut summary, file);
                })?;
                let missed_errors_note = session.server_kind().missed_errors_note();
                Ok(ServerOutcome { summary, checked_count, unchecked, missed_errors_note })
            });
            self.project.cancel.check()?;
            match outcome {
                Ok(outcome) => {
                    summaries.push(outcome.summary);
                    coverage.checked_count += outcome.checked_count;
                    coverage.unchecked.extend(outcome.unchecked);
                    coverage.missed_errors_notes.extend(outcome.missed_errors_note);
                }
                Err(error) => {
                    debug!(server = server.command, code = %error.code, "a check of the project skips one server");
                    coverage.unchecked.push(UncheckedFiles { files, reason: UncheckedReason::ServerFailed(error) });
                }
            }
        }
        Ok((summaries, coverage))
    }

    /// Each server with its files, of which there is at least one. Files that will not be checked go into `coverage`.
    fn files_by_server(
        &self,
        folder: Option<&str>,
        coverage: &mut Coverage,
    ) -> Result<Vec<(ServerConfig, Vec<PathBuf>)>> {
        let mut finder = ServerFinder::new(self);
        let mut groups: Vec<(ServerConfig, Vec<PathBuf>)> = Vec::new();
        for extensions in self.servers.extension_groups() {
            let found = self.project.files.find(&FileQuery::own_files(folder, &extensions))?;
            coverage.has_ignored |= found.has_ignored;
            coverage.unreadable.extend(found.unreadable);
            let mut files = found.files;
            // A search for `.ts` also finds a `.test.ts` that is set up for another server.
            files.retain(|file| self.servers.extension_of(file).is_some_and(|own| extensions.contains(&own)));
            files.sort();
            if files.len() > MAX_PROJECT_FILES {
                let surplus = files.split_off(MAX_PROJECT_FILES);
                coverage.unchecked.push(UncheckedFiles { files: surplus, reason: UncheckedReason::TooManyFiles });
            }
            let mut without_server = Vec::new();
            let mut last_failure = None;
            for file in files {
                match finder.server_for(&file) {
                    Ok(server) => match groups.iter_mut().find(|(known, _)| known.is_same_process(&server)) {
                        Some((_, files)) => files.push(file),
                        None => groups.push((server, vec![file])),
                    },
                    Err(error) => {
                        without_server.push(file);
                        last_failure = Some(error);
                    }
                }
            }
            if let Some(error) = last_failure {
                let reason = UncheckedReason::ServerFailed(error);
                coverage.unchecked.push(UncheckedFiles { files: without_server, reason });
            }
        }
        // The search for each language reports the same unreadable folders.
        coverage.unreadable.sort();
        coverage.unreadable.dedup();
        Ok(groups)
    }
}
