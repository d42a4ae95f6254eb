//! The CSS classes that affect the conversion. On inline elements, the parser drops all others.

/// What highlighters put before the name of a language, as in `language-rust`.
pub const LANGUAGE_PREFIXES: [&str; 5] = ["language-", "lang-", "highlight-source-", "highlight-text-", "highlight-"];

/// What a class says about its element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClassRole {
    /// A permalink beside a heading, or a line number beside code.
    Ornament,
    LineOfCode,
    /// A function's signature, in Sphinx.
    Signature,
}

#[inline]
pub fn class_role(class: &[u8]) -> Option<ClassRole> {
    match class {
        b"gutter" | b"hash-link" | b"headerlink" => Some(ClassRole::Ornament),
        b"line-number" | b"linenumber" | b"lineno" | b"linenos" | b"ln" | b"lnt" => Some(ClassRole::Ornament),
        b"code-line" | b"line" | b"token-line" => Some(ClassRole::LineOfCode),
        b"sig" => Some(ClassRole::Signature),
        _ => None,
    }
}

/// Whether a `class` attribute is worth storing. Most of a page's attributes are classes that only colour a word.
pub fn may_matter(tag: &[u8], classes: &[u8]) -> bool {
    let names_language = |class: &[u8]| LANGUAGE_PREFIXES.iter().any(|prefix| class.starts_with(prefix.as_bytes()));
    let is_container = !matches!(tag, b"a" | b"code" | b"em" | b"i" | b"li" | b"p" | b"span");
    is_container
        || classes.split(u8::is_ascii_whitespace).any(|class| class_role(class).is_some() || names_language(class))
}
