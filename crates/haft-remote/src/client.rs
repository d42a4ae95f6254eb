//! The client's view of a remote workspace and its tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use tokio::sync::watch;

use crate::connection::{Connection, PendingCall};
use crate::handshake;
use crate::options::{ConnectOptions, ensure_only_display_options};
use crate::protocol::{CallHeader, DESCRIBED_OPTIONS, ServedTool, ToolOptions};
use haft::tool::{CallHandle, CallRequest, DynTool, RawInput};
use haft::workspace::misconfigured;
use haft::{Toolbox, WorkspaceSetup};
use haft_base::{Cancel, Error, ErrorCode, Limits, camel_case};

/// A workspace on a server. The connection closes when this and all of its [`Forwarder`]s are dropped.
pub struct RemoteWorkspace {
    /// The client's own toolbox, with the server's limits and signatures. It gives schemas, repairs input and works out
    /// intents. Of its tools, only those that run on the client may be run.
    pub toolbox: Toolbox,
    /// The server's default set, without the tools that this release does not know.
    pub default_names: Vec<String>,
    served_tools: BTreeMap<String, ServedTool>,
    connection: Arc<Connection>,
}

impl RemoteWorkspace {
    /// Starts the command, and blocks until the server has answered. Fails with a message for the programmer.
    pub fn connect(options: ConnectOptions) -> Result<Self, String> {
        let (transport, server) = handshake::connect(&options)?;
        let connection = Connection::open(transport, options.silence_timeout(), options.listener)
            .map_err(|error| error.to_string())?;

        let mut toolbox_options = options.client_options;
        let mut absent: Vec<_> = options.greeting.unwanted.iter().map(String::as_str).collect();
        for tool in Toolbox::registered().filter(|tool| !tool.runs_on_client) {
            if let Some(served) = server.tools.get(tool.name) {
                toolbox_options.insert(camel_case(tool.name), served.options.clone().into());
            } else {
                absent.push(tool.name);
            }
        }

        // A server of a later release has limits, options and tools that this one does not know.
        let known_limits = json!(Limits::default());
        let mut limits = server.limits;
        limits.retain(|name, _| known_limits.get(name).is_some());
        toolbox_options.insert("limits".into(), limits.into());
        toolbox_options
            .extend(server.options.into_iter().filter(|(name, _)| DESCRIBED_OPTIONS.contains(&name.as_str())));
        let mut default_names = server.default_names;
        default_names.retain(|name| Toolbox::properties(name).is_some() && !absent.contains(&name.as_str()));

        let toolbox = Toolbox::without_tools(&absent, toolbox_options, WorkspaceSetup::default())?;
        Ok(Self { toolbox, default_names, served_tools: server.tools, connection: Arc::new(connection) })
    }

    /// The way to call `tool` on the server, or `None` if it runs on the client. `tool` must have been made by
    /// [`Self::toolbox`] with these `overrides`. Fails if the server lacks the tool, or if only it may set an option.
    pub fn forwarder(&self, tool: &dyn DynTool, overrides: Map<String, Value>) -> Result<Option<Forwarder>, String> {
        let properties = tool.properties();
        if properties.runs_on_client {
            return Ok(None);
        }
        let name = properties.name;
        let mut display_options = overrides.clone();
        display_options.retain(|option, _| !properties.client_options.contains(&option.as_str()));
        ensure_only_display_options(name, &display_options)?;
        let Some(served) = self.served_tools.get(name) else {
            return Err(format!("The far side does not offer `{name}`: the flags of `haft mcp` leave it out"));
        };
        // The server wrote its description without knowing the client's options.
        let has_client_options = display_options.len() < overrides.len();
        let own_description = if has_client_options {
            tool.own_description(&self.toolbox.workspace)
        } else {
            served.own_description.clone()
        };
        Ok(Some(Forwarder { own_description, overrides, ..self.internal_forwarder(tool) }))
    }

    /// The way to call a [`Toolbox::internal_tool`] on the server.
    pub fn internal_forwarder(&self, tool: &dyn DynTool) -> Forwarder {
        let limits = self.toolbox.workspace.limits().clone();
        Forwarder {
            own_description: String::new(),
            own_name: tool.spec().own_name,
            model_name: tool.spec().name().into(),
            overrides: ToolOptions::new(),
            max_text_bytes: tool.max_text_bytes(&limits),
            limits,
            connection: self.connection.clone(),
        }
    }

    /// Has the server drop the read state of a sub-agent, or of the conversation.
    pub fn forget_reads(&self, sub_agent: Option<String>) {
        self.connection.forget_reads(sub_agent);
    }

    /// Aborts the calls on both ends. The future ends when the server has cleaned up, or has been given up.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        let client_closed = self.toolbox.workspace.close();
        let server_closed = self.connection.close();
        async move {
            client_closed.await;
            server_closed.await;
        }
    }
}

/// Sends the calls of one tool to the server.
pub struct Forwarder {
    /// The tool's own description under the server's options, in Haft's own names.
    pub own_description: String,
    own_name: &'static str,
    model_name: String,
    overrides: ToolOptions,
    max_text_bytes: usize,
    limits: Arc<Limits>,
    connection: Arc<Connection>,
}

impl Forwarder {
    /// As [`haft::tool::start`], but `finish` gets the result as the JSON that the server wrote.
    pub fn start(
        &self,
        input: RawInput,
        mut request: CallRequest,
        finish: impl FnOnce(String) + Send + 'static,
    ) -> CallHandle {
        let cancel = Cancel::default();
        let (progress_sender, progress) = watch::channel(String::new());
        let call = PendingCall {
            tool_name: self.model_name.clone(),
            max_text_bytes: self.max_text_bytes,
            progress: progress_sender,
            finish: Box::new(finish),
        };
        match self.ensure_sendable(&input, &mut request) {
            Ok(()) => self.connection.call(self.header(request), input, cancel.clone(), call),
            Err(error) => call.fail(&error),
        }
        CallHandle::new(cancel, progress, self.max_text_bytes)
    }

    fn ensure_sendable(&self, input: &RawInput, request: &mut CallRequest) -> haft_base::Result<()> {
        if let Some(refusal) = request.refusal.take() {
            return Err(refusal.into());
        }
        // A program that asks for its own sandbox relies on the call running nowhere else.
        if request.sandbox.is_some() {
            let cause = "The application supplied its own sandbox, and this tool works only on its remote machine";
            return Err(Error::new(ErrorCode::Unsupported, cause, "Tell the user"));
        }
        if let Some(message) = &request.settings_error {
            return Err(misconfigured(message));
        }
        input.ensure_size(&self.limits)
    }

    fn header(&self, request: CallRequest) -> CallHeader {
        CallHeader {
            // The connection numbers the calls.
            id: 0,
            tool: self.own_name.into(),
            overrides: self.overrides.clone(),
            is_aborted: request.is_aborted,
            is_preview: request.is_preview,
            wants_preview_hashes: request.wants_preview_hashes,
            preview_hashes: request.preview_hashes,
            sub_agent: request.sub_agent,
        }
    }
}
