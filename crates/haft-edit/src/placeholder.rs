//! Catches a model that writes "the rest is unchanged" in the place of the rest of the code.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::diff::LineDiff;
use super::occurrences::Occurrences;
use haft_base::{Error, Result, counted, quoted, regex};

const MAX_LINE_BYTES: usize = 160;

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let lead = r"^(?://|#|/\*|\*|<!--|--|;|%|\{/\*|\(|\[|<|\.\.\.|…)";
    let dots = r"(?:\.\.\.|…)";
    let kept = r"(?:unchanged|the same|same as before|as before|omitted|goes here|not shown)";
    let code =
        r"(?:code|file|contents?|functions?|methods?|class|imports?|implementation|everything else|lines|tests|rest)";
    let which = r"(?:the|all|other|remaining|existing|previous|original|rest of(?: the| this)?)";
    // Each must be the whole comment, or come with dots: `# Skip if the file is unchanged` is an honest one.
    let phrases = [
        format!(r"[^a-z]*(?:keep )?(?:the )?(?:rest|remainder) of (?:the |this |your )?(?:existing )?{code}[^a-z]*$"),
        format!(r"[^a-z]*(?:keep )?(?:the )?(?:rest|remainder) of\b.*(?:{kept}|\bhere\b|{dots})[^a-z]*$"),
        format!(
            r"[^a-z]*(?:{which} )*{code} (?:here |below |above )?(?:is |are |remains? |stays? )?{kept}(?: for brevity)?[^a-z]*$"
        ),
        format!(r"[^a-z]*(?:existing|previous|remaining|other|original|unchanged)\b.*{dots}"),
        format!(
            r"[^a-z]*{dots}[^a-z]*(?:keep )?(?:the )?(?:existing|previous|remaining|other|original|unchanged|rest)\b"
        ),
    ];
    regex(&format!("{lead}(?:{})", phrases.join("|")).replace(r"\b", r"(?-u:\b)"))
});

/// Refuses a change that drops lines and adds a placeholder comment which the file did not have.
pub fn ensure_none(change: &LineDiff<'_>, old_text: &str) -> Result<()> {
    let non_blank_lines = |text: &str| text.lines().filter(|line| !line.trim().is_empty()).count();
    let mut removed = 0;
    let mut added = 0;
    for block in change.blocks() {
        removed += non_blank_lines(block.old_text);
        added += non_blank_lines(block.new_text);
    }
    // The diff may put the placeholder and the lost lines in different blocks, split at a common line such as `}`.
    let losses = change
        .blocks()
        .filter(|block| removed > added + 1 || non_blank_lines(block.old_text) > non_blank_lines(block.new_text));
    let mut notes = Vec::new();
    let mut distinct = HashSet::new();
    for line in losses.flat_map(|block| block.new_text.lines()).map(str::trim) {
        if is_placeholder(line) && distinct.insert(line) {
            notes.push(line);
        }
    }
    let Some(note) = first_new_note(notes, distinct, old_text) else { return Ok(()) };
    let cause =
        format!("The placeholder {} stands where {} of the file would be lost", quoted(note), counted(removed, "line"));
    Err(Error::invalid_input(cause, "Write the lines out in full, or use `edit` on just the part that changes")
        .with_reason("placeholder"))
}

fn is_placeholder(line: &str) -> bool {
    line.len() <= MAX_LINE_BYTES
        && !line.starts_with(char::is_alphanumeric)
        && PLACEHOLDER.is_match(&line.to_lowercase())
}

/// The first of the notes that the old text has nowhere. There can be thousands, so they are not searched for singly.
fn first_new_note<'a>(mut notes: Vec<&'a str>, mut unseen: HashSet<&'a str>, old_text: &str) -> Option<&'a str> {
    if notes.is_empty() {
        return None;
    }
    for line in old_text.lines() {
        unseen.remove(line.trim());
    }
    notes.retain(|note| unseen.contains(note));
    // What is left may still be a part of a line.
    let occurrences = Occurrences::of(notes.iter().map(|note| (*note).to_owned()), old_text);
    notes.into_iter().find(|note| occurrences.finder(note, old_text)(0).is_none())
}
