//! Converts definitions and results into MCP's types.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents, Tool, ToolAnnotations};
use serde_json::Value;
use tracing::debug;

use haft::Media;
use haft::tool::{CallResult, DynTool, Effect};
use haft::workspace::Workspace;

pub fn to_mcp_tool(tool: &dyn DynTool, workspace: &Workspace) -> Tool {
    let definition = tool.definition(workspace);
    let effect = tool.properties().effect;
    let annotations = ToolAnnotations::with_title(definition.label)
        .read_only(effect == Effect::ReadOnly)
        .destructive(matches!(effect, Effect::Idempotent | Effect::Destructive))
        .idempotent(matches!(effect, Effect::ReadOnly | Effect::Idempotent))
        .open_world(tool.reaches_network(workspace));
    Tool::new(definition.name, definition.description, definition.input_schema)
        .with_title(definition.label)
        .with_annotations(annotations)
}

pub fn to_mcp_result(result: CallResult, max_structured_bytes: usize) -> CallToolResult {
    let structured_content = structured_content(&result, max_structured_bytes);
    let mut converted = match result.outcome {
        Ok(output) => {
            let mut content = vec![text_block(output.text)];
            content.extend(output.media.into_iter().enumerate().map(|(index, media)| media_block(index, media)));
            CallToolResult::success(content)
        }
        Err(error) => CallToolResult::error(vec![text_block(error.text)]),
    };
    converted.structured_content = structured_content;
    converted
}

/// Where there is structured content, some clients show a model nothing else. So it is the whole result, with its
/// `text`. It is left out if it would hide media, or be over `max_bytes`.
fn structured_content(result: &CallResult, max_bytes: usize) -> Option<Value> {
    let has_media = result.outcome.as_ref().is_ok_and(|output| !output.media.is_empty());
    if has_media || result.to_json().len() > max_bytes {
        return None;
    }
    result.to_value().inspect_err(|error| debug!(%error, "a result is sent without its structured content")).ok()
}

fn text_block(text: String) -> ContentBlock {
    // Some providers refuse a blank text.
    if text.trim_start().is_empty() { ContentBlock::text("[The result is blank.]") } else { ContentBlock::text(text) }
}

fn media_block(index: usize, Media { media_type, data }: Media) -> ContentBlock {
    if media_type.starts_with("image/") {
        return ContentBlock::image(data, media_type);
    }
    ContentBlock::resource(ResourceContents::blob(data, format!("haft:media/{index}")).with_mime_type(media_type))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use haft::{ErrorCode, ToolError};
    use haft_base::Error;

    #[test]
    fn an_errors_reason_is_in_the_structured_content_unless_that_is_too_large() {
        let error = Error::new(ErrorCode::Denied, "It is closed", "Ask").with_reason("deny-read");
        let convert = |max_bytes| to_mcp_result(ToolError::new("read", &error, 500).into(), max_bytes);
        let text = "Error [read:denied]: It is closed. Ask.";
        let expected = json!({ "status": "error", "text": text, "code": "denied", "reason": "deny-read" });
        assert_eq!(convert(1_000).structured_content, Some(expected));
        assert_eq!(convert(10).structured_content, None);
    }
}
