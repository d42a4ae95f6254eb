//! Carries long strings beside the JSON instead of inside it.
//!
//! Escaping and parsing a megabyte holds the JavaScript thread for milliseconds; copying it does not.
//! `js/transport.ts` is the other end.

use napi::bindgen_prelude::{Either, Latin1String, Utf16String};

/// Shorter strings are not worth a crossing of their own.
const LONG_BYTES: usize = 8_192;

pub type Text = Either<Latin1String, Utf16String>;

/// The JSON, and then the long strings that were taken out of it. In the place of each stands its number after half a
/// surrogate pair, which no real result holds.
pub fn unbundle(json: String) -> Vec<Text> {
    let mut long = Vec::new();
    let mut rest = String::new();
    let mut copied = 0;
    for (start, end) in string_literals(if json.len() < LONG_BYTES { &[] } else { json.as_bytes() }) {
        if end - start >= LONG_BYTES
            && !json[end..].starts_with(':')
            && let Ok(text) = serde_json::from_str(&json[start..end])
        {
            long.push(text);
            rest.extend([&json[copied..start], &format!("\"\\ud800{}\"", long.len())]);
            copied = end;
        }
    }
    let rest = if long.is_empty() { json } else { rest + &json[copied..] };
    // Both become a JavaScript string by a plain copy. UTF-8 would be decoded on the JavaScript thread.
    let text = |text: String| if text.is_ascii() { Either::A(text.into()) } else { Either::B(text.into()) };
    std::iter::once(rest).chain(long).map(text).collect()
}

/// Where each string starts and ends, quotes included.
fn string_literals(json: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    let is_escaped = |at: usize| json[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
    let mut quotes = memchr::memchr_iter(b'"', json).filter(move |&at| !is_escaped(at));
    std::iter::from_fn(move || Some((quotes.next()?, quotes.next()? + 1)))
}
