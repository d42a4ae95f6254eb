//! Shortens text without splitting a character.

use std::borrow::Cow;

/// The longest start of `text` within `max_bytes` that ends between characters.
#[inline]
pub fn clip(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// At most `max_chars` characters of `line` around the byte offset `focus`, with `…` where something is left out.
pub fn excerpt_around(line: &str, focus: usize, max_chars: usize) -> Cow<'_, str> {
    if line.len() <= max_chars || line.chars().nth(max_chars).is_none() {
        return line.into();
    }
    let before = &line[..line.floor_char_boundary(focus)];
    let start = before.char_indices().nth_back(max_chars / 3).map_or(0, |(at, _)| at);
    let end = line[start..].char_indices().nth(max_chars).map_or(line.len(), |(at, _)| start + at);
    let leading_mark = if start > 0 { "…" } else { "" };
    let trailing_mark = if end < line.len() { "…" } else { "" };
    format!("{leading_mark}{}{trailing_mark}", &line[start..end]).into()
}
