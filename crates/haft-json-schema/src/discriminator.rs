//! Finds the properties that tell the branches of a union apart. Callers resolve the branches' references first.

use std::collections::HashMap;

use serde_json::Value;

/// The properties that a branch allows just one value for.
pub fn constants(branch: &Value) -> Vec<(String, Value)> {
    let properties = branch["properties"].as_object().into_iter().flatten();
    let constant = |(name, property): (&String, &Value)| match allowed_values(property) {
        [only] if !only.is_array() && !only.is_object() => Some((name.clone(), only.clone())),
        _ => None,
    };
    properties.filter_map(constant).collect()
}

/// The tag, and the index of the branch for each of its values. `None` if the tag alone does not settle the branch.
pub fn mapping<'a>(schema: &'a Value, branches: &[&'a Value]) -> Option<(&'a str, HashMap<&'a str, usize>)> {
    let tag = schema["discriminator"]["propertyName"].as_str()?;
    let requires_tag = |schema: &Value| schema["required"].as_array().is_some_and(|names| names.contains(&tag.into()));
    let mut indexes = HashMap::new();
    for (index, branch) in branches.iter().enumerate() {
        let values = allowed_values(&branch["properties"][tag]);
        if values.is_empty() || !(requires_tag(schema) || requires_tag(branch)) {
            return None;
        }
        for value in values {
            if indexes.insert(value.as_str()?, index).is_some() {
                return None;
            }
        }
    }
    Some((tag, indexes))
}

fn allowed_values(property: &Value) -> &[Value] {
    let listed = || property["enum"].as_array().map(Vec::as_slice);
    property.get("const").map(std::slice::from_ref).or_else(listed).unwrap_or_default()
}
