//! Finds text that differs from the model's only in ways that a [`Folding`] overlooks, and rewrites the model's
//! replacement so that whatever it did not mean to change keeps the file's form.

use std::ops::Range;

use similar::DiffTag;

use super::fold::{BLANKS, Folded, Folding, Parts};
use super::indent::Reindent;
use super::literal_lines::literal_lines;
use super::occurrences::Occurrences;
use haft_base::text::{differences, line_ops};

/// Candidates that may overlap one another. Later ones are skipped whole, which keeps the search linear.
const CAREFUL_CANDIDATES: usize = 64;
/// Enough to call a match ambiguous and to list its lines.
pub const MAX_PLACES: usize = 21;

pub struct Search<'a> {
    /// It ends with a line break.
    pub text: &'a str,
    pub folded: &'a Folded,
    /// In the folded text.
    pub occurrences: &'a Occurrences,
    pub folding: Folding,
    pub old: &'a str,
    pub new: &'a str,
}

impl Search<'_> {
    /// The ranges of the text that match, up to [`MAX_PLACES`].
    pub fn places(&self) -> Vec<Range<usize>> {
        let needle = self.folding.fold(self.old).text;
        let mut places = Vec::new();
        if needle.trim().is_empty() {
            return places;
        }
        let find = self.occurrences.finder(&needle, &self.folded.text);
        let (mut from, mut tried) = (0, 0);
        while let Some(at) = find(from).filter(|_| places.len() < MAX_PLACES) {
            let found = self.folded.original(at..at + needle.len()).and_then(|range| self.widen(range));
            places.extend(found.filter(|place| !self.folding.indentation || self.reindent(place, "").is_some()));
            tried += 1;
            from = at + if tried < CAREFUL_CANDIDATES { 1 } else { needle.len() };
        }
        places
    }

    /// What to put in `place`.
    pub fn replacement(&self, place: &Range<usize>) -> String {
        let [old, new, own] = [self.old, self.new, &self.text[place.clone()]].map(|text| self.lines(text));
        let [old_bodies, new_bodies, own_bodies] =
            [&old, &new, &own].map(|lines| lines.iter().map(|line| line.body).collect::<Vec<_>>());
        let bodies = self.keep_forms(&old_bodies.join("\n"), &new_bodies.join("\n"), &own_bodies.join("\n"));
        let partners = partners(&old_bodies, &new_bodies);
        let reindent = self.reindent(place, self.new).filter(|_| self.folding.indentation);
        let is_literal = literal_lines(&self.new.split('\n').collect::<Vec<_>>());
        let starts_line = self.indent_before(place.start).is_some() && !old[0].body.is_empty();

        let line = |(index, (line, body)): (usize, (&Parts<'_>, &str))| {
            let partner = partners[index].map(|partner| (partner, old[partner], own[partner]));
            let is_alike = |&(at, old, _): &(usize, Parts<'_>, _)| {
                old.indent == line.indent && old.body.is_empty() == body.is_empty() && (at > 0 || starts_line)
            };
            let is_blank = body.is_empty() && line.indent.is_empty();
            let indent = match (partner.filter(is_alike), &reindent) {
                _ if index == 0 && !starts_line => line.indent.to_owned(),
                (Some((_, _, own)), _) => own.indent.to_owned(),
                // Whether the first line's indentation was shifted or left off, it stays.
                _ if index == 0 && line.indent == old[0].indent && !is_blank => own[0].indent.to_owned(),
                (_, Some(reindent)) if !is_blank && !is_literal[index] => reindent.apply(line.indent),
                _ => line.indent.to_owned(),
            };
            let trail =
                partner.filter(|(_, old, _)| old.trail == line.trail).map_or(line.trail, |(_, _, own)| own.trail);
            indent + body + trail
        };
        new.iter().zip(bodies.split('\n')).enumerate().map(line).collect::<Vec<_>>().join("\n")
    }

    fn lines<'t>(&self, text: &'t str) -> Vec<Parts<'t>> {
        text.split('\n').map(|line| self.folding.split(line)).collect()
    }

    /// Takes in the blanks that folding took from the two ends of `old`. `foo ` must not match inside `foobar`.
    fn widen(&self, Range { mut start, mut end }: Range<usize>) -> Option<Range<usize>> {
        let first = self.folding.split(self.old.split('\n').next()?);
        if self.folding.indentation && !(first.body.is_empty() && first.indent.is_empty()) {
            start -= self.indent_before(start).or(first.indent.is_empty().then_some(""))?.len();
        }
        let last = self.folding.split(self.old.rsplit('\n').next()?);
        let missing = if last.body.is_empty() && last.trail.is_empty() { last.indent } else { last.trail };
        if !missing.is_empty() {
            let rest = &self.text[end..];
            let blanks = rest.len() - rest.trim_start_matches(BLANKS).len();
            let is_indentation = last.body.is_empty() && self.folding.indentation;
            end += if is_indentation || rest[blanks..].starts_with('\n') {
                blanks
            } else {
                rest.starts_with(missing).then_some(missing.len())?
            };
        }
        (!splits_word(self.text, start) && !splits_word(self.text, end)).then_some(start..end)
    }

    /// The blanks between the start of the line and `offset`, if there is nothing else.
    fn indent_before(&self, offset: usize) -> Option<&str> {
        let before = self.text[..offset].trim_end_matches(BLANKS);
        (before.is_empty() || before.ends_with('\n')).then(|| &self.text[before.len()..offset])
    }

    fn reindent(&self, place: &Range<usize>, new: &str) -> Option<Reindent<'_>> {
        let (old, own) = (self.lines(self.old), self.lines(&self.text[place.clone()]));
        let lines = old
            .iter()
            .zip(&own)
            .enumerate()
            .filter(|(at, (old, _))| !old.body.is_empty() && (*at > 0 || !old.indent.is_empty()));
        let mut pairs: Vec<_> = lines.map(|(_, (old, own))| (old.indent, own.indent)).collect();
        let learn = |pairs: &[_]| Reindent::learn(pairs, &self.lines(new), self.text);
        // A first line with no indentation is at the margin of a block that was shifted there; or its indentation was
        // just left off, and the other lines show their true depth.
        if self.indent_before(place.start).is_some() && old[0].indent.is_empty() && !old[0].body.is_empty() {
            let lead = own[0].indent;
            pairs.push(("", lead));
            if let Some(reindent) = learn(&pairs) {
                return Some(reindent);
            }
            pairs.pop();
            if lead.is_empty() || pairs.iter().any(|(model, _)| model.is_empty()) {
                return None;
            }
        }
        learn(&pairs)
    }

    /// `new`, with the file's `own` form of each character that it has in common with `old`.
    fn keep_forms(&self, old: &str, new: &str, own: &str) -> String {
        if old == own {
            return new.to_owned();
        }
        let edits = differences(old, new);
        let mut merged = String::new();
        let mut copied = 0;
        for form in differences(old, own) {
            let passed = edits.partition_point(|edit| edit.old.end <= form.old.start);
            if edits.get(passed).is_some_and(|edit| edit.old.start < form.old.end) {
                continue;
            }
            let start =
                edits[..passed].last().map_or(form.old.start, |edit| edit.new.end + form.old.start - edit.old.end);
            merged.extend([&new[copied..start], &own[form.new]]);
            copied = start + form.old.len();
        }
        merged.push_str(&new[copied..]);
        // Two comparisons can line a run of like characters up differently. The meaning matters more than the form.
        let plain = |text: &str| Folding { unicode: true, ..Folding::default() }.fold(text).text;
        if plain(&merged) == plain(new) { merged } else { new.to_owned() }
    }
}

/// `limit = 10` is like `limit = 100`, and no match for it. Scripts that are written without spaces have no such ends.
fn splits_word(text: &str, offset: usize) -> bool {
    let is_word = |c: char| c == '_' || (c.is_alphanumeric() && c < '\u{E00}');
    let (before, after) = text.split_at(offset);
    let is_digit = |c: char| c.is_ascii_digit();
    let splits_fraction =
        before.ends_with(is_digit) && after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_digit));
    (before.ends_with(is_word) && after.starts_with(is_word)) || splits_fraction
}

/// For each new line, the old line that it repeats or rewrites.
fn partners(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let mut partners = vec![None; new.len()];
    for (tag, old, new) in line_ops(old, new).iter().map(|op| op.as_tag_tuple()) {
        if tag == DiffTag::Equal || old.len() == new.len() {
            new.zip(old).for_each(|(new, old)| partners[new] = Some(old));
        }
    }
    partners
}
