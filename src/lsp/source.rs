//! A file's text, and the two ways of counting in it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

const EXCERPT_CHARS: usize = 200;

/// As the protocol counts: lines and UTF-16 units, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    #[serde(deserialize_with = "count")]
    pub line: usize,
    #[serde(deserialize_with = "count")]
    pub character: usize,
}

/// The protocol's numbers fit in 32 bits, so adding to them is safe.
fn count<'de, D: serde::Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    u32::deserialize(from).map(|count| count as usize)
}

#[derive(PartialEq, Eq)]
pub struct Source {
    text: String,
    line_starts: Vec<usize>,
    is_ascii: bool,
}

impl Source {
    /// Offsets in it are those of `text`, whose lines end in `\n`.
    pub fn new(text: &str) -> Self {
        let is_ascii = text.is_ascii();
        // Servers end a line at these too, and `read` does not. Each becomes a space of the same length.
        let mut text = text.replace('\r', " ");
        if !is_ascii {
            text = text.replace(['\u{2028}', '\u{2029}'], "\u{2003}");
        }
        let line_starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1)).collect();
        Self { text, line_starts, is_ascii }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn line_count(&self) -> usize {
        self.line_starts.len() - usize::from(self.text.ends_with('\n'))
    }

    /// The offsets of a line without its ending. Past the last line they are those of the text's end.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        let start = self.line_starts.get(line).copied().unwrap_or(self.text.len());
        start..self.line_starts.get(line.saturating_add(1)).map_or(self.text.len(), |next| next - 1)
    }

    pub fn line(&self, line: usize) -> &str {
        &self.text[self.line_range(line)]
    }

    /// As the protocol says, a position past the end of its line is at that end.
    pub fn offset(&self, position: Position) -> usize {
        let Range { start, end } = self.line_range(position.line);
        if self.is_ascii {
            return start + position.character.min(end - start);
        }
        let mut units = 0;
        let mut characters = self.text[start..end].char_indices();
        let reached = characters.find(|(_, character)| {
            units += character.len_utf16();
            units > position.character
        });
        reached.map_or(end, |(at, _)| start + at)
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset) - 1
    }

    /// The line, or of a long one the part around the position.
    pub fn excerpt(&self, position: Position) -> String {
        let line = self.line_range(position.line);
        let text = self.text[line.clone()].trim_start();
        let focus = self.offset(position).saturating_sub(line.end - text.len());
        crate::text::window(text.trim_end(), focus, EXCERPT_CHARS).into_owned()
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_at(offset);
        let before = &self.text[self.line_starts[line]..offset];
        Position { line, character: if self.is_ascii { before.len() } else { before.encode_utf16().count() } }
    }

    /// As results count: in characters, from 1.
    pub fn column(&self, position: Position) -> usize {
        self.text[self.line_range(position.line).start..self.offset(position)].chars().count() + 1
    }

    /// The name that the position is in or beside. It may be empty.
    pub fn word_at(&self, position: Position) -> &str {
        let (before, after) = self.text.split_at(self.offset(position));
        let end = self.text.len() - after.trim_start_matches(is_in_name).len();
        &self.text[before.trim_end_matches(is_in_name).len()..end]
    }

    /// The offsets within `range` at which `word` stands, and is no part of a longer name.
    pub fn find_word<'a>(&'a self, word: &'a str, range: Range<usize>) -> impl Iterator<Item = usize> + 'a {
        let start = range.start;
        let found = self.text[range].match_indices(word).map(move |(at, _)| start + at);
        found.filter(move |&at| {
            let joins_before = word.starts_with(is_in_name) && self.text[..at].ends_with(is_in_name);
            let joins_after = word.ends_with(is_in_name) && self.text[at + word.len()..].starts_with(is_in_name);
            !joins_before && !joins_after
        })
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_positions_and_columns_agree_in_any_text() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text: String =
                (0..20).map(|_| random.choice(['a', 'é', '😀', '\n', '\r', '\u{2028}']).unwrap()).collect();
            let source = Source::new(&text);
            for (offset, _) in text.char_indices() {
                let before = text[..offset].rsplit('\n').next().unwrap();
                let position = source.position(offset);
                assert_eq!(position.line, text[..offset].matches('\n').count());
                assert_eq!(position.character, before.encode_utf16().count());
                assert_eq!((source.offset(position), source.column(position)), (offset, before.chars().count() + 1));
            }
            assert_eq!(source.offset(Position { line: usize::MAX, character: usize::MAX }), text.len());
        }
    }
}
