//! Tools with their types erased.

use std::sync::Arc;

use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use super::configured::WithOptions;
use super::{Configured, Tool, full_schema, schema};
use crate::workspace::parse_options;
use haft_base::{camel_case, listed};

type Configure = fn(Map<String, Value>) -> Result<Arc<dyn Configured>, String>;

/// A line of the registry.
pub struct Entry {
    pub name: &'static str,
    shorthand: Option<(&'static str, &'static str)>,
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

    /// The options that `given` stands for, if it is the tool's shorthand.
    pub fn expand_shorthand(&self, given: &Value) -> Option<Map<String, Value>> {
        let (option, _) = self.shorthand.filter(|(_, value)| given == value)?;
        Some(Map::from_iter([(option.to_owned(), given.clone())]))
    }
}

fn configure<T: Tool>(mut options: Map<String, Value>) -> Result<Arc<dyn Configured>, String> {
    let prefix = format!("{}.", camel_case(T::NAME));
    let known = if options.is_empty() { Vec::new() } else { option_names::<T>() };
    if let Some(unknown) = options.keys().find(|name| !known.contains(name)) {
        return Err(format!("`{prefix}{unknown}` is unknown; expected one of {}", listed(known)));
    }
    let face = super::Face::new(T::NAME, T::ALIASES, schema::flat::<T::Input>, &mut options)?;
    Ok(Arc::new(WithOptions::<T> { options: parse_options(&prefix, options)?, face }))
}

fn option_names<T: Tool>() -> Vec<String> {
    let schema = schema::flat::<T::Options>();
    let own = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().cloned());
    own.chain(["description", "signature"].map(String::from)).collect()
}

fn types<T: Tool>(incoming: &mut SchemaGenerator, outgoing: &mut SchemaGenerator) -> Value {
    json!({
        "input": full_schema::<T::Input>(incoming),
        "options": full_schema::<T::Options>(incoming),
        "shorthand": T::SHORTHAND.map(|(_, value)| value),
        "data": full_schema::<T::Data>(outgoing),
    })
}
