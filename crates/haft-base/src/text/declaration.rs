//! The encoding that a text names for itself, or that a content type names for it.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use html5gum::{DefaultEmitter, Token, Tokenizer};

/// HTML's standard asks for the declaration within 1,024 bytes. Pages put it later, and browsers still obey it.
pub const DECLARATION_BYTES: usize = 32_768;
/// Other declarations stand in the first two lines.
const OPENING_BYTES: usize = 512;

/// The encoding that a content type names.
pub fn labelled(content_type: &str) -> Option<&'static Encoding> {
    value_after("charset", content_type.as_bytes())
}

pub fn is_utf16(encoding: &'static Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// The encoding in an XML declaration, an HTML `<meta>`, CSS's `@charset`, or the `coding` comment of Python and Ruby.
/// Text that only quotes one of them further down declares nothing.
pub fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let opening = bytes[..bytes.len().min(OPENING_BYTES)].trim_ascii_start();
    let encoding = match opening.first()? {
        b'<' => in_meta_tag(bytes).or_else(|| in_xml_declaration(opening)),
        b'#' => in_comment(opening),
        b'@' => by_name(opening.strip_prefix(b"@charset ")?),
        _ => None,
    }?;
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    Some(if is_utf16(encoding) { UTF_8 } else { encoding })
}

/// For bytes that are known to be HTML, however they start.
pub fn in_meta_tag(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = &bytes[..bytes.len().min(DECLARATION_BYTES)];
    // Most markup has no such tag, and is spared the tokenizer.
    memchr::memmem::find(&head.to_ascii_lowercase(), b"charset")?;
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let encoding = Tokenizer::new_with_emitter(head, emitter).flatten().find_map(|token| {
        let Token::StartTag(tag) = token else { return None };
        let attribute = |name: &[u8]| tag.attributes.get(name).filter(|_| *tag.name == b"meta");
        let named = attribute(b"charset").and_then(|name| by_name(name));
        named.or_else(|| attribute(b"http-equiv").and_then(|_| value_after("charset", attribute(b"content")?)))
    })?;
    Some(if is_utf16(encoding) { UTF_8 } else { encoding })
}

fn in_xml_declaration(opening: &[u8]) -> Option<&'static Encoding> {
    value_after("encoding", opening.strip_prefix(b"<?xml")?.split(|byte| *byte == b'>').next()?)
}

fn in_comment(opening: &[u8]) -> Option<&'static Encoding> {
    let lines = opening.split(|byte| *byte == b'\n').take(2);
    lines.filter(|line| line.trim_ascii_start().starts_with(b"#")).find_map(|line| value_after("coding", line))
}

fn value_after(key: &str, text: &[u8]) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    memchr::memmem::find_iter(&text, key).find_map(|at| match text[at + key.len()..].trim_ascii_start() {
        [b'=' | b':', value @ ..] => by_name(value),
        _ => None,
    })
}

/// `value` starts with the name, perhaps in quotes.
fn by_name(value: &[u8]) -> Option<&'static Encoding> {
    let name = value.iter().skip_while(|byte| b" \t\"'".contains(byte));
    let name = name.take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
    let name: String = name.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
    let web_name = match &*name {
        // On the web this means Windows-1252, but it says nothing about the bytes beyond ASCII.
        "ascii" | "us-ascii" => return None,
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        other => other,
    };
    // Python also writes `euc_jp` and `latin-1`.
    let spellings = [web_name.to_owned(), name.replace('_', "-"), name.replace(['_', '-'], "")];
    spellings.iter().find_map(|spelling| Encoding::for_label_no_replacement(spelling.as_bytes()))
}
