//! A server's answer as it came, for programs that read the protocol themselves.

use std::path::Path;

use serde_json::{Value, json};

use super::{Asking, Data, Operation};
use crate::tool::Output;
use crate::workspace::language::ForeignFiles;
use haft_base::{Error, Result};
use haft_lsp::{Patience, Question, answers, path_of, uri_of};

pub fn method_of(operation: Operation) -> Option<&'static str> {
    Some(match operation {
        Operation::GoToDefinition => "textDocument/definition",
        Operation::FindReferences => "textDocument/references",
        Operation::Hover => "textDocument/hover",
        Operation::DocumentSymbol => "textDocument/documentSymbol",
        Operation::WorkspaceSymbol => "workspace/symbol",
        Operation::GoToImplementation => "textDocument/implementation",
        Operation::PrepareCallHierarchy => "textDocument/prepareCallHierarchy",
        Operation::IncomingCalls => "callHierarchy/incomingCalls",
        Operation::OutgoingCalls => "callHierarchy/outgoingCalls",
        Operation::Diagnostics | Operation::Rename => return None,
    })
}

impl Asking<'_> {
    pub fn raw(&self, method: &str) -> Result<Output<Data>> {
        let (server, file) = self.file()?;
        let patience = Patience::new(self.call.limits.lsp_timeout, self.call.cancel).brisk();
        let foreign = ForeignFiles::new(self.call);
        let searches_project = matches!(
            self.input.operation,
            Operation::FindReferences
                | Operation::GoToImplementation
                | Operation::IncomingCalls
                | Operation::WorkspaceSymbol
        );
        let is_hidden = |path: &Path| self.call.is_hidden(path) || (searches_project && foreign.contains(path));
        let answer = match self.call.question_within(patience, &server, &file, |question| self.ask(question, method))? {
            Value::Array(items) => items.into_iter().filter(|item| !names_file(item, &is_hidden)).collect(),
            one if names_file(&one, &is_hidden) => Value::Null,
            one => one,
        };
        Ok(Output::new(format!("{answer:#}"), Data { answer: Some(answer), ..Data::default() }))
    }

    fn ask(&self, question: &mut Question<'_>, method: &str) -> Result<Value> {
        let mut params = json!({ "textDocument": { "uri": uri_of(question.path) } });
        let mut ask = |method: &str, params: &Value| question.session.ask(method, params, question.patience);
        match (self.input.operation, self.input.line.zip(self.input.character)) {
            (Operation::DocumentSymbol, _) => return ask(method, &params),
            (Operation::WorkspaceSymbol, _) => {
                return ask(method, &json!({ "query": self.input.query.as_deref().unwrap_or_default() }));
            }
            (_, None) => return Err(Error::invalid_input("The position is missing", "Give `line` and `character`")),
            (_, Some((line, character))) => {
                params["position"] = json!({ "line": line - 1, "character": character - 1 })
            }
        }
        if self.input.operation == Operation::FindReferences {
            params["context"] = json!({ "includeDeclaration": true });
        }
        if !matches!(self.input.operation, Operation::IncomingCalls | Operation::OutgoingCalls) {
            return ask(method, &params);
        }
        let mut calls = Vec::new();
        for item in answers::items(&ask("textDocument/prepareCallHierarchy", &params)?) {
            calls.extend(answers::items(&ask(method, &json!({ "item": item }))?).iter().cloned());
        }
        Ok(calls.into())
    }
}

/// Whether the value names a file that `matches`. The JSON parser has bounded the depth.
fn names_file(value: &Value, matches: &dyn Fn(&Path) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| names_file(item, matches)),
        Value::Object(fields) => fields.iter().any(|(name, field)| match (name.as_str(), field) {
            ("uri" | "targetUri", Value::String(uri)) => path_of(uri).is_some_and(|path| matches(&path)),
            _ => names_file(field, matches),
        }),
        _ => false,
    }
}
