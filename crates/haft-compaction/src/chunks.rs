//! Deals messages out in portions that a summariser can take, each along with the summary of those before it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cut::safe_cuts;
use super::message::{BYTES_PER_TOKEN, Message, head, tokens};
use super::transcript::transcript;

/// The most of one tool result that is worth a summariser's time.
const RESULT_BYTES: usize = 20_000;
const INSTRUCTION_TOKENS: usize = 200;

/// In tokens.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    size: usize,
    summary: usize,
    /// Whether the summariser would have the messages themselves. Those that are too large come as text all the same.
    takes_messages: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Chunk {
    Messages(Range<usize>),
    Text(String),
}

pub fn chunks(messages: &[Message], window: &Window) -> Vec<Chunk> {
    let room_beside = |summaries: usize| {
        let taken = summaries * window.summary + if window.takes_messages { 0 } else { INSTRUCTION_TOKENS };
        // A tenth is for the estimate's error.
        (window.size / 10 * 9).saturating_sub(taken).max(window.size / 4).max(1)
    };
    // A lone chunk needs room for the summary that is written; any other also for the one that is read.
    let alone = pack(messages, room_beside(1), window);
    if alone.len() <= 1 { alone } else { pack(messages, room_beside(2), window) }
}

fn pack(messages: &[Message], room: usize, window: &Window) -> Vec<Chunk> {
    let room_bytes = room * BYTES_PER_TOKEN;
    let mut chunks = Vec::new();
    // In the last chunk, in bytes.
    let mut used = 0;
    for exchange in exchanges(messages) {
        let size = tokens(&messages[exchange.clone()]) * BYTES_PER_TOKEN;
        if window.takes_messages && size <= room_bytes {
            match chunks.last_mut() {
                Some(Chunk::Messages(range)) if used + size <= room_bytes => {
                    (range.end, used) = (exchange.end, used + size)
                }
                _ => {
                    chunks.push(Chunk::Messages(exchange));
                    used = size;
                }
            }
            continue;
        }
        let text = transcript(&messages[exchange], RESULT_BYTES.min(room_bytes / 4));
        for piece in pieces(&text, room_bytes) {
            let size = piece.len();
            match chunks.last_mut() {
                Some(Chunk::Text(text)) if used + size <= room_bytes => {
                    text.push_str(piece);
                    used += size;
                }
                _ => {
                    chunks.push(Chunk::Text(piece.to_owned()));
                    used = size;
                }
            }
        }
    }
    chunks
}

/// The shortest runs of messages that stand alone.
fn exchanges(messages: &[Message]) -> Vec<Range<usize>> {
    let safe = safe_cuts(messages);
    let cuts: Vec<_> = (0..=messages.len()).filter(|at| safe[*at] || *at == messages.len()).collect();
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn pieces(mut text: &str, most: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece = head(text, most);
        text = &text[piece.len()..];
        (!piece.is_empty()).then_some(piece)
    })
}
