//! The rules behind `rules()`, which makes a gate.

use napi::{Error, Result};
use napi_derive::napi;

use crate::{from_json, to_json};
use haft::Toolbox;
use haft::workspace::parse_options;
use haft_policy::gate::GateRules;

#[napi]
pub struct NativeRules {
    rules: GateRules,
}

#[napi]
impl NativeRules {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String) -> Result<Self> {
        let options = parse_options("", from_json(&options)?).map_err(Error::from_reason)?;
        let tool_names: Vec<_> = Toolbox::registered().map(|tool| tool.name).collect();
        Ok(Self { rules: GateRules::new(options, &tool_names).map_err(Error::from_reason)? })
    }

    #[napi(catch_unwind)]
    pub fn decide(&self, intent: String) -> Result<String> {
        Ok(to_json(&self.rules.decide(&from_json(&intent)?)))
    }
}
