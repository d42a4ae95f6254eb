//! The tools as an MCP server on the standard streams. `rmcp` speaks the protocol.

mod convert;
mod transport;

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use self::convert::{to_mcp_result, to_mcp_tool};
use self::transport::{OrderGuard, StdioTransport};
use haft::tool::{self, CallRequest, DynTool, RawInput};
use haft::tools::ToolboxConfig;
use haft::workspace::Workspace;
use haft_base::{Cancel, listed, quoted, runtime};

/// Serves until the input ends, the output breaks or `interrupt` fires, and then cleans up. `first_line` has already
/// been read from stdin.
pub fn serve(config: &ToolboxConfig, first_line: Vec<u8>, interrupt: &Cancel) -> Result<(), String> {
    let toolbox = config.build(&[])?;
    let tools = config.default_names(&toolbox).into_iter().map(|name| toolbox.tool(name, Map::new()));
    let workspace = toolbox.workspace.clone();
    let server = Server { workspace: workspace.clone(), tools: tools.collect::<Result<_, _>>()? };
    runtime().block_on(async {
        let stop = interrupt.child();
        let transport = StdioTransport::new(first_line, workspace.limits().max_input_bytes, stop.clone());
        let serving = async {
            // The errors of `rmcp` may quote a request, so they are not logged.
            let Ok(service) = server.serve_with_ct(transport, CancellationToken::new()).await else {
                return debug!("the MCP client left or failed before it was initialised");
            };
            if service.waiting().await.is_err() {
                debug!("the task of the MCP server failed");
            }
        };
        tokio::select! {
            () = serving => {}
            () = stop.cancelled() => {}
        }
        workspace.close().await;
    });
    Ok(())
}

struct Server {
    workspace: Arc<Workspace>,
    tools: Vec<Arc<dyn DynTool>>,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::default();
        capabilities.tools = Some(Default::default());
        let identity = Implementation::new("haft", env!("CARGO_PKG_VERSION")).with_title("Haft");
        ServerConfig::new(capabilities).with_server_info(identity)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools.iter().map(|tool| to_mcp_tool(&**tool, &self.workspace));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let order_guard = context.extensions.remove::<OrderGuard>();
        let Some(tool) = self.tools.iter().find(|tool| tool.spec().name() == request.name) else {
            let names = listed(self.tools.iter().map(|tool| tool.spec().name()));
            let message = format!("There is no tool {}; the tools are {names}", quoted(&request.name));
            return Err(ErrorData::invalid_params(message, None));
        };
        let input = RawInput::from(&Value::Object(request.arguments.unwrap_or_default()));
        let request = CallRequest { is_aborted: context.ct.is_cancelled(), ..CallRequest::default() };
        let max_structured_bytes = self.workspace.limits().max_text_bytes.saturating_mul(2);
        let (sender, result) = oneshot::channel();
        let call = tool::start(&self.workspace, tool.clone(), input, request, move |result| {
            if sender.send(to_mcp_result(result, max_structured_bytes)).is_err() {
                debug!("the MCP request ended before its result came");
            }
        });
        // The call has its place in the queue, so the next message may be read.
        drop(order_guard);

        let token = context.meta.get_progress_token();
        let report_progress = async {
            let mut count = 0.0;
            while let Some(text) = call.next_progress().await {
                if let Some(token) = &token {
                    count += 1.0;
                    let progress = ProgressNotificationParam::new(token.clone(), count).with_message(text);
                    if let Err(error) = context.peer.notify_progress(progress).await {
                        debug!(%error, "progress did not reach the MCP client");
                    }
                }
            }
        };
        tokio::select! {
            () = report_progress => {}
            () = context.ct.cancelled() => call.cancel.cancel(),
        }
        let result = result.await.map_err(|_| ErrorData::internal_error("The call was lost", None))?;
        Ok(result.into())
    }
}
