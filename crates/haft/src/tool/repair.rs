//! Repairs input whose meaning is plain, such as `"5"` for a number, and says what is wrong with any other input.
//! The tool's flat schema guides the repair.
//!
//! A string where a string belongs is never altered, and neither is an object whose schema lists no fields.

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::input::ensure_few_values;
use haft_base::{Error, Result, listed, quoted};

/// Other spellings of fields, each with the field that it stands for, or with `None` if it is to be ignored.
pub(super) type Aliases<'a> = &'a [(&'a str, Option<&'a str>)];

// Text that is often all digits, so that a model may send it as a number. A doc comment would reach the model.
#[expect(missing_docs, reason = "a doc comment would enter the schema")]
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct TextOrNumber(pub String);

impl<'de> Deserialize<'de> for TextOrNumber {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        let value = Value::deserialize(from)?;
        Ok(Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    }
}

/// Makes `input` fit `schema`. Aliases apply only to the top-level fields.
pub(super) fn repair(input: Value, schema: &Value, aliases: Aliases<'_>) -> Result<Value> {
    let input = if input.is_null() { Map::new().into() } else { input };
    repair_value(input, schema, aliases, "")
}

fn repair_value(value: Value, schema: &Value, aliases: Aliases<'_>, path: &str) -> Result<Value> {
    let Some(kind) = schema["type"].as_str() else { return Ok(value) };
    let value = match value {
        Value::String(text) if kind != "string" => parse_text(text, kind)?,
        value => value,
    };
    match (kind, value) {
        ("object", Value::Object(fields)) => repair_fields(fields, schema, aliases, path),
        ("array", Value::Array(items)) => repair_items(items, &schema["items"], path),
        ("array", item @ Value::Object(_)) => repair_items(vec![item], &schema["items"], path),
        ("boolean", value @ Value::Bool(_)) => Ok(value),
        ("integer" | "number", Value::Number(number)) => repair_number(number, schema, path),
        ("string", Value::String(text)) => repair_choice(text, schema, path),
        // Only a field of the type `TextOrNumber` will take it.
        ("string", value @ Value::Number(_)) => Ok(value),
        (_, other) => {
            let article = if kind.starts_with(['a', 'i', 'o']) { "an" } else { "a" };
            Err(wrong_value(path, &format!("{article} {kind}"), &other))
        }
    }
}

/// Reads text as the JSON that it holds, for a field of another type. Text that is not JSON stays text.
fn parse_text(text: String, kind: &str) -> Result<Value> {
    if let Err(too_large) = ensure_few_values(&text) {
        // Text that is not JSON is wrong at any size.
        return if serde_json::from_str::<IgnoredAny>(&text).is_ok() { Err(too_large) } else { Ok(text.into()) };
    }
    let parsed =
        if kind == "boolean" { serde_json::from_str(&text.to_lowercase()) } else { serde_json::from_str(&text) };
    Ok(parsed.unwrap_or(Value::String(text)))
}

