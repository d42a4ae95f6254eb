//! Tools with their types erased.

use std::sync::{Arc, OnceLock};

use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use super::result::{render_error, render_output};
use super::{RawInput, Tool, full_schema, repair, schema};
use crate::base::{Error, Limits, Result, camel_case, listed};
use crate::workspace::{Call, Order, Workspace, parse_options};

type Configure = fn(Map<String, Value>) -> std::result::Result<Arc<dyn Configured>, String>;

/// A line of the registry.
pub struct Entry {
    pub name: &'static str,
    pub shorthand: Option<(&'static str, &'static str)>,
    /// Fails with a message that names the wrong option.
    pub configure: Configure,
    /// The names of the tool's own options.
    pub option_names: fn() -> Vec<String>,
    /// The full schemas of the input, the options and the data, for the typings.
    pub types: fn(&mut SchemaGenerator, &mut SchemaGenerator) -> Value,
}

impl Entry {
    pub const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            shorthand: T::SHORTHAND,
            configure: configure::<T>,
            option_names: option_names::<T>,
            types: types::<T>,
        }
    }

    /// The tool's key among a workspace's options.
    pub fn option_key(&self) -> String {
        camel_case(self.name)
    }
}

/// A tool with its options.
pub trait Configured: Send + Sync {
    fn name(&self) -> &'static str;
    fn order(&self, input: &RawInput) -> Order;
    fn equip(&self, workspace: &mut Workspace);
    fn has_preview(&self) -> bool;
    fn is_default(&self, workspace: &Workspace) -> bool;
    fn max_text_bytes(&self, limits: &Limits) -> usize;
    fn definition(&self, workspace: &Workspace) -> Value;
    /// What a framework asks about a call before making it. Wrong input gets safe answers.
    fn inspect(&self, input: &RawInput) -> Value;
    /// The repaired input, if it is valid and needed any repair.
    fn repaired(&self, input: &RawInput) -> Option<Value>;
    /// The result as JSON.
    fn run(&self, call: &Call<'_>, input: &RawInput) -> String;
}

struct WithOptions<T: Tool> {
    options: T::Options,
    description: Option<String>,
    schema: OnceLock<Value>,
}

fn configure<T: Tool>(mut options: Map<String, Value>) -> std::result::Result<Arc<dyn Configured>, String> {
    let prefix = format!("{}.", camel_case(T::NAME));
    let known = if options.is_empty() { Vec::new() } else { option_names::<T>() };
    if let Some(unknown) = options.keys().find(|name| !known.contains(name)) {
        return Err(format!("`{prefix}{unknown}` is unknown; expected one of {}", listed(known)));
    }
    let description = match options.remove("description") {
        None => None,
        Some(Value::String(description)) => Some(description),
        Some(_) => return Err(format!("`{prefix}description` must be a string")),
    };
    Ok(Arc::new(WithOptions::<T> { options: parse_options(&prefix, options)?, description, schema: OnceLock::new() }))
}

fn option_names<T: Tool>() -> Vec<String> {
    let schema = schema::flat::<T::Options>();
    let own = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().cloned());
    own.chain(["description".to_owned()]).collect()
}

fn types<T: Tool>(incoming: &mut SchemaGenerator, outgoing: &mut SchemaGenerator) -> Value {
    json!({
        "input": full_schema::<T::Input>(incoming),
        "options": full_schema::<T::Options>(incoming),
        "shorthand": T::SHORTHAND.map(|(_, value)| value),
        "data": full_schema::<T::Data>(outgoing),
    })
}

impl<T: Tool> WithOptions<T> {
    fn schema(&self) -> &Value {
        self.schema.get_or_init(schema::flat::<T::Input>)
    }

    fn parse(&self, input: &RawInput) -> Result<T::Input> {
        Self::typed(repair::repair(input.parse()?, self.schema(), T::ALIASES)?)
    }

    fn typed(input: Value) -> Result<T::Input> {
        serde_path_to_error::deserialize(input).map_err(|error| {
            Error::invalid_input(format!("`{}` is wrong: {}", error.path(), error.inner()), "Correct it and call again")
        })
    }
}

impl<T: Tool> Configured for WithOptions<T> {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn order(&self, input: &RawInput) -> Order {
        // This is the JavaScript thread, so the input is parsed only where it can matter.
        let may_change = T::ORDER == Order::Reads && T::HAS_PREVIEW;
        if may_change && self.parse(input).is_ok_and(|input| !T::is_read_only(&input)) {
            Order::Changes
        } else {
            T::ORDER
        }
    }

    fn equip(&self, workspace: &mut Workspace) {
        T::equip(&self.options, workspace);
    }

    fn has_preview(&self) -> bool {
        T::HAS_PREVIEW
    }

    fn is_default(&self, workspace: &Workspace) -> bool {
        T::is_default(workspace)
    }

    fn max_text_bytes(&self, limits: &Limits) -> usize {
        T::max_text_bytes(limits)
    }

    fn definition(&self, workspace: &Workspace) -> Value {
        json!({
            "name": T::NAME,
            "label": T::LABEL,
            "description": self.description.clone().unwrap_or_else(|| T::description(&self.options, workspace)),
            "inputSchema": self.schema(),
            "streams": T::STREAMS,
        })
    }

    fn inspect(&self, input: &RawInput) -> Value {
        let input = self.parse(input).ok();
        let is_read_only = input.as_ref().map_or(T::ORDER == Order::Reads, T::is_read_only);
        let activity = input.as_ref().map_or(T::LABEL.to_owned(), T::activity);
        let first_line = activity.lines().next().unwrap_or_default();
        json!({
            "readOnly": is_read_only,
            "concurrencySafe": is_read_only,
            "activity": crate::text::window(first_line, 0, 120),
        })
    }

    fn repaired(&self, input: &RawInput) -> Option<Value> {
        let input = input.parse().ok()?;
        let repaired = repair::repair(input.clone(), self.schema(), T::ALIASES).ok()?;
        (repaired != input && Self::typed(repaired.clone()).is_ok()).then_some(repaired)
    }

    fn run(&self, call: &Call<'_>, input: &RawInput) -> String {
        let cap = T::max_text_bytes(call.limits);
        match self.parse(input).and_then(|input| T::run(call, &self.options, input)) {
            Ok(output) => render_output(output, cap),
            Err(error) => render_error(T::NAME, &error, cap),
        }
    }
}
