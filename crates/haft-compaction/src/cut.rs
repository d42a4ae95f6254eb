//! Finds the places where a conversation can be cut without separating a tool call from its result.

use std::collections::HashMap;

use super::message::{Message, PartKind};

/// For each position from 0 to `messages.len()`, whether the messages from there on are valid without those before.
pub(crate) fn safe_cuts(messages: &[Message]) -> Vec<bool> {
    let last_dependents = last_dependents(messages);
    let mut is_safe = Vec::with_capacity(messages.len() + 1);
    is_safe.push(true);
    let mut furthest_dependent = 0;
    for (index, message) in messages.iter().enumerate() {
        furthest_dependent = furthest_dependent.max(last_dependents[index]);
        let next_role = messages.get(index + 1).map(|next| next.role.as_str());
        let ends_in_reasoning = message.parts.last().is_some_and(|part| part.kind == PartKind::Reasoning);
        let next_needs_this = next_role == Some("tool") || (ends_in_reasoning && next_role == Some("assistant"));
        is_safe.push(furthest_dependent == index && !next_needs_this);
    }
    is_safe
}

/// For each message, the index of the last message that replies to it, or its own index if none does.
fn last_dependents(messages: &[Message]) -> Vec<usize> {
    let mut last_dependents: Vec<_> = (0..messages.len()).collect();
    // The message that made each request. Some providers use an id again in later turns, so the latest use counts.
    let mut requests = HashMap::new();
    let mut unanswered_calls = HashMap::new();
    for (index, message) in messages.iter().enumerate() {
        if message.role == "user" {
            unanswered_calls.clear();
        }
        for part in &message.parts {
            if let Some(id) = &part.in_reply_to {
                if let Some(&request) = requests.get(id) {
                    last_dependents[request] = index;
                }
                if part.kind == PartKind::Result {
                    unanswered_calls.remove(id);
                }
            }
            if let Some(id) = &part.request_id {
                requests.insert(id, index);
                if part.kind == PartKind::Call {
                    unanswered_calls.insert(id, index);
                }
            }
        }
    }
    // A call that waits for approval, or for its provider, will be answered by a message that is still to come.
    for call in unanswered_calls.into_values() {
        last_dependents[call] = messages.len();
    }
    last_dependents
}
