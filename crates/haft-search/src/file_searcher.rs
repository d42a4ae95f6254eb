//! Runs a pattern over one file.

use std::io;

use grep_searcher::{Searcher, SearcherBuilder};

use super::chunk_reader::{ChunkReader, ReadBuffers};
use super::grep::{Context, Quota};
use super::line_sink::{CountSink, Line, LineCollector};
use super::pattern::{AbortableMatcher, CompiledPattern};
use super::walk::FoundFile;
use haft_base::{Cancel, Limits};
use haft_fs::OpenFile;

/// How far [`FileSearcher::count`] reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CountMode {
    FirstMatch,
    AllMatches,
}

/// What all the threads of a search share.
pub struct SearchSettings<'a> {
    pub pattern: CompiledPattern,
    /// Whether a match can hold a line break.
    pub spans_lines: bool,
    /// False if the search names a single file, which is then searched even if it is binary.
    pub skips_binary: bool,
    pub limits: &'a Limits,
    pub cancel: &'a Cancel,
}

/// One thread's matcher and buffers, which it uses for one file after another.
pub struct FileSearcher<'a> {
    settings: &'a SearchSettings<'a>,
    matcher: AbortableMatcher<'a>,
    searcher: Searcher,
    buffers: ReadBuffers,
}

impl<'a> FileSearcher<'a> {
    pub fn new(settings: &'a SearchSettings<'a>) -> Self {
        let mut searcher = SearcherBuilder::new();
        searcher.multi_line(settings.spans_lines).bom_sniffing(false).line_number(false);
        // The searcher only gets slices. The limit keeps it from allocating a read buffer that it would not use.
        searcher.heap_limit(Some(1));
        let matcher = AbortableMatcher::new(&settings.pattern, settings.cancel);
        Self { settings, matcher, searcher: searcher.build(), buffers: ReadBuffers::default() }
    }

    /// Counts the matching lines, or the matches if those can span lines.
    pub fn count(&mut self, found: &FoundFile<'_>, file: &dyn OpenFile, mode: CountMode) -> io::Result<usize> {
        let mut reader = self.settings.reader(found, file, &mut self.buffers);
        let mut sink = CountSink { matcher: &self.matcher, mode, count: 0 };
        if self.settings.spans_lines {
            self.searcher.search_slice(&self.matcher, reader.read_whole()?, &mut sink)?;
        } else {
            let mut candidate_offsets = found.candidate_chunks(file)?.map(<[u32]>::iter);
            while !sink.is_done() {
                if let Some(offsets) = &mut candidate_offsets {
                    let Some(&offset) = offsets.next() else { break };
                    reader.seek(offset.into());
                }
                if !reader.advance()? {
                    break;
                }
                for batch in self.matcher.line_batches(reader.text()) {
                    self.searcher.search_slice(&self.matcher, batch, &mut sink)?;
                    if sink.is_done() {
                        break;
                    }
                }
            }
        }
        // The reading of a binary file stops at its first NUL, so a count would cover an unknown part of it.
        Ok(if reader.is_binary && mode == CountMode::AllMatches { 0 } else { sink.count })
    }

    /// The first matching lines, with their context.
    pub fn lines(&mut self, found: &FoundFile<'_>, context: Context, quota: Quota) -> io::Result<Vec<Line>> {
        let file = found.open()?;
        // Most files have no match, and it is quicker to learn that without numbering their lines.
        if self.count(found, &*file, CountMode::FirstMatch)? == 0 {
            return Ok(Vec::new());
        }
        let mut reader = self.settings.reader(found, &*file, &mut self.buffers);
        let mut collector = LineCollector::new(&self.matcher, self.settings.limits.match_line_chars, context, quota);
        if self.settings.spans_lines {
            collector.search(&mut self.searcher, reader.read_whole()?)?;
            return Ok(collector.lines);
        }
        while reader.advance()? {
            for batch in self.matcher.line_batches(reader.text()) {
                collector.search(&mut self.searcher, batch)?;
                if collector.is_full() {
                    return Ok(collector.lines);
                }
            }
        }
        Ok(collector.lines)
    }
}

impl SearchSettings<'_> {
    fn reader<'b>(
        &'b self,
        found: &FoundFile<'b>,
        file: &'b dyn OpenFile,
        buffers: &'b mut ReadBuffers,
    ) -> ChunkReader<'b> {
        let mut reader = ChunkReader::new(found.real, file, buffers, self.limits.max_search_buffer_bytes, self.cancel);
        reader.skips_binary = self.skips_binary;
        reader.converts_crlf = self.pattern.needs_line_feeds;
        reader.expected_size = found.indexed_size();
        // `read` shows a notebook as cells up to this size.
        reader.max_notebook_bytes = reader.max_notebook_bytes.max(self.limits.max_edit_bytes);
        reader
    }
}
