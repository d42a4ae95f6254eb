//! JSON Schema from the Rust types.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value};

/// The keywords that the Anthropic, OpenAI and Google APIs all accept.
const PORTABLE_KEYWORDS: [&str; 9] =
    ["type", "description", "properties", "required", "additionalProperties", "items", "enum", "minimum", "maximum"];

/// The schema of `T` itself, with the named types that it uses collected in `generator`.
pub(crate) fn full_schema<T: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    T::json_schema(generator).to_value()
}

/// The schema that a model is given: no references, no unions, and one type for each value.
pub(super) fn flat_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = flatten(&full_schema::<T>(&mut settings.into_generator()));
    schema.shift_remove("description");
    schema.entry("properties").or_insert_with(|| Map::new().into());
    schema.into()
}

/// Merges the branches of each union into one schema, and drops the keywords that are not portable.
fn flatten(schema: &Value) -> Map<String, Value> {
    let mut flat = Map::new();
    // An option is a union with null, and an enum with documented variants is a union of constants.
    let branches = ["anyOf", "oneOf", "allOf"].iter().filter_map(|union| schema[union].as_array()).flatten();
    let mut constants = Vec::new();
    for mut branch in branches.filter(|branch| branch["type"] != "null").map(flatten) {
        if let Some(Value::Array(values)) = branch.remove("enum") {
            constants.extend(values);
        }
        branch.remove("description");
        flat.extend(branch);
    }
    constants.extend(schema.get("const").cloned());
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        if !PORTABLE_KEYWORDS.contains(&keyword.as_str()) {
            continue;
        }
        let value = match (keyword.as_str(), value) {
            ("type", Value::Array(types)) => types.iter().find(|kind| *kind != "null").cloned().unwrap_or_default(),
            ("enum", Value::Array(values)) => values.iter().filter(|value| !value.is_null()).cloned().collect(),
            ("properties", Value::Object(fields)) => {
                fields.iter().map(|(name, field)| (name, flatten(field))).collect()
            }
            ("items" | "additionalProperties", Value::Object(_)) => flatten(value).into(),
            ("description", Value::String(text)) => text.replace('\n', " ").into(),
            _ => value.clone(),
        };
        flat.insert(keyword.clone(), value);
    }
    if !constants.is_empty() {
        flat.insert("enum".into(), constants.into());
    }
    flat
}
