//! All that a server has said.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Diagnostic, path_of};
use haft_base::text::clip;

pub const METHOD_NOT_FOUND: i64 = -32601;
const MAX_TASKS: usize = 1_000;

/// A file's diagnostics, as the server last sent them unasked.
pub struct Published {
    pub version: Option<i64>,
    pub at: Instant,
    pub diagnostics: Vec<Diagnostic>,
}

pub struct Inbox {
    /// What `workspace/configuration` is answered from.
    pub settings: Value,
    folders: Value,
    /// Each request that is waited for, with its response once that has come.
    pub responses: HashMap<u64, Option<Value>>,
    /// Each open file. What is said of other files is dropped.
    pub published: HashMap<PathBuf, Option<Published>>,
    /// The titles of the work that is under way, by token.
    tasks: HashMap<String, String>,
    /// Whether any was when the latest response came.
    pub answered_while_busy: bool,
    last_active: Instant,
    /// Why nothing more will come.
    pub ending: Option<String>,
}

impl Inbox {
    pub fn new(folders: Value) -> Self {
        let (responses, published, tasks) = Default::default();
        Self {
            settings: Value::Null,
            folders,
            responses,
            published,
            tasks,
            answered_while_busy: false,
            last_active: Instant::now(),
            ending: None,
        }
    }

    /// What the server is busy with, if anything.
    pub fn task(&self) -> Option<&str> {
        self.tasks.values().next().map(String::as_str)
    }

    /// Whether it has no work under way, and has reported nothing for `time`.
    pub fn is_quiet_for(&self, time: Duration) -> bool {
        self.tasks.is_empty() && self.last_active.elapsed() >= time
    }

    pub fn note_activity(&mut self) {
        self.last_active = Instant::now();
    }

    /// Gives the reply, if the message is a request.
    pub fn take_in(&mut self, message: Value) -> Option<Value> {
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => Some(match self.answer(method, &message["params"]) {
                Some(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
                None => {
                    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": METHOD_NOT_FOUND, "message": "Unknown" } })
                }
            }),
            (Some(method), None) => {
                self.note(method, &message["params"]);
                None
            }
            (None, id) => {
                let response = self.responses.get_mut(&id?.as_u64()?)?;
                *response = Some(message);
                self.answered_while_busy = !self.tasks.is_empty();
                None
            }
        }
    }

    fn answer(&mut self, method: &str, params: &Value) -> Option<Value> {
        Some(match method {
            "workspace/configuration" => {
                let items = params["items"].as_array().into_iter().flatten();
                items.map(|item| self.setting(item["section"].as_str().unwrap_or_default())).collect()
            }
            "workspace/workspaceFolders" => self.folders.clone(),
            // Files change only through the tools, under the policy.
            "workspace/applyEdit" => json!({ "applied": false }),
            "window/showDocument" => json!({ "success": false }),
            "window/workDoneProgress/create" => {
                self.note_activity();
                Value::Null
            }
            "client/registerCapability" | "client/unregisterCapability" | "window/showMessageRequest" => Value::Null,
            _ if method.ends_with("/refresh") => Value::Null,
            _ => return None,
        })
    }

    fn setting(&self, section: &str) -> Value {
        let nested = || section.split('.').filter(|key| !key.is_empty()).fold(&self.settings, |value, key| &value[key]);
        self.settings.get(section).unwrap_or_else(nested).clone()
    }

    fn note(&mut self, method: &str, params: &Value) {
        match method {
            "textDocument/publishDiagnostics" => {
                let path = params["uri"].as_str().and_then(path_of);
                let Some(published) = path.and_then(|path| self.published.get_mut(&path)) else { return };
                let diagnostics = Diagnostic::all(&params["diagnostics"]);
                *published = Some(Published { version: params["version"].as_i64(), at: Instant::now(), diagnostics });
            }
            "$/progress" => match (params["token"].to_string(), params["value"]["kind"].as_str()) {
                (token, Some("begin")) => {
                    self.set_task(token, Some(params["value"]["title"].as_str().unwrap_or_default()))
                }
                (token, Some("end")) => self.set_task(token, None),
                _ => {}
            },
            // rust-analyzer's tasks have gaps between them, and this covers those.
            "experimental/serverStatus" => {
                self.set_task(method.into(), (params["quiescent"] == false).then_some("loading"))
            }
            _ => return,
        }
        self.note_activity();
    }

    fn set_task(&mut self, token: String, title: Option<&str>) {
        match title.map(|title| if title.is_empty() { "analysing" } else { clip(title, 100) }) {
            Some(title) if self.tasks.len() < MAX_TASKS => self.tasks.insert(token, title.to_owned()),
            _ => self.tasks.remove(&token),
        };
    }
}
