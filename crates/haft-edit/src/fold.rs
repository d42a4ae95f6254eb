//! Folding: a copy of a text without the differences that a tolerant match ignores, and the way back to the original.
//! Line breaks always stay.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::offset_map::{OffsetMap, Substitution};
use haft_base::text::plain_punctuation;

pub(crate) const BLANKS: [char; 3] = [' ', '\t', '\r'];

/// Which differences a comparison ignores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Folding {
    pub trailing_space: bool,
    pub unicode: bool,
    pub indentation: bool,
}

/// A line, split into its indentation, its body and its trailing blanks. A part that is not folded stays in `body`.
#[derive(Clone, Copy, Default)]
pub(crate) struct LineParts<'a> {
    pub indent: &'a str,
    pub body: &'a str,
    pub trail: &'a str,
}

impl Folding {
    pub fn split(self, line: &str) -> LineParts<'_> {
        let body_end = if self.trailing_space { line.trim_end_matches(BLANKS).len() } else { line.len() };
        let (rest, trail) = line.split_at(body_end);
        let body_start = if self.indentation { rest.len() - rest.trim_start_matches(BLANKS).len() } else { 0 };
        let (indent, body) = rest.split_at(body_start);
        LineParts { indent, body, trail }
    }

    pub fn fold(self, text: &str) -> Folded {
        let mut folded = Folded { text: String::with_capacity(text.len()), offset_map: OffsetMap::default() };
        let mut at = 0;
        for line in text.split('\n') {
            let LineParts { indent, body, trail } = self.split(line);
            if at > 0 {
                folded.text.push('\n');
            }
            folded.substitute(at..at + indent.len(), "");
            at += indent.len();
            if self.unicode && !body.is_ascii() {
                folded.push_normalized(body, at)
            } else {
                folded.text.push_str(body)
            }
            at += body.len();
            folded.substitute(at..at + trail.len(), "");
            at += trail.len() + 1;
        }
        folded
    }
}

pub(crate) struct Folded {
    pub text: String,
    offset_map: OffsetMap,
}

impl Folded {
    /// The smallest range of the original that folds to `range`, unless that would split a character from its marks.
    pub fn original(&self, range: Range<usize>) -> Option<Range<usize>> {
        let (before_start, at_start) = self.offset_map.split_at(|substitution| substitution.folded.end <= range.start);
        if at_start.is_some_and(|substitution| substitution.folded.start < range.start) {
            return None;
        }
        let (before_end, _) = self.offset_map.split_at(|substitution| substitution.folded.start < range.end);
        let map = |offset: usize, passed: Option<Substitution>| match passed {
            Some(substitution) => Some(substitution.original.end + offset.checked_sub(substitution.folded.end)?),
            None => Some(offset),
        };
        Some(map(range.start, before_start)?..map(range.end, before_end)?)
    }

    fn substitute(&mut self, original: Range<usize>, with: &str) {
        if !original.is_empty() {
            self.offset_map.push(Substitution { folded: self.text.len()..self.text.len() + with.len(), original });
            self.text.push_str(with);
        }
    }

    /// Appends `body` decomposed and with plain punctuation, a character and its marks at a time.
    fn push_normalized(&mut self, body: &str, mut at: usize) {
        let mut plain = String::new();
        let mut rest = body;
        while !rest.is_empty() {
            let length =
                rest.char_indices().skip(1).find(|(_, c)| !is_combining_mark(*c)).map_or(rest.len(), |(at, _)| at);
            let (cluster, after) = rest.split_at(length);
            rest = after;
            plain.clear();
            match cluster {
                "…" => plain.push_str("..."),
                "\u{200B}" | "\u{FEFF}" => {}
                _ if length == 1 => plain.push_str(cluster),
                _ => plain.extend(cluster.nfd().map(plain_punctuation)),
            }
            if plain == cluster && plain.chars().nth(1).is_none() {
                self.text.push_str(cluster)
            } else {
                self.substitute(at..at + length, &plain)
            }
            at += length;
        }
    }
}
