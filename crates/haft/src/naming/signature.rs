//! One tool's name and input, as the program wants a model to see them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use haft_base::{Error, Result, listed};

/// Renames a tool and its fields. Descriptions, errors and continuations follow.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Signature {
    /// What the model calls the tool.
    name: Option<String>,
    /// New names for fields, such as `{ file_path: 'path', 'edits.old_string': 'oldText' }`. `false` hides an optional one.
    #[schemars(extend("tsType" = "Record<string, string | false>"))]
    names: BTreeMap<String, Value>,
    /// New descriptions for fields.
    describe: BTreeMap<String, String>,
    /// For `read`: `'lines'` takes `start_line` and `end_line` in place of `offset` and `limit`, and `'pair'` takes both in `line_range`. Under `'skip'`, `offset` is the number of lines to skip.
    range: RangeStyle,
    /// For a tool with a `timeout`.
    timeout_unit: TimeoutUnit,
    /// For `apply_patch`: the model sends the patch itself, held to `PATCH_GRAMMAR`, and not JSON.
    freeform: bool,
    /// The model's other tools, by Haft's names. Advice then names no others. Default: those of the workspace.
    #[schemars(extend("tsType" = "Record<string, Signature>"), with = "Option<Value>")]
    pub alongside: Option<BTreeMap<String, Signature>>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum RangeStyle {
    #[default]
    Offset,
    Lines,
    Pair,
    Skip,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[schemars(inline)]
enum TimeoutUnit {
    #[default]
    #[serde(rename = "ms")]
    Milliseconds,
    #[serde(rename = "s")]
    Seconds,
}

impl Signature {
    /// The model's name for the tool, if the signature renames it.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Whether the model sends plain text and not JSON.
    pub fn is_freeform(&self) -> bool {
        self.freeform
    }

    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The value that the model gives `read` to start at `line`.
    pub(super) fn offset_for(&self, line: i64) -> Value {
        match self.range {
            RangeStyle::Offset | RangeStyle::Lines => line.into(),
            RangeStyle::Pair => json!([line, -1]),
            RangeStyle::Skip => (line.max(1) - 1).into(),
        }
    }

    /// Whether the model gives `timeout` in seconds and not in milliseconds.
    pub fn counts_seconds(&self) -> bool {
        self.timeout_unit == TimeoutUnit::Seconds
    }

    /// What the model calls the field that Haft calls `own`, at any depth. `None` if it is hidden.
    pub(super) fn field_name<'a>(&'a self, own: &'a str) -> Option<&'a str> {
        let own = match (own, &self.range) {
            ("offset", RangeStyle::Lines) => "start_line",
            ("limit", RangeStyle::Lines) => "end_line",
            ("offset" | "limit", RangeStyle::Pair) => "line_range",
            _ => own,
        };
        let nested = || self.names.iter().find(|(path, _)| path.rsplit('.').next() == Some(own)).map(|(_, new)| new);
        self.names.get(own).or_else(nested).map_or(Some(own), Value::as_str)
    }

    /// Applies the signature to the flat schema of `tool`. An error starts with the name of the wrong option and a
    /// backtick, so that the caller can put the option's path before it.
    pub(crate) fn reshape_schema(&self, tool: &str, mut schema: Value) -> std::result::Result<Value, String> {
        if let Some(name) = self.name().filter(|name| !is_portable(name)) {
            return Err(format!("name`: {name:?} {NOT_PORTABLE}"));
        }
        if let Some(name) = self.name().filter(|name| name.starts_with(|c: char| c.is_ascii_digit() || c == '-')) {
            return Err(format!("name`: {name:?} must start with a letter or `_`, or Google refuses it"));
        }
        if self.freeform && tool != "apply_patch" {
            return Err("freeform` is only for `apply_patch`".into());
        }
        if self.range != RangeStyle::Offset {
            if tool != "read" {
                return Err("range` is only for `read`".into());
            }
            let fields = schema["properties"].as_object().into_iter().flatten();
            schema["properties"] = fields.map(|(name, field)| self.range.reshape_field(name, field)).collect();
        }
        if self.counts_seconds() {
            let timeout =
                schema["properties"].get_mut("timeout").ok_or("timeoutUnit` is for a tool with a `timeout`")?;
            let least = timeout["minimum"].as_f64().unwrap_or_default() / 1e3;
            *timeout = json!({ "description": "In seconds.", "type": "number", "minimum": least });
        }
        let mut paths = Vec::new();
        self.rename_fields(&mut schema, "", &mut paths)?;
        let unknown = |option: &str, key: &String| {
            format!("{option}`: there is no field {key:?}; the fields are {}", listed(&paths))
        };
        if let Some(key) = self.names.keys().find(|key| !paths.contains(key)) {
            return Err(unknown("names", key));
        }
        let is_known = |key: &String| paths.contains(key) || self.names.values().any(|new| new == key);
        if let Some(key) = self.describe.keys().find(|key| !is_known(key)) {
            return Err(unknown("describe", key));
        }
        Ok(schema)
    }

    /// Renames, hides and describes the fields of `schema`, at any depth. Adds Haft's path of each field to `paths`.
    fn rename_fields(
        &self,
        schema: &mut Value,
        prefix: &str,
        paths: &mut Vec<String>,
    ) -> std::result::Result<(), String> {
        let Some(Value::Object(fields)) = schema.get_mut("properties").map(Value::take) else { return Ok(()) };
        let mut renamed = Map::new();
        let mut required = Vec::new();
        for (own, mut field) in fields {
            let path = format!("{prefix}{own}");
            paths.push(path.clone());
            let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|name| *name == own));
            if let Some(items) = field.get_mut("items") {
                self.rename_fields(items, &format!("{path}."), paths)?;
            }
            let name = match self.names.get(&path) {
                None => own,
                Some(Value::String(new)) if is_portable(new) => new.clone(),
                Some(Value::Bool(false)) if !is_required => continue,
                Some(Value::Bool(false)) => {
                    return Err(format!("names`: {path:?} is required, so it cannot be hidden"));
                }
                Some(other) => return Err(format!("names`: {other} {NOT_PORTABLE}")),
            };
            if let Some(description) = self.describe.get(&path).or_else(|| self.describe.get(&name)) {
                field["description"] = description.clone().into();
            }
            if is_required {
                required.push(name.clone());
            }
            if renamed.insert(name.clone(), field).is_some() {
                return Err(format!("names`: two fields would be called {name:?}"));
            }
        }
        schema["properties"] = renamed.into();
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        Ok(())
    }

    /// Rewrites the descriptions of the fields in a reshaped schema, except those that the program wrote.
    pub(crate) fn rewrite_descriptions(&self, schema: &mut Value, rewrite: &dyn Fn(&str) -> String) {
        let Some(Value::Object(fields)) = schema.get_mut("properties") else { return };
        for field in fields.values_mut() {
            if let Some(Value::String(text)) = field.get_mut("description")
                && !self.describe.values().any(|given| given == text)
            {
                *text = rewrite(text);
            }
            if let Some(items) = field.get_mut("items") {
                self.rewrite_descriptions(items, rewrite);
            }
        }
    }

    /// Points one of the tool's aliases at the model's name for its field. `None` if the field is hidden, or if the
    /// signature gives the alias another meaning.
    pub(crate) fn alias<'a>(&'a self, (alias, own): (&'a str, Option<&'a str>)) -> Option<(&'a str, Option<&'a str>)> {
        if self.names.values().any(|new| new == alias) {
            return None;
        }
        match own {
            Some(own) => Some((alias, Some(self.field_name(own)?))),
            None => Some((alias, None)),
        }
    }

    /// Turns the plain text of a free-form call into an object. Any other input is returned as it is.
    pub(crate) fn wrap_freeform(&self, input: Value) -> Value {
        match input {
            Value::String(text) if self.freeform && !text.trim_start().starts_with('{') => {
                json!({ self.field_name("patch").unwrap_or_default(): text })
            }
            input => input,
        }
    }

    /// Converts input that fits the reshaped schema into Haft's own names and units.
    pub(crate) fn to_own_input(&self, input: Value) -> Result<Value> {
        let mut input = self.own_names(input, "");
        let Some(fields) = input.as_object_mut() else { return Ok(input) };
        let lines = self.range.take_lines(fields)?;
        if let Some(first) = lines.first {
            fields.insert("offset".into(), first.into());
        }
        if let Some(count) = lines.count()? {
            fields.insert("limit".into(), count.into());
        }
        if self.counts_seconds()
            && let Some(timeout) = fields.get_mut("timeout")
        {
            *timeout = ((timeout.as_f64().unwrap_or_default() * 1e3).round() as u64).into();
        }
        Ok(input)
    }

    /// Gives the fields of `value`, which lies at the path `prefix`, Haft's own names.
    fn own_names(&self, value: Value, prefix: &str) -> Value {
        if !self.names.keys().any(|path| path.starts_with(prefix)) {
            return value;
        }
        let own_field = |(name, value): (String, Value)| {
            let mut own = self.names.iter().filter(|(_, new)| **new == name);
            let own = own.find_map(|(path, _)| path.strip_prefix(prefix).filter(|own| !own.contains('.')));
            let own = own.map_or(name.clone(), str::to_owned);
            let value = self.own_names(value, &format!("{prefix}{own}."));
            (own, value)
        };
        match value {
            Value::Object(fields) => fields.into_iter().map(own_field).collect(),
            Value::Array(items) => items.into_iter().map(|item| self.own_names(item, prefix)).collect(),
            other => other,
        }
    }

    /// The reverse of [`Self::to_own_input`], for the input that continues a result. It handles no nested fields.
    pub(super) fn to_model_input(&self, mut input: Value) -> Value {
        if let (RangeStyle::Lines | RangeStyle::Pair, Some(count)) = (&self.range, input["limit"].as_i64()) {
            let start = input["offset"].as_i64().unwrap_or(1);
            let end = start.saturating_add(count - 1);
            input["limit"] = if start < 0 { end.min(-1) } else { end }.into();
        }
        if let Some(line) = input["offset"].as_i64() {
            input["offset"] = self.offset_for(line);
            if self.range == RangeStyle::Pair
                && let Some(last) = input.as_object_mut().and_then(|fields| fields.shift_remove("limit"))
            {
                input["offset"][1] = last;
            }
        }
        let fields = input.as_object().into_iter().flatten();
        fields.filter_map(|(own, value)| Some((self.field_name(own)?, value.clone()))).collect()
    }
}

