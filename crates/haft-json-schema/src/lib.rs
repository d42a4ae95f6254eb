//! Checks JSON against a JSON Schema, and words the faults as Ajv does.
//!
//! The `jsonschema` crate checks the schema and judges each keyword that looks at one value, and `referencing` resolves
//! references. The way from a schema to its subschemas is `compile` and `walk`: the crate's own cannot be stopped or
//! held to a number of faults, and gives them in another order.

mod ajv_options;
mod assertion;
mod compile;
mod complaint;
mod discriminator;
mod json;
mod pattern;
mod place;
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

/// A schema is compiled on the thread that makes the tool, so this is no setting.
const MAX_SCHEMA_BYTES: usize = 1_000_000;

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Validator {
    graph: Arc<rule::Graph>,
    /// The schema as `JSON.stringify` spells it.
    pub json: String,
    /// The first 12 hex digits of the SHA-256 of `json`.
    pub hash: String,
    /// What the schema calls itself.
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
    /// Text that is not JSON is a fault like any other. An error means that there is no verdict.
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
        let (graph, stop, most) = (self.graph.clone(), cancel.child(), limits.validation_errors);
        // One match of a pattern cannot be interrupted, so the wait is on another thread than the work.
        let work = runtime().spawn_blocking({
            let stop = stop.clone();
            move || match json::parse(&content) {
                Ok(value) => Ok(Report::of(&walk::faults(&graph, &value, settings, most, &stop)?, mode, most)),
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
