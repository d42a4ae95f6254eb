//! The forms of a JavaScript pattern that the `jsonschema` crate refuses or misreads, spelled in ones that it knows.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use haft_base::regex;

const NO_CHARACTER: &str = r"\P{Any}";
/// In JavaScript the letters of a word are those of `\w`, which are ASCII.
const BOUNDARY: &str = r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))";
const NO_BOUNDARY: &str = r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))";

// Each also takes every other escape, so that an escaped backslash starts none.
static PAIRS: LazyLock<Regex> = LazyLock::new(|| finder(r"\\u(?i:(d[89ab]HEX{2}))\\u(?i:(d[c-f]HEX{2}))|\\."));
static ATOMS: LazyLock<Regex> = LazyLock::new(|| finder(r"\[(?:\\.|[^\\\]])*\]|LONE|\\."));
static MEMBERS: LazyLock<Regex> = LazyLock::new(|| finder(r"LONE-LONE|-LONE|LONE(?:-\]?)?|\\."));

fn finder(source: &str) -> Regex {
    let source = source.replace("LONE", r"\\u(?i:d[89a-f]HEX{2}|\{d[89a-f]HEX{2}\})").replace("HEX", "[0-9a-f]");
    regex(&format!("(?s){source}"))
}

/// Means what `pattern` means under the `u` flag, with which Ajv compiles it.
pub fn respelled(pattern: &str) -> String {
    ATOMS.replace_all(&PAIRS.replace_all(pattern, joined), atom).into_owned()
}

/// Two surrogates are one character.
fn joined(found: &Captures<'_>) -> String {
    let bits = |group| Some(u32::from_str_radix(found.get(group)?.as_str(), 16).ok()? & 0x3FF);
    match bits(1).zip(bits(2)) {
        Some((high, low)) => format!(r"\u{{{:X}}}", 0x1_0000 + (high << 10) + low),
        None => found[0].to_owned(),
    }
}

fn atom(found: &Captures<'_>) -> String {
    match &found[0] {
        "[]" => NO_CHARACTER,
        "[^]" => r"[\s\S]",
        r"\b" => BOUNDARY,
        r"\B" => NO_BOUNDARY,
        // To the crate these are the ends of a word.
        r"\<" => "<",
        r"\>" => ">",
        class if class.starts_with('[') => return MEMBERS.replace_all(class, member).into_owned(),
        escape if escape.chars().count() == 2 => escape,
        _ => NO_CHARACTER,
    }
    .to_owned()
}

/// No text here holds a lone surrogate, so a range that ends in one stops short of them all.
fn member(found: &Captures<'_>) -> String {
    match &found[0] {
        escape if escape.chars().count() == 2 => escape.to_owned(),
        end if end.starts_with('-') => r"-\uD7FF".to_owned(),
        start if start.ends_with('-') => r"\uE000-".to_owned(),
        before_last if before_last.ends_with(']') => r"\-]".to_owned(),
        _ => NO_CHARACTER.to_owned(),
    }
}
