//! Text with some kinds of difference taken out, and the way back to the text itself. Line breaks always stay.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::seams::{Seam, Seams};
use haft_base::text::plain_punctuation;

pub const BLANKS: [char; 3] = [' ', '\t', '\r'];

/// What a comparison overlooks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Folding {
    pub trailing_space: bool,
    pub unicode: bool,
    pub indentation: bool,
}

/// A line in the parts that foldings treat apart. A part that is not folded stays in `body`.
#[derive(Clone, Copy, Default)]
pub struct Parts<'a> {
    pub indent: &'a str,
    pub body: &'a str,
    pub trail: &'a str,
}

impl Folding {
    pub fn split(self, line: &str) -> Parts<'_> {
        let (rest, trail) =
            line.split_at(if self.trailing_space { line.trim_end_matches(BLANKS).len() } else { line.len() });
        let (indent, body) =
            rest.split_at(if self.indentation { rest.len() - rest.trim_start_matches(BLANKS).len() } else { 0 });
        Parts { indent, body, trail }
    }

    pub fn fold(self, text: &str) -> Folded {
        let mut folded = Folded { text: String::with_capacity(text.len()), seams: Seams::default() };
        let mut at = 0;
        for line in text.split('\n') {
            let Parts { indent, body, trail } = self.split(line);
            if at > 0 {
                folded.text.push('\n');
            }
            folded.substitute(at..at + indent.len(), "");
            at += indent.len();
            if self.unicode && !body.is_ascii() {
                folded.push_plain(body, at)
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

pub struct Folded {
    pub text: String,
    seams: Seams,
}

impl Folded {
    /// The smallest range of the original that folds to `range`, unless that would split a character from its marks.
    pub fn original(&self, range: Range<usize>) -> Option<Range<usize>> {
        let (before_start, at_start) = self.seams.split_at(|seam| seam.folded.end <= range.start);
        if at_start.is_some_and(|seam| seam.folded.start < range.start) {
            return None;
        }
        let (before_end, _) = self.seams.split_at(|seam| seam.folded.start < range.end);
        let map = |offset: usize, passed: Option<Seam>| match passed {
            Some(seam) => Some(seam.original.end + offset.checked_sub(seam.folded.end)?),
            None => Some(offset),
        };
        Some(map(range.start, before_start)?..map(range.end, before_end)?)
    }

    fn substitute(&mut self, original: Range<usize>, with: &str) {
        if !original.is_empty() {
            self.seams.push(Seam { folded: self.text.len()..self.text.len() + with.len(), original });
            self.text.push_str(with);
        }
    }

    /// Appends `body` decomposed and with plain punctuation, a character and its marks at a time.
    fn push_plain(&mut self, body: &str, mut at: usize) {
        let mut plain = String::new();
        let mut rest = body;
        while !rest.is_empty() {
            let length =
                rest.char_indices().skip(1).find(|(_, c)| !is_combining_mark(*c)).map_or(rest.len(), |(at, _)| at);
            let cluster;
            (cluster, rest) = rest.split_at(length);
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
