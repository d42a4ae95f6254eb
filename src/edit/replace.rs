//! Turns "replace this text with that" into splices.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;

use crate::base::{Error, ErrorCode, Result, listed};
use crate::text::{Splice, count_newlines};

pub struct Replacement<'a> {
    pub old: &'a str,
    pub new: &'a str,
    pub all: bool,
}

/// The splices for all `replacements`, each matched against `text` as it is, in the order of the text.
pub fn plan<'a>(text: &str, shown: &str, replacements: &[Replacement<'a>]) -> Result<Vec<Splice<'a>>> {
    let mut splices = Vec::new();
    for (index, replacement) in replacements.iter().enumerate() {
        let which = |error: Error| match replacements.len() {
            1 => error,
            total => error.within(format!("Edit {} of {total}", index + 1)),
        };
        splices.extend(locate(text, shown, replacement).map_err(which)?.into_iter().map(|splice| (index, splice)));
    }
    splices.sort_by_key(|(_, splice)| splice.range.start);
    if let Some([(first, _), (second, later)]) =
        splices.windows(2).find(|pair| pair[0].1.range.end > pair[1].1.range.start)
    {
        let line = count_newlines(&text.as_bytes()[..later.range.start]) + 1;
        let cause = format!("Edits {} and {} overlap at line {line}", first.min(second) + 1, first.max(second) + 1);
        return Err(Error::new(ErrorCode::Overlap, cause, "Merge them into one edit"));
    }
    Ok(splices.into_iter().map(|(_, splice)| splice).collect())
}

fn locate<'a>(text: &str, shown: &str, replacement: &Replacement<'a>) -> Result<Vec<Splice<'a>>> {
    let (old, new) = (with_line_feeds(replacement.old), with_line_feeds(replacement.new));
    if old.is_empty() {
        return Err(Error::invalid_input(
            "`old_string` is empty",
            "Give the text to replace, or use `write` for a whole file",
        ));
    }
    if old == new {
        return Err(Error::invalid_input(
            "`old_string` and `new_string` are identical",
            "Put the changed text in `new_string`",
        ));
    }
    let mut places: Vec<Range<usize>> =
        memmem::find_iter(text.as_bytes(), &*old).map(|at| at..at + old.len()).collect();
    if let ([only], false) = (&places[..], replacement.all) {
        let overlapping = memmem::find(&text.as_bytes()[only.start + 1..], old.as_bytes());
        places.extend(overlapping.map(|at| only.start + 1 + at).map(|at| at..at + old.len()));
    }
    match places.len() {
        0 => Err(Error::new(
            ErrorCode::NoMatch,
            format!("`old_string` was not found in {shown}"),
            "Copy it from the file",
        )),
        2.. if !replacement.all => {
            let lines = places.iter().take(20).map(|place| count_newlines(&text.as_bytes()[..place.start]) + 1);
            let cause = format!("`old_string` appears {} times in {shown}, at lines {}", places.len(), listed(lines));
            Err(Error::new(ErrorCode::Ambiguous, cause, "Add nearby lines to make it unique, or set `replace_all`"))
        }
        _ => Ok(places.into_iter().map(|range| Splice { range, text: new.clone() }).collect()),
    }
}

fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() }
}
