//! What can be asked about a place in an open file.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::answers::{self, Place, TextEdit};
use super::{Aim, Patience, Position, Server, Session, Source, uri_of};
use haft_base::{Error, ErrorCode, Result, listed};

/// The edits of each URI.
pub type Edits = BTreeMap<String, Vec<TextEdit>>;

#[derive(Clone, Copy)]
pub enum Relation {
    Definition,
    References,
    Implementation,
    /// The function itself, as the start of a call hierarchy.
    Callable,
    Callers,
    Callees,
}

impl Relation {
    /// Whether the answer may lie in files that the asked one does not import.
    pub fn looks_at_users(self) -> bool {
        matches!(self, Self::References | Self::Implementation | Self::Callers)
    }
}

pub struct Question<'a> {
    pub session: &'a mut Session,
    pub server: &'a Server,
    pub path: &'a Path,
    pub source: &'a Source,
    pub patience: Patience<'a>,
}

impl Question<'_> {
    pub fn document_symbols(&mut self) -> Result<Vec<Place>> {
        let uri = uri_of(self.path);
        let params = json!({ "textDocument": { "uri": uri } });
        Ok(answers::symbols(&self.session.ask("textDocument/documentSymbol", &params, self.patience)?, &uri))
    }

    /// The name that `aim` points at.
    pub fn name(&mut self, aim: &Aim<'_>) -> Result<String> {
        Ok(self.positions(aim)?.first().map_or("", |position| self.source.word_at(*position)).to_owned())
    }

    pub fn definitions_at(&mut self, position: Position) -> Result<Vec<Place>> {
        Ok(answers::locations(&self.ask_at(position, "definition", &json!({}))?))
    }

    pub fn related(&mut self, aim: &Aim<'_>, relation: Relation) -> Result<Vec<Place>> {
        let (method, more) = match relation {
            Relation::Definition => ("definition", json!({})),
            Relation::References => ("references", json!({ "context": { "includeDeclaration": true } })),
            Relation::Implementation => ("implementation", json!({})),
            Relation::Callable | Relation::Callers | Relation::Callees => ("prepareCallHierarchy", json!({})),
        };
        let answer = self.first_answer(aim, method, &more)?;
        let (method, read): (_, fn(&Value) -> Vec<Place>) = match relation {
            Relation::Callers => ("callHierarchy/incomingCalls", answers::incoming_calls),
            Relation::Callees => ("callHierarchy/outgoingCalls", answers::outgoing_calls),
            Relation::Callable => return Ok(answers::symbols(&answer, "")),
            _ => return Ok(answers::locations(&answer)),
        };
        let mut places = Vec::new();
        for item in answers::items(&answer) {
            places.extend(read(&self.session.ask(method, &json!({ "item": item }), self.patience)?));
        }
        Ok(places)
    }

    pub fn hover(&mut self, aim: &Aim<'_>) -> Result<String> {
        Ok(answers::hover(&self.first_answer(aim, "hover", &json!({}))?))
    }

    /// The one symbol that `aim` can mean, and the edits that rename it.
    pub fn rename(&mut self, aim: &Aim<'_>, new_name: &str) -> Result<(Position, Edits)> {
        let mut renames: Vec<(Position, Edits)> = Vec::new();
        let mut refusal = Error::new(ErrorCode::NoMatch, "Nothing there can be renamed", "Check `line` and `symbol`");
        for position in self.positions(aim)? {
            match self.rename_at(position, new_name) {
                Ok(edits) if edits.is_empty() || renames.iter().any(|(_, known)| *known == edits) => {}
                Ok(edits) => renames.push((position, edits)),
                Err(error) if error.code == ErrorCode::InvalidInput => refusal = error,
                Err(error) => return Err(error),
            }
        }
        if renames.len() > 1 {
            let places = renames.iter().map(|(at, _)| self.source.line_and_column(*at));
            let places = places.map(|(line, column)| format!("{line}:{column}"));
            let cause = format!("Different symbols have that name, at {}", listed(places));
            return Err(Error::new(
                ErrorCode::Ambiguous,
                cause,
                "Give the `line` and `character` of the one that is meant",
            ));
        }
        renames.pop().ok_or(refusal)
    }

    pub fn rename_at(&mut self, position: Position, new_name: &str) -> Result<Edits> {
        let answer = self.ask_at(position, "rename", &json!({ "newName": new_name }))?;
        self.session.ensure_finished()?;
        answers::edits(&answer)
    }

    /// A name may stand in a string or a comment before it stands in the code.
    fn first_answer(&mut self, aim: &Aim<'_>, method: &str, more: &Value) -> Result<Value> {
        for position in self.positions(aim)? {
            let answer = self.ask_at(position, method, more)?;
            if !answers::items(&answer).is_empty() && (method != "hover" || !answers::hover(&answer).is_empty()) {
                return Ok(answer);
            }
        }
        Ok(Value::Null)
    }

    pub fn positions(&mut self, aim: &Aim<'_>) -> Result<Vec<Position>> {
        aim.positions(self.source, || match self.document_symbols() {
            Err(error) if error.code == ErrorCode::Unsupported => Ok(Vec::new()),
            symbols => symbols,
        })
    }

    fn ask_at(&mut self, position: Position, method: &str, more: &Value) -> Result<Value> {
        let mut params = more.clone();
        (params["textDocument"], params["position"]) = (json!({ "uri": uri_of(self.path) }), json!(position));
        self.session.ask(&format!("textDocument/{method}"), &params, self.patience)
    }
}
