//! A pattern as the model gave it, compiled for the search and parsed for the index.

use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::Hir;

use crate::base::{Error, ErrorCode, Result, quoted};

const MAX_PATTERN_BYTES: usize = 100_000;

pub struct Pattern<'a> {
    pub source: &'a str,
    pub ignores_case: bool,
    pub is_literal: bool,
    pub is_multiline: bool,
}

impl Pattern<'_> {
    pub(super) fn compile(&self) -> Result<RegexMatcher> {
        if self.source.len() > MAX_PATTERN_BYTES {
            return Err(Error::new(ErrorCode::TooLarge, "`pattern` is over 100 KB", "Search for a part of it"));
        }
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).case_insensitive(self.ignores_case).fixed_strings(self.is_literal);
        if self.is_multiline {
            builder.dot_matches_new_line(true);
        } else {
            builder.line_terminator(Some(b'\n'));
        }
        builder.build(self.source).map_err(|error| {
            let shown = quoted(self.source);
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

    /// The syntax tree that `grep-regex` builds and keeps to itself. The settings here must stay those above.
    pub(super) fn parse(&self) -> Option<Hir> {
        let source = if self.is_literal { &regex_syntax::escape(self.source) } else { self.source };
        let mut parser = ParserBuilder::new();
        parser.utf8(false).multi_line(true).case_insensitive(self.ignores_case).dot_matches_new_line(self.is_multiline);
        parser.build().parse(&format!("(?:{source})")).ok()
    }
}
