//! Decides which messages to keep, which to summarise, and which tool results to shrink.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cut::safe_cuts;
use super::message::{Message, Part, estimate_tokens};
use super::shrink::{ShrunkOutput, shrink};

/// The size that an old result shrinks to. A recent result never shrinks below it.
const STUB_TOKENS: usize = 100;

/// The limits that a [`Plan`] works towards.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    /// The number of tokens that the conversation should stay under.
    threshold: usize,
    /// The length of a summary, in tokens.
    summary: usize,
    /// How many of the latest messages are never summarised.
    keep_recent: usize,
    /// Whether tool results may be shortened.
    may_shrink: bool,
}

/// How to compact a conversation. The messages in `start..cut` are the older ones, which a summary may replace.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The index of the first message after the system's.
    start: usize,
    /// The index of the first recent message.
    cut: usize,
    /// Whether the older messages hold more than an earlier summary and a short reply to it.
    has_news: bool,
    changes: Vec<Change>,
}

/// A shorter output for the tool result at these indexes.
#[derive(Serialize)]
struct Change {
    message: usize,
    part: usize,
    #[serde(flatten)]
    output: ShrunkOutput,
}

/// A result that is worth shrinking.
struct Candidate<'a> {
    message: usize,
    index: usize,
    part: &'a Part,
}

impl Candidate<'_> {
    fn saved_tokens(&self, max_tokens: usize) -> usize {
        self.part.tokens().saturating_sub(max_tokens)
    }

    fn change(&self, max_tokens: usize) -> Change {
        Change { message: self.message, part: self.index, output: shrink(self.part, max_tokens) }
    }
}

pub(crate) fn plan(messages: &[Message], budget: &Budget) -> Plan {
    let start = messages.iter().take_while(|message| message.role == "system").count();
    let safe = safe_cuts(messages);
    let cut = (start..=messages.len().saturating_sub(budget.keep_recent)).rfind(|at| safe[*at]).unwrap_or(start);
    let has_news = match &messages[start..cut] {
        [] => false,
        [first] => !first.is_summary,
        [first, reply] => !first.is_summary || reply.parts.iter().map(Part::tokens).sum::<usize>() > STUB_TOKENS,
        _ => true,
    };
    let changes = if budget.may_shrink { choose_changes(messages, start..cut, budget) } else { Vec::new() };
    Plan { start, cut, has_news, changes }
}

fn choose_changes(messages: &[Message], older: Range<usize>, budget: &Budget) -> Vec<Change> {
    let mut total = estimate_tokens(messages);
    let mut changes = Vec::new();

    // Recent results shrink only if the conversation would be too large even after a summary.
    let recent = candidates(messages, older.end..messages.len());
    let total_after_summary = total - estimate_tokens(&messages[older.clone()]).saturating_sub(budget.summary);
    if let Some(max_tokens) = size_cap(&recent, total_after_summary, budget.threshold) {
        for candidate in recent.iter().filter(|candidate| candidate.saved_tokens(max_tokens) > 0) {
            total -= candidate.saved_tokens(max_tokens);
            changes.push(candidate.change(max_tokens));
        }
    }
    // Each compaction spoils the provider's prompt cache. Going well under the threshold puts off the next one.
    for candidate in candidates(messages, older) {
        if total > budget.threshold / 2 {
            total -= candidate.saved_tokens(STUB_TOKENS);
            changes.push(candidate.change(STUB_TOKENS));
        }
    }
    changes
}

fn candidates(messages: &[Message], range: Range<usize>) -> Vec<Candidate<'_>> {
    let parts = |message: usize| {
        messages[message].parts.iter().enumerate().map(move |(index, part)| Candidate { message, index, part })
    };
    let is_worthwhile = |part: &Part| part.format.is_some() && part.tokens() > STUB_TOKENS * 3 / 2;
    range.flat_map(parts).filter(|candidate| is_worthwhile(candidate.part)).collect()
}

/// The number of tokens to cap each result at, so that `total` falls under the threshold. A third of the spare room
/// stays free for the next steps. `None` if no cap is needed, or if none would be enough.
fn size_cap(results: &[Candidate<'_>], total: usize, threshold: usize) -> Option<usize> {
    let total_at = |max_tokens| total - results.iter().map(|result| result.saved_tokens(max_tokens)).sum::<usize>();
    if total <= threshold {
        return None;
    }
    let spare = threshold.checked_sub(total_at(STUB_TOKENS))?;
    // A binary search for the largest cap that fits.
    let mut fitting = STUB_TOKENS;
    let mut too_large = total;
    while fitting + 1 < too_large {
        let middle = fitting.midpoint(too_large);
        if total_at(middle) <= threshold - spare / 3 {
            fitting = middle;
        } else {
            too_large = middle;
        }
    }
    Some(fitting)
}
