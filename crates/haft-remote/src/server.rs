//! The server: the end that has the files, and runs the calls.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;
use tracing::debug;

use crate::options::{DEFAULT_TIMEOUT_MS, MIN_TIMEOUT_MS};
use crate::protocol::{
    CallHeader, ClientMessage, DESCRIBED_OPTIONS, GREETING_METHOD, Greeting, PROTOCOL, ServedTool, ServerCapabilities,
    ServerMessage, ToolOptions, VERSION, Welcome,
};
use crate::wire::{self, LineReader, LineWriter};
use haft::tool::{self, CallRequest, CallResult, DISPLAY_OPTIONS, DynTool, ToolProperties};
use haft::tools::ToolboxConfig;
use haft::{ToolError, Toolbox};
use haft_base::{Cancel, Error, ErrorCode, camel_case, runtime};
use haft_shell::{JobEvent, JobListener};

/// The wait for the last lines to go out, after a signal or a failure.
const FLUSH_WAIT: Duration = Duration::from_secs(2);

/// Whether the first line of a client asks for this protocol, and not for MCP.
pub fn is_greeting(line: &[u8]) -> bool {
    serde_json::from_slice::<Value>(line).is_ok_and(|request| request["method"] == GREETING_METHOD)
}

/// Serves a client on stdin and stdout, and then cleans up. `greeting` is the line that has already been read. It blocks
/// until the client closes or is lost, or until `interrupt` fires. Fails with a message for stderr.
pub fn serve(config: ToolboxConfig, greeting: &[u8], interrupt: &Cancel) -> Result<(), String> {
    let greeting = parse_greeting(greeting);
    let silence_timeout = Duration::from_millis(match &greeting {
        Ok(greeting) => greeting.silence_timeout.max(MIN_TIMEOUT_MS.into()),
        Err(_) => DEFAULT_TIMEOUT_MS.into(),
    });
    let writer = LineWriter::start(Box::new(io::stdout()), silence_timeout).map_err(|error| error.to_string())?;
    let server = greeting.and_then(|greeting| Server::new(config, greeting, writer.clone()));
    let capabilities = server.as_ref().map(Server::capabilities).map_err(String::clone);
    // The welcome starts on a new line, since a login banner may lack its last line break.
    writer.send(format!("\n{}\n", json!(Welcome { version: VERSION.into(), protocol: PROTOCOL, capabilities })));
    let server = match server {
        Ok(server) => Arc::new(server),
        Err(why) => {
            runtime().block_on(flush(&writer, FLUSH_WAIT));
            return Err(why);
        }
    };

    let reader = LineReader::new(Box::new(io::stdin()));
    let heartbeat = reader.heartbeat.clone();
    let (sender, reading_ended) = oneshot::channel();
    let reading_server = server.clone();
    wire::spawn_thread(move || {
        // Nobody receives this if the server has stopped for another reason.
        let _ = sender.send(reading_server.read_messages(reader));
    })
    .map_err(|error| error.to_string())?;
    runtime().block_on(async {
        let outcome = tokio::select! {
            outcome = reading_ended => {
                outcome.unwrap_or_else(|_| Err("the server failed through a fault of its own".into()))
            }
            () = heartbeat.stopped(silence_timeout) => {
                Err(format!("the caller has been silent for {} ms", silence_timeout.as_millis()))
            }
            () = writer.ended.cancelled() => Ok(()),
            () = interrupt.cancelled() => Ok(()),
        };
        server.toolbox.workspace.close().await;
        server.unanswered_calls.close();
        server.unanswered_calls.wait().await;
        let is_orderly = outcome.is_ok() && !interrupt.is_cancelled();
        flush(&writer, if is_orderly { silence_timeout } else { FLUSH_WAIT.min(silence_timeout) }).await;
        outcome
    })
}

/// Ends the output, and waits at most `timeout` for its last lines to go out.
async fn flush(writer: &LineWriter, timeout: Duration) {
    writer.end();
    if tokio::time::timeout(timeout, writer.ended.cancelled()).await.is_err() {
        debug!(?timeout, "the client did not read the last lines in time");
    }
}

pub(crate) fn parse_greeting(line: &[u8]) -> Result<Greeting, String> {
    let request: Value = serde_json::from_slice(line).unwrap_or_default();
    let params = &request["params"];
    // The rest of another protocol's greeting may have any shape.
    if params["protocol"] != PROTOCOL {
        return Err(format!("the caller has version {}, and this is {VERSION}", params["version"]));
    }
    Greeting::deserialize(params).map_err(|error| format!("the greeting is wrong: {error}"))
}

