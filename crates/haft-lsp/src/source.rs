//! A file's text, and the conversions between the three ways to name a place in it.
//!
//! - An *offset* counts bytes of the text.
//! - A [`Position`] counts as the server does: lines and UTF-16 units, from 0.
//! - A *line and column* count as `read` does: only `\n` ends a line, and columns are characters, from 1.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use gen_lsp_types::Position;
use haft_base::text::{Document, excerpt_around};

use crate::servers::language_by_extension;

const EXCERPT_CHARS: usize = 200;
/// These end a line in JavaScript.
const UNICODE_SEPARATORS: [char; 2] = ['\u{2028}', '\u{2029}'];

/// Whether a server treats U+2028 and U+2029 as the end of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LineBreaks {
    /// It does where the file's language does.
    OfLanguage,
    /// It does in every file.
    JavaScript,
    /// It never does.
    Protocol,
}

/// The decoded text of a file, with an index of its lines.
#[derive(Clone, Debug)]
pub struct SourceText {
    text: String,
    /// The offsets of the lines that `read` shows.
    line_starts: Vec<usize>,
    /// The offsets of the lines that the server counts, if they differ from `line_starts`.
    server_line_starts: Option<Vec<usize>>,
    is_ascii: bool,
    /// Whether `$` can be a part of a name, as in JavaScript. In PHP or a shell it only marks a variable.
    is_dollar_in_names: bool,
}

/// Two sources with the same text are equal, however a server counts their lines.
impl PartialEq for SourceText {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.line_starts == other.line_starts
    }
}

impl Eq for SourceText {}

impl SourceText {
    /// `text` has `\n` for each line ending, and offsets in the result are offsets in `text`. The name of the file
    /// gives the language, which decides what else ends a line.
    pub(crate) fn new(text: &str, file: &Path) -> Self {
        let language = language_by_extension(file);
        let is_javascript = language.starts_with("typescript") || language.starts_with("javascript");
        // A stray carriage return ends a line in most languages. It is sent as a line feed: otherwise the server
        // would join it with a line feed that follows, and count one line less than the file on the disk has.
        let text_for_server =
            if matches!(language, "go" | "rust") { text.to_owned() } else { text.replace('\r', "\n") };
        let mut source = Self {
            text: text_for_server,
            line_starts: line_starts_of(text),
            server_line_starts: None,
            is_ascii: text.is_ascii(),
            is_dollar_in_names: is_javascript,
        };
        source.index_server_lines(if is_javascript { LineBreaks::JavaScript } else { LineBreaks::Protocol });
        source
    }

    /// `None` if the bytes are not text.
    pub(crate) fn decode(bytes: &[u8], file: &Path) -> Option<Arc<Self>> {
        let document = Document::decode(bytes)?;
        Some(Arc::new(Self::new(document.text(), file)))
    }

    /// The same text, with its positions counted as a server with these line breaks counts them.
    pub(crate) fn with_line_breaks(mut self: Arc<Self>, breaks: LineBreaks) -> Arc<Self> {
        if breaks != LineBreaks::OfLanguage && !self.is_ascii && self.text.contains(UNICODE_SEPARATORS) {
            Arc::make_mut(&mut self).index_server_lines(breaks);
        }
        self
    }

