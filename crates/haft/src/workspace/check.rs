//! Tells the model which errors its change has brought in, and how far the check looked.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use super::Call;
use super::language::{CheckScope, Diagnosed, Extent, ServerFinder, Survey, Version, source_of};
use crate::naming::Voice;
use haft_base::{Error, ErrorCode, Result, counted, quoted};
use haft_edit::FileChange;
use haft_fs::Content;
use haft_lsp::{Diagnostic, Patience, Servers, Session, Severity, Source, compare};

const MAX_ERRORS_SHOWN: usize = 10;
const MAX_NAMES_SHOWN: usize = 4;

#[derive(Default)]
struct Findings {
    rows: Vec<String>,
    /// Of older errors whose words have changed.
    reworded_rows: Vec<String>,
    /// Of errors in files for which those from before the change are not known.
    uncompared_rows: Vec<String>,
    /// Whether files that may be affected were not checked.
    is_incomplete: bool,
}

/// A file's diagnostics before the change, with the text that they are about.
type Earlier = HashMap<PathBuf, (Vec<Diagnostic>, Arc<Source>)>;

impl Call<'_> {
    /// Notes on changes that have been made, each on a new line. Nothing here can fail the call.
    pub(super) fn check_changes(&self, changes: &[FileChange]) -> String {
        let language = &self.workspace.language;
        let Some(servers) = language.servers.as_ref().filter(|_| language.checks_edits) else { return String::new() };
        let patience = Patience::new(self.limits.diagnostics_wait, self.cancel);
        let note = |versions: Vec<Version>| {
            let paths: Vec<_> = versions.iter().map(|version| version.path.as_path()).collect();
            let check = |session: &mut Session| self.check_on(servers, session, &versions, patience);
            self.with_server(&versions[0].server, &paths, patience, check)
                .unwrap_or_else(|error| unchecked(self.voice, &error))
        };
        self.by_process(servers, changes).into_iter().map(note).collect()
    }

    /// No group is empty.
    fn by_process(&self, servers: &Servers, changes: &[FileChange]) -> Vec<Vec<Version>> {
        let before: HashMap<_, _> = changes.iter().map(|change| (&change.target.real, &change.before)).collect();
        let text = |content: &Option<Content>, file| match content {
            Some(Content::File { bytes, .. }) => source_of(bytes, file),
            _ => None,
        };
        let mut finder = ServerFinder::new(self, servers);
        let mut groups: Vec<Vec<Version>> = Vec::new();
        for FileChange { target, after, origin, .. } in
            changes.iter().filter(|change| self.policy.can_read(&change.target.real))
        {
            let Ok(server) = finder.server_for(&target.real) else { continue };
            let before =
                before.get(origin.as_ref().unwrap_or(&target.real)).and_then(|content| text(content, &target.real));
            let version = Version { path: target.real.clone(), server, before, after: text(after, &target.real) };
            match groups.iter_mut().find(|group| group[0].server.is_same_process(&version.server)) {
                Some(group) => group.push(version),
                None => groups.push(vec![version]),
            }
        }
        groups
    }

    fn check_on(
        &self,
        servers: &Servers,
        session: &mut Session,
        versions: &[Version],
        patience: Patience<'_>,
    ) -> Result<String> {
        let CheckScope { files, left_out, extent } = self.scope_of_check(servers, session, versions, patience)?;
        if files.is_empty() {
            return Ok(String::new());
        }
        let (mut checked, mut faulty) = (0, Vec::new());
        let gaps = Survey::new(self, servers, &versions[0].server, &files).run(session, patience, |file| {
            checked += 1;
            if file.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
                faulty.push(file);
            }
        })?;
        if checked == 0 {
            return Ok(self.voice.note("Not checked for errors: the files are not text, or are too large."));
        }
        let left_out: Vec<_> = gaps.into_iter().flat_map(|gap| gap.files).chain(left_out).collect();
        let mut note = self.extent_note(checked, &extent, &left_out);
        note.extend(session.product().blind_spot().map(|sentence| self.voice.note(sentence)));
        let findings =
            Findings { is_incomplete: !left_out.is_empty(), ..self.compare(session, versions, faulty, patience) };
        findings.append_to(&mut note, self.voice, self.limits.max_text_bytes / 4);
        Ok(note)
    }

    fn extent_note(&self, checked: usize, extent: &Extent, left_out: &[PathBuf]) -> String {
        let wanted = match extent {
            Extent::Project => "all in this language that are not ignored".to_owned(),
            Extent::Mentions(words) => {
                let shown: Vec<_> = words.iter().take(MAX_NAMES_SHOWN).map(|word| quoted(word)).collect();
                let more = if words.len() > shown.len() { " and the like" } else { "" };
                format!("what changed and what mentions {}{more}", shown.join(" or "))
            }
        };
        let mut text = match left_out.first() {
            None => format!("Checked {}: {wanted}.", counted(checked, "file")),
            Some(first) => format!(
                "Checked only {checked} of {}: {wanted}. The first that was not checked is {}.",
                counted(checked + left_out.len(), "file"),
                quoted(&self.show(first))
            ),
        };
        if !left_out.is_empty() || !matches!(extent, Extent::Project) {
            text.push_str(" `lsp` diagnostics with no file checks the project.");
        }
        self.voice.note(&text)
    }

    fn compare(
        &self,
        session: &mut Session,
        versions: &[Version],
        mut faulty: Vec<Diagnosed>,
        patience: Patience<'_>,
    ) -> Findings {
        // Files with no tsconfig.json see each other once they are open, so an early answer can be out of date.
        if session.product().sees_only_open_projects() {
            let paths: Vec<_> = faulty.iter().map(|file| file.path.clone()).collect();
            for (file, diagnostics) in faulty.iter_mut().zip(session.diagnostics(&paths, patience).unwrap_or_default())
            {
                file.diagnostics = diagnostics;
            }
        }
        let earlier = self.earlier_diagnostics(session, versions, &faulty, patience);
        let mut findings = Findings::default();
        for Diagnosed { path, source, diagnostics } in &faulty {
            let row = |error: &Diagnostic| error.row(&self.show(path), source);
            match earlier.get(path) {
                Some((old, old_source)) => {
                    let errors = compare((old, old_source), (diagnostics, source));
                    findings.rows.extend(errors.introduced.iter().map(row));
                    findings.reworded_rows.extend(errors.reworded.iter().map(row));
                }
                None => {
                    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
                    findings.uncompared_rows.extend(errors.map(row));
                }
            }
        }
        findings
    }

    /// Has no entry for a file whose earlier diagnostics cannot be learnt. Most changes leave no error at all, so the
    /// server is shown the old text only when there is one.
    fn earlier_diagnostics(
        &self,
        session: &mut Session,
        versions: &[Version],
        faulty: &[Diagnosed],
        patience: Patience<'_>,
    ) -> Earlier {
        let mut earlier = Earlier::new();
        let mut to_ask = Vec::new();
        for Diagnosed { path, source, .. } in faulty {
            match versions.iter().find(|version| version.path == *path) {
                Some(Version { before: None, .. }) => drop(earlier.insert(path.clone(), (Vec::new(), source.clone()))),
                Some(_) if versions.len() == 1 => to_ask.push(path.clone()),
                _ if session.product().imports_open_text() => to_ask.push(path.clone()),
                _ => {}
            }
        }
        // A server resolves imports on the disk, so it cannot be shown a file that is gone.
        if to_ask.is_empty() || versions.iter().any(|version| version.after.is_none()) {
            return earlier;
        }
        let links = session.links(self.fs);
        for Version { path, server, before, .. } in versions {
            let source = before.clone().unwrap_or_else(|| Arc::new(Source::new("", path)));
            // Whoever imports the file through a link must see the old text too.
            for name in links.other_names(path).iter().chain([path]) {
                session.open_to_check(server, name, source.clone());
            }
        }
        let answer = session.diagnostics(&to_ask, patience);
        let lists = answer.and_then(|lists| session.ensure_finished().map(|()| lists)).unwrap_or_default();
        for (path, diagnostics) in to_ask.into_iter().zip(lists) {
            earlier.extend(session.source(&path).map(|source| (path, (diagnostics, source))));
        }
        earlier
    }
}

