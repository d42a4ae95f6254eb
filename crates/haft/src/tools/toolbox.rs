//! A workspace together with its tools, built from the options that JavaScript passes.

use std::sync::Arc;

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::REGISTRY;
use super::session::{SessionFiles, SessionSpawn};
use super::undo::Undo;
use super::warm::Warm;
use crate::naming::{Signature, Vocabulary};
use crate::tool::{Configured, Entry, Face, full_schema};
use crate::workspace::{Origin, Workspace, WorkspaceOptions, parse_options};
use haft_base::{ErrorCode, quoted};
use haft_edit::{Summary, patch};
use haft_media::Media;
use haft_policy::gate::RuleOptions;
use haft_shell::Event;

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
    pub fn new(options: Map<String, Value>, origin: Origin) -> Result<Self, String> {
        Self::leaving_out(&[], options, origin)
    }

    /// The model does not have the tools in `absent`. Unlike those that are set to `false`, they keep their options.
    pub fn leaving_out(absent: &[&str], mut options: Map<String, Value>, origin: Origin) -> Result<Self, String> {
        share_options(&mut options);
        let take_slot = |entry: &Entry| {
            let key = entry.option_key();
            let (options, is_wanted) = match options.remove(&key) {
                None => (Map::new(), true),
                Some(Value::Bool(false)) => (Map::new(), false),
                Some(Value::Object(options)) => (options, true),
                Some(other) => match entry.expand_shorthand(&other) {
                    Some(options) => (options, true),
                    None => return Err(format!("`{key}` must be that tool's options, or false")),
                },
            };
            let is_wanted = is_wanted && !absent.contains(&entry.name);
            Ok(Slot { tool: configure(entry, options.clone())?, options, is_wanted })
        };
        let slots: Vec<Slot> = REGISTRY.iter().map(take_slot).collect::<Result<_, _>>()?;
        // Serde would take a list for the fields in their order.
        if let Some(key) = ["limits", "search"].iter().find(|key| options.get(**key).is_some_and(Value::is_array)) {
            return Err(format!("`{key}` must be an object"));
        }
        let mut workspace = Workspace::new(parse_options("", options)?, origin)?;
        slots.iter().try_for_each(|slot| slot.tool.check(&workspace))?;
        slots.iter().for_each(|slot| slot.tool.equip(&mut workspace));
        let term = |slot: &Slot| (slot.tool.face().tool, slot.is_wanted.then(|| slot.tool.face().signature.clone()));
        workspace.vocabulary = Vocabulary::new(slots.iter().map(term).collect());
        Ok(Self { workspace: Arc::new(workspace), slots })
    }

    pub fn default_names(&self) -> Vec<&'static str> {
        let wanted = self.slots.iter().filter(|slot| slot.is_wanted && slot.tool.is_default(&self.workspace));
        wanted.map(|slot| slot.tool.face().tool).collect()
    }

    /// Haft's own name for a tool that goes by `name`, under its signature or without one.
    pub fn own_name(&self, name: &str) -> Result<&'static str, String> {
        let faces = || self.slots.iter().map(|slot| slot.tool.face());
        let face = faces().find(|face| face.signature.name() == Some(name)).or(faces().find(|face| face.tool == name));
        face.map(|face| face.tool).ok_or_else(|| no_such_tool(name, faces().map(Face::name)))
    }

    /// The tool, with `overrides` on top of the options that the workspace gives it.
    pub fn tool(&self, name: &str, overrides: Map<String, Value>) -> Result<Arc<dyn Configured>, String> {
        let index = position(name)?;
        let slot = &self.slots[index];
        if overrides.is_empty() {
            return Ok(slot.tool.clone());
        }
        let tool = configure(&REGISTRY[index], slot.options.clone().into_iter().chain(overrides).collect())?;
        tool.check(&self.workspace)?;
        Ok(tool)
    }

    pub fn undo() -> Result<Arc<dyn Configured>, String> {
        (Entry::of::<Undo>().configure)(Map::new())
    }

    pub fn warmer() -> Result<Arc<dyn Configured>, String> {
        (Entry::of::<Warm>().configure)(Map::new())
    }

    /// What stands behind `sandboxSession()`: its files, and its commands in the shell that `bash` has.
    pub fn session(&self) -> Result<[Arc<dyn Configured>; 2], String> {
        let shell = self.slots[position("bash")?].options.clone().into_iter().filter(|(name, _)| name == "shell");
        Ok([
            (Entry::of::<SessionFiles>().configure)(Map::new())?,
            (Entry::of::<SessionSpawn>().configure)(shell.collect())?,
        ])
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        REGISTRY.iter().map(|entry| entry.name)
    }

    /// What is given for a tool among a workspace's options, as that tool's options.
    pub fn spelled_out(name: &str, given: &Value) -> Map<String, Value> {
        let expanded = position(name).ok().and_then(|index| REGISTRY[index].expand_shorthand(given));
        expanded.or_else(|| given.as_object().cloned()).unwrap_or_default()
    }

    pub fn is_tool(name: &str) -> bool {
        position(name).is_ok()
    }

    /// Which of a factory's options are the tool's own.
    pub fn option_names(name: &str) -> Result<Vec<String>, String> {
        Ok((REGISTRY[position(name)?].option_names)())
    }
}

