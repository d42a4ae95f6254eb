//! Finds lines by regular expression, as ripgrep does.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::file_searcher::{CountMode, FileSearcher, SearchSettings};
use super::index::{CandidateFilter, NgramQuery};
pub use super::line_sink::Line;
pub use super::pattern::Pattern;
use super::top_k::{NO_TIME, RankedFile, TopK};
use super::walk::{FoundFile, Order, Visitor, WalkGoal};
use super::{Omissions, Walk};
use haft_base::{Error, ErrorCode, Limits, Result, byte_size};
use haft_fs::EntryKind;

/// How many lines to show around each match.
#[derive(Clone, Copy, Default)]
pub struct Context {
    /// Lines before the match.
    pub before: usize,
    /// Lines after the match.
    pub after: usize,
}

impl Context {
    /// Whether only the matching lines are shown.
    pub fn is_none(self) -> bool {
        self.before == 0 && self.after == 0
    }
}

/// How much [`Grep::lines`] collects.
#[derive(Clone, Copy)]
pub struct Quota {
    /// The search stops after this many matching lines.
    pub matches: usize,
    /// The memory that the lines may take. The search fails if it needs more before it has all of its matches.
    pub bytes: usize,
}

/// Splits one file's lines into one excerpt for each match. A context line between two matches goes to the first one if
/// it is near enough.
pub fn excerpts(mut lines: &[Line], context: Context) -> impl Iterator<Item = &[Line]> + Clone {
    std::iter::from_fn(move || {
        let at = lines.iter().position(|line| line.is_match)?;
        let last = lines[at].number + context.after as u64;
        let trailing = lines[at + 1..].iter().take_while(|line| !line.is_match && line.number <= last).count();
        lines.split_off(..=at + trailing)
    })
}

/// A search for one pattern in the files of one walk.
///
/// Each method returns the first results in its order, and stops once no other file could come before them. A search
/// that reached its limit reports no omissions, because those would differ from run to run.
pub struct Grep<'a> {
    walk: &'a Walk<'a>,
    settings: SearchSettings<'a>,
    candidate_filter: CandidateFilter,
}

impl<'a> Grep<'a> {
    /// Compiles the pattern. Fails if it is invalid or too complex.
    pub fn new(walk: &'a Walk<'a>, pattern: &Pattern<'_>, limits: &'a Limits) -> Result<Self> {
        let cancel = walk.scope.cancel;
        let pattern = pattern.compile(cancel)?;
        cancel.check()?;
        let spans_lines = pattern.spans_lines();
        let query =
            if walk.index.is_some() { NgramQuery::of(&pattern.hir, spans_lines) } else { NgramQuery::UNRESTRICTED };
        // Decoding can triple the size of a file.
        let candidate_filter =
            CandidateFilter { query, spans_lines, max_size: limits.max_search_buffer_bytes as u64 / 3 };
        let skips_binary = walk.scope.root_kind != EntryKind::File;
        Ok(Self {
            walk,
            settings: SearchSettings { pattern, spans_lines, skips_binary, limits, cancel },
            candidate_filter,
        })
    }

    /// Whether the pattern was valid only as JavaScript reads it, as `Foo{` is.
    pub fn is_read_as_javascript(&self) -> bool {
        self.settings.pattern.is_read_as_javascript
    }

    /// The first `limit` files that match, newest first.
    pub fn files(&self, limit: usize) -> Result<(Vec<PathBuf>, Omissions)> {
        let (hits, omissions) = self.count_in_files(CountMode::FirstMatch, Order::NewestFirst, limit)?;
        Ok((hits.into_iter().map(|hit| hit.path).collect(), omissions))
    }

    /// The first `limit` files that match, by path, each with its number of matches.
    pub fn counts(&self, limit: usize) -> Result<(Vec<(PathBuf, usize)>, Omissions)> {
        let (hits, omissions) = self.count_in_files(CountMode::AllMatches, Order::ByPath, limit)?;
        Ok((hits.into_iter().map(|hit| (hit.path, hit.count)).collect(), omissions))
    }

    /// The first matching lines with their context, by path and line. The last file may go past the quota.
    pub fn lines(&self, context: Context, quota: Quota) -> Result<(BTreeMap<OsString, Vec<Line>>, Omissions)> {
        let first = Mutex::new(FirstFiles { files: BTreeMap::new(), matches: 0, bytes: 0, quota });
        let visitor = || LineVisitor { searcher: FileSearcher::new(&self.settings), context, first: &first };
        let (_, omissions) = self.walk.run(self.walk_goal(Order::ByPath), visitor)?;
        let first = first.into_inner();
        if first.matches >= quota.matches {
            return Ok((first.files, Omissions::default()));
        }
        if first.bytes >= quota.bytes {
            let cause = format!("The matching lines come to more than {}", byte_size(quota.bytes as u64));
            let error = Error::new(ErrorCode::TooLarge, cause, "Narrow the search, or lower `head_limit`");
            return Err(error.with_reason("matches-too-large"));
        }
        Ok((first.files, omissions))
    }