impl RangeStyle {
    /// The name and the schema that a field of `read` has in this style.
    fn reshape_field(&self, name: &str, field: &Value) -> (String, Value) {
        let (name, field) = match (name, self) {
            ("offset", Self::Lines) => ("start_line", field.clone()),
            ("limit", Self::Lines) => ("end_line", json!({ "description": "Last line.", "type": "integer" })),
            ("offset" | "limit", Self::Pair) => {
                let description = "The first line and the last, which is -1 for the end.";
                ("line_range", json!({ "description": description, "type": "array", "items": { "type": "integer" } }))
            }
            ("offset", Self::Skip) => {
                (name, json!({ "description": "Lines to skip.", "type": "integer", "minimum": 0 }))
            }
            _ => (name, field.clone()),
        };
        (name.to_owned(), field)
    }

    /// Takes the fields that only this style has out of an input, and gives the lines that they name.
    fn take_lines(&self, fields: &mut Map<String, Value>) -> Result<LineRange> {
        match self {
            Self::Offset => Ok(LineRange { first: None, last: None }),
            Self::Lines => {
                let mut take = |name: &str| fields.remove(name)?.as_i64();
                Ok(LineRange { first: take("start_line"), last: take("end_line") })
            }
            Self::Skip => {
                let skipped = fields.get("offset").and_then(Value::as_i64);
                Ok(LineRange { first: skipped.map(|skipped| skipped + 1), last: None })
            }
            Self::Pair => {
                let pair = fields.remove("line_range").unwrap_or_default();
                if pair.as_array().is_some_and(|lines| lines.len() > 2) {
                    return Err(Error::invalid_input(
                        "`offset` has over two numbers",
                        "Give the first line and the last",
                    ));
                }
                Ok(LineRange { first: pair[0].as_i64(), last: pair[1].as_i64() })
            }
        }
    }
}

