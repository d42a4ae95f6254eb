//! Keeps what a server has sent, and answers the server's own requests.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gen_lsp_types::{self as lsp, LspNotificationMethod, LspRequestMethod};
use haft_base::text::clip;
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::debug;

use super::{lenient, to_json, uri_to_path};
use crate::Diagnostic;
use crate::diagnostics::ProtocolDiagnostic;

const MAX_TASKS: usize = 1_000;
const MAX_TASK_TITLE_BYTES: usize = 100;
const MAX_ERROR_MESSAGE_BYTES: usize = 500;
/// rust-analyzer's own notification of whether it is at rest.
const SERVER_STATUS: &str = "experimental/serverStatus";

/// The id of a request that the client has sent.
pub(crate) type RequestId = i32;

/// The result of a request, or the server's error.
pub(crate) type Response = Result<Value, ResponseError>;

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(crate) struct ResponseError {
    #[serde(deserialize_with = "lenient::or_none")]
    pub code: Option<i32>,
    #[serde(deserialize_with = "lenient::or_none")]
    message: Option<String>,
}

impl ResponseError {
    /// The first line of the message, with no full stop. A stack trace may follow that line.
    pub fn summary(&self) -> &str {
        let first_line = self.message.as_deref().and_then(|message| message.lines().next());
        clip(first_line.unwrap_or("no reason given"), MAX_ERROR_MESSAGE_BYTES).trim_end_matches('.')
    }
}

/// The diagnostics that the server last published for a file.
pub(crate) struct PublishedDiagnostics {
    /// The version of the file that they are for, if the server says.
    pub version: Option<i64>,
    pub received_at: Instant,
    pub diagnostics: Vec<Diagnostic>,
}

/// The state that the connection's reader thread shares with the calls.
pub(crate) struct Inbox {
    /// `workspace/configuration` is answered from these.
    pub settings: Value,
    workspace_folders: Vec<lsp::WorkspaceFolder>,
    /// Each request that a call waits for, with its response once that has come.
    responses: HashMap<RequestId, Option<Response>>,
    /// Each open file, with its diagnostics once some have come. Those of other files are dropped.
    published: HashMap<PathBuf, Option<PublishedDiagnostics>>,
    /// The titles of the work that the server has under way, by progress token.
    tasks: HashMap<String, String>,
    /// Whether a task was under way when the latest response came.
    pub answered_while_busy: bool,
    last_active_at: Instant,
    /// Why no more messages will come, as the rest of a sentence about the server: "exited with code 1".
    pub end_cause: Option<String>,
}

impl Inbox {
    pub fn new(workspace_folders: Vec<lsp::WorkspaceFolder>) -> Self {
        Self {
            settings: Value::Null,
            workspace_folders,
            responses: HashMap::new(),
            published: HashMap::new(),
            tasks: HashMap::new(),
            answered_while_busy: false,
            last_active_at: Instant::now(),
            end_cause: None,
        }
    }

    /// Keeps the response with this id when it comes.
    pub fn expect_response(&mut self, id: RequestId) {
        self.responses.insert(id, None);
    }

    /// `None` while the response has not come.
    pub fn take_response(&mut self, id: RequestId) -> Option<Response> {
        let response = self.responses.get_mut(&id)?.take()?;
        self.responses.remove(&id);
        Some(response)
    }

    /// Drops the response with this id, now or when it comes.
    pub fn forget_request(&mut self, id: RequestId) {
        self.responses.remove(&id);
    }

    /// Keeps the diagnostics that the server publishes for the file from now on.
    pub fn expect_diagnostics(&mut self, path: &Path) {
        self.published.insert(path.into(), None);
    }

    pub fn forget_diagnostics(&mut self, path: &Path) {
        self.published.remove(path);
    }

    /// `None` if the server has published nothing for the file since it was opened.
    pub fn published(&self, path: &Path) -> Option<&PublishedDiagnostics> {
        self.published.get(path)?.as_ref()
    }

    /// The title of some work that the server has under way.
    pub fn running_task(&self) -> Option<&str> {
        self.tasks.values().next().map(String::as_str)
    }

    /// Whether the server has no work under way, and has reported nothing for `time`.
    pub fn is_quiet_for(&self, time: Duration) -> bool {
        self.tasks.is_empty() && self.last_active_at.elapsed() >= time
    }

    pub fn note_activity(&mut self) {
        self.last_active_at = Instant::now();
    }

