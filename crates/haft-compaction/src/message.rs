//! The outline of a conversation, and what it costs. `js/compaction/outline.ts` makes it.

use serde::Deserialize;

use super::media::Attachment;

/// Of UTF-8. Counting bytes makes a Chinese or Japanese character cost most of a token, as it does for a model.
pub const BYTES_PER_TOKEN: usize = 4;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub role: String,
    pub is_summary: bool,
    pub parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Part {
    pub kind: Kind,
    pub tool_name: String,
    /// The size of the whole text in UTF-8.
    pub bytes: usize,
    /// Its length as JavaScript counts it.
    pub chars: usize,
    /// Absent where only tokens are asked for. Of a very long text, its two ends.
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// The call or the request for approval that this is.
    pub opens: Option<String>,
    /// The one that it belongs to.
    pub follows: Option<String>,
    /// How a result may be made shorter, if it may.
    pub form: Option<Form>,
    pub is_error: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    #[default]
    Text,
    Reasoning,
    Call,
    Result,
    Approval,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Form {
    Text,
    Json,
}

impl Part {
    pub fn tokens(&self) -> usize {
        let attached: usize = self.attachments.iter().map(Attachment::tokens).sum();
        (self.bytes + self.tool_name.len()).div_ceil(BYTES_PER_TOKEN) + attached
    }
}

pub fn tokens(messages: &[Message]) -> usize {
    messages.iter().flat_map(|message| &message.parts).map(Part::tokens).sum()
}

/// The longest start of `text` within `max_bytes`.
pub fn head(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// The longest end of `text` within `max_bytes`.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..]
}
