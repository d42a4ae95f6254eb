//! What a model sees of a tool: its name, its description and the shape of its input.

use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};

use super::repair::{Aliases, repair};
use super::schema::flat_schema;
use super::{RawInput, Tool};
use crate::naming::{MessageRewriter, Signature};
use crate::workspace::{Workspace, parse_options};
use haft_base::{Result, camel_case};

/// The options that every tool has. They change how a model sees the tool, and nothing that the tool can do.
pub const DISPLAY_OPTIONS: [&str; 2] = ["description", "signature"];

/// A tool's name, description and input schema, with the program's [`DISPLAY_OPTIONS`] applied.
pub struct ToolSpec {
    /// Haft's own name for the tool.
    pub own_name: &'static str,
    /// How the program has renamed the tool and its fields.
    pub signature: Arc<Signature>,
    /// The program's description, which replaces the tool's own.
    description: Option<String>,
    aliases: Aliases<'static>,
    make_own_schema: fn() -> Value,
    /// Made on first use. With a signature it is made at once, which checks the signature.
    schema: OnceLock<Value>,
}

impl ToolSpec {
    /// Takes the [`DISPLAY_OPTIONS`] out of `options`. Fails with a message that names the wrong one.
    pub(super) fn new<T: Tool>(options: &mut Map<String, Value>) -> std::result::Result<Self, String> {
        Self::from_parts(T::NAME, T::ALIASES, flat_schema::<T::Input>, options)
    }

    /// This is not generic, so that it is compiled once and not for each tool.
    fn from_parts(
        own_name: &'static str,
        aliases: Aliases<'static>,
        make_own_schema: fn() -> Value,
        options: &mut Map<String, Value>,
    ) -> std::result::Result<Self, String> {
        let key = camel_case(own_name);
        let description = match options.shift_remove("description") {
            None => None,
            Some(Value::String(description)) => Some(description),
            Some(_) => return Err(format!("`{key}.description` must be a string")),
        };
        let (signature, schema) = match options.shift_remove("signature") {
            None => (Signature::default(), OnceLock::new()),
            Some(Value::Object(given)) => {
                let signature: Signature = parse_options(&format!("{key}.signature."), given)?;
                let schema = signature
                    .reshape_schema(own_name, make_own_schema())
                    .map_err(|why| format!("`{key}.signature.{why}"))?;
                (signature, schema.into())
            }
            Some(_) => return Err(format!("`{key}.signature` must be an object")),
        };
        Ok(Self { own_name, signature: Arc::new(signature), description, aliases, make_own_schema, schema })
    }

    /// The model's name for the tool.
    pub fn name(&self) -> &str {
        self.signature.name().unwrap_or(self.own_name)
    }

    /// The program's description, or else `own_description` in the model's names.
    pub fn description(&self, workspace: &Workspace, own_description: impl FnOnce() -> String) -> String {
        self.description.clone().unwrap_or_else(|| self.rewriter(workspace).rewrite(&own_description()).into_owned())
    }

    pub(super) fn rewriter<'a>(&'a self, workspace: &'a Workspace) -> MessageRewriter<'a> {
        MessageRewriter { tool: self.own_name, signature: &self.signature, tool_signatures: &workspace.tool_signatures }
    }

    pub(super) fn input_schema(&self, workspace: &Workspace) -> Map<String, Value> {
        let mut schema = self.schema().clone();
        self.signature.rewrite_descriptions(&mut schema, &|text| self.rewriter(workspace).rewrite(text).into_owned());
        match schema {
            Value::Object(keywords) => keywords,
            _ => unreachable!("a flat schema is an object"),
        }
    }

    /// Repairs the plain mistakes in an input. The result and the errors are both in the model's names.
    pub(super) fn repair(&self, input: &RawInput) -> Result<Value> {
        let aliases: Vec<_> = self.aliases.iter().filter_map(|alias| self.signature.alias(*alias)).collect();
        repair(self.signature.wrap_freeform(input.parse()?), self.schema(), &aliases)
    }

    fn schema(&self) -> &Value {
        self.schema.get_or_init(self.make_own_schema)
    }
}
