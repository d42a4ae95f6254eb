//! The outline of a conversation, which JavaScript makes from the messages, and the estimate of its tokens.

use serde::Deserialize;

use super::attachment::Attachment;

/// Bytes of UTF-8. Counting bytes makes a Chinese or Japanese character cost most of a token, as it does for a model.
pub(crate) const BYTES_PER_TOKEN: usize = 4;

/// The outline of one message: its text and sizes, without binary data. It is made by deserialising JSON.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub(crate) role: String,
    /// Whether an earlier compaction wrote this message.
    pub(crate) is_summary: bool,
    pub(crate) parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Part {
    pub kind: PartKind,
    pub tool_name: String,
    /// The size of the whole text in UTF-8.
    pub bytes: usize,
    /// The length of the whole text in UTF-16 units.
    pub chars: usize,
    /// The text, or only its two ends if it is very long. Empty if the request is only for tokens.
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// The id of this part, if it is a tool call or a request for approval.
    #[serde(rename = "opens")]
    pub request_id: Option<String>,
    /// The id of the tool call or the request for approval that this part belongs to.
    #[serde(rename = "follows")]
    pub in_reply_to: Option<String>,
    /// Set only for a tool result that may be shrunk.
    #[serde(rename = "form")]
    pub format: Option<ResultFormat>,
    pub is_error: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum PartKind {
    #[default]
    Text,
    Reasoning,
    Call,
    Result,
    Approval,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ResultFormat {
    Text,
    Json,
}

impl Part {
    pub(crate) fn tokens(&self) -> usize {
        let attached: usize = self.attachments.iter().map(Attachment::tokens).sum();
        (self.bytes + self.tool_name.len()).div_ceil(BYTES_PER_TOKEN) + attached
    }
}

pub(crate) fn estimate_tokens(messages: &[Message]) -> usize {
    messages.iter().flat_map(|message| &message.parts).map(Part::tokens).sum()
}

/// The longest start of `text` within `max_bytes`.
pub(crate) fn head(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// The longest end of `text` within `max_bytes`.
pub(crate) fn tail(text: &str, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..]
}
