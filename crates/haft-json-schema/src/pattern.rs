//! Rewrites the parts of a JavaScript regex that the `jsonschema` crate refuses or misreads.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use haft_base::regex;

const NO_CHARACTER: &str = r"\P{Any}";
/// In JavaScript the letters of a word are those of `\w`, which are ASCII.
const BOUNDARY: &str = r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))";
const NO_BOUNDARY: &str = r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))";

// Each of these also matches every other escape, so that the second half of `\\` never starts one.
static SURROGATE_PAIRS: LazyLock<Regex> =
    LazyLock::new(|| regex_from_template(r"\\u(?i:(d[89ab]HEX{2}))\\u(?i:(d[c-f]HEX{2}))|\\."));
static ATOMS: LazyLock<Regex> = LazyLock::new(|| regex_from_template(r"\[(?:\\.|[^\\\]])*\]|LONE|\\."));
static CLASS_MEMBERS: LazyLock<Regex> = LazyLock::new(|| regex_from_template(r"LONE-LONE|-LONE|LONE(?:-\]?)?|\\."));

/// Compiles `source`, in which `LONE` stands for an escaped surrogate and `HEX` for a hex digit.
fn regex_from_template(source: &str) -> Regex {
    let source = source.replace("LONE", r"\\u(?i:d[89a-f]HEX{2}|\{d[89a-f]HEX{2}\})").replace("HEX", "[0-9a-f]");
    regex(&format!("(?s){source}"))
}

/// Returns a pattern that means to the `jsonschema` crate what `pattern` means under the `u` flag, which Ajv uses.
pub fn translate_pattern(pattern: &str) -> String {
    ATOMS.replace_all(&SURROGATE_PAIRS.replace_all(pattern, join_surrogates), translate_atom).into_owned()
}

/// Turns an escaped surrogate pair into the escape of its one character.
fn join_surrogates(captures: &Captures<'_>) -> String {
    let bits = |group| Some(u32::from_str_radix(captures.get(group)?.as_str(), 16).ok()? & 0x3FF);
    match bits(1).zip(bits(2)) {
        Some((high, low)) => format!(r"\u{{{:X}}}", 0x1_0000 + (high << 10) + low),
        None => captures[0].to_owned(),
    }
}

fn translate_atom(captures: &Captures<'_>) -> String {
    match &captures[0] {
        "[]" => NO_CHARACTER,
        "[^]" => r"[\s\S]",
        r"\b" => BOUNDARY,
        r"\B" => NO_BOUNDARY,
        // To the crate these are the ends of a word.
        r"\<" => "<",
        r"\>" => ">",
        class if class.starts_with('[') => {
            return CLASS_MEMBERS.replace_all(class, translate_class_member).into_owned();
        }
        escape if escape.chars().count() == 2 => escape,
        _ => NO_CHARACTER,
    }
    .to_owned()
}

/// Rewrites a lone surrogate in a character class. Rust text never holds one, so a range is cut short before them.
fn translate_class_member(captures: &Captures<'_>) -> String {
    match &captures[0] {
        escape if escape.chars().count() == 2 => escape.to_owned(),
        end if end.starts_with('-') => r"-\uD7FF".to_owned(),
        start if start.ends_with('-') => r"\uE000-".to_owned(),
        before_last if before_last.ends_with(']') => r"\-]".to_owned(),
        _ => NO_CHARACTER.to_owned(),
    }
}
