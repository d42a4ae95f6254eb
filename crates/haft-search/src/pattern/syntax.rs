//! Parses a pattern. Models often write JavaScript's regexes, so those are read or explained where the two differ.

use std::ops::Range;

use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{self, Ast, ErrorKind};

use haft_base::{Cancel, Error, Result, quoted};

pub const ESCAPE_ADVICE: &str = "Escape special characters with a backslash";
/// Each repair costs one more parse.
const MAX_REPAIRS: usize = 100;

/// Returns the pattern in ripgrep's syntax, and its tree. Parts that only JavaScript accepts are rewritten.
pub fn parse(source: &str, cancel: &Cancel) -> Result<(String, Ast)> {
    let mut regex = source.to_owned();
    let mut repairs = 0;
    loop {
        let error = match Parser::new().parse(&regex) {
            Ok(ast) => return Ok((regex, ast)),
            Err(error) => error,
        };
        match javascript_reading(&regex, &error) {
            Some((range, text)) if repairs < MAX_REPAIRS => regex.replace_range(range, text),
            _ => return Err(invalid(source, &error.kind().to_string(), advice(&regex, &error))),
        }
        repairs += 1;
        cancel.check()?;
    }
}

pub fn invalid(source: &str, why: &str, advice: &str) -> Error {
    Error::invalid_input(
        format!("The pattern {} is not a valid regex: {why}", quoted(source)),
        format!("{advice}, or set `literal` to search for the text as it is"),
    )
    .with_reason("invalid-regex")
}

/// A replacement for the part that is in error, if JavaScript gives that part a meaning.
fn javascript_reading(regex: &str, error: &ast::Error) -> Option<(Range<usize>, &'static str)> {
    let at = error.span().start.offset;
    if *error.kind() == ErrorKind::ClassUnclosed && regex[at..].starts_with("[^]") {
        return Some((at..at + "[^]".len(), "(?s:.)"));
    }
    let brace = stray_brace(regex, error)?;
    if is_count_without_minimum(&regex[brace..]) {
        return None;
    }
    Some((brace..brace + 1, r"\{"))
}

/// The offset of a `{` that starts no count.
fn stray_brace(regex: &str, error: &ast::Error) -> Option<usize> {
    let at = error.span().start.offset;
    match error.kind() {
        ErrorKind::RepetitionCountDecimalEmpty => regex[..at].rfind('{'),
        ErrorKind::RepetitionCountUnclosed | ErrorKind::RepetitionMissing if regex[at..].starts_with('{') => Some(at),
        _ => None,
    }
}

/// `{,3}` is plain text in JavaScript and a count in Python, so neither reading is safe.
fn is_count_without_minimum(text: &str) -> bool {
    let inside = text.strip_prefix("{,").and_then(|rest| rest.split_once('}'));
    inside.is_some_and(|(maximum, _)| maximum.parse::<u32>().is_ok())
}

fn advice(regex: &str, error: &ast::Error) -> &'static str {
    let rest = &regex[error.span().start.offset..];
    match error.kind() {
        ErrorKind::UnsupportedLookAround => r"Match the text around it too, use \b or a class such as [^x]",
        ErrorKind::UnsupportedBackreference if rest.starts_with(r"\0") => r"Write \x00 for a NUL",
        ErrorKind::EscapeUnrecognized if rest.starts_with(r"\c") => r"Write a control character by its code, as \x09",
        ErrorKind::EscapeUnrecognized if !rest.starts_with(r"\k") => r"Drop the backslash, write \\ to match one",
        ErrorKind::UnsupportedBackreference | ErrorKind::EscapeUnrecognized => {
            "Repeat the group's own pattern in place of the reference"
        }
        ErrorKind::EscapeHexInvalid => r"Write the whole character, as \x{1F600}",
        ErrorKind::ClassRangeLiteral => r"Write \- for a dash inside brackets",
        ErrorKind::ClassEscapeInvalid if rest.starts_with(r"\b") => r"Write \x08 for a backspace",
        ErrorKind::ClassUnclosed => r"Write \[ for a bracket, also inside other brackets",
        ErrorKind::RepetitionCountDecimalEmpty => r"Write {0,3} for a count, \{ for a brace",
        _ => ESCAPE_ADVICE,
    }
}
