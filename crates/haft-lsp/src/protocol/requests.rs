//! The requests that the client sends.

use std::path::Path;

use gen_lsp_types::{self as lsp, PartialResultParams, Position, Request as _, WorkDoneProgressParams};
use serde::Serialize;
use serde_json::{Value, json};

use super::{document_id, to_json};

/// The command by which typescript-language-server passes a request on to tsserver.
pub(crate) const TSSERVER_COMMAND: &str = "typescript.tsserverRequest";

/// A request with no id yet, so that it can be sent more than once.
pub(crate) struct Request {
    pub method: &'static str,
    /// `null` if the request has none.
    pub params: Value,
}

impl Request {
    pub(super) fn new<R: lsp::Request>(params: R::Params) -> Self {
        Self { method: R::METHOD.as_str(), params: to_json(params) }
    }
}

pub(crate) fn shutdown() -> Request {
    Request::new::<lsp::ShutdownRequest>(())
}

/// A request that no server knows. The protocol tells a server to refuse such a request if it starts with `$/`.
pub(crate) fn ping() -> Request {
    Request { method: "$/ping", params: Value::Null }
}

pub(crate) fn definition(path: &Path, position: Position) -> Request {
    Request::new::<lsp::DefinitionRequest>(lsp::DefinitionParams {
        text_document_position_params: position_in(path, position),
        work_done_progress_params: WorkDoneProgressParams::default(),
        partial_result_params: PartialResultParams::default(),
    })
}

pub(crate) fn references(path: &Path, position: Position) -> Request {
    Request::new::<lsp::ReferencesRequest>(lsp::ReferenceParams {
        text_document_position_params: position_in(path, position),
        context: lsp::ReferenceContext { include_declaration: true },
        work_done_progress_params: WorkDoneProgressParams::default(),
        partial_result_params: PartialResultParams::default(),
    })
}

pub(crate) fn implementation(path: &Path, position: Position) -> Request {
    Request::new::<lsp::ImplementationRequest>(lsp::ImplementationParams {
        text_document_position_params: position_in(path, position),
        work_done_progress_params: WorkDoneProgressParams::default(),
        partial_result_params: PartialResultParams::default(),
    })
}

pub(crate) fn hover(path: &Path, position: Position) -> Request {
    Request::new::<lsp::HoverRequest>(lsp::HoverParams {
        text_document_position_params: position_in(path, position),
        work_done_progress_params: WorkDoneProgressParams::default(),
    })
}

pub(crate) fn rename(path: &Path, position: Position, new_name: &str) -> Request {
    Request::new::<lsp::RenameRequest>(lsp::RenameParams {
        text_document_position_params: position_in(path, position),
        new_name: new_name.to_owned(),
        work_done_progress_params: WorkDoneProgressParams::default(),
    })
}

pub(crate) fn prepare_call_hierarchy(path: &Path, position: Position) -> Request {
    Request::new::<lsp::CallHierarchyPrepareRequest>(lsp::CallHierarchyPrepareParams {
        text_document_position_params: position_in(path, position),
        work_done_progress_params: WorkDoneProgressParams::default(),
    })
}

/// The item goes back exactly as the server sent it. A typed item would lose the server's own fields.
#[derive(Serialize)]
struct CallHierarchyParams<'a> {
    item: &'a Value,
}

pub(crate) fn incoming_calls(item: &Value) -> Request {
    let method = lsp::CallHierarchyIncomingCallsRequest::METHOD.as_str();
    Request { method, params: to_json(CallHierarchyParams { item }) }
}

pub(crate) fn outgoing_calls(item: &Value) -> Request {
    let method = lsp::CallHierarchyOutgoingCallsRequest::METHOD.as_str();
    Request { method, params: to_json(CallHierarchyParams { item }) }
}

pub(crate) fn document_symbols(path: &Path) -> Request {
    Request::new::<lsp::DocumentSymbolRequest>(lsp::DocumentSymbolParams {
        text_document: document_id(path),
        work_done_progress_params: WorkDoneProgressParams::default(),
        partial_result_params: PartialResultParams::default(),
    })
}

pub(crate) fn workspace_symbols(query: &str) -> Request {
    let params = lsp::WorkspaceSymbolParams { query: query.to_owned(), ..Default::default() };
    Request::new::<lsp::WorkspaceSymbolRequest>(params)
}

pub(crate) fn diagnostics(path: &Path) -> Request {
    Request::new::<lsp::DocumentDiagnosticRequest>(lsp::DocumentDiagnosticParams {
        text_document: document_id(path),
        identifier: None,
        previous_result_id: None,
        work_done_progress_params: WorkDoneProgressParams::default(),
        partial_result_params: PartialResultParams::default(),
    })
}

/// A command of tsserver's own protocol, which typescript-language-server passes on.
pub(crate) fn tsserver(command: &str, arguments: Value) -> Request {
    Request::new::<lsp::ExecuteCommandRequest>(lsp::ExecuteCommandParams {
        command: TSSERVER_COMMAND.to_owned(),
        arguments: Some(vec![command.into(), arguments]),
        work_done_progress_params: WorkDoneProgressParams::default(),
    })
}

/// TypeScript 7's own request for the project of a file.
pub(crate) fn native_typescript_project(path: &Path) -> Request {
    Request { method: "custom/projectInfo", params: json!({ "textDocument": document_id(path) }) }
}

fn position_in(path: &Path, position: Position) -> lsp::TextDocumentPositionParams {
    lsp::TextDocumentPositionParams { text_document: document_id(path), position }
}