    fn index_server_lines(&mut self, breaks: LineBreaks) {
        let mut starts = line_starts_of(&self.text);
        if breaks == LineBreaks::JavaScript && !self.is_ascii {
            starts.extend(self.text.match_indices(UNICODE_SEPARATORS).map(|(at, separator)| at + separator.len()));
            starts.sort_unstable();
        }
        self.server_line_starts = if starts == self.line_starts { None } else { Some(starts) };
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Whether the server counts more lines than `read` does.
    pub(crate) fn has_stray_line_breaks(&self) -> bool {
        self.server_line_starts.is_some()
    }

    /// The number of lines that `read` shows. An empty text has one.
    pub(crate) fn line_count(&self) -> usize {
        let ends_with_newline = self.line_starts.len() > 1 && self.line_starts.last() == Some(&self.text.len());
        if ends_with_newline { self.line_starts.len() - 1 } else { self.line_starts.len() }
    }

    /// The offsets of a line, without its ending. `line_index` counts as `read` does, but from 0.
    pub(crate) fn line_range(&self, line_index: usize) -> Range<usize> {
        self.range_of_line(&self.line_starts, line_index)
    }

    /// The line that holds the offset, counted as `read` does, but from 0.
    pub(crate) fn line_index_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset) - 1
    }

    /// The text of the server's line that holds the position.
    pub(crate) fn line_text(&self, position: Position) -> &str {
        &self.text[self.server_line_range(position)]
    }

    /// As the protocol says, a position past the end of its line stands for that end.
    pub(crate) fn offset(&self, position: Position) -> usize {
        let line = self.server_line_range(position);
        let wanted_units = position.character as usize;
        if self.is_ascii {
            return line.start + wanted_units.min(line.len());
        }
        let mut units = 0;
        for (at, character) in self.text[line.clone()].char_indices() {
            units += character.len_utf16();
            if units > wanted_units {
                return line.start + at;
            }
        }
        line.end
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        let starts = self.server_line_starts();
        let line = starts.partition_point(|start| *start <= offset) - 1;
        let before = &self.text[starts[line]..offset];
        let character = if self.is_ascii { before.len() } else { before.encode_utf16().count() };
        saturating_position(line, character)
    }

    /// The line and the column as results give them: in the lines that `read` shows and in characters, from 1.
    pub fn line_and_column(&self, position: Position) -> (usize, usize) {
        let offset = self.offset(position);
        let line_index = self.line_index_at(offset);
        (line_index + 1, self.text[self.line_starts[line_index]..offset].chars().count() + 1)
    }

    /// The trimmed line that holds the position. Of a long line, only the part around the position.
    pub fn excerpt(&self, position: Position) -> String {
        let line = self.server_line_range(position);
        let text = self.text[line.clone()].trim_start();
        let focus = self.offset(position).saturating_sub(line.end - text.len());
        excerpt_around(text.trim_end(), focus, EXCERPT_CHARS)
            .replace(['\r', UNICODE_SEPARATORS[0], UNICODE_SEPARATORS[1]], " ")
    }

    /// The name that the position is in or beside. It may be empty.
    pub(crate) fn word_at(&self, position: Position) -> &str {
        let is_name_char = |character| self.is_name_char(character);
        let (before, after) = self.text.split_at(self.offset(position));
        let start = before.trim_end_matches(is_name_char).len();
        let end = self.text.len() - after.trim_start_matches(is_name_char).len();
        &self.text[start..end]
    }

    /// The offsets within `range` at which `word` stands, and is not a part of a longer name.
    pub(crate) fn find_word<'a>(&'a self, word: &'a str, range: Range<usize>) -> impl Iterator<Item = usize> + 'a {
        let is_name_char = move |character| self.is_name_char(character);
        let start = range.start;
        let offsets = self.text[range].match_indices(word).map(move |(at, _)| start + at);
        offsets.filter(move |&at| {
            let joins_before = word.starts_with(is_name_char) && self.text[..at].ends_with(is_name_char);
            let joins_after = word.ends_with(is_name_char) && self.text[at + word.len()..].starts_with(is_name_char);
            !joins_before && !joins_after
        })
    }

    /// The offsets of the whole text.
    pub(crate) fn whole_range(&self) -> Range<usize> {
        0..self.text.len()
    }

    fn is_name_char(&self, character: char) -> bool {
        character.is_alphanumeric() || character == '_' || (character == '$' && self.is_dollar_in_names)
    }

    fn server_line_starts(&self) -> &[usize] {
        self.server_line_starts.as_ref().unwrap_or(&self.line_starts)
    }

    fn server_line_range(&self, position: Position) -> Range<usize> {
        self.range_of_line(self.server_line_starts(), position.line as usize)
    }

    /// A line past the last one is the empty range at the end of the text.
    fn range_of_line(&self, starts: &[usize], line_index: usize) -> Range<usize> {
        let start = starts.get(line_index).copied().unwrap_or(self.text.len());
        let end = match starts.get(line_index.saturating_add(1)) {
            Some(next_start) => self.text.floor_char_boundary(next_start - 1),
            None => self.text.len(),
        };
        start..end
    }
}

/// The protocol's numbers have 32 bits. A larger one becomes the largest that fits.
pub(crate) fn saturating_position(line: usize, character: usize) -> Position {
    Position::new(line.try_into().unwrap_or(u32::MAX), character.try_into().unwrap_or(u32::MAX))
}

fn line_starts_of(text: &str) -> Vec<usize> {
    let mut starts = vec![0];
    starts.extend(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1));
    starts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_positions_and_columns_agree_in_any_text() {
        let languages: [(&str, &[char]); 3] =
            [("a.rs", &['\n']), ("a.py", &['\n', '\r']), ("a.ts", &['\n', '\r', '\u{2028}'])];
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text: String =
                (0..20).map(|_| random.choice(['a', 'é', '😀', '\n', '\r', '\u{2028}']).unwrap()).collect();
            let (name, breaks) = languages[seed as usize % 3];
            let source = SourceText::new(&text, Path::new(name));
            for (offset, _) in text.char_indices() {
                let before = &text[..offset];
                let position = source.position(offset);
                assert_eq!(position.line as usize, before.matches(breaks).count());
                assert_eq!(position.character as usize, before.rsplit(breaks).next().unwrap().encode_utf16().count());
                assert_eq!(source.offset(position), offset);
                let column = before.rsplit('\n').next().unwrap().chars().count() + 1;
                assert_eq!(source.line_and_column(position), (before.matches('\n').count() + 1, column));
            }
            assert_eq!(source.offset(saturating_position(usize::MAX, usize::MAX)), text.len());
        }
    }

    #[test]
    fn a_dollar_sign_is_part_of_a_name_only_in_javascript() {
        let word = |file| SourceText::new("let $total = 1", Path::new(file)).word_at(Position::new(0, 6)).to_owned();
        assert_eq!(word("a.ts"), "$total");
        assert_eq!(word("a.php"), "total");
    }

    #[test]
    fn a_final_newline_starts_no_further_line() {
        let counts = ["", "a", "a\n", "a\nb", "\n\n"].map(|text| SourceText::new(text, Path::new("a.x")).line_count());
        assert_eq!(counts, [1, 1, 1, 2, 2]);
    }
}
