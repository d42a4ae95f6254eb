//! A file's text, and the two ways of counting in it.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::servers::language_by_extension;

const EXCERPT_CHARS: usize = 200;
/// These end a line in JavaScript.
const SEPARATORS: [char; 2] = ['\u{2028}', '\u{2029}'];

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

/// Whether a server takes U+2028 and U+2029 for the end of a line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LineBreaks {
    /// It does where the file's language does.
    OfLanguage,
    /// It does in every file.
    JavaScript,
    /// It never does.
    Protocol,
}

#[derive(Clone)]
pub struct Source {
    text: String,
    /// Of the lines that `read` shows, which only `\n` ends.
    line_starts: Vec<usize>,
    /// Of the lines that a server counts, where those are others. A [`Position`] is in these.
    server_line_starts: Option<Vec<usize>>,
    is_ascii: bool,
    /// Whether `$` is a letter of names, and not a sigil.
    names_hold_dollar: bool,
}

/// The same text is the same source, however a server counts its lines.
impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.line_starts == other.line_starts
    }
}

impl Eq for Source {}

impl Source {
    /// Offsets in it are those of `text`. The name of the file says what else ends a line in its language.
    pub fn new(text: &str, file: &Path) -> Self {
        let (line_starts, is_ascii) = (after_newlines(text), text.is_ascii());
        let language = language_by_extension(file);
        // Left as it is, one before a line feed would join with that, which on the disk it does not.
        let text = if matches!(language, "go" | "rust") { text.to_owned() } else { text.replace('\r', "\n") };
        let is_javascript = language.starts_with("typescript") || language.starts_with("javascript");
        let mut source =
            Self { text, line_starts, server_line_starts: None, is_ascii, names_hold_dollar: is_javascript };
        source.count_server_lines(if is_javascript { LineBreaks::JavaScript } else { LineBreaks::Protocol });
        source
    }

    /// The same text, with its positions counted as by a server that has these line breaks.
    pub fn recounted(mut self: Arc<Self>, breaks: LineBreaks) -> Arc<Self> {
        if breaks != LineBreaks::OfLanguage && !self.is_ascii && self.text.contains(SEPARATORS) {
            Arc::make_mut(&mut self).count_server_lines(breaks);
        }
        self
    }

    fn count_server_lines(&mut self, breaks: LineBreaks) {
        let mut starts = after_newlines(&self.text);
        if breaks == LineBreaks::JavaScript && !self.is_ascii {
            starts.extend(self.text.match_indices(SEPARATORS).map(|(at, separator)| at + separator.len()));
            starts.sort_unstable();
        }
        self.server_line_starts = if starts == self.line_starts { None } else { Some(starts) };
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether a server counts more lines than `read` does.
    pub fn has_odd_breaks(&self) -> bool {
        self.server_line_starts.is_some()
    }

    pub fn line_count(&self) -> usize {
        self.line_starts.len() - usize::from(self.line_starts[1..].ends_with(&[self.text.len()]))
    }

    /// The offsets of a line as `read` counts, from 0, without its ending.
    pub fn line_range(&self, line: usize) -> Range<usize> {
        self.range_among(&self.line_starts, line)
    }

    /// The whole line that holds the position.
    pub fn line(&self, position: Position) -> &str {
        &self.text[self.range_among(self.server_starts(), position.line)]
    }

    /// As the protocol says, a position past the end of its line is at that end.
    pub fn offset(&self, position: Position) -> usize {
        let Range { start, end } = self.range_among(self.server_starts(), position.line);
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

    /// As `read` counts, but from 0.
    pub fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset) - 1
    }

    /// The line, or of a long one the part around the position.
    pub fn excerpt(&self, position: Position) -> String {
        let line = self.range_among(self.server_starts(), position.line);
        let text = self.text[line.clone()].trim_start();
        let focus = self.offset(position).saturating_sub(line.end - text.len());
        haft_base::text::window(text.trim_end(), focus, EXCERPT_CHARS)
            .replace(['\r', SEPARATORS[0], SEPARATORS[1]], " ")
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.server_starts().partition_point(|start| *start <= offset) - 1;
        let before = &self.text[self.server_starts()[line]..offset];
        Position { line, character: if self.is_ascii { before.len() } else { before.encode_utf16().count() } }
    }

    /// As results count: in the lines that `read` shows and in characters, from 1.
    pub fn line_and_column(&self, position: Position) -> (usize, usize) {
        let offset = self.offset(position);
        let line = self.line_at(offset);
        (line + 1, self.text[self.line_starts[line]..offset].chars().count() + 1)
    }

    fn server_starts(&self) -> &[usize] {
        self.server_line_starts.as_ref().unwrap_or(&self.line_starts)
    }

    /// Past the last line the offsets are those of the text's end.
    fn range_among(&self, starts: &[usize], line: usize) -> Range<usize> {
        let start = starts.get(line).copied().unwrap_or(self.text.len());
        let next = starts.get(line.saturating_add(1));
        start..next.map_or(self.text.len(), |next| self.text.floor_char_boundary(next - 1))
    }

    /// The name that the position is in or beside. It may be empty.
    pub fn word_at(&self, position: Position) -> &str {
        let (before, after) = self.text.split_at(self.offset(position));
        let end = self.text.len() - after.trim_start_matches(self.is_in_name()).len();
        &self.text[before.trim_end_matches(self.is_in_name()).len()..end]
    }

    /// The offsets within `range` at which `word` stands, and is no part of a longer name.
    pub fn find_word<'a>(&'a self, word: &'a str, range: Range<usize>) -> impl Iterator<Item = usize> + 'a {
        let start = range.start;
        let found = self.text[range].match_indices(word).map(move |(at, _)| start + at);
        found.filter(move |&at| {
            let joins_before = word.starts_with(self.is_in_name()) && self.text[..at].ends_with(self.is_in_name());
            let joins_after =
                word.ends_with(self.is_in_name()) && self.text[at + word.len()..].starts_with(self.is_in_name());
            !joins_before && !joins_after
        })
    }

    fn is_in_name(&self) -> impl Fn(char) -> bool {
        |character| character.is_alphanumeric() || character == '_' || (character == '$' && self.names_hold_dollar)
    }
}

fn after_newlines(text: &str) -> Vec<usize> {
    [0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1)).collect()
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
            let (name, breaks) = [("a.rs", 1), ("a.py", 2), ("a.ts", 3)][seed as usize % 3];
            let (source, breaks) = (Source::new(&text, Path::new(name)), &['\n', '\r', '\u{2028}'][..breaks]);
            for (offset, _) in text.char_indices() {
                let (before, position) = (&text[..offset], source.position(offset));
                assert_eq!(position.line, before.matches(breaks).count());
                assert_eq!(position.character, before.rsplit(breaks).next().unwrap().encode_utf16().count());
                assert_eq!(source.offset(position), offset);
                let column = before.rsplit('\n').next().unwrap().chars().count() + 1;
                assert_eq!(source.line_and_column(position), (before.matches('\n').count() + 1, column));
            }
            assert_eq!(source.offset(Position { line: usize::MAX, character: usize::MAX }), text.len());
        }
    }
}