struct Server {
    /// What the flags gave. Everything that the client sends is checked against this.
    config: ToolboxConfig,
    /// The options of `config`, with the client's display options added.
    options: Map<String, Value>,
    toolbox: Toolbox,
    writer: LineWriter,
    /// The abort signals of the calls under way, by id.
    cancels: Arc<Mutex<HashMap<u64, Cancel>>>,
    /// Counts the calls whose result has not been handed to `writer` yet.
    unanswered_calls: TaskTracker,
}

impl Server {
    fn new(config: ToolboxConfig, greeting: Greeting, writer: LineWriter) -> Result<Self, String> {
        let mut merged = config.clone();
        for (tool, display_options) in greeting.display_options {
            // The client may be a later release, with more tools.
            if Toolbox::properties(&tool).is_none() || !config.allows(&tool) {
                continue;
            }
            check_overrides(&config, &tool, &display_options)?;
            let options = merged.options.entry(camel_case(&tool)).or_insert_with(|| json!({}));
            *options = Toolbox::expand_options(&tool, options).into_iter().chain(display_options).collect();
        }
        if greeting.wants_events {
            merged.setup.host.listener = Some(event_forwarder(writer.clone()));
        }
        let toolbox = merged.build(&greeting.unwanted)?;
        let options = merged.options;
        Ok(Self { config, options, toolbox, writer, cancels: Arc::default(), unanswered_calls: TaskTracker::new() })
    }

    fn serves(&self, tool: &str) -> bool {
        Toolbox::properties(tool).is_some_and(|tool| tool.is_always_served) || self.config.allows(tool)
    }

    fn capabilities(&self) -> ServerCapabilities {
        let served = Toolbox::registered().filter(|tool| self.serves(tool.name));
        let mut options = self.options.clone();
        options.retain(|option, _| DESCRIBED_OPTIONS.contains(&option.as_str()));
        ServerCapabilities {
            tools: served.filter_map(|tool| Some((tool.name.to_owned(), self.served_tool(tool)?))).collect(),
            default_names: self.config.default_names(&self.toolbox).into_iter().map(String::from).collect(),
            limits: json!(self.toolbox.workspace.limits()).as_object().cloned().unwrap_or_default(),
            options,
        }
    }

    fn served_tool(&self, tool: &ToolProperties) -> Option<ServedTool> {
        let own_description = self.toolbox.tool(tool.name, Map::new()).ok()?.own_description(&self.toolbox.workspace);
        let given = self.options.get(&camel_case(tool.name)).unwrap_or(&Value::Null);
        let mut options = Toolbox::expand_options(tool.name, given);
        options.retain(|option, _| DISPLAY_OPTIONS.iter().chain(tool.intent_options).any(|name| name == option));
        Some(ServedTool { own_description, options })
    }

    /// Handles the client's messages until they end.
    fn read_messages(&self, mut reader: LineReader) -> Result<(), String> {
        // The client counts a character as one byte, and JSON may spend six bytes on it.
        let max_bytes = self.toolbox.workspace.limits().max_input_bytes.saturating_mul(6).saturating_add(1 << 24);
        while let Some(line) = reader.next_line(max_bytes).map_err(|error| error.to_string())? {
            let (message, body) = wire::decode(line).ok_or("a message of the caller's is wrong")?;
            match message {
                ClientMessage::Call(header) => self.start_call(header, body),
                ClientMessage::Abort(id) => {
                    if let Some(cancel) = self.cancels.lock().get(&id) {
                        cancel.cancel();
                    }
                }
                ClientMessage::ForgetReads(sub_agent) => self.toolbox.workspace.forget_reads(sub_agent.as_deref()),
                ClientMessage::Close => break,
            }
        }
        Ok(())
    }

    fn tool(&self, name: &str, overrides: ToolOptions) -> Result<Arc<dyn DynTool>, String> {
        if let Some(tool) = Toolbox::internal_tool(name) {
            return Ok(tool);
        }
        if !self.serves(name) {
            return Err(format!("The far side does not offer `{name}`"));
        }
        check_overrides(&self.config, name, &overrides)?;
        self.toolbox.tool(name, overrides)
    }