    /// Takes in any JSON that the server has sent. If it is a request, returns the response to send.
    pub fn receive(&mut self, message: Value) -> Option<Value> {
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => return Some(self.respond(id, method, &message["params"])),
            (Some(method), None) => self.receive_notification(method, &message["params"]),
            (None, Some(id)) => match RequestId::deserialize(id) {
                Ok(id) => self.receive_response(id, message),
                Err(_) => debug!("skipped a language server's response with a malformed id"),
            },
            (None, None) => debug!("skipped a language server's message with no method and no id"),
        }
        None
    }

    /// `message` is an object.
    fn receive_response(&mut self, id: RequestId, mut message: Value) {
        let Some(awaited) = self.responses.get_mut(&id) else { return };
        let response = match &message["error"] {
            Value::Null => Ok(message["result"].take()),
            error => Err(lenient::read(error).unwrap_or_default()),
        };
        *awaited = Some(response);
        self.answered_while_busy = !self.tasks.is_empty();
    }

    /// The id goes back exactly as it came, whatever its type.
    fn respond(&mut self, id: &Value, method: &str, params: &Value) -> Value {
        match self.result_for(method, params) {
            Some(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            None => {
                debug!(method = clip(method, 100), "refused an unknown request of a language server");
                let code = lsp::ErrorCodes::MethodNotFound;
                let error = lsp::json_rpc::Error { code, message: "Unknown".into(), data: None };
                json!({ "jsonrpc": "2.0", "id": id, "error": error })
            }
        }
    }

    /// `None` for a method that the client does not know.
    fn result_for(&mut self, method: &str, params: &Value) -> Option<Value> {
        Some(match LspRequestMethod::from(method) {
            LspRequestMethod::WorkspaceConfiguration => self.configuration(params),
            LspRequestMethod::WorkspaceWorkspaceFolders => to_json(&self.workspace_folders),
            // Files change only through the tools, under the policy.
            LspRequestMethod::WorkspaceApplyEdit => {
                to_json(lsp::ApplyWorkspaceEditResult { applied: false, ..Default::default() })
            }
            LspRequestMethod::WindowShowDocument => to_json(lsp::ShowDocumentResult { success: false }),
            LspRequestMethod::WindowWorkDoneProgressCreate => {
                self.note_activity();
                Value::Null
            }
            LspRequestMethod::ClientRegisterCapability
            | LspRequestMethod::ClientUnregisterCapability
            | LspRequestMethod::WindowShowMessageRequest => Value::Null,
            _ if method.ends_with("/refresh") => Value::Null,
            _ => return None,
        })
    }

    /// One value for each item, also for a malformed one, because the server pairs them by their order.
    fn configuration(&self, params: &Value) -> Value {
        #[derive(Default, Deserialize)]
        struct ConfigurationParams {
            items: Vec<Value>,
        }

        #[derive(Default, Deserialize)]
        struct ConfigurationItem {
            section: String,
        }

        let params: ConfigurationParams = lenient::read(params).unwrap_or_default();
        let items = params.items.iter().map(|item| lenient::read::<ConfigurationItem>(item).unwrap_or_default());
        items.map(|item| self.setting(&item.section).clone()).collect()
    }

    /// The section `a.b` is the key `a.b` of the settings, or else the key `b` inside `a`. The empty one is all of them.
    fn setting(&self, section: &str) -> &Value {
        if let Some(value) = self.settings.get(section) {
            return value;
        }
        let mut value = &self.settings;
        for key in section.split('.').filter(|key| !key.is_empty()) {
            value = &value[key];
        }
        value
    }

    fn receive_notification(&mut self, method: &str, params: &Value) {
        match LspNotificationMethod::from(method) {
            LspNotificationMethod::TextDocumentPublishDiagnostics => self.receive_diagnostics(params),
            LspNotificationMethod::Progress => self.receive_progress(params),
            _ if method == SERVER_STATUS => self.receive_server_status(params),
            _ => {}
        }
    }

    fn receive_diagnostics(&mut self, params: &Value) {
        #[derive(Deserialize)]
        struct Subject {
            uri: String,
        }

        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Content {
            #[serde(deserialize_with = "lenient::or_none")]
            version: Option<i64>,
            #[serde(deserialize_with = "lenient::valid_items")]
            diagnostics: Vec<ProtocolDiagnostic>,
        }

        // A server may publish for the whole project, so the list is read only if the file is open.
        let Some(path) = lenient::read::<Subject>(params).and_then(|subject| uri_to_path(&subject.uri)) else { return };
        let Some(published) = self.published.get_mut(&path) else { return };
        let Content { version, diagnostics } = lenient::read(params).unwrap_or_default();
        let diagnostics = Diagnostic::from_protocol(diagnostics);
        *published = Some(PublishedDiagnostics { version, received_at: Instant::now(), diagnostics });
        self.note_activity();
    }

    fn receive_progress(&mut self, params: &Value) {
        #[derive(Deserialize)]
        struct ProgressParams {
            #[serde(default)]
            token: Value,
            value: Progress,
        }

        #[derive(Deserialize)]
        struct Progress {
            kind: String,
            #[serde(default, deserialize_with = "lenient::or_none")]
            title: Option<String>,
        }

        if let Some(ProgressParams { token, value }) = lenient::read(params) {
            match value.kind.as_str() {
                "begin" => self.begin_task(token.to_string(), &value.title.unwrap_or_default()),
                "end" => self.end_task(&token.to_string()),
                _ => {}
            }
        }
        self.note_activity();
    }

    /// rust-analyzer's tasks have gaps between them. Its status counts as one task that spans those gaps.
    fn receive_server_status(&mut self, params: &Value) {
        #[derive(Deserialize)]
        struct ServerStatus {
            quiescent: bool,
        }

        match lenient::read(params) {
            Some(ServerStatus { quiescent: false }) => self.begin_task(SERVER_STATUS.into(), "loading"),
            _ => self.end_task(SERVER_STATUS),
        }
        self.note_activity();
    }

    fn begin_task(&mut self, token: String, title: &str) {
        if self.tasks.len() >= MAX_TASKS {
            self.end_task(&token);
            return;
        }
        let title = if title.is_empty() { "analysing" } else { clip(title, MAX_TASK_TITLE_BYTES) };
        self.tasks.insert(token, title.to_owned());
    }

    fn end_task(&mut self, token: &str) {
        self.tasks.remove(token);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::path_to_uri;

    #[test]
    fn each_item_of_a_request_for_settings_gets_a_value() {
        let mut inbox = Inbox::new(Vec::new());
        inbox.settings = json!({ "a": { "b": 1 }, "c.d": 2 });
        let items = json!([{ "section": "a.b", "scopeUri": "" }, { "section": "c.d" }, { "section": "e" }, {}]);
        let request = json!({ "id": "x", "method": "workspace/configuration", "params": { "items": items } });
        let expected = json!({ "jsonrpc": "2.0", "id": "x", "result": [1, 2, null, inbox.settings] });
        assert_eq!(inbox.receive(request), Some(expected));
    }

    #[test]
    fn a_server_cannot_edit_and_an_unknown_request_is_refused() {
        let mut inbox = Inbox::new(Vec::new());
        assert_eq!(
            inbox.receive(json!({ "id": 1, "method": "workspace/applyEdit" })),
            Some(json!({ "jsonrpc": "2.0", "id": 1, "result": { "applied": false } }))
        );
        assert_eq!(
            inbox.receive(json!({ "id": 2, "method": "vendor/unheardOf" })),
            Some(json!({ "jsonrpc": "2.0", "id": 2, "error": { "code": -32601, "message": "Unknown" } }))
        );
    }

    #[test]
    fn only_an_awaited_response_is_kept() {
        let mut inbox = Inbox::new(Vec::new());
        inbox.expect_response(1);
        inbox.expect_response(2);
        inbox.receive(json!({ "id": 1, "result": [7], "error": null }));
        inbox.receive(json!({ "id": 2, "error": { "code": "odd", "message": "No luck.\n  at main" } }));
        inbox.receive(json!({ "id": 3, "result": 1 }));
        assert_eq!(inbox.take_response(1), Some(Ok(json!([7]))));
        assert_eq!(inbox.take_response(2).unwrap().unwrap_err().summary(), "No luck");
        assert_eq!(inbox.take_response(3), None);
    }

    #[test]
    fn a_server_is_busy_from_the_start_of_a_task_to_its_end() {
        let mut inbox = Inbox::new(Vec::new());
        let mut task_after = |method: &str, params: Value| {
            inbox.receive(json!({ "method": method, "params": params }));
            inbox.running_task().map(str::to_owned)
        };
        let progress = |kind| json!({ "token": 1, "value": { "kind": kind } });
        assert_eq!(task_after("$/progress", progress("begin")).as_deref(), Some("analysing"));
        assert_eq!(task_after("$/progress", progress("report")).as_deref(), Some("analysing"));
        assert_eq!(task_after("$/progress", progress("end")), None);
        assert_eq!(task_after(SERVER_STATUS, json!({ "quiescent": false })).as_deref(), Some("loading"));
        assert_eq!(task_after(SERVER_STATUS, json!({ "quiescent": true })), None);
    }

    #[test]
    fn diagnostics_are_kept_only_for_open_files() {
        let open = std::env::temp_dir().join("open.x");
        let other = std::env::temp_dir().join("other.x");
        let mut inbox = Inbox::new(Vec::new());
        inbox.expect_diagnostics(&open);
        for path in [&open, &other] {
            let params = json!({ "uri": path_to_uri(path), "version": 3, "diagnostics": null });
            inbox.receive(json!({ "method": "textDocument/publishDiagnostics", "params": params }));
        }
        assert_eq!(inbox.published(&open).map(|published| published.version), Some(Some(3)));
        assert!(inbox.published(&other).is_none());
    }
}
