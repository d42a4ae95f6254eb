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
    range: Range,
    /// For a tool with a `timeout`.
    timeout_unit: Unit,
    /// For `apply_patch`: the model sends the patch itself, held to `PATCH_GRAMMAR`, and not JSON.
    freeform: bool,
    /// The model's other tools, by Haft's names. Advice then names no others. Default: those of the workspace.
    #[schemars(extend("tsType" = "Record<string, Signature>"), with = "Option<Value>")]
    pub alongside: Option<BTreeMap<String, Signature>>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Range {
    #[default]
    Offset,
    Lines,
    Pair,
    Skip,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Unit {
    #[default]
    Ms,
    S,
}

impl Signature {
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn is_freeform(&self) -> bool {
        self.freeform
    }

    pub(super) fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// What the model gives `read` to start at `line`.
    pub(super) fn offset_for(&self, line: i64) -> Value {
        match self.range {
            Range::Offset | Range::Lines => line.into(),
            Range::Pair => json!([line, -1]),
            Range::Skip => (line.max(1) - 1).into(),
        }
    }

    pub fn counts_seconds(&self) -> bool {
        self.timeout_unit == Unit::S
    }

    /// What the model calls the field that Haft calls `own`, at any depth. `None` if it is hidden.
    pub(super) fn field<'a>(&'a self, own: &'a str) -> Option<&'a str> {
        let own = match (own, &self.range) {
            ("offset", Range::Lines) => "start_line",
            ("limit", Range::Lines) => "end_line",
            ("offset" | "limit", Range::Pair) => "line_range",
            _ => own,
        };
        let nested = || self.names.iter().find(|(path, _)| path.rsplit('.').next() == Some(own)).map(|(_, new)| new);
        self.names.get(own).or_else(nested).map_or(Some(own), Value::as_str)
    }

    /// The tool's flat schema in this shape. Fails with a message that names the wrong option.
    pub fn schema(&self, tool: &str, mut schema: Value) -> std::result::Result<Value, String> {
        if let Some(name) = self.name().filter(|name| !is_portable(name)) {
            return Err(format!("name`: {name:?} {PORTABLE}"));
        }
        if let Some(name) = self.name().filter(|name| name.starts_with(|c: char| c.is_ascii_digit() || c == '-')) {
            return Err(format!("name`: {name:?} must start with a letter or `_`, or Google refuses it"));
        }
        if self.freeform && tool != "apply_patch" {
            return Err("freeform` is only for `apply_patch`".into());
        }
        if self.range != Range::Offset {
            if tool != "read" {
                return Err("range` is only for `read`".into());
            }
            let as_range = |(name, field): (&String, &Value)| match (name.as_str(), &self.range) {
                ("offset", Range::Lines) => ("start_line".to_owned(), field.clone()),
                ("limit", Range::Lines) => {
                    ("end_line".to_owned(), json!({ "description": "Last line.", "type": "integer" }))
                }
                ("offset" | "limit", Range::Pair) => {
                    let description = "The first line and the last, which is -1 for the end.";
                    (
                        "line_range".to_owned(),
                        json!({ "description": description, "type": "array", "items": { "type": "integer" } }),
                    )
                }
                ("offset", Range::Skip) => {
                    (name.clone(), json!({ "description": "Lines to skip.", "type": "integer", "minimum": 0 }))
                }
                _ => (name.clone(), field.clone()),
            };
            schema["properties"] = schema["properties"].as_object().into_iter().flatten().map(as_range).collect();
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
        self.describe.keys().find(|key| !is_known(key)).map_or(Ok(schema), |key| Err(unknown("describe", key)))
    }

    fn rename_fields(
        &self,
        schema: &mut Value,
        prefix: &str,
        paths: &mut Vec<String>,
    ) -> std::result::Result<(), String> {
        let Some(Value::Object(fields)) = schema.get_mut("properties").map(Value::take) else { return Ok(()) };
        let (mut renamed, mut required) = (Map::new(), Vec::new());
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
                Some(other) => return Err(format!("names`: {other} {PORTABLE}")),
            };
            if let Some(description) = self.describe.get(&path).or_else(|| self.describe.get(&name)) {
                field["description"] = description.clone().into();
            }
            required.extend(is_required.then(|| name.clone()));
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

    /// Rewords the descriptions in a schema of this shape, but for those that the program wrote.
    pub fn reword_descriptions(&self, schema: &mut Value, reword: &dyn Fn(&str) -> String) {
        for field in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut) {
            if let Some(Value::String(text)) = field.get_mut("description")
                && !self.describe.values().any(|given| given == text)
            {
                *text = reword(text);
            }
            field.get_mut("items").into_iter().for_each(|items| self.reword_descriptions(items, reword));
        }
    }

    /// Another spelling of a field, if the model has the field and the spelling has no other meaning.
    pub fn alias<'a>(&'a self, (alias, own): (&'a str, Option<&'a str>)) -> Option<(&'a str, Option<&'a str>)> {
        let is_taken = self.names.values().any(|new| new == alias);
        (!is_taken).then_some((alias, own.map_or(Some(None), |own| self.field(own).map(Some))?))
    }

    /// What a free-form call sends, as an object.
    pub fn wrapped(&self, input: Value) -> Value {
        match input {
            Value::String(text) if self.freeform && !text.trim_start().starts_with('{') => {
                json!({ self.field("patch").unwrap_or_default(): text })
            }
            input => input,
        }
    }

    /// Input that fits [`Self::schema`], in Haft's own shape.
    pub fn own(&self, input: Value) -> Result<Value> {
        let mut input = self.own_names(input, "");
        let Some(fields) = input.as_object_mut() else { return Ok(input) };
        let [start, end] = match self.range {
            Range::Offset => [None, None],
            Range::Lines => ["start_line", "end_line"].map(|name| fields.remove(name)?.as_i64()),
            Range::Skip => [fields.get("offset").and_then(Value::as_i64).map(|skipped| skipped + 1), None],
            Range::Pair => match fields.remove("line_range").unwrap_or_default() {
                Value::Array(lines) if lines.len() > 2 => {
                    return Err(Error::invalid_input(
                        "`offset` has over two numbers",
                        "Give the first line and the last",
                    ));
                }
                pair => [0, 1].map(|at| pair[at].as_i64()),
            },
        };
        fields.extend(start.map(|start| ("offset".into(), start.into())));
        fields.extend(line_count(start, end)?.map(|count| ("limit".into(), count.into())));
        if let Some(timeout) = fields.get_mut("timeout").filter(|_| self.counts_seconds()) {
            *timeout = ((timeout.as_f64().unwrap_or_default() * 1e3).round() as u64).into();
        }
        Ok(input)
    }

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

    /// The other way, for the flat inputs that continue a result.
    pub(super) fn spoken(&self, mut input: Value) -> Value {
        if let (Range::Lines | Range::Pair, Some(count)) = (&self.range, input["limit"].as_i64()) {
            let start = input["offset"].as_i64().unwrap_or(1);
            let end = start.saturating_add(count - 1);
            input["limit"] = if start < 0 { end.min(-1) } else { end }.into();
        }
        if let Some(line) = input["offset"].as_i64() {
            input["offset"] = self.offset_for(line);
            if self.range == Range::Pair
                && let Some(last) = input.as_object_mut().and_then(|fields| fields.shift_remove("limit"))
            {
                input["offset"][1] = last;
            }
        }
        let fields = input.as_object().into_iter().flatten();
        fields.filter_map(|(own, value)| Some((self.field(own)?, value.clone()))).collect()
    }
}

/// `None` reads on as far as a page goes.
fn line_count(start: Option<i64>, end: Option<i64>) -> Result<Option<i64>> {
    match (start.filter(|start| *start != 0).unwrap_or(1), end) {
        (_, None) | (1.., Some(-1)) => Ok(None),
        (start, Some(end)) if end >= start && (start < 0) == (end < 0) => Ok(Some(end - start + 1)),
        (start, Some(end)) => Err(Error::invalid_input(
            format!("`limit` {end} does not come after `offset` {start}"),
            "Count both from the start of the file, or both from its end",
        )),
    }
}

const PORTABLE: &str = "is no name that every provider takes: 1 to 64 letters, digits, `_` and `-`";

fn is_portable(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
