//! Finds lines by regular expression, as ripgrep does.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::index::{Need, Sieve};
use super::leaders::{Leaders, Ranked};
pub use super::line_sink::Line;
pub use super::pattern::Pattern;
use super::scanner::{Goal, Scanner, Settings};
use super::walk::{Found, Order, Visitor, Wanted};
use super::{Omissions, Walk};
use haft_base::{Error, ErrorCode, Limits, Result, byte_size};
use haft_fs::Kind;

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

/// How much a search for lines collects.
#[derive(Clone, Copy)]
pub struct Quota {
    pub matches: usize,
    /// Of memory. To need more than this for those matches is an error.
    pub bytes: usize,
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

/// Each search gives the first `wanted` results, and stops once those are settled.
pub struct Grep<'a> {
    walk: &'a Walk<'a>,
    settings: Settings<'a>,
    sieve: Sieve,
}

impl<'a> Grep<'a> {
    pub fn new(walk: &'a Walk<'a>, pattern: &Pattern<'_>, limits: &'a Limits) -> Result<Self> {
        let cancel = walk.scope.cancel;
        let pattern = pattern.compile(cancel)?;
        cancel.check()?;
        let spans_lines = pattern.spans_lines();
        let need = if walk.index.is_some() { Need::of(&pattern.hir, spans_lines) } else { Need::NOTHING };
        // Decoding can triple a file.
        let sieve = Sieve { need, spans_lines, max_size: limits.max_search_buffer_bytes as u64 / 3 };
        let skips_binary = walk.scope.root_kind != Kind::File;
        Ok(Self { walk, settings: Settings { pattern, spans_lines, skips_binary, limits, cancel }, sieve })
    }

    /// Whether the pattern was valid only as JavaScript reads it, as `Foo{` is.
    pub fn is_read_as_javascript(&self) -> bool {
        self.settings.pattern.is_read_as_javascript
    }

    /// Files that match, newest first.
    pub fn files(&self, wanted: usize) -> Result<(Vec<PathBuf>, Omissions)> {
        let (hits, omissions) = self.tally(Goal::FirstMatch, Order::NewestFirst, wanted)?;
        Ok((hits.into_iter().map(|hit| hit.path).collect(), omissions))
    }

    /// Files that match with their counts, by path.
    pub fn counts(&self, wanted: usize) -> Result<(Vec<(PathBuf, usize)>, Omissions)> {
        let (hits, omissions) = self.tally(Goal::Count, Order::ByPath, wanted)?;
        Ok((hits.into_iter().map(|hit| (hit.path, hit.count)).collect(), omissions))
    }

    /// Matches by path and line, with their context. The last file may hold more than are wanted.
    pub fn lines(&self, context: Context, quota: Quota) -> Result<(BTreeMap<OsString, Vec<Line>>, Omissions)> {
        let first = Mutex::new(FirstMatches { files: BTreeMap::new(), matches: 0, bytes: 0, quota });
        let visitor = || LineVisitor { scanner: Scanner::new(&self.settings), context, first: &first };
        let (_, omissions) = self.walk.run(self.wanted(Order::ByPath), visitor)?;
        let first = first.into_inner();
        if first.matches >= quota.matches {
            return Ok((first.files, Omissions::default()));
        }
        if first.bytes >= quota.bytes {
            let cause = format!("The matching lines come to more than {}", byte_size(quota.bytes as u64));
            return Err(Error::new(ErrorCode::TooLarge, cause, "Narrow the search, or lower `head_limit`"));
        }
        Ok((first.files, omissions))
    }

    fn wanted(&self, order: Order) -> Wanted<'_> {
        Wanted::Text { sieve: &self.sieve, order, max_threads: self.settings.pattern.max_threads() }
    }

    fn tally(&self, goal: Goal, order: Order, wanted: usize) -> Result<(Vec<Ranked>, Omissions)> {
        let leaders = Mutex::new(Leaders::new(wanted));
        let visitor = || TallyVisitor { scanner: Scanner::new(&self.settings), goal, order, leaders: &leaders };
        let (_, omissions) = self.walk.run(self.wanted(order), visitor)?;
        let hits = Leaders::merge([leaders.into_inner()]);
        // What a search that stopped early happened to pass over would differ from run to run.
        let omissions = if hits.len() < wanted { omissions } else { Omissions::default() };
        Ok((hits, omissions))
    }
}

struct TallyVisitor<'a> {
    scanner: Scanner<'a>,
    goal: Goal,
    order: Order,
    leaders: &'a Mutex<Leaders>,
}

impl Visitor for TallyVisitor<'_> {
    fn visit(&mut self, found: &Found<'_>) -> io::Result<()> {
        let mut modified = if self.order == Order::ByPath { Some(0) } else { found.known_modified() };
        if self.leaders.lock().is_full() {
            let time = *modified.insert(modified.map_or_else(|| found.modified(), Ok)?);
            if self.leaders.lock().excludes(time, found.path) {
                return Ok(());
            }
        }
        let file = found.open()?;
        let count = self.scanner.count(found, &*file, self.goal)?;
        if count > 0 {
            let modified = modified.map_or_else(|| file.metadata().map(|metadata| metadata.modified), Ok)?;
            self.leaders.lock().add(Ranked { modified, path: found.path.to_owned(), count });
        }
        Ok(())
    }

    fn can_skip(&self, folder: &Path) -> bool {
        self.order == Order::ByPath && self.leaders.lock().excludes(0, folder)
    }
}

/// The first files by path that fill the quota so far. Later ones are dropped, and then never searched.
struct FirstMatches {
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

impl FirstMatches {
    fn is_settled_before(&self, path: &Path) -> bool {
        self.quota.is_filled_by(self.matches, self.bytes)
            && self.files.last_key_value().is_some_and(|(last, _)| path.as_os_str() > last.as_os_str())
    }

    fn add(&mut self, path: &Path, lines: Vec<Line>) {
        let size = |lines: &[Line]| {
            (lines.iter().filter(|line| line.is_match).count(), lines.iter().map(Line::weight).sum::<usize>())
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

struct LineVisitor<'a> {
    scanner: Scanner<'a>,
    context: Context,
    first: &'a Mutex<FirstMatches>,
}

impl Visitor for LineVisitor<'_> {
    fn visit(&mut self, found: &Found<'_>) -> io::Result<()> {
        let quota = match self.first.lock() {
            first if first.is_settled_before(found.path) => return Ok(()),
            first => first.quota,
        };
        let lines = self.scanner.lines(found, self.context, quota)?;
        if !lines.is_empty() {
            self.first.lock().add(found.path, lines);
        }
        Ok(())
    }

    fn can_skip(&self, folder: &Path) -> bool {
        self.first.lock().is_settled_before(folder)
    }
}
