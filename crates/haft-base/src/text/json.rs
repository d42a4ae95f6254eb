use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

use crate::regex;

/// Half of a surrogate pair, which JavaScript writes when it cuts a string within an emoji, is read as U+FFFD.
pub fn parse_leniently<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\."));
    let whole = |found: &Captures<'_>| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned();
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&ESCAPE.replace_all(json, whole)))
}
