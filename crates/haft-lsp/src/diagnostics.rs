//! The errors and warnings that a server reports for a file.

use gen_lsp_types::{DiagnosticSeverity, Position};
use haft_base::text::excerpt_around;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::SourceText;
use crate::protocol::lenient::{self, RangeStart, TsserverPosition};

const MAX_MESSAGE_CHARS: usize = 1_000;

// How serious a diagnostic is. The most serious sorts first.
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Severity {
    Error,
    Warning,
    Information,
}

impl Severity {
    fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Information => "information",
        }
    }
}

/// One error, warning or remark of a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Where it starts.
    pub position: Position,
    /// How serious it is.
    pub severity: Severity,
    /// The server's own code, such as `2322` or `reportMissingImports`.
    pub code: Option<String>,
    /// On one line, and cut if it is very long.
    pub message: String,
}

/// What the client reads of a diagnostic in the protocol's form.
#[derive(Deserialize)]
pub(crate) struct ProtocolDiagnostic {
    range: RangeStart,
    #[serde(default, deserialize_with = "lenient::or_none")]
    severity: Option<DiagnosticSeverity>,
    #[serde(default)]
    code: Value,
    message: String,
}

/// What the client reads of a diagnostic in tsserver's own form.
#[derive(Deserialize)]
struct TsserverDiagnostic {
    start: TsserverPosition,
    #[serde(default, deserialize_with = "lenient::or_none")]
    category: Option<String>,
    #[serde(default)]
    code: Value,
    text: String,
}

/// What the client reads of the answer to `textDocument/diagnostic`.
#[derive(Default, Deserialize)]
struct DiagnosticReport {
    #[serde(default, deserialize_with = "lenient::valid_items")]
    items: Vec<ProtocolDiagnostic>,
}

impl Diagnostic {
    /// Leaves out hints, such as "is never read".
    pub(crate) fn from_protocol(list: Vec<ProtocolDiagnostic>) -> Vec<Self> {
        let convert = |item: ProtocolDiagnostic| {
            let severity = match item.severity {
                None | Some(DiagnosticSeverity::Error) => Severity::Error,
                Some(DiagnosticSeverity::Warning) => Severity::Warning,
                Some(DiagnosticSeverity::Information) => Severity::Information,
                Some(_) => return None,
            };
            Some(Self::new(item.range.start, severity, &item.code, &item.message))
        };
        list.into_iter().filter_map(convert).collect()
    }

    /// Reads the answer to `textDocument/diagnostic`.
    pub(crate) fn from_report(answer: &Value) -> Vec<Self> {
        let report: DiagnosticReport = lenient::read(answer).unwrap_or_default();
        Self::from_protocol(report.items)
    }

    /// Reads a list in tsserver's own form.
    pub(crate) fn from_tsserver(answer: &Value) -> Vec<Self> {
        let convert = |item: TsserverDiagnostic| {
            let severity = if item.category.as_deref() == Some("error") { Severity::Error } else { Severity::Warning };
            Some(Self::new(item.start.to_position()?, severity, &item.code, &item.text))
        };
        lenient::read_each(answer).into_iter().filter_map(convert).collect()
    }

    fn new(position: Position, severity: Severity, code: &Value, message: &str) -> Self {
        let code = match code {
            Value::String(name) => Some(name.clone()),
            other => other.as_i64().map(|number| number.to_string()),
        };
        let one_line = message.split_whitespace().collect::<Vec<_>>().join(" ");
        Self { position, severity, code, message: excerpt_around(&one_line, 0, MAX_MESSAGE_CHARS).into_owned() }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The diagnostic as a compiler prints it, with the source line below. `source` is the text that it is about.
    pub fn row(&self, path: &str, source: &SourceText) -> String {
        let (line, column) = source.line_and_column(self.position);
        let severity = self.severity.as_str();
        let code = self.code.as_ref().map(|code| format!(" {code}")).unwrap_or_default();
        let excerpt = source.excerpt(self.position);
        format!("{path}:{line}:{column}: {severity}{code}: {}\n    {excerpt}", self.message).trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;

    fn rows(diagnostics: &[Diagnostic]) -> Vec<String> {
        let source = SourceText::new("  one two\n", Path::new("a.x"));
        diagnostics.iter().map(|diagnostic| diagnostic.row("a.x", &source)).collect()
    }

    #[test]
    fn hints_and_malformed_items_are_left_out_and_the_rest_are_kept() {
        let range = json!({ "start": { "line": 0, "character": 6 } });
        let report = json!({ "items": [
            { "range": range, "message": "No\n  severity", "code": 3_000_000_000_u64 },
            { "range": range, "message": "Hint", "severity": 4 },
            7,
            { "message": "No range" },
            { "range": range, "message": "Odd", "severity": 2, "code": "x1", "tags": "wrong" },
        ]});
        assert_eq!(
            rows(&Diagnostic::from_report(&report)),
            ["a.x:1:7: error 3000000000: No severity\n    one two", "a.x:1:7: warning x1: Odd\n    one two"]
        );
    }

    #[test]
    fn tsserver_counts_from_one() {
        let list = json!([
            { "start": { "line": 1, "offset": 3 }, "category": "error", "code": 2322, "text": "Bad" },
            { "start": { "line": 0, "offset": 0 }, "category": "error", "text": "Nowhere" },
        ]);
        assert_eq!(rows(&Diagnostic::from_tsserver(&list)), ["a.x:1:3: error 2322: Bad\n    one two"]);
    }
}
