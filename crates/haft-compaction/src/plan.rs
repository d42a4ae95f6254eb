//! What to keep, and what to shrink.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cut::safe_cuts;
use super::message::{Message, Part, tokens};
use super::shrink::{Shrunk, shrink};

/// What an old result shrinks to, and the least that a recent one does.
const STUB_TOKENS: usize = 100;

/// In tokens.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    threshold: usize,
    summary: usize,
    keep_recent: usize,
    may_shrink: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The messages between these two are the older ones. Those before are the system's, and those after are recent.
    start: usize,
    cut: usize,
    /// Whether the older messages are more than an earlier summary.
    has_news: bool,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    message: usize,
    part: usize,
    #[serde(flatten)]
    output: Shrunk,
}

/// A result that is worth shrinking.
struct Candidate<'a> {
    message: usize,
    index: usize,
    part: &'a Part,
}

impl Candidate<'_> {
    fn saving(&self, level: usize) -> usize {
        self.part.tokens().saturating_sub(level)
    }

    fn change(&self, level: usize) -> Change {
        Change { message: self.message, part: self.index, output: shrink(self.part, level) }
    }
}

pub fn plan(messages: &[Message], budget: &Budget) -> Plan {
    let start = messages.iter().take_while(|message| message.role == "system").count();
    let safe = safe_cuts(messages);
    let cut = (start..=messages.len().saturating_sub(budget.keep_recent)).rfind(|at| safe[*at]).unwrap_or(start);
    let has_news = match &messages[start..cut] {
        [] => false,
        [first] => !first.is_summary,
        [first, reply] => !first.is_summary || reply.parts.iter().map(Part::tokens).sum::<usize>() > STUB_TOKENS,
        _ => true,
    };
    let changes = if budget.may_shrink { changes(messages, start..cut, budget) } else { Vec::new() };
    Plan { start, cut, has_news, changes }
}

fn changes(messages: &[Message], older: Range<usize>, budget: &Budget) -> Vec<Change> {
    let mut total = tokens(messages);
    let mut changes = Vec::new();

    // Recent results are touched only where no summary could make room for them.
    let recent = candidates(messages, older.end..messages.len());
    let summarised = total - tokens(&messages[older.clone()]).saturating_sub(budget.summary);
    if let Some(level) = level(&recent, summarised, budget.threshold) {
        for candidate in recent.iter().filter(|candidate| candidate.saving(level) > 0) {
            total -= candidate.saving(level);
            changes.push(candidate.change(level));
        }
    }
    // Going well under the threshold spares the next steps another round, which would spoil the provider's cache.
    for candidate in candidates(messages, older) {
        if total > budget.threshold / 2 {
            total -= candidate.saving(STUB_TOKENS);
            changes.push(candidate.change(STUB_TOKENS));
        }
    }
    changes
}

fn candidates(messages: &[Message], range: Range<usize>) -> Vec<Candidate<'_>> {
    let parts = |message: usize| {
        messages[message].parts.iter().enumerate().map(move |(index, part)| Candidate { message, index, part })
    };
    let is_worthwhile = |part: &Part| part.form.is_some() && part.tokens() > STUB_TOKENS * 3 / 2;
    range.flat_map(parts).filter(|candidate| is_worthwhile(candidate.part)).collect()
}

/// The size to hold each result to, if `total` is over the threshold and can be brought under it. A third of the room
/// is left for the next steps.
fn level(results: &[Candidate<'_>], total: usize, threshold: usize) -> Option<usize> {
    let total_at = |level| total - results.iter().map(|result| result.saving(level)).sum::<usize>();
    let spare = threshold.checked_sub(total_at(STUB_TOKENS)).filter(|_| total > threshold)?;
    let (mut fitting, mut excessive) = (STUB_TOKENS, total);
    while fitting + 1 < excessive {
        let middle = fitting.midpoint(excessive);
        if total_at(middle) <= threshold - spare / 3 { fitting = middle } else { excessive = middle }
    }
    Some(fitting)
}
