//! The Ajv options that a program may pass.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::Settings;

/// With any of these on, Ajv would give another verdict than Haft for some JSON.
const MUST_BE_OFF: [&str; 9] = [
    "formats",
    "keywords",
    "coerceTypes",
    "useDefaults",
    "removeAdditional",
    "$data",
    "multipleOfPrecision",
    "ignoreKeywordsWithRef",
    "jtd",
];
/// With any of these off, Ajv would give another verdict than Haft for some JSON.
const MUST_BE_ON: [&str; 2] = ["unicode", "unicodeRegExp"];

/// Those of Ajv's options that count. Any other that could change a verdict, such as `formats`, throws.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AjvOptions {
    /// Go on after the first error. Default: `true`.
    all_errors: Option<bool>,
    /// Let a `discriminator` choose the branch of its `oneOf`. Default: `true`.
    discriminator: Option<bool>,
    /// Check `format`. Default: `false`.
    validate_formats: Option<bool>,
}

impl AjvOptions {
    /// Reads the options, and refuses one that would make a verdict wrong if it were ignored.
    pub fn deserialize_checked<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Self>, D::Error> {
        let Some(given) = Option::<Map<String, Value>>::deserialize(from)? else { return Ok(None) };
        for (name, value) in &given {
            let changes_verdicts = if is_off(value) {
                *value == false && MUST_BE_ON.contains(&name.as_str())
            } else {
                MUST_BE_OFF.contains(&name.as_str())
            };
            if changes_verdicts {
                return Err(D::Error::custom(format!(
                    "Ajv's option {name} is not supported, and verdicts would be wrong without it. Leave it out, and \
                     say the rule in the schema, as with a pattern"
                )));
            }
        }
        Self::deserialize(Value::Object(given)).map(Some).map_err(D::Error::custom)
    }

    /// The settings that these options ask for, with Haft's defaults for the rest.
    pub fn settings(self) -> Settings {
        Settings {
            finds_all: self.all_errors.unwrap_or(true),
            uses_discriminator: self.discriminator.unwrap_or(true),
            checks_formats: self.validate_formats.unwrap_or(false),
        }
    }
}

fn is_off(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}
