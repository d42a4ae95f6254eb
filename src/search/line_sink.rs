//! Takes what `grep-searcher` finds in one file.

use std::io;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};

use crate::text::window;

pub struct Line {
    pub number: u64,
    pub text: String,
    /// Otherwise it is context.
    pub is_match: bool,
}

impl Line {
    /// Roughly the memory that it takes.
    pub fn weight(&self) -> usize {
        self.text.len() + size_of::<Self>()
    }
}

/// Collects lines until it has enough matches or too many bytes.
pub struct LineSink<'a> {
    pub matcher: &'a RegexMatcher,
    pub max_chars: usize,
    pub matches_left: usize,
    pub bytes_left: usize,
    pub lines: Vec<Line>,
}

impl LineSink<'_> {
    fn push(&mut self, number: u64, bytes: &[u8], is_match: bool) -> bool {
        let bytes = bytes.strip_suffix(b"\n").map_or(bytes, |line| line.strip_suffix(b"\r").unwrap_or(line));
        let is_long = is_match && bytes.len() > self.max_chars;
        let focus = is_long.then(|| self.matcher.find(bytes).ok().flatten()).flatten().map_or(0, |found| found.start());
        // Only the neighbourhood is decoded, since the line may be many megabytes.
        let reach = self.max_chars.saturating_mul(4).saturating_add(4);
        let (start, end) = (focus.saturating_sub(reach), bytes.len().min(focus.saturating_add(reach)));
        let text = String::from_utf8_lossy(&bytes[start..end]);
        let focus = String::from_utf8_lossy(&bytes[start..focus]).len();
        let line = Line { number, text: window(&text, focus, self.max_chars).into_owned(), is_match };
        self.bytes_left = self.bytes_left.saturating_sub(line.weight());
        self.matches_left -= usize::from(is_match);
        self.lines.push(line);
        self.matches_left > 0 && self.bytes_left > 0
    }
}

impl Sink for LineSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        Ok((found.line_number().unwrap_or(1)..).zip(found.lines()).all(|(number, line)| self.push(number, line, true)))
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        Ok(self.push(context.line_number().unwrap_or(1), context.bytes(), false))
    }
}

/// Counts matching lines, or matches where those can span lines.
pub struct CountSink<'a> {
    pub matcher: &'a RegexMatcher,
    pub stops_at_first: bool,
    pub count: usize,
}

impl Sink for CountSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, searcher: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let mut matches = 0;
        if !self.stops_at_first && searcher.multi_line_with_matcher(self.matcher) {
            let _ = self.matcher.find_iter(found.bytes(), |_| {
                matches += 1;
                true
            });
        }
        self.count += matches.max(1);
        Ok(!self.stops_at_first)
    }
}
