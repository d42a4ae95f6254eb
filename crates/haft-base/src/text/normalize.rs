//! Folds the characters that look alike, and that a model tends to type in their plainest form.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// The ASCII character that a typographic space, quote or dash stands for.
#[inline]
pub fn plain_punctuation(character: char) -> char {
    match character {
        '\u{A0}' | '\u{2000}'..='\u{200A}' | '\u{202F}' | '\u{205F}' | '\u{3000}' => ' ',
        '\u{2018}'..='\u{201B}' => '\'',
        '\u{201C}'..='\u{201F}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        other => other,
    }
}

/// The text in NFC, with plain punctuation.
pub fn plain_form(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().map(plain_punctuation).collect() }
}

/// A form of `name` that is equal for any two names which a case-insensitive volume may treat as one.
pub fn fold_case(name: &str) -> String {
    name.to_uppercase().to_lowercase().nfc().collect()
}
