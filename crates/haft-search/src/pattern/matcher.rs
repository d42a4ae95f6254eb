//! One thread's matcher, which checks for an abort at short intervals.

use std::cell::RefCell;

use grep_matcher::{ByteSet, LineMatchKind, LineTerminator, Match, Matcher, NoCaptures};
use grep_regex::RegexMatcher;

use super::CompiledPattern;
use super::stepwise::{Cache, Search, StepwiseEngine};
use haft_base::{Cancel, Error, Result};

/// A `grep-matcher` that fails once the search is aborted. To search line by line, give `grep-searcher` one of
/// [`Self::line_batches`] at a time.
pub struct AbortableMatcher<'a> {
    compiled: &'a CompiledPattern,
    /// A clone has its own cache, which threads would otherwise contend for.
    library: RegexMatcher,
    cache: RefCell<Cache>,
    step_bytes: usize,
    cancel: &'a Cancel,
}

impl<'a> AbortableMatcher<'a> {
    pub fn new(compiled: &'a CompiledPattern, cancel: &'a Cancel) -> Self {
        let step_bytes = compiled.cost.step_bytes();
        Self { compiled, library: compiled.library.clone(), cache: RefCell::default(), step_bytes, cancel }
    }

    /// Splits text into batches of whole lines that can each be matched quickly. A batch is longer only if it is a
    /// single line. The iterator ends early after an abort.
    pub fn line_batches<'t>(&self, mut text: &'t [u8]) -> impl Iterator<Item = &'t [u8]> + use<'a, 't> {
        let Self { step_bytes, cancel, .. } = *self;
        std::iter::from_fn(move || {
            if text.is_empty() || cancel.is_cancelled() {
                return None;
            }
            let line_feed = match text.get(..step_bytes) {
                Some(step) => memchr::memrchr(b'\n', step).or_else(|| memchr::memchr(b'\n', text)),
                None => None,
            };
            text.split_off(..line_feed.map_or(text.len(), |at| at + 1))
        })
    }

    /// Whether the regex library is sure to finish the rest of the text quickly. The library's searches cannot fail.
    fn is_short(&self, haystack: &[u8], from: usize) -> bool {
        haystack.len() - from <= self.step_bytes
    }

    fn stepwise<'s>(&'s self, haystack: &'s [u8], from: usize) -> Result<Search<'s>> {
        self.cancel.check()?;
        let engine = self.compiled.stepwise.get_or_init(|| StepwiseEngine::new(&self.compiled.hir));
        let engine = engine.as_ref().map_err(Error::clone)?;
        Ok(Search { engine, haystack, from, step_bytes: self.step_bytes, cancel: self.cancel })
    }
}

impl Matcher for AbortableMatcher<'_> {
    type Captures = NoCaptures;
    type Error = Error;

    fn find_at(&self, haystack: &[u8], at: usize) -> Result<Option<Match>> {
        if self.is_short(haystack, at) {
            // Where matches span lines, the search for each may read all the rest of the text.
            self.cancel.check()?;
            return Ok(self.library.find_at(haystack, at).unwrap_or_default());
        }
        let found = self.stepwise(haystack, at)?.find(&mut self.cache.borrow_mut())?;
        Ok(found.map(|found| Match::new(found.start, found.end)))
    }

    fn shortest_match_at(&self, haystack: &[u8], at: usize) -> Result<Option<usize>> {
        if self.is_short(haystack, at) {
            return Ok(self.library.shortest_match_at(haystack, at).unwrap_or_default());
        }
        self.stepwise(haystack, at)?.find_end(&mut self.cache.borrow_mut())
    }

    fn find_candidate_line(&self, haystack: &[u8]) -> Result<Option<LineMatchKind>> {
        if self.is_short(haystack, 0) {
            return Ok(self.library.find_candidate_line(haystack).unwrap_or_default());
        }
        // The line feed is cut off, because only the library's copy of the pattern has it removed from its classes.
        let line = haystack.strip_suffix(b"\n").unwrap_or(haystack);
        Ok(self.shortest_match(line)?.map(|_| LineMatchKind::Confirmed(0)))
    }

    fn new_captures(&self) -> Result<NoCaptures> {
        Ok(NoCaptures::new())
    }

    fn non_matching_bytes(&self) -> Option<&ByteSet> {
        self.library.non_matching_bytes()
    }

    fn line_terminator(&self) -> Option<LineTerminator> {
        self.library.line_terminator()
    }
}
