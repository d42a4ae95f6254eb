//! What all tools share.
//!
//! A tool implements [`Tool`]. A [`RegistryEntry`] erases its type, and with the program's options makes a [`DynTool`].
//! Every call of that goes through [`start`]: it waits for its turn, its input is repaired, the tool runs, and the
//! text of its [`CallResult`] is capped.

mod dyn_tool;
mod input;
mod panic;
mod properties;
mod registry_entry;
mod repair;
mod request;
mod result;
mod run;
mod schema;
mod spec;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use dyn_tool::{DynTool, Inspection, ToolDefinition};
pub use haft_policy::gate::ScriptCommands;
pub use input::{RawInput, Utf16Text};
pub use properties::{Effect, SharedOption, ToolProperties};
pub use registry_entry::RegistryEntry;
pub(crate) use registry_entry::ToolSchemas;
pub use repair::TextOrNumber;
pub use request::{CallRequest, Refusal};
pub use result::{CallResult, Output, ToolError, ToolOutput};
pub use run::{CallHandle, intent, start};
pub(crate) use schema::full_schema;
pub use spec::{DISPLAY_OPTIONS, ToolSpec};

use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::{Limits, Result};

/// A tool that a model can call: its input, its options, its work, and what the front ends need to know about it.
///
/// The type itself holds nothing. State that lasts between calls lives in the [`Workspace`].
pub trait Tool: 'static {
    /// The name that the model calls. The option key, the factory and the subpath are spelled from it.
    const NAME: &'static str;
    /// A title for a user interface.
    const LABEL: &'static str;
    /// How its calls queue among other calls. If this is `Reads` and the tool has a preview, a call that is not
    /// read-only queues as a change.
    const ORDER: CallOrder;
    /// Whether it reports progress.
    const STREAMS: bool = false;
    /// Whether a call can be previewed. Every change of the tool must then go through the pipeline, which stops
    /// before it writes.
    const HAS_PREVIEW: bool = matches!(Self::ORDER, CallOrder::Changes);
    /// The most that any of its calls can do. [`Self::is_read_only`] answers for one call.
    const EFFECT: Effect = if matches!(Self::ORDER, CallOrder::Reads) && !Self::HAS_PREVIEW {
        Effect::ReadOnly
    } else {
        Effect::Destructive
    };
    /// Other spellings of input fields, each with the field that it stands for. `None` is accepted and ignored.
    const ALIASES: &'static [(&'static str, Option<&'static str>)] = &[];
    /// An option and a value of it that may stand alone for all of the tool's options, as in `lsp: 'auto'`.
    const SHORTHAND: Option<(&'static str, &'static str)> = None;
    /// The options on which it must agree with other tools.
    const SHARED_OPTIONS: &'static [SharedOption] = &[];

    /// Whether it needs a function of the host program. The `haft` command has none, so it refuses to run such a
    /// tool or to show it over MCP.
    const NEEDS_HOST_FUNCTION: bool = false;
    /// Whether a remote workspace runs it on the caller's machine. Such a tool must use no file.
    const RUNS_ON_CLIENT: bool = matches!(Self::ORDER, CallOrder::Free);
    /// Whether the server of a remote workspace runs it even when the flags leave it out. It must change nothing.
    const IS_ALWAYS_SERVED: bool = false;
    /// The options that the client of a remote workspace may set. They may shape how the tool matches and what it
    /// shows, but must never widen the policy. A change here is a change of the remote protocol.
    const CLIENT_OPTIONS: &'static [&'static str] = &[];
    /// The options that [`Self::script_commands`] reads. The server of a remote workspace sends their values to its
    /// client, so they must hold no secret.
    const INTENT_OPTIONS: &'static [&'static str] = &[];

    /// What the model sends. It reads the docs of the fields on every request, so keep them short.
    type Input: DeserializeOwned + JsonSchema;
    /// What a successful call gives the program.
    type Data: Serialize + JsonSchema + Send;
    /// The tool's own options. The type must deny unknown fields.
    type Options: DeserializeOwned + JsonSchema + Send + Sync;

    /// What the model reads about the tool. Put the names of tools and fields in backticks, so they can be renamed.
    fn description(options: &Self::Options, workspace: &Workspace) -> String;

    /// A few words on what the call is doing, for a user interface.
    fn activity(input: &Self::Input) -> String;

    /// Does the work. It runs on a pool thread and may block. Long work must watch `context.cancel`.
    fn run(context: &ToolContext<'_>, options: &Self::Options, input: Self::Input) -> Result<Output<Self::Data>>;

    /// Whether this call changes nothing.
    fn is_read_only(_input: &Self::Input) -> bool {
        Self::EFFECT == Effect::ReadOnly
    }

    /// The commands that this call would run, for the gate.
    fn script_commands(_options: &Self::Options, _input: &Self::Input) -> ScriptCommands {
        ScriptCommands::NoScript
    }

    /// Whether a call in this workspace can reach other machines.
    fn reaches_network(_workspace: &Workspace) -> bool {
        false
    }

    /// Whether the work failed although the call succeeded, as when a command exits with 1 or a server answers 404.
    fn has_work_failed(_data: &Self::Data) -> bool {
        false
    }

    /// The id of a job that the call has left running.
    fn running_job(_data: &Self::Data) -> Option<&str> {
        None
    }

    /// Checks the tool's options against the workspace's. Fails with a message that names the wrong option.
    fn check(_options: &Self::Options, _workspace: &Workspace) -> std::result::Result<(), String> {
        Ok(())
    }

    /// Copies into a new workspace those of the tool's options that other tools depend on.
    fn configure_workspace(_options: &Self::Options, _workspace: &mut Workspace) {}

    /// Whether the tool is in the default set.
    fn is_default(_workspace: &Workspace) -> bool {
        true
    }

    /// The most bytes that the `text` of one of its results may have.
    fn max_text_bytes(limits: &Limits) -> usize {
        limits.max_text_bytes
    }
}

/// For a tool with no options of its own.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}
