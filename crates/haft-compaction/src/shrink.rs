//! Shortens one tool result.

use serde::Serialize;
use serde_json::Value;

use super::message::{BYTES_PER_TOKEN, Part, ResultFormat, head, tail};

const NEXT_STEP: &str = " to save room. Call the tool again, for less, if you need them";
/// Room for the note of what was left out.
const NOTE_BYTES: usize = 120;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ShrunkOutput {
    Text(String),
    /// A JSON value of the same shape as before, serialised.
    Json(String),
}

/// Shortens a result to about `tokens`. Its attachments are dropped, and a note says what was left out.
pub(crate) fn shrink(part: &Part, tokens: usize) -> ShrunkOutput {
    let room = (tokens * BYTES_PER_TOKEN).saturating_sub(part.tool_name.len());
    if let Some(json) = shorter_json(part, room) {
        return ShrunkOutput::Json(json);
    }
    let attached = match part.attachments.as_slice() {
        [] => String::new(),
        [only] => format!("\n{}", head(&only.placeholder(), 100)),
        several => format!("\n[{} images or files left out]", several.len()),
    };
    let keep_bytes = room.saturating_sub(NOTE_BYTES + attached.len());
    ShrunkOutput::Text(excerpt(&part.text, part.chars, keep_bytes, NEXT_STEP) + &attached)
}

/// Shortens the strings inside a JSON result, because providers read the results of their own tools by a schema. `None`
/// if the result is not whole JSON, or would still be over `room` bytes.
fn shorter_json(part: &Part, room: usize) -> Option<String> {
    if part.format != Some(ResultFormat::Json) || part.text.len() < part.bytes {
        return None;
    }
    let value: Value = serde_json::from_str(&part.text).ok()?;
    // The more long strings there are, the smaller the share of the room that each can have.
    for divisor in [2, 4, 16] {
        let mut value = value.clone();
        shorten_strings(&mut value, (room / divisor).saturating_sub(NOTE_BYTES));
        let json = value.to_string();
        if json.len() <= room {
            return Some(json);
        }
    }
    None
}

fn shorten_strings(value: &mut Value, keep_bytes: usize) {
    match value {
        Value::String(text) if text.len() > keep_bytes + NOTE_BYTES => {
            *text = excerpt(text, utf16_length(text), keep_bytes, NEXT_STEP)
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shorten_strings(item, keep_bytes)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten_strings(field, keep_bytes)),
        _ => {}
    }
}

/// The two ends of a text, within `keep_bytes`, around a note that ends in `advice`. `chars` is the length of the
/// original text, of which `text` may already hold only the two ends.
pub(crate) fn excerpt(text: &str, chars: usize, keep_bytes: usize, advice: &str) -> String {
    if keep_bytes >= text.len() && utf16_length(text) >= chars {
        return text.to_owned();
    }
    let keep_bytes = keep_bytes.min(text.len());
    let start = head(text, keep_bytes / 2);
    let end = tail(text, keep_bytes / 2);
    let left_out = chars - utf16_length(start) - utf16_length(end);
    format!("{start}\n[{left_out} characters left out{advice}.]\n{end}")
}

/// The length that JavaScript gives the text.
fn utf16_length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}
