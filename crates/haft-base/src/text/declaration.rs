//! The encoding that a text names for itself, or that a content type names for it.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use html5gum::{DefaultEmitter, Token, Tokenizer};

/// HTML's standard asks for the declaration within 1,024 bytes. Pages put it later, and browsers still obey it.
pub(crate) const DECLARATION_BYTES: usize = 32_768;
/// Other declarations stand in the first two lines.
const OPENING_BYTES: usize = 512;

/// The encoding that a content type names.
pub fn encoding_from_content_type(content_type: &str) -> Option<&'static Encoding> {
    encoding_after_key("charset", content_type.as_bytes())
}

/// Whether `encoding` is UTF-16, in either byte order.
pub fn is_utf16(encoding: &'static Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// The encoding in an XML declaration, an HTML `<meta>`, CSS's `@charset`, or the `coding` comment of Python and Ruby.
/// Text that only quotes one of them further down declares nothing.
pub(crate) fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let opening = bytes[..bytes.len().min(OPENING_BYTES)].trim_ascii_start();
    let encoding = match opening.first()? {
        b'<' => meta_tag_encoding(bytes).or_else(|| xml_declaration_encoding(opening)),
        b'#' => comment_encoding(opening),
        b'@' => encoding_by_name(opening.strip_prefix(b"@charset ")?),
        _ => None,
    }?;
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    Some(if is_utf16(encoding) { UTF_8 } else { encoding })
}

/// The encoding in a `<meta>` tag. Use it directly for bytes that are known to be HTML, however they start.
pub(crate) fn meta_tag_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = &bytes[..bytes.len().min(DECLARATION_BYTES)];
    // Most markup has no such tag, and a plain search is much faster than the tokenizer.
    memchr::memmem::find(&head.to_ascii_lowercase(), b"charset")?;
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let encoding = Tokenizer::new_with_emitter(head, emitter).flatten().find_map(|token| {
        let Token::StartTag(tag) = token else { return None };
        if *tag.name != b"meta" {
            return None;
        }
        let attribute = |name: &[u8]| tag.attributes.get(name);
        if let Some(encoding) = attribute(b"charset").and_then(|name| encoding_by_name(name)) {
            return Some(encoding);
        }
        attribute(b"http-equiv")?;
        encoding_after_key("charset", attribute(b"content")?)
    })?;
    Some(if is_utf16(encoding) { UTF_8 } else { encoding })
}

fn xml_declaration_encoding(opening: &[u8]) -> Option<&'static Encoding> {
    encoding_after_key("encoding", opening.strip_prefix(b"<?xml")?.split(|byte| *byte == b'>').next()?)
}

fn comment_encoding(opening: &[u8]) -> Option<&'static Encoding> {
    let lines = opening.split(|byte| *byte == b'\n').take(2);
    lines.filter(|line| line.trim_ascii_start().starts_with(b"#")).find_map(|line| encoding_after_key("coding", line))
}

/// The encoding that `text` names as `key=name` or `key: name`.
fn encoding_after_key(key: &str, text: &[u8]) -> Option<&'static Encoding> {
    let text = text.to_ascii_lowercase();
    memchr::memmem::find_iter(&text, key).find_map(|at| match text[at + key.len()..].trim_ascii_start() {
        [b'=' | b':', value @ ..] => encoding_by_name(value),
        _ => None,
    })
}

/// The encoding whose name `value` starts with, perhaps in quotes.
fn encoding_by_name(value: &[u8]) -> Option<&'static Encoding> {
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
