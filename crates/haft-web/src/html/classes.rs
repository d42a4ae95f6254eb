//! The classes that mean something on any element. The parser drops all others, except from a container.

pub const LANGUAGE_PREFIXES: [&str; 5] = ["language-", "lang-", "highlight-source-", "highlight-text-", "highlight-"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// A permalink beside a heading, or a line number beside code.
    Ornament,
    LineOfCode,
    /// Of a function, in Sphinx.
    Signature,
}

#[inline]
pub fn meaning(class: &[u8]) -> Option<Meaning> {
    match class {
        b"gutter" | b"hash-link" | b"headerlink" => Some(Meaning::Ornament),
        b"line-number" | b"linenumber" | b"lineno" | b"linenos" | b"ln" | b"lnt" => Some(Meaning::Ornament),
        b"code-line" | b"line" | b"token-line" => Some(Meaning::LineOfCode),
        b"sig" => Some(Meaning::Signature),
        _ => None,
    }
}

/// Most of a page's attributes are classes that only colour a word.
pub fn may_matter(tag: &[u8], classes: &[u8]) -> bool {
    let names_language = |class: &[u8]| LANGUAGE_PREFIXES.iter().any(|prefix| class.starts_with(prefix.as_bytes()));
    let is_container = !matches!(tag, b"a" | b"code" | b"em" | b"i" | b"li" | b"p" | b"span");
    is_container
        || classes.split(u8::is_ascii_whitespace).any(|class| meaning(class).is_some() || names_language(class))
}
