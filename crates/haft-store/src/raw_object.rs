//! A JSON object whose fields keep their order and their exact text until they are set.
//!
//! Another program's fields may hold what a parsed value cannot: a long integer, or half of a surrogate pair.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

#[derive(Clone, Default)]
pub(crate) struct RawObject(Vec<(String, Box<RawValue>)>);

impl RawObject {
    /// The exact text of a field's value. Of two fields with one name, the last counts.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.get())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sets a field, in its old position if it has one. `indent` is that of the field's own line.
    pub fn set(&mut self, name: &str, value: &impl Serialize, indent: &str) {
        let text = serde_json::to_string_pretty(value).expect("its keys are strings");
        self.set_text(name, text.replace('\n', &format!("\n{indent}")));
    }

    /// Like [`Self::set`], but the fields of `object` keep their exact text.
    pub fn set_object(&mut self, name: &str, object: &Self, indent: &str) {
        self.set_text(name, object.to_text(indent));
    }

    fn set_text(&mut self, name: &str, json: String) {
        let value = RawValue::from_string(json).expect("the callers pass JSON");
        match self.0.iter_mut().rfind(|(known, _)| known == name) {
            Some((_, old_value)) => *old_value = value,
            None => self.0.push((name.into(), value)),
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(known, _)| known != name);
    }

    /// As `JSON.stringify` with two spaces gives it, for an object whose closing brace stands after `indent`.
    pub fn to_text(&self, indent: &str) -> String {
        let line =
            |(name, value): &(String, Box<RawValue>)| format!("\n{indent}  {}: {value}", serde_json::json!(name));
        let lines: Vec<_> = self.0.iter().map(line).collect();
        if lines.is_empty() { "{}".into() } else { format!("{{{}\n{indent}}}", lines.join(",")) }
    }
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields;
        impl<'de> Visitor<'de> for Fields {
            type Value = RawObject;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<RawObject, A::Error> {
                let mut fields = Vec::new();
                while let Some(field) = map.next_entry()? {
                    fields.push(field);
                }
                Ok(RawObject(fields))
            }
        }
        deserializer.deserialize_map(Fields)
    }
}
