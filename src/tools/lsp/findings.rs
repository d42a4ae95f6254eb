//! A server's answers, as rows for the model and data for the program.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::Data;
use crate::base::{Result, counted};
use crate::lsp::answers::Place;
use crate::lsp::{Diagnostic, Session, Severity, Source, path_of};
use crate::text::window;
use crate::tool::Output;
use crate::tools::wording::{Rows, one_line};
use crate::workspace::{Call, Disclosure};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "CodeLocation")]
pub struct Location {
    path: String,
    line: usize,
    character: usize,
    /// The source line, if the file may be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// Of the symbol; for `incoming_calls`, of the caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
}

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

pub struct Findings<'a> {
    call: &'a Call<'a>,
    pub notes: Vec<String>,
}

impl<'a> Findings<'a> {
    /// A server that is still indexing may give a part of the answer, but its "nothing" means nothing.
    pub fn of(call: &'a Call<'a>, session: &Session, found: usize) -> Result<Self> {
        if found == 0 {
            session.ensure_finished()?;
        }
        let busy = session.ensure_finished().err().map(|error| format!("{}, so there may be more.", error.cause));
        let partial = "The project has more files than limits.lspFollowedFiles, so the server may have missed changes.";
        Ok(Self {
            call,
            notes: busy.into_iter().chain((!session.follows_every_file()).then(|| partial.into())).collect(),
        })
    }

    pub fn new(call: &'a Call<'a>) -> Self {
        Self { call, notes: Vec::new() }
    }

    pub fn places(mut self, mut places: Vec<Place>, if_none: &str) -> Output<Data> {
        places.dedup();
        let total = places.len();
        places.truncate(self.call.limits.lsp_results);
        let mut files = HashMap::new();
        let (mut rows, mut locations) = (Vec::new(), Vec::new());
        for place in &places {
            let disclose =
                || path_of(&place.uri).map_or(Disclosure::Name(place.uri.clone()), |path| self.call.disclose(&path));
            let Some(location) = Location::of(place, files.entry(&place.uri).or_insert_with(disclose)) else {
                continue;
            };
            rows.push(location.row(place.symbol.as_ref().map_or(0, |symbol| symbol.depth)));
            locations.push(location);
        }
        let hidden = places.len() - locations.len();
        self.notes.extend(
            (hidden > 0).then(|| format!("Left out: {} in files that may not be read.", counted(hidden, "result"))),
        );
        let text = self.text(&rows, total - hidden, if hidden > 0 { "Nothing can be shown." } else { if_none });
        Output::new(text, Data { locations, truncated: places.len() < total, ..Data::default() })
    }

    pub fn hover(self, markdown: String) -> Output<Data> {
        let lines: Vec<_> = markdown.lines().collect();
        let text = self.text(&lines, lines.len(), "The server has nothing to say about that place.");
        Output::new(text, Data { hover: Some(markdown), ..Data::default() })
    }

    pub fn diagnostics(self, mut found: Vec<Diagnostic>, path: &str, source: &Source) -> Output<Data> {
        let total = found.len();
        found.sort_by_key(|diagnostic| (diagnostic.severity, diagnostic.position));
        found.truncate(self.call.limits.lsp_results);
        let rows: Vec<_> = found.iter().map(|diagnostic| diagnostic.row(&one_line(path), source)).collect();
        let problem = |Diagnostic { position, severity, code, message }| Problem {
            path: path.to_owned(),
            line: source.line_and_column(position).0,
            character: source.line_and_column(position).1,
            severity,
            code,
            message,
        };
        let diagnostics = Some(found.into_iter().map(problem).collect());
        let text = self.text(&rows, total, "No errors or warnings.");
        Output::new(text, Data { diagnostics, truncated: rows.len() < total, ..Data::default() })
    }

    fn text(self, rows: &[impl AsRef<str>], total: usize, if_none: &str) -> String {
        let rows = Rows::new(self.call).fill(rows);
        let more = (rows.count < total)
            .then(|| format!("The first {} of {total}. `grep` and `read` can reach the rest.", rows.count));
        rows.finish(if_none, more.into_iter().chain(self.notes))
    }
}

impl Location {
    fn of(place: &Place, file: &Disclosure) -> Option<Self> {
        let (path, (line, character), text) = match file {
            Disclosure::Nothing => return None,
            Disclosure::Name(path) => (path, (place.position.line + 1, place.position.character + 1), None),
            Disclosure::Text(path, source) => {
                let position = place.name_position(source);
                (path, source.line_and_column(position), Some(source.excerpt(position)))
            }
        };
        let (name, kind) =
            place.symbol.as_ref().map(|symbol| (window(&symbol.name, 0, 100).into_owned(), symbol.kind)).unzip();
        Some(Self { path: path.clone(), line, character, text, name, kind })
    }

    fn row(&self, depth: usize) -> String {
        let symbol = self.kind.zip(self.name.as_deref()).map(|(kind, name)| format!(" [{kind} {}]", one_line(name)));
        let (indent, text) = ("  ".repeat(depth), self.text.as_deref().unwrap_or_default());
        let row = format!(
            "{indent}{}:{}:{}:{} {text}",
            one_line(&self.path),
            self.line,
            self.character,
            symbol.unwrap_or_default()
        );
        row.trim_end().to_owned()
    }
}
