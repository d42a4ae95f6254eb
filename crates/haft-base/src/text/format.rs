//! Tells text from binary, and how a text file is encoded.

use super::charset::{Charset, Endian};

/// How much of a file's start decides whether it is text.
const SNIFF_BYTES: usize = 8192;

/// How a text file stores its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The encoding of the bytes after the byte order mark.
    pub charset: Charset,
    /// The length of the byte order mark; 0 if there is none.
    pub bom_length: usize,
    /// `\r` for a file whose lines end in that alone; otherwise `\n`, which a `\r` may precede.
    pub line_break: char,
}

impl Format {
    /// UTF-8 with no byte order mark, and with `\n` or `\r\n` after each line.
    pub const PLAIN: Self = Self { charset: Charset::Utf8, bom_length: 0, line_break: '\n' };

    /// The format of a file that starts with `sample`. `None` means binary.
    pub fn detect_from_start(sample: &[u8]) -> Option<Self> {
        let format = Self::detect(trim_partial_utf8(sample))?;
        // Only the later bytes can show whether a declaration is true.
        let is_undecided = matches!(format.charset, Charset::Legacy(_)) && trim_partial_utf8(sample).is_ascii();
        Some(if is_undecided { Self { charset: Charset::Utf8, ..format } } else { format })
    }

    /// Handles a change to the encoding that a file declares. If the file is plain ASCII and its new text declares
    /// another encoding, this returns that encoding and the new text. ASCII bytes are the same in both encodings, so
    /// the whole file can be encoded again.
    pub(crate) fn changed_declaration(
        &self,
        old_bytes: &[u8],
        new_text: impl FnOnce() -> String,
    ) -> Option<(Charset, String)> {
        if !matches!(self.charset, Charset::Legacy(_)) || !old_bytes.is_ascii() {
            return None;
        }
        let new_text = new_text();
        let charset = Charset::detect_in_part(new_text.as_bytes(), b"");
        (charset != self.charset).then_some((charset, new_text))
    }

    /// The encoding and the length of the byte order mark, for bytes that start with a mark or are UTF-16 without one.
    pub fn detect_unicode(start: &[u8]) -> Option<(Charset, usize)> {
        let head = &start[..start.len().min(SNIFF_BYTES)];
        detect_bom(head).or_else(|| Some((detect_utf16_without_bom(head)?, 0)))
    }

    /// The format of a whole file. `None` means binary.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        let head = &bytes[..bytes.len().min(SNIFF_BYTES)];
        let (charset, bom) = match Self::detect_unicode(head) {
            Some(form) => form,
            None if is_binary(head) => return None,
            None => (Charset::detect_in_part(bytes, bytes), 0),
        };
        let contains_character = |character: char| {
            let unit = charset.encode_char(character);
            memchr::memmem::find_iter(bytes, &unit).any(|at| at % unit.len() == 0)
        };
        let line_break = if !contains_character('\n') && contains_character('\r') { '\r' } else { '\n' };
        Some(Self { charset, bom_length: bom, line_break })
    }
}

/// The encoding and the length of the byte order mark, for bytes that start with one.
pub(crate) fn detect_bom(head: &[u8]) -> Option<(Charset, usize)> {
    use {Charset::*, Endian::*};
    // UTF-32LE's mark starts with UTF-16LE's.
    [Utf8, Utf32(Little), Utf32(Big), Utf16(Little), Utf16(Big)].into_iter().find_map(|charset| {
        let mark = charset.encode_char('\u{FEFF}');
        head.starts_with(&mark).then_some((charset, mark.len()))
    })
}

/// Control characters that logs and old documents do not use.
fn is_unusual_control(code: u32) -> bool {
    matches!(code, 0..=6 | 14..=25 | 28..=31)
}

/// Recognises UTF-16 by its ASCII characters, each of which has a zero byte on the same side.
fn detect_utf16_without_bom(head: &[u8]) -> Option<Charset> {
    let zeros = memchr::memchr_iter(0, head).count();
    if zeros < 2 {
        return None;
    }
    [Charset::Utf16(Endian::Little), Charset::Utf16(Endian::Big)].into_iter().find(|charset| {
        let text = charset.decode(head);
        let is_unusual = |c: char| is_unusual_control(c.into()) || matches!(c, '\u{FFFD}'..='\u{FFFF}');
        let ascii = text.chars().filter(char::is_ascii).count();
        // ASCII text with a few NULs also decodes, as Chinese, but then has no line breaks and few ASCII characters.
        let reads_as_text = ascii * 4 >= head.len() || (text.contains('\n') && !is_utf8(head));
        !text.trim_end_matches('\u{FFFD}').contains(is_unusual) && ascii * 2 > zeros && reads_as_text
    })
}

/// A sample without the UTF-8 character that its end cut in two, if there is one.
pub(crate) fn trim_partial_utf8(sample: &[u8]) -> &[u8] {
    match str::from_utf8(sample) {
        Err(error) if error.error_len().is_none() => &sample[..error.valid_up_to()],
        _ => sample,
    }
}

fn is_utf8(head: &[u8]) -> bool {
    str::from_utf8(trim_partial_utf8(head)).is_ok()
}

fn is_binary(head: &[u8]) -> bool {
    let unusual_count = head.iter().filter(|byte| is_unusual_control((**byte).into())).count();
    let is_rare = unusual_count * 100 <= head.len();
    match memchr::memchr(0, head) {
        // A PDF can be all ASCII, but its offsets break under any edit.
        _ if head.starts_with(b"%PDF-") => true,
        None => !is_utf8(head) && !is_rare && unusual_count > 1,
        // An image can start with pages of metadata in plain text.
        Some(_) if infer::is_image(head) => true,
        Some(first) => {
            let is_in_lines = head[..first].contains(&b'\n') || (head.contains(&b'\n') && is_utf8(head));
            !(is_in_lines && (is_rare || unusual_count == 1))
        }
    }
}