fn repair_fields(fields: Map<String, Value>, schema: &Value, aliases: Aliases<'_>, path: &str) -> Result<Value> {
    let Some(known) = schema["properties"].as_object() else { return Ok(fields.into()) };
    let path_of = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let expected = || format!("The fields are {}", listed(known.keys().map(|name| format!("`{name}`"))));
    let mut repaired = Map::new();
    for (name, value) in fields {
        let name = match aliases.iter().find(|(alias, _)| *alias == name) {
            Some((_, Some(field))) => (*field).to_owned(),
            Some((_, None)) => continue,
            None => name,
        };
        let Some(field) = known.get(&name) else {
            return Err(Error::invalid_input(
                format!("{} is not a field of this tool", quoted(&path_of(&name))),
                expected(),
            ));
        };
        let is_free_text = field["type"] == "string" && field.get("enum").is_none();
        if value.is_null() || (value == "" && !is_free_text) {
            continue;
        }
        let value = repair_value(value, field, &[], &path_of(&name))?;
        if repaired.get(&name).is_some_and(|earlier| *earlier != value) {
            return Err(Error::invalid_input(
                format!("`{name}` is given twice, with different values"),
                "Give it once",
            ));
        }
        repaired.insert(name, value);
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let missing: Vec<_> =
        required.filter(|name| !repaired.contains_key(*name)).map(|name| format!("`{}`", path_of(name))).collect();
    if !missing.is_empty() {
        let verb = if missing.len() == 1 { "is" } else { "are" };
        return Err(Error::invalid_input(format!("{} {verb} missing", listed(missing)), expected()));
    }
    Ok(repaired.into())
}

fn repair_items(items: Vec<Value>, schema: &Value, path: &str) -> Result<Value> {
    items
        .into_iter()
        .enumerate()
        .map(|(index, item)| repair_value(item, schema, &[], &format!("{path}[{index}]")))
        .collect()
}

fn repair_number(number: serde_json::Number, schema: &Value, path: &str) -> Result<Value> {
    // Past this a JavaScript number is no longer exact, and no count or offset gets near it.
    const LARGEST: f64 = 9e15;
    let value = number.as_f64().unwrap_or_default();
    let least = schema["minimum"].as_f64().unwrap_or(f64::MIN);
    let most = schema["maximum"].as_f64().unwrap_or(f64::MAX);
    let expected = if value < least {
        format!("at least {least}")
    } else if value > most {
        format!("at most {most}")
    } else if schema["type"] != "integer" {
        return Ok(number.into());
    } else if value.fract() != 0.0 {
        "a whole number".to_owned()
    } else {
        return Ok((value.clamp(-LARGEST, LARGEST) as i64).into());
    };
    Err(wrong_value(path, &expected, &number.into()))
}

/// `goToDefinition` and `GO-TO-DEFINITION` both mean `go_to_definition`.
fn repair_choice(text: String, schema: &Value, path: &str) -> Result<Value> {
    let Some(choices) = schema["enum"].as_array() else { return Ok(text.into()) };
    if choices.iter().any(|choice| *choice == text) {
        return Ok(text.into());
    }
    let is_alike = |choice: &&Value| choice.as_str().is_some_and(|choice| normalized(choice).eq(normalized(&text)));
    match choices.iter().filter(is_alike).collect::<Vec<_>>()[..] {
        [choice] => Ok(choice.clone()),
        _ => Err(wrong_value(path, &format!("one of {}", listed(choices)), &text.into())),
    }
}

/// A name without its letter case and its separators.
fn normalized(name: &str) -> impl Iterator<Item = char> {
    let is_separator = |character: &char| matches!(character, '_' | '-' | '.' | '/') || character.is_whitespace();
    name.chars().filter(move |character| !is_separator(character)).flat_map(char::to_lowercase)
}

fn wrong_value(path: &str, expected: &str, found: &Value) -> Error {
    let subject = if path.is_empty() { "The input".to_owned() } else { format!("`{path}`") };
    let found = match found {
        Value::String(text) => quoted(text),
        Value::Array(_) => "an array".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        scalar => scalar.to_string(),
    };
    Error::invalid_input(format!("{subject} must be {expected}, not {found}"), "Correct it and call again")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn repaired(input: Value) -> std::result::Result<Value, String> {
        let schema = json!({
            "type": "object",
            "required": ["path"],
            "properties": {
                "path": { "type": "string" },
                "limit": { "type": "integer", "minimum": 1 },
                "all": { "type": "boolean" },
                "mode": { "type": "string", "enum": ["go_to_definition", "hover"] },
                "edits": { "type": "array", "items": { "type": "object", "properties": { "line": { "type": "integer" } } } },
            },
        });
        repair(input, &schema, &[("file", Some("path")), ("comment", None)]).map_err(|error| error.cause)
    }

    #[test]
    fn plain_mistakes_are_repaired() {
        let input = json!({
            "file": "5", "comment": "hi", "limit": "5", "all": "TRUE", "mode": "goToDefinition", "edits": { "line": 2.0 },
        });
        let expected =
            json!({ "path": "5", "limit": 5, "all": true, "mode": "go_to_definition", "edits": [{ "line": 2 }] });
        assert_eq!(repaired(input), Ok(expected));
    }

    #[test]
    fn null_and_an_empty_string_leave_a_field_out_unless_it_is_free_text() {
        assert_eq!(repaired(json!({ "path": "", "limit": "", "mode": "", "all": null })), Ok(json!({ "path": "" })));
    }

    #[test]
    fn an_error_names_the_field_and_what_it_must_be() {
        let cases = [
            (json!(null), "`path` is missing"),
            (json!({ "path": "a", "file": "b" }), "`path` is given twice, with different values"),
            (json!({ "path": "a", "limit": 0 }), "`limit` must be at least 1, not 0"),
            (json!({ "path": "a", "limit": 1.5 }), "`limit` must be a whole number, not 1.5"),
            (json!({ "path": "a", "edits": [{ "line": [] }] }), "`edits[0].line` must be an integer, not an array"),
        ];
        for (input, cause) in cases {
            assert_eq!(repaired(input), Err(cause.to_owned()));
        }
    }
}
