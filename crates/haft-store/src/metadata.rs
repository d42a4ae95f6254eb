//! A task's metadata, kept as JSON text. Parsed, a list of small numbers would take forty times its size.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use haft_base::regex;
use haft_base::text::parse_json_lossy;

/// A result that holds the metadata must still be within the 128 levels that JSON parsers take.
const MAX_DEPTH: usize = 120;

/// A JSON object. One that was read has no white space between its tokens, and only whole characters in its strings.
#[derive(Clone, Serialize)]
pub struct TaskMetadata(Box<RawValue>);

impl TaskMetadata {
    /// The fields on lines of their own, as the value of a field whose line starts with `indent`.
    pub(crate) fn indented(fields: &Map<String, Value>, indent: &str) -> Self {
        let text = serde_json::to_string_pretty(fields).expect("its keys are strings");
        Self(RawValue::from_string(text.replace('\n', &format!("\n{indent}"))).expect("it is still JSON"))
    }

    /// The object as JSON text.
    pub fn as_json(&self) -> &str {
        self.0.get()
    }
}

impl<'de> Deserialize<'de> for TaskMetadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        if !raw.get().starts_with('{') {
            return Err(D::Error::custom("its metadata is no object"));
        }
        compact(raw.get()).and_then(RawValue::from_string).map(Self).map_err(D::Error::custom)
    }
}

/// Removes white space and mends broken surrogate pairs, without parsing. Fails for a depth or a number that a parser
/// would refuse. `json` must be valid.
fn compact(json: &str) -> serde_json::Result<String> {
    // A string, a bracket, white space, or a number that may be too large for a parser.
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| regex(r#""(?:[^"\\]|\\.)*"|[\[\]{}]|[ \t\r\n]+|[0-9.]+[eE]\+?[0-9]+"#));
    let mut compact = String::with_capacity(json.len());
    let mut copied = 0;
    let mut depth = 0;
    for token in TOKEN.find_iter(json) {
        compact.push_str(&json[copied..token.start()]);
        copied = token.end();
        let token = token.as_str();
        match token.as_bytes()[0] {
            b'"' if token.contains("\\u") => {
                compact.push_str(&serde_json::to_string(&parse_json_lossy::<String>(token)?)?);
                continue;
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            b'0'..=b'9' => {
                serde_json::from_str::<f64>(token)?;
            }
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(serde_json::Error::custom("its metadata is nested too deeply"));
        }
        compact.push_str(token.trim());
    }
    Ok(compact)
}
