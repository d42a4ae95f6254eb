//! A workspace together with its tools, built from the options that JavaScript passes.

use std::sync::Arc;

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::REGISTRY;
use super::undo::Undo;
use super::warm::Warm;
use crate::base::{ErrorCode, listed, quoted};
use crate::edit::Summary;
use crate::media::Media;
use crate::shell::Event;
use crate::tool::{Configured, Entry, full_schema};
use crate::workspace::{Origin, Workspace, WorkspaceOptions, parse_options};

/// Every method fails with a message for the programmer.
pub struct Toolbox {
    pub workspace: Arc<Workspace>,
    /// In the order of the registry.
    slots: Vec<Slot>,
}

struct Slot {
    options: Map<String, Value>,
    tool: Arc<dyn Configured>,
    is_wanted: bool,
}

impl Toolbox {
    pub fn new(mut options: Map<String, Value>, origin: Origin) -> Result<Self, String> {
        // The two share their rules, so a choice made for `edit` alone must not leave `multi_edit` tolerant.
        if let Some(matchers) = options.get("edit").and_then(|edit| edit.get("matchers")).cloned()
            && let Value::Object(multi_edit) = options.entry("multiEdit").or_insert_with(|| json!({}))
        {
            multi_edit.entry("matchers").or_insert(matchers);
        }
        let take_slot = |entry: &Entry| {
            let key = entry.option_key();
            let (options, is_wanted) = match options.remove(&key) {
                None => (Map::new(), true),
                Some(Value::Bool(false)) => (Map::new(), false),
                Some(Value::Object(options)) => (options, true),
                Some(other) => match entry.shorthand.filter(|(_, value)| other == *value) {
                    Some((option, _)) => (Map::from_iter([(option.to_owned(), other)]), true),
                    None => return Err(format!("`{key}` must be that tool's options, or false")),
                },
            };
            Ok(Slot { tool: (entry.configure)(options.clone())?, options, is_wanted })
        };
        let slots: Vec<Slot> = REGISTRY.iter().map(take_slot).collect::<Result<_, _>>()?;
        let mut workspace = Workspace::new(parse_options("", options)?, origin)?;
        slots.iter().for_each(|slot| slot.tool.equip(&mut workspace));
        Ok(Self { workspace: Arc::new(workspace), slots })
    }

    pub fn default_names(&self) -> Vec<&'static str> {
        let wanted = self.slots.iter().filter(|slot| slot.is_wanted && slot.tool.is_default(&self.workspace));
        wanted.map(|slot| slot.tool.name()).collect()
    }

    /// The tool, with `overrides` on top of the options that the workspace gives it.
    pub fn tool(&self, name: &str, overrides: Map<String, Value>) -> Result<Arc<dyn Configured>, String> {
        let index = position(name)?;
        let slot = &self.slots[index];
        if overrides.is_empty() {
            return Ok(slot.tool.clone());
        }
        (REGISTRY[index].configure)(slot.options.clone().into_iter().chain(overrides).collect())
    }

    pub fn undo() -> Result<Arc<dyn Configured>, String> {
        (Entry::of::<Undo>().configure)(Map::new())
    }

    pub fn warmer() -> Result<Arc<dyn Configured>, String> {
        (Entry::of::<Warm>().configure)(Map::new())
    }

    /// Which of a factory's options are the tool's own.
    pub fn option_names(name: &str) -> Result<Vec<String>, String> {
        Ok((REGISTRY[position(name)?].option_names)())
    }
}

fn position(name: &str) -> Result<usize, String> {
    let unknown = || {
        format!("There is no tool {}; the tools are {}", quoted(name), listed(REGISTRY.iter().map(|entry| entry.name)))
    };
    REGISTRY.iter().position(|entry| entry.name == name).ok_or_else(unknown)
}

/// The schemas of every type that crosses into JavaScript. The typings and the reference pages are made from this.
pub fn catalogue() -> Value {
    let mut incoming = SchemaSettings::draft2020_12().for_deserialize().into_generator();
    let mut outgoing = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let tools: Map<_, _> =
        REGISTRY.iter().map(|entry| (entry.name.to_owned(), (entry.types)(&mut incoming, &mut outgoing))).collect();
    let options = full_schema::<WorkspaceOptions>(&mut incoming);
    outgoing.subschema_for::<ErrorCode>();
    outgoing.subschema_for::<Event>();
    outgoing.subschema_for::<Media>();
    outgoing.subschema_for::<Summary>();
    let mut named = outgoing.take_definitions(true);
    named.extend(incoming.take_definitions(true));
    json!({ "tools": tools, "options": options, "named": named })
}
