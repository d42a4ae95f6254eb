use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

use crate::regex;

/// Parses JSON, and reads half of a surrogate pair as U+FFFD. JavaScript writes such a half when it cuts a string
/// inside an emoji.
pub fn parse_json_lossy<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    // A whole pair, a lone half (the only group), or any other escape.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\."));
    if let Ok(value) = serde_json::from_str(json) {
        return Ok(value);
    }
    let repaired = ESCAPE.replace_all(json, |escape: &Captures<'_>| {
        let is_lone_half = escape.get(1).is_some();
        if is_lone_half { r"\ufffd".to_owned() } else { escape[0].to_owned() }
    });
    serde_json::from_str(&repaired)
}
