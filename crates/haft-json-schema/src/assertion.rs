//! The keywords that check a single value and have no subschema, such as `minimum` and `pattern`.

use std::collections::HashMap;
use std::sync::Arc;

use jsonschema::error::ValidationErrorKind;
use serde_json::{Value, json};

use super::message::Message;
use super::pattern::translate_pattern;
use haft_base::{Error, ErrorCode, Result, quoted};

/// One such keyword with its value, compiled. Clones share it.
#[derive(Clone)]
pub struct Assertion(Arc<CompiledKeyword>);

struct CompiledKeyword {
    validator: jsonschema::Validator,
    message: Message,
}

impl Assertion {
    /// Whether `value` passes. Fails if a pattern backtracks too much to tell.
    pub fn holds(&self, value: &Value) -> Result<bool> {
        let CompiledKeyword { validator, message } = &*self.0;
        let Some(pattern) = message.params["pattern"].as_str() else { return Ok(validator.is_valid(value)) };
        match validator.validate(value) {
            Err(error) if matches!(error.kind(), ValidationErrorKind::BacktrackLimitExceeded { .. }) => {
                let cause = format!("The schema's pattern {} takes too many steps on this text", quoted(pattern));
                Err(Error::new(ErrorCode::TooLarge, cause, "Try shorter text, or tell the user about the schema"))
            }
            verdict => Ok(verdict.is_ok()),
        }
    }

    pub fn message(&self) -> &Message {
        &self.0.message
    }
}

/// Builds each assertion once, however often a schema repeats it.
#[derive(Default)]
pub struct AssertionCache(HashMap<String, Assertion>);

impl AssertionCache {
    pub fn get(&mut self, keyword: &'static str, value: &Value) -> std::result::Result<Assertion, String> {
        let key = format!("{keyword}:{value}");
        if let Some(known) = self.0.get(&key) {
            return Ok(known.clone());
        }
        let options = jsonschema::draft202012::options().should_validate_formats(true);
        let validator = match value.as_str().filter(|_| keyword == "pattern") {
            Some(pattern) => options.build(&json!({ keyword: translate_pattern(pattern) })).map_err(|_| {
                format!("the pattern {} is not valid under the `u` flag, or is too complex", quoted(pattern))
            }),
            None => options.build(&json!({ keyword: value })).map_err(|error| format!("`{keyword}` is wrong: {error}")),
        }?;
        let assertion =
            Assertion(Arc::new(CompiledKeyword { validator, message: Message::of_assertion(keyword, value) }));
        self.0.insert(key, assertion.clone());
        Ok(assertion)
    }
}
