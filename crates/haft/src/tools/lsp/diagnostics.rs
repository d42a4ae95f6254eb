//! The `diagnostics` operation, for one file or for a project.

use haft_base::{Error, ErrorCode, Result, counted, quoted};
use haft_fs::EntryKind;
use haft_lsp::{
    Coverage, Diagnostic, FileDiagnostics, MAX_PROJECT_FILES, Severity, SourceText, UncheckedFiles, UncheckedReason,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::results::ResultWriter;
use super::{Data, LspCall};
use crate::tool::Output;
use crate::tools::wording::one_line;

// A diagnostic in a result's data. Its line and character count from 1.
#[derive(Serialize, JsonSchema)]
pub(super) struct CodeDiagnostic {
    path: String,
    line: usize,
    character: usize,
    severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    message: String,
}

/// Keeps the most severe diagnostics of many files, in bounded memory.
#[derive(Default)]
struct SevereDiagnostics {
    /// Each with its row of text.
    kept: Vec<(CodeDiagnostic, String)>,
    /// How many were added, including those that are not kept.
    total: usize,
}

impl SevereDiagnostics {
    fn add(&mut self, mut found: Vec<Diagnostic>, path: &str, source: &SourceText, limit: usize) {
        self.total += found.len();
        found.sort_by_key(|diagnostic| (diagnostic.severity, diagnostic.position));
        for diagnostic in found.into_iter().take(limit) {
            let row = diagnostic.row(&one_line(path), source);
            let Diagnostic { position, severity, code, message } = diagnostic;
            let (line, character) = source.line_and_column(position);
            self.kept.push((CodeDiagnostic { path: path.to_owned(), line, character, severity, code, message }, row));
        }
        // The list may grow to twice the limit, so that it is not sorted again for every file.
        if self.kept.len() / 2 > limit {
            self.keep_most_severe(limit);
        }
    }

    fn keep_most_severe(&mut self, limit: usize) {
        self.kept.sort_by_key(|(diagnostic, _)| diagnostic.severity);
        self.kept.truncate(limit);
    }

    fn into_output(mut self, writer: ResultWriter<'_>, limit: usize, advice: &str) -> Output<Data> {
        self.keep_most_severe(limit);
        let (diagnostics, rows): (Vec<_>, Vec<_>) = self.kept.into_iter().unzip();
        let text = writer.text(&rows, self.total, "No errors or warnings.", advice);
        let truncated = rows.len() < self.total;
        Output::new(text, Data { diagnostics: Some(diagnostics), truncated, ..Data::default() })
    }
}

impl LspCall<'_> {
    pub(super) fn diagnostics(&self) -> Result<Output<Data>> {
        match self.context.paths().locate_root(self.input.file_path.as_deref())? {
            (_, EntryKind::File) => self.file_diagnostics(),
            _ => self.project_diagnostics(),
        }
    }

    fn file_diagnostics(&self) -> Result<Output<Data>> {
        let (server, file) = self.server_and_file()?;
        let limit = self.context.limits.lsp_results;
        self.client.with_document(&server, &file, |query| {
            let found = query.diagnostics()?;
            let mut writer = ResultWriter::for_answer(self, query.session, found.len())?;
            writer.notes.extend(query.session.server_kind().missed_errors_note().map(str::to_owned));
            let mut diagnostics = SevereDiagnostics::default();
            diagnostics.add(found, &file.shown, query.source, limit);
            Ok(diagnostics.into_output(writer, limit, "Fix these, and ask again."))
        })
    }

    fn project_diagnostics(&self) -> Result<Output<Data>> {
        let limit = self.context.limits.lsp_results;
        let collect = |diagnostics: &mut SevereDiagnostics, file: FileDiagnostics| {
            diagnostics.add(file.diagnostics, &self.context.paths().show(&file.path), &file.source, limit);
        };
        let (by_server, coverage) = self.client.check_project(self.input.file_path.as_deref(), collect)?;
        if coverage.checked_count == 0 {
            return Err(nothing_checked(coverage));
        }
        let mut diagnostics = SevereDiagnostics::default();
        for SevereDiagnostics { kept, total } in by_server {
            diagnostics.kept.extend(kept);
            diagnostics.total += total;
        }
        let unchecked_count: usize = coverage.unchecked.iter().map(|group| group.files.len()).sum();
        let mut writer = ResultWriter::new(self);
        writer.notes = self.coverage_notes(&coverage, unchecked_count);
        let mut output =
            diagnostics.into_output(writer, limit, "Give a folder or a file as `file_path` to see the rest.");
        output.data.checked_files = Some(coverage.checked_count);
        output.data.unchecked_files = Some(unchecked_count);
        Ok(output)
    }

    fn coverage_notes(&self, coverage: &Coverage, unchecked_count: usize) -> Vec<String> {
        let checked_count = coverage.checked_count;
        let mut summary = match unchecked_count {
            0 => format!("Checked {}: all that a language server is set up for.", counted(checked_count, "file")),
            _ => format!("Checked only {checked_count} of {}.", counted(checked_count + unchecked_count, "file")),
        };
        if coverage.has_ignored {
            summary.push_str(" Ignored files were left out.");
        }
        let mut notes = vec![summary];
        notes.extend(coverage.unchecked.iter().map(|group| self.unchecked_note(group)));
        if let Some(first) = coverage.unreadable.first() {
            let paths = counted(coverage.unreadable.len(), "path");
            notes.push(format!("Could not read {paths}, such as {}.", quoted(&self.context.paths().show(first))));
        }
        notes.extend(coverage.missed_errors_notes.iter().map(|sentence| sentence.to_string()));
        notes.dedup();
        notes
    }

    fn unchecked_note(&self, UncheckedFiles { files, reason }: &UncheckedFiles) -> String {
        const ASK_FOR_LESS: &str = "Give a folder as `file_path`.";
        let why = match reason {
            UncheckedReason::TooManyFiles => {
                format!("One call checks {MAX_PROJECT_FILES} files of a language. {ASK_FOR_LESS}")
            }
            UncheckedReason::OutOfTime => format!("The time ran out. {ASK_FOR_LESS}"),
            UncheckedReason::NoAnswer => "Give one as `file_path` to learn why.".to_owned(),
            UncheckedReason::ServerFailed(error) => format!("{}.", error.cause),
        };
        let first = quoted(&self.context.paths().show(&files[0]));
        format!("Not checked: {}, from {first} on. {why}", counted(files.len(), "file"))
    }
}

/// The error of the first server that failed, or else a general one.
fn nothing_checked(coverage: Coverage) -> Error {
    for group in coverage.unchecked {
        if let UncheckedReason::ServerFailed(error) = group.reason {
            return error;
        }
    }
    let cause = "No file here can be checked by a language server";
    Error::new(ErrorCode::Unavailable, cause, "Give a `file_path` to learn why, or run the project's own checker")
}
