//! Splits messages into chunks that each fit the summarising model, together with the summary of the chunks before.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cut::safe_cuts;
use super::message::{BYTES_PER_TOKEN, Message, estimate_tokens, head};
use super::transcript::transcript;

/// How much of one tool result goes into a transcript.
const MAX_RESULT_BYTES: usize = 20_000;
/// Room for the instructions that are sent with a transcript.
const INSTRUCTION_TOKENS: usize = 200;

/// What the summarising model can take in one request.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SummaryWindow {
    /// The model's context window, in tokens.
    size: usize,
    /// The length of a summary, in tokens.
    summary: usize,
    /// Whether the summariser wants messages instead of a transcript. Messages that are too large still become text.
    takes_messages: bool,
}

/// The input of one request to the summariser.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Chunk {
    /// The messages with these indexes, unchanged.
    Messages(Range<usize>),
    /// A part of the transcript.
    Text(String),
}

pub(crate) fn split_into_chunks(messages: &[Message], window: &SummaryWindow) -> Vec<Chunk> {
    let room_beside = |summaries: usize| {
        let taken = summaries * window.summary + if window.takes_messages { 0 } else { INSTRUCTION_TOKENS };
        // A tenth of the window stays free, because tokens are only estimated.
        (window.size / 10 * 9).saturating_sub(taken).max(window.size / 4).max(1)
    };
    // A single chunk needs room for the summary that is written. Each of several also needs room for the previous one.
    let as_one = pack(messages, room_beside(1), window);
    if as_one.len() <= 1 { as_one } else { pack(messages, room_beside(2), window) }
}

/// Fills chunks of at most `room` tokens, in order.
fn pack(messages: &[Message], room: usize, window: &SummaryWindow) -> Vec<Chunk> {
    let room_bytes = room * BYTES_PER_TOKEN;
    let mut chunks = Vec::new();
    // The size of the last chunk so far.
    let mut used_bytes = 0;
    for exchange in exchanges(messages) {
        let size = estimate_tokens(&messages[exchange.clone()]) * BYTES_PER_TOKEN;
        if window.takes_messages && size <= room_bytes {
            match chunks.last_mut() {
                Some(Chunk::Messages(range)) if used_bytes + size <= room_bytes => {
                    range.end = exchange.end;
                    used_bytes += size;
                }
                _ => {
                    chunks.push(Chunk::Messages(exchange));
                    used_bytes = size;
                }
            }
            continue;
        }
        let text = transcript(&messages[exchange], MAX_RESULT_BYTES.min(room_bytes / 4));
        for piece in split_text(&text, room_bytes) {
            let size = piece.len();
            match chunks.last_mut() {
                Some(Chunk::Text(text)) if used_bytes + size <= room_bytes => {
                    text.push_str(piece);
                    used_bytes += size;
                }
                _ => {
                    chunks.push(Chunk::Text(piece.to_owned()));
                    used_bytes = size;
                }
            }
        }
    }
    chunks
}

/// The runs of messages between safe cuts, such as a tool call with its result.
fn exchanges(messages: &[Message]) -> Vec<Range<usize>> {
    let safe = safe_cuts(messages);
    let cuts: Vec<_> = (0..=messages.len()).filter(|at| safe[*at] || *at == messages.len()).collect();
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn split_text(mut text: &str, max_bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece = head(text, max_bytes);
        text = &text[piece.len()..];
        (!piece.is_empty()).then_some(piece)
    })
}
