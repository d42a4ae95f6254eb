//! The schemas of every type that crosses into JavaScript. The build generates typings and reference pages from them.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::REGISTRY;
use crate::naming::Signature;
use crate::tool::{CallRequest, Inspection, ToolDefinition, ToolSchemas, full_schema};
use crate::workspace::WorkspaceOptions;
use haft_base::{ErrorCode, HostFailure, HostMessage};
use haft_edit::{ChangeSummary, patch};
use haft_media::Media;
use haft_policy::gate::RuleOptions;
use haft_shell::JobEvent;

/// What [`catalogue`] gives. Its only use is to be serialised.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Catalogue {
    /// By name, in the order of the registry.
    #[serde(serialize_with = "as_object")]
    tools: Vec<(&'static str, ToolSchemas)>,
    /// The options that belong to no one tool.
    options: Value,
    /// The public types that the other schemas refer to, by name.
    named: Map<String, Value>,
    /// The messages between the addon and `js/`, by name. They are not public.
    messages: Map<String, Value>,
    patch_grammar: &'static str,
}

/// Collects the schemas.
pub fn catalogue() -> Catalogue {
    let mut generators = Generators::new();
    let Generators { incoming, outgoing } = &mut generators;
    let tools = REGISTRY.iter().map(|entry| (entry.properties.name, entry.schemas(incoming, outgoing))).collect();
    let options = full_schema::<WorkspaceOptions>(incoming);
    incoming.subschema_for::<Signature>();
    incoming.subschema_for::<RuleOptions>();
    outgoing.subschema_for::<ErrorCode>();
    outgoing.subschema_for::<JobEvent>();
    outgoing.subschema_for::<Media>();
    outgoing.subschema_for::<ChangeSummary>();
    let named = generators.into_definitions();
    Catalogue { tools, options, named, messages: message_schemas(), patch_grammar: patch::GRAMMAR }
}

fn message_schemas() -> Map<String, Value> {
    let mut generators = Generators::new();
    generators.incoming.subschema_for::<CallRequest>();
    generators.incoming.subschema_for::<HostFailure>();
    generators.outgoing.subschema_for::<ToolDefinition>();
    generators.outgoing.subschema_for::<Inspection>();
    generators.outgoing.subschema_for::<HostMessage>();
    generators.into_definitions()
}

/// Which fields of a type are optional depends on whether Rust reads it or writes it.
struct Generators {
    incoming: SchemaGenerator,
    outgoing: SchemaGenerator,
}

impl Generators {
    fn new() -> Self {
        Self {
            incoming: SchemaSettings::draft2020_12().for_deserialize().into_generator(),
            outgoing: SchemaSettings::draft2020_12().for_serialize().into_generator(),
        }
    }

    /// A type that goes both ways gets its incoming schema.
    fn into_definitions(mut self) -> Map<String, Value> {
        let mut definitions = self.outgoing.take_definitions(true);
        definitions.extend(self.incoming.take_definitions(true));
        definitions
    }
}

fn as_object<S: Serializer>(tools: &[(&'static str, ToolSchemas)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(tools.iter().map(|(name, schemas)| (name, schemas)))
}
