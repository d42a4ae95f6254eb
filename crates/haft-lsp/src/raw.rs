//! A server's answer as it came, for programs that read the protocol themselves.

use std::path::Path;

use gen_lsp_types::Position;
use haft_base::{Error, Result};
use haft_edit::Target;
use serde_json::Value;

use crate::client::ForeignFiles;
use crate::protocol::{requests, uri_to_path};
use crate::source::saturating_position;
use crate::{DocumentQuery, LanguageClient, Relation, ServerConfig, SymbolLocator};

/// A request whose answer is passed on as JSON. A locator's `line` and `character` are sent as they are, less one, and
/// its `symbol` is ignored.
#[derive(Clone, Copy)]
pub enum RawRequest<'a> {
    /// The locations that are related to the symbol at a position.
    Related(Relation, SymbolLocator<'a>),
    /// The hover text at a position.
    Hover(SymbolLocator<'a>),
    /// The symbols of the file.
    DocumentSymbols,
    /// The symbols of the project that fit this query.
    WorkspaceSymbols(&'a str),
}

impl RawRequest<'_> {
    fn searches_project(self) -> bool {
        match self {
            Self::Related(relation, _) => relation.searches_project(),
            Self::WorkspaceSymbols(_) => true,
            Self::Hover(_) | Self::DocumentSymbols => false,
        }
    }

    fn send(self, query: &mut DocumentQuery<'_>) -> Result<Value> {
        match self {
            Self::DocumentSymbols => query.request(&requests::document_symbols(query.path)),
            Self::WorkspaceSymbols(text) => query.request(&requests::workspace_symbols(text)),
            Self::Hover(locator) => query.request(&requests::hover(query.path, exact_position(locator)?)),
            Self::Related(relation, locator) => {
                let answer = query.request(&relation.request_at(query.path, exact_position(locator)?))?;
                match relation {
                    Relation::Callers => query.calls_of(&answer, requests::incoming_calls),
                    Relation::Callees => query.calls_of(&answer, requests::outgoing_calls),
                    _ => Ok(answer),
                }
            }
        }
    }
}

impl LanguageClient<'_> {
    /// The server's own JSON, without the items that name a file that a result may not name.
    pub fn raw_answer(&self, server: &ServerConfig, file: &Target, request: RawRequest<'_>) -> Result<Value> {
        let deadline = self.request_deadline().with_short_silence_timeout();
        let answer = self.with_document_until(deadline, server, file, |query| request.send(query))?;
        let foreign_files = ForeignFiles::new(self);
        let is_hidden =
            |path: &Path| self.project.is_hidden(path) || (request.searches_project() && foreign_files.contains(path));
        Ok(without_hidden_files(answer, &is_hidden))
    }
}

fn exact_position(locator: SymbolLocator<'_>) -> Result<Position> {
    let (Some(line), Some(character)) = (locator.line, locator.character) else {
        return Err(Error::invalid_input("The position is missing", "Give `line` and `character`"));
    };
    Ok(saturating_position(line.saturating_sub(1), character.saturating_sub(1)))
}

fn without_hidden_files(answer: Value, is_hidden: &dyn Fn(&Path) -> bool) -> Value {
    match answer {
        Value::Array(items) => items.into_iter().filter(|item| !names_hidden_file(item, is_hidden)).collect(),
        one if names_hidden_file(&one, is_hidden) => Value::Null,
        one => one,
    }
}

/// The recursion is bounded, because the JSON parser limits the depth.
fn names_hidden_file(value: &Value, is_hidden: &dyn Fn(&Path) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| names_hidden_file(item, is_hidden)),
        Value::Object(fields) => fields.iter().any(|(name, field)| match (name.as_str(), field) {
            ("uri" | "targetUri", Value::String(uri)) => uri_to_path(uri).is_some_and(|path| is_hidden(&path)),
            _ => names_hidden_file(field, is_hidden),
        }),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_items_that_name_a_hidden_file_are_removed() {
        let is_hidden = |path: &Path| path.ends_with("secret.x");
        let open = json!({ "uri": "file:///C:/a.x", "vendorField": [1] });
        let hidden = json!({ "from": { "targetUri": "file:///C:/secret.x" } });
        assert_eq!(without_hidden_files(json!([hidden, open, 7]), &is_hidden), json!([open, 7]));
        assert_eq!(without_hidden_files(hidden, &is_hidden), Value::Null);
        assert_eq!(without_hidden_files(open.clone(), &is_hidden), open);
    }
}
