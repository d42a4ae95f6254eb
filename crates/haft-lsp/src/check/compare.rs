//! Tells the errors that a change has introduced from those that were there before.

use std::collections::HashMap;
use std::hash::Hash;

use haft_base::text::clip;

use crate::{Diagnostic, SourceText};

/// How much of an error's source line is compared.
const COMPARED_LINE_BYTES: usize = 200;

/// The errors after a change that were not there before, at least not in the same words.
pub(super) struct Comparison<'a> {
    pub introduced: Vec<&'a Diagnostic>,
    /// Each stands where an older error stood, with another message. For example, that named what has been renamed.
    pub reworded: Vec<&'a Diagnostic>,
}

/// An error, with the text that it is about.
#[derive(Clone, Copy)]
pub(super) struct ErrorInText<'a> {
    error: &'a Diagnostic,
    source: &'a SourceText,
}

/// The errors among `diagnostics`, which are about `source`.
pub(super) fn errors_in<'a>(diagnostics: &'a [Diagnostic], source: &'a SourceText) -> Vec<ErrorInText<'a>> {
    diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).map(|error| ErrorInText { error, source }).collect()
}

/// An error that has only moved is not new. Of several errors with the same message, the new ones are those on new lines.
pub(super) fn compare_errors<'a>(mut old: Vec<ErrorInText<'a>>, mut new: Vec<ErrorInText<'a>>) -> Comparison<'a> {
    remove_pairs(&mut old, &mut new, |ErrorInText { error, source }| {
        (&error.message, clip(source.line_text(error.position).trim_start(), COMPARED_LINE_BYTES))
    });
    remove_pairs(&mut old, &mut new, |ErrorInText { error, .. }| &error.message);
    let mut reworded = remove_pairs(&mut old, &mut new, |ErrorInText { error, .. }| (error.position.line, &error.code));
    // A hint such as "Did you mean" comes and goes with a name, and changes the error's code.
    reworded.extend(remove_pairs(&mut old, &mut new, |ErrorInText { error, source }| {
        (error.position.line, source.word_at(error.position))
    }));
    Comparison { introduced: new.into_iter().map(|unpaired| unpaired.error).collect(), reworded }
}

/// Removes the pairs with equal keys from both lists, and returns the new error of each pair.
fn remove_pairs<'a, Key: Hash + Eq>(
    old: &mut Vec<ErrorInText<'a>>,
    new: &mut Vec<ErrorInText<'a>>,
    key_of: impl Fn(ErrorInText<'a>) -> Key,
) -> Vec<&'a Diagnostic> {
    let mut unpaired_old: HashMap<_, Vec<_>> = HashMap::new();
    for error in old.drain(..) {
        unpaired_old.entry(key_of(error)).or_default().push(error);
    }
    let mut paired = Vec::new();
    for candidate in std::mem::take(new) {
        match unpaired_old.get_mut(&key_of(candidate)).and_then(Vec::pop) {
            Some(_) => paired.push(candidate.error),
            None => new.push(candidate),
        }
    }
    old.extend(unpaired_old.into_values().flatten());
    paired
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::{Position, Severity};

    fn error(line: u32, code: &str, message: &str) -> Diagnostic {
        let code = Some(code.to_owned());
        Diagnostic { position: Position::new(line, 0), severity: Severity::Error, code, message: message.to_owned() }
    }

    fn source(text: &str) -> SourceText {
        SourceText::new(text, Path::new("a.x"))
    }

    #[test]
    fn of_two_equal_errors_the_one_on_the_new_line_is_new() {
        let old = [error(0, "1", "Bad")];
        let warning = Diagnostic { severity: Severity::Warning, ..error(0, "2", "Odd") };
        let new = [error(0, "1", "Bad"), error(1, "1", "Bad"), warning];
        let (before, after) = (source("old\n"), source("new\nold\n"));
        let comparison = compare_errors(errors_in(&old, &before), errors_in(&new, &after));
        assert_eq!(comparison.introduced, [&new[0]]);
        assert!(comparison.reworded.is_empty());
    }

    #[test]
    fn an_error_in_the_same_place_with_other_words_is_not_new() {
        let old = [error(0, "1", "total is no number"), error(1, "2", "No sun")];
        let new = [error(0, "1", "sum is no number"), error(1, "3", "No sun. Did you mean sum?")];
        let (before, after) = (source("total\nsun\n"), source("sum\nsun\n"));
        let comparison = compare_errors(errors_in(&old, &before), errors_in(&new, &after));
        assert!(comparison.introduced.is_empty());
        assert_eq!(comparison.reworded, [&new[0], &new[1]]);
    }
}
