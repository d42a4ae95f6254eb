//! Where a conversation may be parted.

use std::collections::HashMap;

use super::message::{Kind, Message};

/// For each position, the end included, whether what follows it stands without what precedes it.
pub fn safe_cuts(messages: &[Message]) -> Vec<bool> {
    // For each message, the last position that it must not be parted from.
    let mut reach: Vec<_> = (0..messages.len()).collect();
    // Some providers use an id again in later turns, so the latest use counts.
    let mut opened = HashMap::new();
    let mut unanswered = HashMap::new();
    for (index, message) in messages.iter().enumerate() {
        if message.role == "user" {
            unanswered.clear();
        }
        for part in &message.parts {
            if let Some(id) = &part.follows {
                if let Some(opener) = opened.get(id) {
                    reach[*opener] = index;
                }
                if part.kind == Kind::Result {
                    unanswered.remove(id);
                }
            }
            opened.extend(part.opens.as_ref().map(|id| (id, index)));
            unanswered.extend(part.opens.as_ref().filter(|_| part.kind == Kind::Call).map(|id| (id, index)));
        }
    }
    // A call that waits for approval, or for its provider, will be answered by a message still to come.
    for opener in unanswered.into_values() {
        reach[opener] = messages.len();
    }
    let mut bound = 0;
    let is_safe = |(index, message): (usize, &Message)| {
        bound = reach[index].max(bound);
        let next = messages.get(index + 1).map(|next| next.role.as_str());
        let ends_in_reasoning = message.parts.last().is_some_and(|part| part.kind == Kind::Reasoning);
        bound == index && next != Some("tool") && !(ends_in_reasoning && next == Some("assistant"))
    };
    std::iter::once(true).chain(messages.iter().enumerate().map(is_safe)).collect()
}
