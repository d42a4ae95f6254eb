//! Finds the errors that a change to some files has introduced.
//!
//! Most changes leave no error at all. So the new text is checked first, and the server is shown the old text only if
//! there are errors to compare.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use haft_base::Result;
use haft_edit::FileChange;
use haft_fs::Content;
use tracing::debug;

use super::FileDiagnostics;
use super::batch::BatchCheck;
use super::compare::{compare_errors, errors_in};
use super::report::{CheckOutcome, CheckReport, ErrorRows, ReportWriter};
use super::scope::CheckScope;
use crate::deadline::Deadline;
use crate::servers::ServerFinder;
use crate::{Diagnostic, LanguageClient, ServerConfig, Session, SourceText};

/// A changed file that has a server. A text is `None` if there is no file, or it is not text.
pub(super) struct ChangedFile {
    pub path: PathBuf,
    pub server: ServerConfig,
    pub before: Option<Arc<SourceText>>,
    pub after: Option<Arc<SourceText>>,
}

/// A file's diagnostics before the change, with the text that they are about.
struct Baseline {
    diagnostics: Vec<Diagnostic>,
    source: Arc<SourceText>,
}

impl LanguageClient<'_> {
    /// Checks changes that have been made, within `limits.diagnosticsWait`. It never fails: the text says so if a check
    /// could not be done.
    ///
    /// Returns text to append to the tool's result. It starts with a newline, and is empty if no changed file has a
    /// server. `format_note` turns a sentence, which may name tools, into a note on a new line.
    pub fn check_changes(&self, changes: &[FileChange], format_note: &dyn Fn(&str) -> String) -> String {
        let limits = self.project.limits;
        let deadline = Deadline::new(limits.diagnostics_wait, self.project.cancel);
        let writer = ReportWriter { format_note, max_bytes: limits.max_text_bytes / 4 };
        let mut text = String::new();
        for changed in self.group_by_server(changes) {
            let server = &changed[0].server;
            let paths: Vec<_> = changed.iter().map(|file| file.path.as_path()).collect();
            match self.with_session(server, &paths, deadline, |session| self.check_group(session, &changed, deadline)) {
                Ok(outcome) => text += &writer.outcome(&outcome),
                Err(error) => {
                    debug!(server = server.command, code = %error.code, "a change is not checked for errors");
                    text += &writer.failure(&error);
                }
            }
        }
        text
    }

    /// The changed files that may be read and have a server, in one group for each process. No group is empty.
    fn group_by_server(&self, changes: &[FileChange]) -> Vec<Vec<ChangedFile>> {
        let old_contents: HashMap<_, _> = changes.iter().map(|change| (&change.target.real, &change.before)).collect();
        let mut finder = ServerFinder::new(self);
        let mut groups: Vec<Vec<ChangedFile>> = Vec::new();
        for change in changes {
            let path = &change.target.real;
            if !self.project.files.can_read(path) {
                continue;
            }
            let Ok(server) = finder.server_for(path) else { continue };
            // A moved file is compared with what it held at its old path.
            let old_path = change.origin.as_ref().unwrap_or(path);
            let before = old_contents.get(old_path).and_then(|content| source_of(content.as_ref(), path));
            let file =
                ChangedFile { path: path.clone(), server, before, after: source_of(change.after.as_ref(), path) };
            match groups.iter_mut().find(|group| group[0].server.is_same_process(&file.server)) {
                Some(group) => group.push(file),
                None => groups.push(vec![file]),
            }
        }
        groups
    }

    fn check_group(
        &self,
        session: &mut Session,
        changed: &[ChangedFile],
        deadline: Deadline<'_>,
    ) -> Result<CheckOutcome> {
        let CheckScope { files, left_out, rule } = self.choose_scope(session, changed, deadline)?;
        if files.is_empty() {
            return Ok(CheckOutcome::NoFiles);
        }
        let mut checked_count = 0;
        let mut with_errors = Vec::new();
        let unchecked = BatchCheck::new(self, &changed[0].server, &files).run(session, deadline, |file| {
            checked_count += 1;
            if file.diagnostics.iter().any(Diagnostic::is_error) {
                with_errors.push(file);
            }
        })?;
        if checked_count == 0 {
            return Ok(CheckOutcome::NoTextFiles);
        }
        let unchecked: Vec<_> = unchecked.into_iter().flat_map(|group| group.files).chain(left_out).collect();
        if session.server_kind().sees_only_open_projects() {
            refresh_diagnostics(session, &mut with_errors, deadline);
        }
        let baselines = self.baselines(session, changed, &with_errors, deadline);
        Ok(CheckOutcome::Checked(CheckReport {
            rule,
            checked_count,
            unchecked_count: unchecked.len(),
            first_unchecked: unchecked.first().map(|path| self.project.files.display_path(path)),
            missed_errors_note: session.server_kind().missed_errors_note(),
            errors: self.error_rows(&with_errors, &baselines),
        }))
    }

    /// The diagnostics that the files had before the change. A file has no entry if those cannot be learnt.
    fn baselines(
        &self,
        session: &mut Session,
        changed: &[ChangedFile],
        with_errors: &[FileDiagnostics],
        deadline: Deadline<'_>,
    ) -> HashMap<PathBuf, Baseline> {
        let mut baselines = HashMap::new();
        let mut to_ask = Vec::new();
        for FileDiagnostics { path, source, .. } in with_errors {
            let change = changed.iter().find(|file| file.path == *path);
            let is_new_file = change.is_some_and(|file| file.before.is_none());
            let is_only_changed_file = change.is_some() && changed.len() == 1;
            if is_new_file {
                baselines.insert(path.clone(), Baseline { diagnostics: Vec::new(), source: source.clone() });
            } else if is_only_changed_file || session.server_kind().imports_open_text() {
                to_ask.push(path.clone());
            }
        }
        // A server resolves imports on the disk, so it cannot be shown a file that is gone.
        if to_ask.is_empty() || changed.iter().any(|file| file.after.is_none()) {
            return baselines;
        }
        self.send_old_texts(session, changed);
        match session.complete_diagnostics(&to_ask, deadline) {
            Ok(lists) => {
                for (path, diagnostics) in to_ask.into_iter().zip(lists) {
                    if let Some(source) = session.open_source(&path) {
                        baselines.insert(path, Baseline { diagnostics, source });
                    }
                }
            }
            Err(error) => debug!(code = %error.code, "the errors from before a change are unknown"),
        }
        baselines
    }

    /// The next call on the session sends the current texts again.
    fn send_old_texts(&self, session: &mut Session, changed: &[ChangedFile]) {
        let links = session.symlinks(self.project.fs);
        for ChangedFile { path, server, before, .. } in changed {
            let source = before.clone().unwrap_or_else(|| Arc::new(SourceText::new("", path)));
            // A file that imports this one through a link must see the old text too.
            for other_path in links.other_paths(path) {
                session.open_for_check(server, &other_path, source.clone());
            }
            session.open_for_check(server, path, source);
        }
    }

    fn error_rows(&self, with_errors: &[FileDiagnostics], baselines: &HashMap<PathBuf, Baseline>) -> ErrorRows {
        let mut rows = ErrorRows::default();
        for FileDiagnostics { path, source, diagnostics } in with_errors {
            let display_path = self.project.files.display_path(path);
            let to_row = |error: &Diagnostic| error.row(&display_path, source);
            let Some(baseline) = baselines.get(path) else {
                rows.of_unknown_age.extend(diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).map(to_row));
                continue;
            };
            let old_errors = errors_in(&baseline.diagnostics, &baseline.source);
            let comparison = compare_errors(old_errors, errors_in(diagnostics, source));
            rows.introduced.extend(comparison.introduced.into_iter().map(to_row));
            rows.reworded.extend(comparison.reworded.into_iter().map(to_row));
        }
        rows
    }
}

/// Files with no `tsconfig.json` see each other only once they are open, so an early answer can be out of date.
fn refresh_diagnostics(session: &mut Session, files: &mut [FileDiagnostics], deadline: Deadline<'_>) {
    let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
    match session.diagnostics(&paths, deadline) {
        Ok(lists) => {
            for (file, diagnostics) in files.iter_mut().zip(lists) {
                file.diagnostics = diagnostics;
            }
        }
        Err(error) => debug!(code = %error.code, "a second look at the errors failed, so the first one stands"),
    }
}

fn source_of(content: Option<&Content>, path: &Path) -> Option<Arc<SourceText>> {
    match content? {
        Content::File { bytes, .. } => SourceText::decode(bytes, path),
        Content::Link { .. } => None,
    }
}