    fn walk_goal(&self, order: Order) -> WalkGoal<'_> {
        WalkGoal::Text {
            candidate_filter: &self.candidate_filter,
            order,
            max_threads: self.settings.pattern.max_threads(),
        }
    }

    fn count_in_files(&self, mode: CountMode, order: Order, limit: usize) -> Result<(Vec<RankedFile>, Omissions)> {
        let top_files = Mutex::new(TopK::new(limit));
        let visitor =
            || CountVisitor { searcher: FileSearcher::new(&self.settings), mode, order, top_files: &top_files };
        let (_, omissions) = self.walk.run(self.walk_goal(order), visitor)?;
        let hits = TopK::merge([top_files.into_inner()]);
        // A search that stops early skips different files in each run.
        let omissions = if hits.len() < limit { omissions } else { Omissions::default() };
        Ok((hits, omissions))
    }
}

/// Counts the matches in each file that could still be among the first.
struct CountVisitor<'a> {
    searcher: FileSearcher<'a>,
    mode: CountMode,
    order: Order,
    top_files: &'a Mutex<TopK>,
}

impl Visitor for CountVisitor<'_> {
    fn visit(&mut self, found: &FoundFile<'_>) -> io::Result<()> {
        // The time costs a system call unless the index has it, so it is read only when it is needed.
        let mut modified = match self.order {
            Order::ByPath => Some(NO_TIME),
            Order::NewestFirst => found.indexed_modified(),
        };
        if self.top_files.lock().is_full() {
            let time = match modified {
                Some(time) => time,
                None => found.modified()?,
            };
            if self.top_files.lock().excludes(time, found.path) {
                return Ok(());
            }
            modified = Some(time);
        }
        let file = found.open()?;
        let count = self.searcher.count(found, &*file, self.mode)?;
        if count > 0 {
            let modified = match modified {
                Some(time) => time,
                None => file.metadata()?.modified,
            };
            self.top_files.lock().add(RankedFile { modified, path: found.path.to_owned(), count });
        }
        Ok(())
    }

    fn can_skip(&self, folder: &Path) -> bool {
        self.order == Order::ByPath && self.top_files.lock().excludes(NO_TIME, folder)
    }
}

/// The first files by path that fill the quota so far. Files that sort after them are dropped, or never searched.
struct FirstFiles {
    files: BTreeMap<OsString, Vec<Line>>,
    matches: usize,
    bytes: usize,
    quota: Quota,
}

impl Quota {
    fn is_filled_by(self, matches: usize, bytes: usize) -> bool {
        matches >= self.matches || bytes >= self.bytes
    }
}

impl FirstFiles {
    /// Whether files that sort before `path` already fill the quota.
    fn is_full_before(&self, path: &Path) -> bool {
        self.quota.is_filled_by(self.matches, self.bytes)
            && self.files.last_key_value().is_some_and(|(last, _)| path.as_os_str() > last.as_os_str())
    }

    fn add(&mut self, path: &Path, lines: Vec<Line>) {
        let size = |lines: &[Line]| {
            (lines.iter().filter(|line| line.is_match).count(), lines.iter().map(Line::memory_size).sum::<usize>())
        };
        let (matches, bytes) = size(&lines);
        self.matches += matches;
        self.bytes += bytes;
        self.files.insert(path.into(), lines);
        while self.quota.is_filled_by(self.matches, self.bytes)
            && let Some(last) = self.files.last_entry()
        {
            let (matches, bytes) = size(last.get());
            if !self.quota.is_filled_by(self.matches - matches, self.bytes - bytes) {
                break;
            }
            self.matches -= matches;
            self.bytes -= bytes;
            last.remove();
        }
    }
}

/// Collects the matching lines of each file that could still be among the first.
struct LineVisitor<'a> {
    searcher: FileSearcher<'a>,
    context: Context,
    first: &'a Mutex<FirstFiles>,
}

impl Visitor for LineVisitor<'_> {
    fn visit(&mut self, found: &FoundFile<'_>) -> io::Result<()> {
        let first = self.first.lock();
        if first.is_full_before(found.path) {
            return Ok(());
        }
        let quota = first.quota;
        drop(first);
        let lines = self.searcher.lines(found, self.context, quota)?;
        if !lines.is_empty() {
            self.first.lock().add(found.path, lines);
        }
        Ok(())
    }

    fn can_skip(&self, folder: &Path) -> bool {
        self.first.lock().is_full_before(folder)
    }
}