/// Lines as the model named them. A negative number counts from the end of the file.
struct LineRange {
    first: Option<i64>,
    last: Option<i64>,
}

impl LineRange {
    /// How many lines these are. `None` means as many as fit in a page.
    fn count(&self) -> Result<Option<i64>> {
        let first = self.first.filter(|first| *first != 0).unwrap_or(1);
        match self.last {
            None => Ok(None),
            Some(-1) if first >= 1 => Ok(None),
            Some(last) if last >= first && (first < 0) == (last < 0) => Ok(Some(last - first + 1)),
            Some(last) => Err(Error::invalid_input(
                format!("`limit` {last} does not come after `offset` {first}"),
                "Count both from the start of the file, or both from its end",
            )),
        }
    }
}

const NOT_PORTABLE: &str = "is no name that every provider takes: 1 to 64 letters, digits, `_` and `-`";

fn is_portable(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signature(options: Value) -> Signature {
        serde_json::from_value(options).unwrap()
    }

    #[test]
    fn each_range_style_becomes_an_offset_and_a_limit() {
        let cases = [
            ("lines", json!({ "start_line": 3, "end_line": 7 }), json!({ "offset": 3, "limit": 5 })),
            ("pair", json!({ "line_range": [3, -1] }), json!({ "offset": 3 })),
            ("pair", json!({ "line_range": [-5, -2] }), json!({ "offset": -5, "limit": 4 })),
            ("skip", json!({ "offset": 0, "limit": 2 }), json!({ "offset": 1, "limit": 2 })),
        ];
        for (range, model_input, own_input) in cases {
            let signature = signature(json!({ "range": range }));
            assert_eq!(signature.to_own_input(model_input.clone()).unwrap(), own_input);
            assert_eq!(signature.to_model_input(own_input), model_input);
        }
    }

    #[test]
    fn nested_names_and_seconds_become_hafts_own() {
        let signature = signature(json!({ "names": { "edits.old_string": "oldText" }, "timeoutUnit": "s" }));
        assert_eq!(
            signature.to_own_input(json!({ "edits": [{ "oldText": "a" }], "timeout": 1.5 })).unwrap(),
            json!({ "edits": [{ "old_string": "a" }], "timeout": 1500 })
        );
    }
}