impl Findings {
    fn append_to(&self, note: &mut String, voice: Voice<'_>, max_bytes: usize) {
        if !self.rows.is_empty() {
            let _ = write!(note, "\nThe change introduced {}:", counted(self.rows.len(), "error"));
            append_rows(voice, note, &self.rows, max_bytes);
        }
        if !self.uncompared_rows.is_empty() {
            let errors = counted(self.uncompared_rows.len(), "error");
            let _ = write!(note, "\nThe language server found {errors}, perhaps older than the change:");
            append_rows(voice, note, &self.uncompared_rows, max_bytes);
        }
        if self.rows.is_empty() && self.uncompared_rows.is_empty() {
            note.push_str("\nThe language server found no new errors");
            note.push_str(if self.is_incomplete { " in those that it checked. The rest may have some." } else { "." });
        }
        if !self.reworded_rows.is_empty() {
            let _ =
                write!(note, "\nStill there, in other words, {}:", counted(self.reworded_rows.len(), "older error"));
            append_rows(voice, note, &self.reworded_rows, max_bytes);
        }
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
        note.push_str(&voice.note(&format!("{} more. `lsp` diagnostics lists them.", rows.len() - shown)));
    }
}

fn unchecked(voice: Voice<'_>, error: &Error) -> String {
    match error.code {
        ErrorCode::Aborted => String::new(),
        ErrorCode::Timeout => {
            voice.note("Not checked for errors: the language server is busy. `lsp` diagnostics waits for it.")
        }
        _ => voice.note(&format!("Not checked for errors. {}.", error.cause)),
    }
}
