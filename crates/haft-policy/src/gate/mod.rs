//! What a gate is told of a call, and the small gate that comes with Haft.
//!
//! Asking the program's gate and holding suspended calls is a matter of promises, and is in `js/gate.ts`.

mod command;
mod programs;
mod rules;
mod script;
mod vetting;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use rules::{RuleOptions, Rules};
pub use script::simple_commands;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Intent {
    /// Haft's own name for the tool.
    pub tool: String,
    /// The model's name for it.
    pub tool_name: String,
    pub input: Value,
    pub read_only: bool,
    /// Absent unless the tool runs a script, and `Some(None)` if its commands cannot be known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<Option<Vec<String>>>,
}
