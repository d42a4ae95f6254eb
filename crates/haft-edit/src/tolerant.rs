//! Finds text that differs from the model's only in ways that a [`Folding`] ignores. It also rewrites the model's
//! replacement, so that whatever the model did not mean to change keeps the file's form.

use std::ops::Range;

use similar::DiffTag;

use super::fold::{BLANKS, Folded, Folding, LineParts};
use super::indent::Reindenter;
use super::literal_lines::literal_lines;
use super::occurrences::Occurrences;
use haft_base::text::{differences, line_ops};

/// Candidates that may overlap one another. Later ones are skipped whole, which keeps the search linear.
const MAX_OVERLAPPING_CANDIDATES: usize = 64;
/// Enough to call a match ambiguous and to list its lines.
pub(crate) const MAX_MATCHES: usize = 21;

/// The search for one replacement under one folding.
pub(crate) struct TolerantSearch<'a> {
    /// The file's text, which ends with a line break.
    pub text: &'a str,
    pub folded: &'a Folded,
    /// Where the needles are in the folded text.
    pub occurrences: &'a Occurrences,
    pub folding: Folding,
    pub old: &'a str,
    pub new: &'a str,
}

/// The line of `old` that a line of `new` repeats or rewrites.
#[derive(Clone, Copy)]
struct Counterpart<'a> {
    index: usize,
    typed: LineParts<'a>,
    in_file: LineParts<'a>,
}

