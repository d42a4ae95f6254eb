//! A tool together with its options.

use serde_json::{Value, json};

use super::result::{render_error, render_output};
use super::{Face, RawInput, ScriptCommands, Tool};
use crate::workspace::{Call, Order, Workspace};
use haft_base::{Error, Limits, Result};
use haft_policy::gate::Intent;

pub trait Configured: Send + Sync {
    fn face(&self) -> &Face;
    fn order(&self, input: &RawInput) -> Order;
    fn check(&self, workspace: &Workspace) -> std::result::Result<(), String>;
    fn equip(&self, workspace: &mut Workspace);
    fn has_preview(&self) -> bool;
    fn is_default(&self, workspace: &Workspace) -> bool;
    fn max_text_bytes(&self, limits: &Limits) -> usize;
    /// Its own description, before any signature.
    fn wording(&self, workspace: &Workspace) -> String;
    fn definition(&self, workspace: &Workspace) -> Value;
    /// What a framework asks about a call before making it. Wrong input gets safe answers.
    fn inspect(&self, input: &RawInput) -> Value;
    /// The repaired input, if it is valid and needed any repair.
    fn repaired(&self, input: &RawInput) -> Option<Value>;
    /// What the gate is told of the call. The error is in the model's names.
    fn intent(&self, workspace: &Workspace, input: &RawInput) -> Result<Intent>;
    /// The result as JSON.
    fn run(&self, call: &Call<'_>, input: &RawInput) -> String;
}

pub(super) struct WithOptions<T: Tool> {
    pub options: T::Options,
    pub face: Face,
}

impl<T: Tool> WithOptions<T> {
    fn parse(&self, input: &RawInput) -> Option<T::Input> {
        self.typed(self.face.repair(input).ok()?).ok()
    }

    fn typed(&self, repaired: Value) -> Result<T::Input> {
        serde_path_to_error::deserialize(self.face.signature.to_own_input(repaired)?).map_err(|error| {
            Error::invalid_input(format!("`{}` is wrong: {}", error.path(), error.inner()), "Correct it and call again")
        })
    }
}

impl<T: Tool> Configured for WithOptions<T> {
    fn face(&self) -> &Face {
        &self.face
    }

    fn order(&self, input: &RawInput) -> Order {
        // This is the JavaScript thread, so the input is parsed only where it can matter.
        let may_change = T::ORDER == Order::Reads && T::HAS_PREVIEW;
        if may_change && self.parse(input).is_some_and(|input| !T::is_read_only(&input)) {
            Order::Changes
        } else {
            T::ORDER
        }
    }

    fn check(&self, workspace: &Workspace) -> std::result::Result<(), String> {
        T::check(&self.options, workspace)
    }

    fn equip(&self, workspace: &mut Workspace) {
        T::equip(&self.options, workspace);
    }

    fn has_preview(&self) -> bool {
        T::HAS_PREVIEW
    }

    fn is_default(&self, workspace: &Workspace) -> bool {
        T::is_default(workspace)
    }

    fn max_text_bytes(&self, limits: &Limits) -> usize {
        T::max_text_bytes(limits)
    }

    fn wording(&self, workspace: &Workspace) -> String {
        T::description(&self.options, workspace)
    }

    fn definition(&self, workspace: &Workspace) -> Value {
        json!({
            "name": self.face.name(),
            "label": T::LABEL,
            "description": self.face.description(workspace, || self.wording(workspace)),
            "inputSchema": self.face.input_schema(workspace),
            "streams": T::STREAMS,
            "isFreeform": self.face.signature.is_freeform(),
        })
    }

    fn inspect(&self, input: &RawInput) -> Value {
        let input = self.parse(input);
        let is_read_only = input.as_ref().map_or(T::ORDER == Order::Reads, T::is_read_only);
        let activity = input.as_ref().map_or(T::LABEL.to_owned(), T::activity);
        let first_line = activity.lines().next().unwrap_or_default();
        json!({
            "readOnly": is_read_only,
            "concurrencySafe": is_read_only,
            "activity": haft_base::text::window(first_line, 0, 120),
        })
    }

    fn repaired(&self, input: &RawInput) -> Option<Value> {
        let repaired = self.face.repair(input).ok().filter(|_| !self.face.signature.is_freeform())?;
        (repaired != input.parse().ok()? && self.typed(repaired.clone()).is_ok()).then_some(repaired)
    }

    fn intent(&self, workspace: &Workspace, input: &RawInput) -> Result<Intent> {
        let repaired = self.face.repair(input)?;
        let input = self.typed(repaired.clone()).map_err(|error| self.face.voice(workspace).error(error))?;
        Ok(Intent {
            tool: T::NAME.into(),
            tool_name: self.face.name().into(),
            input: repaired,
            read_only: T::is_read_only(&input),
            commands: match T::script_commands(&self.options, &input) {
                ScriptCommands::NoScript => None,
                ScriptCommands::Unknown => Some(None),
                ScriptCommands::Known(commands) => Some(Some(commands)),
            },
        })
    }

    fn run(&self, call: &Call<'_>, input: &RawInput) -> String {
        let cap = T::max_text_bytes(call.limits);
        let run = |repaired| self.typed(repaired).and_then(|input| call.vouch(T::run(call, &self.options, input)));
        match self.face.repair(input).and_then(|repaired| run(repaired).map_err(|error| call.voice.error(error))) {
            Ok(output) => render_output(output, cap),
            Err(error) => render_error(self.face.name(), &error, cap),
        }
    }
}
