//! The parts of compacting a conversation that call no model.
//!
//! The caller keeps the messages, and passes an outline of each as a [`Message`]. It makes a [`Request`] for one of:
//!
//! - an estimate of the conversation's tokens;
//! - a [`Plan`], which says where to `cut` the older messages from the recent ones, and which tool results to `shrink`;
//! - the [`Chunk`]s in which older messages fit the summarising model, as messages or as a `transcript`.
//!
//! Characters are counted in UTF-16 units, as JavaScript counts them.

mod attachment;
mod chunks;
mod cut;
mod message;
mod plan;
mod shrink;
#[cfg(test)]
mod tests;
mod transcript;

use serde::{Deserialize, Serialize};

pub use chunks::{Chunk, SummaryWindow};
pub use message::Message;
pub use plan::{Budget, Plan};

/// What the caller wants to know about a conversation.
#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "camelCase")]
pub enum Request {
    /// How many tokens it takes, roughly.
    Tokens,
    /// How to bring it within a budget.
    Plan(Budget),
    /// How to split it for the summarising model.
    Chunks(SummaryWindow),
}

/// The answer to the [`Request`] of the same name.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Response {
    /// The estimated number of tokens.
    Tokens(usize),
    /// What to keep, summarise and shrink.
    Plan(Plan),
    /// The chunks, oldest first.
    Chunks(Vec<Chunk>),
}

/// Answers a request about `messages`. A plan and chunks need an outline that includes the text.
pub fn respond(request: &Request, messages: &[Message]) -> Response {
    match request {
        Request::Tokens => Response::Tokens(message::estimate_tokens(messages)),
        Request::Plan(budget) => Response::Plan(plan::plan(messages, budget)),
        Request::Chunks(window) => Response::Chunks(chunks::split_into_chunks(messages, window)),
    }
}
