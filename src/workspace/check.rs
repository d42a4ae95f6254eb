//! Tells the model which errors its change has brought in.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use super::Call;
use super::language::source_of;
use crate::base::{Error, ErrorCode, Result, counted};
use crate::edit::FileChange;
use crate::fs::Content;
use crate::lsp::{Patience, Server, Session, Severity, Source, compare};
use crate::naming::Voice;

const MAX_CHANGED_FILES: usize = 20;
/// Files that were changed or asked about lately are the likeliest to use what has changed.
const MAX_OTHER_FILES: usize = 8;
const MAX_ERRORS_SHOWN: usize = 10;

struct Version {
    path: PathBuf,
    before: Option<Arc<Source>>,
    after: Option<Arc<Source>>,
}

#[derive(Default)]
struct Findings {
    rows: Vec<String>,
    /// Of older errors whose words have changed.
    reworded_rows: Vec<String>,
    /// Whether the errors from before the change are not known.
    is_uncompared: bool,
    unchecked_files: usize,
}

impl Call<'_> {
    /// Notes on changes that have been made, each on a new line. Nothing here can fail the call.
    pub(super) fn check_changes(&self, changes: &[FileChange]) -> String {
        let patience = Patience::new(self.limits.diagnostics_wait, self.cancel);
        let note = |(server, versions): (Server, Vec<Version>)| {
            let findings =
                self.with_server(&server, patience, |session| self.compare(session, &server, &versions, patience));
            findings.map_or_else(
                |error| unchecked(self.voice, &error),
                |findings| findings.note(self.voice, self.limits.max_text_bytes / 4),
            )
        };
        self.by_server(changes).into_iter().map(note).collect()
    }

    fn by_server(&self, changes: &[FileChange]) -> Vec<(Server, Vec<Version>)> {
        let language = &self.workspace.language;
        let Some(servers) = language.servers.as_ref().filter(|_| language.checks_edits) else { return Vec::new() };
        let before: HashMap<_, _> = changes.iter().map(|change| (&change.target.real, &change.before)).collect();
        let text = |content: &Option<Content>, file| match content {
            Some(Content::File { bytes, .. }) => source_of(bytes, file),
            _ => None,
        };
        let mut groups: Vec<(Server, Vec<Version>)> = Vec::new();
        for FileChange { target, after, origin, .. } in
            changes.iter().filter(|change| self.policy.can_read(&change.target.real))
        {
            let Ok(server) = self.server_for(servers, &target.real) else { continue };
            let before =
                before.get(origin.as_ref().unwrap_or(&target.real)).and_then(|content| text(content, &target.real));
            let version = Version { path: target.real.clone(), before, after: text(after, &target.real) };
            match groups.iter_mut().find(|(known, _)| *known == server) {
                Some((_, versions)) => versions.push(version),
                None => groups.push((server, vec![version])),
            }
        }
        groups
    }

    /// Most changes leave no error at all, so the server is shown the old text only when there is one.
    fn compare(
        &self,
        session: &mut Session,
        server: &Server,
        versions: &[Version],
        patience: Patience<'_>,
    ) -> Result<Findings> {
        let version_of = |path: &PathBuf| versions.iter().find(|version| version.path == *path);
        let mut others = session.recent_files();
        // A file that is open under a link's name would have its errors told twice.
        others.retain(|path| version_of(path).is_none() && self.fs.resolve(path).is_ok_and(|real| real == *path));
        let mut present = versions.iter().filter_map(|version| Some((version.path.clone(), version.after.clone()?)));
        let mut files: Vec<_> = present.by_ref().take(MAX_CHANGED_FILES).collect();
        files.iter().for_each(|(path, source)| session.open(server, path, source.clone()));
        files.extend(
            others.into_iter().take(MAX_OTHER_FILES).filter_map(|path| Some((path.clone(), session.source(&path)?))),
        );
        if files.is_empty() {
            return Err(Error::new(ErrorCode::Unsupported, "No file is left to check", ""));
        }
        let paths: Vec<_> = files.iter().map(|(path, _)| path.clone()).collect();
        let after = files.into_iter().zip(session.diagnostics(&paths, patience)?);
        session.ensure_finished()?;
        let faulty: Vec<_> = after.filter(|(_, all)| all.iter().any(|one| one.severity == Severity::Error)).collect();

        let existed = |path: &&PathBuf| version_of(path).is_none_or(|version| version.before.is_some());
        let older: Vec<_> = faulty.iter().map(|((path, _), _)| path).filter(existed).cloned().collect();
        let mut findings = Findings { unchecked_files: present.count(), ..Findings::default() };
        let mut before = HashMap::new();
        // A server resolves imports on the disk, so it cannot be shown a file that is gone.
        if !older.is_empty() && versions.iter().any(|version| version.after.is_none()) {
            findings.is_uncompared = true;
        } else if !older.is_empty() {
            for Version { path, before, .. } in versions {
                session.open(server, path, before.clone().unwrap_or_else(|| Arc::new(Source::new("", path))));
            }
            match session.diagnostics(&older, patience) {
                Ok(diagnostics) => before.extend(older.into_iter().zip(diagnostics)),
                Err(_) => findings.is_uncompared = true,
            }
        }
        for ((path, source), after) in faulty {
            let (old_source, old) = (session.source(&path), before.remove(&path).unwrap_or_default());
            let errors = compare((&old, old_source.as_ref().unwrap_or(&source)), (&after, &source));
            findings.rows.extend(errors.introduced.iter().map(|error| error.row(&self.show(&path), &source)));
            findings.reworded_rows.extend(errors.reworded.iter().map(|error| error.row(&self.show(&path), &source)));
        }
        Ok(findings)
    }
}

impl Findings {
    fn note(&self, voice: Voice<'_>, max_bytes: usize) -> String {
        let mut note = match (self.rows.len(), self.is_uncompared) {
            (0, _) => "\nThe language server found no new errors.".to_owned(),
            (count, false) => format!("\nThe change introduced {}:", counted(count, "error")),
            (count, true) => {
                format!("\nThe language server found {}, perhaps older than the change:", counted(count, "error"))
            }
        };
        append_rows(voice, &mut note, &self.rows, max_bytes);
        if !self.reworded_rows.is_empty() {
            let _ =
                write!(note, "\nStill there, in other words, {}:", counted(self.reworded_rows.len(), "older error"));
            append_rows(voice, &mut note, &self.reworded_rows, max_bytes);
        }
        if self.unchecked_files > 0 {
            let _ = write!(note, "\n[{} of the changed files were not checked.]", self.unchecked_files);
        }
        note
    }
}

fn append_rows(voice: Voice<'_>, note: &mut String, rows: &[String], max_bytes: usize) {
    let mut shown = 0;
    for row in rows.iter().take(MAX_ERRORS_SHOWN) {
        if note.len() + row.len() > max_bytes {
            break;
        }
        note.extend(["\n", row]);
        shown += 1;
    }
    if shown < rows.len() {
        note.push_str(&voice.note(&format!("{} more. `lsp` diagnostics gives all of a file.", rows.len() - shown)));
    }
}

fn unchecked(voice: Voice<'_>, error: &Error) -> String {
    match error.code {
        ErrorCode::Aborted | ErrorCode::Unsupported => String::new(),
        ErrorCode::Timeout => {
            voice.note("Not checked for errors: the language server is busy. `lsp` diagnostics waits for it.")
        }
        _ => voice.note(&format!("Not checked for errors. {}.", error.cause)),
    }
}
