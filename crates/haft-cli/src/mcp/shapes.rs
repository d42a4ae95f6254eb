//! Definitions and results in MCP's shapes.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents, Tool, ToolAnnotations};
use serde_json::Value;

use haft::tool::Configured;
use haft::workspace::{Order, Workspace};
use haft_policy::network::Network;

pub fn tool(tool: &dyn Configured, workspace: &Workspace) -> Tool {
    let definition = tool.definition(workspace);
    let text = |field: &str| definition[field].as_str().unwrap_or_default().to_owned();
    let schema = definition["inputSchema"].as_object().cloned().unwrap_or_default();
    let name = tool.face().tool;
    // A hint covers every call of a tool, so one that can change anything at all is not read-only.
    let only_reads = tool.order(&"null".to_owned().into()) == Order::Reads && !tool.has_preview();
    let is_read_only = only_reads || matches!(name, "web_fetch" | "describe_env" | "output_validator" | "sleep");
    let commands = &workspace.commands.settings;
    let is_open = match name {
        "web_fetch" | "http_request" => true,
        "bash" | "job" => commands.sandbox.is_none() || !matches!(commands.network, Network::Off),
        _ => false,
    };
    let annotations = ToolAnnotations::with_title(text("label"))
        .read_only(is_read_only)
        .destructive(!is_read_only && name != "task_create")
        .idempotent(is_read_only || name == "write")
        .open_world(is_open);
    Tool::new(text("name"), text("description"), schema).with_title(text("label")).with_annotations(annotations)
}

/// Some clients show a model only the structured content when there is any. So that has `text` too, and is left out
/// where it would hide the media or be over `max_structured_bytes`.
pub fn result(json: &str, max_structured_bytes: usize) -> CallToolResult {
    let mut whole: Value = serde_json::from_str(json).unwrap_or_default();
    let media = whole.as_object_mut().and_then(|fields| fields.shift_remove("media")).unwrap_or_default();
    // Some providers refuse a blank text.
    let text = whole["text"].as_str().filter(|text| !text.trim_start().is_empty()).unwrap_or("[The result is blank.]");
    let mut content = vec![ContentBlock::text(text)];
    for (index, item) in media.as_array().into_iter().flatten().enumerate() {
        let [kind, data] = ["mediaType", "data"].map(|field| item[field].as_str().unwrap_or_default());
        content.push(match kind.starts_with("image/") {
            true => ContentBlock::image(data, kind),
            false => {
                ContentBlock::resource(ResourceContents::blob(data, format!("haft:media/{index}")).with_mime_type(kind))
            }
        });
    }
    let is_structured = media.is_null() && json.len() <= max_structured_bytes;
    let mut result =
        if whole["status"] == "ok" { CallToolResult::success(content) } else { CallToolResult::error(content) };
    result.structured_content = is_structured.then_some(whole);
    result
}
