//! Lets changes be worked out as if every line had an ending, while a file that lacks its last one goes on lacking it.

use std::borrow::Cow;

use haft_base::text::Splice;

pub fn terminated(text: &str) -> Cow<'_, str> {
    if text.is_empty() || text.ends_with('\n') { text.into() } else { format!("{text}\n").into() }
}

/// Turns splices of [`terminated`] text into splices of `text` itself.
pub fn within_unterminated(text: &str, splices: &mut Vec<Splice<'_>>) {
    let Some(mut last) = splices.pop_if(|last| last.range.end > text.len()) else { return };
    while let Some(earlier) = splices.pop_if(|earlier| earlier.range.end == last.range.start) {
        last = Splice {
            range: earlier.range.start..last.range.end,
            text: (earlier.text.into_owned() + &last.text).into(),
        };
    }
    let (mut start, mut new) = (last.range.start, last.text.into_owned());
    if start > text.len() {
        (start, new) = (text.len(), format!("\n{new}"));
    }
    if new.ends_with('\n') {
        new.pop();
    } else if new.is_empty() && text[..start].ends_with('\n') {
        start -= 1;
    }
    splices.push(Splice { range: start..text.len(), text: new.into() });
}
