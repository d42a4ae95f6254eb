//! The names by which a model knows the tools and their fields.
//!
//! A [`Signature`] reshapes one tool's schema and input. Tools and engines write every sentence with Haft's own names
//! in backticks, and a [`Voice`] rewords it for the model at hand.

mod prose;
mod signature;

use std::borrow::Cow;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

pub use signature::Signature;

use haft_base::Error;

/// A tool, with its signature, or `None` if the model does not have it.
type Term = (&'static str, Option<Arc<Signature>>);

#[derive(Clone, Default)]
pub struct Vocabulary {
    terms: Vec<Term>,
    /// Whether any tool is missing or has a signature.
    is_altered: bool,
}

impl Vocabulary {
    /// `terms` has every tool.
    pub fn new(terms: Vec<Term>) -> Self {
        Self {
            is_altered: !terms.iter().all(|(_, signature)| signature.as_deref().is_some_and(Signature::is_plain)),
            terms,
        }
    }
}

/// How one tool speaks of itself and of the others.
#[derive(Clone, Copy)]
pub struct Voice<'a> {
    pub tool: &'static str,
    pub signature: &'a Signature,
    pub vocabulary: &'a Vocabulary,
}

impl<'a> Voice<'a> {
    pub fn name(&self) -> &'a str {
        self.signature.name().unwrap_or(self.tool)
    }

    /// Sentences of ours, in the model's names and without the advice that it cannot follow. Never give it a file's text.
    pub fn say<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.is_plain() { text.into() } else { prose::reword(self, text).into() }
    }

    /// The same, in brackets on a new line. It is empty if no sentence is left.
    pub fn note(&self, text: &str) -> String {
        let said = self.say(text);
        if said.is_empty() { String::new() } else { format!("\n[{said}]") }
    }

    pub fn error(&self, error: Error) -> Error {
        if self.is_plain() {
            return error;
        }
        let next = Some(self.say(&error.next).into_owned()).filter(|next| !next.is_empty());
        let next = next.unwrap_or_else(|| "Try another way, or tell the user".into());
        Error { cause: prose::rename(self, &error.cause), next, ..error }
    }

    /// An input of this tool, as the model would send it.
    pub fn input(&self, input: &impl Serialize) -> Value {
        self.signature.spoken(serde_json::json!(input))
    }

    /// Whether the model has the field.
    pub fn has_field(&self, field: &str) -> bool {
        self.signature.field(field).is_some()
    }

    fn is_plain(&self) -> bool {
        !self.vocabulary.is_altered && self.signature.is_plain()
    }
}
