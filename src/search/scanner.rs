//! Runs a pattern over one file.

use std::io;

use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, SearcherBuilder};

use super::grep::Context;
use super::line_sink::{CountSink, Line, LineSink};
use super::pieces::{Buffers, Pieces};
use super::walk::Found;
use crate::base::{Cancel, Limits};
use crate::fs::OpenFile;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    FirstMatch,
    Count,
}

/// What all the threads of a search share.
pub struct Settings<'a> {
    pub matcher: RegexMatcher,
    /// Whether a match can hold a line break.
    pub spans_lines: bool,
    pub stops_at_nul: bool,
    pub limits: &'a Limits,
    pub cancel: &'a Cancel,
}

/// One thread's means to search.
pub struct Scanner<'a> {
    settings: &'a Settings<'a>,
    /// A clone has its own cache, which threads would otherwise contend for.
    matcher: RegexMatcher,
    counter: Searcher,
    buffers: Buffers,
    joined: Vec<u8>,
}

impl<'a> Scanner<'a> {
    pub fn new(settings: &'a Settings<'a>) -> Self {
        // It is only given slices, and the limit spares it a buffer for reading.
        let counter = settings.searcher().line_number(false).heap_limit(Some(1)).build();
        Self { settings, matcher: settings.matcher.clone(), counter, buffers: Buffers::default(), joined: Vec::new() }
    }

    /// Matching lines, or matches where those can span lines.
    pub fn count(&mut self, found: &Found<'_>, file: &dyn OpenFile, goal: Goal) -> io::Result<usize> {
        let mut pieces = self.settings.pieces(found, file, &mut self.buffers);
        let stops_at_first = goal == Goal::FirstMatch;
        let mut sink = CountSink { matcher: &self.matcher, stops_at_first, count: 0 };
        if self.settings.spans_lines {
            self.counter.search_slice(&self.matcher, pieces.whole(&mut self.joined)?, &mut sink)?;
        } else {
            let mut starts = found.likely_pieces(file)?.map(<[u32]>::iter);
            while !(stops_at_first && sink.count > 0) {
                match starts.as_mut().map(Iterator::next) {
                    Some(Some(&start)) => pieces.seek(start.into()),
                    Some(None) => break,
                    None => {}
                }
                if !pieces.advance()? {
                    break;
                }
                self.counter.search_slice(&self.matcher, pieces.text(), &mut sink)?;
            }
        }
        // The search stopped at a NUL, so a count would be of an unknown part.
        Ok(if pieces.is_binary && !stops_at_first { 0 } else { sink.count })
    }

    /// Up to `wanted` matching lines, with their context.
    pub fn lines(&mut self, found: &Found<'_>, context: Context, wanted: usize) -> io::Result<Vec<Line>> {
        let file = found.open()?;
        // Most files have no match, and that is learnt faster without numbering their lines.
        if self.count(found, &*file, Goal::FirstMatch)? == 0 {
            return Ok(Vec::new());
        }
        let Limits { match_line_chars: max_chars, max_search_result_bytes: bytes_left, .. } = *self.settings.limits;
        let mut sink =
            LineSink { matcher: &self.matcher, max_chars, matches_left: wanted, bytes_left, lines: Vec::new() };
        let mut searcher = self.settings.searcher();
        searcher.before_context(context.before).after_context(context.after);
        searcher.heap_limit(Some(self.settings.limits.max_search_buffer_bytes));
        let text = self.settings.pieces(found, &*file, &mut self.buffers).into_reader();
        searcher.build().search_reader(&self.matcher, text, &mut sink)?;
        Ok(sink.lines)
    }
}

impl Settings<'_> {
    fn searcher(&self) -> SearcherBuilder {
        let mut builder = SearcherBuilder::new();
        builder.multi_line(self.spans_lines).bom_sniffing(false);
        builder
    }

    fn pieces<'b>(&'b self, found: &Found<'_>, file: &'b dyn OpenFile, buffers: &'b mut Buffers) -> Pieces<'b> {
        let mut pieces = Pieces::new(file, buffers, self.limits.max_search_buffer_bytes, self.cancel);
        (pieces.stops_at_nul, pieces.expected_size) = (self.stops_at_nul, found.known_size());
        pieces
    }
}
