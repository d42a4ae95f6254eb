//! The names by which a model knows the tools and their fields.
//!
//! A [`Signature`] renames one tool and reshapes its schema and input. Tools and engines write every sentence with
//! Haft's own names in backticks, and a [`MessageRewriter`] puts the model's names in their place.

mod prose;
mod signature;

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

pub use signature::Signature;

use haft_base::Error;

/// Which tools a workspace gives the model, and under which signatures.
#[derive(Clone, Default)]
pub struct ToolSignatures {
    /// Haft's own name of each tool, with its signature, or with `None` if the model does not have the tool.
    tools: Vec<(&'static str, Option<Arc<Signature>>)>,
    /// Whether any tool is missing or has a signature. If not, no message needs rewriting.
    is_altered: bool,
}

impl ToolSignatures {
    /// `tools` must list every tool of the registry. A tool that the model does not have comes with `None`.
    pub fn new(tools: Vec<(&'static str, Option<Arc<Signature>>)>) -> Self {
        let is_altered = tools.iter().any(|(_, signature)| !signature.as_deref().is_some_and(Signature::is_default));
        Self { tools, is_altered }
    }
}

/// Rewrites the messages of one tool into the names that the model knows.
#[derive(Clone, Copy)]
pub struct MessageRewriter<'a> {
    /// Haft's own name for the tool whose messages these are.
    pub tool: &'static str,
    /// That tool's signature.
    pub signature: &'a Signature,
    /// The signatures of all the workspace's tools, which a message may mention.
    pub tool_signatures: &'a ToolSignatures,
}

impl<'a> MessageRewriter<'a> {
    /// The model's name for the tool.
    pub fn tool_name(&self) -> &'a str {
        self.signature.name().unwrap_or(self.tool)
    }

    /// Puts the model's names into sentences of Haft's, and drops advice about tools and fields that the model lacks.
    /// Never pass it the text of a file.
    pub fn rewrite<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.changes_nothing() { text.into() } else { prose::rewrite(self, text).into() }
    }

    /// Rewrites `text`, and puts it in brackets on a new line. The note is empty if no sentence is left.
    pub fn note(&self, text: &str) -> String {
        let rewritten = self.rewrite(text);
        if rewritten.is_empty() { String::new() } else { format!("\n[{rewritten}]") }
    }

    /// Rewrites an error. Its cause is only renamed. If all of its advice is dropped, it gets a general next step.
    pub fn rewrite_error(&self, mut error: Error) -> Error {
        if self.changes_nothing() {
            return error;
        }
        error.cause = prose::rename(self, &error.cause);
        error.next = prose::rewrite(self, &error.next);
        if error.next.is_empty() {
            error.next = "Try another way, or tell the user".into();
        }
        error
    }

    /// An input of this tool, as the model would send it.
    pub fn model_input(&self, input: &impl Serialize) -> Value {
        self.signature.to_model_input(serde_json::json!(input))
    }

    /// Whether the model has the field that Haft calls `field`.
    pub fn has_field(&self, field: &str) -> bool {
        self.signature.field_name(field).is_some()
    }

    fn changes_nothing(&self) -> bool {
        !self.tool_signatures.is_altered && self.signature.is_default()
    }
}