fn configure(entry: &Entry, options: Map<String, Value>) -> Result<Arc<dyn Configured>, String> {
    let tool = (entry.configure)(options)?;
    for (other, _) in tool.face().signature.alongside.iter().flatten() {
        position(other).map_err(|why| format!("`{}.signature.alongside`: {why}", entry.option_key()))?;
    }
    Ok(tool)
}

fn position(name: &str) -> Result<usize, String> {
    Toolbox::names().position(|known| known == name).ok_or_else(|| no_such_tool(name, Toolbox::names()))
}

fn no_such_tool<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> String {
    format!("There is no tool {}; the tools are {}", quoted(name), names.collect::<Vec<_>>().join(", "))
}

/// Some tools work only if they agree on an option, so a choice made for one of them serves the rest.
fn share_options(options: &mut Map<String, Value>) {
    const TASKS: &[&str] = &["taskCreate", "taskGet", "taskUpdate", "taskList"];
    const SHARED: [(&str, &[&str], &[&str]); 2] =
        [("matchers", &["edit"], &["multiEdit"]), ("tasksFile", TASKS, TASKS)];
    for (option, givers, takers) in SHARED {
        let Some(value) = givers.iter().find_map(|giver| options.get(*giver)?.get(option)).cloned() else { continue };
        for taker in takers {
            if let Value::Object(own) = options.entry(*taker).or_insert_with(|| json!({})) {
                own.entry(option).or_insert_with(|| value.clone());
            }
        }
    }
}

/// The schemas of every type that crosses into JavaScript. The typings and the reference pages are made from this.
pub fn catalogue() -> Value {
    let mut incoming = SchemaSettings::draft2020_12().for_deserialize().into_generator();
    let mut outgoing = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let tools: Map<_, _> =
        REGISTRY.iter().map(|entry| (entry.name.to_owned(), (entry.types)(&mut incoming, &mut outgoing))).collect();
    let options = full_schema::<WorkspaceOptions>(&mut incoming);
    incoming.subschema_for::<Signature>();
    incoming.subschema_for::<RuleOptions>();
    outgoing.subschema_for::<ErrorCode>();
    outgoing.subschema_for::<Event>();
    outgoing.subschema_for::<Media>();
    outgoing.subschema_for::<Summary>();
    let mut named = outgoing.take_definitions(true);
    named.extend(incoming.take_definitions(true));
    json!({ "tools": tools, "options": options, "named": named, "patchGrammar": patch::GRAMMAR })
}
