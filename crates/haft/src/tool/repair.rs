//! Mends input whose meaning is plain, guided by the tool's flat schema, and says what is wrong with the rest.
//!
//! A string where a string belongs is never altered, and neither is an object whose schema lists no fields.

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::input::ensure_few_values;
use haft_base::{Error, Result, listed, quoted};

pub type Aliases<'a> = &'a [(&'a str, Option<&'a str>)];

// Text that is often all digits, so that a model may send it as a number. A doc comment would reach the model.
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct TextOrNumber(pub String);

impl<'de> Deserialize<'de> for TextOrNumber {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        let value = Value::deserialize(from)?;
        Ok(Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
    }
}

pub fn repair(input: Value, schema: &Value, aliases: Aliases<'_>) -> Result<Value> {
    let input = if input.is_null() { Map::new().into() } else { input };
    mend(input, schema, aliases, "")
}

fn mend(value: Value, schema: &Value, aliases: Aliases<'_>, path: &str) -> Result<Value> {
    let Some(kind) = schema["type"].as_str() else { return Ok(value) };
    let value = match value {
        Value::String(text) if kind != "string" => from_text(text, kind)?,
        value => value,
    };
    match (kind, value) {
        ("object", Value::Object(fields)) => mend_fields(fields, schema, aliases, path),
        ("array", Value::Array(items)) => mend_items(items, &schema["items"], path),
        ("array", item @ Value::Object(_)) => mend_items(vec![item], &schema["items"], path),
        ("boolean", value @ Value::Bool(_)) => Ok(value),
        ("integer" | "number", Value::Number(number)) => mend_number(number, schema, path),
        ("string", Value::String(text)) => mend_choice(text, schema, path),
        // Only a field of the type `TextOrNumber` will take it.
        ("string", value @ Value::Number(_)) => Ok(value),
        (_, other) => {
            Err(wrong(path, &format!("{} {kind}", if kind.starts_with(['a', 'i', 'o']) { "an" } else { "a" }), &other))
        }
    }
}

fn from_text(text: String, kind: &str) -> Result<Value> {
    if let Err(too_large) = ensure_few_values(&text) {
        // Text that is not JSON is wrong at any size.
        return if serde_json::from_str::<IgnoredAny>(&text).is_ok() { Err(too_large) } else { Ok(text.into()) };
    }
    let parsed =
        if kind == "boolean" { serde_json::from_str(&text.to_lowercase()) } else { serde_json::from_str(&text) };
    Ok(parsed.unwrap_or(Value::String(text)))
}

fn mend_fields(fields: Map<String, Value>, schema: &Value, aliases: Aliases<'_>, path: &str) -> Result<Value> {
    let Some(known) = schema["properties"].as_object() else { return Ok(fields.into()) };
    let path_of = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let expected = || format!("The fields are {}", listed(known.keys().map(|name| format!("`{name}`"))));
    let mut mended = Map::new();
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
        let value = mend(value, field, &[], &path_of(&name))?;
        if mended.get(&name).is_some_and(|earlier| *earlier != value) {
            return Err(Error::invalid_input(
                format!("`{name}` is given twice, with different values"),
                "Give it once",
            ));
        }
        mended.insert(name, value);
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let missing: Vec<_> =
        required.filter(|name| !mended.contains_key(*name)).map(|name| format!("`{}`", path_of(name))).collect();
    match missing.len() {
        0 => Ok(mended.into()),
        count => Err(Error::invalid_input(
            format!("{} {} missing", listed(missing), if count == 1 { "is" } else { "are" }),
            expected(),
        )),
    }
}

fn mend_items(items: Vec<Value>, schema: &Value, path: &str) -> Result<Value> {
    items.into_iter().enumerate().map(|(index, item)| mend(item, schema, &[], &format!("{path}[{index}]"))).collect()
}

fn mend_number(number: serde_json::Number, schema: &Value, path: &str) -> Result<Value> {
    // Past this a JavaScript number is no longer exact, and no count or offset gets near it.
    const LARGEST: f64 = 9e15;
    let value = number.as_f64().unwrap_or_default();
    let (least, most) =
        (schema["minimum"].as_f64().unwrap_or(f64::MIN), schema["maximum"].as_f64().unwrap_or(f64::MAX));
    let expected = match schema["type"] == "integer" {
        _ if value < least => format!("at least {least}"),
        _ if value > most => format!("at most {most}"),
        true if value.fract() != 0.0 => "a whole number".to_owned(),
        true => return Ok((value.clamp(-LARGEST, LARGEST) as i64).into()),
        false => return Ok(number.into()),
    };
    Err(wrong(path, &expected, &number.into()))
}

/// `goToDefinition` and `GO-TO-DEFINITION` both mean `go_to_definition`.
fn mend_choice(text: String, schema: &Value, path: &str) -> Result<Value> {
    let Some(choices) = schema["enum"].as_array() else { return Ok(text.into()) };
    if choices.iter().any(|choice| *choice == text) {
        return Ok(text.into());
    }
    let is_alike = |choice: &&Value| choice.as_str().is_some_and(|choice| spelling(choice).eq(spelling(&text)));
    match choices.iter().filter(is_alike).collect::<Vec<_>>()[..] {
        [choice] => Ok(choice.clone()),
        _ => Err(wrong(path, &format!("one of {}", listed(choices)), &text.into())),
    }
}

/// A name without its letter case and its separators.
fn spelling(name: &str) -> impl Iterator<Item = char> {
    let is_separator = |character: &char| matches!(character, '_' | '-' | '.' | '/') || character.is_whitespace();
    name.chars().filter(move |character| !is_separator(character)).flat_map(char::to_lowercase)
}

fn wrong(path: &str, expected: &str, found: &Value) -> Error {
    let subject = if path.is_empty() { "The input".to_owned() } else { format!("`{path}`") };
    let found = match found {
        Value::String(text) => quoted(text),
        Value::Array(_) => "an array".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        scalar => scalar.to_string(),
    };
    Error::invalid_input(format!("{subject} must be {expected}, not {found}"), "Correct it and call again")
}
