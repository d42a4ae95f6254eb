//! Matches a text of any length by stepping through the regex library's automata, and checks for an abort between
//! steps.
//!
//! The matches are the same as the library's: leftmost, and by the order of the alternatives. A lazy DFA finds a
//! match's end, and a reverse DFA finds its start. If a DFA gives up, the NFA is simulated instead.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::hybrid::dfa::{self, DFA};
use regex_automata::nfa::thompson::{self, NFA, State, WhichCaptures};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::primitives::StateID;
use regex_automata::{Anchored, Input, MatchKind, Span};
use regex_syntax::hir::{Hir, HirKind};

use super::too_complex;
use haft_base::{Cancel, Error, Result};

const CACHE_BYTES: usize = 8 << 20;
/// A DFA that has filled its cache this often is slower than the NFA.
const MAX_CACHE_CLEARS: usize = 3;
/// How much text is scanned for literals between two checks for an abort.
const LITERAL_STEP_BYTES: usize = 4 << 20;
/// How many parts of a pattern are tried as the start of a required literal, and how many each may cover.
const MAX_LITERAL_PARTS: usize = 12;

pub struct StepwiseEngine {
    hir: Hir,
    forward: DFA,
    reverse: OnceLock<Option<DFA>>,
    /// Finds the literals that a match can start with.
    prefix: Option<Prefilter>,
    /// Finds literals from further inside the pattern. Every match holds one of them.
    required: Option<Prefilter>,
}

/// The scratch memory that one thread reuses from search to search.
#[derive(Default)]
pub struct Cache {
    forward: Option<dfa::Cache>,
    reverse: Option<dfa::Cache>,
    closure: EpsilonClosure,
}

impl StepwiseEngine {
    pub fn new(hir: &Hir) -> Result<Self> {
        let prefix = fast_prefilter(hir);
        let required = match hir.kind() {
            HirKind::Concat(parts) if prefix.is_none() => (1..parts.len().min(MAX_LITERAL_PARTS)).find_map(|first| {
                fast_prefilter(&Hir::concat(parts[first..].iter().take(MAX_LITERAL_PARTS).cloned().collect()))
            }),
            _ => None,
        };
        let config = DFA::config().specialize_start_states(prefix.is_some());
        let forward = lazy_dfa(hir, NFA::config(), config).ok_or_else(too_complex)?;
        Ok(Self { hir: hir.clone(), forward, reverse: OnceLock::new(), prefix, required })
    }

    fn reverse(&self) -> Option<&DFA> {
        let build = || lazy_dfa(&self.hir, NFA::config().reverse(true), DFA::config().match_kind(MatchKind::All));
        self.reverse.get_or_init(build).as_ref()
    }
}

fn fast_prefilter(hir: &Hir) -> Option<Prefilter> {
    Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, hir).filter(Prefilter::is_fast)
}

fn lazy_dfa(hir: &Hir, nfa_config: thompson::Config, dfa_config: dfa::Config) -> Option<DFA> {
    let nfa_config = nfa_config.utf8(false).which_captures(WhichCaptures::None);
    let nfa = NFA::compiler().configure(nfa_config).build_from_hir(hir).ok()?;
    let dfa_config = dfa_config
        .unicode_word_boundary(true)
        .cache_capacity(CACHE_BYTES)
        .skip_cache_capacity_check(true)
        .minimum_cache_clear_count(Some(MAX_CACHE_CLEARS));
    DFA::builder().configure(dfa_config).build_from_nfa(nfa).ok()
}

/// Why a DFA has no answer.
enum DfaFailure {
    /// Its cache was too small, or the pattern has `\b` and the text is not ASCII.
    GaveUp,
    Aborted(Error),
}

impl From<Error> for DfaFailure {
    fn from(error: Error) -> Self {
        Self::Aborted(error)
    }
}

fn gave_up<Cause>(_: Cause) -> DfaFailure {
    DfaFailure::GaveUp
}

/// A search for the first match that starts at `from` or later. Assertions also see the text before that.
pub struct Search<'a> {
    pub engine: &'a StepwiseEngine,
    pub haystack: &'a [u8],
    pub from: usize,
    pub step_bytes: usize,
    pub cancel: &'a Cancel,
}