    fn start_call(&self, header: CallHeader, input_json: String) {
        let id = header.id;
        let workspace = &self.toolbox.workspace;
        let writer = self.writer.clone();
        let cancels = self.cancels.clone();
        let unanswered = self.unanswered_calls.token();
        let finish = move |result: CallResult| {
            let result_json = result.to_json();
            // Free a large result before its JSON is copied into a line.
            drop(result);
            writer.send(wire::encode(&ServerMessage::Result(id), &result_json));
            cancels.lock().remove(&id);
            drop(unanswered);
        };
        let tool = match self.tool(&header.tool, header.overrides) {
            Ok(tool) => tool,
            Err(why) => {
                debug!(id, "the client asked for a tool or an option that it may not have");
                let error = Error::new(ErrorCode::Denied, why, "Try another way, or tell the user");
                return finish(ToolError::new(&header.tool, &error, workspace.limits().max_text_bytes).into());
            }
        };
        let request = CallRequest {
            is_aborted: header.is_aborted,
            is_preview: header.is_preview,
            wants_preview_hashes: header.wants_preview_hashes,
            preview_hashes: header.preview_hashes,
            sub_agent: header.sub_agent,
            ..CallRequest::default()
        };
        // The call may end before `start` returns, and must then leave no entry behind. So a placeholder goes in
        // first, and is replaced only if it is still there.
        self.cancels.lock().insert(id, Cancel::default());
        let call = tool::start(workspace, tool, input_json.into(), request, finish);
        self.cancels.lock().entry(id).and_modify(|cancel| *cancel = call.cancel.clone());
        let writer = self.writer.clone();
        runtime().spawn(async move {
            while let Some(text) = call.next_progress().await {
                writer.send_unless_behind(wire::encode(&ServerMessage::Progress(id, text), ""));
            }
        });
    }
}

/// Sends the events of jobs to the client. A slow client may miss output, but never an exit.
fn event_forwarder(writer: LineWriter) -> JobListener {
    Arc::new(move |event| match event {
        JobEvent::JobOutput { .. } => writer.send_unless_behind(wire::encode(&ServerMessage::Event(event), "")),
        JobEvent::JobExit { .. } => writer.send(wire::encode(&ServerMessage::Event(event), "")),
    })
}

/// Refuses options that a client may not set. Nothing that it sends may widen what the flags allow.
fn check_overrides(config: &ToolboxConfig, tool: &str, overrides: &ToolOptions) -> Result<(), String> {
    let Some(properties) = Toolbox::properties(tool) else {
        return Err(format!("There is no tool `{tool}`"));
    };
    let key = camel_case(tool);
    let is_set_on_server = |option: &str| config.options.get(&key).is_some_and(|own| own.get(option).is_some());
    for option in overrides.keys().map(String::as_str).filter(|option| *option != "description") {
        if !DISPLAY_OPTIONS.contains(&option) && !properties.client_options.contains(&option) {
            return Err(format!("`{key}.{option}` is for the far side to set, with --options"));
        }
        // The server's signature can hide a field, which an option such as `includeIgnored` would bring back.
        if let Some(fixed) = [option, "signature"].into_iter().find(|option| is_set_on_server(option)) {
            return Err(format!("`{key}.{fixed}` is set on the far side, and cannot be replaced"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(server_options: Value, tool: &str, overrides: Value) -> Result<(), String> {
        let options = serde_json::from_value(server_options).unwrap();
        let config = ToolboxConfig { options, setup: Default::default(), tools: None };
        check_overrides(&config, tool, overrides.as_object().unwrap())
    }

    #[test]
    fn a_client_may_set_only_the_options_that_the_tool_declares() {
        assert_eq!(check(json!({}), "grep", json!({ "literal": true, "description": "Find." })), Ok(()));
        assert_eq!(
            check(json!({}), "bash", json!({ "shell": "zsh" })),
            Err("`bash.shell` is for the far side to set, with --options".into())
        );
    }

    #[test]
    fn a_signature_on_the_server_fixes_all_but_the_description() {
        let server_options = json!({ "grep": { "signature": {} } });
        assert_eq!(check(server_options.clone(), "grep", json!({ "description": "Find." })), Ok(()));
        assert_eq!(
            check(server_options, "grep", json!({ "includeIgnored": true })),
            Err("`grep.signature` is set on the far side, and cannot be replaced".into())
        );
    }
}
