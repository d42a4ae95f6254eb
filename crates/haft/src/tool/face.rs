//! What a model sees of a tool: its name, its description and the shape of its input.

use std::sync::{Arc, OnceLock};

use serde_json::{Map, Value};

use super::RawInput;
use super::repair::{Aliases, repair};
use crate::naming::{Signature, Voice};
use crate::workspace::{Workspace, parse_options};
use haft_base::{Result, camel_case};

pub struct Face {
    pub tool: &'static str,
    pub signature: Arc<Signature>,
    description: Option<String>,
    aliases: Aliases<'static>,
    own_schema: fn() -> Value,
    /// Made on first use, unless there is a signature to check.
    schema: OnceLock<Value>,
}

impl Face {
    /// Takes the options that every tool has. Fails with a message that names the wrong one.
    pub fn new(
        tool: &'static str,
        aliases: Aliases<'static>,
        own_schema: fn() -> Value,
        options: &mut Map<String, Value>,
    ) -> std::result::Result<Self, String> {
        let key = camel_case(tool);
        let description = match options.shift_remove("description") {
            None => None,
            Some(Value::String(description)) => Some(description),
            Some(_) => return Err(format!("`{key}.description` must be a string")),
        };
        let (signature, schema) = match options.shift_remove("signature") {
            None => (Signature::default(), OnceLock::new()),
            Some(Value::Object(given)) => {
                let signature: Signature = parse_options(&format!("{key}.signature."), given)?;
                let schema =
                    signature.reshape_schema(tool, own_schema()).map_err(|why| format!("`{key}.signature.{why}"))?;
                (signature, schema.into())
            }
            Some(_) => return Err(format!("`{key}.signature` must be an object")),
        };
        Ok(Self { tool, signature: Arc::new(signature), description, aliases, own_schema, schema })
    }

    pub fn name(&self) -> &str {
        self.signature.name().unwrap_or(self.tool)
    }

    pub fn voice<'a>(&'a self, workspace: &'a Workspace) -> Voice<'a> {
        Voice { tool: self.tool, signature: &self.signature, vocabulary: &workspace.vocabulary }
    }

    /// The program's description, or else `own` in the model's names.
    pub fn description(&self, workspace: &Workspace, own: impl FnOnce() -> String) -> String {
        self.description.clone().unwrap_or_else(|| self.voice(workspace).say(&own()).into_owned())
    }

    pub fn input_schema(&self, workspace: &Workspace) -> Value {
        let mut schema = self.schema().clone();
        self.signature.rewrite_descriptions(&mut schema, &|text| self.voice(workspace).say(text).into_owned());
        schema
    }

    /// The input with its plain mistakes mended, still in the model's names, as are the errors.
    pub fn repair(&self, input: &RawInput) -> Result<Value> {
        let aliases: Vec<_> = self.aliases.iter().filter_map(|alias| self.signature.alias(*alias)).collect();
        repair(self.signature.wrap_freeform(input.parse()?), self.schema(), &aliases)
    }

    fn schema(&self) -> &Value {
        self.schema.get_or_init(self.own_schema)
    }
}
