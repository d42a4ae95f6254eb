//! Carries long strings to JavaScript beside the JSON instead of inside it.
//!
//! Parsing a string of a megabyte holds the JavaScript thread for milliseconds, and copying it does not.
//! `js/binding/long-strings.ts` puts the strings back.

use std::ops::Range;

use napi::bindgen_prelude::{Either, Latin1String, Utf16String};

/// A shorter string is cheaper to leave in the JSON.
const LONG_BYTES: usize = 8_192;

/// Both kinds become a JavaScript string by a plain copy. UTF-8 would have to be decoded on the JavaScript thread.
pub type JsText = Either<Latin1String, Utf16String>;

/// Gives the JSON, and then the long strings that were taken out of it. Each is replaced by half a surrogate pair and
/// its index in the list. No real result can hold such a string.
pub fn split_long_strings(json: String) -> Vec<JsText> {
    if json.len() < LONG_BYTES {
        return vec![js_text(json)];
    }
    let mut long_strings = Vec::new();
    let mut short_json = String::new();
    let mut copied_to = 0;
    for literal in string_literals(json.as_bytes()) {
        if literal.len() >= LONG_BYTES
            && !is_key(&json, &literal)
            && let Ok(text) = serde_json::from_str(&json[literal.clone()])
        {
            long_strings.push(text);
            short_json.push_str(&json[copied_to..literal.start]);
            short_json.push_str(&format!("\"\\ud800{}\"", long_strings.len()));
            copied_to = literal.end;
        }
    }
    if long_strings.is_empty() {
        return vec![js_text(json)];
    }
    short_json.push_str(&json[copied_to..]);
    std::iter::once(short_json).chain(long_strings).map(js_text).collect()
}

fn js_text(text: String) -> JsText {
    if text.is_ascii() { Either::A(text.into()) } else { Either::B(text.into()) }
}

fn is_key(json: &str, literal: &Range<usize>) -> bool {
    json[literal.end..].starts_with(':')
}

/// The bytes of each string in `json`, quotes included.
fn string_literals(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_escaped = |at: usize| json[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
    let mut quotes = memchr::memchr_iter(b'"', json).filter(move |&at| !is_escaped(at));
    std::iter::from_fn(move || Some(quotes.next()?..quotes.next()? + 1))
}
