//! A server's answers, as rows for the model and data for the program.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::Data;
use crate::tool::Output;
use crate::tools::wording::{Rows, one_line};
use crate::workspace::{Call, Disclosure};
use haft_base::text::window;
use haft_base::{Result, counted};
use haft_lsp::answers::Place;
use haft_lsp::{LineBreaks, Session, path_of};

const SEARCH_FOR_THE_REST: &str = "`grep` and `read` can reach the rest.";

/// A place, with the way in which the server that named it counts lines.
pub type Found = (Place, LineBreaks);

pub fn found_by(session: &Session, places: Vec<Place>) -> Vec<Found> {
    places.into_iter().map(|place| (place, session.product().line_breaks())).collect()
}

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

    pub fn places(mut self, mut places: Vec<Found>, if_none: &str) -> Output<Data> {
        places.dedup();
        let total = places.len();
        places.truncate(self.call.limits.lsp_results);
        let mut files = BTreeMap::new();
        let (mut rows, mut locations) = (Vec::new(), Vec::new());
        for (place, breaks) in &places {
            let disclose = || match path_of(&place.uri).map(|path| self.call.disclose(&path)) {
                Some(Disclosure::Text(path, source)) => Disclosure::Text(path, source.recounted(*breaks)),
                Some(other) => other,
                None => Disclosure::Name(place.uri.clone()),
            };
            let Some(location) = Location::of(place, files.entry((&place.uri, breaks)).or_insert_with(disclose)) else {
                continue;
            };
            rows.push(location.row(place.symbol.as_ref().map_or(0, |symbol| symbol.depth)));
            locations.push(location);
        }
        let hidden = places.len() - locations.len();
        self.notes.extend(
            (hidden > 0).then(|| format!("Left out: {} in files that may not be read.", counted(hidden, "result"))),
        );
        let if_none = if hidden > 0 { "Nothing can be shown." } else { if_none };
        let text = self.text(&rows, total - hidden, if_none, SEARCH_FOR_THE_REST);
        Output::new(text, Data { locations, truncated: places.len() < total, ..Data::default() })
    }

    pub fn hover(self, markdown: String) -> Output<Data> {
        let lines: Vec<_> = markdown.lines().collect();
        let text =
            self.text(&lines, lines.len(), "The server has nothing to say about that place.", SEARCH_FOR_THE_REST);
        Output::new(text, Data { hover: Some(markdown), ..Data::default() })
    }

    /// `advice` says how to reach the rows that do not fit.
    pub fn text(self, rows: &[impl AsRef<str>], total: usize, if_none: &str, advice: &str) -> String {
        let rows = Rows::new(self.call).fill(rows);
        let more = (rows.count < total).then(|| format!("The first {} of {total}. {advice}", rows.count));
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
