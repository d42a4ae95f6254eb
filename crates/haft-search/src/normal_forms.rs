//! Unicode has a composed and a decomposed form (NFC and NFD) for the same text. They look alike, so a model cannot
//! know which one a file or its name holds.

use unicode_normalization::{UnicodeNormalization, is_nfc, is_nfd};

/// The decomposed form of composed text, and the reverse. `None` if the two are the same.
pub fn other_normal_form(text: &str) -> Option<String> {
    match (is_nfc(text), is_nfd(text)) {
        (true, false) => Some(text.nfd().collect()),
        (false, true) => Some(text.nfc().collect()),
        // Text that is in neither form gets no other form. The Greek question mark would otherwise match every
        // semicolon.
        _ => None,
    }
}
