//! Command rules: what a gate is told about a call, and the gate that comes with Haft.
//!
//! A gate is the program's function that allows, suspends or denies each call. It receives an [`Intent`]. For a shell
//! script, the intent lists the [`simple_commands`] that the script could run. [`GateRules`] is a gate made of three
//! lists, which turns an intent into a [`Decision`].
//!
//! `script` parses a script into `command`s. It gives up if `syntax_check` finds syntax that bash may read differently
//! from the parser, or if `programs` finds a command that runs text which is not known yet.
//!
//! Calling the program's gate and holding suspended calls needs promises, so that part is in JavaScript.

mod command;
mod programs;
mod rules;
mod script;
mod syntax_check;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use rules::{Decision, GateRules, RuleOptions};
pub use script::simple_commands;

/// A call that is about to run, as a gate sees it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Intent {
    /// Haft's own name for the tool.
    pub tool: String,
    /// The name under which the model knows the tool.
    pub tool_name: String,
    /// The call's input, after repair.
    pub input: Value,
    /// Whether the call changes nothing.
    pub read_only: bool,
    /// What the script could run. Absent unless the tool runs a script.
    #[serde(skip_serializing_if = "ScriptCommands::is_no_script")]
    pub commands: ScriptCommands,
}

/// The simple commands that a call could run. In JSON this is an array, `null`, or absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ScriptCommands {
    /// Every command that the script could run.
    Known(Vec<String>),
    /// The commands cannot be known before the script runs, as with `eval "$x"`.
    Unknown,
    /// The tool runs no script.
    #[default]
    NoScript,
}

impl ScriptCommands {
    /// Whether the tool runs no script, so that the field is left out of an intent's JSON.
    pub fn is_no_script(&self) -> bool {
        *self == Self::NoScript
    }
}

impl From<Option<Vec<String>>> for ScriptCommands {
    fn from(commands: Option<Vec<String>>) -> Self {
        commands.map_or(Self::Unknown, Self::Known)
    }
}
