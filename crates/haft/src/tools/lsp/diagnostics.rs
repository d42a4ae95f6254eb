//! The `diagnostics` operation, for one file or for a project.

use schemars::JsonSchema;
use serde::Serialize;

use super::findings::Findings;
use super::{Asking, Data};
use crate::tool::Output;
use crate::tools::wording::one_line;
use crate::workspace::language::{Coverage, Diagnosed, Gap, GapReason, MAX_PROJECT_FILES};
use haft_base::{Error, ErrorCode, Result, counted, quoted};
use haft_fs::Kind;
use haft_lsp::{Diagnostic, Severity, Source};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CodeDiagnostic")]
pub struct Problem {
    path: String,
    line: usize,
    character: usize,
    severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    message: String,
}

/// The most severe diagnostics so far, each with its row of text.
#[derive(Default)]
struct Problems {
    kept: Vec<(Problem, String)>,
    total: usize,
}

impl Problems {
    fn add(&mut self, mut found: Vec<Diagnostic>, path: &str, source: &Source, limit: usize) {
        self.total += found.len();
        found.sort_by_key(|diagnostic| (diagnostic.severity, diagnostic.position));
        for diagnostic in found.into_iter().take(limit) {
            let row = diagnostic.row(&one_line(path), source);
            let Diagnostic { position, severity, code, message } = diagnostic;
            let (line, character) = source.line_and_column(position);
            self.kept.push((Problem { path: path.to_owned(), line, character, severity, code, message }, row));
        }
        if self.kept.len() / 2 > limit {
            self.keep_most_severe(limit);
        }
    }

    fn keep_most_severe(&mut self, limit: usize) {
        self.kept.sort_by_key(|(problem, _)| problem.severity);
        self.kept.truncate(limit);
    }

    fn into_output(mut self, findings: Findings<'_>, limit: usize, advice: &str) -> Output<Data> {
        self.keep_most_severe(limit);
        let (problems, rows): (Vec<_>, Vec<_>) = self.kept.into_iter().unzip();
        let text = findings.text(&rows, self.total, "No errors or warnings.", advice);
        Output::new(text, Data { diagnostics: Some(problems), truncated: rows.len() < self.total, ..Data::default() })
    }
}

impl Asking<'_> {
    pub fn diagnostics(&self) -> Result<Output<Data>> {
        match self.call.locate_root(self.input.file_path.as_deref())? {
            (_, Kind::File) => self.file_diagnostics(),
            _ => self.project_diagnostics(),
        }
    }

    fn file_diagnostics(&self) -> Result<Output<Data>> {
        let (server, file) = self.file()?;
        let limit = self.call.limits.lsp_results;
        self.call.question(&server, &file, |question| {
            let found = question.session.diagnostics(std::slice::from_ref(&file.real), question.patience)?.concat();
            let mut findings = Findings::of(self.call, question.session, found.len())?;
            findings.notes.extend(question.session.product().blind_spot().map(str::to_owned));
            let mut problems = Problems::default();
            problems.add(found, &file.shown, question.source, limit);
            Ok(problems.into_output(findings, limit, "Fix these, and ask again."))
        })
    }

    fn project_diagnostics(&self) -> Result<Output<Data>> {
        let call = self.call;
        let limit = call.limits.lsp_results;
        let collect = |problems: &mut Problems, file: Diagnosed| {
            problems.add(file.diagnostics, &call.show(&file.path), &file.source, limit);
        };
        let (by_server, coverage) = call.check_project(self.servers, self.input.file_path.as_deref(), collect)?;
        if coverage.checked == 0 {
            return Err(nothing_checked(coverage));
        }
        let mut problems = Problems::default();
        for Problems { kept, total } in by_server {
            problems.kept.extend(kept);
            problems.total += total;
        }
        let unchecked: usize = coverage.gaps.iter().map(|gap| gap.files.len()).sum();
        let mut findings = Findings::new(call);
        findings.notes = self.coverage_notes(&coverage, unchecked);
        let mut output =
            problems.into_output(findings, limit, "Give a folder or a file as `file_path` to see the rest.");
        output.data.checked_files = Some(coverage.checked);
        output.data.unchecked_files = Some(unchecked);
        Ok(output)
    }

    fn coverage_notes(&self, coverage: &Coverage, unchecked: usize) -> Vec<String> {
        let mut summary = match unchecked {
            0 => format!("Checked {}: all that a language server is set up for.", counted(coverage.checked, "file")),
            _ => format!("Checked only {} of {}.", coverage.checked, counted(coverage.checked + unchecked, "file")),
        };
        if coverage.has_ignored {
            summary.push_str(" Ignored files were left out.");
        }
        let mut notes = vec![summary];
        notes.extend(coverage.gaps.iter().map(|gap| self.gap_note(gap)));
        if let Some(first) = coverage.unreadable.first() {
            let paths = counted(coverage.unreadable.len(), "path");
            notes.push(format!("Could not read {paths}, such as {}.", quoted(&self.call.show(first))));
        }
        notes.extend(coverage.blind_spots.iter().map(|sentence| sentence.to_string()));
        notes.dedup();
        notes
    }

    fn gap_note(&self, Gap { files, reason }: &Gap) -> String {
        const NARROWER: &str = "Give a folder as `file_path`.";
        let why = match reason {
            GapReason::TooManyFiles => format!("One call checks {MAX_PROJECT_FILES} files of a language. {NARROWER}"),
            GapReason::OutOfTime => format!("The time ran out. {NARROWER}"),
            GapReason::NoAnswer => "Give one as `file_path` to learn why.".to_owned(),
            GapReason::ServerFailed(error) => format!("{}.", error.cause),
        };
        format!("Not checked: {}, from {} on. {why}", counted(files.len(), "file"), quoted(&self.call.show(&files[0])))
    }
}

fn nothing_checked(coverage: Coverage) -> Error {
    let failure = coverage.gaps.into_iter().find_map(|gap| match gap.reason {
        GapReason::ServerFailed(error) => Some(error),
        _ => None,
    });
    failure.unwrap_or_else(|| {
        let cause = "No file here can be checked by a language server";
        Error::new(ErrorCode::Unavailable, cause, "Give a `file_path` to learn why, or run the project's own checker")
    })
}
