//! What the `haft` command's flags offer to whoever talks to it.

use serde_json::{Map, Value};

use super::Toolbox;
use crate::workspace::Origin;
use haft_base::camel_case;

#[derive(Clone)]
pub struct Offer {
    pub options: Map<String, Value>,
    pub origin: Origin,
    /// The only tools that may be called, by Haft's own names.
    pub tools: Option<Vec<&'static str>>,
}

impl Offer {
    /// Whether `--tools` names it; or, without that flag, whether the options leave it on.
    pub fn allows(&self, tool: &str) -> bool {
        match &self.tools {
            Some(tools) => tools.contains(&tool),
            None => self.options.get(&camel_case(tool)) != Some(&Value::Bool(false)),
        }
    }

    /// Its tools speak neither of those that are not allowed, nor of those in `unwanted`.
    pub fn toolbox(&self, unwanted: &[String]) -> Result<Toolbox, String> {
        let is_absent = |tool: &&str| !self.allows(tool) || unwanted.iter().any(|name| name == tool);
        let absent: Vec<_> = Toolbox::names().filter(is_absent).collect();
        Toolbox::leaving_out(&absent, self.options.clone(), self.origin.clone())
    }

    /// What a model gets unless a program chooses for it.
    pub fn default_names(&self, toolbox: &Toolbox) -> Vec<&'static str> {
        self.tools.clone().unwrap_or_else(|| toolbox.default_names())
    }
}
