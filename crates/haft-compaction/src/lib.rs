//! The parts of compacting a conversation that call no model.
//!
//! JavaScript keeps the messages, and sends an outline of them (`message`). `plan` says where to `cut` them and which
//! results to `shrink`; `chunks` deals the older ones out, as messages or as a `transcript`, to fit the summariser.
//! Lengths are in UTF-16 units, as JavaScript counts.

mod chunks;
mod cut;
mod media;
mod message;
mod plan;
mod shrink;
mod transcript;

use serde::Deserialize;
use serde_json::{Value, json};

pub use message::Message;

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "camelCase")]
pub enum Question {
    Tokens,
    Plan(plan::Budget),
    Chunks(chunks::Window),
}

pub fn answer(question: &Question, messages: &[Message]) -> Value {
    match question {
        Question::Tokens => json!(message::tokens(messages)),
        Question::Plan(budget) => json!(plan::plan(messages, budget)),
        Question::Chunks(window) => json!(chunks::chunks(messages, window)),
    }
}
