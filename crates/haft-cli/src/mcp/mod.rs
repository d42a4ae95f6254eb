//! The tools as an MCP server on the standard streams. `rmcp` speaks the protocol.

mod shapes;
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

use self::transport::{Place, Stdio};
use haft::tool::{self, Configured, Request};
use haft::tools::Offer;
use haft::workspace::Workspace;
use haft_base::{Cancel, listed, quoted, runtime};

/// Serves until the input ends, the output breaks or `interrupt` fires, and then cleans up. `read` is what has already
/// been taken from the input.
pub fn serve(offer: &Offer, read: Vec<u8>, interrupt: &Cancel) -> Result<(), String> {
    let toolbox = offer.toolbox(&[])?;
    let tools = offer.default_names(&toolbox).into_iter().map(|name| toolbox.tool(name, Map::new()));
    let workspace = toolbox.workspace.clone();
    let server = Server { workspace: workspace.clone(), tools: tools.collect::<Result<_, _>>()? };
    runtime().block_on(async {
        let broken = interrupt.child();
        let transport = Stdio::new(read, workspace.limits().max_input_bytes, broken.clone());
        let serving = async {
            if let Ok(service) = server.serve_with_ct(transport, CancellationToken::new()).await {
                let _ = service.waiting().await;
            }
        };
        tokio::select! {
            () = serving => {}
            () = broken.cancelled() => {}
        }
        workspace.close().await;
    });
    Ok(())
}

struct Server {
    workspace: Arc<Workspace>,
    tools: Vec<Arc<dyn Configured>>,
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
        let tools = self.tools.iter().map(|tool| shapes::tool(&**tool, &self.workspace));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let place = context.extensions.remove::<Place>();
        let Some(tool) = self.tools.iter().find(|tool| tool.face().name() == request.name) else {
            let names = listed(self.tools.iter().map(|tool| tool.face().name()));
            let message = format!("There is no tool {}; the tools are {names}", quoted(&request.name));
            return Err(ErrorData::invalid_params(message, None));
        };
        let input = Value::Object(request.arguments.unwrap_or_default()).to_string();
        let (tell, result) = oneshot::channel();
        let request = Request { is_aborted: context.ct.is_cancelled(), ..Request::default() };
        let running = tool::start(&self.workspace, tool.clone(), input.into(), request, |json| _ = tell.send(json));
        drop(place);

        let token = context.meta.get_progress_token();
        let report = async {
            let mut count = 0.0;
            while let Some(text) = running.next_progress().await {
                if let Some(token) = &token {
                    count += 1.0;
                    let progress = ProgressNotificationParam::new(token.clone(), count).with_message(text);
                    let _ = context.peer.notify_progress(progress).await;
                }
            }
        };
        tokio::select! {
            () = report => {}
            () = context.ct.cancelled() => running.cancel.cancel(),
        }
        let json = result.await.map_err(|_| ErrorData::internal_error("The call was lost", None))?;
        Ok(shapes::result(&json, self.workspace.limits().max_text_bytes.saturating_mul(2)).into())
    }
}
