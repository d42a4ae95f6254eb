//! Finds lines by regular expression, as ripgrep does.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink};
use parking_lot::Mutex;

pub use super::line_sink::Line;
use super::line_sink::{CountSink, LineSink};
use super::walk::{Found, Visitor};
use super::{Omissions, Walk, newest_first};
use crate::base::{Cancel, Error, ErrorCode, Limits, Result, byte_size, quoted};
use crate::fs::{Kind, OpenFile, Reader};

const MAX_PATTERN_BYTES: usize = 100_000;

pub struct Pattern<'a> {
    pub source: &'a str,
    pub ignores_case: bool,
    pub is_literal: bool,
    pub is_multiline: bool,
}

/// Lines to show around each match.
#[derive(Clone, Copy, Default)]
pub struct Context {
    pub before: usize,
    pub after: usize,
}

impl Context {
    pub fn is_none(self) -> bool {
        self.before == 0 && self.after == 0
    }
}

/// Splits one file's lines into a run for each match. A line of context belongs to the first match that it is near.
pub fn excerpts(mut lines: &[Line], context: Context) -> impl Iterator<Item = &[Line]> + Clone {
    std::iter::from_fn(move || {
        let at = lines.iter().position(|line| line.is_match)?;
        let last = lines[at].number + context.after as u64;
        let trailing = lines[at + 1..].iter().take_while(|line| !line.is_match && line.number <= last).count();
        lines.split_off(..=at + trailing)
    })
}

pub struct Grep<'a> {
    walk: &'a Walk<'a>,
    limits: &'a Limits,
    matcher: RegexMatcher,
    is_multiline: bool,
}

impl<'a> Grep<'a> {
    pub fn new(walk: &'a Walk<'a>, pattern: &Pattern<'_>, limits: &'a Limits) -> Result<Self> {
        Ok(Self { walk, limits, matcher: compile(pattern)?, is_multiline: pattern.is_multiline })
    }

    /// The files that match, newest first.
    pub fn files(&self) -> Result<(Vec<PathBuf>, Omissions)> {
        let (hits, omissions) = self.tally(Goal::FirstMatch)?;
        Ok((newest_first(hits.into_iter().map(|hit| (hit.modified, hit.path)).collect()), omissions))
    }

    /// The files that match with their counts, by path.
    pub fn counts(&self) -> Result<(Vec<(PathBuf, usize)>, Omissions)> {
        let (mut hits, omissions) = self.tally(Goal::Count)?;
        hits.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        Ok((hits.into_iter().map(|hit| (hit.path, hit.count)).collect(), omissions))
    }

    /// At least the first `wanted` matches by path and line, if there are as many, with their context.
    pub fn lines(&self, context: Context, wanted: usize) -> Result<(BTreeMap<OsString, Vec<Line>>, Omissions)> {
        let max_bytes = self.limits.max_search_result_bytes;
        let first = Mutex::new(FirstMatches { files: BTreeMap::new(), matches: 0, bytes: 0, wanted, max_bytes });
        let (_, omissions) =
            self.walk.run(|| LineVisitor { scanner: self.scanner(Some(context)), grep: self, first: &first })?;
        let first = first.into_inner();
        if first.is_overflowing() {
            let cause = format!("The matching lines come to more than {}", byte_size(max_bytes as u64));
            return Err(Error::new(ErrorCode::TooLarge, cause, "Narrow the search, or lower `head_limit`"));
        }
        Ok((first.files, omissions))
    }

    fn tally(&self, goal: Goal) -> Result<(Vec<Hit>, Omissions)> {
        let (visitors, omissions) =
            self.walk.run(|| TallyVisitor { scanner: self.scanner(None), goal, hits: Vec::new() })?;
        Ok((visitors.into_iter().flat_map(|visitor| visitor.hits).collect(), omissions))
    }

    fn scanner(&self, context: Option<Context>) -> Scanner<'a> {
        let Context { before, after } = context.unwrap_or_default();
        // A file that was asked for by name is searched to its end, NULs or not.
        let is_named = self.walk.scope.root_kind == Kind::File;
        let searcher = SearcherBuilder::new()
            .line_number(context.is_some())
            .before_context(before)
            .after_context(after)
            .multi_line(self.is_multiline)
            .heap_limit(Some(self.limits.max_search_buffer_bytes))
            .binary_detection(if is_named { BinaryDetection::none() } else { BinaryDetection::quit(0) })
            .build();
        // A clone has its own cache, which threads would otherwise contend for.
        Scanner { searcher, matcher: self.matcher.clone(), cancel: self.walk.scope.cancel }
    }
}

