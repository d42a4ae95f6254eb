//! Catches a model that writes "the rest is unchanged" where the rest should be.

use std::sync::LazyLock;

use regex::Regex;

use super::diff::LineDiff;
use crate::base::{Error, Result, counted, quoted, regex};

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

/// Refuses a change that drops lines and puts such a note, new to the file, in their place.
pub fn ensure_none(change: &LineDiff<'_>, old_text: &str) -> Result<()> {
    let filled = |lines: &[&str]| lines.iter().filter(|line| !line.trim().is_empty()).count();
    let (removed, added) = change
        .blocks()
        .fold((0, 0), |sums, block| (sums.0 + filled(block.old_lines), sums.1 + filled(block.new_lines)));
    for block in change.blocks() {
        let dropped = filled(block.old_lines);
        // A comparison may set the note apart from the loss, at a line such as `}`.
        if dropped <= filled(block.new_lines) && removed <= added + 1 {
            continue;
        }
        let is_placeholder = |line: &&str| {
            line.len() <= MAX_LINE_BYTES && PLACEHOLDER.is_match(&line.to_lowercase()) && !old_text.contains(line)
        };
        if let Some(line) = block.new_lines.iter().map(|line| line.trim()).find(is_placeholder) {
            let cause = format!(
                "The placeholder {} stands where {} of the file would be lost",
                quoted(line),
                counted(removed, "line")
            );
            return Err(Error::invalid_input(
                cause,
                "Write the lines out in full, or use `edit` on just the part that changes",
            ));
        }
    }
    Ok(())
}