impl TolerantSearch<'_> {
    /// The ranges of the text that match, up to [`MAX_MATCHES`].
    pub fn matches(&self) -> Vec<Range<usize>> {
        let needle = self.folding.fold(self.old).text;
        let mut matches = Vec::new();
        if needle.trim().is_empty() {
            return matches;
        }
        let find = self.occurrences.finder(&needle, &self.folded.text);
        let mut from = 0;
        let mut tried = 0;
        while let Some(at) = find(from).filter(|_| matches.len() < MAX_MATCHES) {
            let found = self.folded.original(at..at + needle.len()).and_then(|range| self.include_edge_blanks(range));
            matches.extend(found.filter(|range| !self.folding.indentation || self.reindenter(range, "").is_some()));
            tried += 1;
            from = at + if tried < MAX_OVERLAPPING_CANDIDATES { 1 } else { needle.len() };
        }
        matches
    }

    /// What to put in `range`.
    pub fn replacement(&self, range: &Range<usize>) -> String {
        let old = self.split_lines(self.old);
        let new = self.split_lines(self.new);
        let in_file = self.split_lines(&self.text[range.clone()]);
        let old_bodies = bodies_of(&old);
        let new_bodies = bodies_of(&new);
        let file_bodies = bodies_of(&in_file);
        let bodies = self.keep_file_characters(&old_bodies.join("\n"), &new_bodies.join("\n"), &file_bodies.join("\n"));
        let old_line_indexes = old_line_indexes(&old_bodies, &new_bodies);
        let reindenter = self.reindenter(range, self.new).filter(|_| self.folding.indentation);
        let is_literal = literal_lines(&self.new.split('\n').collect::<Vec<_>>());
        let starts_line = self.indent_before(range.start).is_some() && !old[0].body.is_empty();

        let line = |(index, (line, body)): (usize, (&LineParts<'_>, &str))| {
            let counterpart =
                old_line_indexes[index].map(|at| Counterpart { index: at, typed: old[at], in_file: in_file[at] });
            let has_same_indent = |counterpart: &Counterpart<'_>| {
                counterpart.typed.indent == line.indent
                    && counterpart.typed.body.is_empty() == body.is_empty()
                    && (counterpart.index > 0 || starts_line)
            };
            let is_blank = body.is_empty() && line.indent.is_empty();
            let indent = match (counterpart.filter(has_same_indent), &reindenter) {
                _ if index == 0 && !starts_line => line.indent.to_owned(),
                (Some(counterpart), _) => counterpart.in_file.indent.to_owned(),
                // The first line keeps the file's indentation, whether the model shifted it or left it off.
                _ if index == 0 && line.indent == old[0].indent && !is_blank => in_file[0].indent.to_owned(),
                (_, Some(reindenter)) if !is_blank && !is_literal[index] => reindenter.apply(line.indent),
                _ => line.indent.to_owned(),
            };
            let trail = match counterpart {
                Some(counterpart) if counterpart.typed.trail == line.trail => counterpart.in_file.trail,
                _ => line.trail,
            };
            indent + body + trail
        };
        new.iter().zip(bodies.split('\n')).enumerate().map(line).collect::<Vec<_>>().join("\n")
    }

    fn split_lines<'t>(&self, text: &'t str) -> Vec<LineParts<'t>> {
        text.split('\n').map(|line| self.folding.split(line)).collect()
    }

    /// Extends a match over the blanks that folding removed from the two ends of `old`. Returns `None` if the file has
    /// no such blanks, or if the match splits a word: `foo ` must not match inside `foobar`.
    fn include_edge_blanks(&self, Range { mut start, mut end }: Range<usize>) -> Option<Range<usize>> {
        let first = self.folding.split(self.old.split('\n').next()?);
        if self.folding.indentation && !(first.body.is_empty() && first.indent.is_empty()) {
            match self.indent_before(start) {
                Some(indent) => start -= indent.len(),
                None if first.indent.is_empty() => {}
                None => return None,
            }
        }
        let last = self.folding.split(self.old.rsplit('\n').next()?);
        let missing = if last.body.is_empty() && last.trail.is_empty() { last.indent } else { last.trail };
        if !missing.is_empty() {
            let rest = &self.text[end..];
            let blanks = rest.len() - rest.trim_start_matches(BLANKS).len();
            let is_indentation = last.body.is_empty() && self.folding.indentation;
            if is_indentation || rest[blanks..].starts_with('\n') {
                end += blanks;
            } else if rest.starts_with(missing) {
                end += missing.len();
            } else {
                return None;
            }
        }
        if splits_word(self.text, start) || splits_word(self.text, end) {
            return None;
        }
        Some(start..end)
    }

    /// The blanks between the start of the line and `offset`, if there is nothing else.
    fn indent_before(&self, offset: usize) -> Option<&str> {
        let before = self.text[..offset].trim_end_matches(BLANKS);
        (before.is_empty() || before.ends_with('\n')).then(|| &self.text[before.len()..offset])
    }

    /// The conversion of indentation for a match at `range`, or `None` if the model's lines nest differently from the
    /// file's.
    fn reindenter(&self, range: &Range<usize>, new: &str) -> Option<Reindenter<'_>> {
        let (old, in_file) = (self.split_lines(self.old), self.split_lines(&self.text[range.clone()]));
        let lines = old
            .iter()
            .zip(&in_file)
            .enumerate()
            .filter(|(at, (old, _))| !old.body.is_empty() && (*at > 0 || !old.indent.is_empty()));
        let mut pairs: Vec<_> = lines.map(|(_, (old, in_file))| (old.indent, in_file.indent)).collect();
        let learn = |pairs: &[_]| Reindenter::learn(pairs, &self.split_lines(new), self.text);
        // A first line with no indentation has two explanations. The model moved the whole block to the margin; or it
        // left off only that line's indentation, and the other lines show their true depth. Try them in that order.
        if self.indent_before(range.start).is_some() && old[0].indent.is_empty() && !old[0].body.is_empty() {
            let first_indent = in_file[0].indent;
            pairs.push(("", first_indent));
            if let Some(reindenter) = learn(&pairs) {
                return Some(reindenter);
            }
            pairs.pop();
            if first_indent.is_empty() || pairs.iter().any(|(model, _)| model.is_empty()) {
                return None;
            }
        }
        learn(&pairs)
    }

    /// `new`, but each character that it keeps from `old` has the form that it has `in_file`, such as a curly quote.
    fn keep_file_characters(&self, old: &str, new: &str, in_file: &str) -> String {
        if old == in_file {
            return new.to_owned();
        }
        let edits = differences(old, new);
        let mut merged = String::new();
        let mut copied = 0;
        for form in differences(old, in_file) {
            let passed = edits.partition_point(|edit| edit.old.end <= form.old.start);
            if edits.get(passed).is_some_and(|edit| edit.old.start < form.old.end) {
                continue;
            }
            let start =
                edits[..passed].last().map_or(form.old.start, |edit| edit.new.end + form.old.start - edit.old.end);
            merged.extend([&new[copied..start], &in_file[form.new]]);
            copied = start + form.old.len();
        }
        merged.push_str(&new[copied..]);
        // The two comparisons can align a run of equal characters differently. If that changed the text, use the
        // model's.
        let plain = |text: &str| Folding { unicode: true, ..Folding::default() }.fold(text).text;
        if plain(&merged) == plain(new) { merged } else { new.to_owned() }
    }
}

fn bodies_of<'a>(lines: &[LineParts<'a>]) -> Vec<&'a str> {
    lines.iter().map(|line| line.body).collect()
}

/// Whether `offset` is inside a word or a number, so that `limit = 10` does not match in `limit = 100`. Scripts that
/// are written without spaces have no word boundaries to check.
fn splits_word(text: &str, offset: usize) -> bool {
    let is_word = |c: char| c == '_' || (c.is_alphanumeric() && c < '\u{E00}');
    let (before, after) = text.split_at(offset);
    let is_digit = |c: char| c.is_ascii_digit();
    let splits_fraction =
        before.ends_with(is_digit) && after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_digit));
    (before.ends_with(is_word) && after.starts_with(is_word)) || splits_fraction
}

/// For each new line, the old line that it repeats or rewrites.
fn old_line_indexes(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let mut old_line_indexes = vec![None; new.len()];
    for (tag, old, new) in line_ops(old, new).iter().map(|op| op.as_tag_tuple()) {
        if tag == DiffTag::Equal || old.len() == new.len() {
            for (new_index, old_index) in new.zip(old) {
                old_line_indexes[new_index] = Some(old_index);
            }
        }
    }
    old_line_indexes
}
