//! Messages as the text that a summariser reads.

use super::message::{Kind, Message, Part};
use super::shrink::excerpt;

/// `result_bytes` is what is kept of each tool's input and result.
pub fn transcript(messages: &[Message], result_bytes: usize) -> String {
    let entries = |message| entries(message, result_bytes);
    messages.iter().flat_map(entries).collect()
}

fn entries(message: &Message, result_bytes: usize) -> impl Iterator<Item = String> {
    message.parts.iter().filter_map(move |part| {
        let name = &part.tool_name;
        let (label, keep) = match part.kind {
            Kind::Text if message.is_summary => ("summary of all before".to_owned(), usize::MAX),
            Kind::Text => (message.role.clone(), usize::MAX),
            Kind::Call => (format!("call to {name}"), result_bytes),
            Kind::Result if part.is_error => (format!("error from {name}"), result_bytes),
            Kind::Result => (format!("result of {name}"), result_bytes),
            Kind::Approval => ("approval".to_owned(), result_bytes),
            // What came of the reasoning is in the parts that follow it.
            Kind::Reasoning => return None,
        };
        let body = body(part, keep);
        (!body.is_empty() || part.kind == Kind::Result).then(|| format!("[{label}]\n{body}\n\n"))
    })
}

fn body(part: &Part, keep: usize) -> String {
    let text = Some(excerpt(&part.text, part.chars, keep, "")).filter(|text| !text.is_empty());
    let lines: Vec<_> = text.into_iter().chain(part.attachments.iter().map(|file| file.placeholder())).collect();
    lines.join("\n")
}
