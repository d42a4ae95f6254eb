use napi::{Error, Result};
use napi_derive::napi;

use super::from_json;
use haft::tools::Toolbox;
use haft::workspace::parse_options;
use haft_policy::gate::Rules;

#[napi]
pub struct NativeRules {
    rules: Rules,
}

#[napi]
impl NativeRules {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String) -> Result<Self> {
        let rules = parse_options("", from_json(&options)?)
            .and_then(|options| Rules::new(options, &Toolbox::names().collect::<Vec<_>>()));
        Ok(Self { rules: rules.map_err(Error::from_reason)? })
    }

    #[napi(catch_unwind)]
    pub fn decide(&self, intent: String) -> Result<String> {
        Ok(serde_json::json!(self.rules.decide(&from_json(&intent)?)).to_string())
    }
}
