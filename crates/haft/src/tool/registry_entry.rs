//! A tool in the registry, before it has any options.

use std::sync::Arc;

use schemars::SchemaGenerator;
use serde::Serialize;
use serde_json::{Map, Value};

use super::dyn_tool::ConfiguredTool;
use super::schema::{flat_schema, full_schema};
use super::{DISPLAY_OPTIONS, DynTool, Tool, ToolProperties, ToolSpec};
use crate::workspace::parse_options;
use haft_base::{camel_case, listed};

type Configure = fn(Map<String, Value>) -> Result<Arc<dyn DynTool>, String>;

/// A [`Tool`] with its type erased, so that all tools fit in one list.
pub struct RegistryEntry {
    /// The tool's constants.
    pub properties: ToolProperties,
    shorthand: Option<(&'static str, &'static str)>,
    configure: Configure,
    option_names: fn() -> Vec<String>,
    schemas: fn(&mut SchemaGenerator, &mut SchemaGenerator) -> ToolSchemas,
}

/// The full schemas of one tool, from which its typings and its reference page are generated.
#[derive(Serialize)]
pub(crate) struct ToolSchemas {
    input: Value,
    options: Value,
    shorthand: Option<&'static str>,
    data: Value,
}

impl RegistryEntry {
    /// The entry for `T`.
    pub const fn of<T: Tool>() -> Self {
        Self {
            properties: ToolProperties::of::<T>(),
            shorthand: T::SHORTHAND,
            configure: configure::<T>,
            option_names: option_names::<T>,
            schemas: schemas::<T>,
        }
    }

    /// Makes the tool with these options. Fails with a message that names the wrong option.
    pub fn configure(&self, options: Map<String, Value>) -> Result<Arc<dyn DynTool>, String> {
        (self.configure)(options)
    }

    /// The names of all the options that the tool takes.
    pub(crate) fn option_names(&self) -> Vec<String> {
        (self.option_names)()
    }

    /// The tool's key among a workspace's options.
    pub(crate) fn option_key(&self) -> String {
        camel_case(self.properties.name)
    }

    /// The options that `given` stands for, if it is the tool's shorthand.
    pub(crate) fn expand_shorthand(&self, given: &Value) -> Option<Map<String, Value>> {
        let (option, _) = self.shorthand.filter(|(_, value)| given == value)?;
        Some(Map::from_iter([(option.to_owned(), given.clone())]))
    }

    /// The generators collect the named types: `incoming` those that Rust reads, `outgoing` those that it writes.
    pub(crate) fn schemas(&self, incoming: &mut SchemaGenerator, outgoing: &mut SchemaGenerator) -> ToolSchemas {
        (self.schemas)(incoming, outgoing)
    }
}

fn configure<T: Tool>(mut options: Map<String, Value>) -> Result<Arc<dyn DynTool>, String> {
    let prefix = format!("{}.", camel_case(T::NAME));
    // Listing the names builds a schema, which most tools of most workspaces can do without.
    if !options.is_empty() {
        let known = option_names::<T>();
        if let Some(unknown) = options.keys().find(|name| !known.contains(name)) {
            return Err(format!("`{prefix}{unknown}` is unknown; expected one of {}", listed(known)));
        }
    }
    let spec = ToolSpec::new::<T>(&mut options)?;
    Ok(Arc::new(ConfiguredTool::<T> { options: parse_options(&prefix, options)?, spec }))
}

fn option_names<T: Tool>() -> Vec<String> {
    let schema = flat_schema::<T::Options>();
    let own = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().cloned());
    own.chain(DISPLAY_OPTIONS.map(String::from)).collect()
}

fn schemas<T: Tool>(incoming: &mut SchemaGenerator, outgoing: &mut SchemaGenerator) -> ToolSchemas {
    ToolSchemas {
        input: full_schema::<T::Input>(incoming),
        options: full_schema::<T::Options>(incoming),
        shorthand: T::SHORTHAND.map(|(_, value)| value),
        data: full_schema::<T::Data>(outgoing),
    }
}