impl Search<'_> {
    pub fn find_end(&self, cache: &mut Cache) -> Result<Option<usize>> {
        match self.end_by_dfa(cache) {
            Ok(end) => Ok(end),
            Err(DfaFailure::GaveUp) => Ok(self.find_by_nfa(&mut cache.closure)?.map(|found| found.end)),
            Err(DfaFailure::Aborted(error)) => Err(error),
        }
    }

    pub fn find(&self, cache: &mut Cache) -> Result<Option<Range<usize>>> {
        match self.find_by_dfa(cache) {
            Ok(found) => Ok(found),
            Err(DfaFailure::GaveUp) => self.find_by_nfa(&mut cache.closure),
            Err(DfaFailure::Aborted(error)) => Err(error),
        }
    }

    fn find_by_dfa(&self, cache: &mut Cache) -> std::result::Result<Option<Range<usize>>, DfaFailure> {
        let Some(end) = self.end_by_dfa(cache)? else { return Ok(None) };
        Ok(Some(self.start_by_dfa(cache, end)?..end))
    }

    fn end_by_dfa(&self, cache: &mut Cache) -> std::result::Result<Option<usize>, DfaFailure> {
        let Self { engine, haystack, .. } = *self;
        if self.next_literal(engine.required.as_ref(), self.from)?.is_none() {
            return Ok(None);
        }
        let dfa = &engine.forward;
        let cache = cache.forward.get_or_insert_with(|| dfa.create_cache());
        let start_state = |cache: &mut dfa::Cache, at: usize| {
            dfa.start_state_forward(cache, &Input::new(haystack).range(at..)).map_err(gave_up)
        };
        let Some(mut at) = self.next_literal(engine.prefix.as_ref(), self.from)? else { return Ok(None) };
        let mut state = start_state(cache, at)?;
        let mut end = None;
        while at < haystack.len() {
            self.cancel.check()?;
            let step_end = haystack.len().min(at + self.step_bytes);
            while at < step_end {
                state = dfa.next_state(cache, state, haystack[at]).map_err(gave_up)?;
                at += 1;
                if !state.is_tagged() {
                    continue;
                }
                // A DFA learns of a match one byte after its end.
                if state.is_match() {
                    end = Some(at - 1);
                } else if state.is_dead() {
                    return Ok(end);
                } else if state.is_quit() {
                    return Err(DfaFailure::GaveUp);
                } else if state.is_start() && end.is_none() {
                    let Some(next) = self.next_literal(engine.prefix.as_ref(), at)? else { return Ok(None) };
                    at = next;
                    state = start_state(cache, at)?;
                }
            }
        }
        let ends_with_text = dfa.next_eoi_state(cache, state).map_err(gave_up)?.is_match();
        Ok(if ends_with_text { Some(haystack.len()) } else { end })
    }

    fn start_by_dfa(&self, cache: &mut Cache, end: usize) -> std::result::Result<usize, DfaFailure> {
        let dfa = self.engine.reverse().ok_or(DfaFailure::GaveUp)?;
        let cache = cache.reverse.get_or_insert_with(|| dfa.create_cache());
        let input = Input::new(self.haystack).range(self.from..end).anchored(Anchored::Yes);
        let mut state = dfa.start_state_reverse(cache, &input).map_err(gave_up)?;
        let mut start = end;
        for at in (self.from..=end).rev() {
            if at % self.step_bytes == 0 {
                self.cancel.check()?;
            }
            let next = match at.checked_sub(1) {
                Some(before) => dfa.next_state(cache, state, self.haystack[before]),
                None => dfa.next_eoi_state(cache, state),
            };
            state = next.map_err(gave_up)?;
            if state.is_match() {
                start = at;
            } else if state.is_dead() {
                break;
            } else if state.is_quit() {
                return Err(DfaFailure::GaveUp);
            }
        }
        Ok(start)
    }

    /// Follows all paths through the NFA at once, in the order in which the pattern prefers them.
    fn find_by_nfa(&self, closure: &mut EpsilonClosure) -> Result<Option<Range<usize>>> {
        let nfa = self.engine.forward.get_nfa();
        closure.visited_in.resize(nfa.states().len(), 0);
        let mut current = Vec::new();
        let mut next = Vec::new();
        let mut found = None;
        let mut at = self.from;
        let mut next_check = at;
        while at <= self.haystack.len() {
            if current.is_empty() {
                if found.is_some() {
                    break;
                }
                let Some(start) = self.next_literal(self.engine.prefix.as_ref(), at)? else { break };
                at = start;
                closure.round += 1;
            }
            if at >= next_check {
                self.cancel.check()?;
                next_check = at + self.step_bytes;
            }
            if found.is_none() {
                closure.add(nfa, self.haystack, at, NfaThread { state: nfa.start_anchored(), start: at }, &mut current);
            }
            closure.round += 1;
            for NfaThread { state, start } in current.drain(..) {
                let following = match (nfa.state(state), self.haystack.get(at)) {
                    (State::Match { .. }, _) => {
                        // The threads after this one are less preferred.
                        found = Some(start..at);
                        break;
                    }
                    (State::ByteRange { trans }, Some(&byte)) if trans.matches_byte(byte) => Some(trans.next),
                    (State::Sparse(transitions), Some(&byte)) => transitions.matches_byte(byte),
                    (State::Dense(transitions), Some(&byte)) => transitions.matches_byte(byte),
                    _ => None,
                };
                if let Some(state) = following {
                    closure.add(nfa, self.haystack, at + 1, NfaThread { state, start }, &mut next);
                }
            }
            std::mem::swap(&mut current, &mut next);
            at += 1;
        }
        Ok(found)
    }

    /// Where the next of the prefilter's texts starts. With no prefilter, that may be anywhere.
    fn next_literal(&self, prefilter: Option<&Prefilter>, mut at: usize) -> Result<Option<usize>> {
        let Some(prefilter) = prefilter else { return Ok(Some(at)) };
        loop {
            let step_end = at + LITERAL_STEP_BYTES;
            let span = Span { start: at, end: self.haystack.len().min(step_end + prefilter.max_needle_len()) };
            match prefilter.find(self.haystack, span) {
                Some(found) if found.start < step_end => return Ok(Some(found.start)),
                _ if step_end >= self.haystack.len() => return Ok(None),
                _ => at = step_end,
            }
            self.cancel.check()?;
        }
    }
}

