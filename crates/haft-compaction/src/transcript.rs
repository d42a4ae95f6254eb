//! Writes messages as plain text for the summarising model.

use super::message::{Message, Part, PartKind};
use super::shrink::excerpt;

/// Writes each part under a label such as `[user]`. Each tool's input and result is cut to `max_tool_bytes`.
pub(crate) fn transcript(messages: &[Message], max_tool_bytes: usize) -> String {
    let mut transcript = String::new();
    for message in messages {
        transcript.extend(message.parts.iter().filter_map(|part| entry(message, part, max_tool_bytes)));
    }
    transcript
}

/// One part with its label, or `None` if the part tells the summariser nothing.
fn entry(message: &Message, part: &Part, max_tool_bytes: usize) -> Option<String> {
    let name = &part.tool_name;
    let label = match part.kind {
        PartKind::Text if message.is_summary => "summary of all before".to_owned(),
        PartKind::Text => message.role.clone(),
        PartKind::Call => format!("call to {name}"),
        PartKind::Result if part.is_error => format!("error from {name}"),
        PartKind::Result => format!("result of {name}"),
        PartKind::Approval => "approval".to_owned(),
        // The conclusions of the reasoning are in the parts that follow it.
        PartKind::Reasoning => return None,
    };
    let max_bytes = if part.kind == PartKind::Text { usize::MAX } else { max_tool_bytes };
    let body = body(part, max_bytes);
    if body.is_empty() && part.kind != PartKind::Result {
        return None;
    }
    Some(format!("[{label}]\n{body}\n\n"))
}

fn body(part: &Part, max_bytes: usize) -> String {
    let mut lines = Vec::new();
    let text = excerpt(&part.text, part.chars, max_bytes, "");
    if !text.is_empty() {
        lines.push(text);
    }
    lines.extend(part.attachments.iter().map(|attachment| attachment.placeholder()));
    lines.join("\n")
}
