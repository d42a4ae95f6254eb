//! The workspace that the flags of the `haft` command describe.

use serde_json::{Map, Value};

use super::Toolbox;
use crate::workspace::WorkspaceSetup;
use haft_base::camel_case;

/// The options of a toolbox, and which of its tools a client may call.
#[derive(Clone)]
pub struct ToolboxConfig {
    /// The options, as `createWorkspace()` takes them.
    pub options: Map<String, Value>,
    /// What the host process supplies.
    pub setup: WorkspaceSetup,
    /// The only tools that may be called, by Haft's own names. `None` leaves the choice to `options`.
    pub tools: Option<Vec<&'static str>>,
}

impl ToolboxConfig {
    /// Whether a client may call the tool: `tools` names it, or there is no such list and its option is not `false`.
    pub fn allows(&self, tool: &str) -> bool {
        match &self.tools {
            Some(tools) => tools.contains(&tool),
            None => self.options.get(&camel_case(tool)) != Some(&Value::Bool(false)),
        }
    }

    /// Makes the toolbox. Its messages mention no tool that is not allowed, and none that is in `unwanted`.
    pub fn build(&self, unwanted: &[String]) -> Result<Toolbox, String> {
        let is_absent = |tool: &&str| !self.allows(tool) || unwanted.iter().any(|name| name == tool);
        let absent: Vec<_> = Toolbox::registered().map(|tool| tool.name).filter(is_absent).collect();
        Toolbox::without_tools(&absent, self.options.clone(), self.setup.clone())
    }

    /// The tools that a model gets unless a program chooses for it.
    pub fn default_names(&self, toolbox: &Toolbox) -> Vec<&'static str> {
        self.tools.clone().unwrap_or_else(|| toolbox.default_names())
    }
}
