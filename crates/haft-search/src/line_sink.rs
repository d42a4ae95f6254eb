//! Receives what `grep-searcher` finds in one file, and turns it into lines or a count.

use std::collections::VecDeque;
use std::io;

use grep_matcher::Matcher;
use grep_searcher::{Searcher, Sink, SinkMatch};

use super::file_searcher::CountMode;
use super::grep::{Context, Quota};
use super::pattern::AbortableMatcher;
use haft_base::text::{count_newlines, excerpt_around};

/// One line of a search result.
pub struct Line {
    /// The line's number, counted from 1.
    pub number: u64,
    /// The text without its line break. A long line is cut to the part around its first match.
    pub text: String,
    /// False for a line of context.
    pub is_match: bool,
}

impl Line {
    /// Roughly how many bytes of memory the line takes.
    pub(crate) fn memory_size(&self) -> usize {
        self.text.len() + size_of::<Self>()
    }
}

/// Collects matching lines and their context from one part of a file after another, until its quota is used up.
///
/// `grep-searcher` carries context from part to part only through a buffer of its own, which would hold a second copy
/// of each long line.
pub struct LineCollector<'a> {
    matcher: &'a AbortableMatcher<'a>,
    max_chars: usize,
    context: Context,
    remaining: Quota,
    pub lines: Vec<Line>,
    next_number: u64,
    /// How many more lines belong to the context after the last match.
    remaining_after: usize,
    /// The latest lines, which become context if a match follows.
    before: VecDeque<Line>,
}

impl<'a> LineCollector<'a> {
    pub fn new(matcher: &'a AbortableMatcher<'a>, max_chars: usize, context: Context, quota: Quota) -> Self {
        Self {
            matcher,
            max_chars,
            context,
            remaining: quota,
            lines: Vec::new(),
            next_number: 1,
            remaining_after: 0,
            before: VecDeque::new(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.remaining.matches == 0 || self.remaining.bytes == 0
    }

    /// Searches the next whole lines of the file.
    pub fn search(&mut self, searcher: &mut Searcher, text: &[u8]) -> io::Result<()> {
        let matcher = self.matcher;
        let mut sink = LineSink { collector: self, text, taken: 0 };
        searcher.search_slice(matcher, text, &mut sink)?;
        let rest = &text[sink.taken..];
        self.take_other_lines(rest);
        Ok(())
    }

    fn take_match(&mut self, bytes: &[u8]) {
        while let Some(line) = self.before.pop_front() {
            self.push(line);
        }
        let line = self.next_line(bytes, LineRole::Match);
        self.push(line);
        self.remaining_after = self.context.after;
    }

    /// Takes lines that do not match, and keeps those that are context or may become so.
    fn take_other_lines(&mut self, mut text: &[u8]) {
        if self.is_full() {
            return;
        }
        while self.remaining_after > 0
            && let Some(bytes) = split_off_line(&mut text)
        {
            self.remaining_after -= 1;
            let line = self.next_line(bytes, LineRole::Context);
            self.push(line);
        }
        let skipped = memchr::memrchr_iter(b'\n', text).nth(self.context.before).map_or(0, |at| at + 1);
        self.next_number += count_newlines(&text[..skipped]) as u64;
        text = &text[skipped..];
        while let Some(bytes) = split_off_line(&mut text) {
            let line = self.next_line(bytes, LineRole::Context);
            self.before.push_back(line);
            if self.before.len() > self.context.before {
                self.before.pop_front();
            }
        }
    }

    fn next_line(&mut self, bytes: &[u8], role: LineRole) -> Line {
        let bytes = bytes.strip_suffix(b"\n").map_or(bytes, |line| line.strip_suffix(b"\r").unwrap_or(line));
        let is_match = role == LineRole::Match;
        let mut focus = 0;
        // The matcher fails only after an abort, when the line is thrown away.
        if is_match
            && bytes.len() > self.max_chars
            && let Ok(Some(found)) = self.matcher.find(bytes)
        {
            focus = found.start();
        }
        // The line may be many megabytes long, so only the part around the match is decoded.
        let radius = self.max_chars.saturating_mul(4).saturating_add(4);
        let start = focus.saturating_sub(radius);
        let end = bytes.len().min(focus.saturating_add(radius));
        let text = String::from_utf8_lossy(&bytes[start..end]);
        let focus = String::from_utf8_lossy(&bytes[start..focus]).len();
        let line = Line {
            number: self.next_number,
            text: excerpt_around(&text, focus, self.max_chars).into_owned(),
            is_match,
        };
        self.next_number += 1;
        line
    }

    fn push(&mut self, line: Line) {
        if self.is_full() {
            return;
        }
        self.remaining.bytes = self.remaining.bytes.saturating_sub(line.memory_size());
        self.remaining.matches -= usize::from(line.is_match);
        self.lines.push(line);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineRole {
    Match,
    Context,
}

fn split_off_line<'t>(text: &mut &'t [u8]) -> Option<&'t [u8]> {
    let end = memchr::memchr(b'\n', text).map_or(text.len(), |at| at + 1);
    text.split_off(..end).filter(|line| !line.is_empty())
}

/// Passes all the lines of one text to a collector, including those between the matches.
struct LineSink<'s, 'a> {
    collector: &'s mut LineCollector<'a>,
    text: &'s [u8],
    /// How many bytes of `text` have been passed on.
    taken: usize,
}

impl Sink for LineSink<'_, '_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let start = found.absolute_byte_offset() as usize;
        self.collector.take_other_lines(&self.text[self.taken..start]);
        self.taken = start + found.bytes().len();
        for line in found.lines() {
            self.collector.take_match(line);
            if self.collector.is_full() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Counts matching lines, or matches where those can span lines.
pub struct CountSink<'a> {
    pub matcher: &'a AbortableMatcher<'a>,
    pub mode: CountMode,
    pub count: usize,
}

impl CountSink<'_> {
    pub fn is_done(&self) -> bool {
        self.mode == CountMode::FirstMatch && self.count > 0
    }
}

impl Sink for CountSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, searcher: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let mut matches = 0;
        if self.mode == CountMode::AllMatches && searcher.multi_line_with_matcher(self.matcher) {
            let count = |_| {
                matches += 1;
                true
            };
            self.matcher.find_iter(found.bytes(), count).map_err(io::Error::other)?;
        }
        self.count += matches.max(1);
        Ok(self.mode == CountMode::AllMatches)
    }
}
