//! The outline of a conversation, and what it costs. `js/compaction/outline.ts` makes it.

use serde::Deserialize;

use super::media::Attachment;

pub const CHARS_PER_TOKEN: usize = 4;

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
        (self.chars + self.tool_name.len()).div_ceil(CHARS_PER_TOKEN) + attached
    }
}

pub fn tokens(messages: &[Message]) -> usize {
    messages.iter().flat_map(|message| &message.parts).map(Part::tokens).sum()
}

pub fn length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// The longest start of `text` within `most` units.
pub fn head(text: &str, most: usize) -> &str {
    &text[..bytes_within(text.chars(), most)]
}

pub fn tail(text: &str, most: usize) -> &str {
    &text[text.len() - bytes_within(text.chars().rev(), most)..]
}

fn bytes_within(chars: impl Iterator<Item = char>, most: usize) -> usize {
    let mut units = 0;
    let fits = |next: &char| {
        units += next.len_utf16();
        units <= most
    };
    chars.take_while(fits).map(char::len_utf8).sum()
}
