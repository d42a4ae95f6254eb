//! Validates JSON against a JSON Schema, and reports errors as Ajv does.
//!
//! A [`Validator`] holds a schema that `compile` has turned into a graph of rules. `walk` applies that graph to a
//! document and collects violations, `message` words them, and `report` selects those that go into the [`Report`].
//!
//! The `jsonschema` crate checks the schema itself and each keyword that looks at a single value, and `referencing`
//! resolves references. The descent into subschemas is written here, because `jsonschema`'s own cannot be interrupted
//! or limited to a number of errors, and reports them in another order than Ajv.

mod ajv_options;
mod assertion;
mod compile;
mod discriminator;
mod json;
mod location;
mod message;
mod pattern;
mod report;
mod rule;
mod walk;

use std::sync::Arc;
use std::time::Duration;

use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::Value;

pub use ajv_options::AjvOptions;
pub use json::stringify;
pub use report::{ErrorMode, Report, ValidationError};
pub use walk::Settings;

use haft_base::{Cancel, Error, ErrorCode, Limits, Result, byte_size, runtime};

/// This is not a setting, because a schema is compiled on the thread that creates the tool, and blocks it.
const MAX_SCHEMA_BYTES: usize = 1_000_000;

/// A compiled schema. Make one with `try_from`, or deserialize it from the schema's JSON.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Validator {
    graph: Arc<rule::Graph>,
    /// The schema as `JSON.stringify` spells it.
    pub json: String,
    /// The first 12 hex digits of the SHA-256 of `json`.
    pub hash: String,
    /// The schema's `$id`, `id` or `title`.
    pub label: Option<String>,
}

impl TryFrom<Value> for Validator {
    type Error = String;

    fn try_from(schema: Value) -> std::result::Result<Self, String> {
        let json = stringify(&schema, MAX_SCHEMA_BYTES);
        if json.len() > MAX_SCHEMA_BYTES {
            return Err(format!("it is over {}", byte_size(MAX_SCHEMA_BYTES as u64)));
        }
        let hash = digest(&SHA256, json.as_bytes()).as_ref().iter().take(6).map(|byte| format!("{byte:02x}")).collect();
        let label =
            ["$id", "id", "title"].iter().filter_map(|key| schema[key].as_str()).find(|label| !label.trim().is_empty());
        Ok(Self { graph: Arc::new(compile::compile(&schema)?), json, hash, label: label.map(str::to_owned) })
    }
}

impl Validator {
    /// Validates `content`, and blocks until that is done. Text that is not JSON gets a report with one error. `Err`
    /// means that there is no verdict, as after a timeout.
    pub fn check(
        &self,
        content: String,
        settings: Settings,
        mode: ErrorMode,
        limits: &Limits,
        cancel: &Cancel,
    ) -> Result<Report> {
        if content.len() > limits.max_validated_bytes {
            let cause = format!("The JSON is over {}", byte_size(limits.max_validated_bytes as u64));
            return Err(Error::new(ErrorCode::TooLarge, cause, "Give a shorter answer"));
        }
        let graph = self.graph.clone();
        let stop = cancel.child();
        let max_errors = limits.validation_errors;
        // A regex match cannot be interrupted, so the work runs on another thread, and this one can stop waiting.
        let work = runtime().spawn_blocking({
            let stop = stop.clone();
            move || match json::parse(&content) {
                Ok(value) => Ok(Report::of(
                    &walk::find_violations(&graph, &value, settings, max_errors, &stop)?,
                    mode,
                    max_errors,
                )),
                Err(error) => Report::of_syntax(&error),
            }
        });
        let finished = cancel.wait_for(Duration::from_millis(limits.validation_timeout), work);
        stop.cancel();
        cancel.check()?;
        let Some(finished) = finished else {
            let cause = format!("The check took over {} ms", limits.validation_timeout);
            return Err(Error::new(ErrorCode::Timeout, cause, "Try simpler JSON, or tell the user about the schema"));
        };
        finished.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each error as its path, a space and its message.
    fn errors(schema: Value, content: &str, mode: ErrorMode) -> Vec<String> {
        let validator = Validator::try_from(schema).unwrap();
        let settings = AjvOptions::default().settings();
        let report = validator.check(content.into(), settings, mode, &Limits::default(), &Cancel::default()).unwrap();
        report.errors.iter().map(|error| format!("{} {}", error.path, error.message)).collect()
    }

    #[test]
    fn the_mode_chooses_which_errors_are_reported() {
        let schema = || json!({ "required": ["a/b"], "properties": { "n": { "minimum": 5, "multipleOf": 2 } } });
        let all = ["/a~1b must have required property 'a/b'", "/n must be >= 5", "/n must be multiple of 2"];
        assert_eq!(errors(schema(), r#"{"n":1}"#, ErrorMode::All), all);
        assert_eq!(errors(schema(), r#"{"n":1}"#, ErrorMode::FirstPerPath), all[..2]);
        assert_eq!(errors(schema(), r#"{"n":1}"#, ErrorMode::First), all[..1]);
    }

    #[test]
    fn what_is_left_over_is_forbidden_or_checked() {
        let cases = [
            (json!({ "additionalProperties": false }), r#"{"a":1}"#, "/ must NOT have additional properties"),
            (json!({ "additionalProperties": { "type": "string" } }), r#"{"a":1}"#, "/a must be string"),
            (json!({ "prefixItems": [true], "items": false }), "[1,2]", "/ must NOT have more than 1 items"),
            (json!({ "unevaluatedItems": { "type": "string" } }), "[1]", "/0 must be string"),
        ];
        for (schema, content, error) in cases {
            assert_eq!(errors(schema, content, ErrorMode::All), [error]);
        }
    }

    #[test]
    fn json_is_written_as_javascript_writes_it() {
        let value = json::parse(r#"{"b":[1.0,1e21,1e-7,-0.0],"10":"\n","2":{}}"#).unwrap();
        assert_eq!(stringify(&value, usize::MAX), r#"{"2":{},"10":"\n","b":[1,1e+21,1e-7,0]}"#);
    }
}
