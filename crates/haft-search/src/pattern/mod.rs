//! Compiles the pattern that the model gave, so that matching it can always be aborted.
//!
//! The regex library cannot be interrupted, so it only gets work that is known to be short. `syntax` parses the
//! pattern, and `cost` refuses one that would be slow to compile. The `matcher` gives the library only as much text at
//! a time as it can finish quickly. A longer line goes to `stepwise`, which checks for an abort as it goes. `accents`
//! and `line_ends` make the pattern match text as the `read` tool shows it.

mod accents;
mod cost;
mod line_ends;
mod matcher;
mod stepwise;
mod syntax;

use std::sync::OnceLock;

use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use grep_searcher::SearcherBuilder;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::Hir;

use self::cost::Cost;
pub(super) use self::matcher::AbortableMatcher;
use self::stepwise::StepwiseEngine;
use haft_base::{Cancel, Error, ErrorCode, Result, quoted, reserve_memory};

const MAX_PATTERN_BYTES: usize = 100_000;
/// Compiling an automaton of this size takes about a tenth of a second.
const MAX_AUTOMATON_BYTES: usize = 16 << 20;

/// What to search for.
pub struct Pattern<'a> {
    /// A regex in ripgrep's syntax, or plain text if `is_literal`.
    pub source: &'a str,
    /// Whether upper and lower case match each other.
    pub ignores_case: bool,
    /// Whether `source` is plain text.
    pub is_literal: bool,
    /// Whether a match may span lines. `.` then also matches a line feed.
    pub is_multiline: bool,
}

/// A compiled pattern, which all the threads of a search share.
pub(super) struct CompiledPattern {
    /// The syntax tree, from which the index learns what a match must hold.
    pub hir: Hir,
    /// Whether the pattern was valid only as JavaScript reads it.
    pub is_read_as_javascript: bool,
    /// Whether CRLF must become a line feed before the text is matched.
    pub needs_line_feeds: bool,
    is_multiline: bool,
    library: RegexMatcher,
    cost: Cost,
    /// Built when the first long line is met.
    stepwise: OnceLock<Result<StepwiseEngine>>,
}

impl Pattern<'_> {
    pub(super) fn compile(&self, cancel: &Cancel) -> Result<CompiledPattern> {
        if self.source.len() > MAX_PATTERN_BYTES {
            return Err(Error::new(ErrorCode::TooLarge, "`pattern` is over 100 KB", "Search for a part of it")
                .with_reason("pattern-too-long"));
        }
        let written = if self.is_literal { regex_syntax::escape(self.source) } else { self.source.to_owned() };
        let (mut regex, mut ast) = syntax::parse(&written, cancel)?;
        let is_read_as_javascript = regex != written;
        if let Some(widened) = accents::in_both_forms(&regex, &ast) {
            (regex, ast) = syntax::parse(&widened, cancel)?;
        }
        let regex = cost::simplified(self, &regex, &ast)?;
        let asks_for_carriage_return = line_ends::asks_for_carriage_return(&ast);
        drop(ast);
        // `grep-regex` builds the same tree and keeps it to itself. These settings must stay those of `build`.
        let mut parser = ParserBuilder::new();
        parser.utf8(false).multi_line(true).case_insensitive(self.ignores_case).dot_matches_new_line(self.is_multiline);
        let hir = parser.build().parse(&regex).map_err(|error| self.invalid(&error.to_string()))?;
        let cost = Cost::of(&hir);
        if cost.is_too_high() {
            return Err(too_complex());
        }
        let _memory = reserve_memory(cost.compile_bytes(), cancel)?;
        cancel.check()?;
        let library = self.build(&regex, cost)?;
        let needs_line_feeds = !asks_for_carriage_return && (self.is_multiline || line_ends::can_reach_line_end(&hir));
        Ok(CompiledPattern {
            hir,
            is_read_as_javascript,
            needs_line_feeds,
            is_multiline: self.is_multiline,
            library,
            cost,
            stepwise: OnceLock::new(),
        })
    }

    fn build(&self, regex: &str, cost: Cost) -> Result<RegexMatcher> {
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).case_insensitive(self.ignores_case);
        builder.size_limit(MAX_AUTOMATON_BYTES).dfa_size_limit(cost.cache_bytes());
        if self.is_multiline {
            builder.dot_matches_new_line(true);
        } else {
            builder.line_terminator(Some(b'\n'));
        }
        builder.build(regex).map_err(|error| match error.kind() {
            ErrorKind::NotAllowed(_) => Error::invalid_input(
                format!("The pattern {} holds a line break", quoted(self.source)),
                "Set `multiline` to match across lines",
            )
            .with_reason("pattern-needs-multiline"),
            _ if error.to_string().contains("size limit") => too_complex(),
            _ => self.invalid(&error.to_string()),
        })
    }

    /// `message` is the library's, which repeats the pattern before it gives the reason.
    fn invalid(&self, message: &str) -> Error {
        let why = message.rsplit("error: ").next().unwrap_or_default().trim_end_matches('.');
        syntax::invalid(self.source, why, syntax::ESCAPE_ADVICE)
    }
}

impl CompiledPattern {
    /// Whether a match can hold a line break.
    pub fn spans_lines(&self) -> bool {
        self.is_multiline && SearcherBuilder::new().multi_line(true).build().multi_line_with_matcher(&self.library)
    }

    /// How many threads can match at once within the memory that one search may take.
    pub fn max_threads(&self) -> usize {
        self.cost.max_threads()
    }
}

fn too_complex() -> Error {
    Error::new(
        ErrorCode::TooLarge,
        "`pattern` is too complex to compile",
        "Write * or + in place of a large count such as {1000}, or search for a part of it",
    )
    .with_reason("pattern-too-complex")
}
