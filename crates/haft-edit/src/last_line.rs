//! Handles a file with no line break at its end. Changes are worked out as if it had one, and the file still has none
//! afterwards.

use std::borrow::Cow;

use haft_base::text::Splice;

/// `text` with a line break at its end, unless it is empty.
pub(crate) fn with_final_newline(text: &str) -> Cow<'_, str> {
    if text.is_empty() || text.ends_with('\n') { text.into() } else { format!("{text}\n").into() }
}

/// Turns splices of [`with_final_newline`] text into splices of `text` itself.
pub(crate) fn fit_to_missing_final_newline(text: &str, splices: &mut Vec<Splice<'_>>) {
    let Some(mut last) = splices.pop_if(|last| last.range.end > text.len()) else { return };
    while let Some(earlier) = splices.pop_if(|earlier| earlier.range.end == last.range.start) {
        last = Splice {
            range: earlier.range.start..last.range.end,
            text: (earlier.text.into_owned() + &last.text).into(),
        };
    }
    let mut start = last.range.start;
    let mut new = last.text.into_owned();
    if start > text.len() {
        start = text.len();
        new.insert(0, '\n');
    }
    if new.ends_with('\n') {
        new.pop();
    } else if new.is_empty() && text[..start].ends_with('\n') {
        start -= 1;
    }
    splices.push(Splice { range: start..text.len(), text: new.into() });
}
