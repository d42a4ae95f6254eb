//! Runs a pattern over one file.

use std::io;

use grep_searcher::{Searcher, SearcherBuilder};

use super::grep::{Context, Quota};
use super::line_sink::{CountSink, Line, LineCollector};
use super::pattern::{AbortableMatcher, Compiled};
use super::pieces::{Buffers, Pieces};
use super::walk::Found;
use haft_base::{Cancel, Limits};
use haft_fs::OpenFile;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    FirstMatch,
    Count,
}

/// What all the threads of a search share.
pub struct Settings<'a> {
    pub pattern: Compiled,
    /// Whether a match can hold a line break.
    pub spans_lines: bool,
    pub skips_binary: bool,
    pub limits: &'a Limits,
    pub cancel: &'a Cancel,
}

/// One thread's means to search.
pub struct Scanner<'a> {
    settings: &'a Settings<'a>,
    matcher: AbortableMatcher<'a>,
    searcher: Searcher,
    buffers: Buffers,
}

impl<'a> Scanner<'a> {
    pub fn new(settings: &'a Settings<'a>) -> Self {
        let mut searcher = SearcherBuilder::new();
        searcher.multi_line(settings.spans_lines).bom_sniffing(false).line_number(false);
        // It is only given slices, and the limit spares it a buffer for reading.
        searcher.heap_limit(Some(1));
        let matcher = AbortableMatcher::new(&settings.pattern, settings.cancel);
        Self { settings, matcher, searcher: searcher.build(), buffers: Buffers::default() }
    }

    /// Matching lines, or matches where those can span lines.
    pub fn count(&mut self, found: &Found<'_>, file: &dyn OpenFile, goal: Goal) -> io::Result<usize> {
        let mut pieces = self.settings.pieces(found, file, &mut self.buffers);
        let stops_at_first = goal == Goal::FirstMatch;
        let mut sink = CountSink { matcher: &self.matcher, stops_at_first, count: 0 };
        if self.settings.spans_lines {
            self.searcher.search_slice(&self.matcher, pieces.whole()?, &mut sink)?;
        } else {
            let mut starts = found.likely_pieces(file)?.map(<[u32]>::iter);
            while !sink.is_done() {
                match starts.as_mut().map(Iterator::next) {
                    Some(Some(&start)) => pieces.seek(start.into()),
                    Some(None) => break,
                    None => {}
                }
                if !pieces.advance()? {
                    break;
                }
                for portion in self.matcher.portions(pieces.text()) {
                    self.searcher.search_slice(&self.matcher, portion, &mut sink)?;
                    if sink.is_done() {
                        break;
                    }
                }
            }
        }
        // The search stopped at a NUL, so a count would be of an unknown part.
        Ok(if pieces.is_binary && !stops_at_first { 0 } else { sink.count })
    }

    /// The first matching lines, with their context.
    pub fn lines(&mut self, found: &Found<'_>, context: Context, quota: Quota) -> io::Result<Vec<Line>> {
        let file = found.open()?;
        // Most files have no match, and that is learnt faster without numbering their lines.
        if self.count(found, &*file, Goal::FirstMatch)? == 0 {
            return Ok(Vec::new());
        }
        let mut pieces = self.settings.pieces(found, &*file, &mut self.buffers);
        let mut collector = LineCollector::new(&self.matcher, self.settings.limits.match_line_chars, context, quota);
        if self.settings.spans_lines {
            collector.search(&mut self.searcher, pieces.whole()?)?;
            return Ok(collector.lines);
        }
        while pieces.advance()? {
            for portion in self.matcher.portions(pieces.text()) {
                collector.search(&mut self.searcher, portion)?;
                if collector.is_full() {
                    return Ok(collector.lines);
                }
            }
        }
        Ok(collector.lines)
    }
}

impl Settings<'_> {
    fn pieces<'b>(&'b self, found: &Found<'b>, file: &'b dyn OpenFile, buffers: &'b mut Buffers) -> Pieces<'b> {
        let mut pieces = Pieces::new(found.real, file, buffers, self.limits.max_search_buffer_bytes, self.cancel);
        pieces.skips_binary = self.skips_binary;
        pieces.converts_crlf = self.pattern.needs_line_feeds;
        pieces.expected_size = found.known_size();
        // `read` shows a notebook as cells up to this size.
        pieces.max_notebook_bytes = pieces.max_notebook_bytes.max(self.limits.max_edit_bytes);
        pieces
    }
}
