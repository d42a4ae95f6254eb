//! Chooses between UTF-8 and a legacy encoding, for text that has no byte order mark.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use super::declaration::{declared_encoding, meta_tag_encoding};
use super::{Charset, Format};

/// The most non-ASCII text that the guess of a legacy encoding looks at.
const GUESS_BYTES: usize = 32_768;

/// What the content type says about a download.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Markup {
    /// It is HTML, so a `<meta>` tag may name its encoding.
    Html,
    /// It may be any text.
    Unknown,
}

/// The text of a download. `label` is the encoding that its content type names.
pub fn decode_download<'a>(bytes: &'a [u8], label: Option<&'static Encoding>, markup: Markup) -> Cow<'a, str> {
    if let Some((charset, bom)) = Format::detect_unicode(bytes) {
        return charset.decode(&bytes[bom..]);
    }
    // Servers call everything Latin-1 or UTF-8 by default, but name other encodings on purpose.
    let deliberate = label.filter(|label| !label.is_single_byte() && *label != UTF_8);
    if let Some(text) = deliberate.and_then(|label| label.decode_without_bom_handling_and_without_replacement(bytes)) {
        return text;
    }
    let own_declaration =
        declared_encoding(bytes).or_else(|| if markup == Markup::Html { meta_tag_encoding(bytes) } else { None });
    let mut named = [label, own_declaration].into_iter().flatten().filter(|encoding| *encoding != UTF_8);
    let fits = |encoding: &&'static Encoding| {
        own_declaration.is_none() || encoding.decode_without_bom_handling_and_without_replacement(bytes).is_some()
    };
    let named = match (named.next(), named.next()) {
        (Some(first), Some(second)) if !fits(&first) && fits(&second) => Some(second),
        (first, _) => first,
    };
    Charset::detect(bytes, named).decode(bytes)
}

/// How many characters beyond ASCII are valid UTF-8, and how many runs of bytes are not.
fn count_utf8(bytes: &[u8]) -> (usize, usize) {
    let (mut characters, mut invalid_runs) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        characters += chunk.valid().bytes().filter(|byte| *byte >= 0xC0).count();
        invalid_runs += usize::from(!chunk.invalid().is_empty());
    }
    (characters, invalid_runs)
}

/// Valid UTF-8, or so nearly that no other encoding could look like it.
pub(crate) fn is_clearly_utf8(bytes: &[u8]) -> bool {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return true;
    }
    let (characters, invalid_runs) = count_utf8(bytes);
    characters > invalid_runs * 4
}

impl Charset {
    /// The encoding of text that has no byte order mark: the `named` one, or else a guess. The name is ignored if the
    /// text is clearly UTF-8, because converting a file leaves its old declaration in it.
    pub fn detect(bytes: &[u8], named: Option<&'static Encoding>) -> Self {
        match named.filter(|encoding| *encoding != UTF_8) {
            // What is added to plain ASCII must be in the encoding that it declares.
            Some(encoding) if bytes.is_ascii() || !is_clearly_utf8(bytes) => Self::Legacy(encoding),
            _ => Self::guess(bytes),
        }
    }

    /// The encoding of `part` of a file that starts with `head`.
    pub fn detect_in_part(head: &[u8], part: &[u8]) -> Self {
        // An encoding with shift states cannot be read or changed from the middle.
        Self::detect(part, declared_encoding(head).filter(|encoding| encoding.is_ascii_compatible()))
    }

    /// The encoding of ASCII-compatible text: UTF-8 unless most of its non-ASCII bytes say otherwise.
    pub fn guess(bytes: &[u8]) -> Self {
        let valid = Encoding::utf8_valid_up_to(bytes);
        if valid == bytes.len() {
            return Self::Utf8;
        }
        let (characters, invalid_runs) = count_utf8(bytes);
        if characters >= invalid_runs {
            return Self::Utf8;
        }
        let mut sample = Vec::new();
        for line in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_ascii()) {
            let line = &line[Encoding::ascii_valid_up_to(line).saturating_sub(64)..];
            sample.extend(line.iter().take(GUESS_BYTES - sample.len()));
            if sample.len() == GUESS_BYTES {
                break;
            }
        }
        blank_out_symbols(&mut sample);
        if sample.is_ascii() {
            return Self::Legacy(encoding_rs::WINDOWS_1252);
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&sample, false);
        Self::Legacy(detector.guess(None, Utf8Detection::Deny))
    }
}

/// Replaces lone Windows-1252 symbols with spaces, if they are most of what is not ASCII. The detector looks for
/// languages, and would read a price list's `£7` as Polish or its `µg` as Chinese.
fn blank_out_symbols(sample: &mut [u8]) {
    const SYMBOLS: &[u8] = b"\x80\x85\x91\x92\x93\x94\x95\x96\x97\x99\xA0\xA2\xA3\xA5\xA7\xA9\xAE\xB0\xB1\xB2\xB3\xB5\xB7\xBC\xBD\xBE\xD7\xF7";
    let is_lone_symbol = |&at: &usize| {
        let neighbours = [at.wrapping_sub(1), at + 1].map(|at| sample.get(at).copied().unwrap_or(b' '));
        let is_in_word = neighbours.iter().all(u8::is_ascii_alphabetic) && sample[at] != 0x92;
        SYMBOLS.contains(&sample[at]) && neighbours.is_ascii() && !is_in_word
    };
    let symbols: Vec<_> = (0..sample.len()).filter(is_lone_symbol).collect();
    if symbols.len() * 2 >= sample.iter().filter(|byte| !byte.is_ascii()).count() {
        for at in symbols {
            sample[at] = b' ';
        }
    }
}