fn compile(pattern: &Pattern<'_>) -> Result<RegexMatcher> {
    if pattern.source.len() > MAX_PATTERN_BYTES {
        return Err(Error::new(ErrorCode::TooLarge, "`pattern` is over 100 KB", "Search for a part of it"));
    }
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).case_insensitive(pattern.ignores_case).fixed_strings(pattern.is_literal);
    if pattern.is_multiline {
        builder.dot_matches_new_line(true);
    } else {
        builder.line_terminator(Some(b'\n'));
    }
    builder.build(pattern.source).map_err(|error| {
        let shown = quoted(pattern.source);
        if let ErrorKind::NotAllowed(_) = error.kind() {
            return Error::invalid_input(
                format!("The pattern {shown} holds a line break"),
                "Set `multiline` to match across lines",
            );
        }
        let message = error.to_string();
        let why = message.rsplit("error: ").next().unwrap_or_default().trim_end_matches('.');
        let next = "Escape special characters with a backslash, or set `literal` to search for the text as it is";
        Error::invalid_input(format!("The pattern {shown} is not a valid regex: {why}"), next)
    })
}

struct Scanner<'a> {
    searcher: Searcher,
    matcher: RegexMatcher,
    cancel: &'a Cancel,
}

fn scan(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    cancel: &Cancel,
    file: &dyn OpenFile,
    sink: impl Sink<Error = io::Error>,
) -> io::Result<()> {
    searcher.search_reader(matcher, Abortable { reader: Reader { source: file, offset: 0 }, cancel }, sink)
}

/// Lets an abort end the search of one huge file.
struct Abortable<'a> {
    reader: Reader<'a, dyn OpenFile + 'a>,
    cancel: &'a Cancel,
}

impl Read for Abortable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.reader.offset >= 1 << 16 && self.cancel.is_cancelled() { Ok(0) } else { self.reader.read(buffer) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    FirstMatch,
    Count,
}

struct Hit {
    path: PathBuf,
    count: usize,
    modified: i128,
}

struct TallyVisitor<'a> {
    scanner: Scanner<'a>,
    goal: Goal,
    hits: Vec<Hit>,
}

impl Visitor for TallyVisitor<'_> {
    fn visit(&mut self, found: &Found<'_>) -> io::Result<()> {
        let Scanner { searcher, matcher, cancel } = &mut self.scanner;
        let file = found.open()?;
        let mut sink = CountSink { matcher, stops_at_first: self.goal == Goal::FirstMatch, count: 0 };
        scan(searcher, matcher, cancel, &*file, &mut sink)?;
        if sink.count > 0 {
            self.hits.push(Hit { path: found.path.to_owned(), count: sink.count, modified: file.metadata()?.modified });
        }
        Ok(())
    }
}

/// The files that hold the first `wanted` matches so far. Later ones are dropped, and then never searched.
struct FirstMatches {
    files: BTreeMap<OsString, Vec<Line>>,
    matches: usize,
    bytes: usize,
    wanted: usize,
    max_bytes: usize,
}

impl FirstMatches {
    fn is_overflowing(&self) -> bool {
        self.bytes >= self.max_bytes
    }

    fn is_settled_before(&self, path: &Path) -> bool {
        let is_past_last = || self.files.last_key_value().is_some_and(|(last, _)| path.as_os_str() > last.as_os_str());
        self.is_overflowing() || (self.matches >= self.wanted && is_past_last())
    }

    fn add(&mut self, path: &Path, lines: Vec<Line>) {
        let size = |lines: &[Line]| {
            (lines.iter().filter(|line| line.is_match).count(), lines.iter().map(Line::weight).sum::<usize>())
        };
        if self.is_overflowing() {
            return;
        }
        let (matches, bytes) = size(&lines);
        (self.matches, self.bytes) = (self.matches + matches, self.bytes + bytes);
        self.files.insert(path.into(), lines);
        while let Some(last) = self.files.last_entry().filter(|_| self.matches > self.wanted) {
            let (matches, bytes) = size(last.get());
            if self.matches - matches < self.wanted {
                break;
            }
            (self.matches, self.bytes) = (self.matches - matches, self.bytes - bytes);
            last.remove();
        }
    }
}

struct LineVisitor<'a> {
    scanner: Scanner<'a>,
    grep: &'a Grep<'a>,
    first: &'a Mutex<FirstMatches>,
}

impl Visitor for LineVisitor<'_> {
    fn visit(&mut self, found: &Found<'_>) -> io::Result<()> {
        let matches_left = match self.first.lock() {
            first if first.is_settled_before(found.path) => return Ok(()),
            first => first.wanted,
        };
        let Scanner { searcher, matcher, cancel } = &mut self.scanner;
        let Limits { match_line_chars: max_chars, max_search_result_bytes: bytes_left, .. } = *self.grep.limits;
        let mut sink = LineSink { matcher, max_chars, matches_left, bytes_left, lines: Vec::new() };
        scan(searcher, matcher, cancel, &*found.open()?, &mut sink)?;
        if !sink.lines.is_empty() {
            self.first.lock().add(found.path, sink.lines);
        }
        Ok(())
    }

    fn can_skip(&self, folder: &Path) -> bool {
        self.first.lock().is_settled_before(folder)
    }
}
