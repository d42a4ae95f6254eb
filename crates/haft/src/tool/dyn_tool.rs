//! A tool together with its options, behind a trait object.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{RawInput, Tool, ToolOutput, ToolProperties, ToolSpec};
use crate::workspace::{CallOrder, ToolContext, Workspace};
use haft_base::text::excerpt_around;
use haft_base::{Error, Limits, Result};
use haft_policy::gate::Intent;

const MAX_ACTIVITY_CHARS: usize = 120;

/// What a model and a user interface are told about a tool.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "NativeDefinition")]
pub struct ToolDefinition {
    /// The name that the model calls, under the tool's signature.
    pub name: String,
    /// A title for a user interface.
    pub label: &'static str,
    /// What the model reads about the tool.
    pub description: String,
    /// The JSON Schema of the input.
    pub input_schema: Map<String, Value>,
    /// Whether its calls report progress.
    pub streams: bool,
    /// Whether the model sends plain text and not JSON.
    pub is_freeform: bool,
}

/// What a framework wants to know about a call before it makes it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    /// Whether the call changes nothing.
    pub read_only: bool,
    /// Whether the call may be started along with others.
    pub concurrency_safe: bool,
    /// A few words on what the call does, for a user interface.
    pub activity: String,
}

/// Any [`Tool`] with its options. Its methods take input as the model sent it.
pub trait DynTool: Send + Sync {
    /// The tool's name and schema, as the model sees them.
    fn spec(&self) -> &ToolSpec;
    /// The tool's constants.
    fn properties(&self) -> ToolProperties;
    /// How a call with this input queues among other calls.
    fn order(&self, input: &RawInput) -> CallOrder;
    /// See [`Tool::check`].
    fn check(&self, workspace: &Workspace) -> std::result::Result<(), String>;
    /// See [`Tool::configure_workspace`].
    fn configure_workspace(&self, workspace: &mut Workspace);
    /// See [`Tool::is_default`].
    fn is_default(&self, workspace: &Workspace) -> bool;
    /// See [`Tool::reaches_network`].
    fn reaches_network(&self, workspace: &Workspace) -> bool;
    /// See [`Tool::max_text_bytes`].
    fn max_text_bytes(&self, limits: &Limits) -> usize;
    /// The description that the tool itself gives, in Haft's own names.
    fn own_description(&self, workspace: &Workspace) -> String;
    /// The definition, in the model's names.
    fn definition(&self, workspace: &Workspace) -> ToolDefinition;
    /// Describes a call without making it. For wrong input it describes the tool in general.
    fn inspect(&self, input: &RawInput) -> Inspection;
    /// The repaired input. `None` if the input needs no repair, or cannot be repaired.
    fn repaired(&self, input: &RawInput) -> Option<Value>;
    /// What the gate is told about a call. The error is in the model's names.
    fn intent(&self, workspace: &Workspace, input: &RawInput) -> Result<Intent>;
    /// Repairs the input and runs the tool. The error is in the model's names. Use [`start`](super::start) instead,
    /// which also queues the call and catches panics.
    fn run(&self, context: &ToolContext<'_>, input: &RawInput) -> Result<ToolOutput>;
}

pub(super) struct ConfiguredTool<T: Tool> {
    pub options: T::Options,
    pub spec: ToolSpec,
}

impl<T: Tool> ConfiguredTool<T> {
    /// `None` if the input is wrong. The call itself then says why.
    fn parse_if_valid(&self, input: &RawInput) -> Option<T::Input> {
        self.deserialize(self.spec.repair(input).ok()?).ok()
    }

    /// The error is in Haft's own names.
    fn deserialize(&self, repaired: Value) -> Result<T::Input> {
        serde_path_to_error::deserialize(self.spec.signature.to_own_input(repaired)?).map_err(|error| {
            Error::invalid_input(format!("`{}` is wrong: {}", error.path(), error.inner()), "Correct it and call again")
        })
    }
}

impl<T: Tool> DynTool for ConfiguredTool<T> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn properties(&self) -> ToolProperties {
        ToolProperties::of::<T>()
    }

    fn order(&self, input: &RawInput) -> CallOrder {
        // This runs on the JavaScript thread, so the input is parsed only where it can change the answer.
        let depends_on_input = T::ORDER == CallOrder::Reads && T::HAS_PREVIEW;
        if depends_on_input && self.parse_if_valid(input).is_some_and(|input| !T::is_read_only(&input)) {
            CallOrder::Changes
        } else {
            T::ORDER
        }
    }

    fn check(&self, workspace: &Workspace) -> std::result::Result<(), String> {
        T::check(&self.options, workspace)
    }

    fn configure_workspace(&self, workspace: &mut Workspace) {
        T::configure_workspace(&self.options, workspace);
    }

    fn is_default(&self, workspace: &Workspace) -> bool {
        T::is_default(workspace)
    }

    fn reaches_network(&self, workspace: &Workspace) -> bool {
        T::reaches_network(workspace)
    }

    fn max_text_bytes(&self, limits: &Limits) -> usize {
        T::max_text_bytes(limits)
    }

    fn own_description(&self, workspace: &Workspace) -> String {
        T::description(&self.options, workspace)
    }

    fn definition(&self, workspace: &Workspace) -> ToolDefinition {
        ToolDefinition {
            name: self.spec.name().to_owned(),
            label: T::LABEL,
            description: self.spec.description(workspace, || self.own_description(workspace)),
            input_schema: self.spec.input_schema(workspace),
            streams: T::STREAMS,
            is_freeform: self.spec.signature.is_freeform(),
        }
    }

    fn inspect(&self, input: &RawInput) -> Inspection {
        let input = self.parse_if_valid(input);
        let read_only = input.as_ref().map_or(T::ORDER == CallOrder::Reads, T::is_read_only);
        let activity = input.as_ref().map_or(T::LABEL.to_owned(), T::activity);
        let first_line = activity.lines().next().unwrap_or_default();
        Inspection {
            read_only,
            concurrency_safe: read_only,
            activity: excerpt_around(first_line, 0, MAX_ACTIVITY_CHARS).into(),
        }
    }

    fn repaired(&self, input: &RawInput) -> Option<Value> {
        if self.spec.signature.is_freeform() {
            return None;
        }
        let repaired = self.spec.repair(input).ok()?;
        if repaired == input.parse().ok()? || self.deserialize(repaired.clone()).is_err() {
            return None;
        }
        Some(repaired)
    }

    fn intent(&self, workspace: &Workspace, input: &RawInput) -> Result<Intent> {
        let repaired = self.spec.repair(input)?;
        let input =
            self.deserialize(repaired.clone()).map_err(|error| self.spec.rewriter(workspace).rewrite_error(error))?;
        Ok(Intent {
            tool: T::NAME.into(),
            tool_name: self.spec.name().into(),
            input: repaired,
            read_only: T::is_read_only(&input),
            commands: T::script_commands(&self.options, &input),
        })
    }

    fn run(&self, context: &ToolContext<'_>, input: &RawInput) -> Result<ToolOutput> {
        // An error of the repair is in the model's names already, and later errors are not.
        let repaired = self.spec.repair(input)?;
        let output = self
            .deserialize(repaired)
            .and_then(|input| {
                let output = T::run(context, &self.options, input);
                // If a back end never answered, whatever the tool made of that cannot be trusted.
                context.ensure_back_end_answered()?;
                output
            })
            .map_err(|error| context.messages.rewrite_error(error))?;
        Ok(ToolOutput::new::<T>(output, T::max_text_bytes(context.limits)))
    }
}
