//! Turns a server's answers into rows for the model, and data for the program.

use std::collections::BTreeMap;

use haft_base::text::excerpt_around;
use haft_base::{Result, counted};
use haft_lsp::{FileVisibility, LineBreaks, Location, Project, Session};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Data, LspCall};
use crate::tool::Output;
use crate::tools::wording::{Rows, one_line};
use crate::workspace::ToolContext;

const SEARCH_FOR_THE_REST: &str = "`grep` and `read` can reach the rest.";
const MAX_SYMBOL_NAME_CHARS: usize = 100;

/// Pairs each location with the way in which its server counts lines. One result can hold those of several servers.
pub(super) fn with_line_breaks_of(session: &Session, locations: Vec<Location>) -> Vec<(Location, LineBreaks)> {
    let breaks = session.server_kind().line_breaks();
    locations.into_iter().map(|location| (location, breaks)).collect()
}

// A location in a result's data. Its line and character count from 1.
#[derive(Serialize, JsonSchema)]
pub(super) struct CodeLocation {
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

/// Collects the notes of a result, and then writes the result.
pub(super) struct ResultWriter<'a> {
    context: &'a ToolContext<'a>,
    project: Project<'a>,
    /// Sentences to show below the rows.
    pub notes: Vec<String>,
}

impl<'a> ResultWriter<'a> {
    pub fn new(call: &LspCall<'a>) -> Self {
        Self { context: call.context, project: call.client.project, notes: Vec::new() }
    }

    /// Starts with notes on why the last answer of `session` may be incomplete.
    ///
    /// A server that is still indexing may give a part of the answer. But an empty answer from it proves nothing, so
    /// this fails if the server is busy and `answer_size` is 0.
    pub fn for_answer(call: &LspCall<'a>, session: &Session, answer_size: usize) -> Result<Self> {
        let mut writer = Self::new(call);
        match session.ensure_answer_complete() {
            Ok(()) => {}
            Err(error) if answer_size == 0 => return Err(error),
            Err(error) => writer.notes.push(format!("{}, so there may be more.", error.cause)),
        }
        if !session.tracks_every_file() {
            let note =
                "The project has more files than limits.lspFollowedFiles, so the server may have missed changes.";
            writer.notes.push(note.into());
        }
        Ok(writer)
    }

    /// Equal neighbours in `found` are shown once. `if_none` is the text if there is no location.
    pub fn locations(mut self, mut found: Vec<(Location, LineBreaks)>, if_none: &str) -> Output<Data> {
        found.dedup();
        let total = found.len();
        found.truncate(self.context.limits.lsp_results);
        let mut files = BTreeMap::new();
        let mut rows = Vec::new();
        let mut locations = Vec::new();
        for (location, breaks) in &found {
            let file =
                files.entry((&location.uri, breaks)).or_insert_with(|| self.project.visibility_of(location, *breaks));
            if let Some(shown) = CodeLocation::new(location, file) {
                rows.push(shown.row(location.depth()));
                locations.push(shown);
            }
        }
        let hidden_count = found.len() - locations.len();
        if hidden_count > 0 {
            self.notes.push(format!("Left out: {} in files that may not be read.", counted(hidden_count, "result")));
        }
        let if_none = if hidden_count > 0 { "Nothing can be shown." } else { if_none };
        let text = self.text(&rows, total - hidden_count, if_none, SEARCH_FOR_THE_REST);
        Output::new(text, Data { locations, truncated: found.len() < total, ..Data::default() })
    }

    pub fn hover(self, markdown: String) -> Output<Data> {
        let lines: Vec<_> = markdown.lines().collect();
        let if_none = "The server has nothing to say about that place.";
        let text = self.text(&lines, lines.len(), if_none, SEARCH_FOR_THE_REST);
        Output::new(text, Data { hover: Some(markdown), ..Data::default() })
    }

    /// The rows that fit, and the notes. If those are fewer than `total`, `advice` says how to reach the rest.
    pub fn text(mut self, rows: &[impl AsRef<str>], total: usize, if_none: &str, advice: &str) -> String {
        let rows = Rows::new(self.context).fill(rows);
        if rows.count < total {
            self.notes.insert(0, format!("The first {} of {total}. {advice}", rows.count));
        }
        rows.finish(if_none, self.notes)
    }
}

impl CodeLocation {
    /// `None` if the file is hidden.
    fn new(location: &Location, file: &FileVisibility) -> Option<Self> {
        let (path, (line, character), text) = match file {
            FileVisibility::Hidden => return None,
            // Without the text, the server's own numbers are the best that can be given.
            FileVisibility::NameOnly(path) => {
                (path, (location.position.line as usize + 1, location.position.character as usize + 1), None)
            }
            FileVisibility::Readable { path, source } => {
                let position = location.name_position(source);
                (path, source.line_and_column(position), Some(source.excerpt(position)))
            }
        };
        let name = location.symbol_name().map(|name| excerpt_around(name, 0, MAX_SYMBOL_NAME_CHARS).into_owned());
        let kind = location.symbol.as_ref().map(|symbol| symbol.kind);
        Some(Self { path: path.clone(), line, character, text, name, kind })
    }

    /// `depth` is the number of symbols around this one.
    fn row(&self, depth: usize) -> String {
        let indent = "  ".repeat(depth);
        let symbol = match (self.kind, &self.name) {
            (Some(kind), Some(name)) => format!(" [{kind} {}]", one_line(name)),
            _ => String::new(),
        };
        let text = self.text.as_deref().unwrap_or_default();
        let row = format!("{indent}{}:{}:{}:{symbol} {text}", one_line(&self.path), self.line, self.character);
        row.trim_end().to_owned()
    }
}
