//! A shorter form of one tool result.

use serde::Serialize;
use serde_json::Value;

use super::message::{BYTES_PER_TOKEN, Form, Part, head, tail};

const NEXT_STEP: &str = " to save room. Call the tool again, for less, if you need them";
/// Room for the note of what was left out.
const NOTE_BYTES: usize = 120;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Shrunk {
    Text(String),
    /// As JSON text.
    Json(String),
}

pub fn shrink(part: &Part, tokens: usize) -> Shrunk {
    let room = (tokens * BYTES_PER_TOKEN).saturating_sub(part.tool_name.len());
    if let Some(json) = shorter_json(part, room) {
        return Shrunk::Json(json);
    }
    let attached = match part.attachments.as_slice() {
        [] => String::new(),
        [only] => format!("\n{}", head(&only.placeholder(), 100)),
        several => format!("\n[{} images or files left out]", several.len()),
    };
    let keep = room.saturating_sub(NOTE_BYTES + attached.len());
    Shrunk::Text(excerpt(&part.text, part.chars, keep, NEXT_STEP) + &attached)
}

/// Providers read the results of their own tools by a schema, so JSON keeps its shape where that is short enough.
fn shorter_json(part: &Part, room: usize) -> Option<String> {
    if part.form != Some(Form::Json) || part.text.len() < part.bytes {
        return None;
    }
    let value: Value = serde_json::from_str(&part.text).ok()?;
    let attempt = |divisor: usize| {
        let mut value = value.clone();
        shorten_strings(&mut value, (room / divisor).saturating_sub(NOTE_BYTES));
        Some(value.to_string()).filter(|json| json.len() <= room)
    };
    [2, 4, 16].into_iter().find_map(attempt)
}

fn shorten_strings(value: &mut Value, keep: usize) {
    match value {
        Value::String(text) if text.len() > keep + NOTE_BYTES => {
            *text = excerpt(text, char_count(text), keep, NEXT_STEP)
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shorten_strings(item, keep)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten_strings(field, keep)),
        _ => {}
    }
}

/// The two ends of a text of `chars` characters, within `keep` bytes. `text` may itself hold only the two ends.
pub fn excerpt(text: &str, chars: usize, keep: usize, advice: &str) -> String {
    if keep >= text.len() && char_count(text) >= chars {
        return text.to_owned();
    }
    let keep = keep.min(text.len());
    let (start, end) = (head(text, keep / 2), tail(text, keep / 2));
    let left_out = chars - char_count(start) - char_count(end);
    format!("{start}\n[{left_out} characters left out{advice}.]\n{end}")
}

/// As JavaScript counts.
fn char_count(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}
