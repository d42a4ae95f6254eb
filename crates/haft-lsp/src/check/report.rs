//! Tells the model which errors its change has introduced, and how far the check looked.

use haft_base::{Error, ErrorCode, counted, quoted};

use super::scope::ScopeRule;

const MAX_ERRORS_SHOWN: usize = 10;
const MAX_NAMES_SHOWN: usize = 4;

/// How one server's check of a change ended.
pub(super) enum CheckOutcome {
    /// There was no file to check, as when the only file was deleted.
    NoFiles,
    /// None of the files could be opened.
    NoTextFiles,
    Checked(CheckReport),
}

pub(super) struct CheckReport {
    pub rule: ScopeRule,
    pub checked_count: usize,
    /// The number of files that may be affected and were not checked.
    pub unchecked_count: usize,
    /// The first of those, as results name it.
    pub first_unchecked: Option<String>,
    pub missed_errors_note: Option<&'static str>,
    pub errors: ErrorRows,
}

/// Errors as text, one row for each.
#[derive(Default)]
pub(super) struct ErrorRows {
    pub introduced: Vec<String>,
    /// Older errors whose words have changed.
    pub reworded: Vec<String>,
    /// Errors in files whose errors before the change are not known.
    pub of_unknown_age: Vec<String>,
}

pub(super) struct ReportWriter<'a> {
    /// Turns a sentence into a note on a new line. It must never be given text from a file or a server's diagnostics.
    pub format_note: &'a dyn Fn(&str) -> String,
    /// No row is added past this size.
    pub max_bytes: usize,
}

impl ReportWriter<'_> {
    pub fn outcome(&self, outcome: &CheckOutcome) -> String {
        match outcome {
            CheckOutcome::NoFiles => String::new(),
            CheckOutcome::NoTextFiles => self.note("Not checked for errors: the files are not text, or are too large."),
            CheckOutcome::Checked(report) => self.report(report),
        }
    }

    pub fn failure(&self, error: &Error) -> String {
        match error.code {
            ErrorCode::Aborted => String::new(),
            ErrorCode::Timeout => {
                self.note("Not checked for errors: the language server is busy. `lsp` diagnostics waits for it.")
            }
            _ => self.note(&format!("Not checked for errors. {}.", error.cause)),
        }
    }

    fn report(&self, report: &CheckReport) -> String {
        let mut text = self.note(&describe_coverage(report));
        if let Some(sentence) = report.missed_errors_note {
            text += &self.note(sentence);
        }
        let ErrorRows { introduced, reworded, of_unknown_age } = &report.errors;
        if !introduced.is_empty() {
            text += &format!("\nThe change introduced {}:", counted(introduced.len(), "error"));
            self.append_rows(&mut text, introduced);
        }
        if !of_unknown_age.is_empty() {
            let errors = counted(of_unknown_age.len(), "error");
            text += &format!("\nThe language server found {errors}, perhaps older than the change:");
            self.append_rows(&mut text, of_unknown_age);
        }
        if introduced.is_empty() && of_unknown_age.is_empty() {
            text += "\nThe language server found no new errors";
            text += if report.unchecked_count > 0 { " in those that it checked. The rest may have some." } else { "." };
        }
        if !reworded.is_empty() {
            text += &format!("\nStill there, in other words, {}:", counted(reworded.len(), "older error"));
            self.append_rows(&mut text, reworded);
        }
        text
    }

    fn append_rows(&self, text: &mut String, rows: &[String]) {
        let mut shown_count = 0;
        for row in rows.iter().take(MAX_ERRORS_SHOWN) {
            if text.len() + row.len() > self.max_bytes {
                break;
            }
            text.push('\n');
            text.push_str(row);
            shown_count += 1;
        }
        if shown_count < rows.len() {
            text.push_str(&self.note(&format!("{} more. `lsp` diagnostics lists them.", rows.len() - shown_count)));
        }
    }

    fn note(&self, sentence: &str) -> String {
        (self.format_note)(sentence)
    }
}

fn describe_coverage(report: &CheckReport) -> String {
    let wanted = match &report.rule {
        ScopeRule::WholeProject => "all in this language that are not ignored".to_owned(),
        ScopeRule::Mentions(words) => {
            let shown: Vec<_> = words.iter().take(MAX_NAMES_SHOWN).map(|word| quoted(word)).collect();
            let more = if words.len() > shown.len() { " and the like" } else { "" };
            format!("what changed and what mentions {}{more}", shown.join(" or "))
        }
    };
    let checked_count = report.checked_count;
    let mut text = match &report.first_unchecked {
        None => format!("Checked {}: {wanted}.", counted(checked_count, "file")),
        Some(first) => format!(
            "Checked only {checked_count} of {}: {wanted}. The first that was not checked is {}.",
            counted(checked_count + report.unchecked_count, "file"),
            quoted(first)
        ),
    };
    if report.unchecked_count > 0 || !matches!(report.rule, ScopeRule::WholeProject) {
        text.push_str(" `lsp` diagnostics with no file checks the project.");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(report: CheckReport, max_bytes: usize) -> String {
        let writer = ReportWriter { format_note: &|sentence| format!("\n[{sentence}]"), max_bytes };
        writer.outcome(&CheckOutcome::Checked(report))
    }

    fn clean_report() -> CheckReport {
        CheckReport {
            rule: ScopeRule::WholeProject,
            checked_count: 2,
            unchecked_count: 0,
            first_unchecked: None,
            missed_errors_note: None,
            errors: ErrorRows::default(),
        }
    }

    #[test]
    fn a_partial_check_never_claims_that_there_are_no_errors() {
        let rule = ScopeRule::Mentions(vec!["total".into(), "cart".into()]);
        let report = CheckReport { rule, unchecked_count: 3, first_unchecked: Some("c.ts".into()), ..clean_report() };
        assert_eq!(
            write(report, 1_000),
            "\n[Checked only 2 of 5 files: what changed and what mentions \"total\" or \"cart\". The first that was not \
             checked is \"c.ts\". `lsp` diagnostics with no file checks the project.]\
             \nThe language server found no new errors in those that it checked. The rest may have some."
        );
    }

    #[test]
    fn errors_that_do_not_fit_are_counted() {
        let introduced = vec!["short".into(), "long ".repeat(100), "last".into()];
        let report = CheckReport { errors: ErrorRows { introduced, ..ErrorRows::default() }, ..clean_report() };
        assert_eq!(
            write(report, 200),
            "\n[Checked 2 files: all in this language that are not ignored.]\
             \nThe change introduced 3 errors:\nshort\n[2 more. `lsp` diagnostics lists them.]"
        );
    }
}
