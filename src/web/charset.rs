//! Finds the encoding of a body: its byte order mark, the header, its own declaration, and then a guess.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use html5gum::{DefaultEmitter, Token, Tokenizer};

use crate::text::{Charset, Format};

/// The standard asks for the declaration within 1,024 bytes. Pages put it later, and browsers still obey it.
const DECLARATION_BYTES: usize = 32_768;

/// The encoding that a content type names.
pub fn labelled(content_type: &str) -> Option<&'static Encoding> {
    value_of("charset", content_type)
}

pub fn is_utf16(encoding: &'static Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// A label that the bytes contradict is passed over. Markup may declare its own encoding.
pub fn decode<'a>(bytes: &'a [u8], label: Option<&'static Encoding>, is_markup: bool) -> Cow<'a, str> {
    let format = Format::detect_from_start(&bytes[..bytes.len().min(8_192)]).unwrap_or(Format::PLAIN);
    if format.bom > 0 || matches!(format.charset, Charset::Utf16(_)) {
        return format.charset.decode(&bytes[format.bom..]);
    }
    let utf8 = str::from_utf8(bytes).ok();
    let declared = std::iter::once_with(|| is_markup.then(|| declared(bytes)).flatten());
    let mut fallback = None;
    for encoding in label.into_iter().chain(declared.flatten()) {
        // Servers call everything Latin-1 by default, and real Latin-1 is hardly ever valid UTF-8.
        if let Some(text) = utf8.filter(|_| encoding == UTF_8 || encoding.is_single_byte()) {
            return text.into();
        }
        match encoding.decode_without_bom_handling_and_without_replacement(bytes) {
            Some(text) => return text,
            None => fallback = fallback.or(Some(encoding).filter(|encoding| *encoding != UTF_8)),
        }
    }
    match fallback.filter(|_| utf8.is_none()) {
        Some(encoding) => encoding.decode_without_bom_handling(bytes).0,
        None => Charset::guess(bytes).decode(bytes),
    }
}

fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = &bytes[..bytes.len().min(DECLARATION_BYTES)];
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let by_meta = Tokenizer::new_with_emitter(head, emitter).flatten().find_map(|token| {
        let Token::StartTag(tag) = token else { return None };
        let attribute = |name: &[u8]| tag.attributes.get(name).filter(|_| *tag.name == b"meta");
        let named = attribute(b"charset").and_then(|name| Encoding::for_label_no_replacement(name));
        named.or_else(|| {
            attribute(b"http-equiv").and_then(|_| labelled(&String::from_utf8_lossy(attribute(b"content")?)))
        })
    });
    let by_xml = || {
        let declaration = head.strip_prefix(b"<?xml")?.split(|byte| *byte == b'>').next()?;
        value_of("encoding", &String::from_utf8_lossy(declaration))
    };
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    by_meta.or_else(by_xml).map(|encoding| if is_utf16(encoding) { UTF_8 } else { encoding })
}

fn value_of(parameter: &str, text: &str) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    let value = text.split_once(parameter)?.1.trim_start().strip_prefix('=')?.trim_start_matches([' ', '"', '\'']);
    Encoding::for_label_no_replacement(value.split([';', ',', ' ', '"', '\'']).next()?.as_bytes())
}
