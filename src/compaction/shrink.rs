//! A shorter form of one tool result.

use serde::Serialize;
use serde_json::Value;

use super::message::{CHARS_PER_TOKEN, Form, Part, head, length, tail};

const NEXT_STEP: &str = " to save room. Call the tool again, for less, if you need them";
/// Room for the note of what was left out.
const NOTE_CHARS: usize = 120;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Shrunk {
    Text(String),
    /// As JSON text.
    Json(String),
}

pub fn shrink(part: &Part, tokens: usize) -> Shrunk {
    let room = (tokens * CHARS_PER_TOKEN).saturating_sub(part.tool_name.len());
    if let Some(json) = shorter_json(part, room) {
        return Shrunk::Json(json);
    }
    let attached = match part.attachments.as_slice() {
        [] => String::new(),
        [only] => format!("\n{}", head(&only.placeholder(), 100)),
        several => format!("\n[{} images or files left out]", several.len()),
    };
    let keep = room.saturating_sub(NOTE_CHARS + length(&attached));
    Shrunk::Text(excerpt(&part.text, part.chars, keep, NEXT_STEP) + &attached)
}

/// Providers read the results of their own tools by a schema, so JSON keeps its shape where that is short enough.
fn shorter_json(part: &Part, room: usize) -> Option<String> {
    if part.form != Some(Form::Json) || length(&part.text) < part.chars {
        return None;
    }
    let value: Value = serde_json::from_str(&part.text).ok()?;
    let attempt = |divisor: usize| {
        let mut value = value.clone();
        shorten_strings(&mut value, (room / divisor).saturating_sub(NOTE_CHARS));
        Some(value.to_string()).filter(|json| length(json) <= room)
    };
    [2, 4, 16].into_iter().find_map(attempt)
}

fn shorten_strings(value: &mut Value, keep: usize) {
    match value {
        Value::String(text) if text.len() > keep + NOTE_CHARS => *text = excerpt(text, length(text), keep, NEXT_STEP),
        Value::Array(items) => items.iter_mut().for_each(|item| shorten_strings(item, keep)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten_strings(field, keep)),
        _ => {}
    }
}

/// The two ends of a text of `chars` units, of which `text` may itself be only the two halves.
pub fn excerpt(text: &str, chars: usize, keep: usize, advice: &str) -> String {
    let keep = keep.min(length(text));
    if keep >= chars {
        return text.to_owned();
    }
    let (start, end) = (head(text, keep / 2), tail(text, keep / 2));
    format!("{start}\n[{} characters left out{advice}.]\n{end}", chars - length(start) - length(end))
}
