//! The keywords that judge one value with no subschema.

use std::collections::HashMap;
use std::sync::Arc;

use jsonschema::error::ValidationErrorKind;
use serde_json::{Value, json};

use super::complaint::Complaint;
use super::pattern::respelled;
use haft_base::{Error, ErrorCode, Result, quoted};

#[derive(Clone)]
pub struct Assertion(Arc<(jsonschema::Validator, Complaint)>);

impl Assertion {
    pub fn holds(&self, value: &Value) -> Result<bool> {
        let (validator, complaint) = &*self.0;
        let Some(pattern) = complaint.params["pattern"].as_str() else { return Ok(validator.is_valid(value)) };
        match validator.validate(value) {
            Err(error) if matches!(error.kind(), ValidationErrorKind::BacktrackLimitExceeded { .. }) => {
                let cause = format!("The schema's pattern {} takes too many steps on this text", quoted(pattern));
                Err(Error::new(ErrorCode::TooLarge, cause, "Try shorter text, or tell the user about the schema"))
            }
            verdict => Ok(verdict.is_ok()),
        }
    }

    pub fn complaint(&self) -> &Complaint {
        &self.0.1
    }
}

/// Builds each assertion once, however often a schema repeats it.
#[derive(Default)]
pub struct Assertions(HashMap<String, Assertion>);

impl Assertions {
    pub fn get(&mut self, keyword: &'static str, value: &Value) -> std::result::Result<Assertion, String> {
        let key = format!("{keyword}:{value}");
        if let Some(known) = self.0.get(&key) {
            return Ok(known.clone());
        }
        let options = jsonschema::draft202012::options().should_validate_formats(true);
        let validator = match value.as_str().filter(|_| keyword == "pattern") {
            Some(pattern) => options.build(&json!({ keyword: respelled(pattern) })).map_err(|_| {
                format!("the pattern {} is not valid under the `u` flag, or is too complex", quoted(pattern))
            }),
            None => options.build(&json!({ keyword: value })).map_err(|error| format!("`{keyword}` is wrong: {error}")),
        }?;
        let assertion = Assertion(Arc::new((validator, Complaint::of_assertion(keyword, value))));
        self.0.insert(key, assertion.clone());
        Ok(assertion)
    }
}