/// One path through the NFA: the state that it has reached, and where in the text it began.
struct NfaThread {
    state: StateID,
    start: usize,
}

/// Follows the transitions that take no byte.
#[derive(Default)]
struct EpsilonClosure {
    /// One round is one position in the text, at which each state is visited once.
    round: u64,
    /// By state: the last round in which it was visited.
    visited_in: Vec<u64>,
    stack: Vec<StateID>,
}

impl EpsilonClosure {
    fn add(&mut self, nfa: &NFA, haystack: &[u8], at: usize, thread: NfaThread, threads: &mut Vec<NfaThread>) {
        self.stack.push(thread.state);
        while let Some(state) = self.stack.pop() {
            if std::mem::replace(&mut self.visited_in[state.as_usize()], self.round) == self.round {
                continue;
            }
            match nfa.state(state) {
                State::Look { look, next } => {
                    if nfa.look_matcher().matches(*look, haystack, at) {
                        self.stack.push(*next);
                    }
                }
                State::Union { alternates } => self.stack.extend(alternates.iter().rev()),
                State::BinaryUnion { alt1, alt2 } => self.stack.extend([alt2, alt1]),
                State::Capture { next, .. } => self.stack.push(*next),
                _ => threads.push(NfaThread { state, start: thread.start }),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use grep_matcher::Matcher;

    use super::*;
    use crate::pattern::Pattern;

    #[test]
    fn both_engines_find_the_matches_that_the_library_finds() {
        const TEXT: [&str; 10] = ["abc", "ABC", "a", "b", "é", "漢", " ", "\n", "_1", "xyz"];
        const PARTS: [&str; 22] = [
            "[a-c]",
            "(a|abc)",
            "(abc|a|)",
            "(?<n>b)",
            "a*",
            "a+?",
            "c?",
            ".",
            ".*",
            ".*?",
            r"\w+",
            r"\s",
            r"\b",
            r"\B",
            r"[\s\S]",
            r"[^\w]",
            "^",
            "$",
            r"\z",
            "|",
            "(a*)*",
            "(b|xyz){2,3}",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        let mut compose = |parts: &[&str], most| {
            (0..random.usize(1..most)).map(|_| parts[random.usize(..parts.len())]).collect::<String>()
        };
        let texts: Vec<_> = (0..40).map(|_| compose(&TEXT, 20)).collect();
        let cancel = Cancel::default();
        let (mut matched, mut missed) = (0, 0);
        for round in 0..500 {
            let source = compose(&[&TEXT[..], &PARTS].concat(), 5);
            let pattern =
                Pattern { source: &source, ignores_case: round % 2 == 0, is_literal: false, is_multiline: true };
            let Ok(compiled) = pattern.compile(&cancel) else { continue };
            let mut as_written = grep_regex::RegexMatcherBuilder::new();
            as_written.multi_line(true).dot_matches_new_line(true).case_insensitive(pattern.ignores_case);
            let library = as_written.build(&source).unwrap();
            let engine = StepwiseEngine::new(&compiled.hir).unwrap();
            let mut cache = Cache::default();
            for (index, text) in texts.iter().enumerate() {
                let (haystack, from) = (text.as_bytes(), (index % 3).min(text.len()));
                let expected = library.find_at(haystack, from).unwrap().map(|found| found.start()..found.end());
                let search = Search { engine: &engine, haystack, from, step_bytes: 5, cancel: &cancel };
                assert_eq!(search.find(&mut cache).unwrap(), expected, "{source:?} in {text:?} from {from}");
                assert_eq!(search.find_by_nfa(&mut cache.closure).unwrap(), expected, "{source:?} in {text:?}");
                if expected.is_some() {
                    matched += 1;
                } else {
                    missed += 1;
                }
            }
        }
        assert!(matched > 3000 && missed > 3000, "{matched} {missed}");
    }

    #[test]
    fn a_literal_across_the_end_of_a_step_is_found() {
        let engine = StepwiseEngine::new(&regex_syntax::parse("needle").unwrap()).unwrap();
        for start in LITERAL_STEP_BYTES - 7..LITERAL_STEP_BYTES + 2 {
            let haystack = [&b" ".repeat(start)[..], b"needle"].concat();
            let search =
                Search { engine: &engine, haystack: &haystack, from: 0, step_bytes: 99, cancel: &Cancel::default() };
            assert_eq!(search.find(&mut Cache::default()).unwrap(), Some(start..start + 6));
        }
    }
}
