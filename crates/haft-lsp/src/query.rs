//! What a server can be asked about one open file.

use std::path::Path;
use std::sync::Arc;

use gen_lsp_types::Position;
use haft_base::{ErrorCode, Result};
use serde_json::Value;
use tracing::debug;

use crate::deadline::Deadline;
use crate::protocol::answers::{self, EditsByUri};
use crate::protocol::requests::{self, Request};
use crate::protocol::{lenient, path_to_uri};
use crate::{Diagnostic, Location, ServerConfig, Session, SourceText, SymbolLocator};

/// How the wanted locations are related to a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// Where it is defined.
    Definition,
    /// Where it is used, and its declaration.
    References,
    /// What implements it.
    Implementation,
    /// The function itself, as the start of a call hierarchy.
    Callable,
    /// The places that call it.
    Callers,
    /// The functions that it calls.
    Callees,
}

impl Relation {
    /// Whether the answer may lie in files that the asked file does not import.
    pub fn searches_project(self) -> bool {
        matches!(self, Self::References | Self::Implementation | Self::Callers)
    }

    /// The request for a position. For callers and callees it is only the first of two steps.
    pub(crate) fn request_at(self, path: &Path, position: Position) -> Request {
        match self {
            Self::Definition => requests::definition(path, position),
            Self::References => requests::references(path, position),
            Self::Implementation => requests::implementation(path, position),
            Self::Callable | Self::Callers | Self::Callees => requests::prepare_call_hierarchy(path, position),
        }
    }
}

/// A file that is open on a server, ready for requests. [`crate::LanguageClient::with_document`] makes one.
pub struct DocumentQuery<'a> {
    /// The server's session, which this call has to itself.
    pub session: &'a mut Session,
    /// The text that the server was given for the file.
    pub source: &'a SourceText,
    pub(crate) server: &'a ServerConfig,
    pub(crate) path: &'a Path,
    pub(crate) deadline: Deadline<'a>,
}

impl DocumentQuery<'_> {
    /// The symbols that the file declares.
    pub fn document_symbols(&mut self) -> Result<Vec<Location>> {
        let answer = self.request(&requests::document_symbols(self.path))?;
        Ok(answers::symbols(&answer, &path_to_uri(self.path)))
    }

    /// The errors and warnings in the file.
    pub fn diagnostics(&mut self) -> Result<Vec<Diagnostic>> {
        Ok(self.session.diagnostics(&[self.path.to_owned()], self.deadline)?.concat())
    }

    /// The type and the documentation of a symbol, as Markdown. It is empty if the server has none.
    pub fn hover(&mut self, locator: &SymbolLocator<'_>) -> Result<String> {
        for position in self.positions(locator)? {
            let markdown = answers::hover(&self.request(&requests::hover(self.path, position))?);
            if !markdown.is_empty() {
                return Ok(markdown);
            }
        }
        Ok(String::new())
    }

    /// What the server finds among the files that it knows. [`crate::LanguageClient::find_uses`] looks further.
    pub fn related(&mut self, locator: &SymbolLocator<'_>, relation: Relation) -> Result<Vec<Location>> {
        let answer = self.first_answer(locator, relation)?;
        Ok(match relation {
            Relation::Definition | Relation::References | Relation::Implementation => answers::locations(&answer),
            Relation::Callable => answers::symbols(&answer, ""),
            Relation::Callers => answers::incoming_calls(&self.calls_of(&answer, requests::incoming_calls)?),
            Relation::Callees => answers::outgoing_calls(&self.calls_of(&answer, requests::outgoing_calls)?),
        })
    }

    /// Sends `request_for` each item of a call hierarchy, and joins the answers into one list.
    pub(crate) fn calls_of(&mut self, hierarchy_items: &Value, request_for: fn(&Value) -> Request) -> Result<Value> {
        let mut calls = Vec::new();
        for item in lenient::items(hierarchy_items) {
            match self.request(&request_for(item))? {
                Value::Null => {}
                Value::Array(more) => calls.extend(more),
                one => calls.push(one),
            }
        }
        Ok(Value::Array(calls))
    }

    /// The name that the locator points at. It may be empty.
    pub(crate) fn name_at(&mut self, locator: &SymbolLocator<'_>) -> Result<String> {
        let positions = self.positions(locator)?;
        Ok(positions.first().map_or("", |position| self.source.word_at(*position)).to_owned())
    }

    pub(crate) fn definitions_at(&mut self, position: Position) -> Result<Vec<Location>> {
        Ok(answers::locations(&self.request(&requests::definition(self.path, position))?))
    }

    /// The edits that would rename the symbol at `position`. Fails if the server is still busy and may have missed some.
    pub(crate) fn rename_at(&mut self, position: Position, new_name: &str) -> Result<EditsByUri> {
        let answer = self.request(&requests::rename(self.path, position, new_name))?;
        self.session.ensure_answer_complete()?;
        answers::workspace_edit(&answer)
    }

    /// The positions that the locator may mean, the likeliest first.
    pub(crate) fn positions(&mut self, locator: &SymbolLocator<'_>) -> Result<Vec<Position>> {
        locator.positions(self.source, || match self.document_symbols() {
            Err(error) if error.code == ErrorCode::Unsupported => {
                debug!("the language server lists no symbols, so the name is looked up in the text");
                Ok(Vec::new())
            }
            symbols => symbols,
        })
    }

    /// Opens another file on the same server, and gives the query for it.
    pub(crate) fn open_other<'b>(&'b mut self, path: &'b Path, source: &'b Arc<SourceText>) -> DocumentQuery<'b> {
        self.session.open(self.server, path, source.clone());
        DocumentQuery { session: self.session, server: self.server, path, source, deadline: self.deadline }
    }

    pub(crate) fn request(&mut self, request: &Request) -> Result<Value> {
        self.session.request_when_idle(request, self.deadline)
    }

    /// Tries each position in turn, because a name may stand in a string or a comment before it stands in the code.
    fn first_answer(&mut self, locator: &SymbolLocator<'_>, relation: Relation) -> Result<Value> {
        for position in self.positions(locator)? {
            let answer = self.request(&relation.request_at(self.path, position))?;
            if !lenient::items(&answer).is_empty() {
                return Ok(answer);
            }
        }
        Ok(Value::Null)
    }
}
